"""Reading shapes, rearranging axes, and joining and splitting along them."""

from __future__ import annotations

from frontends.tensorflow.ops.operands import INT32, sizes
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.ops.complex_numbers import conjugate
from ngcore.support.dtypes import INT64, DType, Ints
from ngcore.support.errors import ShapeError
from ngcore.support.limits import require_parts


@translator("Shape", "ShapeN", "VariableShape")
def shape(*tensors: Value, out_type: DType = INT32) -> list[Value]:
    return [ops.cast(ops.shape_of(x), out_type) for x in tensors]


@translator("Size")
def size(x: Value, *, out_type: DType = INT32) -> Value:
    return ops.cast(ops.product(ops.lengths(x)), out_type)


@translator("Rank")
def rank(x: Value) -> Value:
    return ops.constant(x.rank, INT32)


@translator("Reshape")
def reshape(x: Value, shape: Value) -> Value:
    return ops.reshape(x, shape)


@translator("ExpandDims")
def expand_dims(x: Value, axis: int) -> Value:
    return ops.expand_dims(x, axis)


@translator("Squeeze")
def squeeze(x: Value, *, squeeze_dims: Ints = ()) -> Value:
    return ops.squeeze(x, {axis + x.rank if axis < 0 else axis for axis in squeeze_dims} or None)


@translator("Transpose")
def transpose(x: Value, order: Ints) -> Value:
    return ops.transpose(x, order)


@translator("ConjugateTranspose")
def conjugate_transpose(x: Value, order: Ints) -> Value:
    return ops.transpose(conjugate(x), order)


@translator("InvertPermutation")
def invert_permutation(order: Value) -> Value:
    inverse = ops.argsort(order)
    is_permutation = ops.cast(ops.take(order, inverse), INT64) == ops.indices_along(order, 0)
    return ops.after(ops.cast(inverse, order.dtype), ops.check(is_permutation, "{} is not a permutation", order))


@translator("BroadcastTo")
def broadcast_to(x: Value, shape: Value) -> Value:
    return ops.broadcast_to(x, shape)


@translator("BroadcastArgs")
def broadcast_args(first: Value, second: Value) -> Value:
    """The shape that two shapes broadcast to."""
    rank = max(ops.known_length(shape, 0) for shape in (first, second))
    a, b = (ops.pad(shape, [rank - ops.known_length(shape, 0)], [0], fill=1) for shape in (first, second))
    fits = ops.check((a == b) | (a == 1) | (b == 1), "the shapes {} and {} do not broadcast", first, second)
    return ops.after(ops.where(a == 1, b, a), fits)


def _new_order(src_format: str, dst_format: str) -> list[int]:
    """For each letter of the second format, its place in the first."""
    if sorted(src_format) != sorted(dst_format) or len(set(src_format)) != len(src_format):
        raise ShapeError(f"the formats {src_format!r} and {dst_format!r} do not have the same axes, once each")
    return [*map(src_format.index, dst_format)]


@translator("DataFormatDimMap")
def moved_axes(axes: Value, *, src_format: str = "NHWC", dst_format: str = "NCHW") -> Value:
    return ops.take(ops.constant(_new_order(dst_format, src_format), axes.dtype), axes % len(src_format))


@translator("DataFormatVecPermute")
def moved_entries(x: Value, *, src_format: str = "NHWC", dst_format: str = "NCHW") -> Value:
    """`x` has an entry for each axis, or for each spatial one."""
    if ops.known_length(ops.with_rank(x, "its input", 1, 2), 0) == len(src_format) - 2:
        src_format, dst_format = (each.replace("N", "").replace("C", "") for each in (src_format, dst_format))
    x = ops.with_length(x, 0, len(src_format), "it has {} entries for {} axes")
    if x.rank == 2:
        x = ops.with_length(x, 1, 2, "each entry has {} numbers, not {}")
    return ops.take(x, ops.constant(_new_order(src_format, dst_format), INT64))


@translator("Tile")
def tile(x: Value, multiples: Value) -> Value:
    return ops.tile(x, multiples)


@translator("Concat")
def concat(axis: int, *parts: Value) -> Value:
    return ops.concatenate(parts, axis)


@translator("ConcatV2")
def concat_v2(*operands: Value) -> Value:
    *parts, axis = operands
    return ops.concatenate(parts, ops.known(axis).item())


@translator("ConcatOffset", ignore=["shape_type"])
def concat_offset(axis: int, *shapes: Value) -> list[Value]:
    """Where each tensor of these shapes starts in their concatenation."""
    table = ops.stack([ops.with_rank(each, "a shape", 1) for each in shapes])
    rank = ops.known_length(table, 1)
    is_joined = ops.arange(0, rank) == position(axis, rank)
    fits = ops.check(is_joined | (table == table[0]), "the shapes {} cannot be joined", table)
    offsets = ops.after(ops.where(is_joined, ops.accumulate(table, 0, exclusive=True), 0), fits)
    return [offsets[i] for i in range(len(shapes))]


@translator("ParallelConcat", ignore=["shape"])
def parallel_concat(*rows: Value) -> Value:
    return ops.concatenate(rows)


@translator("Pack")
def pack(*parts: Value, axis: int = 0) -> Value:
    return ops.stack(parts, axis)


@translator("Unpack")
def unpack(x: Value, *, num: int, axis: int = 0) -> list[Value]:
    require_parts(num)
    last = ops.require_equal(num, ops.length(x, axis), "it unpacks {} parts from an axis of length {}") - 1
    return [ops.take(x, ops.cast(last if i == num - 1 else i, INT64), axis) for i in range(num)]


@translator("Split")
def split(axis: int, x: Value, *, num_split: int) -> list[Value]:
    return ops.split(x, num_split, axis)


@translator("SplitV")
def split_v(x: Value, size_splits: Value, axis: int, *, num_split: int) -> list[Value]:
    parts = sizes(size_splits)
    if len(parts) != num_split:
        raise ShapeError(f"{len(parts)} sizes do not make {num_split} parts")
    # One part may be -1 for the rest, which the sum then counts as -1.
    rest = ops.length(x, axis) - sum(parts) - 1
    lengths = [
        ops.where(part == -1, rest, part) if isinstance(part, Value) else rest if part == -1 else part for part in parts
    ]
    return ops.split(x, lengths, axis)
