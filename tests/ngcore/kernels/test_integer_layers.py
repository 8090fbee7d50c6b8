import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ngcore.kernels import (
    MOST_DEPTHWISE_CELLS,
    Epilogue,
    IntegerLayer,
    Program,
    Region,
    Requantization,
    Scaling,
    Strided,
    pack_integer_filter,
)
from ngcore.kernels.integer_layers import Dots
from tests.ngcore.kernels.harness import (
    Bench,
    assert_same_for_any_threads,
    channel_counts,
    convolved,
    every_instruction_set,
    few_examples,
    geometries,
    same_padding,
    seeds,
)

CODES = [np.int8, np.uint8]
FINISHES = ["sums", "scale", "float", "double", "fixed_point"]
finishes = st.sampled_from(FINISHES)


def to_floats(bench, sums):
    """The scales are powers of two, so that the product is exact even if it is fused with the sum that follows."""
    channels, is_vector = sums.shape[-1], int(bench.random.integers(2))
    scale = np.float32(2) ** bench.random.integers(-14, -8, channels if is_vector else 1).astype(np.float32)
    region, y = bench.source(scale, dense=True), bench.target(*sums.shape)
    epilogue, apply = bench.epilogue(y)
    finish = Scaling(Strided(region.buffer, region.offset, (is_vector,)), epilogue)
    return y, finish, apply(sums.astype(np.float32) * scale)


def to_codes(bench, sums, kind):
    channels, dtype, offsets = sums.shape[-1], bench.random.choice(CODES), None
    # Some of the results are clipped, and a power of two gives ties.
    real = bench.random.uniform(20, 300, channels) / max(np.abs(sums).max(), 1)
    real = np.where(bench.random.integers(2, size=channels), real, 2 ** np.floor(np.log2(real)))
    if kind == "float":
        multipliers, offsets = real.astype(np.float32), bench.values(channels) / 2 if bench.random.integers(2) else None
        steps = np.rint((sums.astype(np.float32) + (0 if offsets is None else offsets)) * multipliers)
    elif kind == "double":
        multipliers, steps = real, np.sign(sums) * np.floor(np.abs(sums * real) + 0.5)
    else:
        mantissas, exponents = np.frexp(np.minimum(real, 0.75))
        fractions, shifts = (mantissas * 2**31).astype(np.int64), -exponents.astype(np.int64)
        multipliers, products = np.stack([fractions, shifts]).astype(np.int32), sums * fractions + 2**30 >> 31
        steps = np.sign(products) * (np.abs(products) + (1 << shifts >> 1) >> shifts)
    zero = int(bench.integers(dtype))
    low, high = sorted(bench.integers(dtype, 2, extreme=bench.random.integers(4) == 0).tolist())
    finish = Requantization(multipliers, zero, low, high, offsets)
    return bench.target(*sums.shape, dtype=dtype), finish, np.clip(steps + zero, low, high)


