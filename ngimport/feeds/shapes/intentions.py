"""What a model's author must have meant of its lengths, where the type rules would also take others."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from ngcore.ir.axes import Axis
from ngcore.ir.constraints import Constraint, Relation
from ngcore.ir.graph import Node, Value, ancestors
from ngcore.ir.lengths import Length, Symbol, substituted
from ngcore.ops.control import WHILE
from ngcore.ops.creation import ARANGE
from ngcore.ops.gathering import TAKE
from ngcore.ops.shapes import RESHAPE


def intentions(nodes: Iterable[Node], axes: Sequence[Axis], known: Mapping[Symbol, Length]) -> Iterator[Constraint]:
    """`axes` are those of all the inputs, and `known` is what the type rules have dictated."""
    fed, named = [substituted(axis.length, known) for axis in axes], dict[str, Length]()
    for axis in axes:
        if axis.name.isidentifier() and axis.name != "None":
            yield Constraint(axis.length, Relation.EQUAL, named.setdefault(axis.name, axis.length))
    for node in nodes:
        if node.primitive is RESHAPE and not node.is_static:
            before, after = ([substituted(n, known) for n in x.shape] for x in (node.inputs[0], node.outputs[0]))
            yield from _sample_stays_whole(before, after)
        elif node.primitive is WHILE:
            # What a loop reads from a list has no known lengths, so no type rule ties its first state to the batch.
            states = node.inputs[: len(node.attributes["body"].outputs)]
            rows = (x.shape[0] for x in states if x.is_static and x.rank == 2)
            yield from (Constraint(batch, Relation.EQUAL, n) for n in rows if n not in (1, *fed) for batch in fed[:1])
        elif node.primitive is TAKE:
            rows_held = node.inputs[0].shape[node.attributes["axis"]]
            yield from (Constraint(rows_held, Relation.AT_LEAST, count) for count in _positions(node.inputs[1]))


def _sample_stays_whole(before: Sequence[Length], after: Sequence[Length]) -> Iterator[Constraint]:
    """A reshape to so many columns would turn the surplus of a large sample into further samples."""
    if len(before) < 2 or not isinstance(row := math.prod(after[1:]), int) or len(after) < 2 or not row:
        return
    # Unless each row is a step or a pixel, or one of the boxes that a pixel predicts.
    tails = (math.prod(before[axis:]) for axis in range(len(before)))
    if row in tails or (isinstance(before[-1], int) and before[-1] % row == 0):
        return
    free = [length for length in before[1:] if not isinstance(length, int)]
    if len(free) == 2 and len(after) >= 4:
        # A traced pixel shuffle has the image's size built in.
        others = math.prod(length for length in before[1:] if isinstance(length, int))
        planes = [plane for plane in pairwise(after[1:]) if math.prod(plane) * others == row]
        for plane in planes[-1:]:
            yield from (Constraint(own, Relation.EQUAL, side) for own, side in zip(free, plane, strict=True))
    yield Constraint(math.prod(before[1:]), Relation.EQUAL, row)


def _positions(indices: Value) -> Iterator[Length]:
    """How many rows a table needs for indices that count along a sequence, as a transformer's positions do."""
    for node in ancestors([indices], stop=lambda x: x.is_static or x.dtype.kind != "i" or x.entries is not None):
        if node.primitive is ARANGE:
            yield node.outputs[0].shape[0]
