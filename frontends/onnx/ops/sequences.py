"""Sequences of tensors, and optional values."""

from __future__ import annotations

from dataclasses import replace

from onnx import TensorProto, TypeProto

from frontends.common.source import declared_type
from frontends.onnx.declarations import spec_of
from frontends.onnx.ops.registry import translator
from frontends.onnx.tensors import dtype_of
from ngcore import ops
from ngcore.containers import OptionalType
from ngcore.dtypes import INT64
from ngcore.errors import Error, ShapeError
from ngcore.graph import Value


def _readable(sequence: Value) -> Value:
    """A sequence that is sure to be empty has no rank to ask for. A loop that fills it gets traced again."""
    if not ops.list_type(sequence).element_shapes:
        raise Error("the sequence is empty")
    return sequence


@translator("SequenceEmpty")
def sequence_empty(*, dtype: int = TensorProto.FLOAT) -> Value:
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
    if split is None and not keepdims:
        return ops.list_unstack(x, axis)
    sizes = ops.cast(1 if split is None else split, INT64)
    if sizes.rank > 1:
        raise ShapeError(f"'split' must be a scalar or a vector, not {list(sizes.axes)}")
    if sizes.rank == 0:
        total = ops.length(x, axis)
        sizes = ops.minimum(total - ops.arange(0, total, sizes), sizes)
    return ops.list_split(x, sizes, axis)


@translator("ConcatFromSequence")
def concat_from_sequence(sequence: Value, *, axis: int, new_axis: bool = False) -> Value:
    if not new_axis:
        return ops.list_concatenate(_readable(sequence), axis)
    return ops.moveaxis(ops.list_gather(_readable(sequence), ops.arange(0, ops.list_length(sequence))), 0, axis)


@translator("Optional")
def optional(x: Value | None = None, *, type: TypeProto | None = None) -> Value:
    if x is not None:
        return ops.some(x)
    spec = spec_of(type or TypeProto())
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
