import numpy as np
import pytest

import ngcore as ng
from ngcore import nn
from tests.ngcore.building import assert_close, normal
from tests.ngcore.nn.trying import C, F, K, N, T, applied


def tanh_cell(summed, c):
    return np.tanh(summed), c


def leaky_cell(summed, c):
    return np.maximum(summed, 0.1 * summed), c


def lstm_cell(summed, c):
    i, f, _, o = np.split(1 / (1 + np.exp(-summed)), 4)
    c = f * c + i * np.tanh(np.split(summed, 4)[2])
    return o * np.tanh(c), c


def states(cell, sequence, weights, h=(0, 0)):
    into, recurrent, bias = weights
    c, found = 0, []
    for x in sequence:
        h, c = cell(x.ravel() @ into.reshape(x.size, -1) + h @ recurrent + bias, c)
        found.append(h)
    return np.array(found)


KINDS = pytest.mark.parametrize(("kind", "cell"), [(nn.Recurrent, tanh_cell), (nn.LSTM, lstm_cell)])


@KINDS
def test_each_direction(kind, cell):
    x = normal(2, 5, 3)
    got_names, got, weights = applied(kind(K), [N, T, F], x)
    assert got_names == "NTK"
    assert_close(got, [states(cell, sequence, weights) for sequence in x])
    got_names, got, weights = applied(kind(2, direction="backward"), [F, T, N], x.T)
    assert got_names == "TNF"
    assert_close(got.swapaxes(0, 1), [states(cell, sequence[::-1], weights)[::-1] for sequence in x])


@KINDS
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(("join", "joined"), [("concatenate", np.hstack), ("sum", sum)])
def test_both_directions_keep_within_each_length(kind, cell, last, join, joined):
    x, counts, first = normal(3, 5, 3), [5, 2, 1], normal(3, 2)
    feeds = {"lengths": (ng.placeholder([N], "int32"), counts), "initial": (ng.placeholder([K, N]), first.T)}
    _, got, weights = applied(kind(K, direction="both", join=join, last=last), [N, T, F], x, **feeds)
    for n, count in enumerate(counts):
        ahead = states(cell, x[n, :count], weights[:3], first[n])
        back = states(cell, x[n, :count][::-1], weights[3:], first[n])
        every = np.pad(joined([ahead, back[::-1]]), [(0, 5 - count), (0, 0)])
        assert_close(got[n], joined([ahead[-1], back[-1]]) if last else every)


def test_any_activation_several_features_and_no_batch():
    layer, x = nn.Recurrent(2, activation=nn.LeakyReLU(0.1)), normal(5, 4, 3)
    _, got, weights = applied(layer, [T, C, F], x)
    assert_close(got, states(leaky_cell, x, weights))
    assert_close(applied(layer, [F, C, T], x.T)[1], got)


def test_an_lstm_starts_with_its_forget_gate_open():
    layer = nn.LSTM(2)
    layer(ng.placeholder([T, F]))
    assert layer.variables[-1].array.tolist() == [0, 0, 1, 1, 0, 0, 0, 0]


@pytest.mark.parametrize("stray", [-1, 4])
def test_a_length_lies_within_the_sequence_axis(stray):
    x, lengths = ng.placeholder([N, ng.axis("T", role=ng.Role.SEQUENCE), F]), ng.placeholder([N], "int32")
    with pytest.raises(ng.Error, match="1 of the lengths are negative, or longer"):
        ng.function([x, lengths], nn.LSTM(2)(x, lengths=lengths))(np.ones((3, 3, F.length)), [0, stray, 3])


REFUSED = {
    "no axes with the role SEQUENCE": lambda x: nn.LSTM(2)(ng.placeholder([N, F])),
    "not 'up'": lambda x: nn.LSTM(2, direction="up"),
    "not 'mean'": lambda x: nn.LSTM(2, join="mean"),
    "a size or one axis": lambda x: nn.LSTM([K, C])(x),
    "must be integers": lambda x: nn.LSTM(2)(x, lengths=ng.placeholder([N])),
    r"`lengths` has the axes \[T\]": lambda x: nn.LSTM(2)(x, lengths=ng.placeholder([T], "int64")),
    "axis 'F' has length 2 and length 3": lambda x: nn.LSTM(2)(x, initial=ng.placeholder([N, F])),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(message):
    with pytest.raises(ng.Error, match=message):
        REFUSED[message](ng.placeholder([N, T, F]))
