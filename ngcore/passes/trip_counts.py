"""Finding, before a `while` loop runs, how many steps it takes and what its counters are at each."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Graph, Node, Value, ancestors, constant, evaluate, static_value
from ngcore.ir.matching import scalar
from ngcore.ir.rewriting import copy, replay
from ngcore.ops.entries import entry
from ngcore.ops.shapes import is_count
from ngcore.support.dtypes import INT64, Array, is_integer
from ngcore.support.errors import Error

# Running ahead costs about as much as one run of the loop, and a scan holds the items of all its steps.
_MOST_STEPS = 10_000


class TripCount(NamedTuple):
    steps: Value
    # For integers and booleans of the body, their values at every step, which may be of a wider dtype.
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


def _bounds(test: Graph, operands: Sequence[Value], counters: Sequence[int], carried: int) -> list[Value]:
    """Empty, unless all that the test asks is that counters be below values that do not change."""
    numbers, changing = {test.inputs[place] for place in counters}, set(test.inputs[:carried])
    conditions, bounds = list(test.outputs), []
    while conditions:
        node = conditions.pop().node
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


def by_running_ahead(test: Graph, body: Graph, operands: Sequence[Value], max_iterations: int) -> TripCount | None:
    """For counters of any kind that start as constants, if they alone end the loop, after a step and with no fault."""
    places = _static_counters(body, operands[: len(body.outputs)])
    testing, stepping = _following_from(test, places), _following_from(body, places)
    if test.outputs[0].node not in testing:
        return None
    counters = {place: static_value(operands[place]) for place in places}
    steps: list[dict[Value, Array]] = []

    def run(graph: Graph, nodes: list[Node]) -> dict[Value, Array]:
        arrays = {graph.inputs[place]: array for place, array in counters.items()}
        for node in nodes:
            given = [static_value(x) if x.is_static else arrays[x] for x in node.inputs]
            arrays[node.outputs[0]] = evaluate(node, given, check=False)
        return arrays

    try:
        with np.errstate(all="ignore"):
            while run(test, testing)[test.outputs[0]]:
                if len(steps) == min(_MOST_STEPS, max_iterations):
                    return None
                steps.append(run(body, stepping))
                counters = {place: steps[-1][body.outputs[place]] for place in places}
    except Error:
        return None
    if not steps:
        return None
    history = {x: constant(np.stack([step[x] for step in steps])) for x in steps[0]}
    return TripCount(constant(len(steps)), history, {place: constant(array) for place, array in counters.items()})


def _following_from(graph: Graph, counters: Iterable[int]) -> list[Node]:
    """The nodes that give scalars, and read nothing but these inputs and constants."""
    known, nodes = {graph.inputs[place] for place in counters}, []
    for node in graph.nodes:
        (result,) = node.outputs
        is_scalar = node.is_pure and not node.subgraphs and not result.rank and result.dtype.kind in "biu"
        if is_scalar and not node.is_static and all(x in known or (x.is_static and not x.rank) for x in node.inputs):
            known.add(result)
            nodes.append(node)
    return nodes


def _static_counters(body: Graph, initial: Sequence[Value]) -> list[int]:
    """The carried integers that start as constants, and whose updates depend on each other alone."""
    places = [i for i, x in enumerate(initial) if x.is_static and not x.rank and is_integer(x.dtype)]
    while True:
        known = {node.outputs[0] for node in _following_from(body, places)} | {body.inputs[i] for i in places}
        if (kept := [i for i in places if body.outputs[i] in known]) == places:
            return places
        places = kept
