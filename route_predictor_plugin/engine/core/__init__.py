"""What every other package uses: arrays, kernels, errors, options and the answers' types."""
