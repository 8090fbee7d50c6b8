"""ONNX's two ways of listing the nodes of decision trees."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from frontends.onnx.tabular import Listed, numbers, texts
from ngcore.ops.classical.forests import ABOVE, AT_LEAST, AT_MOST, BELOW, EQUAL, LEAF, UNEQUAL, Nodes, Votes
from ngcore.support.dtypes import FLOAT64, INT64, Array
from ngcore.support.errors import Error

# In the order of TreeEnsemble's numbers, where the test of membership comes next.
_BRANCHES = {
    b"BRANCH_LEQ": AT_MOST,
    b"BRANCH_LT": BELOW,
    b"BRANCH_GTE": AT_LEAST,
    b"BRANCH_GT": ABOVE,
    b"BRANCH_EQ": EQUAL,
    b"BRANCH_NEQ": UNEQUAL,
}
_MEMBER = len(_BRANCHES)
_EITHER = "nodes_modes nodes_featureids nodes_truenodeids nodes_falsenodeids nodes_missing_value_tracks_true"
_EITHER += " nodes_hitrates"  # which only says which branch is likelier
LINKED_LISTS = (
    f"{_EITHER} nodes_splits nodes_trueleafs nodes_falseleafs membership_values leaf_targetids leaf_weights tree_roots"
).split()


def numbered_lists(kind: str) -> list[str]:
    nodes = f"{_EITHER} nodes_treeids nodes_nodeids nodes_values nodes_values_as_tensor nodes_hitrates_as_tensor"
    return [*nodes.split(), *(f"{kind}_{end}" for end in ("treeids", "nodeids", "ids", "weights", "weights_as_tensor"))]


class Trees(NamedTuple):
    roots: Array
    nodes: Nodes
    votes: Votes


class _Lists(NamedTuple):
    """Those of a node's attributes that must have an entry for each of `length` things."""

    attributes: Mapping[str, Listed]
    length: int | None = None

    def integers(self, name: str) -> Array:
        return self._counted(name, numbers(INT64, **{name: self.attributes.get(name)}))

    def floats(self, name: str) -> Array:
        forms = {each: self.attributes.get(each) for each in (name, f"{name}_as_tensor")}
        return self._counted(name, numbers(FLOAT64, **forms))

    def nan_is_true(self) -> Array:
        name = "nodes_missing_value_tracks_true"
        return self.integers(name) == 1 if self.attributes.get(name) else np.zeros(self.length or 0, bool)

    def _counted(self, name: str, entries: Array) -> Array:
        if self.length not in (None, len(entries)):
            raise Error(f"the trees are damaged: {name!r} has {len(entries)} entries, and {self.length} are needed")
        return entries


def numbered_trees(attributes: Mapping[str, Listed], kind: str) -> Trees:
    """Each node has the number of its tree and its own. A tree's first node is its root."""
    modes, known = texts(nodes_modes=attributes.get("nodes_modes")).tolist(), {**_BRANCHES, b"LEAF": LEAF}
    if unknown := set(modes) - known.keys():
        raise Error(f"the trees are damaged: there is no mode {min(unknown).decode(errors='replace')!r}")
    if not modes:
        raise Error("it has no trees")
    tests, targets = np.array([known[mode] for mode in modes]), _Lists(attributes).integers(f"{kind}_ids")
    of_nodes, of_votes = _Lists(attributes, len(tests)), _Lists(attributes, len(targets))
    trees = of_nodes.integers("nodes_treeids")
    names = _names(trees, of_nodes.integers("nodes_nodeids"))
    order = np.argsort(names)
    if (twice := order[1:][np.diff(names[order]) == 0]).size:
        raise Error(f"the trees are damaged: tree {trees[twice[0]]} has two nodes of one number")

    def places(trees: Array, numbers: Array, is_needed: Array | bool = True) -> Array:
        wanted = _names(trees, numbers * is_needed)
        found: Array = order[np.searchsorted(names, wanted, sorter=order) % len(names)]
        if (lost := np.flatnonzero((names[found] != wanted) & is_needed)).size:
            raise Error(f"the trees are damaged: tree {trees[lost[0]]} has no node {numbers[lost[0]]}")
        return found

    children = [places(trees, of_nodes.integers(f"nodes_{way}nodeids"), tests != LEAF) for way in ("true", "false")]
    features, thresholds = of_nodes.integers("nodes_featureids"), of_nodes.floats("nodes_values")
    leaves = places(of_votes.integers(f"{kind}_treeids"), of_votes.integers(f"{kind}_nodeids"))
    # Old exporters gave weights to branches too, which count for nothing.
    votes = Votes(*(each[tests[leaves] == LEAF] for each in (leaves, targets, of_votes.floats(f"{kind}_weights"))))
    if len(roots := np.flatnonzero(np.r_[True, trees[1:] != trees[:-1]])) != len(np.unique(trees)):
        raise Error("the trees are damaged: the nodes of a tree are not listed together")
    return Trees(roots, Nodes(tests, features, thresholds, children[0], children[1], of_nodes.nan_is_true()), votes)


