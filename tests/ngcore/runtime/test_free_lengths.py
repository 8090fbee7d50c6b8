"""One executable on a series of lengths. What it gives must not depend on which lengths came before."""

import itertools
import math

import numpy as np
import pytest

import ngcore as ng
from ngcore import ops, positional
from ngcore.ops.classical.forests import FOREST, LEAF, Nodes, Votes, checked_forest
from ngcore.support import limits
from tests.ngcore.building import graph_of, normal
from tests.ngcore.runtime.harness import check_series
from tests.ngcore.runtime.random_graphs import random_case

LAST, FIRST = ops.Layout.channels_last(3), ops.Layout.channels_first(4)


def series(function, *calls):
    """Each call is a list of the inputs' shapes, whose lengths are all free."""
    calls = [[normal(*shape, seed=place) for place, shape in enumerate(call)] for call in calls]
    return check_series(graph_of(function, *calls[0], free=True), calls)


def weights(*shape):
    return ops.constant(normal(*shape) / np.float32(4))


def rows(x):
    return ops.length(x, 0)


def branch(x, y):
    return ops.cond(rows(x) > rows(y), lambda: [ops.exp(x)], lambda: [ops.squeeze(y, 1)[:, None] * 2])


def recurrence(x, y):
    return ops.scan(lambda h, a, b: [h := ops.tanh(h + a * b), h], [ops.full([3], 0.0)], [x[:, :3], y[:, :3]])


