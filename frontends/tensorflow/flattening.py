"""A GraphDef and its function library as one graph without calls."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from frontends.common.source import Port, SourceNode
from frontends.tensorflow.attributes import FunctionReference, read_attributes
from frontends.tensorflow.results import MOST_RESULTS, RESULT_NAMES, result_count
from ngcore.errors import Error, located, near_matches

# These call the function in their attribute `f`. Batching requests together changes no request's result.
_CALLS = ("PartitionedCall", "StatefulPartitionedCall", "BatchFunction")


def tensor_name(node: str, output: int) -> str:
    return f"{node}:{output}" if output else node


def split_name(name: str) -> tuple[str, int]:
    """The node and output that `node` or `node:k` names."""
    node, colon, output = name.rpartition(":")
    return (node, int(output)) if colon and output.isdecimal() else (name, 0)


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

    def add(self, name: str, op: str, attributes: Mapping[str, Any], after: Iterable[SourceNode] = ()) -> SourceNode:
        node = SourceNode(name, op, attributes=dict(attributes))
        node.output_count = result_count(node)
        self.nodes.append(node)
        self.controls[node] = list(after)
        return node

    def predecessors(self, node: SourceNode) -> list[SourceNode]:
        return [*(port.node for port in node.inputs if port), *self.controls.get(node, ())]

    def in_order(self, targets: Iterable[SourceNode]) -> list[SourceNode]:
        """What TensorFlow would run for `targets`, each node after its predecessors unless they form a loop."""
        order: list[SourceNode] = []
        visited: set[SourceNode] = set()
        stack = [(node, False) for node in reversed(list(targets))]
        while stack:
            node, ready = stack.pop()
            if ready:
                order.append(node)
            elif node not in visited:
                visited.add(node)
                stack.append((node, True))
                stack.extend((earlier, False) for earlier in self.predecessors(node))
        return order


@dataclass
class _Call:
    """The nodes that stand for a call's boundary."""

    function: Any
    bindings: Mapping[str, Any]
    callers: tuple[str, ...]
    start: SourceNode
    arguments: dict[str, SourceNode]
    end: SourceNode
    results: dict[str, SourceNode]
    # Whether the function serves as an operator, whose results then go by the function's own names for them.
    by_name: bool = False


