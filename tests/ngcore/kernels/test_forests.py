"""The kernel for decision trees against a plain walk, and what it refuses to be given."""

import operator

import numpy as np
import pytest

import ngcore as ng
from ngcore import kernels, positional
from ngcore.ir.graph import Graph
from ngcore.ops.classical import forests
from ngcore.ops.classical.forests import FOREST, LEAF, Nodes, Votes, checked_forest

TESTS = [operator.le, operator.lt, operator.ge, operator.gt, operator.eq, operator.ne]
AGGREGATES = {"sum": sum, "mean": sum, "min": min, "max": max}
NUMBERS = [-np.inf, -1, 0, 0.5, 1, np.inf, np.nan]


def random_trees(random, count=120, targets=3):
    """Each branch leads to any two later nodes, so the trees share many, and one is deeper than 16."""
    places = np.arange(count)
    is_branch = (places < 30) | ((places < count - 1) & (random.random(count) < 0.6))
    test = np.where(is_branch, random.integers(0, 6, count), LEAF)
    children = np.minimum(places + np.where(places < 30, 1, random.integers(1, 30, (2, count))), count - 1)
    nodes = Nodes(
        test, random.integers(0, 4, count), random.choice(NUMBERS, count), *children, random.random(count) < 0.5
    )
    leaves = random.choice(places[test == LEAF], 60)
    return (
        np.r_[0, random.integers(30, count, 10)],
        nodes,
        Votes(leaves, random.integers(0, targets, 60), random.integers(-8, 8, 60) / 8),
    )


def plain_walk(row, roots, nodes, votes, base, aggregate):
    given = [[] for _ in base]
    for at in roots:
        while nodes.test[at] != LEAF:
            feature = row[nodes.feature[at]]
            passes = TESTS[nodes.test[at]](feature, nodes.threshold[at]) or (
                np.isnan(feature) and nodes.nan_is_true[at]
            )
            at = nodes.if_true[at] if passes else nodes.if_false[at]
        for target, weight in zip(votes.target[votes.leaf == at], votes.weight[votes.leaf == at], strict=True):
            given[target].append(weight)
    return base + np.array([AGGREGATES[aggregate](each or [0]) for each in given]) / (
        len(roots) if aggregate == "mean" else 1
    )


@pytest.mark.parametrize("aggregate", AGGREGATES)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_both_backends_agree_with_a_plain_walk(aggregate, dtype, monkeypatch):
    monkeypatch.setattr(forests, "_WALKS", 500)
    random = np.random.default_rng(0)
    trees, base, rows = random_trees(random), np.array([1, 2, 3], dtype), random.choice(NUMBERS, (43, 5)).astype(dtype)
    expected = np.array([plain_walk(row, *trees, base, aggregate) for row in rows])
    x = positional.placeholder([None, 5], dtype)
    graph = Graph([x], [FOREST(x, forest=checked_forest(*trees, base, aggregate))])
    for run in (ng.compile(graph, "numpy"), ng.compile(graph, threads=1), ng.compile(graph, threads=3)):
        for chosen in (np.arange(0), np.arange(1), np.arange(43), np.arange(3001) % 43):
            np.testing.assert_allclose(run(np.asfortranarray(rows[chosen]))[0], expected[chosen], rtol=1e-6)


def stump(**changes):
    given = {
        "roots": [0],
        "feature": [1, 0, 0],
        "next": [[2, 2, 1], [1] * 3, [2] * 3],
        "first_vote": [0, 0, 1, 2],
        "targets": [0, 0],
    }
    roots, feature, next, first_vote, targets = (np.array(each) for each in (given | changes).values())
    nodes = kernels.Nodes(feature, np.zeros(3), np.ones(3), next, first_vote)
    return kernels.pack_forest(roots, nodes, targets, np.array([5, 7]), np.zeros(1, "float32"), "sum", 1)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"roots": [3]}, "the roots"),
        ({"feature": [-1, 0, 0]}, "the features"),
        ({"feature": [2**32, 0, 0]}, "the features"),
        ({"next": [[2, 2, 3], [1] * 3, [2] * 3]}, "the children"),
        ({"next": [[2, 2, 1], [0] * 3, [2] * 3]}, "must come after"),
        ({"next": [[0, 2, 1], [1] * 3, [2] * 3]}, "must come after"),
        ({"first_vote": [0, 0, 1, 3]}, "the first votes"),
        ({"targets": [0, 1]}, "the targets"),
    ],
)
def test_packing_refuses_what_would_lead_the_kernel_astray(changes, complaint):
    with pytest.raises(ValueError, match=complaint):
        stump(**changes)


def test_the_kernel_checks_its_rows():
    assert stump()(np.float32([[9, 0.5], [9, 2]])).tolist() == [[5], [7]]
    for rows, complaint in (
        (np.zeros((2, 1), "f"), "2 features"),
        (np.zeros(2, "f"), "matrix"),
        (np.zeros((2, 2)), "float32"),
    ):
        with pytest.raises(ValueError, match=complaint):
            stump()(rows)
