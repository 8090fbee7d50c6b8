"""RNN, GRU and LSTM, against their specification's equations written out as loops."""

import numpy as np
import pytest

import ngimport
from tests.frontends.onnx.builders import assert_close, floats, noise, run

X, LENGTHS = noise(4, 3, 2), np.int32([4, 2, 1])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def weights(gates, directions=2):
    rows = 5 * gates
    return [noise(directions, *shape, seed=i + 1) / 2 for i, shape in enumerate([(rows, 2), (rows, 5), (2 * rows,)])]


def both_ways(step, *initial):
    """Y and the last states, from `step(direction, x, *state)` on one sample at a time."""
    y, final = np.zeros((4, 2, 3, 5)), np.array(initial)
    for direction in range(2):
        for sample, length in enumerate(LENGTHS):
            for time in range(length)[:: -1 if direction else 1]:
                final[:, direction, sample] = step(direction, X[time, sample], *final[:, direction, sample])
                y[time, direction, sample] = final[0, direction, sample]
    return y, *final


@pytest.mark.parametrize("coupled", [0, 1])
def test_lstm_with_peepholes_lengths_and_clipping(coupled):
    (w, r, b), p, initial = weights(4), noise(2, 15, seed=7), [noise(2, 3, 5, seed=seed) for seed in (8, 9)]

    def step(d, x, h, c):
        (i, o, f, g), (pi, po, pf) = np.split(w[d] @ x + r[d] @ h + b[d, :20] + b[d, 20:], 4), np.split(p[d], 3)
        i, f = sigmoid(np.clip(i + pi * c, -1, 1)), sigmoid(np.clip(f + pf * c, -1, 1))
        c = (1 - i if coupled else f) * c + i * np.tanh(np.clip(g, -1, 1))
        return sigmoid(np.clip(o + po * c, -1, 1)) * np.tanh(c), c

    options = {"direction": "bidirectional", "clip": 1.0, "input_forget": coupled}
    results = run("LSTM", X, w, r, b, LENGTHS, *initial, p, outputs=3, **options)
    for actual, expected in zip(results, both_ways(step, *initial), strict=True):
        assert_close(actual, expected)


@pytest.mark.parametrize("linear_first", [0, 1])
def test_gru_with_the_batch_first(linear_first):
    (w, r, b), initial = weights(3), noise(2, 3, 5, seed=8)

    def step(d, x, h):
        (xz, xr, xh), (hz, hr, hh) = np.split(w[d] @ x + b[d, :15], 3), np.split(r[d] @ h + b[d, 15:], 3)
        z, reset = sigmoid(xz + hz), sigmoid(xr + hr)
        recalled = reset * hh if linear_first else r[d, 10:] @ (reset * h) + b[d, 25:]
        return [(1 - z) * np.tanh(xh + recalled) + z * h]

    options = {"direction": "bidirectional", "layout": 1, "linear_before_reset": linear_first}
    y, h = run("GRU", X.swapaxes(0, 1), w, r, b, LENGTHS, initial.swapaxes(0, 1), outputs=2, **options)
    expected_y, expected_h = both_ways(step, initial)
    assert_close(y, expected_y.transpose(2, 0, 1, 3))
    assert_close(h, expected_h.swapaxes(0, 1))


def test_only_the_activations_that_take_an_alpha_use_one_up():
    ones = np.ones((2, 1, 1), np.float32)
    options = {"activations": ["Relu", "Affine"], "activation_alpha": [3.0], "activation_beta": [1.0]}
    assert run("RNN", floats([[[2]]]), ones, ones, direction="bidirectional", **options).ravel().tolist() == [2, 7]


def test_an_empty_sequence_ends_in_zeros():
    _, h = run("RNN", X, *weights(1, 1), np.int32([4, 0, 1]), noise(1, 3, 5), outputs=2)
    assert h.any(-1).tolist() == [[True, False, True]]


@pytest.mark.parametrize(
    ("lengths", "options", "complaint"),
    [
        ([5, 1, 1], {}, "a sequence has length 5, and X has 4"),
        ([-1, 1, 1], {}, "a sequence has length -1"),
        ([1, 1], {}, "sequence_lens has length 2, and 3 is expected"),
        ([1, 1, 1], {"hidden_size": 4}, "axis 1 of W has length 5, and 4"),
        ([1, 1, 1], {"direction": "bidirectional"}, "axis 0 of W has length 1, and 2"),
        ([1, 1, 1], {"activations": ["Swish"]}, "'Swish' is not one of"),
        ([1, 1, 1], {"activations": ["ScaledTanh"]}, "needs an alpha and a beta"),
    ],
)
def test_bad_layers(lengths, options, complaint):
    with pytest.raises(ngimport.Error, match=rf"\(RNN\).*{complaint}"):
        run("RNN", X, *weights(1, 1), np.int32(lengths), **options)
