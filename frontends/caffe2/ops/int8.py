"""Int8 tensors: making them, rearranging them, and their element-wise operators.

Results are those of QNNPACK, Caffe2's default engine, to the last bit. Images are NHWC.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from frontends.caffe2.blobs import Grid, Quantized
from frontends.caffe2.ops import images, shapes
from frontends.caffe2.ops.base import Order, translator
from frontends.caffe2.ops.fills import given_tensor
from frontends.common.nodes import SourceNode
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import quantization
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64, Array, Ints
from ngcore.support.errors import Error

_CODES = np.arange(256)
_PROBABILITIES = Grid(np.float32(1 / 256), 0)
# The larger of a sum's two multipliers has this many bits.
_ADDITION_BITS = 22
# The largest entry of softmax's table of exponentials.
_LARGEST_EXPONENTIAL = 2**23 - 1


def centred(x: Quantized, dtype: DTypeLike = INT64) -> Value:
    return ops.cast(x.value, dtype) - x.grid.zero_point


def result(steps: Value, node: SourceNode) -> Quantized:
    """The node's result from its whole steps above zero, after the Relu that its name may end in."""
    grid = Grid.of(node)
    lowest = grid.zero_point if node.op.endswith("Relu") else 0
    return Quantized(ops.cast(ops.clip(steps + grid.zero_point, lowest, 255), np.uint8), grid)


