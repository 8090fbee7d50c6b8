"""Scans: from a `while` that counts, and without the sequences and the outputs that nothing reads."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import partial

from ngcore import ops
from ngcore.ir.graph import Graph, Node, Value
from ngcore.ir.matching import matches, scalar
from ngcore.ir.rewriting import copy
from ngcore.ops.control import SCAN, scan_values
from ngcore.ops.elementwise import uncast
from ngcore.ops.shapes import is_count
from ngcore.ops.tuples import ITEM
from ngcore.passes.trip_counts import from_bounds
from ngcore.passes.while_to_scan import as_scan
from ngcore.support.dtypes import INT64, is_float
from ngimport.export.idioms.cells import as_layer
from ngimport.export.idioms.stacked_lists import counts_up, filled, filled_in_order, new_count, rows_of, without_lists


def from_while(node: Node, body: Graph, operands: Sequence[Value], writes: Mapping[int, Node]) -> Value | None:
    """The lists that the `writes` fill are made from the scan's results, where they can be."""
    if (count := from_bounds(node.attributes["test"], body, operands)) is None:
        return None
    stacked, latest = filled_in_order(writes, body, operands), _latest_states(writes, body, operands)
    final = as_scan(body, operands, count, stacked, latest, rows_of, partial(without_lists, otherwise=copy))
    rows = {place: final[place] for place in stacked}
    rows |= {place: ops.where(count.steps > 0, final[state], 0)[None] for place, state in latest.items()}
    final |= {place: filled(operands[place], writes[place], rows[place]) for place in rows}
    return ops.pack(*(final[place] for place in range(len(body.outputs))))


def _latest_states(writes: Mapping[int, Node], body: Graph, operands: Sequence[Value]) -> dict[int, int]:
    """Keras keeps only the last step's result by writing each to a list of one. This finds the state that it equals."""
    states = {y: place for place, y in enumerate(body.outputs) if is_float(y.dtype)}
    return {
        place: states[write.inputs[2]]
        for place, write in writes.items()
        if (new_count(operands[place]), scalar(write.inputs[1])) == (1, 0) and write.inputs[2] in states
    }


def numbered(sequence: Value) -> Value | None:
    """The count, if `sequence` holds the numbers of a scan's steps.

    A Loop counts by itself, and unlike a Scan may take no step.
    """
    if sequence.dtype != INT64 or not counts_up(sequence):
        return None
    if sequence.is_static:
        return ops.cast(ops.length(sequence, 0), INT64)
    stop = ops.cast(uncast(sequence).node.inputs[1], INT64)
    return stop if is_count(stop) or any(matches(stop, ops.relu)) else ops.maximum(stop, 0)


def pruned(node: Node, body: Graph, operands: Sequence[Value], wanted: Collection[int]) -> Value:
    """Only the `wanted` of the results are right."""
    carried, scanned, reverse = (node.attributes[name] for name in ("carried", "scanned", "reverse"))
    kept = [place for place in range(len(body.outputs)) if place < carried or place in wanted]
    body = Graph(body.inputs, [body.outputs[place] for place in kept])
    found = as_layer(body, operands, carried, scanned, reverse)
    values = _scan(body, operands, carried, scanned, reverse) if found is None else ops.unpack(found)
    results = dict(zip(kept, values, strict=True))
    return ops.pack(*(results.get(place, ops.constant(0)) for place in range(len(node.attributes["type"].items))))


def _scan(body: Graph, operands: Sequence[Value], carried: int, scanned: int, reverse: bool) -> list[Value]:
    read, pairs = body.consumers(), list(zip(body.inputs, operands, strict=True))
    sequences = [
        (x, whole) for x, whole in pairs[carried : carried + scanned] if x in read or numbered(whole) is not None
    ]
    initial, captured = dict(pairs[:carried]), dict(pairs[carried + scanned :])
    return scan_values(body.outputs, initial, dict(sequences or [pairs[carried]]), captured, reverse)


def last_state(y: Value) -> Value | None:
    """The last row of a state's values at every step is the scan's final state."""
    rows, index = y.node.inputs
    if y.node.attributes["axis"] or index.rank or rows.node.primitive is not ITEM:
        return None
    (results,) = rows.node.inputs
    last = (-1, rows.shape[0] - 1) if isinstance(rows.shape[0], int) else (-1,)
    if results.node.primitive is not SCAN or results.node.attributes["reverse"] or scalar(index) not in last:
        return None
    outputs, carried = results.node.attributes["body"].outputs, results.node.attributes["carried"]
    states = {value: place for place, value in enumerate(outputs[:carried])}
    place = states.get(outputs[rows.node.attributes["index"]])
    return None if place is None or rows.node.attributes["index"] < carried else ITEM(results, index=place)
