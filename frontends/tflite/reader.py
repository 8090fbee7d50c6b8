"""From a TensorFlow Lite file to a source."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from frontends.common.driver import Driver
from frontends.common.nodes import WEIGHT, Port, SourceNode, input_port
from frontends.common.source import NO_EFFECTS, Effects, Signature, Source, SourceLayer
from frontends.common.specs import TensorSpec
from frontends.tflite.flatbuffer import FlatBuffer, damaged
from frontends.tflite.linking import CHECKS, Linker, Scope, tensor_port
from frontends.tflite.model_file import FileSignature, ModelFile
from frontends.tflite.ops import REGISTRY
from frontends.tflite.schema import ENUMS, TABLES
from frontends.tflite.tensors import Tensor
from ngcore.support.dtypes import is_float
from ngcore.support.errors import Error, listing, near_matches
from ngcore.support.mapped_files import mapped, snapshot


@dataclass(eq=False, repr=False)
class LiteSource(Source):
    # The interpreter runs every operator, whichever outputs are read.
    all_effects: Effects = NO_EFFECTS
    # What the signatures of its subgraph call its tensors.
    aliases: dict[str, Port] = field(default_factory=dict)

    def effects(self, outputs: Collection[Port], fed: Collection[Port]) -> Effects:
        return self.all_effects

    def find(self, name: str) -> Port | None:
        return self.tensors.get(name) or self.aliases.get(name)

    def layers(self, nodes: Sequence[SourceNode]) -> list[SourceLayer]:
        """Widening a stored weight is part of the layer that reads it."""
        return super().layers([node for node in nodes if not _unpacks_a_weight(node)])


def _unpacks_a_weight(node: SourceNode) -> bool:
    unpacks = node.op in ("DEQUANTIZE", "DENSIFY", "READ_VARIABLE")
    return unpacks and all(port and port.node.op in (WEIGHT, "DENSIFY") for port in node.inputs)


def read(path: Path, weights: Path | None, signature: str | None) -> Source:
    if weights is not None:
        raise Error("a TensorFlow Lite model takes no weights file", "It holds its weights.")
    file = ModelFile(FlatBuffer(snapshot(mapped(path)), TABLES, ENUMS))
    chosen = _chosen(file, signature)
    source = LiteSource("tflite", _describe(file, signature), Driver(REGISTRY), signature=signature)
    source.producer = file.description or None
    source.signatures = {key: Signature([*each.inputs], [*each.outputs]) for key, each in file.signatures.items()}
    linker = Linker(file, source.driver, chosen.subgraph)
    scope = Scope(linker, chosen.subgraph)
    fed = {tensor: linker.add(input_port(tensor.name).node) for tensor in scope.subgraph.inputs}
    results = scope.link([fed[tensor] for tensor in scope.subgraph.inputs])
    ports = {tensor: linker.weights[tensor] for tensor in scope.subgraph.tensors if tensor in linker.weights}
    ports |= {tensor: port for tensor, port in scope.bound.items() if isinstance(port, Port)}
    ports |= zip(scope.subgraph.outputs, map(tensor_port, results), strict=True)
    if not chosen.outputs:
        raise Error("it has no outputs", f"Its signatures are {listing(file.signatures)}." * bool(file.signatures))
    if fed.keys() != {*chosen.inputs.values()} or not ports.keys() >= {*chosen.outputs.values()}:
        raise damaged("its signature does not fit its subgraph")
    source.nodes, source.tensors = linker.nodes, {tensor.name: port for tensor, port in ports.items()}
    source.inputs = {name: fed[tensor] for name, tensor in chosen.inputs.items()}
    source.outputs = {name: ports[tensor] for name, tensor in chosen.outputs.items()}
    source.output_list = [tensor.name for tensor in scope.subgraph.outputs] if signature is None else ()
    for each in file.signatures.values():
        source.aliases |= {name: ports[x] for name, x in (each.outputs | each.inputs).items() if x in ports}
    _declare(source, ports, fed)
    _add_state(source, linker, scope)
    return source


def _chosen(file: ModelFile, signature: str | None) -> FileSignature:
    """Without a signature, the interpreter runs the first subgraph, and goes by its tensors' names."""
    if not file.subgraphs:
        raise damaged("it has no subgraph")
    if signature is None:
        main = file.subgraphs[0]
        return FileSignature(0, *({tensor.name: tensor for tensor in side} for side in (main.inputs, main.outputs)))
    if signature not in file.signatures:
        raise Error(
            f"it has no signature {signature!r}; its signatures are {listing(file.signatures)}",
            near_matches(signature, file.signatures),
        )
    return file.signatures[signature]


def _describe(file: ModelFile, signature: str | None) -> str:
    if signature is not None:
        return f"TensorFlow Lite, signature {signature!r}"
    several = len(file.signatures) > 1
    return "TensorFlow Lite" + f", first subgraph; its signatures are {listing(file.signatures)}" * several


def _declare(source: Source, ports: dict[Tensor, Port], fed: Collection[Tensor]) -> None:
    """The interpreter works inner shapes out anew, so only those of the inputs bind."""
    # Where a writer states ranks, no shape means an unknown rank. In older files it means a scalar.
    states_ranks = any(tensor.table.has_rank for tensor in ports)
    for tensor, port in ports.items():
        if tensor in fed and (tensor.shape or tensor.table.has_rank or not states_ranks):
            source.declared[port] = tensor.spec
        elif tensor.has_dtype:
            source.declared.setdefault(port, TensorSpec(tensor.dtype))


def _add_state(source: LiteSource, linker: Linker, scope: Scope) -> None:
    variables = {each.name: port for each, port in linker.initial.items() if each.kind == "variable"}
    writes = {each.name: port for each, port in scope.written.items() if each.kind == "variable"}
    unset = {each.name: linker.first_value(each) for each in scope.written if each.kind == "variable"}
    source.variables = variables | unset
    source.all_effects = Effects([scope.written[CHECKS]] if CHECKS in scope.written else [], {}, writes)
    source.weights = {port.node.name: port for tensor, port in linker.weights.items() if _may_be_trained(tensor)}
    source.weights |= {name: port for name, port in variables.items() if port.node.load and name not in writes}
    source.tensors |= {name: port for name, port in (source.weights | variables).items() if name not in source.tensors}


def _may_be_trained(tensor: Tensor) -> bool:
    """Unlike shapes, axes and epsilons."""
    is_real = tensor.has_dtype and (is_float(tensor.dtype) or tensor.has_scale)
    return is_real and tensor.is_stored and bool(tensor.shape) and not tensor.table.is_variable
