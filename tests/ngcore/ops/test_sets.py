import numpy as np
import pytest

from ngcore import ops
from ngcore.ops.sets import lookup, unique
from ngcore.support.errors import ShapeError
from tests.ngcore.building import run
from tests.ngcore.onnx_oracle import onnx_result


@pytest.mark.parametrize("sort", [False, True])
@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_unique_agrees_with_onnxruntime(axis, sort, backend):
    x = np.random.default_rng(0).integers(-1, 2, (3, 2, 2)).astype(np.float32)[[2, 0, 2, 1]][:, [1, 0, 1]]
    got = run(lambda x: unique(x, axis, sort), x, backend=backend, free=True)
    for each, want in zip(got, onnx_result("Unique", x, outputs=4, axis=axis, sorted=int(sort)), strict=True):
        np.testing.assert_array_equal(each, want, strict=True)


def test_unique_strings():
    got = unique(ops.constant(["b", "a", "b"]), sort=False)
    assert [ops.known(each).tolist() for each in got] == [[b"b", b"a"], [0, 1], [0, 1, 0], [2, 1]]


def test_no_nan_equals_another():
    assert run(lambda x: unique(x, sort=False).inverse, [np.nan, 0.0, np.nan, -0.0]).tolist() == [0, 1, 2, 1]


@pytest.mark.parametrize(("shape", "axis"), [((0,), None), ((0, 2), 0)])
def test_unique_of_nothing(shape, axis):
    assert [each.shape for each in run(lambda x: unique(x, axis), np.zeros(shape))] == [shape, (0,), (0,), (0,)]


@pytest.mark.parametrize(
    ("queries", "keys", "values", "default", "want"),
    [
        ([["b", "z"], ["", "c"]], ["c", "b"], [1, 2], -1, [[2, -1], [-1, 1]]),
        ([7, 0, 3], [7, 3, 7], ["a", "b", "c"], "?", [b"c", b"?", b"b"]),
        ([np.nan, 1.0, 9.0], [np.nan, 1.0], [5, 6], 0, [5, 6, 0]),
        (3, [3, 4], [[1, 2], [3, 4]], 0, [1, 2]),
        ([3], np.zeros(0, int), np.zeros(0, int), 8, [8]),
    ],
)
def test_lookup(queries, keys, values, default, want):
    assert ops.known(lookup(*map(ops.constant, (queries, keys, values)), default)).tolist() == want


def test_a_table_needs_a_value_for_each_key():
    with pytest.raises(ShapeError, match="1 values for 2 keys"):
        lookup(ops.constant(1), ops.constant([1, 2]), ops.constant([1]), 0)
