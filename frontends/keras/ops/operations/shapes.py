"""Rearranging axes, joining and splitting along them, and making tensors of a shape."""

from __future__ import annotations

from itertools import pairwise
from typing import Any, Literal

from frontends.keras.config.releases import Release
from frontends.keras.ops.operands import along, dtype_of, function, promoted, size, sizes, tensor
from frontends.keras.ops.registry import translator
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.ops import segments
from ngcore.support.dtypes import INT64, Ints
from ngcore.support.limits import require_parts


@function("Reshape")
def reshape(x: Value, newshape: Any) -> Value:
    return ops.reshape(x, sizes(newshape))


@function("Ravel")
def ravel(x: Value) -> Value:
    return ops.reshape(x, [-1])


@function("ExpandDims", "expand_dims")
def expand_dims(x: Any, axis: Ints) -> Value:
    return ops.expand_dims(tensor(x), axis)


@function("Squeeze", "squeeze")
def squeeze(x: Value, axis: Ints = ()) -> Value:
    return ops.squeeze(x, axis or None)


@function("Transpose")
def transpose(x: Value, axes: Ints | None = None) -> Value:
    return ops.transpose(x, axes)


@function("Swapaxes")
def swapaxes(x: Value, axis1: int, axis2: int) -> Value:
    return ops.swapaxes(x, axis1, axis2)


@function("Moveaxis")
def moveaxis(x: Value, source: Ints, destination: Ints) -> Value:
    moved = {position(to, x.rank): position(axis, x.rank) for axis, to in zip(source, destination, strict=True)}
    others = [axis for axis in range(x.rank) if axis not in moved.values()]
    return ops.transpose(x, [moved[place] if place in moved else others.pop(0) for place in range(x.rank)])


@function("BroadcastTo", "broadcast_to")
def broadcast_to(x: Any, shape: Any) -> Value:
    return ops.broadcast_to(tensor(x), sizes(shape))


@function("Tile")
def tile(x: Value, repeats: Any) -> Value:
    counts = sizes(repeats)
    x = ops.expand_dims(x, range(len(counts) - x.rank))
    return ops.tile(x, [1] * (x.rank - len(counts)) + counts)


@function("Repeat", "repeat")
def repeat(x: Any, repeats: Any, axis: int | None = None) -> Value:
    (x, axis), counts = along(tensor(x), axis), tensor(repeats, INT64)
    if counts.shape not in ((), (1,)):
        counts = ops.with_length(counts, 0, ops.length(x, axis), "there are {} counts for {} elements")
        return ops.take(x, segments.lengths_to_ids(counts), axis)
    axis, shape = position(axis, x.rank), ops.lengths(x)
    shape.insert(axis + 1, size(counts))
    return ops.merge_axes(ops.broadcast_to(ops.expand_dims(x, axis + 1), shape), axis, axis + 2)


@function("Concatenate", "concat")
def concatenate(parts: Any, axis: int = 0, *, release: Release) -> Value:
    parts = parts if isinstance(parts, list | tuple) else [parts]
    return ops.concatenate(promoted(release, *parts), axis)


# What FeatureSpace joins its features with.
translator("TFDConcat")(concatenate)


@function("Append")
def append(x1: Any, x2: Any, axis: int | None = None, *, release: Release) -> Value:
    return ops.concatenate([along(each, axis)[0] for each in promoted(release, x1, x2)], axis or 0)


@function("Stack", "stack")
def stack(parts: Any, axis: int = 0, *, release: Release) -> Value:
    return ops.stack(promoted(release, *parts), axis)


@function("Hstack")
def hstack(parts: Any, *, release: Release) -> Value:
    return concatenate(parts, int(tensor(parts[0]).rank > 1), release=release)


@function("Vstack")
def vstack(parts: Any, *, release: Release) -> Value:
    return ops.concatenate([each if each.rank > 1 else each[None] for each in promoted(release, *parts)])


@function("Split")
def split(x: Value, indices_or_sections: Any, axis: int = 0) -> list[Value]:
    if isinstance(indices_or_sections, int):
        return ops.split(x, indices_or_sections, axis)
    return [ops.slice_axis(x, axis, *bounds) for bounds in pairwise([0, *sizes(indices_or_sections), ops.END])]


@function("Unstack", "unstack")
def unstack(x: Value, num: int | None = None, axis: int = 0) -> list[Value]:
    count = ops.known_length(x, axis) if num is None else num
    require_parts(count)
    x = ops.with_length(x, axis, count, "an axis of length {} does not unstack into {} parts")
    return [ops.take(x, ops.cast(i, INT64), axis) for i in range(count)]


@function("Flip", "reverse")
def flip(x: Value, axis: Ints | None = None) -> Value:
    return ops.flip(x, axis)


@function("Rot90")
def rot90(x: Value, k: int = 1, axes: Ints = (0, 1)) -> Value:
    for _ in range(k % 4):
        x = ops.swapaxes(ops.flip(x, axes[1]), *axes)
    return x


@function("Roll", "roll")
def roll(x: Value, shift: Any, axis: Ints | None = None) -> Value:
    if axis is None:
        return ops.reshape(roll(ravel(x), shift, (0,)), ops.lengths(x))
    shifts = sizes(shift)
    for by, each in zip(shifts * len(axis) if len(shifts) == 1 else shifts, axis, strict=True):
        count = ops.cast(ops.length(x, each), INT64)
        x = ops.take(x, (ops.arange(0, count) - by) % ops.maximum(count, 1), each)
    return x


@function("Pad")
def pad(
    x: Value,
    constant_values: Any = None,
    *,
    pad_width: Any,
    mode: Literal["constant", "reflect", "symmetric"] = "constant",
) -> Value:
    amounts = ops.broadcast_to(tensor(pad_width, INT64), [x.rank, 2])
    amounts = ops.not_negative(amounts, "an amount to pad by is {}, and must be at least 0")
    fill = None if constant_values is None or mode != "constant" else tensor(constant_values, x.dtype)
    return ops.pad(x, sizes(amounts[:, 0]), sizes(amounts[:, 1]), mode, fill, mirror_once=True)


@function("Tril")
def tril(x: Value, k: int = 0) -> Value:
    return ops.band(x, None, k)


@function("Triu")
def triu(x: Value, k: int = 0) -> Value:
    return ops.band(x, k, None)


@function("Diagonal")
def diagonal(x: Value, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    x = moveaxis(x, (axis1, axis2), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    count = size(ops.minimum(ops.cast(ops.length(x, -2), INT64), ops.length(x, -1)))
    return ops.einsum("...ii->...i", x[..., :count, :count])


@function("Trace")
def trace(x: Value, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    return ops.sum(diagonal(x, offset, axis1, axis2), -1)


@function("FullLike")
def full_like(x: Value, fill_value: Any, dtype: str | None = None) -> Value:
    return ops.broadcast_to(tensor(fill_value, dtype_of(dtype) if dtype else x.dtype), ops.lengths(x))


@function("ZerosLike")
def zeros_like(x: Value, dtype: str | None = None) -> Value:
    return full_like(x, 0, dtype)


@function("OnesLike")
def ones_like(x: Value, dtype: str | None = None) -> Value:
    return full_like(x, 1, dtype)


@function("ConvertToTensor", "Array", ignore=["sparse", "ragged"])
def convert_to_tensor(x: Any, dtype: str | None = None) -> Value:
    return tensor(x, dtype_of(dtype) if dtype else None)
