"""Formulas on operands of any dtype, and those that compute in integers."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from ml_dtypes import bfloat16

from ngcore.kernels import Operation, Strided
from tests.ngcore.kernels.harness import Bench, channel_counts, every_instruction_set, examples, few_examples, seeds

HALVES = [np.dtype(np.float16), np.dtype(bfloat16)]
WHOLE = list(map(np.dtype, ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"]))
ALL = [np.dtype(np.float32), *HALVES, *WHOLE]
OF_INTEGERS = {
    "copy": lambda x: x,
    "negative": lambda x: -x,
    "absolute": lambda x: np.abs(x),
    "sign": lambda x: np.sign(x),
    "bitwise_not": lambda x: ~x,
    "add": lambda x, y: x + y,
    "subtract": lambda x, y: x - y,
    "multiply": lambda x, y: x * y,
    "divide": lambda x, y: (x - np.fmod(x, y)) // y,
    "floor_divide": lambda x, y: x // y,
    "mod": lambda x, y: x % y,
    "maximum": lambda x, y: np.maximum(x, y),
    "minimum": lambda x, y: np.minimum(x, y),
    "less": lambda x, y: x < y,
    "less_equal": lambda x, y: x <= y,
    "equal": lambda x, y: x == y,
    "not_equal": lambda x, y: x != y,
    "bitwise_and": lambda x, y: x & y,
    "bitwise_or": lambda x, y: x | y,
    "bitwise_xor": lambda x, y: x ^ y,
    "left_shift": lambda x, y: x << y,
    "right_shift": lambda x, y: x >> y,
    "where": lambda truth, x, y: np.where(truth, x, y),
}
shapes = st.tuples(st.lists(st.integers(1, 3), max_size=4), channel_counts).map(lambda s: (*s[0], s[1]))


def converted(isa, x, dtype, operation=None):
    bench = Bench(isa)
    source, y = Strided(*bench.source(x)[:2], (1,), x.dtype), bench.strided_target(x.shape, dtype)
    bench.program.formula(x.shape, [source], [operation or Operation("copy", (0,))], {1: y})
    return bench.result()


def assert_same_floats(got, want):
    """With the signs of zeros, but whatever a NaN's bits are."""
    with np.errstate(invalid="ignore"):
        got, want = got.astype(np.float32), want.astype(np.float32)
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


@every_instruction_set
@pytest.mark.parametrize("dtype", HALVES)
def test_every_half_is_loaded(isa, dtype):
    x = np.arange(2**16, dtype=np.uint16).view(dtype)
    assert_same_floats(converted(isa, x, np.float32), x)


@every_instruction_set
@pytest.mark.parametrize("dtype", HALVES)
def test_floats_round_to_the_nearest_half(isa, dtype):
    """Every half, every tie between two, and the floats beside those."""
    with np.errstate(all="ignore"):
        halves = np.arange(2**16, dtype=np.uint16).view(dtype).astype(np.float64)
        largest_ties = [65520, -65520, (2 - 2**-8) * 2**127]
        bits = np.concatenate([halves, (halves[1:] + halves[:-1]) / 2, largest_ties]).astype(np.float32).view(np.uint32)
        x = np.concatenate([bits - 1, bits, bits + 1]).view(np.float32)
        expected = x.astype(dtype)
    assert_same_floats(converted(isa, x, dtype), expected)
    assert_same_floats(converted(isa, x, np.float32, Operation("narrow", (0,), dtype)), expected)


@every_instruction_set
@pytest.mark.parametrize("dtype", WHOLE)
def test_integers_to_and_from_floats(isa, dtype):
    x = np.concatenate([Bench(isa).integers(dtype, 500), Bench(isa).integers(dtype, 9, extreme=True)])
    np.testing.assert_array_equal(converted(isa, x, np.float32), x.astype(np.float32))
    floats = x.astype(np.float32) * np.float32(0.99)
    floats[:3] = [-0.0, -0.9, 0.9] if dtype.kind != "b" else [-0.0, np.nan, 1e-45]
    np.testing.assert_array_equal(converted(isa, floats, dtype), floats.astype(dtype))


