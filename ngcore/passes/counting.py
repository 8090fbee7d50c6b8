"""Turning a `while` loop that counts into a scan, once lengths are known.

TensorFlow spells a recurrent layer as a loop with counters, which reads one list and writes another. The counters
are run ahead here. Reads then become sequences and writes outputs, which leaves a body that the kernels can take.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Graph, Node, Value, originating
from ngcore.ir.primitive import constant, evaluate, static_value
from ngcore.ir.rewriting import copy, rebuild, rewrite
from ngcore.ir.subgraphs import current_engine
from ngcore.ops import lists
from ngcore.ops.control import WHILE, scan
from ngcore.ops.tuples import pack
from ngcore.support.dtypes import Array, is_integer
from ngcore.support.errors import Error

# Running ahead costs about as much as one run of the loop, and a scan holds the items of all its steps.
_MOST_STEPS = 10_000


class _Count(NamedTuple):
    history: dict[Value, Array]  # the body's scalars that follow from the counters, at every step
    final: dict[int, Array]  # the counters at the end, by their place among the carried values


def count_loops(graph: Graph) -> Graph:
    def rule(node: Node, operands: list[Value]) -> Value:
        count = _run_ahead(node, operands) if node.primitive is WHILE and not node.is_static else None
        return rebuild(node, operands) if count is None else _as_scan(node, operands, count)

    return rewrite(graph, rule) if any(node.primitive is WHILE for node in graph.nodes) else graph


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


def _counters(body: Graph, initial: Sequence[Value]) -> list[int]:
    """The carried integers that start as constants, and whose updates depend on each other alone."""
    places = [i for i, x in enumerate(initial) if x.is_static and not x.rank and is_integer(x.dtype)]
    while True:
        known = {node.outputs[0] for node in _following_from(body, places)} | {body.inputs[i] for i in places}
        if (kept := [i for i in places if body.outputs[i] in known]) == places:
            return places
        places = kept


def _run_ahead(loop: Node, operands: Sequence[Value]) -> _Count | None:
    """None unless the counters alone end the loop, after a step at least and without a fault."""
    test, body = loop.attributes["test"], loop.attributes["body"]
    places = _counters(body, operands[: len(body.outputs)])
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
                if len(steps) == min(_MOST_STEPS, current_engine().max_iterations):
                    return None
                steps.append(run(body, stepping))
                counters = {place: steps[-1][body.outputs[place]] for place in places}
    except Error:
        return None
    return _Count({x: np.stack([step[x] for step in steps]) for x in steps[0]}, counters) if steps else None


def _as_scan(loop: Node, operands: Sequence[Value], count: _Count) -> Value:
    body, history = loop.attributes["body"], count.history
    carried, consumers = len(body.outputs), body.consumers()
    captured = dict(zip(body.inputs[carried:], operands[carried:], strict=True))
    sequences = {x: constant(array) for x, array in history.items()}
    for node in body.nodes:
        (result,) = node.outputs
        is_read = node.primitive is lists.READ and node.inputs[0] in captured and node.inputs[1] in history
        if is_read and result.type.fixed_shape is not None:
            with originating(node.origin):
                sequences[result] = _rows(captured[node.inputs[0]], sequences[node.inputs[1]], result.rank)
    writes = {
        place: new.node
        for place, (old, new) in enumerate(zip(body.inputs, body.outputs, strict=False))
        if new.node.primitive is lists.WRITE
        and (consumers.get(old), consumers[new]) == ([new.node], [None])
        and new.node.inputs[1] in history
        and new.node.inputs[2].type.fixed_shape is not None
    }
    states = [place for place in range(carried) if place not in count.final and place not in writes]
    rest = [node for node in body.nodes if node.outputs[0] not in sequences and node not in writes.values()]

    def step(*values: Value) -> list[Value]:
        new = captured | dict(zip((*(body.inputs[place] for place in states), *sequences), values, strict=True))
        for node in rest:
            with originating(node.origin):
                new[node.outputs[0]] = copy(node, [new[x] for x in node.inputs])
        return [*(new[body.outputs[place]] for place in states), *(new[node.inputs[2]] for node in writes.values())]

    scanned = scan(step, [operands[place] for place in states], list(sequences.values()))
    results = dict(zip((*states, *writes), scanned, strict=True)) | {i: constant(x) for i, x in count.final.items()}
    for place, node in writes.items():
        with originating(node.origin):
            results[place] = lists.list_scatter(
                operands[place], sequences[node.inputs[1]], results[place], node.attributes["grow"]
            )
    return pack(*(results[place] for place in range(carried)))


def _rows(elements: Value, indices: Value, rank: int) -> Value:
    if elements.node.primitive is lists.UNSTACK and (whole := elements.node.inputs[0]).rank == rank + 1:
        is_in_order = whole.shape[:1] == indices.shape and all(i == n for n, i in enumerate(static_value(indices)))
        return whole if is_in_order else ops.take(whole, indices)
    return lists.list_gather(elements, indices, rank)
