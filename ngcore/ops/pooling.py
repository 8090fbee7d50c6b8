"""Pooling over any axes, the channels included."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, Literal, TypeAlias

import numpy as np

from ngcore.axes import TensorType, positions, unnamed
from ngcore.dtypes import INT64, Array, Ints, extremes, is_float, working_dtype
from ngcore.errors import ShapeError
from ngcore.graph import Value
from ngcore.ops import reductions
from ngcore.ops.creation import arange
from ngcore.ops.elementwise import absolute, cast, is_nan, power, sqrt, square, widened
from ngcore.ops.gathering import take_along_axis
from ngcore.ops.shapes import expand_dims, lengths, merge_axes, product, reshape, squeeze
from ngcore.ops.windows import Pads, Window
from ngcore.primitive import Primitive

# Which cells an average divides by: those of the input, the whole window, or the input's and so much padding.
Counted: TypeAlias = Literal["input", "window"] | tuple[Pads, ...]


def _pool_type(x: Value, *, window: Window, axes: Ints, **others: Any) -> TensorType:
    if len(axes) != window.rank:
        raise ShapeError(f"a {window.rank}-D window does not fit {len(axes)} axes of {list(x.axes)}")
    counts = dict(zip(axes, window.counts([x.shape[axis] for axis in axes]), strict=True))
    return TensorType(x.dtype, tuple(axis.resized(counts.get(i, axis.length)) for i, axis in enumerate(x.axes)))


def _pool(x: Array, window: Window, axes: Ints, combine: np.ufunc, identity: Any) -> Array:
    # Maxima and sums are separable: one axis at a time costs the sum of the sizes, not their product.
    x = x.astype(working_dtype(x.dtype), copy=False)
    for i, axis in enumerate(axes):
        cells = np.moveaxis(window.select([i]).slide(x, [axis], identity), -1, 0)
        x = reduce(combine, cells) if len(cells) <= 16 else combine.reduce(cells)
    return x


def divisors(window: Window, sizes: Sequence[int], counted: Counted) -> Array:
    """The number of counted cells in each window."""
    total = np.ones((), INT64)
    for axis, size in enumerate(sizes):
        starts = np.arange(window.count_on(axis, size)) * window.stride[axis] - window.pads_on(axis, size)[0]
        cells = starts[:, None] + np.arange(window.size[axis]) * window.dilation[axis]
        before, after = (0, 0) if counted == "input" else (math.inf, math.inf) if counted == "window" else counted[axis]
        total = np.multiply.outer(total, ((cells >= -before) & (cells < size + after)).sum(1))
    return total


def _average_pool(x: Array, *, window: Window, axes: Ints, counted: Counted) -> Any:
    total = _pool(x, window, axes, np.add, 0)
    counts = divisors(window, [x.shape[axis] for axis in axes], counted).transpose(np.argsort(axes))
    return total / np.expand_dims(counts, [i for i in range(x.ndim) if i not in axes]).astype(total.dtype)


def _patches_type(x: Value, fill: Value, *, window: Window, axes: Ints) -> TensorType:
    return TensorType(x.dtype, _pool_type(x, window=window, axes=axes).axes + unnamed(window.size))


MAX_POOL = Primitive(
    "max_pool", _pool_type, lambda x, *, window, axes: _pool(x, window, axes, np.maximum, extremes(x.dtype)[0])
)
SUM_POOL = Primitive("sum_pool", _pool_type, lambda x, *, window, axes: _pool(x, window, axes, np.add, 0))
AVERAGE_POOL = Primitive("average_pool", _pool_type, _average_pool)
PATCHES = Primitive("patches", _patches_type, lambda x, fill, *, window, axes: window.slide(x, axes, fill))
POOLS = frozenset([MAX_POOL, SUM_POOL, AVERAGE_POOL])


def max_pool(x: Value, window: Window, axes: Iterable[int]) -> Value:
    """Padding never wins."""
    return MAX_POOL(x, window=window, axes=positions(axes, x.rank))


def sum_pool(x: Value, window: Window, axes: Iterable[int]) -> Value:
    return SUM_POOL(x, window=window, axes=positions(axes, x.rank))


def average_pool(x: Value, window: Window, axes: Iterable[int], counted: Counted = "input") -> Value:
    if not is_float(x.dtype):
        raise ShapeError(f"average pooling needs floating-point operands, not {x.dtype}")
    return AVERAGE_POOL(x, window=window, axes=positions(axes, x.rank), counted=counted)


def lp_pool(x: Value, window: Window, axes: Iterable[int], p: float = 2) -> Value:
    """(Σ|x|^p)^(1/p) over each window."""
    if p == 2:
        return cast(sqrt(sum_pool(square(widened(x)), window, axes)), x.dtype)
    return cast(power(sum_pool(power(absolute(widened(x)), p), window, axes), 1 / p), x.dtype)


def patches(x: Value, window: Window, axes: Iterable[int], fill: Any = 0) -> Value:
    """Every window's cells: `axes` come to count the windows, and new last axes their cells."""
    return PATCHES(x, cast(fill, x.dtype), window=window, axes=positions(axes, x.rank))


def max_pool_indices(x: Value, window: Window, axes: Iterable[int]) -> Value:
    """For each window, the row-major index in the whole of `x` of its first maximum."""
    axes = positions(axes, x.rank)

    def cells(source: Value, fill: Any) -> Value:
        return merge_axes(patches(source, window, axes, fill), x.rank, x.rank + window.rank)

    places, values = cells(reshape(arange(0, product(lengths(x))), lengths(x)), -1), cells(x, 0)
    best = (values == expand_dims(max_pool(x, window, axes), -1)) | is_nan(values)
    return squeeze(take_along_axis(places, reductions.argmax(best & (places >= 0), -1, keepdims=True), -1), -1)
