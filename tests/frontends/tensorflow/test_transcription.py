"""Beam search and CTC, against sums over every path."""

from collections import Counter
from itertools import groupby, product

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ngimport
from tests.frontends.tensorflow.builders import i32

LOGITS = np.random.default_rng(0).standard_normal((4, 1, 3)).astype(np.float32)
TOKENS, PARENTS = i32([[[1, 2]], [[3, 4]], [[5, 6]]]), i32([[[0, 0]], [[1, 0]], [[1, 1]]])


def spellings(logits, blank):
    """The probability of each sequence of labels."""
    rows = np.exp(logits[:, 0], dtype=float)
    rows /= rows.sum(1, keepdims=True)
    totals = Counter()
    for path in product(range(rows.shape[1]), repeat=len(rows)):
        totals[tuple(label for label, _ in groupby(path) if label != blank)] += rows[range(len(rows)), path].prod()
    return totals


def test_a_wide_beam_finds_the_likeliest_spellings(apply):
    found = apply(
        "CTCBeamSearchDecoder", LOGITS, i32([4]), beam_width=50, top_paths=3, merge_repeated=False, results=10
    )
    labels, probabilities = zip(*spellings(LOGITS, 2).most_common(3), strict=True)
    assert [tuple(values) for values in found[3:6]] == list(labels)
    assert [shape.tolist() for shape in found[6:9]] == [[1, len(each)] for each in labels]
    assert_allclose(np.exp(found[9][0]), probabilities, rtol=1e-5)


@pytest.mark.parametrize(("op", "blank"), [("CTCLoss", 2), ("CTCLossV2", 0)])
def test_the_loss_sums_over_every_path(apply, op, blank):
    def expected(logits):
        return -np.log(spellings(logits, blank)[1, 1])

    loss, gradient = apply(op, LOGITS, np.array([[0, 0], [0, 1]]), i32([1, 1]), i32([4]), results=2)
    nudges = 1e-6 * np.eye(LOGITS.size).reshape(-1, *LOGITS.shape)
    assert_allclose(loss, [expected(LOGITS)], rtol=1e-5)
    assert_allclose(gradient.ravel(), [(expected(LOGITS + d) - expected(LOGITS - d)) / 2e-6 for d in nudges], atol=1e-5)


def test_beams_are_traced_back_and_end_at_the_end_token(apply):
    assert apply("GatherTree", TOKENS, PARENTS, i32([3]), 0)[:, 0].T.tolist() == [[1, 4, 5], [1, 4, 6]]
    assert apply("GatherTree", TOKENS, PARENTS, i32([2]), 2)[:, 0].T.tolist() == [[2, 2, 2], [1, 4, 2]]
    assert apply("GatherTree", TOKENS, PARENTS, i32([[2, 3]]))[:, 0].T.tolist() == [[2, 3, -1], [1, 4, 6]]
    with pytest.raises(ngimport.Error, match="parent ids"):
        apply("GatherTree", TOKENS, -PARENTS, i32([3]), 0)


def test_edit_distance(apply):
    def sparse(word):
        return np.array([[0, place] for place in range(len(word))]), i32([*word]), np.array([1, len(word)])

    assert apply("EditDistance", *sparse(b"kitten"), *sparse(b"sitting"), normalize=False).tolist() == [3]
