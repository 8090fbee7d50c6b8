"""Linear models and support vector machines. Where the specification is silent, these follow onnxruntime."""

from __future__ import annotations

from typing import Literal, TypeAlias

import numpy as np

from frontends.common.translators import Floats
from frontends.onnx.ops.registry import translator
from frontends.onnx.tabular import Listed, Transform, as_rows, both_classes, class_labels, numbers, transformed
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.classical.scores import best_label
from ngcore.ops.classical.support_vectors import COUPLE_PAIRS, Kernel, pair_weights, similarities, votes
from ngcore.support.dtypes import FLOAT32, INT64, STRING, Array
from ngcore.support.errors import Error

_KernelType: TypeAlias = Literal["LINEAR", "POLY", "RBF", "SIGMOID"]
_KERNELS = {
    "LINEAR": Kernel("linear"),
    "POLY": Kernel("polynomial"),
    "RBF": Kernel("radial"),
    "SIGMOID": Kernel("sigmoid"),
}


def _matrix(rows: int, **attribute: Listed) -> Array:
    flat = numbers(FLOAT32, **attribute)
    if rows < 1 or not flat.size or len(flat) % rows:
        raise Error(f"{next(iter(attribute))!r} has {len(flat)} entries, which do not make {rows} rows")
    return flat.reshape(rows, -1)


def _vector(length: int, **attribute: Listed) -> Value:
    if len(flat := numbers(FLOAT32, **attribute)) != length:
        raise Error(f"{next(iter(attribute))!r} has {len(flat)} entries, and {length} are needed")
    return ops.constant(flat)


def _rows_for(x: Value, weights: Array) -> Value:
    return ops.with_length(as_rows(x), 1, weights.shape[1], "the rows have {} features, and the model takes {}")


def _weighted(x: Value, weights: Array) -> Value:
    return ops.matmul(_rows_for(x, weights), ops.constant(weights.T))


@translator("ai.onnx.ml.LinearRegressor")
def linear_regressor(
    x: Value, *, coefficients: Listed, intercepts: Listed = None, targets: int = 1, post_transform: Transform = "NONE"
) -> Value:
    raw = _weighted(x, _matrix(targets, coefficients=coefficients))
    return transformed(raw + _vector(targets, intercepts=intercepts) if intercepts else raw, post_transform)


@translator("ai.onnx.ml.LinearClassifier", ignore=["multi_class"])
def linear_classifier(
    x: Value,
    *,
    coefficients: Listed,
    intercepts: Listed,
    classlabels_ints: Listed = None,
    classlabels_strings: Listed = None,
    post_transform: Transform = "NONE",
) -> tuple[Value, Value]:
    labels, biases = class_labels(classlabels_ints, classlabels_strings), numbers(FLOAT32, intercepts=intercepts)
    raw = _weighted(x, _matrix(len(biases), coefficients=coefficients)) + ops.constant(biases)
    if (len(biases), len(labels)) == (1, 2):
        return best_label(raw, ops.constant(labels)), both_classes(raw, post_transform, 1)
    if len(biases) == 1:
        labels = np.array([b"0", b"1"], STRING) if labels.dtype == STRING else np.arange(2)
    return best_label(raw, ops.constant(labels)), transformed(raw, post_transform)


def _similarities(x: Value, vectors: Array, kernel_type: _KernelType, parameters: Floats) -> Value:
    if len(parameters) not in (0, 3):
        raise Error(f"'kernel_params' has {len(parameters)} entries, and 3 are needed")
    return similarities(_rows_for(x, vectors), vectors, Kernel(_KERNELS[kernel_type].name, *parameters))


# onnxruntime applies no transform to this operator's result.
@translator("ai.onnx.ml.SVMRegressor", ignore=["post_transform"])
def svm_regressor(
    x: Value,
    *,
    coefficients: Listed,
    rho: Listed,
    kernel_params: Floats = (),
    kernel_type: _KernelType = "LINEAR",
    n_supports: int = 0,
    one_class: bool = False,
    support_vectors: Listed = None,
) -> Value:
    if n_supports > 0:
        x = _similarities(x, _matrix(n_supports, support_vectors=support_vectors), kernel_type, kernel_params)
    raw = _weighted(x, _matrix(1, coefficients=coefficients)) + _first(rho)
    return ops.where(raw > 0, ops.constant(1, FLOAT32), -1) if one_class else raw


def _first(rho: Listed) -> Value:
    return ops.constant(_matrix(1, rho=rho)[0, :1])


@translator("ai.onnx.ml.SVMClassifier")
def svm_classifier(
    x: Value,
    *,
    coefficients: Listed,
    rho: Listed,
    classlabels_ints: Listed = None,
    classlabels_strings: Listed = None,
    kernel_params: Floats = (),
    kernel_type: _KernelType = "LINEAR",
    post_transform: Transform = "NONE",
    prob_a: Listed = None,
    prob_b: Listed = None,
    support_vectors: Listed = None,
    vectors_per_class: Listed = None,
) -> tuple[Value, Value]:
    labels = ops.constant(class_labels(classlabels_ints, classlabels_strings))
    classes, counts = ops.known_length(labels, 0), numbers(INT64, vectors_per_class=vectors_per_class)
    if not counts.any():
        weights = _matrix(classes, coefficients=coefficients)
        raw = _weighted(x, weights) + _first(rho)
        return _linear_label(raw, labels, weights, bool(prob_a)), transformed(raw, post_transform)
    if len(counts) != classes or counts.min() < 0:
        raise Error(f"'vectors_per_class' must have a count for each of the {classes} classes")
    vectors, pairs = _matrix(sum(counts.tolist()), support_vectors=support_vectors), classes * (classes - 1) // 2
    if (shape := (weights := _matrix(classes - 1, coefficients=coefficients)).shape)[1] != len(vectors):
        raise Error(f"it has {len(vectors)} support vectors, and coefficients for {shape[1]}")
    alike, biases = _similarities(x, vectors, kernel_type, kernel_params), _vector(pairs, rho=rho)
    decisions = ops.matmul(alike, ops.constant(pair_weights(weights, counts))) + biases
    label = best_label(votes(decisions, classes), labels)
    if prob_a or prob_b:
        odds = decisions * _vector(pairs, prob_a=prob_a) + _vector(pairs, prob_b=prob_b)
        return label, transformed(COUPLE_PAIRS(odds, classes=classes), post_transform)
    if classes == 2:
        return label, both_classes(decisions, post_transform, int(post_transform != "NONE"))
    return label, transformed(decisions, post_transform)


def _linear_label(raw: Value, labels: Value, weights: Array, has_probabilities: bool) -> Value:
    """Of two classes, the second wins whenever either score is high."""
    if len(weights) == 1:
        return ops.take(labels, ops.full([ops.length(raw, 0)], 0, INT64))
    if len(weights) > 2 or has_probabilities:
        return best_label(raw, labels)
    largest = ops.max(raw, 1, keepdims=True)
    is_high = largest >= 0.5 if (weights >= 0).all() else largest > 0
    return best_label(ops.where(is_high, ops.constant([0, 1], FLOAT32), raw), labels)
