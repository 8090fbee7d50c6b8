"""Reductions, running totals and rankings."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from frontends.tensorflow.ops.operands import INT32, size
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.ops.complex_numbers import modulus
from ngcore.support.dtypes import INT64, DType, Ints

REDUCTIONS: dict[str, Callable[[Value, ops.Axes, bool], Value]] = {
    "All": ops.min,
    "Any": ops.max,
    "EuclideanNorm": lambda x, axes, keep: ops.cast(
        ops.norm(modulus(x) if x.dtype.kind == "c" else x, axes, keep), x.dtype
    ),
    "Max": ops.max,
    "Mean": ops.mean,
    "Min": ops.min,
    "Prod": ops.prod,
    "Sum": ops.sum,
}


def _reduction(reduce: Callable[[Value, ops.Axes, bool], Value]) -> Callable[..., Value]:
    def translate(x: Value, axes: Ints, *, keep_dims: bool = False) -> Value:
        # TensorFlow 1 lets an axis be named twice.
        return reduce(x, {position(axis, x.rank) for axis in axes}, keep_dims)

    return translate


def _index_of(find: Callable[..., Value]) -> Callable[..., Value]:
    def translate(x: Value, axis: int, *, output_type: DType = INT64) -> Value:
        return ops.cast(find(x, axis, nan_wins="never"), output_type)

    return translate


def _running(combine: Literal["add", "multiply", "logaddexp"]) -> Callable[..., Value]:
    def translate(x: Value, axis: int, *, exclusive: bool = False, reverse: bool = False) -> Value:
        return ops.accumulate(x, axis, combine, exclusive, reverse)

    return translate


for _op, _reduce in REDUCTIONS.items():
    translator(_op)(_reduction(_reduce))
translator("ArgMax")(_index_of(ops.argmax))
translator("ArgMin")(_index_of(ops.argmin))
translator("Cumsum")(_running("add"))
translator("Cumprod")(_running("multiply"))
translator("CumulativeLogsumexp")(_running("logaddexp"))


# Where `sorted` is false any order will do.
@translator("TopK", "TopKV2", ignore=["sorted"])
def top_k(x: Value, k: Value, *, index_type: DType = INT32) -> tuple[Value, Value]:
    values, indices = ops.top_k(x, size(k))
    return values, ops.cast(indices, index_type)


@translator("ApproxTopK", ignore=["recall_target", "reduction_input_size_override"])
def approximate_top_k(
    x: Value, *, k: int, reduction_dimension: int = -1, is_max_k: bool = True, aggregate_to_topk: Literal[True] = True
) -> tuple[Value, Value]:
    """It is approximate only on a TPU."""
    values, indices = ops.top_k(x, k, reduction_dimension, largest=is_max_k)
    return values, ops.cast(indices, INT32)


@translator("InTopK", "InTopKV2")
def in_top_k(predictions: Value, targets: Value, k: Value) -> Value:
    """Ties count in the target's favour. A target out of range, or a row that is not finite, gives false."""
    targets = ops.with_length(targets, 0, ops.length(predictions, 0), "there are {} targets for {} rows")
    chosen = ops.one_hot(targets, ops.length(predictions, 1), on=ops.constant(True), off=False)
    score = ops.sum(ops.where(chosen, predictions, 0), 1, keepdims=True)
    better = ops.sum(ops.cast(predictions > score, INT64), 1)
    finite = ~ops.max(ops.is_nan(predictions) | ops.is_inf(predictions), 1)
    return ops.max(chosen, 1) & finite & (better < size(k))
