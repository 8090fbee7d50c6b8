"""Pools, and the unpooling that reads their indices."""

from __future__ import annotations

from typing import Literal

from frontends.common.nodes import SourceNode
from frontends.onnx.ops.operands import sizes_in
from frontends.onnx.ops.registry import translator
from frontends.onnx.ops.windows import AutoPad, pool_window, spatial_axes, stated_pads, window
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import Pads, Window
from ngcore.support.dtypes import Ints
from ngcore.support.errors import Unsupported


@translator("MaxPool")
def max_pool(
    x: Value,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: bool = False,
    dilations: Ints = (),
    pads: Ints = (),
    storage_order: Literal[0, 1] = 0,
    strides: Ints = (),
    node: SourceNode,
) -> list[Value]:
    sliding, axes = pool_window(kernel_shape, strides, dilations, pads, auto_pad, ceil_mode), spatial_axes(x)
    y = ops.max_pool(x, sliding, axes)
    if node.output_count < 2:
        return [y]
    indices = ops.max_pool_indices(x, sliding, axes)
    return [y, ops.take(_column_major_numbers(x), indices) if storage_order else indices]


def _column_major_numbers(x: Value) -> Value:
    """For each cell in row-major order, its number when the spatial axes are counted the other way round."""
    order = [0, 1, *reversed(spatial_axes(x))]
    numbers = ops.reshape(ops.arange(0, ops.product(ops.lengths(x))), [ops.length(x, axis) for axis in order])
    return ops.reshape(ops.transpose(numbers, order), [-1])


@translator("AveragePool")
def average_pool(
    x: Value,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    sliding = pool_window(kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    counted: ops.Counted = "window" if count_include_pad else "input"
    if count_include_pad and ceil_mode and not auto_pad.startswith("SAME"):
        # The part of a window that overhangs the padding does not count.
        counted = stated_pads(pads, sliding.rank)
        if max(sliding.dilation) > 1 and _overhangs(x, sliding, counted):
            raise Unsupported(
                "a dilated window that overhangs the padding cannot have count_include_pad",
                "ONNX's own tests count the overhang there and onnxruntime does not, so the result is ambiguous.",
            )
    return ops.average_pool(x, sliding, spatial_axes(x), counted)


def _overhangs(x: Value, sliding: Window, stated: tuple[Pads, ...]) -> bool:
    used = sliding.pads([ops.known_length(x, axis) for axis in spatial_axes(x)])
    return any(after > stated_after for (_, after), (_, stated_after) in zip(used, stated, strict=True))


@translator("LpPool")
def lp_pool(
    x: Value,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: bool = False,
    dilations: Ints = (),
    p: int = 2,
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    return ops.lp_pool(x, pool_window(kernel_shape, strides, dilations, pads, auto_pad, ceil_mode), spatial_axes(x), p)


@translator("GlobalAveragePool")
def global_average_pool(x: Value) -> Value:
    return ops.mean(x, range(2, x.rank), keepdims=True)


@translator("GlobalMaxPool")
def global_max_pool(x: Value) -> Value:
    return ops.max(x, range(2, x.rank), keepdims=True)


@translator("GlobalLpPool")
def global_lp_pool(x: Value, *, p: int = 2) -> Value:
    return ops.norm(x, range(2, x.rank), keepdims=True, p=p)


@translator("MaxUnpool")
def max_unpool(
    x: Value,
    indices: Value,
    output_shape: Value | None = None,
    *,
    kernel_shape: Ints,
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    steps = window(kernel_shape, strides, (), pads).stride
    covered = [
        (ops.length(x, axis) - 1) * step + size - sum(ends)
        for axis, step, size, ends in zip(
            spatial_axes(x), steps, kernel_shape, stated_pads(pads, len(steps)), strict=True
        )
    ]
    shape = [*ops.lengths(x)[:2], *covered] if output_shape is None else sizes_in(output_shape)
    for axis, size in enumerate(shape[:2]):
        x = ops.with_length(x, axis, size, f"axis {axis} has length {{}}, and {{}} in its output_shape")
    indices, x = ops.of_one_shape([ops.not_negative(indices, "index {} is negative"), x])
    return ops.reshape(ops.scatter(ops.full([ops.product(shape)], 0, x.dtype), [indices], x), shape)
