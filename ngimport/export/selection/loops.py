"""`while` as ONNX's Loop."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ngcore import ops
from ngcore.ir.axes import Axis, TensorType
from ngcore.ir.containers import loosened
from ngcore.ir.graph import Graph, Node, Value
from ngcore.ir.lengths import Length
from ngcore.ir.rewriting import copy, replay
from ngcore.ir.subgraphs import Function, trace
from ngcore.support.dtypes import BOOL, INT64
from ngimport.export.idioms.stacked_lists import filled, without_lists
from ngimport.export.selection.operators import results, tensor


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
    written = [body.outputs[place].node.inputs[2] for place in stacked]
    stepping = Graph(body.inputs, [*(body.outputs[place] for place in carried), *written])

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
