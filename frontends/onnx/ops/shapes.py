"""Operators that read a shape, or rearrange, join, cut and pad without computing."""

from __future__ import annotations

from typing import Literal

import numpy as np

from frontends.common.nodes import SourceNode
from frontends.onnx.ops.operands import begins_and_ends, is_length_of, sizes_in, stated
from frontends.onnx.ops.registry import translator
from ngcore import ops
from ngcore.ir.axes import positions
from ngcore.ir.graph import Value
from ngcore.ops import Layout, Size
from ngcore.support.dtypes import INT64, Ints
from ngcore.support.errors import ShapeError
from ngcore.support.limits import require_parts


@translator("Shape")
def shape(x: Value, *, start: int = 0, end: int | None = None) -> Value:
    return ops.int_vector(ops.lengths(x)[start:end])


@translator("Size")
def size(x: Value) -> Value:
    return ops.cast(ops.product(ops.lengths(x)), INT64)


def _keeping(x: Value, axis: int, size: Size, marker: int) -> Size:
    """`size`, unless it is the marker that stands for the length that the axis has."""
    if isinstance(size, int):
        return ops.length(x, axis) if size == marker else size
    if x.shape[axis] == marker or is_length_of(size, x, axis):
        return size
    return ops.where(size == marker, ops.length(x, axis), size)


def _may_keep_a_length(x: Value, shape: Value) -> bool:
    """Whether a 0 in `shape` may stand for another length."""
    if shape.entries is None or shape.rank != 1:
        return True
    return not all(n == own or (isinstance(n, int) and n) for n, own in zip(shape.entries, x.shape, strict=False))


@translator("Reshape")
def reshape(x: Value, shape: Value, *, allowzero: bool = False) -> Value:
    if allowzero or not (shape.is_static or _may_keep_a_length(x, shape)):
        return ops.reshape(x, shape)
    return ops.reshape(x, [_keeping(x, i, n, marker=0) if i < x.rank else n for i, n in enumerate(sizes_in(shape))])


@translator("Expand")
def expand(x: Value, shape: Value) -> Value:
    sizes = sizes_in(shape)
    x = ops.expand_dims(x, range(len(sizes) - x.rank))
    sizes = [*[1] * (x.rank - len(sizes)), *sizes]
    return ops.broadcast_to(x, [_keeping(x, axis, size, marker=1) for axis, size in enumerate(sizes)])


@translator("Flatten")
def flatten(x: Value, *, axis: int = 1) -> Value:
    return ops.as_matrix(x, axis)


@translator("Squeeze")
def squeeze(x: Value, axes: Ints = ()) -> Value:
    return ops.squeeze(x, axes or None)


@translator("Unsqueeze")
def unsqueeze(x: Value, axes: Ints) -> Value:
    return ops.expand_dims(x, axes)


@translator("Transpose")
def transpose(x: Value, *, perm: Ints | None = None) -> Value:
    return ops.transpose(x, perm)


@translator("Tile")
def tile(x: Value, repeats: Value) -> Value:
    return ops.tile(x, repeats)


@translator("Concat")
def concat(*parts: Value, axis: int) -> Value:
    return ops.concatenate(parts, axis)


@translator("Split")
def split(
    x: Value, split: Value | None = None, *, axis: int = 0, num_outputs: int | None = None, node: SourceNode
) -> list[Value]:
    parts: int | list[Size] = node.output_count
    if (split := stated(split)) is not None:
        parts = sizes_in(split)
    elif num_outputs is not None:
        require_parts(num_outputs)
        total = ops.length(x, axis)
        longest = (total + num_outputs - 1) // num_outputs
        parts = [*[longest] * (num_outputs - 1), total - longest * (num_outputs - 1)]
    if isinstance(parts, list) and len(parts) != node.output_count:
        raise ShapeError(f"it makes {len(parts)} parts, and has {node.output_count} outputs")
    return ops.split(x, parts, axis)


@translator("Slice")
def slice_(x: Value, starts: Value, ends: Value, axes: Ints = (), steps: Value | None = None) -> Value:
    starts, steps = ops.int_vector(starts), stated(steps)
    axes = positions(axes or range(ops.known_length(starts, 0)), x.rank)
    if steps is not None and not all(isinstance(step, int) and step > 0 for step in sizes_in(steps)):
        # Going backwards from before the first cell still gives that cell, where Python would give none.
        starts = ops.maximum(starts, -ops.int_vector([ops.length(x, axis) for axis in axes]))
        # onnxruntime takes the largest integers for "to the end" in either direction.
        ends = ops.int_vector(ends)
        is_open = (ends == np.iinfo(np.int32).max) | (ends == np.iinfo(np.int64).max)
        ends = ops.where(is_open & (steps < 0), -ops.END, ends)
    return ops.strided_slice(x, starts, ends, steps, axes)


PadMode = Literal["constant", "reflect", "edge", "wrap"]


@translator("Pad")
def pad_by_attributes(x: Value, *, pads: Ints, mode: PadMode = "constant", value: float = 0.0) -> Value:
    return ops.pad(x, *begins_and_ends("pads", pads, x.rank), mode, value)


@translator("Pad", since=11)
def pad(
    x: Value, pads: Value, constant_value: Value | None = None, axes: Ints | None = None, *, mode: PadMode = "constant"
) -> Value:
    axes = positions(axes, x.rank)
    return ops.pad(x, *begins_and_ends("pads", sizes_in(pads), len(axes)), mode, stated(constant_value), axes)


@translator("DepthToSpace")
def depth_to_space(x: Value, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Value:
    return ops.depth_to_space(x, blocksize, Layout.channels_first(4), channel_major=mode == "CRD")


@translator("SpaceToDepth")
def space_to_depth(x: Value, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Value:
    return ops.space_to_depth(x, blocksize, Layout.channels_first(4), channel_major=mode == "CRD")
