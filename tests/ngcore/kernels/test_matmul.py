import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from tests.ngcore.kernels.harness import Bench, channel_counts, every_instruction_set, examples, seeds

spacings = st.sampled_from(["dense", "broadcast", "spaced", "overlapping"])


def operand(bench, batch, rows, columns, spacing, special):
    step = {"dense": rows * columns, "broadcast": 0, "spaced": rows * columns + 5, "overlapping": 1}[spacing]
    floats = bench.values((batch - 1) * step + rows * columns, special=special)
    matrices = np.stack([floats[i * step :][: rows * columns].reshape(rows, columns) for i in range(batch)])
    return bench.source(floats, dense=True), step, matrices.astype(np.float64)


@every_instruction_set
@examples
@given(st.integers(1, 4), channel_counts, channel_counts, channel_counts, spacings, spacings, seeds, st.booleans())
@example(2, 401, 803, 37, "dense", "dense", 1, False)
@example(3, 150, 385, 130, "dense", "broadcast", 2, False)
@example(1, 1, 1000, 1000, "dense", "dense", 3, False)
@example(3000, 2, 3, 4, "dense", "dense", 4, False)
def test_matmul(isa, batch, rows, inner, columns, a_spacing, b_spacing, seed, special):
    bench = Bench(isa, seed)
    a, a_step, left = operand(bench, batch, rows, inner, a_spacing, special)
    b, b_step, right = operand(bench, batch, inner, columns, b_spacing, special)
    y = bench.target(batch, rows, columns, dense=True)
    bench.program.matmul(a, b, y, batch, rows, inner, columns, a_step=a_step, b_step=b_step)
    with np.errstate(invalid="ignore"):
        expected = np.einsum("nij,njk->nik", left, right)
    np.testing.assert_array_equal(bench.result(), expected)
