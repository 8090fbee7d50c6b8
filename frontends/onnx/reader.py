"""From an ONNX model to a source."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from onnx import ModelProto, TensorShapeProto, TypeProto, ValueInfoProto

from frontends.common.source import Port, Source, SourceNode, TensorSpec, input_port, weight_port
from frontends.onnx.inlining import Scope, link, opsets_of
from frontends.onnx.ops import REGISTRY
from frontends.onnx.parsing import parse_model
from frontends.onnx.recognition import is_external_data, is_tensor
from frontends.onnx.tensors import DTYPES, ExternalData, StoredTensor, contents, type_name
from ngcore.axes import Axis, Symbol
from ngcore.errors import Error


def read(path: Path, weights: Path | None, signature: str | None) -> Source:
    data = contents(path)
    if is_external_data(path):
        model_name = path.name[: -len(".data")]
        raise Error("this file holds only the weights of an ONNX model", f"Pass the model, {model_name!r}.")
    if is_tensor(data):
        raise Error("this is one ONNX tensor, such as a test input, and not a model", "Pass the .onnx file.")
    if weights is not None:
        raise Error("an ONNX model takes no weights file", "It holds its weights, or names the files that do.")
    if signature is not None:
        raise Error("an ONNX model has no signatures", "Choose tensors with --fetch (outputs=).")
    external = ExternalData(path)
    model, initializers = parse_model(data, external)
    return _source(model, initializers, external)


def source_of(model: ModelProto) -> Source:
    """The source for a model in memory."""
    return _source(model, [], ExternalData())


def _source(model: ModelProto, initializers: Iterable[StoredTensor], external: ExternalData) -> Source:
    graph, opsets = model.graph, opsets_of(model.opset_import)
    if not graph.output:
        raise Error("its graph has no outputs, so it may be truncated or damaged")
    source = Source("onnx", f"ONNX, opset {opsets['']}" if "" in opsets else "ONNX", REGISTRY)
    dense = (StoredTensor(tensor, external) for tensor in graph.initializer)
    sparse = (StoredTensor(tensor, external) for tensor in graph.sparse_initializer)
    source.weights = {each.name: weight_port(each.name, each.array) for each in (*initializers, *dense, *sparse)}
    leaves = {info.name: _add_input(source, info) for info in graph.input} | source.weights
    scope = Scope(graph.node, opsets, dict(leaves))
    source.nodes = [*(port.node for port in leaves.values()), *link(scope, model.functions, external)]
    source.tensors = {name: port for name in scope.names if (port := scope.find(name))}
    # Protobuf hands out bytes for a string that is not UTF-8.
    if garbled := [name for name in source.tensors if not isinstance(name, str)]:
        raise Error(f"it is damaged: the name {garbled[0]!r} is not text")
    for info in graph.output:
        if info.name not in source.tensors:
            raise Error(f"nothing in the model produces its output {info.name!r}")
        source.outputs[info.name] = source.tensors[info.name]
        source.declared.setdefault(source.tensors[info.name], _spec(info.type))
    for info in graph.value_info:
        # Tools that free a model's batch or image size leave the inner shapes as they were.
        if info.name in source.tensors:
            source.declared.setdefault(source.tensors[info.name], TensorSpec(_spec(info.type).dtype))
    return source


def _add_input(source: Source, info: ValueInfoProto) -> Port:
    if info.name in source.weights:
        port = source.optional_inputs[info.name] = source.weights[info.name]
    elif kind := _unsupported_kind(info.type):
        # As a node that has no translator, it is refused along with the operators, and only if it is needed.
        return Port(SourceNode(info.name, f"{kind} input"))
    else:
        port = source.inputs[info.name] = input_port(info.name)
    source.declared[port] = _spec(info.type)
    return port


def _unsupported_kind(declared: TypeProto) -> str | None:
    if (kind := declared.WhichOneof("value")) not in ("tensor_type", None):
        return str(kind).removesuffix("_type")
    code = declared.tensor_type.elem_type
    return type_name(code) if code and code not in DTYPES else None


def _spec(declared: TypeProto) -> TensorSpec:
    tensor = declared.tensor_type
    axes = tuple(map(_axis, tensor.shape.dim)) if tensor.HasField("shape") else None
    return TensorSpec(DTYPES.get(tensor.elem_type), axes)


def _axis(dimension: TensorShapeProto.Dimension) -> Axis:
    if dimension.HasField("dim_value") and dimension.dim_value >= 0:
        return Axis(length=dimension.dim_value)
    name = str(dimension.dim_param)
    return Axis(name, length=Symbol(name or "?"))
