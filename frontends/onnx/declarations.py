"""The types that a graph declares for its inputs, outputs and inner tensors."""

from __future__ import annotations

from dataclasses import replace

from frontends.common.specs import TensorSpec
from frontends.onnx.element_types import DTYPE_NAMES, dtype_of, type_name
from frontends.onnx.schema import Message
from ngcore.ir.axes import Axis
from ngcore.ir.lengths import Symbol


def spec_of(declared: Message, with_axes: bool = True) -> TensorSpec:
    if declared.HasField("optional_type"):
        item = spec_of(declared.optional_type.elem_type, with_axes)
        return replace(item, kind="optional list" if item.kind == "list" else "optional tensor")
    # A sequence of maps is a matrix of their values.
    if declared.HasField("sequence_type") and not declared.sequence_type.elem_type.HasField("map_type"):
        return replace(spec_of(declared.sequence_type.elem_type, with_axes), kind="list")
    tensor = declared.tensor_type
    axes = tuple(map(_axis, tensor.shape.dim)) if with_axes and tensor.HasField("shape") else None
    return TensorSpec(dtype_of(tensor.elem_type) if tensor.elem_type in DTYPE_NAMES else None, axes)


def unsupported_part(declared: Message) -> str | None:
    """What keeps a value of this type from being fed, if anything."""
    if declared.HasField("map_type"):
        return None if declared.map_type.value_type.tensor_type.elem_type in DTYPE_NAMES else "nested map"
    if declared.HasField("optional_type"):
        declared = declared.optional_type.elem_type
    if declared.HasField("sequence_type"):
        declared = declared.sequence_type.elem_type
    if (kind := declared.WhichOneof("value")) not in ("tensor_type", None):
        return str(kind).removesuffix("_type").replace("sequence", "nested sequence")
    code = declared.tensor_type.elem_type
    return type_name(code) if code and code not in DTYPE_NAMES else None


def _axis(dimension: Message) -> Axis:
    if dimension.HasField("dim_value") and dimension.dim_value >= 0:
        return Axis(length=dimension.dim_value)
    name = str(dimension.dim_param)
    return Axis(name, length=Symbol(name or "?"))
