"""Reductions, and the places of extremes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Literal

from frontends.caffe2.ops.base import flat, translator
from frontends.caffe2.ops.segments import REDUCERS, by_lengths
from ngcore import ops
from ngcore.axes import position
from ngcore.dtypes import Ints
from ngcore.errors import ShapeError
from ngcore.graph import Value
from ngcore.ops.segments import unpack_segments

REDUCTIONS: dict[str, Callable[..., Value]] = {
    "Sum": ops.sum,
    "Mean": ops.mean,
    "Max": ops.max,
    "Min": ops.min,
    "L1": partial(ops.norm, p=1),
    "L2": ops.norm,
}


def _over_axes(reduction: Callable[..., Value]) -> Callable[..., Value]:
    def translate(x: Value, *, axes: Ints = (), keepdims: bool = True) -> Value:
        return reduction(x, axes or None, keepdims)

    return translate


def _within_lengths(name: str, x: Value, lengths: Value, count: int, front: bool) -> Value:
    """Each result reduces only so many of its elements, from the first."""
    sizes = ops.lengths(x)
    rows = ops.transpose(ops.as_matrix(x, count)) if front else ops.as_matrix(x, x.rank - count)
    y = by_lengths(REDUCERS[name], unpack_segments(rows, flat(lengths)), flat(lengths))
    return ops.reshape(y, sizes[count:] if front else sizes[: x.rank - count])


def _over_one_end(name: str, front: bool) -> Callable[..., Value]:
    def translate(x: Value, lengths: Value | None = None, /, *, num_reduce_dim: int = 1) -> Value:
        if not 0 <= num_reduce_dim <= x.rank:
            raise ShapeError(f"it cannot reduce {num_reduce_dim} axes of {list(x.axes)}")
        if lengths is not None:
            return _within_lengths(name, x, lengths, num_reduce_dim, front)
        return REDUCTIONS[name](x, range(num_reduce_dim) if front else range(-num_reduce_dim, 0))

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
    return ops.mean(x) if average else ops.sum(x)


@translator("SumElementsInt")
def sum_elements_int(x: Value) -> Value:
    return ops.sum(x)


@translator("SumSqrElements")
def sum_sqr_elements(x: Value, *, average: bool = False) -> Value:
    return sum_elements(ops.square(x), average=average)


@translator("LpNorm")
def lp_norm(x: Value, *, p: Literal[1, 2] = 2, average: bool = False) -> Value:
    """Despite its name, it takes no root."""
    return flat(sum_elements(ops.absolute(x) if p == 1 else ops.square(x), average=average))


@translator("RowwiseMax")
def rowwise_max(x: Value) -> Value:
    return ops.max(x, 2)


@translator("ColwiseMax")
def colwise_max(x: Value) -> Value:
    return ops.max(x, 1)


@translator("Moments")
def moments(x: Value, *, axes: Ints = (), keepdims: bool = True) -> tuple[Value, Value]:
    return ops.moments(x, axes or None, keepdims)


@translator("ArgMax")
def arg_max(x: Value, *, axis: int = -1, keepdims: bool = True) -> Value:
    return ops.argmax(x, axis, keepdims)


@translator("ArgMin")
def arg_min(x: Value, *, axis: int = -1, keepdims: bool = True) -> Value:
    return ops.argmin(x, axis, keepdims)


@translator("TopK")
def top_k(x: Value, k: Value, *, axis: int = -1) -> list[Value]:
    """The values, their indices along the axis, and their indices in the flattened input."""
    values, indices = ops.top_k(x, ops.int_vector(k)[0], position(axis, x.rank))
    places = ops.reshape(ops.arange(0, ops.product(ops.lengths(x))), ops.lengths(x))
    return [values, indices, flat(ops.take_along_axis(places, indices, axis))]
