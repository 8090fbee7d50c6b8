"""A model as its file states it, in terms common to all frameworks."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from ngcore.ir.arrays import to_array, to_box
from ngcore.ir.axes import Axis, TensorType, unnamed
from ngcore.ir.containers import BOX, ListType, OptionalType, type_of
from ngcore.ir.facts import MissingFact
from ngcore.ir.graph import Value
from ngcore.ir.primitive import constant
from ngcore.support.caching import cached_property
from ngcore.support.dtypes import FLOAT32, Array, DType, short_name
from ngcore.support.errors import Error, listing

if TYPE_CHECKING:
    from frontends.common.translators import Registry

# The operators of the nodes that have no translator.
INPUT = "<input>"
WEIGHT = "<weight>"


@dataclass(eq=False, repr=False)
class SourceNode:
    name: str
    op: str
    # None stands for an optional operand that is left out.
    inputs: list[Port | None] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)
    # How many outputs the file lists, in the formats that list them.
    output_count: int = 1
    # The version of the operator set, in the formats that have one.
    version: int = 0
    # For a weight: reads or maps its contents. It is called only if the weight is needed.
    load: Callable[[], Array] | None = None
    # For a tensor that the file declares without storing it, as a sparse one: what filling it in takes.
    unstored_bytes: int = 0

    @cached_property
    def weight(self) -> Value:
        """One constant for all the cuts and translations that read it, so that they share what is packed from it."""
        assert self.load
        return constant(self.load(), name=self.name)

    def __repr__(self) -> str:
        return f"{self.op[1:-1]} {self.name!r}" if self.op in (INPUT, WEIGHT) else f"node {self.name!r} ({self.op})"


class Port(NamedTuple):
    """A tensor: one output of a source node."""

    node: SourceNode
    output: int = 0


class Layer(NamedTuple):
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


def input_port(name: str) -> Port:
    return Port(SourceNode(name, INPUT))


def weight_port(name: str, load: Callable[[], Array], unstored_bytes: int = 0) -> Port:
    return Port(SourceNode(name, WEIGHT, load=load, unstored_bytes=unstored_bytes))


Kind: TypeAlias = Literal["tensor", "list", "optional tensor", "optional list"]


@dataclass(frozen=True, repr=False)
class TensorSpec:
    """A tensor's dtype and axes, each None where it is not known; for a list, those of its elements."""

    dtype: DType | None = None
    axes: tuple[Axis, ...] | None = None
    kind: Kind = "tensor"

    @staticmethod
    def of(type: TensorType) -> TensorSpec:
        if isinstance(type, OptionalType):
            item = TensorSpec.of(type.item)
            return replace(item, kind="optional list" if item.kind == "list" else "optional tensor")
        if isinstance(type, ListType):
            shapes = type.element_shapes
            return TensorSpec(type.element_dtype, unnamed(shapes[0]) if len(shapes) == 1 else None, "list")
        return TensorSpec() if type.dtype == BOX else TensorSpec(type.dtype, type.axes)

    @property
    def shape(self) -> tuple[int | None, ...] | None:
        """The lengths, with None for a free one."""
        if self.axes is None:
            return None
        return tuple(axis.length if isinstance(axis.length, int) else None for axis in self.axes)

    def __repr__(self) -> str:
        dtype = "?" if self.dtype is None else short_name(self.dtype)
        prefix = self.kind.replace("tensor", "").replace("list", "list of ")
        return f"{prefix}{dtype}{'[...]' if self.axes is None else list(self.axes)}"


def declared_type(spec: TensorSpec) -> TensorType | None:
    """The graph's type for an input, if the spec leaves nothing open."""
    if spec.dtype is None or spec.axes is None:
        return None
    type = TensorType(spec.dtype, spec.axes)
    type = ListType(spec.dtype).holding(type.shape) if "list" in spec.kind else type
    return OptionalType(type) if "optional" in spec.kind else type


class Signature(NamedTuple):
    """One of the ways to call a model that has several, by the names that it takes and gives."""

    inputs: list[str]
    outputs: list[str]


class Training(NamedTuple):
    """What a file that holds a loss predicts."""

    predictions: dict[str, Port]
    # The inputs that only the losses and metrics among its outputs need.
    labels: frozenset[Port] = frozenset()
    # If it trains several networks and none stands out: the names of what each predicts.
    rivals: Sequence[list[str]] = ()


class SignatureNeeded(Error):
    def __init__(self, signatures: dict[str, Signature]) -> None:
        super().__init__(
            f"it has several signatures and none is the default: {listing(signatures)}",
            "Choose one with --signature (signature=).",
        )
        self.signatures = signatures


# From a port and its result, in Python's terms, to the result in the form that the feeds had.
Restore = Callable[[Port, Any], Any]


