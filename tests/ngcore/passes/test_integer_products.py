"""Integer layers in the native backend, whether a graph states them or writes them as products of floats."""

from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ngcore import ops
from ngcore.ops.quantization.block_weights import block_quantized_matmul
from ngcore.ops.quantization.linear import dequantize, dynamic_parameters, quantize
from ngcore.ops.quantization.products import integer_convolution, integer_matmul
from ngcore.ops.quantization.requantization import Rounding, requantize
from tests.ngcore.building import laid_out, layouts, native_steps, normal, windows

FIRST = ops.Layout.channels_first(4)
signedness = st.sampled_from([np.int8, np.uint8])


def codes(dtype, *shape):
    return np.random.default_rng(shape).integers(256, size=shape, dtype=np.uint8).view(dtype)


def operations(steps):
    return [name for step in steps if (name := step.partition("(")[0]) not in ("transpose", "copy")]


@settings(max_examples=40)
@given(windows(), st.sampled_from([(1, 3, 5), (2, 3, 4), (5, 1, 5)]), signedness, signedness, st.data())
def test_a_convolution_of_any_layout(drawn, channels, x_type, w_type, data):
    (window, lengths), (groups, inputs, maps) = drawn, channels
    layout, filter = data.draw(layouts(window.rank)), data.draw(layouts(window.rank))
    w = ops.constant(laid_out(codes(w_type, maps, *window.size, inputs), filter))

    def build(x, zero):
        bias = ops.align(ops.constant(np.arange(maps, dtype=np.int32) * 99), layout.channel, x.rank)
        sums = integer_convolution(x, w, window, layout, filter, groups, zero, codes(w_type, maps)) + bias
        return ops.clip(requantize(sums, 0.002, 100, x_type, "q31"), 9, 120)

    x = laid_out(codes(x_type, 2, *lengths, groups * inputs), layout)
    assert operations(native_steps(build, x, np.array(77, x_type))) == ["integer_convolution"]


@pytest.mark.parametrize("rounding", get_args(Rounding))
@pytest.mark.parametrize("powers", [range(-33, -1), range(-1, 7)])
def test_every_rounding_at_every_size_of_multiplier(rounding, powers):
    """The sums reach from small ones, which meet the ties, to those near the end of int32."""
    sizes = 2.0 ** np.array(powers)
    multipliers = np.concatenate([sizes, sizes * 1.5, sizes * 1.2345, sizes * (2 - 2**-23), sizes * (2 - 2**-40)])
    bias = np.concatenate([sign * (50.5 / multipliers).clip(0, 2**31 - 999) for sign in (0, 1, -1)]).astype(np.int32)

    def build(x):
        sums = integer_matmul(x, ops.constant(np.ones((1, len(bias)), np.int8))) + bias
        return requantize(sums, np.tile(multipliers, 3), -3, np.int8, rounding)

    steps = native_steps(build, np.arange(-128, 128, dtype=np.int8)[:, None])
    if rounding in ("float", "double") or (rounding != "q15" and multipliers.max() < 1):
        assert steps == ["integer_dense(inner=1, bias, requantize)"]


@pytest.mark.parametrize("multiplier", [0, -0.01, 1e-12, 1e7, np.inf, np.nan])
@pytest.mark.parametrize("rounding", ["float", "double", "q31", "fixed_point"])
def test_unusual_multipliers(multiplier, rounding):
    w = ops.constant(codes(np.int8, 7, 5))
    native_steps(lambda x: requantize(integer_matmul(x, w), multiplier, 3, np.uint8, rounding), codes(np.uint8, 4, 7))


def test_sums_that_are_read_twice_or_scaled_by_rows():
    def build(x, scales):
        sums, others = (integer_matmul(x, ops.constant(codes(np.int8, 7, n)), 3) for n in (5, 4))
        return [sums, requantize(sums, 0.003, 0, np.int8), ops.cast(others, np.float32) * scales]

    native_steps(build, codes(np.uint8, 4, 7), normal(4, 1))