def _names(trees: Array, numbers: Array) -> Array:
    """One integer for each pair."""
    if any(((each < -(2**31)) | (each >= 2**31)).any() for each in (trees, numbers)):
        raise Error("the trees are damaged: the number of a tree or a node does not fit in 32 bits")
    names: Array = trees * 2**32 + numbers
    return names


def linked_trees(attributes: Mapping[str, Listed]) -> Trees:
    """Branches and leaves are listed apart, and point to each other by their places."""
    modes, targets = (_Lists(attributes).integers(name) for name in ("nodes_modes", "leaf_targetids"))
    of_nodes, branches, leaves = _Lists(attributes, len(modes)), len(modes), len(targets)

    def within(what: str, indices: Array, ends: Array | int) -> Array:
        if (wrong := indices[(indices < 0) | (indices >= ends)]).size:
            raise Error(f"the trees are damaged: there is no {what} {wrong[0]}")
        return indices

    def children(way: str) -> Array:
        is_leaf = of_nodes.integers(f"nodes_{way}leafs") != 0
        places = within("node", of_nodes.integers(f"nodes_{way}nodeids"), np.where(is_leaf, leaves, branches))
        return np.where(is_leaf, branches + places, places)

    tests = np.array([*_BRANCHES.values(), EQUAL])[within("mode", modes, _MEMBER + 1)]
    features, splits = of_nodes.integers("nodes_featureids"), of_nodes.floats("nodes_splits")
    nodes = Nodes(tests, features, splits, children("true"), children("false"), of_nodes.nan_is_true())
    nodes = Nodes(np.r_[tests, [LEAF] * leaves].astype(INT64), *(np.pad(each, (0, leaves)) for each in nodes[1:]))
    nodes = _with_members(nodes, np.flatnonzero(modes == _MEMBER), _Lists(attributes).floats("membership_values"))
    votes = Votes(branches + np.arange(leaves), targets, _Lists(attributes, leaves).floats("leaf_weights"))
    return Trees(within("root", _Lists(attributes).integers("tree_roots"), branches), nodes, votes)


def _with_members(nodes: Nodes, owners: Array, members: Array) -> Nodes:
    """Each of the `owners` leads on to a chain of tests for equality. In `members`, NaN ends each one's set."""
    if not owners.size:
        return nodes
    members = members if np.isnan(members[-1:]).any() else np.r_[members, np.nan]
    if len(ends := np.flatnonzero(np.isnan(members))) != len(owners):
        raise Error(f"the trees are damaged: {len(owners)} nodes test membership, and there are {len(ends)} sets")
    # The owner compares with the NaN, which nothing equals. So does the end of a chain, and then leaves it.
    first_link, owner = len(nodes.test), np.repeat(owners, np.diff(ends, prepend=-1))
    links = Nodes(*(each[owner] for each in nodes))
    onward = np.where(np.isnan(members), links.if_false, first_link + 1 + np.arange(len(members)))
    joined = Nodes(*map(np.concatenate, zip(nodes, links._replace(threshold=members, if_false=onward), strict=True)))
    joined.threshold[owners], joined.if_false[owners] = np.nan, first_link + np.r_[0, ends[:-1] + 1]
    return joined
