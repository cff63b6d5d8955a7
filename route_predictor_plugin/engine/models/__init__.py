"""The route models."""

import os
from pathlib import Path

# These must be set before torch is imported. By default GNU OpenMP's threads busy-wait for one
# another, and one other busy program then makes training forty times slower.
os.environ.setdefault("GOMP_SPINCOUNT", "0")
# On Linux each large tensor is fresh memory, and on a large network its page faults take a fifth
# of NeuroMLR's training. Huge pages avoid most of them.
if Path("/sys/kernel/mm/transparent_hugepage").exists():
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
