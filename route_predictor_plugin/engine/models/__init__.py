"""The route models."""

import os

# Read when torch loads. GNU OpenMP's threads otherwise spin while they wait for one another, and
# one other busy program then makes training forty times slower.
os.environ.setdefault("GOMP_SPINCOUNT", "0")
