"""A binary min-heap in two arrays, for kernels. The caller tracks its size and ensures room.

numba's `heapq` needs a list, which it allocates, and a search could not be paused in plain arrays.
"""

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.kernels import kernel

_ONE = np.uint64(1)  #: Unsigned indices spare numba's check for a negative index.


@kernel
def push(keys: Floats, items: Ints, size: int, key: float, item: int) -> int:
    """Add an item, and return the new size."""
    index = np.uint64(size)
    while index and keys[(index - _ONE) >> _ONE] > key:
        parent = (index - _ONE) >> _ONE
        keys[index], items[index] = keys[parent], items[parent]
        index = parent
    keys[index], items[index] = key, item
    return size + 1


@kernel
def pop(keys: Floats, items: Ints, size: int) -> int:
    """Remove the least item, which is at index 0, and return the new size."""
    last = np.uint64(size - 1)
    key, item = keys[last], items[last]
    index, child = np.uint64(0), _ONE
    while child < last:
        # The right child may be the last item itself, which then ends the descent.
        child += np.uint64(keys[child + _ONE] < keys[child])
        if keys[child] >= key:
            break
        keys[index], items[index] = keys[child], items[child]
        index, child = child, child + child + _ONE
    keys[index], items[index] = key, item
    return size - 1
