"""Exact products of integer codes, which expand to floating point for its speed.

Float32 adds whole numbers exactly, in any order, while the sum of their sizes is at most 2^24. So the inner
axis is cut into runs that cannot pass that, each run is an ordinary float32 product, and the results are
added as int32. Static weights are measured, which as a rule shows that one run is enough.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from ngcore.ir.axes import TensorType
from ngcore.ir.composites import composite
from ngcore.ir.graph import Value, static_value
from ngcore.ops.convolutions import convolution
from ngcore.ops.elementwise import Operand, as_value, cast
from ngcore.ops.products import matmul
from ngcore.ops.quantization.linear import is_zero, single, spread
from ngcore.ops.shapes import merge_axes, split_axis, with_length
from ngcore.ops.slicing import slice_axis
from ngcore.ops.windows import Layout, Window
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64, extremes, is_integer
from ngcore.support.errors import ShapeError

_EXACT_IN_FLOAT32 = 2**24
# With fewer terms in a run than this, adding up the runs costs more than one product in float64.
_FEWEST_TERMS = 128


def zero_point_of(codes: Value, given: Operand | None) -> Value:
    """The operand for a product's zero point, which is 0 if none is `given`."""
    if not is_integer(codes.dtype) or codes.dtype.itemsize > 2:
        raise ShapeError(f"an integer matmul needs operands of at most 16 bits, not {codes.dtype}")
    zero_point = as_value(0 if given is None else given, codes.dtype)
    if zero_point.dtype != codes.dtype:
        raise ShapeError(f"quantised values of {codes.dtype} cannot have a zero point of {zero_point.dtype}")
    return single(zero_point)


def _centred(codes: Value, zero_point: Value, axis: int) -> Value:
    """Codes less their zero point, in float32. A vector of zero points is along `axis`."""
    if is_zero(zero_point):
        return cast(codes, FLOAT32)
    return cast(codes, FLOAT32) - cast(spread(zero_point, codes, axis) if zero_point.rank == 1 else zero_point, FLOAT32)


def _bound(zero_point: Value) -> int:
    """How far a code can be from its zero point."""
    lowest, highest = extremes(zero_point.dtype)
    if not zero_point.is_static:
        return int(highest - lowest)
    known = static_value(zero_point).astype(INT64)
    return int(np.maximum(highest - known, known - lowest).max(initial=0))


