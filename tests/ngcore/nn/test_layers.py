"""Dense layers, activations, containers and what all layers share."""

import copy
import math
from dataclasses import dataclass

import numpy as np
import pytest

import ngcore as ng
from ngcore import nn
from tests.ngcore.building import assert_close, normal
from tests.ngcore.nn.trying import C, F, H, K, N, T, W, applied, names


@pytest.mark.parametrize(
    ("layer", "axes", "shape", "equation"),
    [
        (nn.Linear(7), [N, F], (2, 3), "NF,Fo->No F"),
        (nn.Linear(F), [F, N], (3, 2), "FN,Fo->No F"),
        (nn.Linear(7), [C, T, H, N], (4, 3, 5, 2), "CTHN,CHo->TNo C"),
        (nn.Linear(7), [N, H, W], (2, 5, 6), "NHW,HWo->No C"),
        (nn.Linear([K, C]), [N, F], (2, 3), "NF,FKC->NKC KC"),
        (nn.Linear([]), [N, F], (2, 3), "NF,F->N "),
        (nn.Linear(K, over=C), [N, C, H], (2, 4, 5), "NCH,CK->NHK K"),
        (nn.Linear(7, over=H), [N, C, H], (2, 4, 5), "NCH,Ho->NCo H"),
    ],
)
def test_linear_sums_over_the_features(layer, axes, shape, equation):
    equation, new = equation.split(" ")
    got_names, got, (w,) = applied(layer, axes, x := normal(*shape))
    assert_close(got, np.einsum(equation, x, w))
    assert got_names == equation.split(">")[1].replace("o", new)


def test_affine_adds_its_bias_before_the_activation():
    _, got, (w, b) = applied(nn.Affine([K, C], activation=ng.tanh), [N, F], x := normal(2, 3))
    assert_close(got, np.tanh(np.einsum("nf,fkc->nkc", x, w) + b))


def test_bias_runs_along_the_channels_unless_told_otherwise():
    x = normal(2, 4, 5)
    _, got, (b,) = applied(nn.Bias(), [N, C, H], x)
    assert_close(got, x + b[:, None])
    _, got, (b,) = applied(nn.Bias([H, C]), [N, C, H], x)
    assert_close(got, x + b.T)


def test_embedding_looks_rows_up():
    ids = np.array([[0, 4, 4], [2, 1, 0]])
    got_names, got, (table,) = applied(nn.Embedding(5, K), [N, T], ids)
    assert got_names == "NTK"
    assert_close(got, [[table[i] for i in row] for row in ids])
    with pytest.raises(ng.Error, match="embedding: index 5 is out of range"):
        applied(nn.Embedding(5, 2), [N, T], ids + 1)


@pytest.mark.parametrize(
    ("activation", "expected"),
    [
        (nn.ReLU(), [0, 0.5, 3]),
        (nn.ReLU(cap=2), [0, 0.5, 2]),
        (nn.LeakyReLU(0.2), [-0.2, 0.5, 3]),
        (nn.ELU(2), [2 / math.e - 2, 0.5, 3]),
        (nn.GELU(), [-0.158655, 0.345731, 2.995950]),
        (nn.Sigmoid(), [0.268941, 0.622459, 0.952574]),
        (nn.Tanh(), [-0.761594, 0.462117, 0.995055]),
        (nn.Softmax(), [0.016645, 0.074596, 0.908760]),
        (nn.Softmax(N), [1, 1, 1]),
    ],
)
def test_activations(activation, expected):
    assert_close(applied(activation, [N, F], np.float32([[-1, 0.5, 3]]))[1], [expected])


def test_branches_are_concatenated_along_the_channels():
    layer = nn.Parallel(nn.Linear(2), lambda x: x, nn.Linear(1))
    got_names, got, (first, second) = applied(layer, [F, N], x := normal(3, 4))
    assert got_names == "NF"
    assert_close(got, np.hstack([x.T @ first, x.T, x.T @ second]))


def test_a_summed_branch_is_repeated_along_the_axes_that_it_lacks():
    got_names, got, (v, a) = applied(nn.Parallel(nn.Linear([]), nn.Linear(K), join="sum"), [N, F], x := normal(2, 3))
    assert got_names == "NK"
    assert_close(got, (x @ v)[:, None] + x @ a)


def test_residual_adds_its_input_or_its_shortcut():
    x = normal(2, 3)
    _, got, (up, down) = applied(nn.Residual(nn.Linear(5), ng.relu, nn.Linear(3)), [N, F], x)
    assert_close(got, x + np.maximum(x @ up, 0) @ down)
    _, got, (body, shortcut) = applied(nn.Residual(nn.Linear(K), shortcut=nn.Linear(K)), [N, F], x)
    assert_close(got, x @ body + x @ shortcut)


@pytest.mark.parametrize(
    ("output", "letters", "shape"),
    [(None, "NC", (20,)), (20, "NC", (20,)), ([K, ng.axis("R")], "NKR", (2, 10)), ([H, C], "NHC", (5, 4))],
)
def test_reshape_keeps_the_batch_wherever_it_is(output, letters, shape):
    got_names, got, _ = applied(nn.Reshape(output), [C, N, H], x := normal(4, 3, 5))
    assert got_names == letters
    assert_close(got, [x[:, n].reshape(shape) for n in range(3)])


