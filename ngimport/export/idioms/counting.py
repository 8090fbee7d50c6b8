"""A `while` that counts up to a bound, as TensorFlow's recurrent layers and `map_fn` do, is a scan."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce

from ngcore import ops
from ngcore.ir.axes import Symbol
from ngcore.ir.graph import Graph, Node, Value, ancestors
from ngcore.ir.matching import scalar
from ngcore.ir.rewriting import copy, replay
from ngcore.ops import lists
from ngcore.ops.elementwise import uncast
from ngcore.ops.entries import Unknown, entries
from ngcore.ops.gathering import TAKE
from ngcore.support.dtypes import INT64, is_float
from ngimport.export.selection import loops
from ngimport.export.selection.stacks import rows_of, without_lists


def as_scan(node: Node, body: Graph, operands: Sequence[Value], writes: Mapping[int, Node]) -> Value | None:
    """The lists that the `writes` fill are made from the scan's results, where they can be."""
    counters = loops.counters(body, operands)
    if not (bounds := _bounds(node.attributes["test"], operands, counters, len(body.outputs))):
        return None
    count = _least(bounds)
    numbers = {body.inputs[place] for place in counters}
    stacked, latest = loops.filled_in_order(writes, body, operands), _latest_states(writes, body, operands)
    states = [place for place in range(len(body.outputs)) if place not in (*counters, *stacked, *latest)]
    emitting = loops.emitting(body, states, stacked)
    captured = dict(zip(body.inputs[len(body.outputs) :], operands[len(body.outputs) :], strict=True))
    sequences = _read_in_order(emitting, captured, numbers, count)

    def step(*values: Value) -> list[Value]:
        number, *items = values[len(states) :]
        new = dict(zip(states, values, strict=False)) | {i: ops.cast(number, operands[i].dtype) for i in counters}
        read = dict(zip(sequences, items, strict=True))

        def rule(inner: Node, inputs: list[Value]) -> Value:
            return read[inner] if inner in read else without_lists(inner, inputs, copy)

        return replay(emitting, rule, [new.get(place, x) for place, x in enumerate(operands)])

    values = ops.scan(step, [operands[place] for place in states], [loops.numbering(count), *sequences.values()])
    final = dict(zip([*states, *stacked], values, strict=True))
    final |= {place: ops.cast(count, operands[place].dtype) for place in counters}
    rows = {place: final[place] for place in stacked}
    rows |= {place: ops.where(count > 0, final[state], 0)[None] for place, state in latest.items()}
    final |= {place: loops.filled(operands[place], writes[place], rows[place]) for place in rows}
    return ops.pack(*(final[place] for place in range(len(body.outputs))))


def _latest_states(writes: Mapping[int, Node], body: Graph, operands: Sequence[Value]) -> dict[int, int]:
    """Keras keeps only the last step's result by writing each to a list of one. This finds the state that it equals."""
    states = {y: place for place, y in enumerate(body.outputs) if is_float(y.dtype)}
    return {
        place: states[write.inputs[2]]
        for place, write in writes.items()
        if (loops.new_count(operands[place]), scalar(write.inputs[1])) == (1, 0) and write.inputs[2] in states
    }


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


def _entry(size: Value) -> int | Symbol:
    return entries(ops.int_vector([size]))[0]


def _least(bounds: Sequence[Value]) -> Value:
    """The number of steps. Where it is the length of some axis, it stays known as that."""
    distinct = {_entry(bound): ops.cast(bound, INT64) for bound in dict.fromkeys(bounds)}
    least = reduce(ops.minimum, distinct.values())
    is_length = isinstance(entry := _entry(least), Symbol) and not isinstance(entry, Unknown)
    return least if is_length else ops.maximum(least, 0)


def _read_in_order(
    body: Graph, captured: Mapping[Value, Value], numbers: set[Value], count: Value
) -> dict[Node, Value]:
    """The nodes that read the step's row of a tensor with one for each step, and those tensors."""
    found = {}
    for node in body.nodes:
        is_read = node.primitive is lists.READ or (node.primitive is TAKE and not node.attributes["axis"])
        if is_read and node.inputs[0] in captured and uncast(node.inputs[1]) in numbers:
            whole = captured[node.inputs[0]]
            rows = whole if node.primitive is TAKE else rows_of(whole)
            if rows is not None and rows.rank == node.outputs[0].rank + 1 and rows.shape[0] == _entry(count):
                found[node] = rows
    return found
