"""Measures accuracy, speed and memory. `python -m benchmarks --help` says how."""
