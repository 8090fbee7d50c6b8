import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from tests.ngcore.kernels.harness import Bench, channel_counts, every_instruction_set, examples, seeds

stacks = st.lists(st.integers(1, 3), max_size=4).map(tuple)


@every_instruction_set
@examples
@given(stacks, channel_counts, channel_counts, channel_counts, st.booleans(), seeds, st.booleans())
@example((2,), 401, 803, 37, False, 1, False)
@example((3,), 150, 785, 130, True, 2, False)
@example((), 1, 1000, 1000, False, 3, False)
@example((3000,), 2, 3, 4, True, 4, False)
def test_matmul(isa, stack, rows, inner, columns, transposed, seed, special):
    bench = Bench(isa, seed)
    a, left = bench.strided_source((*stack, rows, inner), special)
    b, right = bench.strided_source((*stack, columns, inner) if transposed else (*stack, inner, columns), special)
    if transposed:
        b, right = b._replace(strides=(*b.strides[:-2], *b.strides[:-3:-1])), right.swapaxes(-1, -2)
    bench.program.matmul(a, b, bench.strided_target((*stack, rows, columns)), stack, rows, inner, columns)
    with np.errstate(invalid="ignore"):
        expected = np.einsum("...ij,...jk->...ik", left.astype(np.float64), right)
    np.testing.assert_array_equal(bench.result(), expected)
