"""Shape, slicing, indexing and reduction operations against NumPy, with fixed lengths and with free ones."""

import numpy as np
import pytest

import ngcore as ng
from ngcore import ops, positional
from ngcore.ir.facts import MissingFact
from tests.ngcore.building import assert_close, normal, run

X = normal(4, 6, 5)
ROWS = np.int64([[5, 0], [1, 1], [-1, 2], [3, 4]])

LIKE_NUMPY = {
    "reshape": (lambda x: ops.reshape(x, [ops.length(x, 0), -1, 3]), X.reshape(4, -1, 3)),
    "as_matrix": (lambda x: ops.as_matrix(x, -1), X.reshape(24, 5)),
    "moveaxis": (lambda x: ops.moveaxis(x, 0, -1), np.moveaxis(X, 0, -1)),
    "tile": (lambda x: ops.tile(x, [2, 1, 3]), np.tile(X, [2, 1, 3])),
    "stack": (lambda x: ops.stack([x, -x], -2), np.stack([X, -X], -2)),
    "steps": (lambda x: x[::-1, 1:-1:2, 7:0:-2], X[::-1, 1:-1:2, 7:0:-2]),
    "mixed index": (lambda x: x[None, -1, ..., 2, None], X[None, -1, ..., 2, None]),
    "empty slice": (lambda x: x[3:1], X[3:1]),
    "split": (lambda x: ops.split(x, [1, 5], 1)[1], X[:, 1:]),
    "crop and pad": (
        lambda x: ops.pad(x, [-1, 2], [1, -3], fill=7, axes=[0, 2]),
        np.pad(X[1:, :, :2], [(0, 1), (0, 0), (2, 0)], constant_values=7),
    ),
    "reflect": (lambda x: ops.pad(x, [2], [3], "reflect", axes=[1]), np.pad(X, [(0, 0), (2, 3), (0, 0)], "reflect")),
    "take": (lambda x: ops.take(x, ops.constant(ROWS), 1), X[:, ROWS]),
    "batched take": (
        lambda x: ops.take(x, ops.constant(ROWS), 1, batch_axes=1),
        np.stack([X[i, ROWS[i]] for i in range(4)]),
    ),
    "gather_nd": (lambda x: ops.gather_nd(x, ops.constant([[3, 5], [0, 1]])), X[[3, 0], [5, 1]]),
    "band": (lambda x: ops.band(x, -1, 2), np.triu(np.tril(X, 2), -1)),
    "compress": (lambda x: ops.compress(x, x[0, :, 0] > 0, 1), X[:, X[0, :, 0] > 0]),
    "mean": (lambda x: ops.mean(x, [0, -1], keepdims=True), X.mean((0, 2), keepdims=True)),
    "no axes": (lambda x: ops.sum(x, []), X),
    "logsumexp": (lambda x: ops.logsumexp(x, 1), np.log(np.exp(X).sum(1))),
    "norm": (lambda x: ops.norm(x, 2), np.linalg.norm(X, axis=2)),
    "exclusive reverse": (
        lambda x: ops.accumulate(x, 1, exclusive=True, reverse=True),
        X.sum(1, keepdims=True) - X.cumsum(1),
    ),
    "top_k": (lambda x: ops.top_k(x, 2, 1)[0], -np.sort(-X, 1)[:, :2]),
    "vector product": (lambda x: ops.matmul(x[0, :, 0], x), X[0, :, 0] @ X),
    "einsum": (lambda x: ops.einsum("...ij,...kj,bim->bmk", x[0], x[1], x), np.einsum("ij,kj,bim->bmk", X[0], X[1], X)),
    "einsum diagonal": (lambda x: ops.einsum("iji", x[:, :, :4]), np.einsum("iji", X[:, :, :4])),
    "shuffle": (lambda x: ops.shuffle_channels(x, 2, 1), X[:, [0, 3, 1, 4, 2, 5]]),
}


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("name", LIKE_NUMPY)
def test_like_numpy(name, free, backend):
    function, want = LIKE_NUMPY[name]
    assert_close(run(function, X, backend=backend, free=free), want)


