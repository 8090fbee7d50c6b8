"""Recurrent layers against loops written out plainly, one sequence at a time."""

import numpy as np
import pytest

from ngcore import ops
from tests.ngcore.building import assert_close, native_steps, normal, run

H, X, LENGTHS = 3, normal(5, 4, 2), np.int64([5, 2, 0, 1])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def weights(gates, state=H, **others):
    return ops.CellWeights(
        normal(2, gates * H), normal(state, gates * H, seed=1), normal(gates * H), normal(gates * H, seed=1), **others
    )


def plain(x, state, w):
    return [np.tanh(np.clip(x @ w.input + state[0] @ w.state + w.input_bias + w.state_bias, -1, 1))]


def gru(reset_after):
    def step(x, state, w):
        (h,), (xr, xu, xc) = state, np.split(x @ w.input + w.input_bias, 3)
        hr, hu, hc = np.split(h @ w.state + w.state_bias, 3)
        r, u = sigmoid(xr + hr), sigmoid(xu + hu)
        recalled = r * hc if reset_after else (r * h) @ w.state[:, 2 * H :] + w.state_bias[2 * H :]
        return [u * h + (1 - u) * np.tanh(xc + recalled)]

    return step


def lstm(x, state, w):
    h, c = state
    i, o, f, g = np.split(x @ w.input + h @ w.state + w.input_bias + w.state_bias, 4)
    c = np.clip(sigmoid(f + 1 + w.peepholes[1] * c) * c + sigmoid(i + w.peepholes[0] * c) * np.tanh(g), -0.8, 0.8)
    return [np.clip((sigmoid(o + w.peepholes[2] * c) * np.tanh(c)) @ w.projection, -0.3, 0.3), c]


LAYERS = {
    "plain": (ops.PlainCell(clip=1), weights(1), plain, [H]),
    "gru": (ops.GRUCell("ruc"), weights(3), gru(False), [H]),
    "gru, reset after": (ops.GRUCell("ruc", reset_after=True), weights(3), gru(True), [H]),
    "lstm": (
        ops.LSTMCell("iofc", forget_bias=1, cell_clip=0.8, projection_clip=0.3),
        weights(4, 2, peepholes=normal(3, H), projection=normal(H, 2)),
        lstm,
        [2, H],
    ),
}


def constants(w):
    return ops.CellWeights(*(None if each is None else ops.constant(each) for each in w))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("name", LAYERS)
def test_layers_on_sequences_of_different_lengths(name, reverse, backend):
    cell, w, step, sizes = LAYERS[name]
    initial = [normal(4, size, seed=2 + i) for i, size in enumerate(sizes)]
    outputs, final = np.zeros((5, 4, sizes[0])), [each.copy() for each in initial]
    for n, length in enumerate(LENGTHS):
        state = [each[n] for each in initial]
        for t in range(length)[:: -1 if reverse else 1]:
            state = step(X[t, n], state, w)
            outputs[t, n] = state[0]
        for last, each in zip(final, state, strict=True):
            last[n] = each

    def build(x, lengths, *initial):
        return ops.recurrent(x, cell, constants(w), initial, ops.sequence_mask(lengths, ops.length(x, 0)), reverse)

    for got, want in zip(run(build, X, LENGTHS, *initial, backend=backend, free=True), [outputs, *final], strict=True):
        assert_close(got, want)


def test_the_inputs_product_is_made_once_before_the_loop():
    steps = native_steps(lambda x: ops.recurrent(x, ops.LSTMCell(), constants(weights(4)))[0], X)
    assert steps[0] == "dense(inner=2, bias)"
    assert steps[1].startswith("scan(5 × dense(inner=3, bias, residual); formula(")
