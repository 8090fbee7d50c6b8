"""The Int8 operators that sum many codes, exactly, and scale the sums in fixed point. Padding is a real zero."""

from __future__ import annotations

from typing import Literal

import numpy as np

from frontends.caffe2.blobs import Grid, Quantized
from frontends.caffe2.ops import convolutions, pooling
from frontends.caffe2.ops.base import flat, layout_of, translator
from frontends.caffe2.ops.detection import boxes_and_images
from frontends.caffe2.ops.int8 import centred, result, rounded_shift, stated_grid
from frontends.caffe2.ops.windows import LegacyPad, window_of
from frontends.common.nodes import SourceNode
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import detection, quantization
from ngcore.ops.bits import reinterpret
from ngcore.ops.quantization import Encoding
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64

# RoIAlign's bilinear weights are whole numbers of this many parts.
_WEIGHT_PARTS = 255


def _encodings(x: Quantized, weights: Quantized, node: SourceNode) -> tuple[Encoding, Encoding, Encoding]:
    target = Grid.of(node)
    target.multiplier(x.grid, weights.grid)  # which refuses scales that overflow

    def encoding(grid: Grid) -> Encoding:
        return Encoding(ops.constant(grid.scale), ops.constant(grid.zero_point, np.uint8))

    return encoding(x.grid), encoding(weights.grid), encoding(target)


def _bias(bias: Quantized, maps: ops.Size) -> Value:
    """It is taken to be on the sums' grid, whatever it states."""
    return ops.with_length(ops.cast(flat(bias.value), np.int32), 0, maps, "its bias has {} entries for {} outputs")


def _layer_result(codes: Value, node: SourceNode) -> Quantized:
    grid = Grid.of(node)
    return Quantized(ops.maximum(codes, grid.zero_point) if node.op.endswith("Relu") else codes, grid)


@translator("Int8FC")
def fc(x: Quantized, weights: Quantized, bias: Quantized, *, node: SourceNode) -> Quantized:
    rows, columns = ops.as_matrix(x.value, 1), ops.transpose(ops.as_matrix(weights.value, 1))
    operands = rows, columns, _encodings(x, weights, node), _bias(bias, ops.length(columns, 1))
    return _layer_result(quantization.quantized_matmul(*operands, "fixed_point"), node)


@translator("Int8Conv", "Int8ConvRelu")
def conv(
    x: Quantized,
    filter: Quantized,
    bias: Quantized,
    *,
    order: Literal["NHWC"],
    group: int = 1,
    legacy_pad: LegacyPad = 0,
    global_pooling: Literal[0] = 0,
    node: SourceNode,
) -> Quantized:
    layout = layout_of(x.value, order)
    window = window_of(node.attributes, layout, legacy_pad)
    operands = x.value, filter.value, _encodings(x, filter, node), _bias(bias, ops.length(filter.value, 0))
    codes = quantization.quantized_convolution(*operands, window, layout, layout, group, "fixed_point")
    return _layer_result(codes, node)


@translator("Int8ConvTranspose")
def conv_transpose(
    x: Quantized,
    filter: Quantized,
    bias: Quantized,
    *,
    order: Literal["NHWC"],
    group: Literal[1] = 1,
    legacy_pad: Literal[0, 1, 2] = 0,
    node: SourceNode,
) -> Quantized:
    """Float64 holds its sums exactly."""
    steps = ops.cast(quantization.dequantize(filter.value, 1.0, filter.grid.zero_point), FLOAT64)
    products = convolutions.conv_transpose(centred(x, FLOAT64), steps, order=order, legacy_pad=legacy_pad, node=node)
    sums, grid = ops.cast(products, np.int32) + _bias(bias, ops.length(products, -1)), Grid.of(node)
    multiplier = ops.constant(grid.multiplier(x.grid, filter.grid))
    return Quantized(quantization.requantize(sums, multiplier, grid.zero_point, np.uint8, "fixed_point"), grid)


