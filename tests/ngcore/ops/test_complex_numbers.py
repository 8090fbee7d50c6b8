import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ngcore import ops
from ngcore.ops.complex_numbers import from_pairs, to_pairs
from ngcore.support.errors import ShapeError


@pytest.mark.parametrize(("real", "complex"), [(np.float32, np.complex64), (np.float64, np.complex128)])
def test_pairs_are_the_real_and_imaginary_parts(real, complex):
    pairs, numbers = np.array([[1, 3], [2, np.inf]], real).T, np.array([1 + 2j, 3], complex)
    numbers.imag[1] = np.inf
    assert_array_equal(ops.known(from_pairs(ops.constant(pairs))), numbers, strict=True)
    assert_array_equal(ops.known(to_pairs(ops.constant(numbers))), pairs, strict=True)


@pytest.mark.parametrize(("convert", "array"), [(to_pairs, np.ones(2)), (from_pairs, np.ones(3)), (from_pairs, [1, 2])])
def test_other_operands_are_refused(convert, array):
    with pytest.raises(ShapeError, match="complex numbers"):
        convert(ops.constant(array))
