import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ngcore.kernels import Region
from tests.ngcore.kernels.harness import Bench, every_instruction_set, few_examples, seeds

INDICES = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"]


def take(bench, x, indices):
    """The result, and whether the alarm was raised."""
    bench.buffers.append(alarm := np.zeros(1, np.float32))
    vectors, rows = [bench.source(each, dense=True) for each in indices], len(indices[0])
    y = bench.target(len(x), rows, x.shape[-1], dense=True, dtype=x.dtype)
    bench.program.take(bench.source(x, dense=True), vectors, y, x.shape, rows, Region(0))
    return bench.result(), bool(alarm[0])


@every_instruction_set
@few_examples
@given(
    st.integers(1, 5),
    st.lists(st.tuples(st.integers(1, 6), st.sampled_from(INDICES)), min_size=1, max_size=4),
    st.integers(1, 9),
    st.integers(1, 600),
    st.sampled_from(["uint8", "int16", "int32", "int64"]),
    seeds,
)
@example(1, [(100, "int64")], 384, 700, "int32", 1)
@example(3000, [(7, "int32")], 1, 9, "int32", 2)
def test_take(isa, layers, axes, cell, rows, dtype, seed):
    bench, shape = Bench(isa, seed), (layers, *(choices for choices, _ in axes), cell)
    x = bench.integers(dtype, math.prod(shape)).reshape(shape)
    indices = [bench.random.integers(0 if kind[0] == "u" else -n, n, rows, kind) for n, kind in axes]
    result, is_alarmed = take(bench, x, indices)
    np.testing.assert_array_equal(result, x[:, *indices])
    assert not is_alarmed


@every_instruction_set
@pytest.mark.parametrize("bad", [np.int8(5), np.int8(-6), np.uint8(255), np.uint32(2**32 - 1), np.int64(-(2**63))])
def test_an_index_out_of_range_raises_the_alarm_and_is_not_followed(isa, bad):
    for axis, row in np.ndindex(2, 2):
        indices = np.zeros((2, 300), bad.dtype)
        indices[axis, -row] = bad
        assert take(Bench(isa), np.ones((2, 5, 5, 3), np.float32), indices)[1]
