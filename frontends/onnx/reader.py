"""From an ONNX model to a source."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from frontends.common.driver import Driver
from frontends.common.nodes import WEIGHT, Port, SourceNode, input_port, weight_port
from frontends.common.source import Metadata, Source, SourceLayer
from frontends.onnx.declarations import spec_of, unsupported_part
from frontends.onnx.inlining import OnnxNode, link
from frontends.onnx.maps import declare_maps
from frontends.onnx.ops import REGISTRY
from frontends.onnx.parsing import parse_model
from frontends.onnx.recognition import is_external_data, is_tensor
from frontends.onnx.schema import Message
from frontends.onnx.scopes import Scope, opsets_of, require_text
from frontends.onnx.tensors import ExternalData, StoredTensor, initializers_of
from ngcore.support.errors import Error
from ngcore.support.mapped_files import mapped, snapshot


class OnnxSource(Source):
    def layers(self, nodes: Sequence[SourceNode]) -> list[SourceLayer]:
        """A call of one of the model's functions is one layer: the tensors inside it have no names."""
        calls: dict[tuple[str, str], list[SourceNode]] = {}
        others = []
        for node in nodes:
            if isinstance(node, OnnxNode) and node.scope.call:
                calls.setdefault(node.scope.call, []).append(node)
            elif not _casts_a_weight(node):
                others.append(node)
        return [*super().layers(others), *(SourceLayer(name, op, body) for (name, op), body in calls.items())]


def _casts_a_weight(node: SourceNode) -> bool:
    """CastLike reads a computed tensor, but only for its dtype."""
    return node.op == "CastLike" and any(port and port.node.op in (WEIGHT, "Constant") for port in node.inputs[:1])


def read(path: Path, weights: Path | None, signature: str | None) -> Source:
    data = mapped(path)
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
    model, initializers = parse_model(snapshot(data), external)
    return _source(model, initializers, external)


def source_of(model: Message) -> Source:
    """The source for a model in memory."""
    return _source(model, [], ExternalData())


def _source(model: Message, initializers: Iterable[StoredTensor], external: ExternalData) -> Source:
    graph, opsets = model.graph, opsets_of(model.opset_import)
    if model.ir_version in (1, 2):  # from before files named their opset
        opsets.setdefault("", 1)
    if not graph.output:
        raise Error("its graph has no outputs, so it may be truncated or damaged")
    source = OnnxSource("onnx", f"ONNX, opset {opsets['']}" if "" in opsets else "ONNX", Driver(REGISTRY))
    source.producer = f"{model.producer_name} {model.producer_version}".strip() or None
    source.other_files, source.names_lengths, source.metadata = external.opened, True, _metadata(model)
    stored = (*initializers, *initializers_of(graph, external))
    source.weights = {each.name: weight_port(each.name, each.array, each.unstored_bytes) for each in stored}
    leaves = {info.name: _add_input(source, info) for info in graph.input} | source.weights
    # Before version 4, every initialiser had to be listed among the inputs.
    source.with_default = set(source.optional_inputs.values()) if model.ir_version >= 4 else set()
    require_text(*leaves, *(info.name for info in graph.output))
    scope = Scope(graph.node, opsets, dict(leaves))
    source.nodes = [*(port.node for port in leaves.values()), *link(source, scope, model.functions, external)]
    source.tensors = {name: port for name in scope.names if (port := scope.find(name))}
    source.output_list = [info.name for info in graph.output]
    for info in graph.output:
        if info.name not in source.tensors:
            raise Error(f"nothing in the model produces its output {info.name!r}")
        source.outputs[info.name] = source.tensors[info.name]
        source.declared.setdefault(source.tensors[info.name], spec_of(info.type))
    for info in graph.value_info:
        # Tools that free a model's batch or image size leave the inner shapes as they were.
        if (port := source.tensors.get(info.name)) and port not in source.declared:
            source.declared[port] = spec_of(info.type, with_axes=False)
    declare_maps(source, graph.input)
    return source


def _metadata(model: Message) -> Metadata:
    def text(field: str | bytes) -> str:
        return field.decode(errors="replace") if isinstance(field, bytes) else field

    return Metadata(
        text(model.producer_name),
        text(model.graph.name),
        text(model.domain),
        text(model.doc_string),
        text(model.graph.doc_string),
        model.model_version if model.HasField("model_version") else Metadata().version,
        {text(entry.key): text(entry.value) for entry in model.metadata_props},
    )


def _add_input(source: Source, info: Message) -> Port:
    if info.name in source.weights:
        port = source.optional_inputs[info.name] = source.weights[info.name]
    elif kind := unsupported_part(info.type):
        # As a node that has no translator, it is refused along with the operators, and only if it is needed.
        return Port(SourceNode(info.name, f"{kind} input"))
    else:
        port = source.inputs[info.name] = input_port(info.name)
    source.declared[port] = spec_of(info.type)
    return port
