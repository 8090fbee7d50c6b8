"""Sequences of tensors, and optional values."""

from __future__ import annotations

from dataclasses import replace

from frontends.common.specs import declared_type
from frontends.onnx.declarations import spec_of
from frontends.onnx.element_types import FLOAT, dtype_of
from frontends.onnx.ops.registry import translator
from frontends.onnx.schema import SCHEMA, Message
from ngcore import ops
from ngcore.ir.containers import OptionalType
from ngcore.ir.graph import Value
from ngcore.ops.shapes import BROADCAST
from ngcore.support.dtypes import INT64
from ngcore.support.errors import Error, ShapeError
from ngcore.support.limits import require_parts


def _readable(sequence: Value) -> Value:
    """A sequence that is sure to be empty has no rank to ask for. A loop that fills it gets traced again."""
    if not ops.list_type(sequence).element_shapes:
        raise Error("the sequence is empty")
    return sequence


@translator("SequenceEmpty")
def sequence_empty(*, dtype: int = FLOAT) -> Value:
    return ops.new_list(dtype_of(dtype))


@translator("SequenceConstruct")
def sequence_construct(first: Value, /, *rest: Value) -> Value:
    sequence = ops.new_list(first.dtype)
    for tensor in (first, *rest):
        sequence = ops.list_insert(sequence, tensor)
    return sequence


@translator("SequenceInsert")
def sequence_insert(sequence: Value, tensor: Value, position: Value | None = None) -> Value:
    return ops.list_insert(sequence, tensor, position)


@translator("SequenceErase")
def sequence_erase(sequence: Value, position: Value | None = None) -> Value:
    return ops.list_erase(sequence, -1 if position is None else position)


@translator("SequenceAt")
def sequence_at(sequence: Value, position: Value) -> Value:
    return ops.list_read(_readable(sequence), position)


@translator("SequenceLength")
def sequence_length(sequence: Value) -> Value:
    return ops.list_length(sequence)


@translator("SplitToSequence")
def split_to_sequence(x: Value, split: Value | None = None, *, axis: int = 0, keepdims: bool = True) -> Value:
    if split is None:
        return ops.list_unstack(x, axis) if not keepdims else _equal_parts(x, axis, ops.length(x, axis), 1)
    if split.rank > 1:
        raise ShapeError(f"'split' must be a scalar or a vector, not {list(split.axes)}")
    if split.rank == 0 and not keepdims and ops.known(split) == 1:
        # The specification ignores `keepdims` here. onnxruntime does not, and PyTorch writes `unbind` this way.
        return ops.list_unstack(x, axis)
    if split.rank == 0:
        total, size = ops.length(x, axis), ops.cast(split, INT64)
        return ops.list_split(x, ops.minimum(total - ops.arange(0, total, size), size), axis)
    # PyTorch's repeat_interleave splits by a ConstantOfShape, and its loop needs to know how long the parts are.
    sizes = split.node.inputs[0] if split.node.primitive is BROADCAST else split
    require_parts(sizes.type.least_size)
    if sizes.is_static and len(distinct := set(ops.known(sizes).ravel().tolist())) == 1 and min(distinct) > 0:
        return _equal_parts(x, axis, ops.length(split, 0), *distinct)
    return ops.list_split(x, split, axis)


def _equal_parts(x: Value, axis: int, count: ops.Size, size: int) -> Value:
    """A sequence whose type tells the length of its elements."""
    x = ops.with_length(x, axis, count * size, "an axis of length {} cannot be split into parts that add up to {}")
    return ops.list_unstack(ops.split_axis(x, axis, [count, size]), axis % x.rank)


@translator("ConcatFromSequence")
def concat_from_sequence(sequence: Value, *, axis: int, new_axis: bool = False) -> Value:
    has_any = ops.at_least(ops.list_length(sequence), 1, "the sequence is empty")
    if not new_axis:
        return ops.after(ops.list_concatenate(_readable(sequence), axis), has_any)
    stacked = ops.list_gather(_readable(sequence), ops.arange(0, ops.list_length(sequence)))
    return ops.after(ops.moveaxis(stacked, 0, axis), has_any)


@translator("Optional")
def optional(x: Value | None = None, *, type: Message | None = None) -> Value:
    if x is not None:
        return ops.some(x)
    spec = spec_of(type or SCHEMA.new("TypeProto"))
    # Nothing can be read from it, so any rank will do where none is stated.
    if (item := declared_type(replace(spec, axes=spec.axes or ()))) is None:
        raise Error("it needs an input, or the type of the one that is absent")
    return ops.absent(item)


@translator("OptionalHasElement")
def optional_has_element(x: Value | None = None) -> Value:
    return ops.is_present(x) if x is not None and isinstance(x.type, OptionalType) else ops.constant(x is not None)


@translator("OptionalGetElement")
def optional_get_element(x: Value) -> Value:
    return ops.present_item(x) if isinstance(x.type, OptionalType) else x
