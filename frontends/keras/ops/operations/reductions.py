"""Reductions, running totals, rankings and products."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from frontends.keras.config.releases import Release
from frontends.keras.ops.operands import (
    INT32,
    along,
    dtype_of,
    floating,
    function,
    promoted,
    rename_keywords,
    size,
    tensor,
)
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.support.dtypes import BOOL, Ints, is_float
from ngcore.support.errors import Unsupported

Reduction: TypeAlias = Callable[[Value, ops.Axes, bool], Value]


def _variance(x: Value, axes: ops.Axes, keepdims: bool) -> Value:
    return ops.cast(ops.moments(floating(x), axes, keepdims)[1], floating(x).dtype)


def _countable(x: Value) -> Value:
    """Keras adds booleans and small integers up in 32 bits."""
    if is_float(x.dtype) or x.dtype.itemsize >= 4:
        return x
    return ops.cast(x, "uint32" if x.dtype.kind == "u" else INT32)


REDUCTIONS: dict[tuple[str, ...], Reduction] = {
    ("All", "math.reduce_all"): lambda x, axes, keep: ops.min(ops.cast(x, BOOL), axes, keep),
    ("Any", "math.reduce_any"): lambda x, axes, keep: ops.max(ops.cast(x, BOOL), axes, keep),
    ("CountNonzero",): lambda x, axes, keep: ops.sum(ops.cast(ops.cast(x, BOOL), INT32), axes, keep),
    ("Logsumexp", "math.reduce_logsumexp"): ops.logsumexp,
    ("Mean",): lambda x, axes, keep: ops.mean(floating(x), axes, keep),
    ("Ptp",): lambda x, axes, keep: ops.max(x, axes, keep) - ops.min(x, axes, keep),
    ("Std", "math.reduce_std"): lambda x, axes, keep: ops.sqrt(_variance(x, axes, keep)),
    ("Sum",): lambda x, axes, keep: ops.sum(_countable(x), axes, keep),
    ("Var", "math.reduce_variance"): _variance,
    ("math.reduce_euclidean_norm",): ops.norm,
    ("math.reduce_max",): ops.max,
    ("math.reduce_mean",): ops.mean,
    ("math.reduce_min",): ops.min,
    ("math.reduce_prod",): ops.prod,
    ("math.reduce_sum",): ops.sum,
}


def _reduction(reduce: Reduction) -> Callable[..., Value]:
    def translate(x: Any, axis: Ints | None = None, keepdims: bool = False) -> Value:
        return reduce(tensor(x), axis, keepdims)

    return translate


def _extreme(reduce: Reduction, choose: Callable[..., Value]) -> Callable[..., Value]:
    def translate(x: Value, axis: Ints | None = None, keepdims: bool = False, initial: float | None = None) -> Value:
        found = reduce(x, axis, keepdims)
        return found if initial is None else choose(found, initial)

    return translate


def _index_of(find: Callable[..., Value]) -> Callable[..., Value]:
    def translate(x: Value, axis: int | None = None, keepdims: bool = False) -> Value:
        found = ops.cast(find(*along(x, axis), keepdims, nan_wins="never"), INT32)
        return ops.reshape(found, [1] * x.rank) if keepdims and axis is None else found

    return translate


def _running(combine: Literal["add", "multiply"]) -> Callable[..., Value]:
    def translate(x: Value, axis: int | None = None, dtype: str | None = None) -> Value:
        x = ops.cast(x, dtype_of(dtype) if dtype else INT32 if x.dtype == BOOL else x.dtype)
        return ops.accumulate(*along(x, axis), combine)

    return translate


for _names, _reduce in REDUCTIONS.items():
    function(*_names)(_reduction(_reduce))
function("Max", "Amax")(_extreme(ops.max, ops.maximum))
function("Min", "Amin")(_extreme(ops.min, ops.minimum))
function("Argmax")(_index_of(ops.argmax))
function("Argmin")(_index_of(ops.argmin))
function("Cumsum")(_running("add"))
function("Cumprod")(_running("multiply"))


@function("Prod")
def prod(x: Value, axis: Ints | None = None, keepdims: bool = False, dtype: str | None = None) -> Value:
    return ops.prod(ops.cast(x, dtype_of(dtype)) if dtype else _countable(x), axis, keepdims)


rename_keywords("ops.Average", weights="importance")


@function("Average")
def average(x: Value, importance: Any = None, *, axis: Ints | None = None) -> Value:
    x = floating(x)
    if importance is None:
        return ops.mean(x, axis)
    shares = tensor(importance, x.dtype)
    shares = shares if shares.rank == x.rank else ops.align(shares, position((axis or (0,))[0], x.rank), x.rank)
    return ops.sum(x * shares, axis) / ops.sum(ops.broadcast_to(shares, ops.lengths(x)), axis)


@function("Moments", "nn.moments", ignore=["synchronized", "shift"])
def moments(x: Value, axes: Ints, keepdims: bool = False, keep_dims: bool = False) -> list[Value]:
    return [ops.cast(each, x.dtype) for each in ops.moments(x, axes, keepdims or keep_dims)]


@function("Norm")
def norm(x: Value, ord: Any = None, axis: Ints | None = None, keepdims: bool = False) -> Value:
    """Over one axis it is a vector's norm, and over two a matrix's."""
    x = floating(x)
    axes = [position(each, x.rank) for each in (range(x.rank) if axis is None else axis)]
    if ord in (None, "fro", "euclidean"):
        return ops.norm(x, axes, keepdims)
    extreme = ops.max if ord > 0 else ops.min
    if len(axes) == 1:
        if ord == 0:
            return ops.sum(ops.cast(x != 0, x.dtype), axes, keepdims)
        return extreme(abs(x), axes, keepdims) if math.isinf(ord) else ops.norm(x, axes, keepdims, ord)
    if len(axes) != 2 or abs(ord) not in (1, math.inf):
        raise Unsupported(f"the norm {ord!r:.20} over {len(axes)} axes is not supported")
    return extreme(ops.sum(abs(x), axes[math.isinf(ord)], keepdims=True), axes, keepdims)


# Where `sorted` is false any order will do.
@function("TopK", "math.top_k", ignore=["sorted", "is_stable"])
def top_k(x: Value, k: Any = 1, index_type: str = "int32") -> list[Value]:
    values, indices = ops.top_k(x, size(k))
    return [values, ops.cast(indices, dtype_of(index_type))]


@function("Sort")
def sort(x: Value, axis: int | None = None) -> Value:
    x, axis = along(x, axis)
    return ops.top_k(x, ops.length(x, axis), axis, largest=False)[0]


@function("Argsort")
def argsort(x: Value, axis: int | None = None) -> Value:
    return ops.cast(ops.argsort(*along(x, axis)), INT32)


@function("Median")
def median(x: Value, axis: Ints | None = None, keepdims: bool = False) -> Value:
    axes = sorted(position(each, x.rank) for each in (range(x.rank) if axis is None else axis))
    kept = [each for each in range(x.rank) if each not in axes]
    rows = sort(ops.merge_axes(ops.transpose(floating(x), kept + axes), len(kept), x.rank), -1)
    count = ops.length(rows, -1)
    middle = (rows[..., (count - 1) // 2] + rows[..., count // 2]) / 2
    return ops.expand_dims(middle, axes) if keepdims else middle


@function("Diff")
def diff(x: Value, n: int = 1, axis: int = -1) -> Value:
    for _ in range(min(n, ops.known_length(x, axis)) if n > 1 else n):
        later, earlier = ops.slice_axis(x, axis, 1), ops.slice_axis(x, axis, 0, -1)
        x = later != earlier if x.dtype == BOOL else later - earlier
    return x


@function("Matmul")
def matmul(x1: Any, x2: Any, *, release: Release) -> Value:
    return ops.matmul(*promoted(release, x1, x2))


@function("Tensordot", "tensordot")
def tensordot(a: Any, b: Any, axes: Any = 2, *, release: Release) -> Value:
    a, b = promoted(release, a, b)
    paired = (range(a.rank - axes, a.rank), range(axes)) if isinstance(axes, int) else axes
    of_a, of_b = ([each] if isinstance(each, int) else each for each in paired)
    shared = {position(j, b.rank): position(i, a.rank) for i, j in zip(of_a, of_b, strict=True)}
    left, right = list(range(a.rank)), [shared.get(j, a.rank + j) for j in range(b.rank)]
    return ops.contract([(a, left), (b, right)], [each for each in left + right if each not in shared.values()])


@function("Dot")
def dot(x1: Any, x2: Any, *, release: Release) -> Value:
    a, b = promoted(release, x1, x2)
    return tensordot(a, b, (-1, max(b.rank - 2, 0)), release=release) if a.rank and b.rank else a * b


@function("Inner")
def inner(x1: Any, x2: Any, *, release: Release) -> Value:
    return tensordot(x1, x2, (-1, -1), release=release)


@function("Outer")
def outer(x1: Any, x2: Any, *, release: Release) -> Value:
    a, b = promoted(release, x1, x2)
    return ops.reshape(a, [-1, 1]) * ops.reshape(b, [-1])


@function("Einsum", ignore=["optimize"])
def einsum(*operands: Any, subscripts: str, release: Release) -> Value:
    return ops.einsum(subscripts, *promoted(release, *operands))