REFUSED = {
    r"cannot reshape \[4, 6, 5\] to \[7, -1\]": lambda x: ops.reshape(x, [7, -1]),
    "do not broadcast": lambda x: x + x[:, :2],
    "cannot join": lambda x: ops.concatenate([x, x[1:]], 1),
    "add up to 4, but the axis has length 6": lambda x: ops.split(x, 4, 1)[0],
    "cannot squeeze axis 1": lambda x: ops.squeeze(x, 1),
    "index 6 is out of range for an axis of length 6": lambda x: x[:, 6],
    "k is 7, but only 5 elements": lambda x: ops.top_k(x, 7),
    "inner dimensions are 5 and 6": lambda x: ops.matmul(x, x),
    "axis 3 is out of range": lambda x: ops.sum(x, 3),
}


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("message", REFUSED)
def test_misfits_are_refused(message, free, backend):
    with pytest.raises(ng.Error, match=message):
        run(REFUSED[message], X, backend=backend, free=free)


def test_ties_go_to_the_lower_index():
    x = np.uint8([3, 9, 3, 9, 0])
    first, last, best = run(lambda x: [ops.argmax(x), ops.argmax(x, last=True), ops.top_k(x, 4)[1]], x)
    assert (first, last, best.tolist()) == (1, 3, [1, 3, 0, 2])


def test_empty_reductions_give_their_identities():
    got = run(
        lambda x: [f(x, 0) for f in (ops.sum, ops.prod, ops.max, ops.min, ops.logsumexp)], np.zeros(0, np.float32)
    )
    assert [float(value) for value in got] == [0, 1, -np.inf, np.inf, -np.inf]


def test_integer_mean_rounds_towards_zero():
    assert run(lambda x: ops.mean(x, 1), np.int32([[1, 2], [-1, -2]])).tolist() == [1, -1]


def test_scatter_counts_repeated_indices():
    got = run(
        lambda x: ops.scatter(x, [ops.constant([1, 1, -1])], ops.constant([1, 2, 4]), "add"), np.zeros(3, np.int64)
    )
    assert got.tolist() == [0, 3, 4]


def test_lengths_survive_shape_arithmetic_when_only_the_batch_is_free():
    x = positional.placeholder([None, 8, 3, 3])
    shape = ops.shape_of(x)
    flat = ops.reshape(x, ops.concatenate([shape[:1], ops.constant([-1])]))
    assert flat.shape == (x.shape[0], 72)
    assert ops.known(shape[1]) == 8
    with pytest.raises(MissingFact):
        ops.known(shape[0])


def test_two_free_lengths_are_not_taken_for_equal_when_they_broadcast():
    def build(a, b):
        return ops.shape_of(ops.reshape(a + b, [ops.length(a, 0), -1]))

    a, b = positional.placeholder([None, 2]), positional.placeholder([None, 2])
    (shape,) = ng.compile(ng.Graph([a, b], [build(a, b)]))(normal(1, 2), normal(3, 2))
    assert shape.tolist() == [1, 6]


def test_lengths_that_depend_on_data_are_checked_as_the_graph_runs(backend):
    with pytest.raises(ng.Error, match=r"the shapes \[2\] and \[3\] do not broadcast"):
        run(lambda x: ops.compress(x, x > 0) + x, np.float32([1, -1, 2]), backend=backend)


def test_a_fed_length_may_be_minus_one(backend):
    def build(a, b, k):
        return ops.broadcast_to(ops.reshape(a, (shape := ops.int_vector([k, 6]))), ops.shape_of(ops.reshape(b, shape)))

    assert run(build, normal(6), normal(24), -1, backend=backend).shape == (4, 6)