@every_instruction_set
@examples
@given(shapes, st.sampled_from(ALL), st.lists(st.sampled_from(ALL[:-1]), max_size=2), st.sampled_from(ALL), seeds)
@example((3, 2500), ALL[1], [ALL[4]], ALL[0], 1)
def test_conversions_of_any_layout(isa, shape, source, narrowings, target, seed):
    bench = Bench(isa, seed)
    operand, x = bench.strided(shape, lambda *own: bench.random.uniform(0, 120, own).astype(source), dense_rows=False)
    operations = [Operation("narrow", (i,), dtype) for i, dtype in enumerate(narrowings)] or [Operation("copy", (0,))]
    bench.program.formula(shape, [operand], operations, {len(operations): bench.strided_target(shape, target)})
    for dtype in (*narrowings, target):
        x = x.astype(np.float32).astype(dtype)
    np.testing.assert_array_equal(bench.result(), x)


@every_instruction_set
@pytest.mark.parametrize("target", ["float32", "int8", "int64"])
def test_a_value_that_is_constant_along_its_row_is_narrowed_for_the_whole_row(isa, target):
    bench, x = Bench(isa), np.float32([1.5, -2.5, 3.5])
    source = Strided(*bench.source(x)[:2], (1, 0))
    narrow = Operation("narrow", (0,), np.dtype(np.int8))
    bench.program.formula((3, 40), [source], [narrow], {1: bench.strided_target((3, 40), target)})
    assert bench.result().tolist() == [[1] * 40, [-2] * 40, [3] * 40]


@every_instruction_set
@examples
@given(shapes, st.lists(st.sampled_from([*OF_INTEGERS, "narrow", "position"]), min_size=1, max_size=8), seeds)
@example((40, 700), ["position", "add", "multiply"], 1)
@example((9000, 3), ["position", "subtract"], 2)
def test_random_integer_formulas(isa, shape, names, seed):
    bench = Bench(isa, seed)
    random, (first, second, target) = bench.random, bench.random.choice(WHOLE, 3)
    makers = [
        lambda *own: random.integers(1, 10, own),
        lambda *own: random.integers(-3, 70, own, np.int8),
        lambda *own: bench.integers(first, *own, extreme=True),
        lambda *own: bench.integers(second, *own),
    ]
    inputs, arrays = zip(*(bench.strided(shape, make, dense_rows=False) for make in makers), strict=True)
    values, operations = [x.astype(np.int64) for x in arrays], []
    for name in names:
        sources, dtype = [len(values) - 1, *random.integers(len(values), size=2).tolist()], None
        if name == "position":
            sources, result = [], np.arange(values[0].size).reshape(shape)
        elif name == "narrow":
            sources, result = sources[:1], values[-1].astype(dtype := random.choice(WHOLE[:-1]))
        else:
            sources[1] = 0 if name in ("divide", "floor_divide", "mod") else 1 if "shift" in name else sources[1]
            sources = sources[: OF_INTEGERS[name].__code__.co_argcount]
            result = OF_INTEGERS[name](*(values[i] for i in sources))
        operations.append(Operation(name, tuple(sources), dtype))
        values.append(result.astype(np.int64))
    outputs = {len(values) - 1: bench.strided_target(shape, target)}
    bench.program.formula(shape, inputs, operations, outputs, of_integers=True)
    np.testing.assert_array_equal(bench.result(), values[-1].astype(target))


@every_instruction_set
@few_examples
@given(shapes, st.sampled_from(ALL[:3] + ALL[4:]), seeds)
def test_a_copy_keeps_every_bit(isa, shape, dtype, seed):
    bench, bits = Bench(isa, seed), f"u{dtype.itemsize}"
    operand, x = bench.strided(shape, lambda *own: bench.integers(bits, *own).view(dtype), dense_rows=False)
    outputs = {1: bench.strided_target(shape, dtype)}
    bench.program.formula(shape, [operand], [Operation("copy", (0,))], outputs, of_integers=True)
    np.testing.assert_array_equal(bench.result().view(bits), x.view(bits))
