"""The operators on integer codes that onnxruntime's quantisers write.

Each follows onnxruntime's order of float32 operations on x86-64: that decides where a result halfway between two
codes goes. A zero point that is left out is 0.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple

from frontends.onnx.ops.operands import scalar
from frontends.onnx.ops.quantization import dynamic_quantize_linear
from frontends.onnx.ops.registry import translator
from frontends.onnx.ops.windows import AutoPad, pool_window, spatial_axes
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.ops.quantization import (
    Encoding,
    block_quantized_matmul,
    dequantize,
    integer_matmul,
    quantize,
    quantized_matmul,
    requantize,
    saturate,
)
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64, DType, Ints
from ngcore.support.errors import Error, ShapeError, Unsupported


class _Code(NamedTuple):
    """How one whole tensor is quantised, in scalars."""

    scale: Value
    zero_point: Value | None

    @staticmethod
    def of(scale: Value | None, zero_point: Value | None) -> _Code:
        if scale is None:
            raise Error("one of its scales is missing")
        return _Code(scalar(scale), None if zero_point is None else scalar(zero_point))

    @property
    def zero(self) -> Value:
        return ops.cast(0 if self.zero_point is None else self.zero_point, FLOAT32)

    def centred(self, codes: Value) -> Value:
        return ops.cast(codes, FLOAT32) - self.zero

    def decode(self, codes: Value) -> Value:
        return dequantize(codes, self.scale, self.zero_point)

    def encode(self, x: Value, dtype: DType) -> Value:
        return quantize(x, self.scale, self.zero_point, dtype)


def _mapped(function: Callable[[Value], Value], x: Value, source: _Code, target: _Code) -> Value:
    return target.encode(function(source.decode(x)), x.dtype)


def _multiply_add(a: Value, b: Value, c: Value) -> Value:
    """a * b + c, rounded once."""
    return ops.cast(ops.cast(a, FLOAT64) * ops.cast(b, FLOAT64) + ops.cast(c, FLOAT64), FLOAT32)


def _sum(a: Value, left: _Code, b: Value, right: _Code, result: _Code) -> Value:
    a_ratio, b_ratio = left.scale / result.scale, right.scale / result.scale
    offset = result.zero - _multiply_add(a_ratio, left.zero, b_ratio * right.zero)
    return _multiply_add(a, a_ratio, _multiply_add(b, b_ratio, offset))


def _product(a: Value, left: _Code, b: Value, right: _Code, result: _Code) -> Value:
    return left.centred(a) * right.centred(b) * (left.scale * right.scale / result.scale) + result.zero


def _register_binary(op: str, steps: Callable[[Value, _Code, Value, _Code, _Code], Value]) -> None:
    @translator(op)
    def binary(
        a: Value,
        a_scale: Value,
        a_zero_point: Value | None = None,
        b: Value | None = None,
        b_scale: Value | None = None,
        b_zero_point: Value | None = None,
        c_scale: Value | None = None,
        c_zero_point: Value | None = None,
    ) -> Value:
        if b is None:
            raise Error("its input 'b' is missing")
        left, right = _Code.of(a_scale, a_zero_point), _Code.of(b_scale, b_zero_point)
        return saturate(ops.rint(steps(a, left, b, right, _Code.of(c_scale, c_zero_point))), a.dtype)


_register_binary("com.microsoft.QLinearAdd", _sum)
_register_binary("com.microsoft.QLinearMul", _product)


def _codes(parameters: tuple[Value | None, ...]) -> tuple[_Code, _Code]:
    """From the input's scale and zero point, and then the output's."""
    if len(parameters) not in (3, 4):
        raise Error("it needs a scale and a zero point for its input, and for its output")
    x_scale, x_zero_point, y_scale, y_zero_point, *_ = *parameters, None
    return _Code.of(x_scale, x_zero_point), _Code.of(y_scale, y_zero_point)


@translator("com.microsoft.QLinearSigmoid")
def qlinear_sigmoid(x: Value, *parameters: Value | None) -> Value:
    return _mapped(ops.sigmoid, x, *_codes(parameters))


@translator("com.microsoft.QLinearLeakyRelu")
def qlinear_leaky_relu(x: Value, *parameters: Value | None, alpha: float = 0.01) -> Value:
    return _mapped(lambda real: ops.leaky_relu(real, alpha), x, *_codes(parameters))


@translator("com.microsoft.QLinearSoftmax")
def qlinear_softmax(x: Value, *parameters: Value | None, opset: int, axis: int | None = None) -> Value:
    source, target = _codes(parameters)
    axis = position((1 if opset < 13 else -1) if axis is None else axis, x.rank)
    shares = ops.softmax(source.decode(x), range(axis, x.rank) if opset < 13 else axis)
    return saturate(ops.rint(shares * ops.floor(1 / target.scale)) + target.zero, x.dtype)


@translator("com.microsoft.QLinearConcat")
def qlinear_concat(y_scale: Value, y_zero_point: Value, *triples: Value, axis: int) -> Value:
    if len(triples) % 3:
        raise ShapeError("each of its parts needs a scale and a zero point")
    codes = map(_Code.of, triples[1::3], triples[2::3])
    parts = [code.decode(part) for part, code in zip(triples[::3], codes, strict=True)]
    return _Code.of(y_scale, y_zero_point).encode(ops.concatenate(parts, axis), y_zero_point.dtype)


@translator("com.microsoft.QLinearWhere")
def qlinear_where(
    condition: Value,
    x: Value,
    x_scale: Value,
    x_zero_point: Value,
    y: Value,
    y_scale: Value,
    y_zero_point: Value,
    z_scale: Value,
    z_zero_point: Value,
) -> Value:
    chosen = ops.where(condition, _Code.of(x_scale, x_zero_point).decode(x), _Code.of(y_scale, y_zero_point).decode(y))
    return _Code.of(z_scale, z_zero_point).encode(chosen, x.dtype)


@translator("com.microsoft.QLinearGlobalAveragePool")
def qlinear_global_average_pool(x: Value, *parameters: Value | None, channels_last: Literal[0, 1] = 0) -> Value:
    (source, target), axes = _codes(parameters), [axis - channels_last for axis in spatial_axes(x)]
    cells = ops.cast(ops.product(ops.length(x, axis) for axis in axes), FLOAT32)
    sums = ops.sum(ops.cast(source.centred(x), INT64), axes, keepdims=True)
    return requantize(sums, source.scale / (target.scale * cells), target.zero, x.dtype)


@translator("com.microsoft.QLinearAveragePool")
def qlinear_average_pool(
    x: Value,
    *parameters: Value | None,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: bool = False,
    channels_last: Literal[0, 1] = 0,
    count_include_pad: bool = False,
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    source, target = _codes(parameters)
    sliding = pool_window(kernel_shape, strides, (), pads, auto_pad, ceil_mode)
    # Unlike AveragePool, it also counts the part of a window that overhangs the padding.
    axes = [axis - channels_last for axis in spatial_axes(x)]
    means = ops.average_pool(source.decode(x), sliding, axes, "window" if count_include_pad else "input")
    return saturate(ops.rint(means / target.scale + target.zero), x.dtype)


@translator("com.microsoft.QGemm")
def qgemm(
    a: Value,
    a_scale: Value,
    a_zero_point: Value,
    b: Value,
    b_scale: Value,
    b_zero_point: Value,
    c: Value | None = None,
    y_scale: Value | None = None,
    y_zero_point: Value | None = None,
    *,
    alpha: float = 1.0,
    transA: bool = False,
    transB: bool = False,
) -> Value:
    if (a.rank, b.rank) != (2, 2):
        raise ShapeError(f"it needs matrices, not {list(a.axes)} and {list(b.axes)}")
    a, b = ops.transpose(a) if transA else a, ops.transpose(b) if transB else b
    source = Encoding(scalar(a_scale) if alpha == 1 else alpha * scalar(a_scale), scalar(a_zero_point))
    if y_scale is not None:
        target = Encoding(scalar(y_scale), ops.cast(0 if y_zero_point is None else scalar(y_zero_point), a.dtype))
        return quantized_matmul(a, b, (source, Encoding(b_scale, b_zero_point), target), c)
    sums = integer_matmul(a, b, source.zero_point, b_zero_point)
    return dequantize(sums if c is None else sums + c, source.scale * b_scale, axis=1)


@translator("com.microsoft.MatMulIntegerToFloat")
def matmul_integer_to_float(
    a: Value,
    b: Value,
    a_scale: Value,
    b_scale: Value,
    a_zero_point: Value | None = None,
    b_zero_point: Value | None = None,
    bias: Value | None = None,
) -> Value:
    sums = ops.cast(integer_matmul(a, b, a_zero_point, b_zero_point), FLOAT32)
    y = ops.cast(sums * (ops.widened(a_scale) * ops.widened(b_scale)), a_scale.dtype)
    return ops.scale_and_shift(y, None, bias, -1)


@translator("com.microsoft.DynamicQuantizeMatMul")
def dynamic_quantize_matmul(
    a: Value, b: Value, b_scale: Value, b_zero_point: Value | None = None, bias: Value | None = None
) -> Value:
    codes, scale, zero_point = dynamic_quantize_linear(a)
    return matmul_integer_to_float(codes, b, scale, b_scale, zero_point, b_zero_point, bias)


@translator("com.microsoft.MatMulNBits")
def matmul_n_bits(
    a: Value,
    b: Value,
    scales: Value,
    zero_points: Value | None = None,
    g_idx: Value | None = None,
    bias: Value | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: Literal[2, 4, 8] = 4,
    accuracy_level: Literal[0, 1, 2, 3, 4] = 0,
) -> Value:
    """`accuracy_level` is the least precision that a runtime may use for `a`, so full precision meets any."""
    if g_idx is not None:
        raise Unsupported("its input 'g_idx' is not supported")
    y = block_quantized_matmul(a, b, scales, zero_points, (K, N), bits, block_size)
    return y if bias is None else y + bias
