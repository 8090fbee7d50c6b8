"""`while` as ONNX's Loop."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from ngcore import ops
from ngcore.ir.axes import Axis, Length, TensorType
from ngcore.ir.containers import loosened
from ngcore.ir.graph import Graph, Node, Value
from ngcore.ir.matching import scalar
from ngcore.ir.rewriting import copy, replay
from ngcore.ir.subgraphs import Function, trace
from ngcore.ops import lists
from ngcore.ops.elementwise import uncast
from ngcore.ops.entries import entries
from ngcore.ops.shapes import BROADCAST
from ngcore.support.dtypes import BOOL, INT64, is_integer
from ngimport.export.selection.operators import results, tensor
from ngimport.export.selection.stacks import counts_up, without_lists


def counted_loop(
    count: ops.Size, step: Function, initial: Sequence[Value], types: Sequence[TensorType] = ()
) -> list[Value]:
    """Run `step(number, *state)` so many times. It returns the new state, and then outputs to be stacked."""
    types = types or [loosened(x.type) for x in initial]
    return _loop(
        ops.cast(count, INT64), ops.constant(True), lambda i, going, *state: [going, *step(i, *state)], initial, types
    )


def _loop(
    count: Value | None, going: Value, step: Function, initial: Sequence[Value], types: Sequence[TensorType]
) -> list[Value]:
    body, steps = trace(step, [tensor(INT64), tensor(BOOL), *types]), Axis()
    emitted = body.results[1 + len(initial) :]
    stacks = [tensor(y.dtype, steps.length, *(n if isinstance(n, int) else None for n in y.shape)) for y in emitted]
    return results("Loop", [count, going, *initial], [*types, *stacks], body=body)


def _inlined(graph: Graph, *operands: Value) -> list[Value]:
    return replay(graph, lambda node, new: without_lists(node, new, copy), operands)


def emitting(body: Graph, carried: Sequence[int], stacked: Iterable[int]) -> Graph:
    """The body that gives its `carried` values, and then what it writes to the lists at the places `stacked`."""
    return Graph(body.inputs, [*(body.outputs[i] for i in carried), *(body.outputs[i].node.inputs[2] for i in stacked)])


def while_loop(node: Node, body: Graph, operands: Sequence[Value], stacked: Sequence[int] = ()) -> Value:
    """The lists at the places `stacked` are not carried: what each step writes to them is an output of the loop."""
    test, types = node.attributes["test"], node.attributes["type"].items
    carried = [place for place in range(len(types)) if place not in stacked]
    stepping = emitting(body, carried, stacked)

    def with_state(state: Sequence[Value]) -> list[Value]:
        new = dict(zip(carried, state, strict=False))
        return [new.get(place, x) for place, x in enumerate(operands)]

    def step(number: Value, going: Value, *state: Value) -> list[Value]:
        returned = _inlined(stepping, *with_state(state))
        return [*_inlined(test, *with_state(returned)), *returned]

    (going,) = _inlined(test, *operands)
    values = _loop(None, going, step, [operands[i] for i in carried], [types[i] for i in carried])
    final = dict(zip([*carried, *stacked], values, strict=True))
    captured = zip(body.inputs[len(types) :], operands[len(types) :], strict=True)
    carriers = {size: (x, axis) for own, x in captured for axis, size in enumerate(own.shape)}
    for place in stacked:
        write = body.outputs[place].node
        rows = with_row_shape(final[place], write.inputs[2].shape, carriers, ops.length(final[place], 0))
        final[place] = filled(operands[place], write, rows)
    return ops.pack(*(final[place] for place in range(len(types))))


def with_row_shape(
    rows: Value, shape: Sequence[Length], carriers: Mapping[Length, tuple[Value, int]], count: ops.Size
) -> Value:
    """A Loop that never runs gives 0 for each free length of its rows, which an axis of some operand may have."""
    free = {size for size in shape if not isinstance(size, int)}
    if not free or not free <= carriers.keys():
        return rows
    sizes = (size if isinstance(size, int) else ops.length(*carriers[size]) for size in shape)
    return ops.reshape(rows, [count, *sizes])


def filled(elements: Value, write: Node, rows: Value) -> Value:
    """The list after a loop whose `write` has put the `rows` in its first places."""
    rows = _as_told(rows, elements)
    return ops.list_scatter(elements, ops.arange(0, ops.length(rows, 0)), rows, write.attributes.get("grow", True))


def _as_told(rows: Value, elements: Value) -> Value:
    """The list too may know the free lengths of a Loop that never runs."""
    told = elements.node.inputs[1:] if elements.node.primitive is lists.NEW else ()
    if not told or told[0].shape != (rows.rank - 1,):
        return rows
    if all(isinstance(own, int) or size == -1 for own, size in zip(rows.shape[1:], entries(told[0]), strict=True)):
        return rows
    own = ops.shape_of(rows)
    return ops.reshape(rows, ops.concatenate([own[:1], ops.where(own[0] == 0, ops.maximum(told[0], own[1:]), own[1:])]))


def written_lists(node: Node, body: Graph, readers: Mapping[Value, Sequence[Node | None]]) -> dict[int, Node]:
    """By their places, the writes to lists that the loop does not read and that are then stacked."""
    test = node.attributes["test"]
    inside, tested = body.consumers(), test.consumers()

    def is_only_written(place: int) -> bool:
        write = body.outputs[place].node
        if write.primitive not in (lists.WRITE, lists.INSERT) or test.inputs[place] in tested:
            return False
        end = write.inputs[1].node
        is_appended = write.primitive is lists.INSERT and end.primitive is lists.LENGTH
        if write.primitive is lists.INSERT and not (is_appended and inside[end.outputs[0]] == [write]):
            return False
        return (inside.get(body.inputs[place]), inside[write.outputs[0]]) == ([*[end] * is_appended, write], [None])

    def is_stacked(place: int) -> bool:
        items = [x for x in readers[node.outputs[0]] if x and x.attributes.get("index") == place]
        uses = {use and use.primitive for item in items for use in readers[item.outputs[0]]}
        return lists.GATHER in uses and uses <= {lists.GATHER, lists.LENGTH}

    return {place: y.node for place, y in enumerate(body.outputs) if is_only_written(place) and is_stacked(place)}


def filled_in_order(writes: Mapping[int, Node], body: Graph, operands: Sequence[Value]) -> list[int]:
    numbers = {body.inputs[place] for place in counters(body, operands)}
    return [
        place
        for place, write in writes.items()
        if uncast(write.inputs[1]) in numbers or (write.primitive is lists.INSERT and new_count(operands[place]) == 0)
    ]


def new_count(elements: Value) -> float | None:
    """The length of a list that nothing has been written to yet, if that is fixed."""
    return scalar(elements.node.inputs[0]) if elements.node.primitive is lists.NEW else None


def counters(body: Graph, operands: Sequence[Value]) -> list[int]:
    """The places of the carried integers that start at 0 and grow by 1."""

    def counts(old: Value, new: Value, first: Value) -> bool:
        if new.node.primitive is not ops.add or old.rank or not is_integer(old.dtype):
            return False
        return new.node.inputs[0] is old and (scalar(first), scalar(new.node.inputs[1])) == (0, 1)

    return [place for place, row in enumerate(zip(body.inputs, body.outputs, operands, strict=False)) if counts(*row)]


def numbering(count: Value) -> Value:
    """The numbers of a scan's steps. The broadcast only tells the type which length they have."""
    return ops.broadcast_to(ops.arange(0, count), [count])


def numbered(sequence: Value) -> Value | None:
    """The count, if `sequence` is a `numbering`. A Loop counts by itself, and unlike a Scan may take no step."""
    is_free = sequence.node.primitive is BROADCAST and sequence.rank == 1
    numbers = sequence.node.inputs[0] if is_free else sequence
    if numbers.dtype != INT64 or not counts_up(numbers) or numbers.is_static == is_free:
        return None
    return ops.cast(uncast(numbers).node.inputs[1] if is_free else ops.length(numbers, 0), INT64)
