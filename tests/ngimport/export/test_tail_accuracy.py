"""The tails of functions, held to Python's own in relative terms."""

import math

import numpy as np
import pytest

from ngcore import ops
from tests.ngimport.export.agreeing import agree, exported, noise, session, traced

FAR = np.float32([-80, -40, -20, -10, -3, -1e-4, 0.5, 1.4, 1.6, 3, 6, 9])


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


@pytest.mark.parametrize(
    ("function", "exact"),
    [
        (ops.sigmoid, sigmoid),
        (lambda x: ops.log(ops.sigmoid(x)), lambda x: -math.log1p(math.exp(-x))),
        (lambda x: x * ops.sigmoid(x), lambda x: x * sigmoid(x)),
        (ops.erfc, math.erfc),
        (ops.softplus, lambda x: math.log1p(math.exp(x))),
        (ops.tanh, math.tanh),
        (ops.expm1, math.expm1),
    ],
)
def test_a_tail_keeps_its_digits(function, exact):
    (found,) = session(exported(traced(function, [FAR]))).run(None, {"x0": FAR})
    np.testing.assert_allclose(found, [exact(float(x)) for x in FAR], rtol=1e-3)


def test_a_tail_decides_a_ranking():
    agree(lambda x: ops.argmax(ops.sigmoid(x)), [np.float32([-50, -30, -40])])


def test_a_hidden_layer_keeps_the_runtimes_own_sigmoid():
    found = agree(lambda x: ops.matmul(x * ops.sigmoid(x), ops.constant(noise(3, 2))), [noise(4, 3)])
    assert found["Sigmoid"] == 1