def rounded_shift(x: Value, bits: ops.Size) -> Value:
    """x / 2^bits, with halves away from zero."""
    bits = ops.cast(bits, INT64)
    return ops.sign(x) * ops.right_shift(ops.absolute(x) + ops.left_shift(1, bits) // 2, bits)


def stated_grid(grid: Grid, node: SourceNode) -> Grid:
    """Caffe2 aborts if an operator that has no say in its result's grid states another."""
    if (stated := Grid.of(node)) != grid:
        raise Error(f"its result has {grid}, and its Y_scale and Y_zero_point state {stated}")
    return grid


def _same_grid(codes: Value, x: Quantized, node: SourceNode) -> Quantized:
    return Quantized(codes, stated_grid(x.grid, node))


@translator("Int8GivenTensorFill")
def given_codes(*, shape: Ints = (), values: Any = b"", node: SourceNode) -> Quantized:
    codes = given_tensor("GivenTensorByteStringToUInt8Fill", {"shape": shape, "values": [values]})
    return Quantized(ops.constant(codes), Grid.of(node))


@translator("Int8GivenIntTensorFill")
def given_bias(*, node: SourceNode) -> Quantized:
    return Quantized(ops.constant(given_tensor("GivenTensorIntFill", node.attributes)), Grid.of(node))


@translator("Int8Quantize")
def quantize(x: Value, *, node: SourceNode) -> Quantized:
    grid = Grid.of(node)
    # Caffe2 converts to int32 before it saturates, and whatever overflows that comes out as the lowest number.
    x = ops.where(x < float(grid.scale) * 2**31, x, -np.inf)
    return Quantized(quantization.quantize(x, ops.constant(grid.scale), grid.zero_point, np.uint8), grid)


@translator("Int8Dequantize")
def dequantize(x: Quantized) -> Value:
    return quantization.dequantize(x.value, ops.constant(x.grid.scale), x.grid.zero_point)


@translator("Int8Add", "Int8AddRelu", "Int8Sum", "Int8SumRelu")
def add(a: Quantized, b: Quantized, *, node: SourceNode) -> Quantized:
    ratios = [Grid.of(node).multiplier(x.grid) for x in (a, b)]
    if not all(2**-14 <= ratio < 2**8 for ratio in ratios):
        raise Error("its inputs' scales must be from 2^-14 to 2^8 times its Y_scale")
    shift = _ADDITION_BITS - int(np.frexp(max(ratios))[1])
    first, second = (centred(x) * int(np.rint(np.ldexp(ratio, shift))) for x, ratio in zip((a, b), ratios, strict=True))
    for axis, size in enumerate(ops.lengths(first)):
        second = ops.with_length(second, axis, size, f"axis {axis} of its inputs has the lengths {{}} and {{}}")
    return result(rounded_shift(first + ops.reshape(second, ops.lengths(first)), shift), node)


@translator("Int8Relu")
def relu(x: Quantized, *, node: SourceNode) -> Quantized:
    return _same_grid(ops.maximum(x.value, x.grid.zero_point), x, node)


def _tabulated(x: Quantized, steps: Callable[[Array], Array], grid: Grid) -> Quantized:
    """`steps` takes each code's steps above zero to the result's."""
    with np.errstate(all="ignore"):
        table = np.rint(steps((_CODES - x.grid.zero_point).astype(FLOAT32))) + grid.zero_point
    if np.isnan(table).any():
        raise Error("its scales and arguments give NaN, which cannot be quantised")
    return Quantized(ops.take(ops.constant(np.clip(table, 0, 255), np.uint8), x.value), grid)


@translator("Int8LeakyRelu")
def leaky_relu(x: Quantized, *, alpha: float = 0.01, node: SourceNode) -> Quantized:
    grid = Grid.of(node)
    ratio = grid.multiplier(x.grid)
    return _tabulated(x, lambda steps: np.where(steps < 0, steps * ratio * np.float32(alpha), steps * ratio), grid)


@translator("Int8Sigmoid")
def sigmoid(x: Quantized, *, node: SourceNode) -> Quantized:
    return _tabulated(x, lambda steps: 256 / (1 + np.exp(-x.grid.scale * steps)), stated_grid(_PROBABILITIES, node))


@translator("Int8Softmax")
def softmax(x: Quantized, *, node: SourceNode) -> Quantized:
    """Over all axes but the first, from a table of integer exponentials that is scaled for their sum to fit 32 bits."""
    rows = ops.as_matrix(x.value, 1)
    top = ops.minimum((2**32 - 1) / ops.cast(ops.length(rows, 1), FLOAT64), _LARGEST_EXPONENTIAL)
    table = ops.cast(ops.rint(top * ops.constant(np.exp(-_CODES * float(x.grid.scale)))), INT64)
    terms = ops.take(table, ops.max(rows, 1, keepdims=True) - rows)
    total = ops.sum(terms, 1, keepdims=True)
    codes = ops.cast(ops.minimum((terms * 256 + total // 2) % 2**32 // total, 255), np.uint8)
    return Quantized(ops.reshape(codes, ops.lengths(x.value)), stated_grid(_PROBABILITIES, node))


@translator("Int8Concat")
def concat(*parts: Quantized, axis: int | None = None, order: Order | None = None, node: SourceNode) -> Quantized:
    """The codes are joined as they are, whatever the grids of the parts after the first."""
    axis = {"NHWC": 3, "NCHW": 1, None: 0}[order] if axis is None else axis
    return _same_grid(ops.concatenate([part.value for part in parts], axis), parts[0], node)


@translator("Int8Flatten")
def flatten(x: Quantized, *, axis: int = 1, node: SourceNode) -> Quantized:
    return _same_grid(shapes.flatten(x.value, axis=axis), x, node)


@translator("Int8Reshape")
def reshape(x: Quantized, shape: Value, *, node: SourceNode) -> tuple[Quantized, Value]:
    codes, old_shape = shapes.reshape(x.value, shape)
    return _same_grid(codes, x, node), old_shape


@translator("Int8Slice")
def slice_(x: Quantized, starts: Value, ends: Value, *, node: SourceNode) -> Quantized:
    return _same_grid(shapes.slice_(x.value, starts, ends), x, node)


@translator("Int8Transpose")
def transpose(x: Quantized, *, axes: Ints = (), node: SourceNode) -> Quantized:
    return _same_grid(shapes.transpose(x.value, axes=axes), x, node)


@translator("Int8ChannelShuffle")
def channel_shuffle(x: Quantized, *, order: Literal["NHWC"], group: int = 1, node: SourceNode) -> Quantized:
    return _same_grid(images.channel_shuffle(x.value, group=group, order=order), x, node)


@translator("Int8ResizeNearest")
def resize_nearest(
    x: Quantized, *, height_scale: float = 1, width_scale: float = 1, output_size: Ints = (), node: SourceNode
) -> Quantized:
    """Caffe2 turns an `output_size` into scales that are whole numbers, so the result may be smaller."""
    scales = None
    if output_size:
        scales = ops.cast(ops.int_vector(output_size) // ops.shape_of(x.value)[1:3], FLOAT32)
    codes = images.resize_nearest(x.value, scales, height_scale=height_scale, width_scale=width_scale, order="NHWC")
    return _same_grid(codes, x, node)
