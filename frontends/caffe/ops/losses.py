"""Losses and accuracy, which a training net gives when its labels are fed."""

from __future__ import annotations

from typing import Literal, TypeAlias

import numpy as np

from frontends.caffe.ops.base import as_indices, translator
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT32, INT64

Normalization: TypeAlias = Literal["FULL", "VALID", "BATCH_SIZE", "NONE"]

_TINY = float(np.finfo(np.float32).tiny)
_LEAST_PROBABILITY = 1e-20


def _count(size: ops.Size) -> Value:
    return ops.cast(size, FLOAT32)


def _counted(labels: Value, ignored: int | None) -> Value:
    return ops.full_like(labels, True, bool) if ignored is None else ops.not_equal(ops.cast(labels, INT64), ignored)


def _classes(scores: Value, labels: Value, axis: int, ignored: int | None = None) -> tuple[Value, Value]:
    """The labels as indices into `axis`, where they have length 1, and whether each counts."""
    shape = ops.lengths(scores)
    labels = ops.reshape(labels, [*shape[: position(axis, scores.rank)], 1, *shape[position(axis, scores.rank) + 1 :]])
    counted = _counted(labels, ignored)
    return as_indices(ops.where(counted, labels, 0), shape[axis], "labels"), counted


def _normalized(losses: Value, counted: Value, items: ops.Size, mode: Normalization) -> Value:
    total = ops.sum(ops.where(counted, losses, 0))
    divisors = {
        "FULL": _count(ops.product(ops.lengths(counted))),
        "VALID": ops.sum(ops.cast(counted, FLOAT32)),
        "BATCH_SIZE": _count(items),
    }
    return total if mode == "NONE" else total / ops.maximum(divisors[mode], 1)


@translator("SoftmaxWithLoss")
def softmax_loss(
    scores: Value,
    labels: Value,
    /,
    *,
    axis: int = 1,
    ignore_label: int | None = None,
    normalize: bool = True,
    normalization: Normalization | None = None,
) -> list[Value]:
    probabilities, (classes, counted) = ops.softmax(scores, axis), _classes(scores, labels, axis, ignore_label)
    losses = -ops.log(ops.maximum(ops.take_along_axis(probabilities, classes, axis), _TINY))
    items = ops.product(ops.lengths(scores)[: position(axis, scores.rank)])
    return [
        _normalized(losses, counted, items, normalization or ("VALID" if normalize else "BATCH_SIZE")),
        probabilities,
    ]


@translator("SigmoidCrossEntropyLoss")
def sigmoid_loss(
    scores: Value,
    targets: Value,
    /,
    *,
    ignore_label: int | None = None,
    normalize: bool = False,
    normalization: Normalization | None = None,
) -> Value:
    targets = ops.reshape(targets, ops.lengths(scores))
    mode = normalization or ("VALID" if normalize else "BATCH_SIZE")
    losses = ops.sigmoid_cross_entropy(scores, targets)
    return _normalized(losses, _counted(targets, ignore_label), ops.length(scores, 0), mode)


@translator("MultinomialLogisticLoss")
def logistic_loss(probabilities: Value, labels: Value, /) -> Value:
    rows = ops.as_matrix(probabilities, 1)
    chosen = ops.take_along_axis(rows, _classes(rows, labels, 1)[0], 1)
    return -ops.mean(ops.log(ops.maximum(chosen, _LEAST_PROBABILITY)))


@translator("EuclideanLoss")
def euclidean_loss(a: Value, b: Value, /) -> Value:
    a, b = ops.of_one_shape([ops.as_matrix(a, 1), ops.as_matrix(b, 1)])
    return ops.mean(ops.sum(ops.square(a - b), 1)) / 2


@translator("HingeLoss")
def hinge_loss(scores: Value, labels: Value, /, *, norm: Literal["L1", "L2"] = "L1") -> Value:
    rows = ops.as_matrix(scores, 1)
    margins = ops.relu(1 + ops.where(ops.indices_along(rows, 1) == _classes(rows, labels, 1)[0], -rows, rows))
    return ops.mean(ops.sum(margins if norm == "L1" else ops.square(margins), 1))


@translator("ContrastiveLoss")
def contrastive_loss(a: Value, b: Value, alike: Value, /, *, margin: float = 1, legacy_version: bool = False) -> Value:
    a, b = ops.of_one_shape([ops.as_matrix(a, 1), ops.as_matrix(b, 1)])
    squared = ops.sum(ops.square(a - b), 1)
    apart = ops.relu(margin - squared) if legacy_version else ops.square(ops.relu(margin - ops.sqrt(squared)))
    return ops.mean(ops.where(ops.cast(ops.reshape(alike, ops.lengths(squared)), INT64) == 0, apart, squared)) / 2


@translator("Accuracy")
def accuracy(
    scores: Value, labels: Value, /, *, top_k: int = 1, axis: int = 1, ignore_label: int | None = None
) -> list[Value]:
    """Overall, and for each class. Among equal scores the later class ranks higher."""
    classes, counted = _classes(scores, labels, axis, ignore_label)
    own, numbers = ops.take_along_axis(scores, classes, axis), ops.indices_along(scores, axis)
    ahead = (scores > own) | ((scores == own) & (numbers > classes))
    hits = counted & (ops.sum(ops.cast(ahead, INT64), axis, keepdims=True) < top_k)
    others = [each for each in range(scores.rank) if each != position(axis, scores.rank)]
    found, present = (ops.sum(ops.cast(each & (numbers == classes), FLOAT32), others) for each in (hits, counted))
    return [ops.sum(found) / ops.sum(present), found / ops.maximum(present, 1)]