@translator("Int8MaxPool", "Int8MaxPoolRelu")
def max_pool(
    x: Quantized, *, order: Literal["NHWC"], legacy_pad: LegacyPad = 0, global_pooling: bool = False, node: SourceNode
) -> Quantized:
    stated_grid(x.grid, node)
    steps = centred(x, FLOAT32)
    peaks = pooling.max_pool(steps, order=order, legacy_pad=legacy_pad, global_pooling=global_pooling, node=node)
    return result(peaks, node)


def _fraction_and_shift(multiplier: Value, bits: int) -> tuple[Value, Value]:
    """Integers f and s for which f / 2^s is the positive `multiplier`, rounded to so many bits."""
    wide = ops.cast(multiplier, FLOAT64)
    info = np.finfo(FLOAT64)
    stored, one = reinterpret(wide, INT64), 1 << info.nmant
    fraction = ops.rint(ops.cast(stored % one + one, FLOAT64) * 2.0 ** (bits - 1 - info.nmant))
    return ops.cast(fraction, INT64), ops.clip(bits + info.maxexp - 2 - stored // one, 0, 62)


@translator("Int8AveragePool", "Int8AveragePoolRelu")
def average_pool(
    x: Quantized, *, order: Literal["NHWC"], legacy_pad: LegacyPad = 0, global_pooling: bool = False, node: SourceNode
) -> Quantized:
    """It divides by the whole window, padding included."""
    layout = layout_of(x.value, order, least_rank=4)
    if global_pooling:
        sums = ops.sum(centred(x), layout.spatial, keepdims=True)
        cells = ops.product(ops.length(x.value, axis) for axis in layout.spatial)
    else:
        window = pooling.pool_window(node, layout, legacy_pad)
        sums, cells = (
            ops.cast(ops.sum_pool(centred(x, FLOAT64), window, layout.spatial), INT64),
            ops.product(window.size),
        )
    multiplier = ops.constant(x.grid.scale) / (ops.constant(Grid.of(node).scale) * ops.cast(cells, FLOAT32))
    fraction, shift = _fraction_and_shift(multiplier, bits=24)
    return result(rounded_shift(sums * fraction, shift), node)


@translator("Int8RoIAlign")
def roi_align(
    x: Quantized,
    rois: Value,
    *,
    order: Literal["NHWC"] = "NHWC",
    spatial_scale: float = 1,
    pooled_h: int = 1,
    pooled_w: int = 1,
    sampling_ratio: int = -1,
    aligned: bool = False,
    node: SourceNode,
) -> Quantized:
    """A sample outside the image counts as code 0, and not as a real zero."""
    (boxes, images), layout = boxes_and_images(rois), layout_of(x.value, order)
    settings = [pooled_h, pooled_w], layout, spatial_scale, sampling_ratio, aligned
    sums = ops.cast(detection.roi_align(ops.cast(x.value, FLOAT64), boxes, images, *settings, "byte_sum"), INT64)
    samples = ops.constant(sampling_ratio**2, INT64)
    if sampling_ratio <= 0:
        sizes = detection.box_sizes(boxes * spatial_scale - 0.5 * aligned)
        bins = ops.maximum(sizes, 0 if aligned else 1) / ops.constant([pooled_w, pooled_h], FLOAT32)
        samples = ops.align(ops.prod(ops.cast(ops.ceil(bins), INT64), 1), 0, 4)
    parts = samples * _WEIGHT_PARTS
    multiplier = float(x.grid.scale) / (float(Grid.of(node).scale) * ops.cast(ops.maximum(parts, 1), FLOAT64))
    fraction, shift = _fraction_and_shift(multiplier, bits=31)
    # As in gemmlowp, the product is rounded twice.
    product = ops.right_shift((sums - parts * x.grid.zero_point) * fraction + 2**30, 31)
    return result(rounded_shift(product, shift - 31), node)
