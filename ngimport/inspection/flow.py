"""Following a source's edges forwards."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from frontends.common.driver import needed_nodes
from frontends.common.source import Port, SourceNode


def operands(node: SourceNode) -> list[Port]:
    return [port for port in node.inputs if port]


class Flow:
    """The nodes between some inputs and outputs."""

    def __init__(self, inputs: Collection[Port], outputs: Iterable[Port]) -> None:
        self.nodes = needed_nodes(outputs, set(inputs))
        self.readers: dict[Port, list[SourceNode]] = {}
        self.results: dict[SourceNode, list[Port]] = {node: [Port(node)] for node in self.nodes}
        for node in self.nodes:
            for port in operands(node):
                self.readers.setdefault(port, []).append(node)
        for port in self.readers:
            if port.output and port.node in self.results:
                self.results[port.node].append(port)

    def after(self, ports: Iterable[Port]) -> set[SourceNode]:
        """The nodes that depend on any of `ports`."""
        found: set[SourceNode] = set()
        waiting = list(ports)
        while waiting:
            for node in self.readers.get(waiting.pop(), ()):
                if node not in found:
                    found.add(node)
                    waiting += self.results[node]
        return found
