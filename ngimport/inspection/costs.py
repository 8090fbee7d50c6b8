"""Counting operations as papers do: two for each multiply-add of a convolution or a matrix product, and no others."""

from __future__ import annotations

import math
from collections.abc import Iterable

from ngcore.ir.graph import Node, ancestors
from ngcore.ir.lengths import Length
from ngcore.ops.control import SCAN, SWITCH
from ngcore.ops.convolutions import CONVOLUTION
from ngcore.ops.products import MATMUL


def flops(nodes: Iterable[Node]) -> int | None:
    """None where the count depends on the data: on a length that is computed, or on how often a loop runs."""
    counts = [_flops(node) for node in nodes if not node.is_static]
    return None if None in counts else sum(filter(None, counts))


def _flops(node: Node) -> int | None:
    shape = node.outputs[0].shape
    if node.primitive is MATMUL:
        return _product([2, *shape, node.inputs[1].shape[-2]])
    if node.primitive is CONVOLUTION:
        cells = (n for axis, n in enumerate(node.inputs[1].shape) if axis != node.attributes["filter"].batch)
        return _product([2, *shape, *cells])
    inner = [flops(graph.nodes) for graph in node.subgraphs]
    if not inner:
        return flops(_expansion(node))
    if None in inner:
        return None
    most = max(filter(None, inner), default=0)
    if node.primitive is SWITCH or not most:
        return most
    return _product([most, node.inputs[node.attributes["carried"]].shape[0]]) if node.primitive is SCAN else None


def _expansion(node: Node) -> list[Node]:
    """The nodes that a composite stands for; none for any other node."""
    if not node.primitive.expand:
        return []
    return ancestors([node.primitive.expand(*node.inputs, **node.attributes)], stop=set(node.inputs).__contains__)


def _product(lengths: list[Length]) -> int | None:
    known = [length for length in lengths if isinstance(length, int)]
    return math.prod(known) if len(known) == len(lengths) else None
