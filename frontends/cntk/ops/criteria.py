"""The criteria that are primitives. Each adds up the whole batch; Python's own are blocks with a value a sample."""

from __future__ import annotations

from frontends.cntk.ops.elementwise import clipped_log
from frontends.cntk.ops.registry import translator
from frontends.cntk.variable import Variable, paired_vectors
from ngcore import ops


@translator("SquaredError")
def squared_error(prediction: Variable, target: Variable) -> Variable:
    predicted, wanted = paired_vectors(prediction, target)
    return Variable(ops.sum(ops.square(predicted - wanted)))


@translator("CrossEntropyWithSoftmax")
def cross_entropy_with_softmax(logits: Variable, labels: Variable) -> Variable:
    return Variable(ops.sum(ops.softmax_cross_entropy(*paired_vectors(logits, labels))))


@translator("ClassificationError")
def classification_error(prediction: Variable, labels: Variable, top_n: Variable | None = None) -> Variable:
    """How many samples do not have their label's class among the `top_n` best."""
    scores, wanted = paired_vectors(prediction, labels)
    _, best = ops.top_k(scores, int(ops.known(top_n.value).item()) if top_n else 1)
    found = ops.max(best == ops.argmax(wanted, keepdims=True), 1)
    return Variable(ops.sum(ops.cast(~found, scores.dtype)))


@translator("Logistic")
def logistic(probability: Variable, labels: Variable, weights: Variable | None = None) -> Variable:
    p, y, *weight = paired_vectors(probability, labels, *([weights] if weights else []))
    losses = -clipped_log(y * p + (1 - y) * (1 - p))
    if not weight:
        return Variable(ops.sum(losses))
    # The weights are scaled so that they add up to the number of samples.
    return Variable(ops.sum(losses * weight[0]) / ops.sum(weight[0]) * ops.cast(ops.length(p, 0), p.dtype))
