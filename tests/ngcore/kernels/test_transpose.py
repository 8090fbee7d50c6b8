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
@given(permutations(), seeds)
@example(((2, 3, 101, 99), (0, 2, 3, 1)), 1)
@example(((2, 101, 99, 3), (0, 3, 1, 2)), 2)
@example(((2, 70, 23, 23), (0, 2, 3, 1)), 3)
@example(((2, 77, 45, 9), (0, 2, 1, 3)), 4)
@example(((3, 5, 3000), (1, 0, 2)), 5)
def test_transpose(isa, permutation, seed):
    shape, order = permutation
    bench = Bench(isa, seed)
    x = np.arange(math.prod(shape), dtype=np.float32).reshape(shape)
    expected = x.transpose(order)
    bench.program.transpose(bench.source(x, dense=True), bench.target(*expected.shape, dense=True), shape, order)
    np.testing.assert_array_equal(bench.result(), expected)
