import ml_dtypes
import numpy as np
import pytest

from ngcore import ops
from ngcore.ops import quantization as q
from ngcore.support.errors import ShapeError
from tests.ngcore.building import assert_close, native_steps, normal, run
from tests.ngcore.onnx_oracle import onnx_result

FIRST = ops.Layout.channels_first(4)
INF, NAN = np.inf, np.nan


def codes(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng([seed, *shape]).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def assert_same(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16])
@pytest.mark.parametrize(("shape", "block"), [((), 0), ((5,), 0), ((4, 3, 6), 2)])
def test_there_and_back_as_onnxruntime_goes(dtype, shape, block, backend):
    x, scale, zero = normal(4, 5, 6) * 50, np.abs(normal(*shape)) + np.float32(0.01), codes(dtype, *shape)

    def both(x, scale, zero):
        there = q.quantize(x, scale, zero, dtype, 1, block)
        return there, q.dequantize(there, scale, zero, axis=1, block_size=block)

    there, back = run(both, x, scale, zero, backend=backend, free=True)
    assert_same(there, onnx_result("QuantizeLinear", x, scale, zero, block_size=block))
    assert_same(back, onnx_result("DequantizeLinear", there, scale, zero, block_size=block))


@pytest.mark.parametrize(
    ("dtype", "want"),
    [
        (ml_dtypes.int4, [-8, -1, 1, 3, 3, 7]),
        (ml_dtypes.uint4, [0, 0, 1, 3, 3, 15]),
        (ml_dtypes.int2, [-2, -1, 1, 1, 1, 1]),
        (ml_dtypes.uint2, [0, 0, 1, 3, 3, 3]),
        (np.int32, [-(2**31), -1, 1, 3, 3, 2**31 - 1]),
        (ml_dtypes.float4_e2m1fn, [-6, -0.5, 1.5, 2, 4, 6]),
    ],
)
def test_halves_go_to_even_and_the_ends_saturate(dtype, want, backend):
    got = run(lambda x: q.quantize(x, 2.0, 1, dtype), np.float32([-INF, -3, 1, 3, 5, 1e30]), backend=backend)
    assert got.dtype == dtype
    assert got.astype(float).tolist() == want


@pytest.mark.parametrize(
    ("dtype", "saturating", "want"),
    [
        (ml_dtypes.float8_e4m3fn, True, [1, 448, -448, NAN]),
        (ml_dtypes.float8_e4m3fn, False, [1, NAN, NAN, NAN]),
        (ml_dtypes.float8_e4m3fnuz, True, [1, 240, -240, NAN]),
        (ml_dtypes.float8_e5m2, True, [1, 57344, -57344, NAN]),
        (ml_dtypes.float8_e5m2, False, [1, INF, -INF, NAN]),
        (ml_dtypes.float8_e5m2fnuz, False, [1, NAN, NAN, NAN]),
    ],
)
def test_narrow_floats_follow_the_tables_of_onnx(dtype, saturating, want):
    got = run(lambda x: q.narrow_float(x, dtype, saturating), np.float32([1.0625, 1e6, -INF, NAN]))
    np.testing.assert_array_equal(got.astype(float), want)


@pytest.mark.parametrize(
    ("rounding", "saturating", "want"),
    [
        ("up", True, [2.0**-127, 2, 2, 4, 2.0**127, NAN]),
        ("down", True, [2.0**-127, 1, 1, 4, 2.0**127, NAN]),
        ("nearest", False, [NAN, 1, 2, 4, NAN, NAN]),
    ],
)
def test_powers_of_two(rounding, saturating, want):
    x = np.float32([0, 1.1, 1.5, 4, INF, NAN])
    got = run(lambda x: q.narrow_float(x, ml_dtypes.float8_e8m0fnu, saturating, rounding), x)
    np.testing.assert_array_equal(got.astype(float), want)


@pytest.mark.parametrize("x", [normal(50), np.abs(normal(9)), -np.abs(normal(9)), np.zeros(3, np.float32), normal(0)])
def test_dynamic_quantisation(x, backend):
    def dynamic(x):
        scale, zero = q.dynamic_parameters(x)
        return q.quantize(x, scale, zero, np.uint8), scale, zero

    for got, want in zip(
        run(dynamic, x, backend=backend), onnx_result("DynamicQuantizeLinear", x, outputs=3), strict=True
    ):
        assert_same(got, want)


@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16])
@pytest.mark.parametrize("inner", [0, 7, 300, 3001])
def test_matmul_is_exact_even_when_every_term_is_large(inner, dtype, static, backend):
    large = np.iinfo(dtype).max - 3
    a, b = codes(dtype, 2, 3, inner) | large, codes(dtype, inner, 4) | large
    a_zero, b_zero = np.array([0, 1, 2], dtype), np.array([3, 0, 1, 2], dtype)
    want = ((a.astype(int) - a_zero[:, None]) @ (b.astype(int) - b_zero)).astype(np.int32)

    def product(a, *fed):
        b_value, a_zero_value, b_zero_value = map(ops.constant, (b, a_zero, b_zero)) if static else fed
        return q.integer_matmul(a, b_value, a_zero_value, b_zero_value)

    assert_same(run(product, a, b, a_zero, b_zero, backend=backend), want)
    assert_same(run(product, a, b, a_zero, b_zero, backend=backend, free=True), want)


