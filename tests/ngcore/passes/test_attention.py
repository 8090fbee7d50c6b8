import math

import numpy as np
import pytest

from ngcore import ops
from tests.ngcore.building import graph_of, native_steps, normal
from tests.ngcore.runtime.harness import check_series

Q, K, V = normal(2, 4, 9, 8), normal(2, 4, 8, 11), normal(2, 4, 11, 5)
PENALTIES = normal(2, 1, 9, 11)
# The first query sees no key.
TRUTHS = (normal(9, 11) > 0) & (np.arange(9) > 0)[:, None]


def count(steps):
    return sum(step.startswith("attention") for step in steps)


def without_nan(weights):
    return ops.where(ops.is_nan(weights), 0, weights)


WEIGHTS = {
    "plain": lambda q, k, penalties, truths: ops.softmax(ops.matmul(q, k)),
    "scaled everywhere": lambda q, k, penalties, truths: ops.softmax(-0.5 * ops.matmul(q * 3, k / 2) / 4),
    "mask added": lambda q, k, penalties, truths: ops.softmax(ops.matmul(q, k) / 3 + penalties),
    "mask first": lambda q, k, penalties, truths: ops.softmax(penalties + ops.matmul(q, k)),
    "mask of keys": lambda q, k, penalties, truths: ops.softmax(ops.matmul(q, k) + penalties[0, 0, 0]),
    "mask of queries": lambda q, k, penalties, truths: ops.softmax(ops.matmul(q, k) + penalties[..., :1]),
    "mask larger than the scores": lambda q, k, penalties, truths: ops.softmax(
        ops.matmul(q[:1, :, :1], k[:1]) + penalties
    ),
    "false is filled": lambda q, k, penalties, truths: ops.softmax(ops.where(truths, ops.matmul(q, k), -math.inf)),
    "true is filled": lambda q, k, penalties, truths: ops.softmax(ops.where(truths, -2.0, ops.matmul(q, k) * 2)),
    "NaN is cleared": lambda q, k, penalties, truths: without_nan(
        ops.softmax(ops.where(truths, ops.matmul(q, k), -math.inf))
    ),
    "keys for all heads": lambda q, k, penalties, truths: ops.softmax(ops.matmul(q, k[0, 0])),
}
NOT_ATTENTION = {
    "along the queries": lambda q, k, penalties, truths: ops.softmax(ops.matmul(q, k), 2),
    "scaled after the mask": lambda q, k, penalties, truths: ops.softmax((ops.matmul(q, k) + penalties) * 2),
    "a scale for each key": lambda q, k, penalties, truths: ops.softmax(ops.matmul(q, k) * ops.constant(normal(11))),
    "a number over the scores": lambda q, k, penalties, truths: ops.softmax(2 / ops.matmul(q, k)),
    "a scale of zero": lambda q, k, penalties, truths: ops.softmax(ops.matmul(q, k) * 0),
    "a fill for each score": lambda q, k, penalties, truths: ops.softmax(
        ops.where(truths, ops.matmul(q, k), penalties)
    ),
    "scores added to themselves": lambda q, k, penalties, truths: ops.softmax((scores := ops.matmul(q, k)) + scores),
}


@pytest.mark.parametrize("name", WEIGHTS | NOT_ATTENTION)
def test_what_is_taken_for_attention(name):
    weigh = (WEIGHTS | NOT_ATTENTION)[name]
    steps = native_steps(lambda v, *others: ops.matmul(weigh(*others), v), V, Q, K, PENALTIES, TRUTHS)
    assert count(steps) == (name in WEIGHTS)


def test_weights_that_are_an_output_too_are_computed_once():
    assert not count(
        native_steps(lambda q, k, v: [weights := ops.softmax(ops.matmul(q, k)), ops.matmul(weights, v)], Q, K, V)
    )


@pytest.mark.parametrize("mask", [(11,), (9, 11), (4, 9, 11), (2, 1, 1, 11), (2, 4, 9, 11)])
def test_keys_that_heads_share_are_not_repeated(mask):
    def repeated(x):
        return ops.merge_axes(ops.broadcast_to(x[:, :, None], [2, 2, 2, 11, 8]), 1, 3)

    def grouped(q, k, v, mask):
        return ops.matmul(ops.softmax(ops.matmul(q, ops.swapaxes(repeated(k), 2, 3)) + mask), repeated(v))

    assert native_steps(grouped, Q, normal(2, 2, 11, 8), normal(2, 2, 11, 8, seed=1), normal(*mask)) == [
        "attention(mask)"
    ]


def test_lengths_that_change_are_empty_or_do_not_fit():
    # The queries, the keys, the values, and the mask's rows and columns.
    lengths = [
        (5,) * 5,
        (1, 7, 7, 1, 7),
        (6, 7, 7, 1, 7),
        (6, 1, 7, 6, 7),
        (3, 0, 0, 3, 0),
        (0, 4, 4, 0, 4),
        (5, 5, 6, 5, 5),
    ]
    calls = [[normal(2, a, 4), normal(2, 4, b), normal(2, c, 3), normal(d, e)] for a, b, c, d, e in lengths]
    check_series(
        graph_of(lambda q, k, v, mask: ops.matmul(ops.softmax(ops.matmul(q, k) + mask), v), *calls[0], free=True), calls
    )