def add_layer(bench, isa, geometry, groups, inputs, outputs, kind):
    """With random signedness, zero points and way of multiplying. Gives the right result."""
    x_type, w_type = bench.random.choice(CODES, 2)
    is_extreme, is_small, may_fuse, has_bias = bench.random.integers(2, size=4)
    x = bench.integers(x_type, geometry.batch, *geometry.source, groups * inputs, extreme=is_extreme)
    w = bench.integers(w_type, groups * outputs, *geometry.size, inputs, extreme=is_extreme)
    middle = w_type(128 * (w_type is np.uint8))
    w = (w // 2 + middle // 2) if is_small else w
    x_zero, bias = bench.integers(x_type, 1), bench.random.integers(-(10**5), 10**5, len(w), np.int32)
    w_zero = [np.array(middle), bench.integers(w_type, 1), bench.integers(w_type, len(w))][bench.random.integers(3)]
    centred = w.astype(np.float64) - w_zero.reshape(-1, *[1] * (w.ndim - 1))
    sums = convolved(x.astype(np.float64) - x_zero, centred, geometry, groups).astype(np.int64) + bias * has_bias
    if kind == "sums":
        y, finish, expected = bench.target(*sums.shape, dtype=np.int32), None, sums
    else:
        y, finish, expected = to_floats(bench, sums) if kind == "scale" else to_codes(bench, sums, kind)
    stored = np.asfortranarray(w) if bench.random.integers(2) else w
    filter = pack_integer_filter(stored, w_zero, groups, isa, may_fuse=bool(may_fuse))
    layer = IntegerLayer(geometry, filter, bench.source(x_zero), bias if has_bias else None, finish)
    bench.program.integer_layer(bench.source(x), y, layer)
    return expected


def check(isa, seed, *layer):
    expected = add_layer(bench := Bench(isa, seed), isa, *layer)
    np.testing.assert_allclose(bench.result(), expected, rtol=1e-6 * (layer[-1] == "scale"))


@every_instruction_set
@few_examples
@given(geometries(), st.sampled_from([1, 1, 2, 3]), st.integers(1, 13), channel_counts, finishes, seeds)
@example(same_padding((23, 19), 3, 2), 1, 3, 32, "float", 1)
@example(same_padding((9, 9), 3), 1, 70, 130, "fixed_point", 2)
def test_convolution(isa, geometry, groups, inputs, outputs, kind, seed):
    check(isa, seed, geometry, groups, inputs, outputs, kind)


@every_instruction_set
@few_examples
@given(st.integers(1, 160), channel_counts, channel_counts, finishes, seeds)
@example(1, 5000, 70, "scale", 1)
def test_product(isa, rows, inner, columns, kind, seed):
    check(isa, seed, same_padding((rows,), 1), 1, inner, columns, kind)


@every_instruction_set
@few_examples
@given(geometries(), channel_counts, finishes, seeds)
@example(same_padding((17, 21), 3), 300, "float", 1)
@example(same_padding((17, 21), 3, 2, batch=2), 33, "double", 2)
@example(same_padding((3, 4, 9), 3), 16, "sums", 3)
def test_depthwise(isa, geometry, channels, kind, seed):
    check(isa, seed, geometry, channels, 1, 1, kind)


@every_instruction_set
@pytest.mark.parametrize("may_fuse", [False, True])
@pytest.mark.parametrize("weight", [-128, -65, -64, 64, 65, 127])
def test_the_largest_products_do_not_saturate(isa, may_fuse, weight):
    filter = pack_integer_filter(
        np.full((9, 1, 4000), weight, np.int8), np.zeros((), np.int8), 1, isa, may_fuse=may_fuse
    )
    assert (may_fuse and filter.dots is Dots.FUSED) or filter.dots is (Dots.SHORT if abs(weight) <= 64 else Dots.WIDE)
    for code, zero in (np.uint8([[255], [0]]), np.int8([[127], [-128]]), np.int8([[-128], [127]])):
        bench = Bench(isa)
        x, y = bench.source(np.tile(code, (7, 4000))), bench.target(7, 9, dtype=np.int32)
        bench.program.integer_layer(x, y, IntegerLayer(same_padding((7,), 1), filter, bench.source(zero)))
        assert (bench.result() == (code.item() - zero.item()) * weight * 4000).all()


@every_instruction_set
@pytest.mark.parametrize("cells", [MOST_DEPTHWISE_CELLS, MOST_DEPTHWISE_CELLS + 1])
def test_the_largest_depthwise_windows_are_exact(isa, cells):
    bench, geometry = Bench(isa), same_padding((cells,), cells)._replace(target=(1,), before=(0,))
    filter = pack_integer_filter(np.full((3, cells, 1), 255, np.uint8), np.zeros((), np.uint8), 3, isa)
    x, y = bench.source(np.full((cells, 3), 255, np.uint8)), bench.target(1, 3, dtype=np.int32)
    bench.program.integer_layer(x, y, IntegerLayer(geometry, filter, bench.source(np.zeros(1, np.uint8))))
    assert (bench.result() == 255 * 255 * cells).all()


def halves_away(number):
    return int(math.copysign(math.floor(abs(Fraction(number)) + Fraction(1, 2)), number))


@every_instruction_set
@pytest.mark.parametrize(
    ("multiplier", "rounding"),
    [(np.float32(0.5), round), (np.float32(1e30), round), (0.5, halves_away), (np.nextafter(0.5, 0), halves_away)],
)
def test_halves_are_rounded_as_promised(isa, multiplier, rounding):
    bench, x = Bench(isa), np.arange(-128, 128, dtype=np.int8)[:, None]
    filter = pack_integer_filter(np.ones((1, 1, 1), np.int8), np.zeros((), np.int8), 1, isa)
    finish = Requantization(np.array([multiplier]), 0, -128, 127)
    layer = IntegerLayer(same_padding((256,), 1), filter, bench.source(np.zeros(1, np.int8)), None, finish)
    bench.program.integer_layer(bench.source(x), bench.target(256, 1, dtype=np.int8), layer)
    expected = [min(max(rounding(n * float(multiplier)), -128), 127) for n in range(-128, 128)]
    assert bench.result().ravel().tolist() == expected


@every_instruction_set
@pytest.mark.parametrize("channels", [(1, 20, 70), (70, 1, 1)])
def test_threads_change_nothing(isa, channels):
    assert_same_for_any_threads(isa, lambda bench: add_layer(bench, isa, same_padding((19, 23), 3), *channels, "scale"))


@pytest.mark.parametrize(
    ("message", "y_type", "changes"),
    [
        ("the filter has size", "i4", {"geometry": same_padding((4,), 3)}),
        ("zero point cannot be of dtype uint8", "i4", {"x_zero": Region(2, dtype=np.dtype("u1"))}),
        ("bias must be 2 of int32", "i4", {"bias": np.zeros(3, np.int32)}),
        ("y cannot be of dtype int8", "i1", {}),
        ("one number, or a dense vector", "f4", {"finish": Scaling(Strided(3, 0, (2,)), Epilogue())}),
        ("finite multiplier", "i1", {"finish": Requantization(np.array([1, np.nan]), 0, 0, 9)}),
        ("finite multiplier", "i1", {"finish": Requantization(np.full((2, 2), 32, np.int32), 0, 0, 9)}),
        ("take offsets", "i1", {"finish": Requantization(np.ones(2), 0, 0, 9, np.ones(2, np.float32))}),
    ],
)
def test_bad_layers_are_refused(message, y_type, changes):
    filter, codes = (
        pack_integer_filter(np.ones((2, 1, 3), np.int8), np.zeros((), np.int8), 1, "baseline"),
        np.dtype("i1"),
    )
    layer = IntegerLayer(same_padding((4,), 1), filter, Region(2, dtype=codes))._replace(**changes)
    with pytest.raises(ValueError, match=message):
        Program("baseline", 1).integer_layer(Region(0, dtype=codes), Region(1, dtype=np.dtype(y_type)), layer)
