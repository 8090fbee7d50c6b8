import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from ml_dtypes import bfloat16

from ngcore.kernels import BLOCK_SIZES, CODE_BITS, pack_blocks, pack_halves
from tests.ngcore.kernels.harness import (
    Bench,
    assert_same_for_any_threads,
    channel_counts,
    every_instruction_set,
    few_examples,
    seeds,
)

HALVES = [np.float16, bfloat16]
row_counts = st.integers(1, 7) | st.integers(8, 200)


def blocks_of(bench, isa, columns, blocks, size, bits, has_zeros):
    """Packed, and as a matrix [inner, columns]."""
    codes = bench.random.integers(2**bits, size=(columns, blocks, size), dtype=np.uint8)
    scales = bench.random.choice(np.float32([-1, 0, 0.5, 1, 2]), (columns, blocks))
    zeros = bench.random.integers(2**bits, size=(columns, blocks)).astype(np.float32) if has_zeros else None
    weights = (codes - (zeros[..., None] if has_zeros else 2.0 ** (bits - 1))) * scales[..., None]
    stored = codes if bits == 8 else codes[..., ::2] | codes[..., 1::2] << 4
    return pack_blocks(stored, scales, zeros, bits, isa), weights.reshape(columns, -1).T


def check(bench, x, packed, weights):
    y = bench.target(len(x), packed.columns)
    epilogue, apply = bench.epilogue(y)
    bench.program.narrow_product(bench.source(x), y, len(x), packed, epilogue)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(bench.result(), apply(np.einsum("ik,kj->ij", x.astype(np.float64), weights)))


@every_instruction_set
@few_examples
@given(row_counts, channel_counts, channel_counts, st.sampled_from(HALVES), st.booleans(), seeds)
@example(2, 1700, 70, np.float16, False, 1)
@example(200, 1700, 17, bfloat16, False, 2)
def test_halves(isa, rows, inner, columns, dtype, special, seed):
    bench = Bench(isa, seed)
    weights = bench.values(inner, columns, special=special)
    packed = pack_halves(weights.astype(dtype).T, isa)
    check(bench, bench.values(rows, inner, special=special), packed, weights)


@every_instruction_set
@few_examples
@given(
    row_counts,
    channel_counts,
    st.integers(1, 5),
    st.sampled_from(BLOCK_SIZES),
    st.sampled_from(CODE_BITS),
    st.booleans(),
    seeds,
)
@example(3, 70, 55, 32, 4, True, 1)
@example(200, 17, 55, 16, 8, True, 2)
def test_codes(isa, rows, columns, blocks, size, bits, has_zeros, seed):
    bench = Bench(isa, seed)
    check(bench, bench.values(rows, blocks * size), *blocks_of(bench, isa, columns, blocks, size, bits, has_zeros))


@every_instruction_set
@pytest.mark.parametrize("rows", [1, 4])
@pytest.mark.parametrize("dtype", HALVES)
def test_every_half_is_a_weight(isa, rows, dtype):
    bench, weights = Bench(isa), np.arange(2**16, dtype=np.uint16).view(dtype)[:, None]
    x, y = bench.source(np.ones((rows, 1), np.float32)), bench.target(rows, 2**16)
    bench.program.narrow_product(x, y, rows, pack_halves(weights, isa))
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(bench.result()[-1], weights.astype(np.float32).ravel())


@every_instruction_set
@pytest.mark.parametrize("rows", [2, 50])
@pytest.mark.parametrize("bits", [4, 8, 16])
def test_threads_change_nothing(isa, rows, bits):
    def add_step(bench):
        if bits == 16:
            packed = pack_halves(bench.random.standard_normal((200, 896)).astype(np.float16), isa)
        else:
            packed, _ = blocks_of(bench, isa, 200, 28, 32, bits, has_zeros=True)
        x = bench.source(bench.random.standard_normal((rows, 896), np.float32))
        bench.program.narrow_product(x, bench.target(rows, 200), rows, packed)

    assert_same_for_any_threads(isa, add_step)


@pytest.mark.parametrize(
    ("message", "shape", "scales", "bits"),
    [
        ("4 or 8 bits", (2, 1, 16), (2, 1), 2),
        ("size 24", (2, 1, 12), (2, 1), 4),
        ("a float32 scale", (2, 1, 16), (2,), 4),
    ],
)
def test_bad_blocks_are_refused(message, shape, scales, bits):
    with pytest.raises(ValueError, match=message):
        pack_blocks(np.zeros(shape, np.uint8), np.ones(scales, np.float32), None, bits, "baseline")
