"""The criteria that are primitives. Each adds up the whole batch; Python's own are blocks with a value a sample."""

from __future__ import annotations

from functools import partial

from frontends.cntk.ops.elementwise import clipped_log
from frontends.cntk.ops.registry import translator
from frontends.cntk.variable import Variable, agreeing, paired_vectors, widest
from ngcore import ops
from ngcore.ir.graph import Value


def _real_vectors(*operands: Variable) -> list[Value]:
    shared = widest(operands)
    return paired_vectors(*(shared.holding(x.value).without_padding() if x.batched else x for x in agreeing(*operands)))


@translator("SquaredError")
def squared_error(prediction: Variable, target: Variable) -> Variable:
    predicted, wanted = _real_vectors(prediction, target)
    return Variable(ops.sum(ops.square(predicted - wanted)))


@translator("CrossEntropyWithSoftmax")
def cross_entropy_with_softmax(logits: Variable, labels: Variable) -> Variable:
    return Variable(ops.sum(ops.softmax_cross_entropy(*_real_vectors(logits, labels))))


@translator("ClassificationError")
def classification_error(prediction: Variable, labels: Variable, top_n: Variable | None = None) -> Variable:
    """How many samples do not have their label's class among the `top_n` best."""
    scores, wanted = _real_vectors(prediction, labels)
    count = int(ops.known(top_n.value).item()) if top_n else 1
    first_best = partial(ops.argmax, keepdims=True, nan_wins="if_first")
    best = first_best(scores) if count == 1 else ops.top_k(scores, count)[1]
    found = ops.max(best == first_best(wanted), 1)
    return Variable(ops.sum(ops.cast(~found, scores.dtype)))


@translator("Logistic")
def logistic(probability: Variable, labels: Variable, weights: Variable | None = None) -> Variable:
    p, y, *weight = _real_vectors(probability, labels, *([weights] if weights else []))
    losses = -clipped_log(y * p + (1 - y) * (1 - p))
    if not weight:
        return Variable(ops.sum(losses))
    # The weights are scaled so that they add up to the number of samples.
    return Variable(ops.sum(losses * weight[0]) / ops.sum(weight[0]) * ops.cast(ops.length(p, 0), p.dtype))
