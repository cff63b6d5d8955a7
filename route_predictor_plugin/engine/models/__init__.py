"""The route models."""

import os

# This must be set before torch is imported. By default GNU OpenMP's threads busy-wait for one
# another, and one other busy program then makes training forty times slower.
os.environ.setdefault("GOMP_SPINCOUNT", "0")
