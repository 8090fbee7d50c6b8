"""A graph without calls, in which nodes are tied by control edges as well as by data."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from frontends.common.nodes import Port, SourceNode
from frontends.tensorflow.results import result_count
from ngcore.support.traversal import post_order

_Neighbours: TypeAlias = Callable[[SourceNode], list[SourceNode]]


def tensor_name(node: str, output: int) -> str:
    return f"{node}:{output}" if output else node


def split_name(name: str) -> tuple[str, int]:
    """The node and output that `node` or `node:k` names."""
    node, colon, output = name.rpartition(":")
    return (node, int(output)) if colon and output.isdecimal() else (name, 0)


def operands(node: SourceNode) -> list[Port]:
    return [port for port in node.inputs if port]


def origin(port: Port, through: Collection[str] = ("Identity",)) -> Port:
    """The tensor that `port` is a copy of, by way of operators that hand their first operand on."""
    while port.node.op in through and port.node.inputs:
        port = operands(port.node)[0]
    return port


@dataclass
class Boundary:
    """The nodes that stand for the edge of a call, a branch or a loop. It starts after its arguments."""

    start: SourceNode
    arguments: list[SourceNode]
    end: SourceNode
    results: list[SourceNode]

    def take(self, given: Iterable[Port]) -> None:
        for argument, port in zip(self.arguments, given, strict=True):
            argument.inputs = [port]

    def give(self, computed: Iterable[Port]) -> None:
        for result, port in zip(self.results, computed, strict=True):
            result.inputs = [port]


class Frame(NamedTuple):
    """One call of a function."""

    function: str
    arguments: list[Port]
    # Looks up a tensor of its body.
    tensor: Callable[[str], Port]


class Override(NamedTuple):
    """A gradient in place of a node's own: a name for it with the calls that the node lies in, or else a function."""

    name: str = ""
    frames: tuple[Frame, ...] = ()
    function: str = ""


@dataclass
class FlatGraph:
    nodes: list[SourceNode] = field(default_factory=list)
    # The nodes outside any function. A call stands here as a node that ends when its body has.
    top_level: dict[str, SourceNode] = field(default_factory=dict)
    # A tensor inside a function is named after the calls that lead to it: `call/inner_call/node`.
    tensors: dict[str, Port] = field(default_factory=dict)
    top_level_tensors: dict[str, Port] = field(default_factory=dict)
    # For each node, those that must run before it though it does not read them.
    controls: dict[SourceNode, list[SourceNode]] = field(default_factory=dict)
    # By the node that ends it.
    boundaries: dict[SourceNode, Boundary] = field(default_factory=dict)
    # The copies that stand at those boundaries, and are not in the file.
    edges: set[SourceNode] = field(default_factory=set)
    # The nodes whose gradient the program that built the graph replaced with code of its own.
    custom_gradients: dict[SourceNode, Override] = field(default_factory=dict)

    def add(self, name: str, op: str, *inputs: Port, after: Iterable[SourceNode] = (), **attributes: Any) -> SourceNode:
        return self.add_node(name, op, attributes, after, inputs)

    def add_node(
        self,
        name: str,
        op: str,
        attributes: Mapping[str, Any],
        after: Iterable[SourceNode],
        inputs: Iterable[Port] = (),
    ) -> SourceNode:
        node = SourceNode(name, op, list(inputs), dict(attributes))
        node.output_count = result_count(node)
        self.nodes.append(node)
        self.controls[node] = list(after)
        return node

    def add_boundary(self, name: str, arguments: int, results: int, after: Iterable[SourceNode]) -> Boundary:
        copies = [self.add(f"{name}/argument_{i}", "Identity") for i in range(arguments)]
        start = self.add(name, "NoOp", after=[*after, *copies])
        end = self.add(name, "NoOp", after=[start])
        returned = [self.add(tensor_name(name, output), "Identity", after=[end]) for output in range(results)]
        self.edges.update(copies, returned)
        self.boundaries[end] = Boundary(start, copies, end, returned)
        return self.boundaries[end]

    def predecessors(self, node: SourceNode) -> list[SourceNode]:
        return [*(port.node for port in node.inputs if port), *self.controls.get(node, ())]

    def in_order(self, targets: Iterable[SourceNode], predecessors: _Neighbours | None = None) -> list[SourceNode]:
        """What TensorFlow would run for `targets`, each node after its predecessors unless they form a cycle."""
        return post_order(targets, lambda node: list((predecessors or self.predecessors)(node))[::-1])
