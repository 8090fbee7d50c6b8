"""Reading a graph's vocabularies along with the graph. Its tables may be filled much later, at the first run."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cache

from frontends.tensorflow.flat_graph import FlatGraph, operands, origin
from ngcore.support.errors import Error
from ngcore.support.strings import to_str


def keep_assets(graph: FlatGraph) -> None:
    for node in graph.nodes:
        if "read_asset" in node.attributes:
            read = node.attributes["read_asset"] = _remembering(node.attributes["read_asset"])
            for name in (origin(port).node for port in operands(node)[1:2]):
                # A fault counts only if the table is needed, and is then met again.
                with suppress(Error):
                    if name.load and not name.unstored_bytes and (stated := name.load()).size == 1:
                        read(to_str(stated.item()))


def _remembering(read: Callable[[str], memoryview]) -> Callable[[str], memoryview]:
    return cache(lambda name: memoryview(bytes(read(name))))
