import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from ngcore.kernels import Epilogue, Program, Region
from tests.ngcore.kernels.harness import Bench, channel_counts, every_instruction_set, examples, seeds


@every_instruction_set
@examples
@given(st.integers(1, 50), channel_counts, st.booleans(), seeds, st.booleans())
@example(1, 300_001, True, 1, False)
@example(3, 100_003, False, 2, True)
@example(30_001, 3, True, 3, False)
def test_affine(isa, rows, channels, scaled, seed, special):
    bench = Bench(isa, seed)
    x = bench.values(rows, channels, special=special)
    scale = bench.values(channels, special=special) if scaled else None
    y = bench.target(rows, channels)
    epilogue, finish = bench.epilogue(y, special)
    bench.program.affine(bench.source(x), y, rows, channels, scale, epilogue)
    with np.errstate(invalid="ignore"):
        expected = finish(x * scale if scaled else x)
    np.testing.assert_array_equal(bench.result(), expected)


@every_instruction_set
def test_a_copy_keeps_every_bit(isa):
    negative_zero, signalling_nan, subnormal = 0x80000000, 0x7F800001, 0x00000001
    bits = np.tile(np.uint32([negative_zero, signalling_nan, subnormal]), (2, 25))
    bench = Bench(isa)
    bench.program.affine(bench.source(bits.view(np.float32)), bench.target(2, 75), 2, 75)
    np.testing.assert_array_equal(bench.result().view(np.uint32), bits)


@every_instruction_set
def test_in_place(isa):
    x = np.arange(-50, 50, dtype=np.float32)
    expected = np.maximum(x + x, 0)
    program = Program(isa, 2)
    program.affine(Region(0), Region(0), 4, 25, epilogue=Epilogue(residual=Region(0), low=0))
    program.run([x])
    np.testing.assert_array_equal(x, expected)
