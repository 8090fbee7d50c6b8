"""Quantised operators, both ONNX's and those that onnxruntime's quantiser adds."""

import ml_dtypes
import numpy as np
from drawing import require
from onnx import helper

BYTES = ("uint8", "int8")
NARROW = ("int4", "uint4", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz")


def _codes(case, shape, dtype):
    limits = ml_dtypes.iinfo(dtype)
    return np.asarray(case.numbers.integers(limits.min, limits.max + 1, shape)).astype(dtype)


def _scale(case, shape=(), around=0.05):
    """Powers of two put many results halfway between two codes."""
    scale = case.numbers.uniform(0.5, 2, shape) * around
    return case.setting(2 ** np.log2(scale).round() if case.flag() else scale, "float32")


def _zero(case, dtype, shape=()):
    return case.setting(_codes(case, shape, dtype), dtype)


def _parameters(case, dtype, around=0.05):
    return _scale(case, (), around), _zero(case, dtype)


def _quantised(case, shape, dtype):
    return case.feed(_codes(case, shape, dtype)), *_parameters(case, dtype)


def _weights(case, shape, dtype):
    # Without VNNI, onnxruntime adds pairs of products in 16 bits, which larger weights would saturate.
    return case.setting(_codes(case, shape, dtype) // 2, dtype)


def _granularity(case, shape):
    """The shape of a scale, and the attributes that go with it."""
    axis, block = case.axis(len(shape)), case.between(1, 3)
    blocks = list(shape)
    blocks[axis] = -(-shape[axis] // block)
    choices = [([], {}), ([shape[axis]], {"axis": axis}), (blocks, {"axis": axis, "block_size": block})]
    return case.pick(*choices[: 1 + (case.opset >= 13) + (case.opset >= 21)])


def quantize(case):
    shape, dtype = case.shape(), case.pick(*BYTES, "int16", "uint16")
    each, attributes = _granularity(case, shape)
    x = case.feed(case.values(shape).round(case.pick(0, 1, 4)))
    zero = _zero(case, dtype, each) if case.flag() else ""
    case.node("QuantizeLinear", x, _scale(case, each, case.pick(0.01, 2)), zero, **attributes)


def dequantize(case):
    shape, dtype = case.shape(), case.pick(*BYTES, "int16", "uint16", "int32")
    each, attributes = _granularity(case, shape)
    zero = _zero(case, dtype, each) if dtype != "int32" and case.flag() else ""
    case.node("DequantizeLinear", case.feed(_codes(case, shape, dtype)), _scale(case, each), zero, **attributes)


def narrow_types(case):
    require(case.opset >= 19)
    dtype, saturate = case.pick(*NARROW), case.flag()
    code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    values = case.values([12]) * 10 ** case.numbers.uniform(-3, 1 if "int" in dtype else 5, 12)
    if "float" in dtype:
        values[0] = case.pick(np.nan, np.inf, -np.inf, 0)
        # Without saturation, onnxruntime mishandles numbers just beyond the largest.
        excess = abs(values) / float(ml_dtypes.finfo(dtype).max)
        require(saturate or not any((excess > 1) & (excess < 1.2)))
    if case.flag():
        if "int" in dtype:
            # Beyond the range the result is undefined.
            values = values.clip(ml_dtypes.iinfo(dtype).min, ml_dtypes.iinfo(dtype).max)
        x = case.feed(values.astype("float32"))
        case.program(f"q = Cast<to = {code}, saturate = {saturate}>({x}) y = Cast<to = 1>(q)")
    else:
        factor = case.pick(0.3, 1, 2)
        x, scale = case.feed((values * factor).astype("float32")), case.setting(factor, "float32")
        case.program(f"""q = QuantizeLinear<output_dtype = {code}, saturate = {saturate}>({x}, {scale})
            y = DequantizeLinear(q, {scale})""")


def dynamic_quantize(case):
    case.hardship.avoid("infinity")  # The scale is then infinite, and the codes mean nothing.
    x = case.values(case.shape()) * case.pick(0, 1, 1, 100) + case.pick(0, 0, 5, -5)
    case.node("DynamicQuantizeLinear", case.feed(x), outputs=3)


def quantised_product(case):
    case.hardship.avoid("infinity")
    (left, right), (rows, inner, columns) = (case.pick(*BYTES), case.pick(*BYTES)), case.integers(3, 1, 9)
    op = case.pick("MatMulInteger", "QLinearMatMul", "QGemm", "MatMulIntegerToFloat", "DynamicQuantizeMatMul")
    turned = [op == "QGemm" and case.flag() for _ in range(2)]
    shape = ([] if op == "QGemm" else case.shape(0, 2)) + [rows, inner][:: -1 if turned[0] else 1]
    a, a_scale, a_zero = _quantised(case, shape, left)
    b, each = _weights(case, [inner, columns][:: -1 if turned[1] else 1], right), case.pick([], [columns])
    b_scale, b_zero, result = _scale(case, each), _zero(case, right, each), _parameters(case, left, 1)
    if op == "MatMulInteger":
        case.node(op, a, b, case.pick(a_zero, ""), case.pick(b_zero, ""))
    elif op == "QLinearMatMul":
        case.node(op, a, a_scale, a_zero, b, b_scale, b_zero, *result)
    elif op == "QGemm":
        bias = case.setting(case.maybe(_codes(case, case.narrowed([rows, columns]), "int16")), "int32")
        options = {"alpha": case.maybe(0.7), "transA": int(turned[0]), "transB": int(turned[1])}
        case.node(f"com.microsoft.{op}", a, a_scale, a_zero, b, b_scale, b_zero, bias, *result * case.flag(), **options)
    elif op == "MatMulIntegerToFloat":
        case.node(f"com.microsoft.{op}", a, b, a_scale, b_scale, a_zero, b_zero, case.optional_weight([columns]))
    else:
        case.node(f"com.microsoft.{op}", case.data(shape), b, b_scale, b_zero, case.optional_weight([columns]))


def block_quantised_product(case):
    case.hardship.avoid("misfit")  # Spare zero points are of no harm.
    bits, block, inner, columns = case.pick(2, 4, 8), case.pick(16, 32), case.between(1, 70), case.between(1, 5)
    blocks = -(-inner // block)
    zeros = case.setting(case.maybe(_codes(case, [columns, -(-blocks * bits // 8)], "uint8")), "uint8")
    case.node(
        "com.microsoft.MatMulNBits",
        case.data([*case.shape(1, 2), inner]),
        case.setting(_codes(case, [columns, blocks, block * bits // 8], "uint8"), "uint8"),
        _scale(case, [columns, blocks], 2.0**-bits),
        zeros,
        "",
        case.optional_weight([columns]),
        K=inner,
        N=columns,
        bits=bits,
        block_size=block,
    )


def quantised_convolution(case):
    rank, group, left, right = case.between(1, 3), case.between(1, 3), case.pick(*BYTES), case.pick(*BYTES)
    channels, maps = case.between(1, 3), group * case.between(1, 3)
    x, x_scale, x_zero = _quantised(case, [case.between(1, 2), group * channels, *case.integers(rank, 5, 7)], left)
    w, w_zero = _weights(case, [maps, channels, *case.integers(rank, 1, 3)], right), _zero(case, right)
    options = {
        "group": group,
        "strides": case.maybe(case.integers(rank, 1, 2)),
        "dilations": case.maybe(case.integers(rank, 1, 2)),
        "pads": case.maybe(case.integers(2 * rank, 0, 2)),
    }
    if case.flag():
        case.node("ConvInteger", x, w, case.pick(x_zero, ""), case.pick(w_zero, ""), **options)
    else:
        w_scale, result = _scale(case, case.pick([], [maps])), _parameters(case, left, 1)
        bias = case.setting(case.maybe(_codes(case, [maps], "int16")), "int32")
        case.node("QLinearConv", x, x_scale, x_zero, w, w_scale, w_zero, *result, bias, **options)


def quantised_arithmetic(case):
    op, dtype, shape = case.pick("Add", "Mul"), case.pick(*BYTES), [*case.shape(), 17]
    a, b = (_quantised(case, each, dtype) for each in case.rng.sample([shape, case.narrowed(shape)], 2))
    case.node(f"com.microsoft.QLinear{op}", *a, *b, *_parameters(case, dtype, 0.1 if op == "Add" else 0.5))


def quantised_layer(case):
    case.hardship.empty_only_first_axes()
    op = case.pick("Sigmoid", "LeakyRelu", "Softmax", "GlobalAveragePool", "AveragePool")
    dtype, rank = case.pick(*BYTES), case.between(1, 3)
    options = {
        "LeakyRelu": {"alpha": case.maybe(0.3)},
        "Softmax": {"axis": case.axis(rank + 2), "opset": case.pick(11, 13)},
        "GlobalAveragePool": {"channels_last": case.flag()},
        "AveragePool": {
            "kernel_shape": case.integers(rank, 2, 3),
            "strides": case.maybe(case.integers(rank, 1, 2)),
            "pads": case.maybe(case.integers(2 * rank, 0, 1)),
            "ceil_mode": case.maybe(1),
            "count_include_pad": case.maybe(1),
        },
    }
    x = _quantised(case, case.integers(rank + 2, 3, 5), dtype)
    result = _parameters(case, dtype, 1 / 256 if op in ("Sigmoid", "Softmax") else 0.05)
    case.node(f"com.microsoft.QLinear{op}", *x, *result, **options.get(op, {}))


def quantised_selection(case):
    dtype, shape = case.pick(*BYTES), case.shape()
    # onnxruntime crashes on loading some of these if a scale is fed.
    case.feeds_settings = False
    parts, result = (*_quantised(case, shape, dtype), *_quantised(case, shape, dtype)), _parameters(case, dtype)
    if case.flag():
        case.node("com.microsoft.QLinearConcat", *result, *parts, axis=case.axis(len(shape)))
    else:
        case.node("com.microsoft.QLinearWhere", case.data(shape, "bool"), *parts, *result)


def quantised_resize(case):
    require(case.opset >= 11)
    dtype, image = case.pick(*BYTES, "int32"), case.integers(2, 2, 7)
    wanted = [case.pick(*(size for size in range(1, 12) if size != old)) for old in image]
    before, after = case.pick(([], []), ([2, 3], []), ([2], [3]))
    case.node(
        "Resize",
        case.feed(_codes(case, [*before, *image, *after], "int8" if dtype == "int32" else dtype).astype(dtype)),
        *(case.setting([], "float32") if case.opset < 13 else "" for _ in range(2)),
        case.setting([*before, *wanted, *after]),
        mode="linear",
        coordinate_transformation_mode=case.pick("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"),
    )


FAMILIES = [
    quantize,
    dequantize,
    narrow_types,
    dynamic_quantize,
    quantised_product,
    block_quantised_product,
    quantised_convolution,
    quantised_arithmetic,
    quantised_layer,
    quantised_selection,
    quantised_resize,
]