def _exact_runs(x_bound: int, w: Value, w_bound: int, inner: int, cells: Sequence[int] = ()) -> list[int] | None:
    """Where to cut the `inner` axis of `w`, ends included, for sums over it and `cells`. None: use float64."""
    lengths = [w.shape[axis] for axis in (inner, *cells)]
    fixed = [size for size in lengths if isinstance(size, int)]
    if len(fixed) < len(lengths):
        return None
    size, terms = fixed[0], math.prod(fixed)
    if terms * x_bound * w_bound <= _EXACT_IN_FLOAT32:
        return [0, size]
    if w.is_static:
        loads = np.moveaxis(np.abs(static_value(w)).sum(tuple(cells), keepdims=True), inner, -1)
    else:
        loads = np.full(size, terms // size * w_bound)
    for count in range(1, min(max(terms // _FEWEST_TERMS, 1), size) + 1):
        cuts = [size * i // count for i in range(count + 1)]
        if np.add.reduceat(loads, cuts[:-1], -1, FLOAT64).max(initial=0) * x_bound <= _EXACT_IN_FLOAT32:
            return cuts
    return None


def _sum_of_runs(cuts: list[int], product: Callable[[int, int], Value]) -> Value:
    first, *rest = (cast(product(start, stop), np.int32) for start, stop in pairwise(cuts))
    return sum(rest, first)


def _wrapped(sums: Value) -> Value:
    """Float64 sums as int32, overflowing as integers do."""
    return cast(cast(sums, INT64), np.int32)


def _matmul_type(a: Value, b: Value, a_zero: Value, b_zero: Value) -> TensorType:
    """Not by the expansion, which would measure the weights each time."""
    if not a.rank or not b.rank:
        raise ShapeError(f"cannot multiply {list(a.axes)} by {list(b.axes)}: a scalar is not a matrix")
    return cast(matmul(_centred(a, a_zero, -2), _centred(b, b_zero, -1)), np.int32).type


def _integer_matmul(a: Value, b: Value, a_zero: Value, b_zero: Value) -> Value:
    a, b, inner = _centred(a, a_zero, -2), _centred(b, b_zero, -1), max(b.rank - 2, 0)
    if (cuts := _exact_runs(_bound(a_zero), b, _bound(b_zero), inner)) is None:
        return _wrapped(matmul(cast(a, FLOAT64), cast(b, FLOAT64)))
    if len(cuts) == 2:
        return cast(matmul(a, b), np.int32)
    a = with_length(a, -1, cuts[-1], "cannot multiply matrices: the inner dimensions are {} and {}")
    return _sum_of_runs(cuts, lambda start, stop: matmul(a[..., start:stop], slice_axis(b, inner, start, stop)))


INTEGER_MATMUL = composite(_integer_matmul, infer=_matmul_type, by_types=True)


def integer_matmul(a: Value, b: Value, a_zero: Operand | None = None, b_zero: Operand | None = None) -> Value:
    """`matmul(a - a_zero, b - b_zero)` as exact int32, for codes of at most 16 bits.

    A zero point has its operand's dtype and broadcasts against it, except that a vector has an entry for
    each row of `a`, or each column of `b`.
    """
    return INTEGER_MATMUL(a, b, zero_point_of(a, a_zero), zero_point_of(b, b_zero))


def _convolution_type(
    x: Value, w: Value, x_zero: Value, w_zero: Value, *, window: Window, layout: Layout, filter: Layout, groups: int
) -> TensorType:
    x, w = _centred(x, x_zero, layout.channel), _centred(w, w_zero, filter.batch)
    return cast(convolution(x, w, window, layout, filter, groups), np.int32).type


def _integer_convolution(
    x: Value, w: Value, x_zero: Value, w_zero: Value, *, window: Window, layout: Layout, filter: Layout, groups: int
) -> Value:
    x, w = _centred(x, x_zero, layout.channel), _centred(w, w_zero, filter.batch)
    # Built first, since it checks the operands' shapes.
    whole = convolution(x, w, window, layout, filter, groups)
    if (cuts := _exact_runs(_bound(x_zero), w, _bound(w_zero), filter.channel, filter.spatial)) is None:
        return _wrapped(convolution(cast(x, FLOAT64), cast(w, FLOAT64), window, layout, filter, groups))
    if len(cuts) == 2:
        return cast(whole, np.int32)
    axis = layout.channel
    grouped = split_axis(x, axis, [groups, cuts[-1]])

    def run(start: int, stop: int) -> Value:
        channels = merge_axes(slice_axis(grouped, axis + 1, start, stop), axis, axis + 2)
        return convolution(channels, slice_axis(w, filter.channel, start, stop), window, layout, filter, groups)

    return _sum_of_runs(cuts, run)


INTEGER_CONVOLUTION = composite(_integer_convolution, infer=_convolution_type, by_types=True)


def integer_convolution(
    x: Value,
    w: Value,
    window: Window,
    layout: Layout,
    filter: Layout,
    groups: int = 1,
    x_zero: Operand | None = None,
    w_zero: Operand | None = None,
) -> Value:
    """`convolution(x - x_zero, w - w_zero, ...)` as exact int32, for codes of at most 16 bits.

    So padding stands for the zero point. A zero point has its operand's dtype. It is one number, or a vector
    with an entry for each channel of `x`, or each map of `w`.
    """
    zeros = zero_point_of(x, x_zero), zero_point_of(w, w_zero)
    return INTEGER_CONVOLUTION(x, w, *zeros, window=window, layout=layout, filter=filter, groups=int(groups))
