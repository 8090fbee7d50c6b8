"""The walk from source nodes to graph values that all frontends share."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any

from frontends.common.nodes import INPUT, WEIGHT, Port, SourceNode
from frontends.common.translators import Registry
from ngcore.ir.facts import MissingFact
from ngcore.ir.graph import Value, originating, static_value
from ngcore.support.caching import cached_property
from ngcore.support.errors import Error, Unsupported, listing, located
from ngcore.support.limits import require_within
from ngcore.support.mapped_files import require_unchanged
from ngcore.support.traversal import post_order


def needed_nodes(outputs: Iterable[Port], given: Collection[Port] = ()) -> list[SourceNode]:
    """The nodes between `given` and `outputs`, each after its inputs unless they form a cycle."""

    def makers(node: SourceNode) -> list[SourceNode]:
        return [port.node for port in node.inputs if port and port not in given]

    return post_order([port.node for port in outputs if port and port not in given], makers)


def tensors_read(outputs: Collection[Port], given: Collection[Port] = ()) -> set[Port]:
    """`outputs`, and the tensors that computing them reads, going back as far as `given`."""
    return {*outputs, *(port for node in needed_nodes(outputs, given) for port in node.inputs if port)}


@dataclass(eq=False, repr=False)
class Body:
    """The nodes of a branch or of a loop's step, as an attribute of the node that runs them.

    Calling it translates them on operands for `inputs`. What they read from outside is among those: the
    reader lists it both there and among the enclosing node's inputs, so that the driver sees the dependence.
    """

    driver: Driver
    inputs: list[Port]
    outputs: list[Port]
    # A file may define a weight inside a body, and a cut may feed that weight.
    fed_weights: Mapping[Port, Any] = field(default_factory=dict, kw_only=True)

    @cached_property
    def nodes(self) -> list[SourceNode]:
        return needed_nodes(self.outputs, set(self.inputs))

    def __call__(self, *operands: Any) -> list[Any]:
        if len(operands) != len(self.inputs):
            raise Error(f"its body takes {len(self.inputs)} values, and is given {len(operands)}")
        values = {**self.fed_weights, **dict(zip(self.inputs, operands, strict=True))}
        self.driver.translate_nodes(self.nodes, values, fed_weights=self.fed_weights)
        return [result_at(port, values) for port in self.outputs]


def _bodies(node: SourceNode) -> list[Body]:
    bodies = []
    for given in node.attributes.values():
        for each in given if type(given) is list else (given,):
            if isinstance(each, Body):
                bodies.append(each)
    return bodies


def with_bodies(nodes: Iterable[SourceNode]) -> list[SourceNode]:
    """These nodes, and then those inside them at any depth."""
    found = dict.fromkeys(nodes)
    waiting = list(found)
    for node in waiting:
        if node.attributes and (bodies := _bodies(node)):
            inner = [each for body in bodies for each in body.nodes if each not in found]
            found |= dict.fromkeys(inner)
            waiting += inner
    return list(found)


def unsupported(registry: Registry, nodes: Iterable[SourceNode]) -> dict[str, list[SourceNode]]:
    """The nodes that cannot be translated, by operator or by operator and attribute."""
    found: dict[str, list[SourceNode]] = {}
    for node in with_bodies(nodes):
        if node.op in (INPUT, WEIGHT):
            continue
        if (translator := registry.find(node)) is None:
            found.setdefault(node.op, []).append(node)
        elif node.attributes and (attributes := translator.unknown_attributes(node)):
            found.setdefault(f"{node.op} with attribute {listing(attributes)}", []).append(node)
    return found


def require_supported(registry: Registry, nodes: Iterable[SourceNode]) -> None:
    if found := unsupported(registry, nodes):
        raise Unsupported(
            f"unsupported operator{'s' * (len(found) > 1)}: {', '.join(found)}",
            *(f"{what}: {listing((node.name for node in users), limit=3)}" for what, users in found.items()),
            *dict.fromkeys(map(registry.advice, found)),
            "To run the part of the model before or after them, use --fetch or --feed (outputs= or inputs=).",
        )


def require_room(nodes: Iterable[SourceNode]) -> None:
    """For the tensors that reading these nodes fills in, all of which are then kept."""
    unstored = {node: node.unstored_bytes for node in with_bodies(nodes) if node.unstored_bytes}
    for node, size in unstored.items():
        with located(node):
            require_within("tensor", "expanding it needs", size)
    require_within("memory", "its filled and sparse constants need", sum(unstored.values()))


@dataclass(eq=False, repr=False)
class Driver:
    """Translates nodes. A frontend extends this if its translators work on wrappers, or its graphs have cycles."""

    registry: Registry

    def enter(self, port: Port, value: Value) -> Any:
        """A fed value or a weight, as the translators take it."""
        return value

    def leave(self, result: Any) -> Value:
        """A translator's result, as a plain value."""
        value: Value = result
        return value

    def deliver(self, result: Any) -> Value:
        """A translator's result as an output of the graph, which may be a box for the source's packing to open."""
        return self.leave(result)

    def adopt(self, value: Value, operands: Sequence[Any]) -> Any:
        """The result of a user's own translator, which saw `operands` as plain values."""
        return value

    def for_gradients(self) -> Driver:
        """The driver for nodes of which a derivative is to be taken."""
        return self

    def translate(
        self, nodes: Sequence[SourceNode], values: dict[Port, Any], missing: list[MissingFact] | None = None
    ) -> None:
        """Add the results of a cut's nodes to `values`, which starts with what is fed.

        With a list for `missing`, a node that lacks a fact is noted there and left out, as is all that needs it.
        """
        require_room(nodes)
        self.translate_nodes(nodes, values, missing, {port: x for port, x in values.items() if port.node.load})

    def translate_nodes(
        self,
        nodes: Iterable[SourceNode],
        values: dict[Port, Any],
        missing: list[MissingFact] | None = None,
        fed_weights: Mapping[Port, Any] = {},
    ) -> None:
        """The same for any nodes that each come after their inputs."""
        done: set[SourceNode] = set()
        left_out: set[SourceNode] = set()
        for node in nodes:
            absent = [port for port in node.inputs if port and port not in values]
            if missing is not None and (node.op == INPUT or (absent and any(port.node in left_out for port in absent))):
                left_out.add(node)
                continue
            try:
                with originating(node):
                    if absent:
                        port = absent[0]
                        raise _absent(port) if port.node in done else Error(f"it is on a cycle, through {port.node}")
                    results = self._translate(node, [port and values[port] for port in node.inputs], fed_weights)
            except MissingFact as fact:
                if missing is None:
                    raise
                missing.append(fact)
                left_out.add(node)
                continue
            done.add(node)
            for index, result in enumerate(results):
                if result is not None:
                    # A fed output of this node keeps its fed value.
                    values.setdefault(Port(node, index), result)

    def _translate(self, node: SourceNode, operands: list[Any], fed_weights: Mapping[Port, Any]) -> list[Any]:
        if node.op == INPUT:
            raise Error("it was not fed")
        try:
            if node.load:
                require_unchanged(static_value(node.weight))
                return [self.enter(Port(node), node.weight)]
            translator = self.registry.find(node)
            assert translator, "require_supported comes first"
            return translator(_with_fed_weights(node, fed_weights) if fed_weights else node, operands)
        except (ValueError, IndexError, KeyError, TypeError, AttributeError, ArithmeticError) as error:
            # Attributes that no framework would have accepted, such as a list of the wrong length.
            shapes = [operand.type if isinstance(operand, Value) else operand for operand in operands]
            raise Error(f"it cannot be translated with these attributes and the inputs {shapes}: {error}") from error


def _with_fed_weights(node: SourceNode, weights: Mapping[Port, Any]) -> SourceNode:
    """A copy whose bodies take these in place of the stored weights. Other cuts share the node itself."""

    def bound(attribute: Any) -> Any:
        if type(attribute) is list:
            return list(map(bound, attribute))
        if isinstance(attribute, Body):
            attribute = copy(attribute)
            attribute.fed_weights = weights
        return attribute

    if not _bodies(node):
        return node
    node = copy(node)
    node.attributes = {name: bound(attribute) for name, attribute in node.attributes.items()}
    return node


def result_at(port: Port, values: Mapping[Port, Any]) -> Any:
    if port not in values:
        raise _absent(port)
    return values[port]


def _absent(port: Port) -> Error:
    return Unsupported(f"output {port.output} of {port.node} does not exist or is not supported")
