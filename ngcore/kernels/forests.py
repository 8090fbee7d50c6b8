"""Packs decision trees for csrc/forest_walk.h. Everything that the C code takes on trust about them is checked here."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngcore.kernels._native import ForestWalk
from ngcore.kernels.operands import integer

AGGREGATES = ("sum", "mean", "min", "max")
_INDEX_LIMIT = 2**31 - 1
# Knowing a tree's depth saves the step that finds nothing moving, which matters only in a shallow one.
_EXACT_DEPTH = 16


class Nodes(NamedTuple):
    """Each field has an entry for each node."""

    feature: NDArray[Any]
    low: NDArray[Any]
    high: NDArray[Any]
    # The next node if the feature is NaN, if it is outside the bounds, and if it is inside. A leaf leads to itself.
    next: NDArray[Any]
    # A leaf's votes are those from this one to the next node's first, so there is one entry more.
    first_vote: NDArray[Any]


def _indices(name: str, given: NDArray[Any], end: int) -> NDArray[np.int32]:
    if given.dtype.kind not in "iu" or (given.size and not 0 <= given.min() <= given.max() < min(end, _INDEX_LIMIT)):
        raise ValueError(f"{name} must be integers from 0 to {min(end, _INDEX_LIMIT) - 1}")
    return given.astype(np.int32)


def _depths(next: NDArray[np.int32], is_leaf: NDArray[np.bool_]) -> NDArray[np.int32]:
    """For each node, a number of steps after which any walk from it has reached a leaf."""
    branches, depths = np.flatnonzero(~is_leaf), np.zeros(len(next), np.int32)
    if (next[branches] <= branches[:, None]).any():
        raise ValueError("a node's children must come after it")
    for _ in range(_EXACT_DEPTH):
        deeper = 1 + depths[next[branches]].max(axis=1, initial=0)
        changed = deeper != depths[branches]
        depths[branches], branches = deeper, branches[changed]
    depths[branches] = len(next)
    return depths


def pack_forest(
    roots: NDArray[Any],
    nodes: Nodes,
    targets: NDArray[Any],
    weights: NDArray[Any],
    base: NDArray[Any],
    aggregate: str,
    threads: int,
) -> ForestWalk:
    """Vote i adds `weights[i]` to `targets[i]`. `base` has a float32 or a float64 for each target."""
    real, count = base.dtype, len(nodes.feature)
    if real not in (np.float32, np.float64) or base.ndim != 1:
        raise ValueError("the base must be a vector of float32 or float64")
    packed = np.zeros(count, [("bounds", real, 2), ("feature", np.int32), ("next", np.int32, 3)])
    packed["bounds"][:, 0], packed["bounds"][:, 1] = nodes.low, nodes.high
    packed["feature"] = _indices("the features", nodes.feature, _INDEX_LIMIT)
    packed["next"] = _indices("the children", nodes.next, count)
    is_leaf = (packed["next"] == np.arange(count)[:, None]).all(axis=1)
    # A leaf has the range of its votes where its bounds would be.
    first, words = _indices("the first votes", nodes.first_vote, len(weights) + 1), packed.view(np.int32)
    words.reshape(count, -1)[is_leaf, :2] = np.stack([first[:-1], first[1:]], axis=1)[is_leaf]
    votes = np.zeros(len(weights), np.dtype([("weight", real), ("target", np.int32)], align=True))
    votes["weight"], votes["target"] = weights, _indices("the targets", targets, len(base))
    roots = _indices("the roots", roots.ravel(), count)
    trees = np.stack([roots, _depths(packed["next"], is_leaf)[roots]], axis=1)
    width, threads = int(packed["feature"].max(initial=0)) + 1, integer("threads", threads)
    return ForestWalk(trees, words, votes.view(np.int32), base.copy(), AGGREGATES.index(aggregate), width, threads)
