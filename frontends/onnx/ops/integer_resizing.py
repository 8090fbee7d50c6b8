"""Bilinear resizing of integers. ONNX leaves the rounding open, so this follows onnxruntime step by step."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from itertools import product

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT32, INT64, DType

# The fixed-point weight that stands for 1.
_WHOLE = 1024


def bilinear(x: Value, places: Mapping[int, Value], axes: tuple[int, int], fixed_point: bool) -> Value:
    """Sample the two `axes` at `places`, rounding towards zero. An axis without places stays as it is."""
    dtype = INT64 if fixed_point else FLOAT32
    rows, columns = (
        _taps(x, axis, places[axis] if axis in places else ops.cell_numbers(ops.length(x, axis)), dtype)
        for axis in axes
    )
    terms = (
        across * down * ops.cast(ops.take(ops.take(x, row, axes[0]), column, axes[1]), dtype)
        for (row, down), (column, across) in product(rows, columns)
    )
    total = reduce(ops.add, terms)
    return ops.cast(ops.divide(total, _WHOLE**2) if fixed_point else total, x.dtype)


def _taps(x: Value, axis: int, places: Value, dtype: DType) -> list[tuple[Value, Value]]:
    """The cell before each place and the one after, with their weights."""
    last, whole = ops.length(x, axis) - 1, _WHOLE if dtype == INT64 else 1
    places = ops.clip(places, 0, ops.cast(last, FLOAT32))
    before = ops.cast(places, INT64)
    after, scaled = ops.minimum(before + 1, last), ops.cast(places * whole, dtype)

    def weight(other: Value) -> Value:
        return ops.align(
            ops.where(before == after, whole / 2, abs(scaled - ops.cast(other * whole, dtype))), axis, x.rank
        )

    return [(before, weight(after)), (after, weight(before))]
