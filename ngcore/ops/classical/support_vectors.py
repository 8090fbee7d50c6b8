"""Support vector machines, as libsvm defines them. Pairs of classes go in the order (0, 1), (0, 2), ... (1, 2), ..."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from ngcore import ops
from ngcore.ir.axes import Axis, TensorType
from ngcore.ir.graph import Primitive, Value
from ngcore.support.dtypes import FLOAT32, FLOAT64, Array
from ngcore.support.limits import require_tensor

_LEAST_PROBABILITY = 1e-7
_MOST_ROUNDS = 100
_TOLERANCE = 0.005


class Kernel(NamedTuple):
    name: Literal["linear", "polynomial", "radial", "sigmoid"]
    gamma: float = 0
    offset: float = 0
    degree: float = 0


def similarities(x: Value, vectors: Array, kernel: Kernel) -> Value:
    """The kernel of each row of `x` with each of the `vectors`."""
    if kernel.name == "radial":
        # Squared distances are small differences of large products, which float32 would lose.
        rows, wide = ops.cast(x, FLOAT64), ops.cast(ops.constant(vectors), FLOAT64)
        own = ops.sum(rows * rows, 1, keepdims=True)
        distances = own + ops.sum(wide * wide, 1) - 2 * ops.matmul(rows, ops.transpose(wide))
        return ops.exp(-kernel.gamma * ops.cast(ops.where(ops.is_inf(own), own, distances), x.dtype))
    products = ops.matmul(x, ops.constant(vectors.T))
    if kernel.name == "linear":
        return products
    scaled = kernel.gamma * products + kernel.offset
    return ops.tanh(scaled) if kernel.name == "sigmoid" else ops.power(scaled, kernel.degree)


def pair_weights(coefficients: Array, counts: Array) -> Array:
    """From libsvm's [classes - 1, vectors] to [vectors, pairs]. `counts` says how many vectors each class has."""
    classes, owners = len(counts), np.repeat(np.arange(len(counts)), counts)
    require_tensor([len(owners), classes * (classes - 1) // 2], coefficients.itemsize, "the pairs of classes")
    first, second = np.triu_indices(classes, 1)
    of_second = np.where(owners[:, None] == second, coefficients[first].T, 0)
    return np.where(owners[:, None] == first, coefficients[second - 1].T, of_second)


def votes(decisions: Value, classes: int) -> Value:
    """How many of its pairs each class wins. A positive decision is for the first of a pair."""
    require_tensor([classes, classes, classes], FLOAT32.itemsize, "the pairs of classes")
    first, second = (np.eye(classes, dtype=FLOAT32)[each] for each in np.triu_indices(classes, 1))
    return ops.matmul(ops.cast(decisions > 0, FLOAT32), ops.constant(first - second)) + ops.constant(second.sum(0))


def _couple(odds: Array, *, classes: int) -> Array:
    """The second method of Wu, Lin and Weng (2004). It stops so early that each of its steps shows in the result."""
    require_tensor([len(odds), classes, classes], odds.itemsize, "the pairs of classes")
    (first, second), diagonal = np.triu_indices(classes, 1), np.arange(classes)
    wins = np.zeros((len(odds), classes, classes), odds.dtype)
    wins[:, first, second] = np.clip(1 / (1 + np.exp(odds)), _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    wins[:, second, first] = 1 - wins[:, first, second]
    quadratic = -wins * wins.swapaxes(1, 2)
    quadratic[:, diagonal, diagonal] = np.square(wins).sum(axis=1)
    result, rows = np.full((len(odds), classes), 1 / classes, odds.dtype), np.arange(len(odds))
    for _ in range(_MOST_ROUNDS):
        slopes = np.einsum("nij,nj->ni", quadratic[rows], result[rows])
        cost = (result[rows] * slopes).sum(axis=1, keepdims=True)
        is_open = np.abs(slopes - cost).max(axis=1) >= _TOLERANCE / classes
        if not (rows := rows[is_open]).size:
            break
        shares, slopes, cost = result[rows], slopes[is_open], cost[is_open]
        for own in range(classes):
            slope, curvatures = slopes[:, own, None], quadratic[rows, own]
            step = (cost - slope) / curvatures[:, own, None]
            shares[:, own, None] += step
            cost = (cost + step * (step * curvatures[:, own, None] + 2 * slope)) / (1 + step) / (1 + step)
            shares, slopes = shares / (1 + step), (slopes + step * curvatures) / (1 + step)
        result[rows] = shares
    return result


# From the log odds against the first class of each pair, [rows, pairs], to probabilities, [rows, classes].
COUPLE_PAIRS = Primitive(
    "couple_pairs",
    lambda odds, *, classes: TensorType(odds.dtype, (odds.axes[0], Axis(length=classes))),
    _couple,
    derivative="the probabilities of a support vector machine come from a search",
)
