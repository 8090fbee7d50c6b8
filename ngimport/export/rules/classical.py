"""Decision trees and support vector machines, in the operators of ai.onnx.ml."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from onnx import numpy_helper

from ngcore import ops
from ngcore.ir.axes import TensorType
from ngcore.ir.graph import Value
from ngcore.ops.classical.forests import FOREST, LEAF, Forest, always_voted
from ngcore.ops.classical.support_vectors import COUPLE_PAIRS
from ngcore.ops.elementwise import CAST
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64
from ngcore.support.errors import Unsupported
from ngimport.export.selection.operators import operator, results, tensor
from ngimport.export.selection.sites import Rules, Site

rule = Rules()

# By the number of the test.
_MODES = np.array(["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "LEAF"])
_AGGREGATES = {"mean": "AVERAGE", "sum": "SUM", "min": "MIN", "max": "MAX"}


def _regressor(x: Value, forest: Forest) -> Value:
    """Its result is float32 whatever its input is. Each tree must have nodes of its own, with its root first."""
    (test, feature, threshold, if_true, if_false, nan_is_true), (leaf, target, weight) = forest.nodes, forest.votes
    starts, places = np.sort(forest.roots), np.arange(len(test))
    tree = np.searchsorted(starts, places, "right") - 1
    lists = {
        "nodes_treeids": tree,
        "nodes_nodeids": places - starts[tree],
        "nodes_modes": _MODES[test],
        "nodes_featureids": feature,
        "nodes_truenodeids": (if_true - starts[tree]) * (test != LEAF),
        "nodes_falsenodeids": (if_false - starts[tree]) * (test != LEAF),
        "nodes_missing_value_tracks_true": nan_is_true.astype(INT64),
        "target_treeids": tree[leaf],
        "target_nodeids": leaf - starts[tree[leaf]],
        "target_ids": target,
    }
    reals = {"nodes_values": threshold, "target_weights": weight, "base_values": forest.base}
    stated = {name: each.tolist() or None for name, each in (lists | reals if x.dtype == FLOAT32 else lists).items()}
    stated |= {f"{name}_as_tensor": numpy_helper.from_array(each) for name, each in reals.items() if x.dtype == FLOAT64}
    type, aggregate = tensor(FLOAT32, x.shape[0], len(forest.base)), _AGGREGATES[forest.aggregate]
    name = "ai.onnx.ml.TreeEnsembleRegressor"
    return operator(name, [x], type, n_targets=len(forest.base), aggregate_function=aggregate, **stated)


def _ensemble(x: Value, forest: Forest, type: TensorType) -> Value:
    """The newer operator, which alone gives doubles."""
    nodes, is_branch = forest.nodes, forest.nodes.test != LEAF
    # onnxruntime takes a root for a leaf if its children have one number, so no leaf gets the number of a branch.
    unused = (int(is_branch.sum()), 0)
    places = np.where(is_branch, np.cumsum(is_branch), unused[0] + np.cumsum(~is_branch)) - 1
    lists = {
        "tree_roots": places[forest.roots],
        "nodes_featureids": nodes.feature[is_branch],
        "nodes_missing_value_tracks_true": nodes.nan_is_true[is_branch],
        "leaf_targetids": np.pad(forest.votes.target, unused),
    }
    for way, children in (("true", nodes.if_true[is_branch]), ("false", nodes.if_false[is_branch])):
        lists |= {f"nodes_{way}nodeids": places[children], f"nodes_{way}leafs": ~is_branch[children]}
    return operator(
        "ai.onnx.ml.TreeEnsemble",
        [x],
        type,
        n_targets=len(forest.base),
        aggregate_function=[*_AGGREGATES].index(forest.aggregate),
        nodes_modes=numpy_helper.from_array(nodes.test[is_branch].astype(np.uint8)),
        nodes_splits=numpy_helper.from_array(nodes.threshold[is_branch]),
        leaf_weights=numpy_helper.from_array(np.pad(forest.votes.weight, unused)),
        **{name: each.astype(INT64).tolist() for name, each in lists.items()},
    )


@rule(FOREST)
def forest(site: Site, x: Value, *, forest: Forest) -> Value:
    """The older operator for choice, which far more runtimes have."""
    if not _are_apart(forest):
        raise Unsupported("onnxruntime takes no trees that share nodes")
    if x.dtype == FLOAT32 or _is_rounded(site) or not _suits_ensemble(forest):
        return _by_regressor(x, forest)
    return _ensemble(x, forest, site.type)


def _by_regressor(x: Value, forest: Forest) -> Value:
    """onnxruntime gives a target without a vote no base value, and reads one weight of a leaf for a lone target."""
    if len(forest.base) == 1 and not np.diff(forest.votes.leaf).all():
        return _by_regressor(x, replace(forest, base=np.pad(forest.base, (0, 1))))[:, :1]
    if (always_voted(forest) | (forest.base == 0)).all():
        return ops.cast(_regressor(x, forest), x.dtype)
    return _by_regressor(x, replace(forest, base=np.zeros_like(forest.base))) + ops.constant(forest.base)


def _are_apart(forest: Forest) -> bool:
    starts = np.sort(forest.roots)
    tree = np.searchsorted(starts, np.arange(len(forest.nodes.test)), "right")
    stays = (tree[forest.nodes.if_true] == tree) & (tree[forest.nodes.if_false] == tree)
    return bool(starts[0] == 0 and np.diff(starts).all() and stays.all())


def _suits_ensemble(forest: Forest) -> bool:
    """Each leaf has one vote, no root is a leaf, no branches meet again, and there is no base."""
    is_leaf = forest.nodes.test == LEAF
    is_plain = is_leaf.sum() == (~is_leaf).sum() + len(forest.roots) and not is_leaf[forest.roots].any()
    return is_plain and np.array_equal(forest.votes.leaf, np.flatnonzero(is_leaf)) and not forest.base.any()


def _is_rounded(site: Site) -> bool:
    return any(
        each and each.primitive is CAST and each.outputs[0].dtype == FLOAT32 for each in site.readers[site.value]
    )


@rule(COUPLE_PAIRS)
def couple_pairs(site: Site, odds: Value, *, classes: int) -> Value:
    """Only SVMClassifier does this. With a unit vector for each pair, its decisions are its input."""
    (first, second), pairs = np.triu_indices(classes, 1), classes * (classes - 1) // 2
    coefficients = np.zeros((classes - 1, pairs))
    coefficients[second - 1, np.arange(pairs)] = 1
    return results(
        "ai.onnx.ml.SVMClassifier",
        [odds],
        [tensor(INT64, odds.shape[0]), site.type],
        classlabels_ints=[*range(classes)],
        kernel_type="LINEAR",
        kernel_params=[0.0, 0.0, 0.0],
        support_vectors=np.eye(pairs).ravel().tolist(),
        vectors_per_class=np.bincount(first, minlength=classes).tolist(),
        coefficients=coefficients.ravel().tolist(),
        rho=[0.0] * pairs,
        prob_a=[1.0] * pairs,
        prob_b=[0.0] * pairs,
    )[1]
