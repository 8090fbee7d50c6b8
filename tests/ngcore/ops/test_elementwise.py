import math

import ml_dtypes
import numpy as np
import pytest

import ngcore as ng
from ngcore import ops
from tests.ngcore.building import assert_close, normal, run


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 3e-7), (np.float64, 1e-15)])
def test_error_functions_agree_with_the_c_library(dtype, tolerance):
    x = np.concatenate([np.linspace(-9, 9, 4001), [1e-20, -1e-9, np.inf, -np.inf, np.nan]]).astype(dtype)
    np.testing.assert_allclose(run(ops.erf, x), [math.erf(v) for v in x], rtol=tolerance)
    np.testing.assert_allclose(run(ops.erfc, x), [math.erfc(v) for v in x], rtol=tolerance)


def test_integer_division_and_remainders():
    x, y = np.int32([7, -7, 7, -7]), np.int32([2, 2, -2, -2])
    quotient, floored, mod, fmod = run(lambda x, y: [x / y, x // y, x % y, ops.fmod(x, y)], x, y)
    assert quotient.tolist() == [3, -3, -3, 3]
    assert floored.tolist() == [3, -4, -4, 3]
    assert mod.tolist() == [1, 1, -1, -1]
    assert fmod.tolist() == [1, -1, 1, -1]
    assert quotient.dtype == np.int32


def test_large_integers_divide_exactly():
    assert run(lambda x: x / 3, np.int64([2**62 + 3])).tolist() == [(2**62 + 3) // 3]


def test_integer_division_by_zero_is_an_error():
    with pytest.raises(ng.Error, match="divided by zero"):
        run(lambda x: 1 / x, np.int32([1, 0]))


def test_negative_integer_exponents_round_towards_zero():
    assert run(ops.power, np.int32([2, 1, -1, -1, 3]), np.int32([-1, -5, -3, -2, 2])).tolist() == [0, 1, -1, 1, 9]


def test_operands_never_change_dtype_unasked():
    with pytest.raises(ng.Error, match="one dtype, not float32 and int32"):
        run(ops.add, np.float32([1]), np.int32([1]))
    with pytest.raises(ng.Error, match=r"0\.5 is not a value of dtype int32"):
        run(lambda x: x * 0.5, np.int32([1]))


def test_activations_hold_at_the_extremes(backend):
    x = np.float32([-np.inf, -200, 0, 200, np.inf, np.nan])
    relu, sigmoid, softplus = run(lambda x: [ops.relu(x), ops.sigmoid(x), ops.softplus(x)], x, backend=backend)
    np.testing.assert_array_equal(relu, [0, 0, 0, 200, np.inf, np.nan])
    np.testing.assert_array_equal(sigmoid, [0, 0, 0.5, 1, 1, np.nan])
    assert_close(softplus, [0, 0, math.log(2), 200, np.inf, np.nan])


def test_softmax_normalises_several_axes_at_once_and_does_not_overflow():
    x = normal(2, 3, 4) + 1000
    weights = np.exp(x.astype(np.float64) - 1000)
    assert_close(run(lambda x: ops.softmax(x, [0, 2]), x), weights / weights.sum((0, 2), keepdims=True))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_narrow_floats_accumulate_wide(dtype):
    ones = np.ones((1, 4096), dtype)
    total, product = run(lambda x: [ops.sum(x), ops.matmul(x, ops.transpose(x))], ones)
    assert (total.dtype, product.dtype) == (dtype, dtype)
    assert float(total) == float(product[0, 0]) == 4096
