"""Shapes, and the operations that move elements without reading indices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ngcore import ops
from ngcore.ir.graph import PLACEHOLDER, Value, static_value
from ngcore.ir.lengths import Length
from ngcore.ir.matching import scalar
from ngcore.ops.entries import entries
from ngcore.ops.shapes import (
    BROADCAST,
    CONCATENATE,
    EXPAND_DIMS,
    LABEL,
    LENGTH,
    RESHAPE,
    SQUEEZE,
    TRANSPOSE,
    WITH_LENGTH,
)
from ngcore.ops.slicing import PAD, REQUIRE_EQUAL, SLICE
from ngcore.support.dtypes import INT64, Ints
from ngimport.export.selection.dtypes import runs_in
from ngimport.export.selection.operators import operator, tensor
from ngimport.export.selection.sites import Rules, Site

rule = Rules()

# onnxruntime reads this stop, and END, as "to the start" when the step is negative.
_LARGEST_INT32 = 2**31 - 1


def shape_of(x: Value) -> Value:
    return operator("Shape", [x], tensor(INT64, x.rank))


@rule(LABEL, WITH_LENGTH, REQUIRE_EQUAL)
def unchanged(site: Site, x: Value, *checked_against: Value, **attributes: Any) -> Value:
    return x


@rule(LENGTH)
def length(site: Site, x: Value, *, axis: int) -> Value:
    return site.emit("Gather", shape_of(_after_fusing(site, x)), ops.constant(axis))


def _after_fusing(site: Site, x: Value) -> Value:
    """`x` after the scales and biases that follow it, lest it be made a second time without them for its shape."""
    while len(readers := site.element_readers(x)) == 1 and (reader := readers[0]):
        is_affine = reader.primitive in (ops.add, ops.multiply) and any(each.is_static for each in reader.inputs)
        if not is_affine or reader.outputs[0].shape != x.shape or x.node.primitive is PLACEHOLDER:
            break
        (x,) = reader.outputs
    return x


def _keeps_order(x: Value) -> bool:
    """Whether `x` has its operand's elements in the same row-major order."""
    if x.node.primitive is not TRANSPOSE:
        return x.node.primitive.reshapes
    moved = [axis for axis, size in zip(x.node.attributes["order"], x.shape, strict=True) if size != 1]
    return moved == sorted(moved)


def _constant_target(old: Sequence[Length], new: Sequence[Length]) -> list[int] | None:
    """`new` for Reshape, where 0 copies a length and -1 is whatever is left."""
    free = [axis for axis, size in enumerate(new) if not isinstance(size, int)]
    if 0 in new:
        return None
    if all(axis < len(old) and old[axis] == new[axis] for axis in free):
        return [size if isinstance(size, int) else 0 for size in new]
    return [size if isinstance(size, int) else -1 for size in new] if len(free) == 1 else None


def _is_flattening(old: Sequence[Length], new: Sequence[Length]) -> bool:
    """With no rows, the columns can be any number, so it must be known that they are the rest."""
    return old[0] == new[0] != 0 and any(isinstance(size, int) and size for size in new)


@rule(RESHAPE, EXPAND_DIMS)
def length_as_vector(site: Site, x: Value, *settings: Value, **attributes: Any) -> Value | None:
    if x.node.primitive is not LENGTH or site.type.shape != (1,):
        return None
    shape = shape_of(_after_fusing(site, x.node.inputs[0]))
    return site.emit("Gather", shape, ops.int_vector([x.node.attributes["axis"]]))


@rule(RESHAPE, EXPAND_DIMS, SQUEEZE, TRANSPOSE)
def run_of_reshapes(site: Site, x: Value, *settings: Value, **attributes: Any) -> Value | None:
    """One Reshape for several in a row, or none where they undo each other."""
    if not _keeps_order(site.value):
        return None
    sources = [x]
    while _keeps_order(sources[-1]):
        sources.append(sources[-1].node.inputs[0])
    for source in reversed(sources):
        if source.shape == site.type.shape:
            return source
        if source.rank > site.value.rank == 2 and _is_flattening(source.shape, site.type.shape):
            return site.emit("Flatten", source)
        is_simple = source is x and site.node.primitive in (EXPAND_DIMS, SQUEEZE)
        if not is_simple and (target := _constant_target(source.shape, site.type.shape)) is not None:
            return site.emit("Reshape", source, ops.int_vector(target))
    return None


@rule(RESHAPE)
def reshape(site: Site, x: Value, shape: Value) -> Value:
    if site.opset >= 14:
        return site.emit("Reshape", x, shape, allowzero=1)
    # Before opset 14 a 0 copies the operand's length, so an empty operand is first given zeros in the same places.
    rank = site.value.rank
    column = operator("Reshape", [x, ops.int_vector([1] * rank + [-1])], tensor(x.dtype, *[1] * rank, None))
    zeros = ops.concatenate([ops.cast(shape != 0, INT64), ops.int_vector([1])])
    return site.emit("Reshape", operator("Expand", [column, zeros], tensor(x.dtype, *[None] * (rank + 1))), shape)


@rule(EXPAND_DIMS, SQUEEZE)
def unit_axes(site: Site, x: Value, *, axes: Ints) -> Value:
    name = "Squeeze" if site.node.primitive is SQUEEZE else "Unsqueeze"
    return site.emit(name, x, ops.int_vector(axes)) if site.opset >= 13 else site.emit(name, x, axes=axes)


