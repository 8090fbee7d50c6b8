"""Reductions, and the places of extremes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from frontends.caffe2.ops.base import flat, translator
from frontends.caffe2.ops.segments import REDUCERS, by_lengths
from ngcore import ops
from ngcore.ir.axes import position, positions
from ngcore.ir.graph import Value
from ngcore.ops.segments import unpack_segments
from ngcore.support.dtypes import INT64, Ints, limits
from ngcore.support.errors import ShapeError


def _if_any(y: Value, x: Value, axes: ops.Axes, otherwise: float) -> Value:
    """`y`, unless it has reduced no element of `x`."""
    count = ops.product(ops.length(x, axis) for axis in positions(axes, x.rank))
    return y if isinstance(count, int) and count else ops.where(ops.cast(count, INT64) > 0, y, otherwise)


def _extreme(
    reduce: Callable[..., Value], start: Callable[[Any], float], x: Value, axes: ops.Axes, keepdims: bool
) -> Value:
    return _if_any(reduce(x, axes, keepdims), x, axes, start(limits(x.dtype)))


REDUCTIONS: dict[str, Callable[..., Value]] = {
    "Sum": ops.sum,
    "Mean": ops.mean_or_zero,
    "Max": partial(_extreme, ops.max, lambda bounds: bounds.min),
    "Min": partial(_extreme, ops.min, lambda bounds: bounds.max),
    "L1": partial(ops.norm, p=1),
    "L2": ops.norm,
}


def _over_axes(reduction: Callable[..., Value]) -> Callable[..., Value]:
    def translate(x: Value, *, axes: Ints = (), keepdims: bool = True) -> Value:
        return reduction(x, axes or None, keepdims)

    return translate


def _within_lengths(name: str, x: Value, lengths: Value, count: int, front: bool) -> Value:
    """Each result reduces only so many of its elements, from the first. That one counts even for a length of 0."""
    sizes, taken = ops.lengths(x), ops.maximum(ops.not_negative(flat(lengths), "a length cannot be {}"), 1)
    rows = ops.transpose(ops.as_matrix(x, count)) if front else ops.as_matrix(x, x.rank - count)
    y = by_lengths(REDUCERS["Max" if name == "Max" else "Sum"], unpack_segments(rows, taken), taken)
    y = y / ops.cast(flat(lengths), y.dtype) if name == "Mean" else y
    return ops.reshape(y, sizes[count:] if front else sizes[: x.rank - count])


def _over_one_end(name: str, front: bool) -> Callable[..., Value]:
    def translate(x: Value, lengths: Value | None = None, /, *, num_reduce_dim: int = 1) -> Value:
        if not 0 <= num_reduce_dim <= x.rank:
            raise ShapeError(f"it cannot reduce {num_reduce_dim} axes of {list(x.axes)}")
        if lengths is not None:
            return _within_lengths(name, x, lengths, num_reduce_dim, front)
        axes = range(num_reduce_dim) if front else range(-num_reduce_dim, 0)
        return _if_any(ops.max(x, axes), x, axes, 0) if name == "Max" else REDUCTIONS[name](x, axes)

    return translate


for _name, _reduction in REDUCTIONS.items():
    translator(f"Reduce{_name}")(_over_axes(_reduction))
for _name in ("Sum", "Mean", "Max"):
    translator(f"ReduceFront{_name}")(_over_one_end(_name, front=True))
    translator(f"ReduceBack{_name}")(_over_one_end(_name, front=False))


@translator("ReduceFrontWeightedSum")
def reduce_front_weighted_sum(x: Value, weights: Value, *, num_reduce_dim: int = 1) -> Value:
    return ops.sum(ops.scale_and_shift(ops.merge_axes(x, 0, num_reduce_dim), flat(weights), None, 0), 0)


@translator("ReduceTailSum")
def reduce_tail_sum(x: Value) -> Value:
    return ops.sum(x, range(1, x.rank))


@translator("SumElements")
def sum_elements(x: Value, *, average: bool = False) -> Value:
    return ops.mean_or_zero(x) if average else ops.sum(x)


@translator("SumElementsInt")
def sum_elements_int(x: Value) -> Value:
    return ops.sum(x)


@translator("SumSqrElements")
def sum_sqr_elements(x: Value, *, average: bool = False) -> Value:
    return sum_elements(ops.square(x), average=average)


@translator("LpNorm")
def lp_norm(x: Value, *, p: Literal[1, 2] = 2, average: bool = False) -> Value:
    """Despite its name, it takes no root."""
    if average:
        x = ops.after(x, ops.at_least(ops.product(ops.lengths(x)), 1, "it has no elements to average"))
    return flat(sum_elements(ops.absolute(x) if p == 1 else ops.square(x), average=average))


@translator("RowwiseMax")
def rowwise_max(x: Value) -> Value:
    return ops.max(x, 2)


@translator("ColwiseMax")
def colwise_max(x: Value) -> Value:
    return ops.max(x, 1)


@translator("Moments")
def moments(x: Value, *, axes: Ints = (), keepdims: bool = True) -> tuple[Value, Value]:
    mean, variance = (_if_any(y, x, axes or None, 0) for y in ops.moments(x, axes or None, keepdims))
    return mean, variance


@translator("ArgMax")
def arg_max(x: Value, *, axis: int = -1, keepdims: bool = True) -> Value:
    return ops.argmax(x, axis, keepdims, nan_wins="if_first")


@translator("ArgMin")
def arg_min(x: Value, *, axis: int = -1, keepdims: bool = True) -> Value:
    return ops.argmin(x, axis, keepdims, nan_wins="if_first")


@translator("TopK")
def top_k(x: Value, k: Value, *, axis: int = -1) -> list[Value]:
    """The values, their indices along the axis, and their indices in the flattened input; filled up to `k`."""
    wanted = ops.int_vector(k)[0]
    wanted = ops.after(wanted, ops.at_least(wanted, 1, "its k is {}, and must be at least {}"))
    found = ops.minimum(wanted, ops.length(x, axis))
    values, indices = ops.top_k(x, found, position(axis, x.rank))
    places = ops.take_along_axis(ops.reshape(ops.arange(0, ops.product(ops.lengths(x))), ops.lengths(x)), indices, axis)
    values, indices, places = (
        ops.pad(y, [0], [wanted - found], fill=fill, axes=[axis])
        for y, fill in ((values, 0), (indices, -1), (places, -1))
    )
    return [values, indices, flat(places)]
