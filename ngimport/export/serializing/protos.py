"""Programs and types as protobuf messages."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import onnx
from onnx import helper, numpy_helper

from ngcore.ir.axes import TensorType
from ngcore.ir.containers import ListType, OptionalType
from ngcore.ir.lengths import Length, Symbol
from ngcore.support.dtypes import Array
from ngimport.export.selection.operators import element_type
from ngimport.export.serializing.programs import Program, Step

# Initialisers of more bytes than this are handed over apart, so that they can be written without a copy.
_LARGE = 1024


def graph_proto(program: Program) -> tuple[onnx.GraphProto, dict[str, Array]]:
    """The main graph, and the contents of the initialisers that it only declares."""
    large = {
        tensor.name: array
        for tensor, array in program.initializers.items()
        if array.nbytes > _LARGE and array.dtype.kind in "biuf"
    }
    return _graph(program, _length_names(program), large), large


def _length_names(program: Program) -> dict[Length, str]:
    """A name for each free length of the inputs. ONNX takes lengths of one name to be equal, so no two share one."""
    names: dict[Length, str] = {}
    for tensor, type in program.inputs:
        for place, axis in enumerate((type.item if isinstance(type, OptionalType) else type).axes):
            if isinstance(symbol := axis.length, Symbol) and symbol not in names:
                wishes = [symbol.name.strip("?"), axis.name, f"{tensor.name}_{place}"]
                names[symbol] = next((wish for wish in wishes if wish and wish not in names.values()), "")
    return names


def _graph(program: Program, lengths: Mapping[Length, str], large: Mapping[str, Array]) -> onnx.GraphProto:
    inputs, outputs = (
        [helper.make_value_info(tensor.name, type_proto(type, lengths)) for tensor, type in side]
        for side in (program.inputs, program.outputs)
    )
    initializers = [
        onnx.TensorProto(name=tensor.name, dims=array.shape, data_type=element_type(array.dtype))
        if tensor.name in large
        else numpy_helper.from_array(array, tensor.name)
        for tensor, array in program.initializers.items()
    ]
    return helper.make_graph(list(map(_node, program.steps)), program.name, inputs, outputs, initializers)


def _node(step: Step) -> onnx.NodeProto:
    inputs = [tensor.name if tensor else "" for tensor in step.inputs]
    while inputs and not inputs[-1]:
        inputs.pop()
    attributes = {key: _attribute(value) for key, value in step.attributes.items()}
    outputs = [tensor.name for tensor in step.outputs]
    domain, _, name = step.operator.rpartition(".")
    return helper.make_node(name, inputs, outputs, step.name, step.source or None, domain or None, **attributes)


def _attribute(value: Any) -> Any:
    if isinstance(value, Program):
        return _graph(value, {}, {})
    return type_proto(value, {}) if isinstance(value, TensorType) else value


def type_proto(type: TensorType, lengths: Mapping[Length, str]) -> onnx.TypeProto:
    if isinstance(type, OptionalType):
        return helper.make_optional_type_proto(type_proto(type.item, lengths))
    if isinstance(type, ListType):
        return helper.make_sequence_type_proto(helper.make_tensor_type_proto(element_type(type.element_dtype), None))
    shape = [size if isinstance(size, int) else lengths.get(size) or None for size in type.shape]
    return helper.make_tensor_type_proto(element_type(type.dtype), shape)
