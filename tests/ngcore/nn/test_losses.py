"""The losses and their derivatives. The figures are those of PyTorch 2.13's `torch.nn.functional`, in float64."""

import numpy as np
import pytest

import ngcore as ng
from ngcore import nn

N, K = ng.axis("N", role=ng.Role.BATCH), ng.axis("K", 3)
LOGITS = np.array([[1, 2, 3], [1000, -1000, 0], [0.5, 0.5, -1]])
WEIGHTS = np.array([[0.2, 0.3, 0.5], [0, 0.5, 0.5], [1, 0, 0]])


def losses_and_gradient(loss, labels, given, backend="native", axes=(N, K)):
    logits = ng.placeholder(axes)
    losses = loss(logits, labels)
    return ng.function([logits, labels], [losses, ng.deriv(ng.sum(losses), logits)], backend=backend)(*given)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("dtype", ["int64", "uint8"])
def test_cross_entropy_of_class_numbers(backend, dtype):
    labels = ng.placeholder([N], dtype)
    losses, gradient = losses_and_gradient(nn.softmax_cross_entropy, labels, [LOGITS, [2, 1, 0]], backend)
    assert_close(losses, [0.407606, 2000, 0.7989162])
    assert_close(gradient, [[0.0900306, 0.2447285, -0.334759], [1, -1, 0], [-0.5501838, 0.4498162, 0.1003676]])


def test_cross_entropy_of_class_weights_lines_up_by_name(backend):
    labels = ng.placeholder([K, N])
    losses, gradient = losses_and_gradient(nn.softmax_cross_entropy, labels, [LOGITS, WEIGHTS.T], backend)
    assert_close(losses, [1.107606, 1500, 0.7989162])
    assert_close(gradient, [[-0.1099694, -0.0552715, 0.165241], [1, -0.5, -0.5], [-0.5501838, 0.4498162, 0.1003676]])


def test_the_class_axis_may_come_first():
    labels = ng.placeholder([N], "int64")
    losses, _ = losses_and_gradient(nn.softmax_cross_entropy, labels, [LOGITS.T, [2, 1, 0]], axes=[K, N])
    assert_close(losses, [0.407606, 2000, 0.7989162])


def test_an_unclear_class_axis_must_be_named():
    logits = ng.placeholder([N, K, ng.axis("M", 2)])
    with pytest.raises(ng.Error, match="which of the axes"):
        nn.softmax_cross_entropy(logits, logits)
    assert [axis.name for axis in nn.softmax_cross_entropy(logits, logits, over=K).axes] == ["N", "M"]


def test_binary_cross_entropy(backend):
    losses, gradient = losses_and_gradient(nn.binary_cross_entropy, ng.placeholder([N, K]), [LOGITS, WEIGHTS], backend)
    assert_close(losses, [[1.1132617, 1.526928, 1.5485874], [1000, 500, 0.6931472], [0.474077, 0.974077, 0.3132617]])
    assert_close(gradient, [[0.5310586, 0.5807971, 0.4525741], [1, -0.5, 0], [-0.3775407, 0.6224593, 0.2689414]])


@pytest.mark.parametrize("labels", [[-1, 1, -1], [255, 0, 255]])
def test_binary_labels_lie_from_0_to_1(labels):
    x, y = ng.placeholder([N]), ng.placeholder([N])
    with pytest.raises(ng.Error, match="2 of the labels are not from 0 to 1"):
        ng.function([x, y], nn.binary_cross_entropy(x, y))([0, 0, 0], labels)


def test_squared_error(backend):
    targets = ng.placeholder([K, N], "int32")
    losses, gradient = losses_and_gradient(nn.squared_error, targets, [[[1, 2, 3]], [[0], [4], [3]]], backend)
    assert (losses.tolist(), gradient.tolist()) == ([[1, 4, 0]], [[2, -4, 0]])


@pytest.mark.parametrize(("label", "complaint"), [(-1, "a label is -1"), (3, "3 is out of range")])
def test_a_label_must_be_a_class(label, complaint):
    with pytest.raises(ng.Error, match=complaint):
        losses_and_gradient(nn.softmax_cross_entropy, ng.placeholder([N], "int64"), [LOGITS, [0, label, 0]])


@pytest.mark.parametrize(
    ("loss", "targets", "complaint"),
    [
        (nn.squared_error, ng.placeholder([N, ng.axis("M", 3)]), r"targets have the axes \[N, M=3\], and \[N, K=3\]"),
        (nn.squared_error, ng.placeholder([N]), "targets have the axes"),
        (nn.binary_cross_entropy, ng.placeholder([N, ng.axis("K", 1)]), "'K' has length 1 in the targets and 3"),
        (nn.softmax_cross_entropy, ng.placeholder([N]), "neither integers nor a weight"),
    ],
)
def test_targets_are_never_broadcast(loss, targets, complaint):
    with pytest.raises(ng.Error, match=complaint):
        loss(ng.placeholder([N, K]), targets)


def test_free_lengths_are_compared_when_they_are_known():
    labels = ng.placeholder([ng.axis("N")], "int64")
    with pytest.raises(ng.Error, match="'N' has length 2 in the targets and 3"):
        losses_and_gradient(nn.softmax_cross_entropy, labels, [LOGITS, [0, 1]])
