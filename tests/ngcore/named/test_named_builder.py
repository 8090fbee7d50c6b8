import numpy as np
import pytest

import ngcore as ng
from ngcore import positional
from tests.ngcore.building import assert_close, normal

N = ng.axis("N", role=ng.Role.BATCH)
C = ng.axis("C", 3, ng.Role.CHANNEL)
H = ng.axis("H", 4, ng.Role.HEIGHT)
W = ng.axis("W", 5, ng.Role.WIDTH)
K = ng.axis("K", 2)
R, S = ng.axis("R", 2, ng.Role.HEIGHT), ng.axis("S", 1, ng.Role.WIDTH)
X, WEIGHTS, FILTER = normal(2, 3, 4, 5), normal(2, 5, 3), normal(1, 2, 3, 2)
weights, filter = ng.constant(WEIGHTS, [K, W, C]), ng.constant(FILTER, [S, K, C, R])
CONVOLVED = sum(np.einsum("nchw,kc->nkhw", X[:, :, r : r + 3], FILTER[0, :, :, r]) for r in range(2))
SPREAD = np.einsum("nchw,kcr->nkhrw", X, FILTER[0]).reshape(2, 2, 8, 5)

# For each case: how to build it from x[N, C, H, W], the names of the result's axes, and its value.
CASES = {
    "operands line up by name": (lambda x: x - ng.axes_with_order(x, ["W", "H", "C", "N"]) * 2, "N C H W", -X),
    "other axes are added": (lambda x: x[0, :, 0] * weights, "C W K", X[0, :, 0, :, None] * WEIGHTS.T),
    "scalars": (lambda x: 1 / (2 + abs(x) ** 2), "N C H W", 1 / (2 + X**2)),
    "comparisons": (lambda x: ng.where((x > 0) & ~(x >= 1), x, 9.0), "N C H W", np.where((X > 0) & (X < 1), X, 9)),
    "equality": (lambda x: ng.cast(x == ng.max(x, C), np.float32), "N C H W", 1.0 * (X.max(1, keepdims=True) == X)),
    "steps": (lambda x: x[:, ::-2, 1, 1::3], "N C W", X[:, ::-2, 1, 1::3]),
    "index by axis": (lambda x: x[{W: 0, ng.Role.CHANNEL: slice(1, None)}], "N C H", X[:, 1:, :, 0]),
    "tensor_slice": (lambda x: ng.tensor_slice(x, [0, 1, slice(2), slice(None)], [K, W]), "K W", X[0, 1, :2]),
    "slice_along_axis": (lambda x: ng.slice_along_axis(x, H, -1), "N C W", X[:, :, -1]),
    "expand_dims": (lambda x: ng.expand_dims(x[0], K, 1), "C K H W", np.stack([X[0]] * 2, 1)),
    "squeeze": (lambda x: ng.squeeze(x[:, :1, :1]), "N W", X[:, 0, 0]),
    "cast_axes": (
        lambda x: ng.cast_axes(positional.reshape(x.value, [-1, 3, 5])[:2], [K, C, W]),
        "K C W",
        X.reshape(-1, 3, 5)[:2],
    ),
    "broadcast to a free axis": (
        lambda x: ng.broadcast(weights, [C, N, K, W]),
        "C N K W",
        np.stack([WEIGHTS.transpose(2, 0, 1)] * 2, 1),
    ),
    "broadcast like a tensor": (lambda x: ng.broadcast(ng.constant(1.0), x[1:]), "N C H W", np.ones((1, 3, 4, 5))),
    "filled constant": (lambda x: ng.constant(7.0, [N, K]), "N K", np.full((2, 2), 7)),
    "concatenate": (
        lambda x: ng.concatenate([x[0, 0], ng.axes_with_order(x[1, 0], [W, H])], W),
        "H W",
        np.hstack(X[:, 0]),
    ),
    "flatten_at": (lambda x: ng.flatten_at(x, 2), "N*C H*W", X.reshape(6, 20)),
    "unflatten": (lambda x: ng.unflatten(ng.relu(ng.flatten_at(ng.flatten_at(x, 2), 0))), "N C H W", np.maximum(X, 0)),
    "unflatten into": (lambda x: ng.unflatten(x, H, [K, R]), "N C K R W", X.reshape(2, 3, 2, 2, 5)),
    "dot": (lambda x: ng.dot(x, weights), "N H K", np.einsum("nchw,kwc->nhk", X, WEIGHTS)),
    "dot over some": (lambda x: ng.dot(x, weights, over=C), "N H W K", np.einsum("nchw,kwc->nhwk", X, WEIGHTS)),
    "reduce over": (lambda x: ng.sum(x, [W, "C"]), "N H", X.sum((1, 3))),
    "reduce to": (lambda x: ng.min(x, keep=[W, N]), "W N", X.min((1, 2)).T),
    "reduce all": (ng.mean, "", X.mean()),
    "a kept axis keeps its name": (lambda x: x - ng.mean(x, H, keepdims=True), "N C H W", X - X.mean(2, keepdims=True)),
    "argmax": (lambda x: ng.argmax(x, C), "N H W", X.argmax(1)),
    "softmax": (lambda x: ng.softmax(x, H), "N C H W", np.exp(X) / np.exp(X).sum(2, keepdims=True)),
    "convolution": (lambda x: ng.convolution(x, filter), "N K H W", CONVOLVED),
    "convolution in another order": (
        lambda x: ng.convolution(ng.axes_with_order(x[0], [W, C, H]), filter, stride={W: 2}),
        "W K H",
        CONVOLVED[0, :, :, ::2].transpose(2, 0, 1),
    ),
    "transposed convolution": (
        lambda x: ng.convolution_transpose(x, filter, stride={H: 2}, padding="same"),
        "N K H W",
        SPREAD,
    ),
    "max_pool": (lambda x: ng.max_pool(x, {H: 2}), "N C H W", np.maximum(X[:, :, ::2], X[:, :, 1::2])),
    "across channels": (lambda x: ng.average_pool(x, {C: 2}, stride=1), "N C H W", (X[:, :2] + X[:, 1:]) / 2),
    "counted padding": (
        lambda x: ng.average_pool(x, {W: 6}, padding=(1, 0), count_padding=True),
        "N C H W",
        X.sum(3, keepdims=True) / 6,
    ),
    "lp_pool": (lambda x: ng.lp_pool(x, {H: 4}), "N C H W", np.linalg.norm(X, axis=2, keepdims=True)),
}


