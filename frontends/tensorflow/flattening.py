"""A GraphDef and its function library as one graph without calls."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from frontends.common.nodes import INPUT, Port, SourceNode
from frontends.tensorflow.attributes import FunctionReference, read_attributes
from frontends.tensorflow.call_sites import CALLS, check_calls
from frontends.tensorflow.control.expansion import EXPANSIONS
from frontends.tensorflow.flat_graph import Boundary, FlatGraph, Frame, Override, split_name, tensor_name
from frontends.tensorflow.result_lists import result_places
from frontends.tensorflow.results import MOST_RESULTS, RESULT_NAMES
from ngcore.support import limits
from ngcore.support.errors import Error, located, near_matches


@dataclass
class _PendingBody:
    function: Any
    bindings: Mapping[str, Any]
    callers: tuple[Frame, ...]
    boundary: Boundary


class _Library:
    """The file's functions, and the calls of them whose bodies are still to be added to the graph."""

    def __init__(self, graph: FlatGraph, graph_def: Any, outermost: Iterable[Any]) -> None:
        self._graph = graph
        self.functions = {function.signature.name: function for function in graph_def.library.function}
        self.gradients = {each.function_name: each.gradient_func for each in graph_def.library.gradient}
        self._recursive = check_calls(outermost, self.functions) if self.functions else set()
        self.waiting: deque[_PendingBody] = deque()

    def call(
        self, callers: tuple[Frame, ...], name: str, callee: Any, argument_count: int, after: Iterable[SourceNode]
    ) -> Boundary:
        if not isinstance(callee, FunctionReference) or callee.name not in self.functions:
            raise Error("it is truncated or damaged: it calls a function that the file lacks")
        function = self.functions[callee.name]
        if argument_count != (count := len(function.signature.input_arg)):
            raise Error(f"it passes {argument_count} arguments to a function that takes {count}")
        boundary = self._graph.add_boundary(name, count, len(function.signature.output_arg), after)
        active = {frame.function for frame in callers}
        # Following every way round a tangle of recursive functions would take exponential time.
        if callee.name in active or (callee.name in self._recursive and not self._recursive.isdisjoint(active)):
            refused = self._graph.add(
                name, f"a recursive call of {callee.name}", *map(Port, boundary.arguments), after=[boundary.start]
            )
            self._graph.controls[boundary.end].append(refused)
            boundary.give(Port(refused, output) for output in range(len(boundary.results)))
        else:
            self.waiting.append(_PendingBody(function, callee.attributes, callers, boundary))
        return boundary

    def add_bodies(self) -> None:
        while self.waiting:
            call = self.waiting.popleft()
            _Namespace(self._graph, self, call).build(call.function.node_def)


