"""Element-wise operations and movements of every dtype that the kernels hold, against the NumPy backend."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import ngcore as ng
from ngcore import ops
from ngcore.runtime.executable import plan_of
from tests.ngcore.building import graph_of
from tests.ngcore.runtime.harness import check_series

INTEGERS = list(map(np.dtype, ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"]))
FLOATS = list(map(np.dtype, [np.float32, np.float16, bfloat16]))
BOOL = np.dtype(bool)
VIEWS = {"broadcast", "expand_dims", "reshape"}
ALL = [*FLOATS, BOOL, *INTEGERS]
CHOICES = [ops.maximum, ops.minimum, ops.less, ops.less_equal, ops.greater, ops.greater_equal, ops.equal, ops.not_equal]
BITWISE = [ops.bitwise_and, ops.bitwise_or, ops.bitwise_xor, lambda x, y: ~x]
ARITHMETIC = [ops.add, ops.subtract, ops.multiply, lambda x, y: -x, lambda x, y: abs(y)]


def awkward(dtype):
    if dtype in FLOATS:
        return np.array([0, 1, -1, 0.1, 2.5, -3.5, 257, 2049, 6e4, 1e-7, np.inf, -np.inf, np.nan]).astype(dtype)
    powers = [sign * 2**bits + step for bits in (7, 8, 15, 24, 31, 62) for sign in (1, -1) for step in (-1, 0, 1)]
    return np.array([0, 1, -1, 2, 7, 8, 31, 32, 63, 64, -(2**63), *powers]).astype(dtype)


def check_exactly(function, *arrays):
    """Also, that all of it ran in kernels, except for views of the inputs."""
    native, reference = (ng.compile(graph_of(function, *arrays), backend) for backend in ("native", "numpy"))
    for got, want in zip(native(*arrays), reference(*arrays), strict=True):
        assert got.dtype == want.dtype
        np.testing.assert_array_equal(*(x.astype(np.float32) if x.dtype in FLOATS else x for x in (got, want)))
    assert {task.operation for task in plan_of(native, arrays).tasks if not task.native} <= VIEWS


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_operations_round_and_wrap_at_every_step(dtype):
    functions = CHOICES + BITWISE * (dtype not in FLOATS) + ARITHMETIC * (dtype != BOOL)
    if dtype in FLOATS:
        functions += [ops.divide, lambda x, y: ops.sqrt(x), lambda x, y: ops.rint(x) - ops.floor(y), lambda x, y: x * x]
    if dtype in INTEGERS:
        divisions = [lambda x, y, divide=divide: divide(x, 7) for divide in (ops.divide, ops.floor_divide, ops.mod)]
        functions += [ops.left_shift, ops.right_shift, lambda x, y: ops.sign(x), *divisions]

    def build(x, y):
        results = [ops.cast(function(x, y), dtype) for function in functions]
        # A comparison shows whether the result was narrowed before it was used again.
        return [*results, *(ops.where(each < y, each, x) for each in results)]

    # Rows this long also go from one operation to the next in registers.
    check_exactly(build, awkward(dtype)[:, None], np.resize(awkward(dtype), 150))


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_casts(dtype):
    # What becomes of a float that an integer cannot hold is not defined.
    tame = np.array([0, -0.5, 0.9, 1, 2.5, 126.7]).astype(dtype)

    def build(x, tame):
        casts = [ops.cast(tame if dtype in FLOATS and each in INTEGERS else x, each) for each in ALL]
        return [*casts, *(each > each[::2][:1] for each in casts), *(ops.cast(each, np.float32) for each in casts[:3])]

    check_exactly(
        lambda x, tame: build(x * ops.cast(1, dtype) if dtype != BOOL else ~x, tame),
        *(np.resize(x, 150) for x in (awkward(dtype), tame)),
    )


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_a_broadcast_column_is_cast(dtype):
    check_exactly(lambda x: ops.cast(ops.broadcast_to(x, [3, 40]), dtype), np.float32([[0], [1.3], [99]]))


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_movements(dtype):
    def build(x, indices):
        joined = ops.concatenate([x, ops.transpose(x, [0, 2, 1])[:, 1::2]], 1)
        padded = ops.pad(joined, [1, -1, 2], [0, 1, 0], fill=x[0, 0, 1])
        return [joined, padded, ops.take(x, indices, 1), ops.pick(x, [indices[:, :1], indices]), ops.tile(x, [1, 2, 1])]

    check_exactly(build, np.resize(awkward(dtype), (3, 5, 5)), np.array([[0, -1, 2], [-3, 1, 1]]))


def test_an_index_out_of_range_has_numpys_message_and_spoils_no_later_run():
    x = np.arange(12, dtype=np.float32).reshape(4, 3)
    calls = [[x, np.array(indices)] for indices in ([0, 3], [0, 4], [3, -4, 1], [-5, 0], [2**62], [1, 2])]
    check_series(graph_of(lambda x, indices: ops.take(x, indices) + 1, *calls[0], free=True), calls)


def test_an_integer_divided_by_zero_is_an_error():
    x = np.array([4, -7])
    check_series(graph_of(lambda x, y: x // y, x, x), [[x, x], [x, x + 7]])
    check_series(graph_of(lambda x: x % ops.constant(x.dtype.type([2, 0])), x), [[x]])
