import numpy as np
import pytest

from ngcore import ops
from ngcore.ops.determinants import determinant
from ngcore.support.errors import ShapeError


def test_each_matrix_of_a_stack():
    stack = ops.constant([[[1, 2], [3, 4]], [[2, 0], [0, 3]]], np.float16)
    assert ops.known(determinant(stack)).tolist() == [-2, 6]


def test_it_needs_square_matrices():
    with pytest.raises(ShapeError, match="square"):
        determinant(ops.constant(np.zeros((2, 3))))
