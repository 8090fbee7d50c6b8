"""Turning a `while` loop whose trip count is known into a scan.

TensorFlow spells a recurrent layer as a loop with counters, which reads one list and writes another. Reads become
sequences and writes outputs, which leaves a body that the kernels can take, or that export knows for a cell.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial

from ngcore import ops
from ngcore.ir.assumptions import are_sampled, at_least
from ngcore.ir.graph import Graph, Node, Value, originating
from ngcore.ir.lengths import Length
from ngcore.ir.matching import scalar
from ngcore.ir.rewriting import Rule, copy, rewrite
from ngcore.ops import lists
from ngcore.ops.control import WHILE, scan_values
from ngcore.ops.elementwise import uncast
from ngcore.ops.entries import entry
from ngcore.ops.gathering import TAKE
from ngcore.passes.row_lists import new_length, past_lists, past_sign_checks, rows_held
from ngcore.passes.trip_counts import TripCount, from_bounds, shaping_counters
from ngcore.support import limits
from ngcore.support.errors import Error

# A scan holds the items of all its steps.
_MOST_STEPS = 10_000


def counted_loops_as_scans(graph: Graph, max_iterations: int) -> Graph:
    """For a graph whose lengths are fixed or sampled. Lists around the loops give way to their tensors."""

    def rule(node: Node, operands: list[Value]) -> Value:
        if node.primitive is WHILE and not node.is_static:
            # Whatever is wrong with a body is told when it runs.
            with suppress(Error):
                if (results := _counted(node, operands, max_iterations)) is not None:
                    return results
        return past_lists(node, operands)

    return rewrite(graph, rule) if any(node.primitive is WHILE for node in graph.nodes) else graph


def _counted(node: Node, operands: Sequence[Value], max_iterations: int) -> Value | None:
    test, body = node.attributes["test"], node.attributes["body"]
    count = from_bounds(test, body, operands)
    most = min(_MOST_STEPS, max_iterations, limits.current().nodes)
    if count is None or not are_sampled([steps := entry(count.steps)]) or not at_least(steps, 1):
        return None
    # As the item of a scan, a counter could not be followed as a length.
    if not at_least(most, steps) or shaping_counters(body, len(body.outputs)):
        return None
    body = rewrite(body, partial(past_sign_checks, counters=count.history))
    written = only_written(test, body).items()
    lasts = {place: n for place, write in written if (n := _rows_kept(write, operands[place], count)) is not None}
    results = as_scan(body, operands, count, lasts)
    if not all(results[place].type.is_settled for place in lasts):
        # A list can hold elements of several shapes.
        results, lasts = as_scan(body, operands, count, ()), {}
    for place, kept in lasts.items():
        with originating(body.outputs[place].node.origin):
            rows = results[place] if kept == steps else results[place][-1:]
            results[place] = ops.list_scatter(operands[place], ops.arange(0, ops.length(rows, 0)), rows, grow=True)
    return ops.pack(*(results[place] for place in range(len(body.outputs))))


def _rows_kept(write: Node, elements: Value, count: TripCount) -> Length | None:
    """How many of the last steps' elements end up at the front of a new list, if the write is sure to succeed."""
    if (room := new_length(elements)) is None:
        return None
    index, steps = uncast(write.inputs[1]), entry(count.steps)
    if write.primitive is lists.INSERT:
        return steps if room == 0 else None
    if index in count.history:
        return steps if write.attributes["grow"] or at_least(room, steps) else None
    # Keras keeps only the last step's result by writing each to a list of one.
    return 1 if (scalar(index), room) == (0, 1) else None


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


def as_scan(
    body: Graph,
    operands: Sequence[Value],
    count: TripCount,
    stacked: Collection[int],
    dropped: Collection[int] = (),
    rows_of: Callable[[Value], Value | None] = rows_held,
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
    if rows is None or rows.shape[:1] == indices.shape:
        return rows
    # A read beyond the end stays in the body, which has the message for it.
    has_enough = are_sampled([rows.shape[0], indices.shape[0]]) and at_least(rows.shape[0], indices.shape[0])
    return rows[: ops.length(indices, 0)] if has_enough else None
