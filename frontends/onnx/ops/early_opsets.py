"""What operators meant before opset 7, and the experimental ones that were later dropped from ONNX."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

from frontends.common.nodes import SourceNode
from frontends.common.translators import Floats
from frontends.onnx.element_types import FLOAT, dtype_of
from frontends.onnx.inlining import OnnxNode
from frontends.onnx.ops import elementwise, normalization, products, random, resizing, shapes
from frontends.onnx.ops.operands import sizes_in
from frontends.onnx.ops.registry import translator
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT32, Ints
from ngcore.support.errors import Error, ShapeError, Unsupported


def _with_stated_broadcasting(function: Callable[[Value, Value], Value]) -> Callable[..., Value]:
    def translate(a: Value, b: Value, /, *, broadcast: bool = False, axis: int | None = None) -> Value:
        """`axis` is that of `a` at which the axes of `b` start."""
        return function(a, _starting_at(b, axis, a.rank) if broadcast and axis is not None else b)

    return translate


def _starting_at(x: Value, axis: int, rank: int) -> Value:
    if (behind := rank - position(axis, rank) - x.rank) < 0:
        raise ShapeError(f"{list(x.axes)} does not fit at axis {axis} of a tensor of rank {rank}")
    return ops.expand_dims(x, range(x.rank, x.rank + behind))


for _op in ("Add", "And", "Div", "Equal", "Greater", "Less", "Mul", "Or", "Sub", "Xor"):
    translator(_op, before=7)(_with_stated_broadcasting(elementwise.BINARY[_op]))
translator("Pow", before=7)(_with_stated_broadcasting(elementwise.power))
translator("Gemm", before=7, ignore=["broadcast"])(products.gemm)
# The number of its outputs says the same as `is_test`, and exporters left the attribute out.
translator("BatchNormalization", before=7, ignore=["is_test"])(normalization.batch_normalization)


@translator("PRelu", before=7)
def prelu(x: Value, slope: Value) -> Value:
    """A vector of slopes is for the channels."""
    return ops.leaky_relu(x, _starting_at(slope, 1, x.rank) if slope.rank == 1 and x.rank > 1 else slope)


@translator("Dropout", before=7)
def dropout(x: Value, *, ratio: float = 0.5, is_test: bool = True, node: SourceNode) -> tuple[Value, Value]:
    """Without `is_test` it drops nothing, as after ONNX's version converter."""
    return random.dropout(x, ops.constant(ratio), not is_test, node=node)


@translator("Cast", before=6)
def cast(x: Value, *, to: Any) -> Value:
    if isinstance(to, bytes):
        from onnx import TensorProto

        to = TensorProto.DataType.Value(to.decode().upper())
    return elementwise.cast(x, to=to)


@translator("Concat", before=4)
def concat(*parts: Value, axis: int = 1) -> Value:
    return ops.concatenate(parts, axis)


@translator("Tile", before=6)
def tile(x: Value, tiles: Value, axis: int) -> Value:
    (count,) = sizes_in(ops.cast(tiles, "int64"))
    return ops.tile(x, [count if each == position(axis, x.rank) else 1 for each in range(x.rank)])


@translator("Pad", before=2)
def pad(x: Value, *, paddings: Ints, mode: shapes.PadMode = "constant", value: float = 0.0) -> Value:
    if paddings != paddings[::2] + paddings[1::2]:
        raise Unsupported(
            f"its paddings {list(paddings)} are ambiguous",
            "Opset 1's text lists every beginning first, and its example lists them axis by axis.",
        )
    return shapes.pad_by_attributes(x, pads=paddings, mode=mode, value=value)


@translator("Upsample", before=7)
def upsample(
    x: Value, *, height_scale: float, width_scale: float, mode: Literal["nearest", "bilinear"] = "nearest"
) -> Value:
    scales = ops.constant([1, 1, height_scale, width_scale], FLOAT32)
    return resizing.upsample(x, scales, mode="linear" if mode == "bilinear" else mode)


@translator("MeanVarianceNormalization", before=9)
def mean_variance_normalization(x: Value, *, across_channels: bool = False, normalize_variance: bool = True) -> Value:
    """onnxruntime takes the statistics over the batch as well."""
    axes = (0, 1, 2, 3) if across_channels else (0, 2, 3)
    if normalize_variance:
        return normalization.mean_variance_normalization(x, axes=axes)
    return x - ops.mean(x, axes, keepdims=True)


@translator("Affine")
def affine(x: Value, *, alpha: float = 1.0, beta: float = 0.0) -> Value:
    return alpha * x + beta


@translator("Scale")
def scale(x: Value, *, scale: float = 1.0) -> Value:
    return scale * x


@translator("ScaledTanh")
def scaled_tanh(x: Value, *, alpha: float, beta: float) -> Value:
    return alpha * ops.tanh(beta * x)


@translator("ParametricSoftplus")
def parametric_softplus(x: Value, *, alpha: float, beta: float) -> Value:
    return alpha * ops.softplus(beta * x)


@translator("ImageScaler")
def image_scaler(x: Value, *, scale: float = 1.0, bias: Floats = ()) -> Value:
    return ops.scale_and_shift(scale * _images(x), None, ops.constant(bias, x.dtype) if bias else None, axis=1)


@translator("Crop")
def crop(x: Value, *, border: Ints, scale: Ints = ()) -> Value:
    """`border` is what to cut off at the left, top, right and bottom. `scale` is a height and a width to keep."""
    if len(border) != 4 or len(scale) not in (0, 2) or min(border + scale) < 0:
        raise ShapeError(f"it takes 4 borders and 2 sizes, none negative, and has {list(border)} and {list(scale)}")
    left, top, right, bottom = border
    x = _images(x)
    for axis, start, behind in ((2, top, bottom), (3, left, right)):
        size = scale[axis - 2] if scale else ops.length(x, axis) - start - behind
        x = ops.with_length(ops.slice_axis(x, axis, start, start + size), axis, size, "it leaves {} cells, not {}")
    return x


def _images(x: Value) -> Value:
    if x.rank != 4:
        raise ShapeError(f"it takes [batch, channels, height, width], not {list(x.axes)}")
    return x


@translator("DynamicSlice")
def dynamic_slice(x: Value, starts: Value, ends: Value, axes: Ints = ()) -> Value:
    return shapes.slice_(x, starts, ends, axes)


@translator("ConstantFill")
def constant_fill(
    x: Value | None = None,
    *,
    value: float = 0.0,
    dtype: int = FLOAT,
    shape: Ints = (),
    extra_shape: Ints = (),
    input_as_shape: bool = False,
    node: OnnxNode,
) -> Value:
    if x is not None and "shape" in node.attributes:
        raise Error("it has both an input and a shape")
    sizes = shape if x is None else sizes_in(x) if input_as_shape else ops.lengths(x)
    return ops.full([*sizes, *extra_shape], ops.cast(ops.constant(value), dtype_of(dtype)))
