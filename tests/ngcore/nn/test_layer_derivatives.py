"""Every layer can be trained: in training mode, its weights' derivatives are those of finite differences."""

import numpy as np
import pytest

import ngcore as ng
from ngcore import nn
from tests.ngcore.nn.trying import F, H, N, T, W


def image_network():
    return nn.Sequential(
        nn.Convolution(4, 3, padding="same"),
        nn.BatchNorm(activation=nn.ELU()),
        nn.Residual(nn.Convolution(4, 3, padding="same", groups=2)),
        nn.Pooling(2),
        nn.Deconvolution(2, 3, stride=2),
        nn.Dropout(),
        nn.Reshape(),
        nn.Affine(3, activation=nn.Softmax()),
    )


def sequence_network():
    return nn.Sequential(nn.Parallel(nn.LSTM(2, direction="both"), nn.Bias()), nn.Recurrent(2, last=True))


@pytest.mark.parametrize(
    ("make", "axes", "shape"), [(image_network, [W, N, H], (6, 3, 5)), (sequence_network, [N, T, F], (2, 4, 3))]
)
def test_derivatives_by_every_weight(make, axes, shape):
    nn.seed(0)
    x, random, step = ng.placeholder(axes, "float64"), np.random.default_rng(0), 1e-6
    with nn.training():
        cost = ng.sum(make()(x) ** 2)
    weights, batch = [each for each in ng.variables(cost) if each.trainable], random.normal(size=shape)
    for w, slope in zip(weights, ng.function([x], ng.deriv(cost, weights))(batch), strict=True):
        cost_at, move = ng.function([x, w], cost), step * random.normal(size=w.shape)
        difference = (cost_at(batch, w.array + move) - cost_at(batch, w.array - move)) / 2
        assert np.sum(slope * move) == pytest.approx(difference, rel=1e-5, abs=1e-13), w.name
