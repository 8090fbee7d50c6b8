"""Finding, before a `while` loop runs, how many steps it takes and what its counters are at each."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from ngcore import ops
from ngcore.ir.graph import Graph, Value, ancestors
from ngcore.ir.matching import scalar
from ngcore.ir.rewriting import copy, replay
from ngcore.ops.creation import ARANGE
from ngcore.ops.entries import entry
from ngcore.ops.shapes import BROADCAST, LENGTH, is_count
from ngcore.ops.slicing import PAD, SLICE
from ngcore.support.dtypes import INT64, is_integer

_SHAPED_BY = (SLICE, ARANGE, BROADCAST, PAD)


class TripCount(NamedTuple):
    steps: Value
    # For the body's counters, the numbers of all the steps, which may be of a wider dtype.
    history: dict[Value, Value]
    # The counters at the end, by their place among the carried values.
    final: dict[int, Value]


def from_bounds(test: Graph, body: Graph, operands: Sequence[Value]) -> TripCount | None:
    """For a loop that counts from 0 while below some bounds, which may be known only when it runs."""
    places = step_counters(body, operands)
    if not (bounds := _bounds(test, operands, places, len(body.outputs))):
        return None
    steps = _least(bounds)
    numbers = ops.arange(0, steps)
    final = {place: ops.cast(steps, operands[place].dtype) for place in places}
    return TripCount(steps, {body.inputs[place]: numbers for place in places}, final)


def step_counters(body: Graph, operands: Sequence[Value]) -> list[int]:
    """The places of the carried integers that start at 0 and grow by 1."""

    def counts(old: Value, new: Value, first: Value) -> bool:
        if new.node.primitive is not ops.add or old.rank or not is_integer(old.dtype):
            return False
        return new.node.inputs[0] is old and (scalar(first), scalar(new.node.inputs[1])) == (0, 1)

    return [place for place, row in enumerate(zip(body.inputs, body.outputs, operands, strict=False)) if counts(*row)]


def shaping_counters(body: Graph, carried: int) -> list[int]:
    """The places of the carried integers that move by a fixed step, and that lengths follow from, as in `x[:i]`."""
    open_ended = (
        node for node in body.nodes if node.primitive in _SHAPED_BY and node.outputs[0].type.fixed_shape is None
    )
    settings = [x for node in open_ended for x in node.inputs[node.primitive is not ARANGE :]]
    sums = ancestors(settings, stop=lambda x: not is_integer(x.dtype) or x.node.primitive is LENGTH)

    def shapes(old: Value, new: Value) -> bool:
        moves = new.node.primitive in (ops.add, ops.subtract) and new.node.inputs[0] is old
        return moves and not old.rank and new.node.inputs[1].is_static and old.node in sums

    return [place for place in range(carried) if shapes(body.inputs[place], body.outputs[place])]


def _bounds(test: Graph, operands: Sequence[Value], counters: Sequence[int], carried: int) -> list[Value]:
    """Empty, unless all that the test asks is that counters be below values that do not change."""
    numbers, changing = {test.inputs[place] for place in counters}, set(test.inputs[:carried])
    conditions, bounds = list(test.outputs), []
    while conditions:
        node = conditions.pop().node
        if node.is_static and scalar(node.outputs[0]):
            continue
        if node.primitive is ops.bitwise_and:
            conditions += node.inputs
        elif node.primitive is ops.less and node.inputs[0] in numbers and not node.inputs[1].rank:
            bounds.append(node.inputs[1])
        else:
            return []
    made = ancestors(bounds, stop=set(test.inputs).__contains__)
    if changing & {*bounds, *(x for node in made for x in node.inputs)} or not all(node.is_pure for node in made):
        return []
    return replay(Graph(test.inputs, bounds), copy, operands)


def _least(bounds: Sequence[Value]) -> Value:
    """The number of steps. Where it is the length of some axis, it stays known as that."""
    distinct = {entry(bound): ops.cast(bound, INT64) for bound in dict.fromkeys(bounds)}
    least = reduce(ops.minimum, distinct.values())
    return least if is_count(least) else ops.maximum(least, 0)
