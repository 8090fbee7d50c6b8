"""Where each input's values go, read from a translation on inputs of chosen types."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from frontends.common.nodes import Port, SourceNode
from ngcore.ir.axes import TensorType
from ngcore.ir.facts import consulting
from ngcore.ir.graph import Node, Value, ancestors, placeholder
from ngcore.ops.control import SWITCH, WHILE
from ngcore.support.errors import Error
from ngimport.execution.runner import Runner


class InputTrace:
    """It goes as far as these types allow. What comes before an `error` still tells how the inputs are used."""

    def __init__(self, runner: Runner, types: Mapping[str, TensorType]) -> None:
        self.types = dict(types)
        self.inputs = {name: placeholder(type, name) for name, type in types.items()}
        self.error: Error | None = None
        self._runner, self._source = runner, runner.source
        self._results: dict[Port, Any] = {}
        try:
            for name, value in self.inputs.items():
                port = runner.interface.inputs[name]
                self._results[port] = self._source.driver.enter(port, value)
            with consulting(None):
                self._source.driver.translate(runner.whole.nodes, self._results, [])
        except Error as error:
            self.error = error

    @cached_property
    def nodes(self) -> list[Node]:
        """Those inside branches and loops included."""
        values = []
        for result in self._results.values():
            with suppress(Error):  # a frontend's own object that is no tensor
                values.append(self._source.driver.deliver(result))
        nodes = ancestors(values)
        for node in nodes:
            nodes += [inner for graph in node.subgraphs for inner in graph.nodes]
        return nodes

    @cached_property
    def _outer(self) -> dict[Value, Value]:
        """For each parameter of a branch or a loop, the operand that it starts as or steps along."""
        return {inner: operand for node in self.nodes for inner, operand in _bindings(node)}

    @cached_property
    def carried(self) -> set[Value]:
        """The parameters that a `while` loop's body replaces at each step."""
        bodies = (node.attributes["body"] for node in self.nodes if node.primitive is WHILE)
        return {x for body in bodies for x in body.inputs[: len(body.outputs)]}

    def readers(self, value: Value) -> list[tuple[Node, int]]:
        """Each node that reads `value`, be it through such a parameter, and as which of its operands."""
        return self._readers.get(value, [])

    def source_readers(self, name: str) -> list[tuple[SourceNode, int]]:
        """The same for an input, among the file's own nodes."""
        port = self._runner.interface.inputs[name]
        return [(node, node.inputs.index(port)) for node in self._runner.whole.nodes if port in node.inputs]

    def behind(self, value: Value) -> Value:
        """`value` itself, or for a parameter what it stands for in the outermost graph."""
        while value in self._outer:
            value = self._outer[value]
        return value

    @cached_property
    def _readers(self) -> dict[Value, list[tuple[Node, int]]]:
        readers = defaultdict(list)
        for node in self.nodes:
            for place, operand in enumerate(node.inputs):
                readers[self.behind(operand)].append((node, place))
        return readers


def _bindings(node: Node) -> Iterator[tuple[Value, Value]]:
    operands = node.inputs[1:] if node.primitive is SWITCH else node.inputs
    for graph in node.subgraphs:
        yield from zip(graph.inputs, operands, strict=True)