def test_wider_codes_reach_the_kernel_for_floats_whole_where_the_weights_allow():
    weights = ops.constant((normal(1024, 8) * 30).clip(-127, 127).astype(np.int16))
    steps = native_steps(lambda a: q.integer_matmul(a, weights, 3), codes(np.uint8, 5, 1024))
    assert [step for step in steps if step.startswith("dense")] == ["dense(inner=1024)"]


@pytest.mark.parametrize(("channels", "groups"), [(1, 4), (3, 1), (101, 2)])
def test_convolution_is_exact(channels, groups, backend):
    x, w = codes(np.uint8, 2, channels * groups, 6, 5) | 240, codes(np.uint8, 4, channels, 3, 3) | 240
    window = ops.window([3, 3], stride=[2, 1], padding=1)
    got = run(
        lambda x: q.integer_convolution(x, ops.constant(w), window, FIRST, FIRST, groups, 5, 2), x, backend=backend
    )
    settings = {"strides": [2, 1], "pads": [1] * 4, "group": groups}
    assert_same(got, onnx_result("ConvInteger", x, w, np.uint8(5), np.uint8(2), **settings))


def test_a_requantised_convolution_with_parameters_for_each_map(backend):
    x, w, bias = codes(np.uint8, 1, 3, 9, 9), codes(np.uint8, 4, 3, 2, 2), np.int32([500, -900, 0, 7])
    x_scale, w_scale, y_scale = np.float32(0.02), np.float32([0.01, 0.02, 0.005, 0.03]), np.float32(0.11)
    x_zero, w_zero, y_zero = np.uint8(120), np.full(4, 130, np.uint8), np.uint8(100)

    def layer(x):
        pairs = (x_scale, x_zero), (w_scale, w_zero), (y_scale, y_zero)
        encodings = tuple(q.Encoding(*map(ops.constant, pair)) for pair in pairs)
        return q.quantized_convolution(
            x, ops.constant(w), encodings, ops.constant(bias), ops.window([2, 2]), FIRST, FIRST
        )

    want = onnx_result("QLinearConv", x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias)
    assert_same(run(layer, x, backend=backend), want)


@pytest.mark.parametrize("zeros", ["none", "packed", "floats"])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_a_product_with_block_weights_against_a_plain_loop(bits, zeros, backend):
    inner, columns, block, blocks = 37, 3, 16, 3
    a, scales = normal(2, inner), normal(columns, blocks)
    packed = codes(np.uint8, columns, blocks, block * bits // 8)
    given = {"none": None, "packed": codes(np.uint8, columns, -(-blocks * bits // 8)), "floats": scales + 3}[zeros]

    def code(row, place):
        return int.from_bytes(row.tobytes(), "little") >> place * bits & 2**bits - 1

    want = np.zeros((2, columns))
    for n, k in np.ndindex(columns, inner):
        if zeros == "packed":
            zero = code(given[n], k // block)
        else:
            zero = 2 ** (bits - 1) if given is None else given[n, k // block]
        want[:, n] += a[:, k] * (code(packed[n], k) - zero) * scales[n, k // block]
    weights = [None if each is None else ops.constant(each) for each in (packed, scales, given)]
    got = run(lambda a: q.block_quantized_matmul(a, *weights, (inner, columns), bits, block), a, backend=backend)
    np.testing.assert_allclose(got, want, rtol=1e-4)


def test_fixed_point_rounds_twice_as_caffe2_does():
    got = run(lambda sums: q.requantize(sums, 0.25, 0, np.int8, "fixed_point"), np.arange(-6, 7, dtype=np.int32))
    assert got.tolist() == [-2, -1, -1, -1, -1, 0, 0, 1, 1, 1, 1, 2, 2]


def test_fixed_point_with_a_multiplier_above_one():
    got = run(lambda sums: q.requantize(sums, 2.75, 1, np.int8, "fixed_point"), np.int32([-3, 1, 4, 99]))
    assert got.tolist() == [-7, 4, 12, 127]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: q.spread(ops.constant([1.0, 2.0]), x, 1), "cannot broadcast"),
        (lambda x: q.spread(x, x, 1), "whole tensor or one axis"),
        (lambda x: q.quantize(x, x, None, np.int8, 1, 2), "3 scales or zero points for 2 blocks"),
        (lambda x: q.integer_matmul(x, x), "operands of at most 16 bits"),
        (lambda x: q.fake_quantize(x, 0, 1, bits=1), "2 to 16 bits"),
    ],
)
def test_parameters_that_do_not_fit(function, message):
    with pytest.raises(ShapeError, match=message):
        run(function, normal(3, 3))


@pytest.mark.parametrize(
    ("settings", "want"),
    [
        ((0, 6, 4, False, False), [0, 0, 0, 0.4, 1.6, 2.8, 6]),
        ((0, 6, 4, False, True), [0, 0, 0, 0.4, 1.6, 2.4, 6]),
        ((-1.1, 2, 3, True), [-1.033333, -0.516667, 0, 0.516667, 1.55, 2.066667, 2.066667]),
        ((0, 0), [0] * 7),
    ],
)
def test_fake_quantisation_gives_tensorflows_values(settings, want, backend):
    x = np.float32([-2, -0.3, 0, 0.33, 1.4, 2.6, 7])
    assert_close(run(lambda x: q.fake_quantize(x, *settings), x, backend=backend), want)
