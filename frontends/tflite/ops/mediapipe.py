"""The custom operators of MediaPipe's segmentation models. Their options are C structs of 32-bit fields."""

from __future__ import annotations

import numpy as np

from frontends.tflite.ops.operands import biased, window_of
from frontends.tflite.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT32
from ngcore.support.errors import Error, Unsupported

_SAME, _VALID = 1, 2
_NHWC = ops.Layout.channels_last(4)


def _fields(options: object, count: int) -> list[int]:
    """They start with the padding, and give a width before its height."""
    fields = (
        np.frombuffer(options, "<i4", count).tolist()
        if isinstance(options, bytes) and len(options) >= 4 * count
        else [0]
    )
    if fields[0] not in (_SAME, _VALID):
        raise Error("its options are damaged")
    return fields


def _block(options: object) -> tuple[int, int]:
    _, stride_w, stride_h, width, height, activation = _fields(options, 6)
    if (stride_h, stride_w) != (height, width) or activation:
        raise Unsupported("only windows that tile the image, and have no activation, are supported")
    return height, width


@translator("Convolution2DTransposeBias")
def transposed_convolution(x: Value, w: Value, bias: Value, *, custom_options: object) -> Value:
    padding, stride_w, stride_h = _fields(custom_options, 3)
    size, strides = ops.known_shape(ops.with_rank(w, "the filter", 4))[1:3], (stride_h, stride_w)
    window, spatial = window_of(size, strides, "SAME" if padding == _SAME else "VALID"), None
    if padding == _SAME:
        spatial = [ops.length(x, axis) * stride for axis, stride in enumerate(strides, 1)]
    return biased(ops.convolution_transpose(x, w, window, _NHWC, ops.Layout.parse("IHWO"), 1, spatial), bias)


@translator("MaxPoolingWithArgmax2D")
def max_pool_with_places(x: Value, *, custom_options: object) -> tuple[Value, Value]:
    """Each maximum's place in its window is a float, a tenth above the whole number."""
    height, width = _block(custom_options)
    blocks = ops.split_axis(ops.split_axis(ops.with_rank(x, "the input", 4), 2, [-1, width]), 1, [-1, height])
    cells = ops.merge_axes(ops.transpose(blocks, (0, 1, 3, 5, 2, 4)), 4, 6)
    return ops.max(cells, -1), ops.cast(ops.argmax(cells, -1), FLOAT32) + 0.1


@translator("MaxUnpooling2D")
def max_unpool(x: Value, places: Value, *, custom_options: object) -> Value:
    height, width = _block(custom_options)
    numbers = ops.constant(np.arange(height * width, dtype=FLOAT32).reshape(height, 1, width, 1))
    x, places = (ops.with_rank(each, "each input", 4)[:, :, None, :, None] for each in (x, places))
    return ops.merge_axes(ops.merge_axes(ops.where(ops.floor(places) == numbers, x, 0), 3, 5), 1, 3)
