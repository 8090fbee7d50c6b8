"""A model as its file states it, in terms common to all frameworks."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from frontends.common.driver import Driver, needed_nodes
from frontends.common.nodes import INPUT, WEIGHT, Port, SourceNode
from frontends.common.packing import Packing
from frontends.common.specs import TensorSpec
from ngcore.support.caching import cached_property
from ngcore.support.errors import Error, listing


class SourceLayer(NamedTuple):
    """What a comparison runs alone and may blame: one source node, or all those of a block or a loop."""

    name: str
    op: str
    nodes: Sequence[SourceNode]


class Effects(NamedTuple):
    """What a run does beside giving its outputs. Variables go by their names in `Source.variables`."""

    # Tensors that are computed only so that they may raise.
    checks: Sequence[Port] = ()
    # The variables that it takes from the run before, and the values that it leaves for the next.
    reads: Mapping[str, Port] = {}
    writes: Mapping[str, Port] = {}


NO_EFFECTS = Effects()


class Signature(NamedTuple):
    """One of the ways to call a model that has several, by the names that it takes and gives."""

    inputs: list[str]
    outputs: list[str]


def likeliest_signature(offered: Mapping[str, Signature]) -> str:
    """The one that looks most like a prediction."""
    return max(offered, key=lambda name: ("train" not in name, bool(offered[name].inputs), "predict" in name))


class Training(NamedTuple):
    """What a file that holds a loss predicts."""

    predictions: dict[str, Port]
    # The inputs that only the losses and metrics among its outputs need.
    labels: frozenset[Port] = frozenset()
    # If it trains several networks and none stands out: the names of what each predicts.
    rivals: Sequence[list[str]] = ()


@dataclass
class Metadata:
    """What a file says about itself, by onnxruntime's names."""

    producer_name: str = ""
    graph_name: str = ""
    domain: str = ""
    description: str = ""
    graph_description: str = ""
    # The default is onnxruntime's for a file that states none.
    version: int = 2**63 - 1
    custom_metadata_map: dict[str, str] = field(default_factory=dict)


class SignatureNeeded(Error):
    def __init__(self, signatures: dict[str, Signature]) -> None:
        super().__init__(
            f"it has several signatures and none is the default: {listing(signatures)}",
            "Choose one with --signature (signature=).",
        )
        self.signatures = signatures


