"""Signs that a model takes a size only by accident."""

from __future__ import annotations

import math
from collections.abc import Collection

from ngcore.ir.graph import PLACEHOLDER, Node
from ngcore.ir.lengths import Length
from ngcore.ops.control import FAIL, WHILE
from ngcore.ops.entries import entries
from ngcore.ops.shapes import RESHAPE


def count_flaws(nodes: Collection[Node]) -> int:
    shapes = [node.outputs[0].shape for node in nodes if node.primitive is PLACEHOLDER]
    firsts, lengths = {shape[0] for shape in shapes if shape}, {length for shape in shapes for length in shape}
    return sum(_spills(x, firsts) or _empties(x) or _cannot_step(x, lengths) for x in nodes if not x.is_static)


def _spills(node: Node, batch_sizes: Collection[Length]) -> bool:
    """A reshape to so many columns turns the surplus of a large sample into further samples."""
    if node.primitive is not RESHAPE or entries(node.inputs[1])[:1] != [-1]:
        return False
    before, after = node.inputs[0].type.fixed_shape, node.outputs[0].type.fixed_shape
    if not before or not after or after[0] in batch_sizes or not (row := math.prod(after[1:])):
        return False
    # It is meant if each row is a sample, a step or a pixel, or one of the boxes that a pixel predicts.
    return before[-1] % row != 0 and all(row != math.prod(before[axis:]) for axis in range(len(before)))


def _empties(node: Node) -> bool:
    """As a window does that is larger than its input, which most frameworks refuse."""
    (result,) = node.outputs
    return 0 in result.shape[1:] and any(x.rank == result.rank and 0 not in x.shape for x in node.inputs[:1])


def _cannot_step(node: Node, fed_lengths: Collection[Length]) -> bool:
    """A shape that does not fit inside a loop is no error until the loop runs."""
    if node.primitive is not WHILE:
        return False
    body = node.attributes["body"]
    # What it reads from a list has no known lengths, so a first state for another batch size passes the type rules.
    rows = (x.shape[0] for x in node.inputs[: len(body.outputs)] if x.is_static and x.rank == 2)
    return any(n != 1 and n not in fed_lengths for n in rows) or any(inner.primitive is FAIL for inner in body.nodes)
