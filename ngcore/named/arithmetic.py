"""Element-wise functions, products and reductions by axis name."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from numpy.typing import DTypeLike

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.named.tensor import (
    AxisKey,
    AxisKeys,
    Tensor,
    by_name,
    check_shared_axes,
    derived,
    place,
    places,
    relabelled,
)
from ngcore.support.errors import ShapeError


def _unary(operation: Callable[[Value], Value]) -> Callable[[Tensor], Tensor]:
    return lambda x: by_name(operation, x)


exp = _unary(ops.exp)
log = _unary(ops.log)
sqrt = _unary(ops.sqrt)
tanh = _unary(ops.tanh)
sigmoid = _unary(ops.sigmoid)
relu = _unary(ops.relu)


def maximum(x: Tensor | float, y: Tensor | float) -> Tensor:
    return by_name(ops.maximum, x, y)


def minimum(x: Tensor | float, y: Tensor | float) -> Tensor:
    return by_name(ops.minimum, x, y)


def where(condition: Tensor, x: Tensor | float, y: Tensor | float) -> Tensor:
    return by_name(ops.where, condition, x, y)


def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    return derived(ops.cast(x.value, dtype), x)


def dot(x: Tensor, y: Tensor, over: AxisKeys | None = None) -> Tensor:
    """Multiply, and sum over the axes that both have; or only `over` some of them, pairing the rest."""
    check_shared_axes(x, y, stretch=False)
    left, right = [axis.name for axis in x.axes], [axis.name for axis in y.axes]
    summed = set(left) & set(right) if over is None else {y.axis(x.axes[i]).name for i in places(x, over)}
    kept = [axis for axis in (*x.axes, *(a for a in y.axes if a.name not in left)) if axis.name not in summed]
    product = ops.contract([(x.value, left), (y.value, right)], [axis.name for axis in kept])
    return derived(relabelled(product, kept), x, y)


class Reduction(Protocol):
    def __call__(
        self, x: Tensor, over: AxisKeys | None = None, *, keep: AxisKeys | None = None, keepdims: bool = False
    ) -> Tensor:
        """Reduce `over` some axes, or over all but those to `keep`, or over all.

        With `keepdims` a reduced axis stays, under its own name, with length 1.
        """


def _reduction(operation: Callable[..., Value]) -> Reduction:
    def reduce(
        x: Tensor, over: AxisKeys | None = None, *, keep: AxisKeys | None = None, keepdims: bool = False
    ) -> Tensor:
        if over is not None and keep is not None:
            raise ShapeError("give the axes to reduce over or the axes to keep, not both")
        kept = [] if keep is None else places(x, keep)
        reduced = [i for i in range(len(x.axes)) if i not in kept] if over is None else places(x, over)
        result = operation(x.value, reduced, keepdims)
        if kept and not keepdims:
            result = ops.transpose(result, map(sorted(kept).index, kept))
        return derived(result, x)

    reduce.__doc__ = Reduction.__call__.__doc__
    return reduce


sum, prod, mean, max, min = map(_reduction, (ops.sum, ops.prod, ops.mean, ops.max, ops.min))


def argmax(x: Tensor, axis: AxisKey) -> Tensor:
    return derived(ops.argmax(x.value, place(x, axis)), x)


def argmin(x: Tensor, axis: AxisKey) -> Tensor:
    return derived(ops.argmin(x.value, place(x, axis)), x)


def softmax(x: Tensor, over: AxisKeys) -> Tensor:
    return derived(ops.softmax(x.value, places(x, over)), x)