@pytest.mark.parametrize("name", CASES)
def test_builds(name, backend):
    build, names, want = CASES[name]
    x = ng.placeholder([N, C, H, W])
    y = build(x)
    assert [axis.name for axis in y.axes] == names.split()
    assert_close(ng.compile(ng.Graph([x], [y]), backend)(X)[0], want)


REFUSED = {
    "has no axes named 'Hight'": lambda x: x.axis("Hight"),
    "has no axes with the role DEPTH": lambda x: x.axis(ng.Role.DEPTH),
    "axis 'H' has length 4 and length 2": lambda x: x + x[:, :, :2],
    "an operand has no axis names": lambda x: np.ones(5) + x,
    "need distinct names": lambda x: ng.cast_axes(x, [N, C, H, ng.axis("H", 5)]),
    "do not fit": lambda x: ng.cast_axes(x, [N, C, W, H]),
    "which lacks": lambda x: ng.broadcast(x, [N, C]),
    "already has an axis named 'C'": lambda x: ng.expand_dims(x, C),
    "not both": lambda x: ng.sum(x, C, keep=H),
    "was not made by `flatten_at`": lambda x: ng.unflatten(ng.flatten_at(x, 2)[:, :3], "H*W"),
    "cannot convolve": lambda x: ng.convolution(x, weights[0]),
    "does not slide along": lambda x: ng.max_pool(x, {H: 2}, stride={W: 2}),
    "not among the graph's inputs": lambda x: ng.Graph([], [x + 1]),
    "no input sets the length of axis T": lambda x: ng.compile(ng.Graph([x], [ng.expand_dims(x, ng.axis("T"))])),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refuses(message):
    with pytest.raises(ng.Error, match=message):
        REFUSED[message](ng.placeholder([N, C, H, W]))


def test_axes_are_found_by_name_or_role():
    x = ng.placeholder([N, C, H, W], name="x")
    assert (x.axis("H"), x.axis(ng.Role.CHANNEL), x.axis(W), x.name) == (H, C, W, "x")


def test_a_free_axis_has_one_length_in_all_inputs():
    a, b = ng.placeholder([N], name="a"), ng.placeholder([N], name="b")
    with pytest.raises(ng.Error, match="input 'b': axis N has length 1 here and 3 before"):
        ng.compile(ng.Graph([a, b], [a + b]))([1, 2, 3], [1])


def test_both_builders_make_the_same_nodes():
    named, plain = ng.placeholder([H, W]), positional.placeholder([4, 5])
    graphs = (
        ng.Graph([named], [ng.sum(ng.axes_with_order(named, [W, H]) * 2, H)]),
        ng.Graph([plain], [positional.sum(positional.transpose(plain) * 2, 1)]),
    )
    first, second = ([(node.primitive, node.attributes) for node in graph.nodes if node.inputs] for graph in graphs)
    assert first == second


def test_a_constant_does_not_follow_its_array():
    array = np.ones(2, np.float32)
    function = ng.compile(ng.Graph([], [ng.constant(array, [K])]))
    array[:] = 5
    assert function()[0].tolist() == [1, 1]


def test_a_value_has_no_truth():
    with pytest.raises(TypeError, match="as a Python bool"):
        bool(ng.placeholder([K]) > 0)
