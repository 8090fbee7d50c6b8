"""Branches, loops and optional values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ngcore import ops
from ngcore.ir.axes import TensorType
from ngcore.ir.containers import BOX, Elements, Maybe, TupleType, unbox
from ngcore.ir.graph import CONSTANT, PLACEHOLDER, Primitive, Value
from ngcore.ir.subgraphs import Subgraph, trace
from ngcore.ops.callbacks import CALL
from ngcore.ops.control import FAIL, SCAN, SWITCH, WHILE
from ngcore.ops.elementwise import CAST
from ngcore.ops.tuples import IS_PRESENT, PACK, PRESENT_ITEM, SOME
from ngcore.support.dtypes import BOOL, INT64, Array
from ngcore.support.errors import Unsupported
from ngimport.export.idioms.scans import numbered
from ngimport.export.rules.lists import from_elements
from ngimport.export.selection import loops
from ngimport.export.selection.failures import failure
from ngimport.export.selection.operators import operator
from ngimport.export.selection.sites import Rules, Site

rule = Rules()


@rule(SWITCH)
def switch(site: Site, index: Value, *captured: Value, branches: Sequence[Subgraph], type: TupleType) -> Value:
    source = index.node.inputs[0] if index.node.primitive is CAST else index
    is_boolean = source.dtype == BOOL and len(branches) == 2

    def among(count: int) -> Sequence[Value]:
        """The results of whichever of the first `count` branches is chosen."""
        if not count:
            return [failure(item) for item in type.items]
        if is_boolean and count == 1:
            return branches[0].inlined(*captured)
        then, otherwise = trace(lambda: branches[count - 1].inlined(*captured), []), trace(lambda: among(count - 1), [])
        condition = source if is_boolean else index == count - 1
        return ops.unpack(operator("If", [condition], type, then_branch=then, else_branch=otherwise))

    return ops.pack(*among(len(branches)))


@rule(WHILE)
def while_loop(site: Site, *operands: Value, body: Subgraph, **attributes: Any) -> Value:
    return loops.while_loop(site.node, body, operands)


@rule(SCAN)
def scan(
    site: Site, *operands: Value, body: Subgraph, carried: int, scanned: int, reverse: bool, type: TupleType
) -> Value:
    initial, sequences, captured = (
        operands[:carried],
        operands[carried : carried + scanned],
        operands[carried + scanned :],
    )
    types = [x.type for x in body.inputs[: carried + scanned]]
    steps = sequences[0].shape[0]
    # Scan's state keeps its shape, and onnxruntime's takes no empty sequence, such as a cut at run time may leave.
    fed = {size for x in site.readers if x.node.primitive is PLACEHOLDER and not site.is_in_body for size in x.shape}
    # Without a state it goes over samples or regions, of which none may be fed.
    may_be_empty = steps == 0 if isinstance(steps, int) else steps not in fed or not carried
    counted = numbered(sequences[0])
    is_steady = all(x.dtype != BOX and x.shape == own.shape for x, own in zip(initial, types, strict=False))
    if is_steady and not may_be_empty and counted is None:
        traced, stacked = trace(lambda *x: body.inlined(*x, *captured), types), len(type.items) - carried
        directions = {"scan_input_directions": [1] * scanned, "scan_output_directions": [1] * stacked or None}
        settings = {"body": traced, "num_scan_inputs": scanned, **(directions if reverse else {})}
        return operator("Scan", [*initial, *sequences], type, **settings)
    count = ops.length(sequences[0], 0) if counted is None else counted

    def step(number: Value, *state: Value) -> Sequence[Value]:
        place = count - 1 - number if reverse else number
        first = sequences[0][place] if counted is None else place
        return body.inlined(*state, first, *(x[place] for x in sequences[1:]), *captured)

    values = loops.counted_loop(count, step, initial, types[:carried])
    stacks = [ops.flip(y, 0) if reverse else y for y in values[carried:]]

    # A Loop that never runs gives 0 for each free length of its outputs. The operands know them, or a step on zeros.
    carriers = {size: (x, axis) for x in operands for axis, size in enumerate(x.shape)}
    shapes = [item.shape[1:] for item in type.items[carried:]]

    def without_steps() -> list[Value]:
        items = [ops.full(ops.lengths(x)[1:], 0, x.dtype) for x in sequences]
        return [y[None][:0] for y in body.inlined(*initial, *items, *captured)[carried:]]

    free = {size for shape in shapes for size in shape if not isinstance(size, int)}
    if free and free <= carriers.keys():
        stacks = [loops.with_row_shape(y, shape, carriers, count) for y, shape in zip(stacks, shapes, strict=True)]
    elif free and may_be_empty and counted is None:
        stacks = ops.cond(ops.cast(count, INT64) == 0, without_steps, lambda: stacks)
    return ops.pack(*values[:carried], *stacks)


@rule(FAIL)
def fail(site: Site, *, error: str, type: TensorType) -> Value:
    return failure(type)


@rule(PACK)
def pack(site: Site, *items: Value) -> Value:
    raise Unsupported("ONNX has no tuples")


@rule(CALL)
def numpy_function(site: Site, *operands: Value, **attributes: Any) -> Value:
    raise Unsupported("it runs a Python function; write its translator with ngcore's operations instead")


@rule(CONSTANT)
def container(site: Site, *, array: Array, axes: object) -> Value:
    contents = unbox(array)
    if isinstance(contents, Elements):
        return from_elements(site, contents)
    if not isinstance(contents, Maybe):
        return ops.pack(*map(ops.constant, contents.items))
    if contents.item is None:
        return operator("Optional", [], site.type, type=contents.type.item)
    return ops.some(ops.constant(contents.item))


_OPTIONALS: dict[Primitive, str] = {
    SOME: "Optional",
    IS_PRESENT: "OptionalHasElement",
    PRESENT_ITEM: "OptionalGetElement",
}


@rule(*_OPTIONALS)
def optional(site: Site, x: Value) -> Value:
    return operator(_OPTIONALS[site.node.primitive], [x], site.type)
