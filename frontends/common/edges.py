"""Following a source's edges, forwards and backwards."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from frontends.common.nodes import Port, SourceNode
from ngcore.support.traversal import post_order


def operands(node: SourceNode) -> list[Port]:
    return [port for port in node.inputs if port]


def _any(node: SourceNode) -> bool:
    return True


class Edges:
    """The edges between some nodes, which may form cycles."""

    def __init__(self, nodes: Iterable[SourceNode]) -> None:
        self.nodes = list(nodes)
        self.readers: dict[Port, list[SourceNode]] = {}
        # Each node's first result, and the others that are read.
        self.results: dict[SourceNode, list[Port]] = {node: [Port(node)] for node in self.nodes}
        for node in self.nodes:
            for port in operands(node):
                self.readers.setdefault(port, []).append(node)
        for port in self.readers:
            if port.output and port.node in self.results:
                self.results[port.node].append(port)

    def after(self, ports: Iterable[Port], through: Callable[[SourceNode], bool] = _any) -> set[SourceNode]:
        """The nodes that depend on any of `ports`, by way of nodes that `through` accepts."""
        found: set[SourceNode] = set()
        waiting = list(ports)
        while waiting:
            for node in self.readers.get(waiting.pop(), ()):
                if node not in found and through(node):
                    found.add(node)
                    waiting += self.results[node]
        return found

    def after_nodes(self, nodes: Iterable[SourceNode], through: Callable[[SourceNode], bool] = _any) -> set[SourceNode]:
        """These nodes, and those that depend on them."""
        seeds = set(nodes)
        return seeds | self.after((port for node in seeds for port in self.results.get(node, ())), through)


def before(ports: Iterable[Port], through: Callable[[SourceNode], bool] = _any) -> list[Port]:
    """These tensors, each after those that it is computed from by nodes that `through` accepts."""
    return post_order(ports, lambda port: operands(port.node) if through(port.node) else ())
