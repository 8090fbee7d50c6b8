"""Turning a `while` loop whose trip count is known into a scan.

TensorFlow spells a recurrent layer as a loop with counters, which reads one list and writes another. Reads become
sequences and writes outputs, which leaves a body that the kernels can take, or that export knows for a cell.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

from ngcore import ops
from ngcore.ir.graph import Graph, Node, Value, originating, static_value
from ngcore.ir.rewriting import Rule, copy, rebuild, rewrite
from ngcore.ops import lists
from ngcore.ops.control import WHILE, scan_values
from ngcore.ops.elementwise import uncast
from ngcore.ops.gathering import TAKE
from ngcore.passes.trip_counts import TripCount, by_running_ahead


def counted_loops_as_scans(graph: Graph, max_iterations: int) -> Graph:
    """For a graph whose lengths are known."""

    def rule(node: Node, operands: list[Value]) -> Value:
        if node.primitive is not WHILE or node.is_static:
            return rebuild(node, operands)
        test, body = node.attributes["test"], node.attributes["body"]
        if (count := by_running_ahead(test, body, operands, max_iterations)) is None:
            return rebuild(node, operands)
        writes = {
            place: write
            for place, write in only_written(test, body).items()
            if write.inputs[1] in count.history and write.inputs[2].type.fixed_shape is not None
        }
        results = as_scan(body, operands, count, writes)
        for place, write in writes.items():
            with originating(write.origin):
                indices = count.history[write.inputs[1]]
                results[place] = ops.list_scatter(operands[place], indices, results[place], write.attributes["grow"])
        return ops.pack(*(results[place] for place in range(len(body.outputs))))

    return rewrite(graph, rule) if any(node.primitive is WHILE for node in graph.nodes) else graph


def only_written(test: Graph, body: Graph) -> dict[int, Node]:
    """For the places of the carried lists that the loop does not read, the one node that writes or appends to each."""
    readers, tested = body.consumers(), test.consumers()

    def is_only_written(place: int, write: Node) -> bool:
        if write.primitive not in (lists.WRITE, lists.INSERT) or test.inputs[place] in tested:
            return False
        end, appends = write.inputs[1].node, write.primitive is lists.INSERT
        if appends and not (end.primitive is lists.LENGTH and readers[end.outputs[0]] == [write]):
            return False
        return (readers.get(body.inputs[place]), readers[write.outputs[0]]) == ([*[end] * appends, write], [None])

    return {place: y.node for place, y in enumerate(body.outputs) if is_only_written(place, y.node)}


def _unstacked(elements: Value) -> Value | None:
    return elements.node.inputs[0] if elements.node.primitive is lists.UNSTACK else None


def as_scan(
    body: Graph,
    operands: Sequence[Value],
    count: TripCount,
    stacked: Collection[int],
    dropped: Collection[int] = (),
    rows_of: Callable[[Value], Value | None] = _unstacked,
    rule: Rule = copy,
) -> dict[int, Value]:
    """The loop's results by their places, from a scan whose body `rule` builds.

    `stacked` and `dropped` are places of lists that are `only_written`. For the first, the result is a tensor of what
    each step writes, and for the second there is none. `rows_of` gives the tensor whose rows a list holds, if any.
    """
    carried = len(body.outputs)
    captured = dict(zip(body.inputs[carried:], operands[carried:], strict=True))
    sequences = dict(count.history)
    for node in body.nodes:
        with originating(node.origin):
            if (rows := _read_at_all_steps(node, captured, count.history, rows_of)) is not None:
                sequences[node.outputs[0]] = rows
    states = [place for place in range(carried) if place not in (*count.final, *stacked, *dropped)]
    outputs = [*(body.outputs[place] for place in states), *(body.outputs[place].node.inputs[2] for place in stacked)]
    initial = {body.inputs[place]: operands[place] for place in states}
    results = scan_values(outputs, initial, sequences, captured, rule=rule)
    return dict(zip([*states, *stacked], results, strict=True)) | count.final


def _read_at_all_steps(
    node: Node,
    captured: Mapping[Value, Value],
    history: Mapping[Value, Value],
    rows_of: Callable[[Value], Value | None],
) -> Value | None:
    """The node's results, stacked, if it reads a captured list or tensor where a counter says."""
    is_take = node.primitive is TAKE and not node.attributes["axis"]
    if not (is_take or node.primitive is lists.READ) or node.inputs[0] not in captured:
        return None
    source, index, (result,) = captured[node.inputs[0]], node.inputs[1], node.outputs
    if (indices := history.get(index if index in history else uncast(index))) is None:
        return None
    rows = source if is_take else rows_of(source)
    if rows is not None and rows.rank != result.rank + 1:
        rows = None
    # Indices that only a run settles are the numbers of the steps.
    is_whole = rows is not None and rows.shape[:1] == indices.shape
    if is_whole and (not indices.is_static or all(i == n for n, i in enumerate(static_value(indices)))):
        return rows
    if is_take or not indices.is_static or result.type.fixed_shape is None:
        return None
    return lists.list_gather(source, indices, result.rank) if rows is None else ops.take(rows, indices)