def test_a_second_use_shares_the_weights_in_any_order():
    layer, first, second = nn.Affine(2), ng.placeholder([N, C, H]), ng.placeholder([H, C, N])
    assert layer.variables == []
    one, other = ng.function([first, second], [layer(first), layer(second)])(x := normal(3, 4, 5), x.T)
    assert_close(other, one)
    assert len(layer.variables) == 2


@dataclass
class GatedUnit(nn.Layer):
    size: int

    def __post_init__(self):
        self.value, self.gate = nn.Linear(self.size), nn.Linear(self.size)

    def forward(self, x):
        return self.value(x) * ng.sigmoid(self.gate(x)) * self.variable("gain", 1)


def test_names_follow_the_structure_and_not_what_was_built_before():
    for _ in range(2):
        network = nn.Sequential(GatedUnit(4), nn.Bias(name="shift"), nn.Bias(), name="net")
        network(ng.placeholder([N, F]))
        assert [each.name for each in network.variables] == [
            "net/gated_unit/linear/weights",
            "net/gated_unit/linear_1/weights",
            "net/gated_unit/gain",
            "net/shift/bias",
            "net/bias/bias",
        ]


def test_a_deep_copy_has_weights_of_its_own():
    x, online = ng.placeholder([N, F]), nn.Sequential(nn.Linear([], init=1))
    y = online(x)
    target = copy.deepcopy(online)
    online.variables[0].array = 2
    assert [each.item() for each in ng.function([x], [y, target(x)])([[1, 2, 3]])] == [12, 6]


def test_weights_take_the_dtype_of_the_input():
    y = nn.Sequential(nn.Convolution(2, 3), nn.BatchNorm(), nn.LSTM(2))(ng.placeholder([N, T, C], "float64"))
    assert names(y) == "NTC"
    assert {each.dtype.name for each in ng.variables(y)} == {"float64"}


def used_twice(layer, *axes):
    layer(ng.placeholder([N, F]))
    layer(ng.placeholder(axes))


REFUSED = {
    "'relu' is neither a layer nor a function": lambda x: nn.Affine(2, activation="relu")(x),
    "'tanh' is neither a layer nor a function": lambda x: nn.Recurrent(2, activation="tanh"),
    "Tanh is a class": lambda x: nn.Affine(2, activation=nn.Tanh)(x),
    "Glorot is a class": lambda x: nn.Affine(2, init=nn.Glorot)(x),
    "count must be an integer of at least 1": lambda x: nn.Embedding(0, 2),
    "epsilon must be a number of at least 0": lambda x: nn.BatchNorm(epsilon=-1),
    "a loss takes tensors with named axes, not ndarray": lambda x: nn.squared_error(x, np.zeros(2)),
    "linear: axis 'F' has length 3 and length 9": lambda x: used_twice(nn.Linear(2), N, ng.axis("F", 9)),
    r"its first call created <linear/weights.*K=2": lambda x: used_twice(nn.Linear(2), N, K),
    r"weights along \[B\]": lambda x: nn.Linear(2)(ng.placeholder([ng.axis("B"), F])),
    "weights cannot be int64": lambda x: nn.Linear(2)(ng.cast(x, "int64")),
    r"result has the axes \[K=2\]": lambda x: nn.Residual(nn.Linear([F, K]))(x),
    "size must be positive": lambda x: nn.Linear(0)(x),
    "a size, an axis or a list of axes": lambda x: nn.Linear("K")(x),
    "that the layer keeps": lambda x: nn.Linear(ng.axis("N", 2))(x),
    "takes a tensor with named axes, not ndarray": lambda x: nn.Linear(2)(np.ones((2, 3))),
    "ReLU is a class": lambda x: nn.Sequential(nn.ReLU),
    "unpack the list": lambda x: nn.Sequential([nn.ReLU()]),
    "sequential/residual: axis 'F' has length 1 and length 3": lambda x: nn.Sequential(nn.Residual(nn.Linear(1)))(x),
    r"the shortcut has the axes \[F=3\]": lambda x: nn.Residual(nn.Linear(K))(x),
    r"a branch has the axes \[C=4\]": lambda x: nn.Parallel(nn.Linear(K), nn.Linear(C), join="sum")(x),
    r"branches have the axes \[N, K=2\] and \[N, C=4\]": lambda x: nn.Parallel(nn.Linear(K), nn.Linear(C))(x),
    "which axis to join": lambda x: nn.Parallel(nn.Linear([K, F]))(x),
    "at least one branch": lambda x: nn.Parallel(),
    "not 'add'": lambda x: nn.Parallel(ng.relu, join="add"),
    r"\[F=3\] cannot be reshaped to \[K=2, R\]": lambda x: nn.Reshape([K, ng.axis("R")])(x),
    "no channel axis for softmax": lambda x: nn.Softmax()(ng.placeholder([N, H])),
    "share no axis": lambda x: nn.linear(x, ng.variable(0, [C, K])),
    r"the bias has the axes \[C=4\]": lambda x: nn.linear(x, ng.variable(0, [F, K]), ng.variable(0, [C])),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(message):
    with pytest.raises(ng.Error, match=message):
        REFUSED[message](ng.placeholder([N, F]))
