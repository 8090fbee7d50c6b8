import math

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from tests.ngcore.kernels.harness import Bench, every_instruction_set, examples, seeds


@st.composite
def permutations(draw):
    rank = draw(st.integers(0, 7))
    longest = round(50_000 ** (1 / max(rank, 2)))
    return draw(st.tuples(*[st.integers(1, longest)] * rank)), tuple(draw(st.permutations(range(rank))))


@every_instruction_set
@examples
@given(permutations(), st.just("float32") | st.sampled_from(["uint8", "int16", "int32", "int64"]), seeds)
@example(((2, 3, 101, 99), (0, 2, 3, 1)), "float32", 1)
@example(((2, 101, 99, 3), (0, 3, 1, 2)), "float32", 2)
@example(((2, 70, 23, 23), (0, 2, 3, 1)), "float32", 3)
@example(((2, 77, 45, 9), (0, 2, 1, 3)), "float32", 4)
@example(((3, 5, 3000), (1, 0, 2)), "float32", 5)
@example(((2, 3, 101, 99), (0, 2, 3, 1)), "uint8", 6)
@example(((2, 77, 45, 2), (0, 2, 1, 3)), "uint8", 7)
@example(((2, 77, 45, 4), (0, 2, 1, 3)), "int16", 8)
def test_transpose(isa, permutation, dtype, seed):
    shape, order = permutation
    bench = Bench(isa, seed)
    x = bench.integers(np.int64, math.prod(shape)).astype(dtype).reshape(shape)
    expected = x.transpose(order)
    y = bench.target(*expected.shape, dense=True, dtype=dtype)
    bench.program.transpose(bench.source(x, dense=True), y, shape, order)
    np.testing.assert_array_equal(bench.result(), expected)
