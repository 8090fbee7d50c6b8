"""Reductions, running totals and orderings along axes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from ngcore.ir.axes import TensorType, differ, position, positions
from ngcore.ir.graph import Primitive, Value
from ngcore.ops.control import scan
from ngcore.ops.creation import full, full_like
from ngcore.ops.elementwise import (
    absolute,
    add,
    cast,
    exp,
    is_inf,
    is_nan,
    log,
    logaddexp,
    maximum,
    minimum,
    multiply,
    power,
    sqrt,
    square,
    where,
    widened,
)
from ngcore.ops.entries import reducing
from ngcore.ops.gathering import take_along_axis
from ngcore.ops.shapes import Size, broadcast_to, expand_dims, length, lengths, moveaxis, product, squeeze
from ngcore.ops.slicing import flip, pad, require_equal, slice_axis
from ngcore.support.dtypes import FLOAT64, INT64, Array, DType, Ints, extremes, is_float, is_integer
from ngcore.support.errors import ShapeError

Axes: TypeAlias = int | Iterable[int] | None
# Whether a search for an extreme takes a NaN for one. One that starts from the first element never leaves a NaN there.
NanWins: TypeAlias = Literal["always", "if_first", "never"]


class Reduction(Primitive):
    """`axes=None` reduces every axis, and an empty list none."""

    def __call__(self, x: Value, axes: Axes = None, keepdims: bool = False) -> Value:  # type: ignore[override]
        axes = tuple(sorted(positions(axes, x.rank)))
        return (self.simplify or self.build)(x, axes=axes, keepdims=bool(keepdims)) if axes else x


def _reduced_type(x: Value, *, axes: Ints, keepdims: bool) -> TensorType:
    kept = (axis.resized(1) if i in axes else axis for i, axis in enumerate(x.axes) if keepdims or i not in axes)
    return TensorType(x.dtype, tuple(kept))


def _reduction(
    name: str,
    evaluate: Callable[..., Any],
    spread: Callable[[Value, Value, Value, Ints], Value],
    simplify: Callable[..., Value] | None = None,
    track: Callable[..., Array | None] | None = None,
) -> Reduction:
    """`spread` is the derivative rule, for a derivative and a result that have kept the reduced axes."""

    def derivative(grad: Value, y: Value, x: Value, *, axes: Ints, keepdims: bool) -> list[Value]:
        dropped = () if keepdims else axes
        return [spread(expand_dims(grad, dropped), expand_dims(y, dropped), x, axes)]

    return Reduction(
        name,
        _reduced_type,
        lambda x, *, axes, keepdims: evaluate(x, axis=axes, keepdims=keepdims),
        track=track,
        simplify=simplify,
        derivative=derivative,
    )


def _accumulator(x: Array) -> DType:
    # NumPy sums pairwise only along a contiguous axis; float64 keeps the other directions as accurate.
    return FLOAT64 if is_float(x.dtype) else x.dtype


def _mean(x: Array, axis: Ints, keepdims: bool) -> Any:
    count = int(np.prod([x.shape[i] for i in axis]))
    if not is_integer(x.dtype):
        return x.sum(axis, _accumulator(x), keepdims=keepdims) / count
    total = x.sum(axis, keepdims=keepdims)
    return np.sign(total) * (np.abs(total) // (count or 1))


def _plain_unless_empty(x: Value, *, axes: Ints, keepdims: bool) -> Value:
    if is_integer(x.dtype) or all(differ(x.shape[axis], 0) for axis in axes):
        return mean(x, axes, keepdims)
    return mean_or_zero.build(x, axes=axes, keepdims=keepdims)


def _mean_derivative(grad: Value, y: Value, x: Value, axes: Ints) -> Value:
    wide = widened(grad)
    count = cast(product(length(x, axis) for axis in axes), wide.dtype)
    return broadcast_to(cast(wide / count, x.dtype), lengths(x))


def _prod_derivative(grad: Value, y: Value, x: Value, axes: Ints) -> Value:
    """The product of what lies before each element and of what lies after. Dividing by it would fail at a zero."""
    for axis in axes:
        before, after = (accumulate(x, axis, "multiply", exclusive=True, reverse=way) for way in (False, True))
        grad, x = grad * before * after, prod(x, axis, keepdims=True)
    return grad


def _extreme_derivative(grad: Value, y: Value, x: Value, axes: Ints) -> Value:
    """Tied elements take equal shares."""
    is_extreme = x == y
    return where(is_extreme, grad / sum(cast(is_extreme, x.dtype), axes, keepdims=True), 0)


sum = _reduction(
    "sum",
    lambda x, **where: x.sum(dtype=_accumulator(x), **where),
    lambda grad, y, x, axes: broadcast_to(grad, lengths(x)),
    track=reducing(np.sum),
)
prod = _reduction(
    "prod", lambda x, **where: x.prod(dtype=_accumulator(x), **where), _prod_derivative, track=reducing(np.prod)
)
mean = _reduction("mean", _mean, _mean_derivative)  # of integers: rounded towards zero
# Where there is nothing to average, this gives 0 and not NaN.
mean_or_zero: Reduction = _reduction(
    "mean_or_zero",
    lambda x, **where: _mean(x, **where) if x.size else x.sum(**where),
    _mean_derivative,
    _plain_unless_empty,
)
# On booleans these two are "any" and "all".
max = _reduction("max", lambda x, **where: x.max(initial=extremes(x.dtype)[0], **where), _extreme_derivative)
min = _reduction("min", lambda x, **where: x.min(initial=extremes(x.dtype)[1], **where), _extreme_derivative)


def logsumexp(x: Value, axes: Axes = None, keepdims: bool = False) -> Value:
    axes, wide = positions(axes, x.rank), widened(x)
    peak = max(wide, axes, keepdims=True)
    shift = where(is_inf(peak), 0, peak)
    total = cast(log(sum(exp(wide - shift), axes, keepdims=True)) + shift, x.dtype)
    return total if keepdims else squeeze(total, axes)


def norm(x: Value, axes: Axes = None, keepdims: bool = False, p: float = 2) -> Value:
    """(Σ|x|^p)^(1/p)."""
    if p == 1:
        return sum(absolute(x), axes, keepdims)
    wide = cast(x, FLOAT64) if is_integer(x.dtype) else widened(x)
    if p == 2:
        return cast(sqrt(sum(square(wide), axes, keepdims)), x.dtype)
    return cast(power(sum(power(absolute(wide), p), axes, keepdims), 1 / p), x.dtype)


def _arg_type(x: Value, *, axis: int, keepdims: bool, nan_wins: NanWins) -> TensorType:
    if x.shape[axis] == 0:
        raise ShapeError(f"axis {axis} of {list(x.axes)} is empty, so it has no maximum or minimum")
    return TensorType(INT64, _reduced_type(x, axes=(axis,), keepdims=keepdims).axes)


def _find(find: Callable[..., Any], loser: float, x: Array, *, axis: int, keepdims: bool, nan_wins: NanWins) -> Any:
    if nan_wins == "always" or not is_float(x.dtype) or not (losing := np.isnan(x)).any():
        return find(x, axis, keepdims=keepdims)
    if nan_wins == "if_first":
        np.moveaxis(losing, axis, 0)[0] = False
    return find(np.where(losing, loser, x), axis, keepdims=keepdims)


ARGMAX = Primitive("argmax", _arg_type, partial(_find, np.argmax, -np.inf))
ARGMIN = Primitive("argmin", _arg_type, partial(_find, np.argmin, np.inf))


def _arg_extreme(primitive: Primitive) -> Callable[..., Value]:
    def build(
        x: Value, axis: int = -1, keepdims: bool = False, last: bool = False, nan_wins: NanWins = "always"
    ) -> Value:
        """The index of the first extreme element, or of the `last`."""
        axis, keepdims = position(axis, x.rank), bool(keepdims)
        if not last:
            return primitive(x, axis=axis, keepdims=keepdims, nan_wins=nan_wins)
        from_end = build(flip(x, axis), axis, keepdims, nan_wins="never" if nan_wins == "if_first" else nan_wins)
        index = length(x, axis) - 1 - from_end
        if nan_wins != "if_first" or not is_float(x.dtype):
            return index
        return where(max(is_nan(slice_axis(x, axis, 0, 1)), axis, keepdims), 0, index)

    return build


argmax, argmin = _arg_extreme(ARGMAX), _arg_extreme(ARGMIN)

# How running totals may combine, under NumPy's names.
COMBINING = {"add": add, "multiply": multiply, "logaddexp": logaddexp, "maximum": maximum}


def _shifted(x: Value, axis: int, combine: str) -> Value:
    """`x` one cell further on, behind the element that `combine` ignores."""
    fill = extremes(x.dtype)[0] if combine == "maximum" else getattr(np, combine).identity
    return pad(x, [1], [-1], fill=fill, axes=[axis])


def _accumulate_derivative(grad: Value, y: Value, x: Value, *, axis: int, combine: str) -> list[Value]:
    if combine == "add":
        return [accumulate(grad, axis, reverse=True)]
    # Each total combines the one before with an element, so that operation's own rule links them.
    rule = COMBINING[combine].derivative
    assert callable(rule)
    by_element, by_previous = rule(full_like(y, 1), y, x, _shifted(y, axis, combine))
    assert isinstance(by_element, Value) and isinstance(by_previous, Value)

    def step(later: Value, own: Value, link: Value) -> list[Value]:
        return [(own + later) * link, own + later]

    grads, links = moveaxis(grad, axis, 0), moveaxis(by_previous, axis, 0)
    _, totals = scan(step, [full(lengths(grads)[1:], 0, x.dtype)], [grads, links], reverse=True)
    return [moveaxis(totals, 0, axis) * by_element]


ACCUMULATE = Primitive(
    "accumulate",
    lambda x, *, axis, combine: x.type,
    lambda x, *, axis, combine: getattr(np, combine).accumulate(x, axis, _accumulator(x)),
    derivative=_accumulate_derivative,
)


def accumulate(
    x: Value,
    axis: int,
    combine: Literal["add", "multiply", "logaddexp", "maximum"] = "add",
    exclusive: bool = False,
    reverse: bool = False,
) -> Value:
    """Running totals. `exclusive` leaves each element out of its own; `reverse` runs from the end."""
    if reverse:
        return flip(accumulate(flip(x, axis), axis, combine, exclusive), axis)
    if exclusive:
        x = _shifted(x, axis, combine)
    return ACCUMULATE(x, axis=position(axis, x.rank), combine=combine)


def _argsort(x: Array, *, axis: int, descending: bool) -> Any:
    if not descending:
        return np.argsort(x, axis, stable=True)
    # Sorting the mirror image keeps ties in order, and needs no negation, which unsigned integers lack.
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, stable=True), axis)


ARGSORT = Primitive("argsort", lambda x, *, axis, descending: TensorType(INT64, x.axes), _argsort)


def argsort(x: Value, axis: int = -1, descending: bool = False) -> Value:
    """Ties keep the lower index first."""
    return ARGSORT(x, axis=position(axis, x.rank), descending=bool(descending))


def top_k(x: Value, k: Size, axis: int = -1, largest: bool = True) -> tuple[Value, Value]:
    """The best `k` elements in order, and their indices."""
    size = length(x, axis)
    if isinstance(k, int) and isinstance(size, int):
        possible: Size = sorted((0, k, size))[1]
    else:
        possible = minimum(absolute(cast(k, INT64)), size)
    k = require_equal(k, possible, "k is {}, but only {} elements can be selected")
    indices = slice_axis(argsort(x, axis, descending=largest), axis, 0, k)
    return take_along_axis(x, indices, axis), indices
