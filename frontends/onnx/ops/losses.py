"""The losses that a trained model may keep beside its predictions."""

from __future__ import annotations

from typing import Literal

from frontends.onnx.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import INT64

Reduction = Literal["none", "sum", "mean"]


@translator("NegativeLogLikelihoodLoss")
def negative_log_likelihood_loss(
    x: Value,
    target: Value,
    weight: Value | None = None,
    *,
    ignore_index: int | None = None,
    reduction: Reduction = "mean",
) -> Value:
    wide, target = ops.widened(x), ops.cast(target, INT64)
    counted = ops.full_like(target, True, bool) if ignore_index is None else target != ignore_index
    classes = ops.where(counted, target, 0)
    weights = ops.cast(1 if weight is None else ops.take(weight, classes), wide.dtype)
    loss = ops.where(counted, ops.negative_log_likelihood(wide, classes, axis=1) * weights, 0)
    if reduction != "none":
        loss = ops.sum(loss)
    if reduction == "mean":
        loss = loss / ops.sum(ops.where(counted, weights, 0))
    return ops.cast(loss, x.dtype)


@translator("SoftmaxCrossEntropyLoss")
def softmax_cross_entropy_loss(
    scores: Value,
    labels: Value,
    weights: Value | None = None,
    *,
    ignore_index: int | None = None,
    reduction: Reduction = "mean",
) -> tuple[Value, Value]:
    log_prob = ops.log_softmax(ops.widened(scores), 1)
    loss = negative_log_likelihood_loss(log_prob, labels, weights, ignore_index=ignore_index, reduction=reduction)
    return ops.cast(loss, scores.dtype), ops.cast(log_prob, scores.dtype)