@dataclass(eq=False, repr=False)
class Source:
    """What a reader returns. Names are those that a user of the framework knows, in the file's order."""

    # "onnx", "tensorflow", "caffe2" or "cntk".
    framework: str
    # For people, such as "ONNX, opset 13".
    description: str
    registry: Registry
    # Every node, inputs and weights included, in any order.
    nodes: list[SourceNode] = field(default_factory=list)
    # Inputs and outputs are separate namespaces, and take precedence over `tensors`.
    inputs: dict[str, Port] = field(default_factory=dict)
    outputs: dict[str, Port] = field(default_factory=dict)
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
    # The second file that the reader found for itself, if any; a recorder needs to be told.
    weights_path: str | None = None
    # The files, or prefixes of files, that weights have been read from so far.
    other_files: list[Path] = field(default_factory=list)
    # The program that wrote the file, where it says.
    producer: str | None = None
    # All that the file has, and the one that `inputs` and `outputs` are from.
    signatures: dict[str, Signature] = field(default_factory=dict)
    signature: str | None = None
    # False if the reader had to work the outputs out.
    lists_outputs: bool = True
    # The nodes that the framework's own losses and metrics are made of, where their operators do not show it.
    loss_nodes: set[SourceNode] = field(default_factory=set)
    training: Training | None = None

    def find(self, name: str) -> Port | None:
        """Look a tensor up. A frontend overrides this to accept other spellings."""
        return self.tensors.get(name)

    @property
    def weight_files(self) -> list[Path]:
        return [*([Path(self.weights_path)] if self.weights_path else []), *self.other_files]

    @property
    def samples(self) -> set[Port]:
        """Those of the `inputs` that need not be fed, since the file holds a value for them."""
        return self.with_default.intersection(self.inputs.values())

    @cached_property
    def names(self) -> dict[Port, str]:
        """Each tensor's first name."""
        return {port: name for name, port in reversed(self.tensors.items())}

    def effects(self, outputs: Collection[Port], fed: Collection[Port]) -> Effects:
        """The checks and writes that the framework runs for these outputs, but for an optimiser's updates."""
        return NO_EFFECTS

    def trains(self, outputs: Collection[Port], fed: Collection[Port]) -> bool:
        """Whether the framework cannot give these outputs without also taking an optimiser's step."""
        return False

    def layers(self, nodes: Sequence[SourceNode]) -> list[Layer]:
        """Group the nodes of a cut, in any order. One that is left out is computed as part of whatever reads it."""
        return [Layer(node.name, node.op, [node]) for node in nodes if node.op not in (INPUT, WEIGHT)]

    def recorded_port(self, key: str) -> Port | None:
        """The tensor that a recording holds as `tensor/KEY`, if this model has it."""
        return self.tensors.get(key)

    def as_recorded(self, port: Port, result: Any) -> Any:
        """A graph's result for an inner tensor, in the form that a recorder writes and `accept` takes."""
        return result

    def spec_in_layers(self, port: Port, spec: TensorSpec) -> TensorSpec:
        """How a layer that runs alone takes one of the model's feeds, which the caller described as `spec`."""
        return spec

    def spec_of(self, port: Port) -> TensorSpec:
        """What a feed for `port` is held to. A frontend overrides this where it can work out more than is declared."""
        return self.declared.get(port, TensorSpec())

    def for_gradients(self, nodes: Sequence[SourceNode]) -> Source:
        """The source to translate `nodes` with if a derivative is to be taken of them."""
        return self

    def enter(self, port: Port, value: Value) -> Any:
        """Wrap a fed value or a weight, for a frontend whose translators work on wrappers of their own."""
        return value

    def leave(self, result: Any) -> Value:
        """Unwrap a translator's result."""
        value: Value = result
        return value

    def deliver(self, result: Any) -> Value:
        """A translator's result as an output of the graph, which may be a box for `arrange`'s `Restore` to open."""
        return self.leave(result)

    def translate(
        self, nodes: Sequence[SourceNode], values: dict[Port, Any], missing: list[MissingFact] | None = None
    ) -> None:
        """Translate the nodes of a cut. A frontend whose graphs have cycles overrides this."""
        # The driver is built on Source, so it can only be imported when called.
        from frontends.common.driver import require_room, translate_nodes

        require_room(nodes)
        translate_nodes(self, nodes, values, missing)

    def adopt(self, value: Value, operands: Sequence[Any]) -> Any:
        """Wrap the result of a user's own translator, which saw `operands` unwrapped."""
        return value

    def accept(self, port: Port, given: Any, spec: TensorSpec) -> Array:
        """One feed as an array or a box. A frontend that takes ragged batches packs them here."""
        if spec.kind == "tensor":
            return to_array(given, spec.dtype)
        if type := declared_type(spec):
            return to_box(given, type)
        # What the file leaves open comes from the feed. If that is absent or empty, any choice will do.
        items = given if "list" in spec.kind and isinstance(given, list | tuple) else [given]
        arrays = [to_array(item, spec.dtype) for item in items if item is not None]
        dtype = arrays[0].dtype if arrays else spec.dtype or FLOAT32
        if "list" in spec.kind:
            type = ListType(dtype).holding(*(array.shape for array in arrays))
        else:
            type = type_of(arrays[0]) if arrays else TensorType(dtype, ())
        return to_box(given, OptionalType(type) if "optional" in spec.kind else type)

    def arrange(
        self, feeds: Mapping[Port, Array], specs: Mapping[Port, TensorSpec]
    ) -> tuple[dict[Port, Array], Restore]:
        """Accept feeds in a looser form than declared: the declared form, and how to answer in kind."""
        return dict(feeds), lambda port, result: result
