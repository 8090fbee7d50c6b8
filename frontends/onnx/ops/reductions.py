"""Reductions, running totals and orderings."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Literal, TypeAlias

from frontends.onnx.ops.operands import size_in
from frontends.onnx.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import Axes, sets
from ngcore.support.dtypes import FLOAT64, Ints, is_integer

_Reduce: TypeAlias = Callable[[Value, Axes, bool], Value]


def _in_floats(formula: _Reduce) -> _Reduce:
    """Work a formula out in floats of at least 32 bits, whatever the operand's dtype."""

    def reduce(x: Value, axes: Axes, keepdims: bool) -> Value:
        wide = ops.cast(x, FLOAT64) if is_integer(x.dtype) else ops.widened(x)
        return ops.cast(formula(wide, axes, keepdims), x.dtype)

    return reduce


def _sum_of_squares(x: Value, axes: Axes, keepdims: bool) -> Value:
    return ops.cast(ops.sum(ops.square(ops.widened(x)), axes, keepdims), x.dtype)


REDUCTIONS: dict[str, _Reduce] = {
    "ReduceL1": partial(ops.norm, p=1),
    "ReduceL2": partial(ops.norm, p=2),
    "ReduceLogSum": _in_floats(lambda x, axes, keepdims: ops.log(ops.sum(x, axes, keepdims))),
    "ReduceLogSumExp": _in_floats(ops.logsumexp),
    "ReduceMax": ops.max,
    "ReduceMean": ops.mean_or_zero,
    "ReduceMin": ops.min,
    "ReduceProd": ops.prod,
    "ReduceSum": ops.sum,
    "ReduceSumSquare": _sum_of_squares,
}


def _register_reduction(op: str, function: _Reduce) -> None:
    @translator(op)
    def reduce(x: Value, axes: Ints = (), *, keepdims: bool = True, noop_with_empty_axes: bool = False) -> Value:
        # With no axes to reduce, the rest of the formula still applies: ReduceL1 gives |x|.
        return function(x, axes if axes or noop_with_empty_axes else None, keepdims)


def _register_extreme(op: str, function: Callable[..., Value]) -> None:
    @translator(op)
    def extreme(x: Value, *, axis: int = 0, keepdims: bool = True, select_last_index: bool = False) -> Value:
        return function(x, axis, keepdims, last=select_last_index, nan_wins="if_first")


def _register_accumulation(op: str, combine: Literal["add", "multiply"]) -> None:
    @translator(op)
    def accumulate(x: Value, axis: int, *, exclusive: bool = False, reverse: bool = False) -> Value:
        return ops.accumulate(x, axis, combine, exclusive, reverse)


for _op, _function in REDUCTIONS.items():
    _register_reduction(_op, _function)
_register_extreme("ArgMax", ops.argmax)
_register_extreme("ArgMin", ops.argmin)
_register_accumulation("CumSum", "add")
_register_accumulation("CumProd", "multiply")


@translator("LogCumSumExp")
def log_cum_sum_exp(x: Value, *, axis: int = 0) -> Value:
    return ops.accumulate(x, axis, "logaddexp")


# An order that is left open may as well be sorted.
@translator("TopK", ignore=["sorted"])
def top_k(x: Value, k: Value, *, axis: int = -1, largest: bool = True) -> tuple[Value, Value]:
    return ops.top_k(x, size_in(k), axis, largest)


@translator("Unique")
def unique(x: Value, *, axis: int | None = None, sorted: bool = True) -> list[Value]:
    return list(sets.unique(x, axis, sorted))
