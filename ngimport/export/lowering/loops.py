"""`while` as ONNX's Loop."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ngcore import ops
from ngcore.axes import Axis, TensorType
from ngcore.containers import loosened
from ngcore.dtypes import BOOL, INT64
from ngcore.graph import Graph, Node, Value
from ngcore.ops import lists
from ngcore.ops.entries import entries
from ngcore.passes.rewriting import copy, replay
from ngcore.subgraphs import Function, trace
from ngimport.export.lowering.matching import scalar
from ngimport.export.lowering.operators import results, tensor
from ngimport.export.lowering.stacks import without_lists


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


def while_loop(node: Node, body: Graph, operands: Sequence[Value], stacked: Sequence[int] = ()) -> Value:
    """The lists at the places `stacked` are not carried: what each step writes to them is an output of the loop."""
    test, types = node.attributes["test"], node.attributes["type"].items
    carried = [place for place in range(len(types)) if place not in stacked]
    emitting = Graph(
        body.inputs, [*(body.outputs[i] for i in carried), *(body.outputs[i].node.inputs[2] for i in stacked)]
    )

    def with_state(state: Sequence[Value]) -> list[Value]:
        new = dict(zip(carried, state, strict=False))
        return [new.get(place, x) for place, x in enumerate(operands)]

    def step(number: Value, going: Value, *state: Value) -> list[Value]:
        returned = _inlined(emitting, *with_state(state))
        return [*_inlined(test, *with_state(returned)), *returned]

    (going,) = _inlined(test, *operands)
    values = _loop(None, going, step, [operands[i] for i in carried], [types[i] for i in carried])
    final = dict(zip([*carried, *stacked], values, strict=True))
    for place in stacked:
        rows, grow = _as_told(final[place], operands[place]), body.outputs[place].node.attributes["grow"]
        final[place] = ops.list_scatter(operands[place], ops.arange(0, ops.length(rows, 0)), rows, grow)
    return ops.pack(*(final[place] for place in range(len(types))))


def _as_told(rows: Value, elements: Value) -> Value:
    """A Loop that never runs gives 0 for each free length of its rows, where the list may have been told better."""
    told = elements.node.inputs[1:] if elements.node.primitive is lists.NEW else ()
    if not told or told[0].shape != (rows.rank - 1,):
        return rows
    if all(isinstance(own, int) or size == -1 for own, size in zip(rows.shape[1:], entries(told[0]), strict=True)):
        return rows
    own = ops.shape_of(rows)
    return ops.reshape(rows, ops.concatenate([own[:1], ops.where(told[0] < 0, own[1:], told[0])]))


def with_stacked_outputs(
    node: Node, body: Graph, operands: Sequence[Value], readers: Mapping[Value, Sequence[Node | None]]
) -> Value | None:
    """The Loop, if it fills some list in order and that list is then stacked, as TensorFlow's recurrent layers do."""
    test = node.attributes["test"]
    inside, tested = body.consumers(), test.consumers()
    counters = {x for x, y, first in zip(body.inputs, body.outputs, operands, strict=False) if _counts(x, y, first)}

    def is_filled_in_order(place: int) -> bool:
        write = body.outputs[place].node
        if write.primitive is not lists.WRITE or test.inputs[place] in tested:
            return False
        is_alone = (inside.get(body.inputs[place]), inside[write.outputs[0]]) == ([write], [None])
        return is_alone and _uncast(write.inputs[1]) in counters

    def is_stacked(place: int) -> bool:
        items = [x for x in readers[node.outputs[0]] if x and x.attributes.get("index") == place]
        uses = {use and use.primitive for item in items for use in readers[item.outputs[0]]}
        return lists.GATHER in uses and uses <= {lists.GATHER, lists.LENGTH}

    stacked = [place for place in range(len(body.outputs)) if is_filled_in_order(place) and is_stacked(place)]
    return while_loop(node, body, operands, stacked) if stacked else None


def _uncast(x: Value) -> Value:
    return x.node.inputs[0] if x.node.primitive.name == "cast" else x


def _counts(old: Value, new: Value, first: Value) -> bool:
    """Whether a carried value starts at 0 and grows by 1."""
    if new.node.primitive.name != "add" or old.rank:
        return False
    return new.node.inputs[0] is old and (scalar(first), scalar(new.node.inputs[1])) == (0, 1)