@pytest.mark.parametrize("shape", [(7,), (4, 7), (2, 3, 7)])
def test_a_dynamically_quantised_layer_ends_in_its_kernel(shape):
    def build(x, residual):
        scale, zero = dynamic_parameters(x)
        sums = integer_matmul(quantize(x, scale, zero, np.uint8), ops.constant(codes(np.int8, 7, 5)), zero)
        return ops.relu(ops.cast(sums, np.float32) * (scale * (normal(5) / 99)) + normal(5, seed=1) + residual)

    steps = native_steps(build, normal(*shape), normal(*shape[:-1], 5))
    assert "integer_dense(inner=7, scale, bias, residual, relu)" in steps


def dequantized_weights(axis, *shape):
    """Scales are powers of two here, so that NumPy's floats are exact and no code may differ."""
    scales = np.float32(2) ** -(np.arange(shape[axis], dtype=np.float32) % 3 + 6)
    return dequantize(ops.constant(codes(np.int8, *shape)), scales, codes(np.int8, shape[axis]) // 9, axis=axis)


ENDINGS = {
    "nothing": (lambda y, bias: y, True),
    "a bias and a clamp": (lambda y, bias: ops.clip(bias + y, -1.3, 6), True),
    "a bias between steps": (lambda y, bias: y + bias / 2**12, True),
    "two biases": (lambda y, bias: y + bias + bias, False),
    "a clamp and then a bias": (lambda y, bias: ops.relu(y) + bias, False),
    "crossed bounds": (lambda y, bias: ops.clip(y, 2, 1), False),
    "an infinite bias": (lambda y, bias: y + bias * np.inf, False),
}


@pytest.mark.parametrize("name", ENDINGS)
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_floats_between_codes_are_computed_in_integers(name, dtype):
    (ending, is_whole), bias = ENDINGS[name], ops.constant(np.float32([1, -2, 0.25, 3, -0.5, 1]))

    def build(x):
        x = dequantize(x, 2**-5, 70)
        image = ops.convolution(x, dequantized_weights(0, 6, 2, 3, 3), ops.window([3, 3], padding=1), FIRST, FIRST, 2)
        rows = ops.matmul(ops.transpose(x), ops.transpose(dequantized_weights(0, 6, 2)))
        return [quantize(y, 2**-3, 90, dtype) for y in (ending(image, bias[:, None, None]), ending(rows, bias))]

    steps = operations(native_steps(build, codes(dtype, 2, 4, 5, 5)))
    assert [name for name in steps if name != "formula" or is_whole] == ["integer_convolution", "integer_dense"]


def test_scales_along_the_sum_stay_with_floats():
    def build(x):
        by_column = dequantize(x, np.float32([1, 2, 3]), axis=1)
        return [
            ops.matmul(dequantize(x, 0.1), dequantized_weights(0, 3, 3)),
            ops.matmul(by_column, dequantized_weights(1, 3, 3)),
        ]

    assert "integer_dense" not in operations(native_steps(build, codes(np.int8, 3, 3)))


@pytest.mark.parametrize(("bits", "inner", "block"), [(4, 96, 32), (8, 48, 16), (4, 40, 32), (2, 32, 16), (4, 16, 8)])
@pytest.mark.parametrize("zeros", ["none", "packed", "floats"])
def test_block_weights(bits, inner, block, zeros):
    blocks = -(-inner // block)
    packed, scales = ops.constant(codes(np.uint8, 5, blocks, block * bits // 8)), ops.constant(normal(5 * blocks))
    stored = {"packed": codes(np.uint8, 5 * -(-blocks * bits // 8)), "floats": normal(5, blocks) + 7}.get(zeros)

    def build(*rows):
        zero_points = None if stored is None else ops.constant(stored)
        return [
            block_quantized_matmul(x, packed, scales, zero_points, (inner, 5), bits, block) + normal(5) for x in rows
        ]

    steps = native_steps(build, normal(inner), normal(2, 3, inner))
    assert (steps == [f"dense(inner={inner}, {bits} bits, bias)"] * 2) == (inner in (96, 48))
