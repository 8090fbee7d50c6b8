"""Inputs and outputs that the source has as maps. The graph has their rows, and the file converts at its edges."""

from __future__ import annotations

from collections.abc import Mapping

import onnx
from onnx import TensorProto, helper

from frontends.common.maps import MapColumns
from ngcore.named.scopes import unused_name
from ngimport.export.selection.schemas import ML, opset_imports


def restore_maps(model: onnx.ModelProto, inputs: Mapping[str, MapColumns], outputs: Mapping[str, MapColumns]) -> None:
    graph = model.graph
    for info in (each for each in graph.input if each.name in inputs):
        columns, values = inputs[info.name], info.type.tensor_type.elem_type
        graph.node.insert(0, _reader(info.name, _renamed(graph, info.name), columns, values))
        info.type.CopyFrom(_map_type(columns, values))
    for info in (each for each in graph.output if each.name in outputs):
        columns = outputs[info.name]
        labels = {f"classlabels_{'strings' if _has_text_keys(columns) else 'int64s'}": columns.keys}
        graph.node.append(helper.make_node("ZipMap", [_renamed(graph, info.name)], [info.name], domain=ML, **labels))  # type: ignore[arg-type]
        info.type.CopyFrom(helper.make_sequence_type_proto(_map_type(columns, TensorProto.FLOAT)))
    if (inputs or outputs) and all(each.domain != ML for each in model.opset_import):
        model.opset_import.extend(opset_imports([f"{ML}.ZipMap"]))


def _has_text_keys(columns: MapColumns) -> bool:
    return any(isinstance(key, str) for key in columns.keys or ())


def _map_type(columns: MapColumns, values: int) -> onnx.TypeProto:
    keys = TensorProto.STRING if _has_text_keys(columns) else TensorProto.INT64
    return helper.make_map_type_proto(keys, helper.make_tensor_type_proto(values, None))


def _reader(name: str, row: str, columns: MapColumns, values: int) -> onnx.NodeProto:
    if columns.keys and not columns.absent:
        vocabulary = {f"{'string' if _has_text_keys(columns) else 'int64'}_vocabulary": columns.keys}
        return helper.make_node("DictVectorizer", [name], [row], domain=ML, **vocabulary)  # type: ignore[arg-type]
    to, form = "TO_STRING" if values == TensorProto.STRING else "TO_FLOAT", "SPARSE" if columns.keys else "DENSE"
    return helper.make_node(
        "CastMap", [name], [row], domain=ML, cast_to=to, map_form=form, max_map=len(columns.keys or [0])
    )


def _renamed(graph: onnx.GraphProto, name: str) -> str:
    """Give the nodes another name for a tensor, also inside their subgraphs."""
    nodes = list(graph.node)
    for node in nodes:
        nodes += [inner for attribute in node.attribute for inner in attribute.g.node]
    new = unused_name(f"{name}/values", {each for node in nodes for each in (*node.input, *node.output)}, "_")
    for names in (side for node in nodes for side in (node.input, node.output)):
        names[:] = [new if each == name else each for each in names]
    return new
