"""A binary heap in two arrays, for kernels. The caller keeps its size and sees that it has room."""

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.kernels import kernel

_ONE = np.uint64(1)  #: Places are unsigned, or numba would test each for wrapping around.


@kernel
def push(keys: Floats, items: Ints, size: int, key: float, item: int) -> int:
    """Add an item, and return the new size."""
    place = np.uint64(size)
    while place and keys[(place - _ONE) >> _ONE] > key:
        parent = (place - _ONE) >> _ONE
        keys[place], items[place] = keys[parent], items[parent]
        place = parent
    keys[place], items[place] = key, item
    return size + 1


@kernel
def pop(keys: Floats, items: Ints, size: int) -> int:
    """Remove the least item, which stands at place 0, and return the new size."""
    last = np.uint64(size - 1)
    key, item = keys[last], items[last]
    place, child = np.uint64(0), _ONE
    while child < last:
        # The right child may be the last item itself, which then ends the descent.
        child += np.uint64(keys[child + _ONE] < keys[child])
        if keys[child] >= key:
            break
        keys[place], items[place] = keys[child], items[child]
        place, child = child, child + child + _ONE
    keys[place], items[place] = key, item
    return size - 1