@dataclass(eq=False, repr=False)
class Source:
    """What a reader returns. Names are those that a user of the framework knows, in the file's order.

    Its methods answer questions about the file, and a frontend overrides those that its framework answers otherwise.
    """

    # The name of its frontend in the registry.
    framework: str
    # For people, such as "ONNX, opset 13".
    description: str
    # How its nodes are translated.
    driver: Driver
    # Every node, inputs and weights included, in any order.
    nodes: list[SourceNode] = field(default_factory=list)
    # Inputs and outputs are separate namespaces, and take precedence over `tensors`.
    inputs: dict[str, Port] = field(default_factory=dict)
    outputs: dict[str, Port] = field(default_factory=dict)
    # The names of the `outputs` as the file lists them, in a format where one may stand there twice.
    output_list: Sequence[str] = ()
    # Tensors that the file computes or stores, but lets a caller feed instead.
    optional_inputs: dict[str, Port] = field(default_factory=dict)
    # The inputs of either kind that it means as inputs with a default, and not as weights which happen to be listed.
    with_default: set[Port] = field(default_factory=set)
    tensors: dict[str, Port] = field(default_factory=dict)
    weights: dict[str, Port] = field(default_factory=dict)
    # The stored tensors that some run may replace, each as it is before the first.
    variables: dict[str, Port] = field(default_factory=dict)
    # What the file says of types. Feeds are held to it, so a reader leaves out what may be stale.
    # No two free axes share a symbol: files reuse names such as "None" for lengths that differ.
    declared: dict[Port, TensorSpec] = field(default_factory=dict)
    # The types of samples that it holds, and others that a feed need not have. Guesses start from them.
    typical: dict[Port, TensorSpec] = field(default_factory=dict)
    # The inputs whose declared lengths are only defaults. A feed of the same rank may have others.
    resizable: set[Port] = field(default_factory=set)
    # The model's own path, if it was found in a folder that was named in its place.
    found_path: Path | None = None
    # The second file that the reader found for itself, if any; a recorder needs to be told.
    weights_path: str | None = None
    # The files, or prefixes of files, that weights have been read from so far.
    other_files: list[Path] = field(default_factory=list)
    # The program that wrote the file, where it says.
    producer: str | None = None
    # For a format that has such fields.
    metadata: Metadata | None = None
    # The environments that run this file faithfully, the best first, if they are not simply its frontend's.
    environments: Sequence[str] = ()
    # All that the file has, and the one that `inputs` and `outputs` are from.
    signatures: dict[str, Signature] = field(default_factory=dict)
    signature: str | None = None
    # The inputs of the other signatures that share its graph, each with its signature's name.
    other_inputs: dict[Port, str] = field(default_factory=dict)
    # False if the reader had to work the outputs out.
    lists_outputs: bool = True
    # Whether the names of the free axes in `declared` are the file's own.
    names_lengths: bool = False
    # The nodes that the framework's own losses and metrics are made of, where their operators do not show it.
    loss_nodes: set[SourceNode] = field(default_factory=set)
    training: Training | None = None
    # How its feeds and results are passed.
    packing: Packing = field(default_factory=Packing)

    @property
    def weight_files(self) -> list[Path]:
        """All that was read beside the path that was named."""
        return [*map(Path, filter(None, [self.found_path, self.weights_path])), *self.other_files]

    @property
    def samples(self) -> set[Port]:
        """Those of the `inputs` that need not be fed, since the file holds a value for them."""
        return self.with_default.intersection(self.inputs.values())

    @cached_property
    def names(self) -> dict[Port, str]:
        """Each tensor's first name."""
        return {port: name for name, port in reversed(self.tensors.items())}

    def find(self, name: str) -> Port | None:
        """Look a tensor up, by any spelling that the framework accepts."""
        return self.tensors.get(name)

    def of_other_signatures(self, inputs: Collection[Port]) -> dict[Port, str]:
        """The tensors that follow from another signature's inputs and from none of these, with that signature."""
        if not self.other_inputs:
            return {}
        own = {port.node for port in inputs}
        foreign = {port.node: name for port, name in self.other_inputs.items() if port.node not in own}
        for node in needed_nodes(self.tensors.values(), inputs):
            makers = [port.node for port in node.inputs if port]
            if not own.isdisjoint(makers):
                own.add(node)
            elif signature := next(filter(None, map(foreign.get, makers)), None):
                foreign[node] = signature
        return {port: foreign[port.node] for port in self.tensors.values() if port.node in foreign}

    def listed_tensors(self, inputs: Collection[Port]) -> Mapping[str, Port]:
        """Each signature may have its own copy of every layer, under nearly the same name."""
        foreign = self.of_other_signatures(inputs)
        return {name: port for name, port in self.tensors.items() if port not in foreign} if foreign else self.tensors

    def spec_of(self, port: Port) -> TensorSpec:
        """What a feed for `port` is held to, which may be more than is declared."""
        return self.declared.get(port, TensorSpec())

    def effects(self, outputs: Collection[Port], fed: Collection[Port]) -> Effects:
        """The checks and writes that the framework runs for these outputs, but for an optimiser's updates."""
        return NO_EFFECTS

    def trains(self, outputs: Collection[Port], fed: Collection[Port]) -> bool:
        """Whether the framework cannot give these outputs without also taking an optimiser's step."""
        return False

    def layers(self, nodes: Sequence[SourceNode]) -> list[SourceLayer]:
        """Group the nodes of a cut, in any order. One that is left out is computed as part of whatever reads it."""
        return [SourceLayer(node.name, node.op, [node]) for node in nodes if node.op not in (INPUT, WEIGHT)]

    def recorded_port(self, key: str) -> Port | None:
        """The tensor that a recording holds as `tensor/KEY`, if this model has it."""
        return self.tensors.get(key)
