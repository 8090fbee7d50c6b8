"""What a sequence is padded with reaches no derivative. The same batch padded with zeros gives the expected ones."""

import numpy as np
import pytest

import ngcore as ng
from ngcore import ops
from ngcore.ops.recurrence import CellWeights, GRUCell, LSTMCell, recurrent
from tests.ngcore.building import normal, run

MASK = np.arange(4)[:, None] < [4, 2, 1]


def layer(cell, gates):
    def recur(x, w, u):
        return recurrent(x, cell, CellWeights(w[:, : 2 * gates], u[:, : 2 * gates]), mask=ops.constant(MASK))[0]

    return recur


def spelt_out(x, w, u):
    """As Keras and TensorFlow write one."""

    def step(h, row, is_real):
        reset, drive = ops.split(ops.matmul(row, w[:, :4]), 2, -1)
        new = ops.tanh(drive + ops.matmul(ops.sigmoid(reset) * h, u[:, :2]))
        return [ops.where(is_real[:, None], new, h)]

    return ops.scan(step, [ops.full([3, 2], 0.5, x.dtype)], [x, ops.constant(MASK)])[0]


@pytest.mark.parametrize("filler", [np.nan, np.inf])
@pytest.mark.parametrize("recur", [layer(LSTMCell(), 4), layer(GRUCell(), 3), spelt_out], ids=["lstm", "gru", "loop"])
def test_padding_reaches_no_weight_of_the_loop_or_before_it(backend, recur, filler):
    def slopes(x, before, w, u):
        y = recur(ops.softmax(ops.tanh(ops.matmul(x, before))), w, u)
        return ng.deriv(ops.sum(y * y), [x, before, w, u])

    x, weights = normal(4, 3, 5), [normal(5, 5), normal(5, 8), normal(2, 8)]
    expected = run(slopes, np.where(MASK[..., None], x, 0), *weights)
    found = run(slopes, np.where(MASK[..., None], x, filler).astype("f"), *weights, backend=backend)
    for got, want in zip(found, expected, strict=True):
        assert np.isfinite(want).all() and want.any()
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-6)


def test_a_nan_in_a_real_step_still_shows():
    x = normal(4, 3, 5)
    x[0, 0, 0] = np.nan
    slope = run(lambda x, w, u: ng.deriv(ops.sum(spelt_out(x, w, u)), w), x, normal(5, 8), normal(2, 8))
    assert np.isnan(slope).any()