OF_TWO_MATRICES = {
    "broadcast operands": lambda x, y: ops.where(x > 0, x + y, y),
    "broadcast to lengths": lambda x, y: -ops.broadcast_to(x, ops.lengths(y)),
    "broadcast that is only measured": lambda x, y: ops.shape_of(ops.broadcast_to(x[:1], [rows(y) - 2, 4])),
    "concatenate": lambda x, y: [ops.concatenate([x, -y, x]), ops.concatenate([y, x], 1)],
    "product": lambda x, y: ops.matmul(x, ops.transpose(y)),
    "softmax": lambda x, y: [ops.softmax(x), ops.mean(y, 0)],
    "slice": lambda x, y: [-x[rows(y) - 2 :, : rows(y)], -x[-2:, 1::2]],
    "index": lambda x, y: -x[rows(y) - 3],
    "pad": lambda x, y: ops.pad(x, [rows(y) - 2, 1], [0, 2 - ops.length(y, 1)], fill=7),
    "reshape": lambda x, y: -ops.reshape(x, [rows(y), -1]),
    "reshape that drops elements": lambda x, y: -ops.reshape(ops.stack([x, x], 2), [*ops.lengths(x), 1]),
    "squeeze": lambda x, y: -ops.squeeze(x, 1),
    "split": lambda x, y: [-part for part in ops.split(x, 2, 1)],
    "range": lambda x, y: ops.take(-x, ops.arange(1, rows(y)), 1),
    "quotient of lengths": lambda x, y: [(n := ops.length(x, 1)) // n, n * rows(y) // rows(y), n % ops.length(y, 1)],
    "branch": branch,
    "scan": recurrence,
    "an output twice, and an input": lambda x, y: [z := x * 2, z, ops.transpose(z), y, y[1:], ops.shape_of(x)],
}
SHAPES = [
    *([shape, shape] for shape in [(4, 4), (4, 3), (3, 4), (1, 1), (0, 3), (3, 0), (2, 2), (9, 40)]),
    *(pair for other in [(1, 4), (4, 1), (2, 4), (4, 2), (0, 4)] for pair in itertools.permutations([(4, 4), other])),
]


@pytest.mark.parametrize("name", OF_TWO_MATRICES)
@pytest.mark.parametrize("order", [1, -1])
def test_each_call_gives_what_numpy_gives(name, order):
    series(OF_TWO_MATRICES[name], *SHAPES[::order])


@pytest.mark.parametrize("padding", [0, 2, (-1, 1), ops.Same(), ops.Same(True), ops.RoundUp(1, 0)])
@pytest.mark.parametrize(("size", "stride"), [(3, 2), (2, 3)])
def test_windows(padding, size, stride):
    window = ops.window([size], stride, padding=[padding])

    def layers(x):
        averages = [ops.average_pool(x, window, [1], counted) for counted in ("input", "window")]
        return [ops.convolution(x, weights(5, size, 3), window, LAST, LAST), ops.max_pool(x, window, [1]), *averages]

    series(layers, *([(2, n, 3)] for n in (9, 10, 11, 3, 2, 1, 0, 40, 9)), [(2, 9, 4)], [(0, 9, 3)])


def test_a_filter_that_is_an_input_must_suit_its_groups():
    def grouped(x, w):
        return ops.convolution(x, w, ops.window([1]), LAST, LAST, 2)

    series(grouped, *([(2, 5, 4), (maps, 1, 2)] for maps in (3, 4, 6, 5)))


def test_rows_that_are_too_short_for_a_forest():
    nodes = Nodes(*map(np.array, ([0, LEAF, LEAF], [2, 0, 0], [0.0] * 3, [1, 0, 0], [2, 0, 0], [0] * 3)))
    votes = Votes(*map(np.array, ([1, 2], [0, 0], [5.0, 7.0])))
    forest = checked_forest(np.array([0]), nodes, votes, np.zeros(1, np.float32))
    series(lambda x: FOREST(x, forest=forest), *([(5, width)] for width in (4, 3, 2, 0, 6)))


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_arithmetic_on_lengths_wraps_and_rounds_as_on_other_numbers(dtype):
    def power(x):
        n = ops.cast(rows(x), dtype)
        return ops.cast((n * n * n + 1) // 2, np.int64)

    series(power, *([(n,)] for n in (3, 1501, 5, 301)))


def test_lengths_whose_product_is_too_long_to_follow():
    def padded(x, y):
        return -ops.pad(x, ops.lengths(y), [1] * 5)

    series(padded, [(2,) * 5, (3,) * 5], [(2, 1, 2, 1, 3), (1, 2, 1, 2, 1)])


def transformer(x, past):
    x = ops.standardize(x, [2], 1e-5)
    heads = ops.swapaxes(ops.split_axis(ops.matmul(x, weights(8, 8)), 2, [2, 4]), 1, 2)
    cache = ops.concatenate([past, heads], 2)
    scores = ops.matmul(heads, ops.swapaxes(cache, 2, 3)) / 2
    is_seen = ops.indices_along(scores, 3) <= ops.indices_along(scores, 2) + ops.length(past, 2)
    mixed = ops.matmul(ops.softmax(ops.where(is_seen, scores, -math.inf)), cache)
    return [x + ops.gelu(ops.merge_axes(ops.swapaxes(mixed, 1, 2), 2, 4)), cache]


def test_a_decoder_is_lowered_once_for_all_lengths():
    inputs = [positional.placeholder(shape, np.float32) for shape in ([1, None, 8], [1, 2, None, 4])]
    calls = [
        [normal(1, n, 8), normal(1, 2, past, 4)] for n, past in [(5, 0), (1, 5), (1, 6), (7, 7), (90, 300), (1, 0)]
    ]
    assert check_series(ng.Graph(inputs, transformer(*inputs)), calls) == 1


def test_an_image_network_is_lowered_once_for_all_sizes():
    x = positional.placeholder([None, 3, None, None], np.float32)
    y = ops.relu(ops.convolution(x, weights(4, 3, 3, 3), ops.window([3, 3], 2, padding=ops.Same()), FIRST, FIRST))
    y = y + ops.convolution(y, weights(4, 1, 3, 3), ops.window([3, 3], padding=1), FIRST, FIRST, 4)
    graph = ng.Graph([x], [ops.mean(ops.max_pool(y, ops.window([2, 2], 2), [2, 3]), [2, 3])])
    assert (
        check_series(graph, [[normal(n, 3, h, w)] for n, h, w in [(2, 8, 8), (1, 9, 30), (5, 31, 4), (3, 3, 3)]]) == 1
    )


def test_a_limit_holds_for_lengths_that_come_later():
    before = limits.set_limits(tensor=40_000)
    try:
        series(lambda x: ops.sum(x[:, None] * x, 1), *([(n,)] for n in (5, 100, 101, 7, 3000)))
    finally:
        limits.set_limits(**before)


@pytest.mark.parametrize("first", range(0, 120, 30))
def test_random_graphs(first):
    for seed in range(first, first + 30):
        # Where two nodes are wrong, either may complain.
        check_series(*random_case(seed), same_messages=False)
