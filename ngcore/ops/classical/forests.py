"""Ensembles of decision trees."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ngcore.ir.axes import Axis, TensorType
from ngcore.ir.constraints import falls_short
from ngcore.ir.graph import Primitive, Value
from ngcore.support.caching import cached_property
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error, ShapeError
from ngcore.support.records import record

Aggregate: TypeAlias = Literal["sum", "mean", "min", "max"]
# How a node compares its feature with its threshold.
AT_MOST, BELOW, AT_LEAST, ABOVE, EQUAL, UNEQUAL, LEAF = range(7)

# So many pairs of a row and a tree are followed at a time.
_WALKS = 2**17
# Trees are sorted level by level, and no training makes one nearly this deep.
_DEEPEST = 2**16


class Nodes(NamedTuple):
    """Vectors with an entry for each node of all the trees. Of a leaf, only the `test` counts."""

    test: Array
    feature: Array
    threshold: Array
    if_true: Array
    if_false: Array
    # Whether NaN passes the test, as it always passes UNEQUAL.
    nan_is_true: Array


class Votes(NamedTuple):
    """Vectors with an entry for each weight that a leaf gives to a target."""

    leaf: Array
    target: Array
    weight: Array


class Intervals(NamedTuple):
    """Every test in one form. A feature passes two, one or none of the comparisons with `low` and `high`."""

    low: Array
    high: Array
    # By that number, the next node: for NaN, for a feature outside the interval, and for one inside.
    next: Array


@record
class Forest:
    """Made by `checked_forest`: children come after their parents, a leaf is its own child, and votes go by leaf."""

    roots: Array
    nodes: Nodes
    votes: Votes
    # For each target, what is added to the aggregate of its votes. That of no votes is 0.
    base: Array
    aggregate: Aggregate

    @cached_property
    def width(self) -> int:
        """The fewest features that a row may have."""
        return int(self.nodes.feature.max()) + 1

    @cached_property
    def first_votes(self) -> Array:
        """For each node, and one beyond the last."""
        return np.searchsorted(self.votes.leaf, np.arange(len(self.nodes.test) + 1))

    @cached_property
    def intervals(self) -> Intervals:
        test, _, threshold, if_true, if_false, nan_is_true = self.nodes
        # A strict test is the opposite of one that is not, and nothing compares with a threshold of NaN.
        is_opposite, is_void = np.isin(test, (BELOW, ABOVE, UNEQUAL)), np.isnan(threshold)
        low = np.where(np.isin(test, (AT_MOST, ABOVE)) | is_void, -np.inf, threshold)
        high = np.where(np.isin(test, (AT_LEAST, BELOW)) | is_void, np.inf, threshold)
        is_true_inside = np.where(is_void, test == UNEQUAL, ~is_opposite)
        truths = np.stack([nan_is_true | (test == UNEQUAL), is_opposite, is_true_inside], axis=1)
        return Intervals(low, high, np.where(truths, if_true[:, None], if_false[:, None]))

    def __repr__(self) -> str:
        return f"{len(self.roots)} trees of {len(self.nodes.test)} nodes"


def _require_indices(what: str, indices: Array, count: int) -> None:
    if (wrong := indices[(indices < 0) | (indices >= count)]).size:
        raise Error(f"the trees are damaged: there is no {what} {wrong[0]}")


def _sorted_nodes(roots: Array, nodes: Nodes) -> Array:
    """Those that a root leads to: tree by tree, and each level by level. Branches may meet again."""
    count, is_branch = len(nodes.test), nodes.test != LEAF
    children = np.stack([nodes.if_true, nodes.if_false], axis=1)
    parents_left = np.bincount(children[is_branch].ravel(), minlength=count)
    tree, levels = np.full(count, -1), [np.flatnonzero(parents_left == 0)]
    tree[roots] = np.arange(len(roots))
    while (branches := levels[-1][is_branch[levels[-1]]]).size:
        if len(levels) > _DEEPEST:
            raise Error(f"a tree is more than {_DEEPEST} levels deep")
        np.maximum.at(tree, children[branches].ravel(), tree[branches].repeat(2))
        reached, times = np.unique(children[branches], return_counts=True)
        parents_left[reached] -= times
        levels.append(reached[parents_left[reached] == 0])
    if parents_left.any():
        raise Error("the trees are damaged: a node leads back to itself")
    order = np.concatenate(levels)
    # A node that trees share has gone with the last of them, and so comes after all its parents.
    return order[np.argsort(tree[order], kind="stable")][np.count_nonzero(tree < 0) :]


def checked_forest(roots: Array, nodes: Nodes, votes: Votes, base: Array, aggregate: Aggregate = "sum") -> Forest:
    """Nodes may come in any order. `base` sets the dtype, float32 or float64, and the number of targets."""
    if len(set(map(len, nodes))) > 1 or len(set(map(len, votes))) > 1:
        raise Error("the trees are damaged: the lists that describe them differ in length")
    if not (roots.size and base.size):
        raise Error("there must be at least one tree and one target")
    count, is_branch = len(nodes.test), nodes.test != LEAF
    for indices in (roots, nodes.if_true[is_branch], nodes.if_false[is_branch], votes.leaf):
        _require_indices("node", indices, count)
    _require_indices("kind of node", nodes.test, LEAF + 1)
    _require_indices("feature", nodes.feature[is_branch], 2**31 - 1)
    _require_indices("target", votes.target, len(base))
    order, place = _sorted_nodes(roots, nodes), np.full(count, -1)
    place[order] = np.arange(len(order))
    if_true, if_false = (place[np.where(is_branch, each, np.arange(count))] for each in (nodes.if_true, nodes.if_false))
    with np.errstate(over="ignore"):
        threshold, weight = nodes.threshold.astype(base.dtype), votes.weight.astype(base.dtype)
    nodes = Nodes(nodes.test, nodes.feature * is_branch, threshold, if_true, if_false, nodes.nan_is_true != 0)
    votes = Votes(place[votes.leaf], votes.target, weight)
    by_leaf = np.argsort(votes.leaf, kind="stable")[np.count_nonzero(votes.leaf < 0) :]
    nodes, votes = Nodes(*(each[order] for each in nodes)), Votes(*(each[by_leaf] for each in votes))
    return Forest(place[roots], nodes, votes, base, aggregate)


def always_voted(forest: Forest) -> Array:
    """For each target, whether some tree is sure to vote for it. The trees must share no nodes."""
    test, targets = forest.nodes.test, len(forest.base)
    tree = np.searchsorted(forest.roots, np.arange(len(test)), "right")
    leaf, target = np.divmod(np.unique(forest.votes.leaf * targets + forest.votes.target), targets)
    pairs, counts = np.unique(tree[leaf] * targets + target, return_counts=True)
    is_whole = counts == np.bincount(tree[test == LEAF])[pairs // targets]
    return np.isin(np.arange(targets), pairs[is_whole] % targets)


def _leaves(x: Array, forest: Forest) -> Array:
    """Where each row ends in each tree, row by row."""
    (low, high, next), is_branch, trees = forest.intervals, forest.nodes.test != LEAF, len(forest.roots)
    places = np.tile(forest.roots, len(x))
    walking = np.flatnonzero(is_branch[places])
    while walking.size:
        at = places[walking]
        feature = x[walking // trees, forest.nodes.feature[at]]
        places[walking] = at = next[at, np.add(feature >= low[at], feature <= high[at], dtype=np.int8)]
        walking = walking[is_branch[at]]
    return places


def _scores(x: Array, *, forest: Forest) -> Array:
    combine = {"min": np.fmin, "max": np.fmax}.get(forest.aggregate, np.add)
    totals = np.full((len(x), len(forest.base)), 0 if combine is np.add else np.nan, x.dtype)
    trees, first = len(forest.roots), forest.first_votes
    rows = max(_WALKS // (trees * int(np.diff(first).max(initial=1))), 1)
    for start in range(0, len(x), rows):
        leaves = _leaves(x[start : start + rows], forest)
        counts = first[leaves + 1] - first[leaves]
        walks = np.repeat(np.arange(len(leaves)), counts)
        votes = np.arange(len(walks)) + (first[leaves + 1] - np.cumsum(counts))[walks]
        cells = (start + walks // trees) * totals.shape[1] + forest.votes.target[votes]
        # This takes the votes one by one, so that sums round as they do in the kernel.
        combine.at(totals.reshape(-1), cells, forest.votes.weight[votes])
    if combine is not np.add:
        totals[np.isnan(totals)] = 0
    scores: Array = (totals / trees if forest.aggregate == "mean" else totals) + forest.base
    return scores


def _scores_type(x: Value, *, forest: Forest) -> TensorType:
    if x.rank != 2 or x.dtype != forest.base.dtype:
        raise ShapeError(f"the trees take a matrix of {forest.base.dtype}, not {x.type}")
    if falls_short(width := x.shape[1], forest.width):
        raise ShapeError(f"the trees read {forest.width} features, and the rows have {width}")
    return TensorType(x.dtype, (x.axes[0], Axis(length=len(forest.base))))


# From [rows, features] to [rows, targets].
FOREST = Primitive("forest", _scores_type, _scores, derivative="decision trees are constant between their thresholds")