class _Namespace:
    """The top level or one call's body, in which nodes refer to each other."""

    def __init__(self, graph: FlatGraph, library: _Library, call: _PendingBody | None = None) -> None:
        self._graph, self._library, self._call = graph, library, call
        self._prefix = f"{call.boundary.end.name}/" if call else ""
        self._arguments: dict[str, SourceNode] = {}
        self._frames: tuple[Frame, ...] = ()
        if call:
            own = Frame(call.function.signature.name, list(map(Port, call.boundary.arguments)), self._port)
            self._frames = (*call.callers, own)
            names = [each.name for each in call.function.signature.input_arg]
            self._arguments = dict(zip(names, call.boundary.arguments, strict=True))
        # A function that serves as an operator has its results go by its own names for them.
        self._result_names: dict[SourceNode, list[str]] = {}
        self._numbering: dict[SourceNode, dict[tuple[str, int], int]] = {}
        self.nodes: dict[str, SourceNode] = {}

    def build(self, definitions: Any) -> None:
        for definition in definitions:
            name = self._prefix + definition.name
            if definition.name in self.nodes:
                raise Error(f"two nodes are named {name!r}")
            with located(SourceNode(name, definition.op)):
                self.nodes[definition.name] = self._declare(name, definition)
        for definition in definitions:
            with located(SourceNode(self._prefix + definition.name, definition.op)):
                self._connect(self.nodes[definition.name], definition.input)
        if call := self._call:
            self._graph.controls[call.boundary.end] += self.nodes.values()
            signature = call.function.signature
            with located(f"function {signature.name!r}"):
                returned = [self._port(call.function.ret.get(x.name, x.name)) for x in signature.output_arg]
            call.boundary.give(self._with_own_gradient(call, returned))
        results = len(self._graph.tensors) + sum(node.output_count for node in self.nodes.values())
        limits.require_within("nodes", "the number of its tensors is at least", results)
        for node in self.nodes.values():
            for output, port in enumerate(self._results(node)):
                self._graph.tensors.setdefault(tensor_name(node.name, output), port)

    def _with_own_gradient(self, call: _PendingBody, results: list[Port]) -> list[Port]:
        """Through one node with the arguments, as `tf.custom_gradient` would put them."""
        if not (gradient := self._library.gradients.get(call.function.signature.name)):
            return results
        node = self._graph.add(call.boundary.end.name, "IdentityN", *results, *map(Port, call.boundary.arguments))
        node.output_count = len(node.inputs)
        self._graph.custom_gradients[node] = Override(function=gradient)
        self._graph.edges.add(node)
        return [Port(node, output) for output in range(len(results))]

    def _declare(self, name: str, definition: Any) -> SourceNode:
        op, outer = definition.op, self._call
        attributes = read_attributes(definition.attr, outer.bindings if outer else {})
        after = [outer.boundary.start] if outer else []
        call = partial(self._library.call, self._frames)
        if op not in (*EXPANSIONS, *CALLS) and op not in self._library.functions:
            if "frame_name" in attributes:
                # Each call of a function has loops of its own.
                attributes["frame_name"] = f"{self._prefix}{attributes['frame_name']}"
            node = self._graph.add_node(name, op, attributes, after)
            if "_gradient_op_type" in definition.attr:
                override = definition.attr["_gradient_op_type"].s.decode(errors="replace")
                self._graph.custom_gradients[node] = Override(override, self._frames)
            return node
        count = sum(not reference.startswith("^") for reference in definition.input)
        if op in EXPANSIONS:
            return EXPANSIONS[op](self._graph, call, name, attributes, count, after).end
        if op in CALLS:
            return call(name, attributes.get("f"), count, after).end
        end = call(name, FunctionReference(op, attributes), count, after).end
        self._result_names[end] = [each.name for each in self._library.functions[op].signature.output_arg]
        return end

    def _connect(self, node: SourceNode, references: Sequence[str]) -> None:
        operands = [self._port(each) for each in references if not each.startswith("^")]
        controls = [self._node(each[1:]) for each in references if each.startswith("^")]
        if boundary := self._graph.boundaries.get(node):
            boundary.take(operands)
            self._graph.controls[boundary.start] += controls
        else:
            node.inputs = [*operands]
            self._graph.controls[node] += controls

    def _node(self, name: str) -> SourceNode:
        if node := self.nodes.get(name) or self._arguments.get(name):
            return node
        raise Error(
            f"it reads {name!r}, which is not in the graph: the file is truncated or damaged",
            near_matches(name, self.nodes),
        )

    def _results(self, node: SourceNode) -> list[Port]:
        if boundary := self._graph.boundaries.get(node):
            return [Port(result) for result in boundary.results]
        return [Port(node, output) for output in range(node.output_count)]

    def _port(self, reference: str) -> Port:
        """`node` or `node:k`; in a function, `argument` or `node:result:k`."""
        if reference in self._arguments:
            return Port(self._arguments[reference])
        name, output = split_name(reference)
        name, _, result = name.partition(":")
        node = self._node(name)
        if boundary := self._graph.boundaries.get(node):
            if result in self._result_names.get(node, ()):
                output = self._result_names[node].index(result)
            if output >= len(boundary.results):
                raise Error(f"it reads {reference!r}, but that function has {len(boundary.results)} results")
            return Port(boundary.results[output])
        output = self._number(node, result, output) if result else output
        if output < MOST_RESULTS:
            node.output_count = max(node.output_count, output + 1)
        return Port(node, output)

    def _number(self, node: SourceNode, result: str, index: int) -> int:
        if result in (places := result_places(node)):
            return places[result].start + index
        if result in RESULT_NAMES.get(node.op, ()):
            return RESULT_NAMES[node.op].index(result) + index
        # Most operators have one result or one list. Any other has no translator, and its results need only differ.
        numbers = self._numbering.setdefault(node, {})
        if (result, index) not in numbers:
            numbers[result, index] = max(numbers.values()) + 1 if index in numbers.values() else index
        return numbers[result, index]


def flatten(graph_def: Any) -> FlatGraph:
    graph = FlatGraph()
    library = _Library(graph, graph_def, graph_def.node)
    top = _Namespace(graph, library)
    top.build(graph_def.node)
    graph.top_level, graph.top_level_tensors = top.nodes, dict(graph.tensors)
    library.add_bodies()
    return graph


def flatten_function(graph_def: Any, name: str) -> tuple[FlatGraph, list[Port], list[Port]]:
    """One of the library's functions alone, with its arguments and its results."""
    graph = FlatGraph()
    if not (function := next((each for each in graph_def.library.function if each.signature.name == name), None)):
        raise Error("it is truncated or damaged: it lacks that function")
    library = _Library(graph, graph_def, function.node_def)
    arguments = [Port(graph.add(each.name, INPUT)) for each in function.signature.input_arg]
    boundary = library.call((), name, FunctionReference(name, {}), len(arguments), ())
    boundary.take(arguments)
    library.add_bodies()
    return graph, arguments, list(map(Port, boundary.results))