class _Scope:
    """The top level or one call's body: a namespace in which nodes refer to each other."""

    def __init__(self, graph: FlatGraph, library: Mapping[str, Any], call: _Call | None = None) -> None:
        self._graph, self._library, self._call = graph, library, call
        self._prefix = f"{call.end.name}/" if call else ""
        self._numbering: dict[SourceNode, dict[tuple[str, int], int]] = {}
        self.nodes: dict[str, SourceNode] = {}
        self.calls: dict[SourceNode, _Call] = {}

    def build(self, definitions: Any) -> None:
        for definition in definitions:
            if definition.name in self.nodes:
                raise Error(f"two nodes are named {self._prefix + definition.name!r}")
            self.nodes[definition.name] = self._declare(definition)
        for definition in definitions:
            with located(self.nodes[definition.name]):
                self._connect(self.nodes[definition.name], definition.input)
        if call := self._call:
            self._graph.controls[call.end] += self.nodes.values()
            for name, result in call.results.items():
                with located(f"function {call.function.signature.name!r}"):
                    result.inputs = [self._port(call.function.ret.get(name, name))]
        for node in self.nodes.values():
            for output, port in enumerate(self._results(node)):
                self._graph.tensors.setdefault(tensor_name(node.name, output), port)

    def _declare(self, definition: Any) -> SourceNode:
        name, outer = self._prefix + definition.name, self._call
        attributes = read_attributes(definition.attr, outer.bindings if outer else {})
        after, callers = ([outer.start], outer.callers) if outer else ([], ())
        if definition.op in _CALLS:
            callee = attributes.get("f")
            if not isinstance(callee, FunctionReference) or callee.name not in self._library:
                raise Error(f"it is truncated or damaged: node {name!r} calls a function that the file lacks")
        else:
            callee = FunctionReference(definition.op, attributes)
        if callee.name not in self._library:
            return self._graph.add(name, definition.op, attributes, after)
        if callee.name in callers:
            return self._graph.add(name, f"a recursive call of {callee.name}", {}, after)
        call = self._declare_call(name, callee, (*callers, callee.name), after)
        call.by_name = definition.op not in _CALLS
        self.calls[call.end] = call
        return call.end

    def _declare_call(
        self, name: str, callee: FunctionReference, callers: tuple[str, ...], after: list[SourceNode]
    ) -> _Call:
        add, function = self._graph.add, self._library[callee.name]
        start = add(name, "NoOp", {}, after)
        arguments = {each.name: add(f"{name}/{each.name}", "Identity", {}) for each in function.signature.input_arg}
        self._graph.controls[start] += arguments.values()
        end = add(name, "NoOp", {}, [start])
        results = {
            each.name: add(tensor_name(name, output), "Identity", {}, [end])
            for output, each in enumerate(function.signature.output_arg)
        }
        return _Call(function, callee.attributes, callers, start, arguments, end, results)

    def _connect(self, node: SourceNode, references: Iterable[str]) -> None:
        operands: list[Port | None] = [self._port(each) for each in references if not each.startswith("^")]
        controls = [self._node(each[1:]) for each in references if each.startswith("^")]
        if not (call := self.calls.get(node)):
            node.inputs = operands
            self._graph.controls[node] += controls
            return
        if len(operands) != len(call.arguments):
            raise Error(f"it passes {len(operands)} arguments to a function that takes {len(call.arguments)}")
        for argument, operand in zip(call.arguments.values(), operands, strict=True):
            argument.inputs = [operand]
        self._graph.controls[call.start] += controls

    def _node(self, name: str) -> SourceNode:
        if node := self.nodes.get(name) or (self._call and self._call.arguments.get(name)):
            return node
        raise Error(
            f"it reads {name!r}, which is not in the graph: the file is truncated or damaged",
            near_matches(name, self.nodes),
        )

    def _results(self, node: SourceNode) -> list[Port]:
        if call := self.calls.get(node):
            return [Port(result) for result in call.results.values()]
        return [Port(node, output) for output in range(node.output_count)]

    def _port(self, reference: str) -> Port:
        """`node` or `node:k`; in a function, `argument` or `node:result:k`."""
        if self._call and reference in self._call.arguments:
            return Port(self._call.arguments[reference])
        name, output = split_name(reference)
        name, _, result = name.partition(":")
        node = self._node(name)
        if call := self.calls.get(node):
            results = self._results(node)
            if call.by_name and result in call.results:
                return Port(call.results[result])
            if output >= len(results):
                raise Error(f"it reads {reference!r}, but that function has {len(results)} results")
            return results[output]
        output = self._number(node, result, output) if result else output
        if output < MOST_RESULTS:
            node.output_count = max(node.output_count, output + 1)
        return Port(node, output)

    def _number(self, node: SourceNode, result: str, index: int) -> int:
        if result in RESULT_NAMES.get(node.op, ()):
            return RESULT_NAMES[node.op].index(result) + index
        # Most operators have one result or one list. Any other has no translator, and its results need only differ.
        numbers = self._numbering.setdefault(node, {})
        if (result, index) not in numbers:
            numbers[result, index] = max(numbers.values()) + 1 if index in numbers.values() else index
        return numbers[result, index]


def flatten(graph_def: Any) -> FlatGraph:
    graph = FlatGraph()
    library = {function.signature.name: function for function in graph_def.library.function}
    top = _Scope(graph, library)
    top.build(graph_def.node)
    graph.top_level, graph.top_level_tensors = top.nodes, dict(graph.tensors)
    waiting = deque(top.calls.values())
    while waiting:
        call = waiting.popleft()
        body = _Scope(graph, library, call)
        body.build(call.function.node_def)
        waiting += body.calls.values()
    return graph
