"""Vectors of `LANES` numbers, which a kernel can keep in the CPU's SIMD registers.

numba vectorises a loop over an array, but writes a running total back to memory on every pass. With
these it stays in registers. LLVM splits each vector into whichever registers the CPU has.

The arrays must be C-contiguous float64, and a multiple of `LANES` wide. No bounds are checked.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from ...core.arrays import Floats

LANES = 32
_CACHE_LINE_BYTES = 64
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_MATRIX = types.Array(types.float64, 2, "C")
_FLAGS = ("contract", "reassoc", "nsz")
FAST_MATH = {"fastmath": set(_FLAGS)}  #: For a kernel: allows SIMD, but keeps inf and NaN.


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _VectorType) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_vector = _VectorType()


def aligned(size: int) -> Floats:
    """An empty array that starts on a cache line, so that no SIMD register straddles two lines."""
    padded = np.empty(size + _CACHE_LINE_BYTES // 8)
    skipped = -padded.ctypes.data % _CACHE_LINE_BYTES // padded.itemsize
    return padded[skipped : skipped + size]


# Each intrinsic returns its signature, and a function that writes its LLVM instructions.


@intrinsic
def load(typing: Any, x: Any, row: Any, lane: Any) -> Any:
    """x[row, lane : lane + LANES]"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, *values), align=8)

    return _vector(_MATRIX, types.intp, types.intp), emit


@intrinsic
def store(typing: Any, x: Any, row: Any, lane: Any, vector: Any) -> Any:
    """x[row, lane : lane + LANES] = vector"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[3], _address(context, builder, *values[:3]), align=8)
        return context.get_dummy_value()

    return types.none(_MATRIX, types.intp, types.intp, _vector), emit


@intrinsic
def repeated(typing: Any, number: Any) -> Any:
    """A vector with this number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _vector(types.float64), emit


@intrinsic
def add_product(typing: Any, start: Any, first: Any, second: Any) -> Any:
    """start + first · second, lane by lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fadd(values[0], builder.fmul(*values[1:], flags=_FLAGS), flags=_FLAGS)

    return _vector(_vector, _vector, _vector), emit


@intrinsic
def sum_of(typing: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        double, name = _VECTOR.element, f"llvm.vector.reduce.fadd.v{LANES}f64"
        function_type = ir.FunctionType(double, [double, _VECTOR])
        function = cgutils.get_or_insert_function(builder.module, function_type, name)
        return builder.call(function, [double(0), values[0]], fastmath=_FLAGS)

    return types.float64(_vector), emit


def _address(context: Any, builder: Any, x: Any, row: Any, lane: Any) -> Any:
    array = context.make_array(_MATRIX)(context, builder, x)
    pointer = cgutils.get_item_pointer(context, builder, _MATRIX, array, [row, lane])
    return builder.bitcast(pointer, _VECTOR.as_pointer())
