"""Pools, which round the number of windows up."""

from __future__ import annotations

from typing import Literal, TypeAlias

import numpy as np

from frontends.caffe.ops.base import both_sides, images, translator
from frontends.common.nodes import SourceNode
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import Ints
from ngcore.support.errors import Error

Method: TypeAlias = Literal["MAX", "AVE", "STOCHASTIC"]

_SPATIAL = (2, 3)
_FLOATS = np.finfo(np.float32)
_TALLEST_PYRAMID = 16


def _window(kernel: Ints, strides: Ints, pads: Ints, rounds_up: bool) -> ops.Window:
    """Only a layer with some padding drops a last window that starts beyond the input."""
    if any(not 0 <= pad < size for pad, size in zip(pads, kernel, strict=True)):
        raise Error(f"its padding {list(pads)} must be smaller than its kernel {list(kernel)}")
    padding: list[ops.Padding] = [
        (pad, pad) if not rounds_up or stride == 1 else
        ops.RoundUp(pad, pad) if any(pads) or stride <= size else (0, stride - 1)
        for size, stride, pad in zip(kernel, strides, pads, strict=True)
    ]  # fmt: skip
    return ops.window(kernel, strides, 1, padding)


def _pooled(x: Value, method: Method, window: ops.Window, pads: Ints) -> Value:
    if method == "MAX":
        return ops.max_pool(x, window, _SPATIAL, floor=float(_FLOATS.min))
    if method == "AVE":
        return ops.average_pool(x, window, _SPATIAL, tuple((pad, pad) for pad in pads) if any(pads) else "input")
    if any(pads):
        raise Error("stochastic pooling cannot have padding")
    # At test time each cell counts by its share of the window's sum.
    return ops.sum_pool(ops.square(x), window, _SPATIAL) / (ops.sum_pool(x, window, _SPATIAL) + float(_FLOATS.tiny))


@translator("Pooling")
def pooling(
    x: Value,
    /,
    *,
    pool: Method = "MAX",
    global_pooling: bool = False,
    kernel_size: int | None = None,
    kernel_h: int | None = None,
    kernel_w: int | None = None,
    stride: int | None = None,
    stride_h: int | None = None,
    stride_w: int | None = None,
    pad: int | None = None,
    pad_h: int | None = None,
    pad_w: int | None = None,
    round_mode: Literal["CEIL", "FLOOR"] = "CEIL",
    ceil_mode: bool = True,
    node: SourceNode,
) -> list[Value]:
    """A second top is each maximum's place in its own channel. `ceil_mode` is DenseNet's word for `round_mode`."""
    x, kernel = images(x), both_sides("kernel", kernel_size, kernel_h, kernel_w)
    strides = both_sides("stride", stride, stride_h, stride_w) or (1, 1)
    pads = both_sides("pad", pad, pad_h, pad_w) or (0, 0)
    if global_pooling:
        if kernel or strides != (1, 1) or any(pads):
            raise Error("global pooling takes no kernel, stride or padding")
        if pool != "STOCHASTIC" and node.output_count == 1:
            return [(ops.max if pool == "MAX" else ops.mean)(x, _SPATIAL, keepdims=True)]
        kernel = ops.known_length(x, 2), ops.known_length(x, 3)
    if not kernel:
        raise Error("it has no kernel size")
    window = _window(kernel, strides, pads, rounds_up=round_mode == "CEIL" and ceil_mode)
    y = _pooled(x, pool, window, pads)
    if pool != "MAX" or node.output_count == 1:
        return [y]
    places = ops.mod(ops.max_pool_indices(x, window, _SPATIAL), ops.product(ops.lengths(x)[2:]))
    return [y, ops.where(y > float(_FLOATS.min), ops.cast(places, x.dtype), -1)]


@translator("SPP")
def spatial_pyramid(x: Value, /, *, pyramid_height: int, pool: Method = "MAX") -> Value:
    """Level n aims at 2ⁿ bins a side. Padding may leave it with another number."""
    if not 1 <= pyramid_height <= _TALLEST_PYRAMID:
        raise Error(f"its `pyramid_height` must be from 1 to {_TALLEST_PYRAMID}, not {pyramid_height}")
    sides, levels = [ops.known_length(images(x), axis) for axis in _SPATIAL], []
    for bins in (2**level for level in range(pyramid_height)):
        kernel = tuple(-(-side // bins) for side in sides)
        pads = tuple((size * bins - side + 1) // 2 for size, side in zip(kernel, sides, strict=True))
        levels.append(_pooled(x, pool, _window(kernel, kernel, pads, rounds_up=True), pads))
    return levels[0] if pyramid_height == 1 else ops.concatenate([ops.as_matrix(level, 1) for level in levels], 1)
