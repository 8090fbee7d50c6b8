"""The losses and metrics that a net keeps from training."""

from __future__ import annotations

from typing import Literal

from frontends.caffe2.ops.base import flat, not_negative, translator
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT32, INT64

_LEAST_PROBABILITY = 1e-20
_SUM_TOLERANCE = 1e-5


def _rows(x: Value) -> Value:
    """A vector is one example."""
    return ops.as_matrix(x, 1 if x.rank > 1 else 0)


def _clamped_log(probabilities: Value) -> Value:
    return ops.log(ops.maximum(probabilities, _LEAST_PROBABILITY))


@translator("LabelCrossEntropy")
def label_cross_entropy(probabilities: Value, labels: Value) -> Value:
    return ops.negative_log_likelihood(_clamped_log(_rows(probabilities)), not_negative(flat(labels)))


@translator("CrossEntropy")
def cross_entropy(probabilities: Value, labels: Value) -> Value:
    probabilities, labels = ops.of_one_shape([_rows(probabilities), _rows(labels)])
    return -ops.sum(_clamped_log(probabilities) * labels, 1)


def _distributions(rows: Value) -> Value:
    is_whole = ops.check(abs(ops.sum(rows, 1) - 1) < _SUM_TOLERANCE, "a label's probabilities do not add up to 1")
    return ops.after(rows, ops.check(rows >= 0, "a label's probability is negative or NaN"), is_whole)


@translator("SoftmaxWithLoss")
def softmax_with_loss(
    logits: Value,
    labels: Value,
    weights: Value | None = None,
    /,
    *,
    axis: int = 1,
    scale: float = 1,
    label_prob: bool = False,
    average_by_batch_size: bool = False,
    order: Literal["NCHW"] = "NCHW",
) -> list[Value]:
    """The probabilities, and the weighted mean of the examples' losses."""
    axis = position(axis, logits.rank)
    rows, probabilities = ops.as_matrix(logits, axis), ops.softmax(logits, range(axis, logits.rank))
    if label_prob:
        losses = cross_entropy(ops.as_matrix(probabilities, axis), _distributions(ops.as_matrix(labels, axis)))
    else:
        losses = ops.negative_log_likelihood(ops.log_softmax(rows), not_negative(flat(labels)))
    weights = ops.full_like(losses, 1) if weights is None else flat(weights)
    weights = ops.with_length(weights, 0, ops.length(losses, 0), "there are {} weights for {} samples")
    total = ops.sum(weights)
    divisor = ops.cast(ops.length(rows, 0), total.dtype) if average_by_batch_size else total
    return [probabilities, ops.where(total == 0, 0, ops.sum(losses * weights) * scale / divisor)]


@translator("SigmoidCrossEntropyWithLogits")
def sigmoid_cross_entropy(
    logits: Value, targets: Value, *, log_D_trick: Literal[0] = 0, unjoined_lr_loss: Literal[0] = 0
) -> Value:
    return ops.mean(ops.sigmoid_cross_entropy(*ops.of_one_shape([logits, targets])), -1)


@translator("WeightedSigmoidCrossEntropyWithLogits")
def weighted_sigmoid_cross_entropy(logits: Value, targets: Value, weights: Value) -> Value:
    logits, targets, weights = ops.of_one_shape([logits, targets, weights])
    return ops.mean(ops.sigmoid_cross_entropy(logits, targets) * weights, -1)


@translator("AveragedLoss")
def averaged_loss(losses: Value) -> Value:
    return ops.mean_or_zero(losses)


@translator("MakeTwoClass")
def make_two_class(probability: Value) -> Value:
    return ops.stack([1 - probability, probability], -1)


@translator("Accuracy")
def accuracy(scores: Value, labels: Value, *, top_k: int = 1) -> Value:
    """Of classes with equal scores, the lower one ranks first."""
    labels = ops.with_length(not_negative(labels), 0, ops.length(scores, 0), "there are {} labels for {} samples")
    labels = ops.expand_dims(labels, 1)
    own = ops.take_along_axis(scores, labels, 1)
    ahead = (scores > own) | ((scores == own) & (ops.indices_along(scores, 1) < labels))
    return ops.mean(ops.cast(ops.sum(ops.cast(ahead, INT64), 1) < top_k, FLOAT32))