@rule(TRANSPOSE)
def transpose(site: Site, x: Value, *, order: Ints) -> Value:
    if x.node.primitive is TRANSPOSE:
        return ops.transpose(x.node.inputs[0], [x.node.attributes["order"][axis] for axis in order])
    return site.emit("Transpose", x, perm=order)


@rule(BROADCAST)
def broadcast(site: Site, x: Value, shape: Value) -> Value:
    if x.dtype.name == "bfloat16":
        return ops.cast(ops.broadcast_to(ops.widened(x), shape), x.dtype)
    return site.emit("Expand", x, shape)


@rule(CONCATENATE)
def concatenate(site: Site, *parts: Value, axis: int) -> Value:
    whole = _measured(parts)
    return site.emit("Concat", *parts, axis=axis) if whole is None else shape_of(_after_fusing(site, whole))


def _measured(parts: Sequence[Value]) -> Value | None:
    """The tensor whose whole shape these parts spell, if there is one."""
    if parts[0].dtype != INT64 or parts[0].rank != 1 or any(part.shape != (1,) for part in parts):
        return None
    sizes = tuple(entries(part)[0] for part in parts)
    lengths = [x.node for part in parts for x in part.node.inputs[:1] if x.node.primitive is LENGTH]
    return next((node.inputs[0] for node in lengths if node.inputs[0].shape == sizes), None)


@rule(SLICE)
def strided_slice(site: Site, x: Value, starts: Value, stops: Value, steps: Value, *, axes: Ints) -> Value:
    bounds = list(zip(entries(starts), entries(stops), entries(steps), strict=True))
    if all(each == (0, ops.END, 1) for each in bounds):
        return x
    if not all(
        isinstance(step, int) and (step > 0 or (start, stop) == (ops.END, ops.BEFORE_START))
        for start, stop, step in bounds
    ):
        # Going backwards from before the first cell gives nothing, where ONNX would start at that cell.
        is_empty = (steps < 0) & (starts < -ops.int_vector([ops.length(x, axis) for axis in axes]))
        stops = ops.where(is_empty, 0, ops.where((steps < 0) & (stops >= _LARGEST_INT32), -1, stops))
    return site.emit(
        "Slice", x, starts, stops, ops.int_vector(axes), None if all(each[2] == 1 for each in bounds) else steps
    )


@rule(PAD)
def pad(
    site: Site, x: Value, before: Value, after: Value, fill: Value, *, axes: Ints, mode: ops.PadMode, once: bool
) -> Value:
    widths = [*entries(before), *entries(after)]
    if all(width == 0 for width in widths):
        return x
    grows = all(isinstance(width, int) and width >= 0 for width in widths)
    # onnxruntime reflects no further than the other edge.
    reflects = grows and all(
        not isinstance(size := x.shape[axis], int) or width < size
        for axis, width in zip(axes * 2, widths, strict=True)
        if isinstance(width, int)
    )
    is_direct = {"constant": True, "edge": grows, "reflect": reflects}.get(mode, False)
    if not is_direct or runs_in("Pad", x.dtype) is None:
        for place, axis in enumerate(axes):
            x = (
                x
                if (widths[place], widths[len(axes) + place]) == (0, 0)
                else _padded(x, axis, before[place], after[place], fill, mode)
            )
        return x
    places = [axes.index(axis) + side if axis in axes else -1 for side in (0, len(axes)) for axis in range(x.rank)]
    pads = ops.take(ops.concatenate([before, after, ops.int_vector([0])]), ops.int_vector(places))
    if mode != "constant":
        return site.emit("Pad", x, pads, mode=mode)
    fill_or_none = None if scalar(fill) == 0 else fill
    if grows:
        return site.emit("Pad", x, pads, fill_or_none)
    # Cropping comes second, since it may reach into what the other end has gained.
    grown = (
        site.emit("Pad", x, ops.maximum(pads, 0), fill_or_none)
        if not pads.is_static or np.any(static_value(pads) > 0)
        else x
    )
    return site.emit(
        "Slice", grown, ops.maximum(-before, 0), ops.where(after < 0, after, ops.END), ops.int_vector(axes)
    )


def _padded(x: Value, axis: int, before: Value, after: Value, fill: Value, mode: ops.PadMode) -> Value:
    """Padding as a Gather."""
    size = ops.length(x, axis)
    if mode == "constant":
        cells = ops.arange(-before, size + after)
        filler = ops.broadcast_to(fill, [1 if i == axis else n for i, n in enumerate(ops.lengths(x))])
        return ops.take(ops.concatenate([x, filler], axis), ops.where((cells >= 0) & (cells < size), cells, -1), axis)
    first = ops.maximum(-before, 0)
    kept = size - first - ops.maximum(-after, 0)
    cells = ops.arange(-ops.maximum(before, 0), kept + ops.maximum(after, 0))
    if mode == "edge":
        cells = ops.clip(cells, 0, kept - 1)
    elif mode == "wrap":
        cells = cells % ops.maximum(kept, 1)
    else:
        period = ops.maximum(2 * kept - 2 * (mode == "reflect"), 1)
        cells = ops.minimum(cells % period, period - int(mode == "symmetric") - cells % period)
    return ops.take(x, cells + first, axis)
