import numpy as np
import pytest

from ngcore import ops
from ngcore.ops.fourier import fourier
from ngcore.support.errors import ShapeError


def test_a_delayed_impulse_turns_once_around_the_circle():
    impulse = ops.constant([[0, 0], [1, 0], [0, 0], [0, 0]], np.float32)
    circle = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
    np.testing.assert_allclose(ops.known(fourier(impulse)), circle * [1, -1], atol=1e-7)
    np.testing.assert_allclose(ops.known(fourier(impulse, inverse=True)), circle / 4, atol=1e-7)


@pytest.mark.parametrize("array", [np.zeros((4, 3)), np.zeros((0, 2)), np.zeros(2), np.zeros((4, 2), int)])
def test_it_needs_pairs_of_floats(array):
    with pytest.raises(ShapeError, match="pairs of floats"):
        fourier(ops.constant(array))
