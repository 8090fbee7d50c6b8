"""Ensembles of decision trees. Where the specification is silent, as on two classes, these follow onnxruntime.

The lists that describe the trees are not parameters: `tree_lists` reads them from the node.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from frontends.common.nodes import SourceNode
from frontends.onnx.ops.registry import translator
from frontends.onnx.tabular import Listed, Transform, as_rows, both_classes, class_labels, numbers, transformed
from frontends.onnx.tree_lists import LINKED_LISTS, linked_trees, numbered_lists, numbered_trees
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.classical.forests import FOREST, Aggregate, Forest, Votes, always_voted, checked_forest
from ngcore.ops.classical.scores import best_label
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64, Array, DType
from ngcore.support.errors import Error
from ngcore.support.limits import require_tensor

_AGGREGATES: dict[str, Aggregate] = {"AVERAGE": "mean", "SUM": "sum", "MIN": "min", "MAX": "max"}
# As onnxruntime numbers them. The specification has the softmax before the logistic function.
_NUMBERED_TRANSFORMS: tuple[Transform, ...] = ("NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT")


def _precision(x: Value) -> DType:
    return FLOAT64 if x.dtype == FLOAT64 else FLOAT32


def _base(values: Array, targets: int) -> Array:
    if targets < 1:
        raise Error(f"it must have at least one target, not {targets}")
    require_tensor([targets], values.itemsize, "a row of targets")
    if len(values) not in (0, targets):
        raise Error(f"it has {len(values)} base values for {targets} targets")
    return values if values.size else np.zeros(targets, values.dtype)


def _first_of_each_leaf(votes: Votes) -> Votes:
    """With a single target, onnxruntime reads one weight of each leaf."""
    first = np.unique(votes.leaf, return_index=True)[1]
    return Votes(*(each[first] for each in votes))


@translator("ai.onnx.ml.TreeEnsemble", since=5, ignore=LINKED_LISTS)
def tree_ensemble(
    x: Value,
    *,
    n_targets: int,
    aggregate_function: Literal[0, 1, 2, 3] = 1,
    post_transform: Literal[0, 1, 2, 3, 4] = 0,
    node: SourceNode,
) -> Value:
    rows = as_rows(x, _precision(x))
    base, aggregate = _base(np.zeros(0, rows.dtype), n_targets), [*_AGGREGATES.values()][aggregate_function]
    forest = checked_forest(*linked_trees(node.attributes), base, aggregate)
    return ops.cast(transformed(FOREST(rows, forest=forest), _NUMBERED_TRANSFORMS[post_transform]), x.dtype)


@translator("ai.onnx.ml.TreeEnsembleRegressor", ignore=numbered_lists("target"))
def tree_regressor(
    x: Value,
    *,
    n_targets: int,
    aggregate_function: Literal["AVERAGE", "SUM", "MIN", "MAX"] = "SUM",
    base_values: Listed = None,
    base_values_as_tensor: Listed = None,
    post_transform: Transform = "NONE",
    node: SourceNode,
) -> Value:
    rows, (roots, nodes, votes) = as_rows(x, _precision(x)), numbered_trees(node.attributes, "target")
    base = _base(numbers(rows.dtype, base_values=base_values, base_values_as_tensor=base_values_as_tensor), n_targets)
    votes = _first_of_each_leaf(votes) if n_targets == 1 else votes
    forest = checked_forest(roots, nodes, votes, base, _AGGREGATES[aggregate_function])
    raw = ops.cast(FOREST(rows, forest=forest), FLOAT32)
    if n_targets > 1 and not (always_voted(forest) | (base == 0)).all():
        # A target that got no vote loses its base value.
        raw = ops.where(_voted(rows, forest), raw, 0)
    return transformed(raw, post_transform)


@translator("ai.onnx.ml.TreeEnsembleClassifier", ignore=numbered_lists("class"))
def tree_classifier(
    x: Value,
    *,
    base_values: Listed = None,
    base_values_as_tensor: Listed = None,
    classlabels_int64s: Listed = None,
    classlabels_strings: Listed = None,
    post_transform: Transform = "NONE",
    node: SourceNode,
) -> tuple[Value, Value]:
    rows, (roots, nodes, votes) = as_rows(x, _precision(x)), numbered_trees(node.attributes, "class")
    labels = class_labels(classlabels_int64s, classlabels_strings)
    base = numbers(rows.dtype, base_values=base_values, base_values_as_tensor=base_values_as_tensor)
    votes = _first_of_each_leaf(votes) if len(labels) == 1 else votes
    forest = checked_forest(roots, nodes, votes, np.zeros(len(labels), rows.dtype))
    if len(labels) == 2:
        return _of_two_classes(rows, forest, base, labels, post_transform)
    raw = choices = FOREST(rows, forest=replace(forest, base=_base(base, len(labels))))
    if len(labels) == 1:
        labels = _unnamed(labels)
    elif not (base.size or always_voted(forest).all() or (forest.votes.weight > 0).all()):
        # A class that got no vote cannot win.
        choices = ops.where(_voted(rows, forest), raw, -math.inf)
    return best_label(choices, ops.constant(labels)), transformed(ops.cast(raw, FLOAT32), post_transform)


def _voted(rows: Value, forest: Forest) -> Value:
    """For each row and class, whether any of the row's leaves has a weight for it."""
    ones = forest.votes._replace(weight=np.ones_like(forest.votes.weight))
    counts = FOREST(rows, forest=replace(forest, votes=ones, base=np.zeros_like(forest.base)))
    return ops.cast(counts, FLOAT32) > 0


