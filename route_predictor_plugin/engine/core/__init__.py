"""What every other package uses: arrays, kernels, errors, settings and the answers' types."""
