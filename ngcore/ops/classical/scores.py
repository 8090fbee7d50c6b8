"""From a model's raw scores, [rows, classes], to the probabilities and the label that it answers with."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal, TypeAlias

from ngcore import ops
from ngcore.ir.composites import composite
from ngcore.ir.graph import Value
from ngcore.support.errors import ShapeError

Link: TypeAlias = Literal["none", "logistic", "softmax", "softmax_zero", "probit"]

_ZERO = 1e-7
# The constant of Winitzki's approximation of the inverse error function.
_WINITZKI = 0.147


def _softmax_zero(x: Value) -> Value:
    """A softmax that leaves out the scores of zero."""
    largest, counts = ops.max(x, 1, keepdims=True), ops.absolute(x) > _ZERO
    powers = ops.where(counts, ops.exp(x - largest), x * ops.exp(-largest))
    return powers / ops.sum(ops.where(counts, powers, 0), 1, keepdims=True)


def _probit(p: Value) -> Value:
    """The normal quantile to three digits, by the approximation that onnxruntime makes, with its value of pi."""
    x = 2 * p - 1
    log = ops.log((1 - x) * (1 + x))
    middle = 2 / (3.14159 * _WINITZKI) + 0.5 * log
    size = ops.sqrt(ops.sqrt(middle * middle - (1 / _WINITZKI) * log) - middle)
    return math.sqrt(2) * ops.where(x < 0, -size, size)


_LINKS: dict[Link, Callable[[Value], Value]] = {
    "none": lambda x: x,
    "logistic": ops.sigmoid,
    "softmax": lambda x: ops.softmax(x, 1),
    "softmax_zero": _softmax_zero,
    "probit": _probit,
}


def _class_scores(raw: Value, *, link: Link, total: float | None) -> Value:
    return _LINKS[link](raw if total is None else ops.concatenate([total - raw, raw], 1))


def _best_label(raw: Value, labels: Value, *, threshold: float | None) -> Value:
    if threshold is not None:
        return ops.take(labels, ops.cast(raw[:, -1] > threshold, "int64"))
    # A later score must be larger to win, and no comparison with NaN holds.
    stand_ins = ops.constant([math.inf, *[-math.inf] * (ops.known_length(raw, 1) - 1)], raw.dtype)
    return ops.take(labels, ops.argmax(ops.where(ops.is_nan(raw), stand_ins, raw), 1))


CLASS_SCORES = composite(_class_scores)
BEST_LABEL = composite(_best_label)


def class_scores(raw: Value, link: Link, total: float | None = None) -> Value:
    """With a `total`, a lone score s stands for two classes: [total - s, s]."""
    return raw if link == "none" and total is None else CLASS_SCORES(raw, link=link, total=total)


def best_label(raw: Value, labels: Value, threshold: float | None = None) -> Value:
    """That of the first largest score. Or, of two labels, the second if the last score exceeds a `threshold`.

    A lone score has the threshold 0 by default.
    """
    if (count := ops.known_length(labels, 0)) < (classes := max(ops.known_length(raw, 1), 2)):
        raise ShapeError(f"there are {count} labels for {classes} classes")
    return BEST_LABEL(raw, labels, threshold=0 if threshold is None and raw.shape[1] == 1 else threshold)