def _unnamed(labels: Array) -> Array:
    """Where it finds no binary classifier, onnxruntime answers 0 or 1 whatever the integer labels are."""
    return np.arange(2) if labels.dtype == INT64 else labels


def _of_two_classes(
    rows: Value, forest: Forest, base: Array, labels: Array, transform: Transform
) -> tuple[Value, Value]:
    """Exporters give all weights to the first class, and mean the second's probability, or its log odds."""
    if len(base) > 2:
        raise Error(f"it has {len(base)} base values for 2 classes")
    is_binary = len(np.unique(forest.votes.target)) == 1
    are_shares = is_binary and bool((forest.votes.weight >= 0).all())
    names, threshold, total = ops.constant(labels if is_binary else _unnamed(labels)), 0.5 * are_shares, int(are_shares)
    is_sure = always_voted(forest)
    if len(base) < 2 and is_sure.all():
        raw = FOREST(rows, forest=replace(forest, base=np.pad(base, (0, 2 - len(base)))))
        return best_label(raw, names, threshold), transformed(ops.cast(raw, FLOAT32), transform)
    if len(base) < 2 and is_binary and is_sure[0]:
        raw = FOREST(rows, forest=replace(forest, base=_base(base, 1)))
        return best_label(raw, names, threshold), both_classes(ops.cast(raw, FLOAT32), transform, total)

    # Other forms: a class without a vote scores 0, and two base values count in one way or another.
    raw, (first_base, second_base) = FOREST(rows, forest=forest), np.pad(base, (0, 2 - len(base))).tolist()
    voted = _voted(rows, forest)
    has_first, has_second, first, second = voted[:, :1], voted[:, 1:], raw[:, :1] + first_base, raw[:, 1:]
    if len(base) == 2:
        second = ops.where(has_second, raw[:, :1] + second_base, 0)
        first = ops.where(has_second, -second, first)
    first = ops.where(has_first, first, 0)
    scores = transformed(ops.cast(ops.concatenate([first, second], 1), FLOAT32), transform)
    if len(base) < 2 and not is_sure[1]:
        scores = ops.where(has_second, scores, both_classes(ops.cast(first, FLOAT32), transform, total))
    return best_label(ops.where(has_second, second, first), names, threshold), scores
