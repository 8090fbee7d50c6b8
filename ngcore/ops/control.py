"""Branches and loops.

Each takes Python functions, traces them into subgraphs, and builds one node that gives a tuple. When a pass
rebuilds the node on new operands the subgraphs are traced again, so they come to know the real lengths too.
A function may therefore be called several times, and must have no effect but the values that it returns.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ngcore.ir.axes import Axis, TensorType
from ngcore.ir.constraints import conflict
from ngcore.ir.containers import BOX, ListType, Several, TupleType, box, join, unbox
from ngcore.ir.facts import MissingFact, known
from ngcore.ir.graph import Bodies, Primitive, Value, static_value
from ngcore.ir.lengths import Expression, Symbol
from ngcore.ir.rewriting import Rule, copy, substitute
from ngcore.ir.subgraphs import Function, Subgraph, Trace, close, trace
from ngcore.ops.elementwise import cast
from ngcore.ops.shapes import known_shape, label, reshape
from ngcore.ops.tuples import pack, unpack
from ngcore.support.dtypes import BOOL, INT64, Array
from ngcore.support.errors import Error, ShapeError, Unsupported
from ngcore.support.limits import require_parts, require_tensor


def _raise(*, error: str, type: TensorType) -> Array:
    raise ShapeError(error)


FAIL = Primitive("fail", lambda *, error, type: type, _raise)


def _attempt(function: Function, types: Sequence[TensorType]) -> Trace | Error:
    """Trace code that may never run. A fault in it is no fault of the model until it does."""
    try:
        return trace(function, types)
    except (Unsupported, MissingFact):
        raise
    except Error as error:
        return error


def _failing(error: Error, parameters: Sequence[TensorType], results: Sequence[TensorType]) -> Trace:
    return trace(lambda *_: unpack(FAIL(error=str(error), type=TupleType(tuple(results)))), parameters)


def _types(values: Sequence[Value]) -> list[TensorType]:
    return [value.type for value in values]


def _stated_type(*operands: Value, type: TupleType, **others: Any) -> TensorType:
    return type


def _checked_branch(index: Array, count: int) -> int:
    if not 0 <= index < count:
        raise Error(f"there is no branch {index} among {count}")
    return int(index)


def _run_branch(
    index: Array, *captured: Array, branches: tuple[Subgraph, ...], type: TupleType, bodies: Bodies
) -> Array:
    return box(Several(tuple(bodies.compiled[branches[_checked_branch(index, len(branches))]](captured))))


def _retrace_switch(index: Value, *captured: Value, branches: tuple[Subgraph, ...], type: TupleType) -> Value:
    return pack(*switch(index, [partial(branch.inlined, *captured) for branch in branches]))


SWITCH: Primitive = Primitive("switch", _stated_type, _run_branch, simplify=_retrace_switch)


def switch(index: Value, branches: Sequence[Callable[[], Sequence[Value]]]) -> list[Value]:
    """The results of branch number `index`. The others do not run.

    Where no one graph can serve them all, as when their ranks differ, `index` becomes a fact.
    """
    index = reshape(cast(index, INT64), [])
    if index.is_static:
        return list(branches[_checked_branch(static_value(index), len(branches))]())
    try:
        attempts = [_attempt(branch, []) for branch in branches]
    except MissingFact:
        attempts = []
    if attempts and not any(isinstance(attempt, Trace) for attempt in attempts):
        raise next(attempt for attempt in attempts if isinstance(attempt, Error))
    type = _joined([TupleType(tuple(_types(each.results))) for each in attempts if isinstance(each, Trace)])
    if not isinstance(type, TupleType):
        return list(branches[_checked_branch(known(index), len(branches))]())
    subgraphs, captured = close(
        *(each if isinstance(each, Trace) else _failing(each, [], type.items) for each in attempts)
    )
    results = unpack(SWITCH.build(index, *captured, branches=tuple(subgraphs), type=type))
    columns = zip(*(subgraph.outputs for subgraph in subgraphs), strict=True)
    return [column[0] if _have_passed(*column) else result for result, column in zip(results, columns, strict=True)]


def _have_passed(*checks: Value) -> bool:
    """Whether all are the constant true. Lengths have then settled a check, and its result need not be handed on."""
    return all(x.array is not None and x.dtype == BOOL and not x.rank and x.array for x in checks)


def _joined(types: Sequence[TensorType]) -> TensorType | None:
    joined: TensorType | None = types[0] if types else None
    for type in types[1:]:
        joined = joined and join(joined, type, set())
    return joined


def cond(
    condition: Value, then: Callable[[], Sequence[Value]], otherwise: Callable[[], Sequence[Value]]
) -> list[Value]:
    return switch(cast(condition, BOOL), [otherwise, then])


def _trace_loop(body: Function, initial: Sequence[Value], extra: Sequence[TensorType], optional: bool) -> Trace:
    """Trace `body(*carried, *extra)`, widening the carried types until they cover what it returns for them."""
    carried, free = TupleType(tuple(_types(initial))), set[Expression]()
    while True:
        types = [*carried.items, *extra]
        traced = _attempt(body, types) if optional else trace(body, types)
        if isinstance(traced, Error):
            return _failing(traced, types, carried.items)
        returned = TupleType(tuple(_types(traced.results[: len(initial)])))
        wider = join(carried, returned, free)
        if not isinstance(wider, TupleType):
            raise Unsupported(f"a loop's values keep their dtypes and ranks, but {carried} become {returned}")
        if wider == carried:
            return traced
        carried = wider


def _with_facts(build: Callable[[Sequence[Value]], list[Value]], initial: Sequence[Value]) -> list[Value]:
    """A body may need a length of its carried values. If that never changes, it is a fact about the first ones."""
    try:
        return build(initial)
    except MissingFact:
        return build([x if x.dtype == BOX else label(reshape(x, known_shape(x)), x.axes) for x in initial])


def _as_if_written(initial: Array, type: TensorType) -> Array:
    """A list that a loop would have filled takes the shape of the elements that the body makes."""
    if not isinstance(type, ListType) or any(element is not None for element in unbox(initial)):
        return initial
    told = unbox(initial).type.element_shapes
    return initial if told and None not in told[0] else box(replace(unbox(initial), type=type))


def _run_while(*operands: Array, test: Subgraph, body: Subgraph, type: TupleType, bodies: Bodies) -> Array:
    carried, captured = operands[: len(type.items)], operands[len(type.items) :]
    holds, step, limit, trips = bodies.compiled[test], bodies.compiled[body], bodies.max_iterations, 0
    while trips <= limit:
        if not holds(operands := (*carried, *captured))[0]:
            return box(Several(carried if trips else tuple(map(_as_if_written, carried, type.items))))
        if bodies.run_ahead and trips < limit and (stretch := bodies.run_ahead(operands, limit - trips)):
            carried, trips = tuple(stretch.carried), trips + stretch.trips
            if stretch.is_last:
                return box(Several(carried))
        else:
            carried, trips = tuple(step(operands)), trips + 1
    raise Error(
        f"the loop has not ended after {limit:,} iterations", "--max-iterations (max_iterations=) sets the limit."
    )


def _retrace_while(*operands: Value, test: Subgraph, body: Subgraph, type: TupleType) -> Value:
    initial, captured = operands[: len(type.items)], operands[len(type.items) :]
    return pack(*while_loop(lambda *x: test.inlined(*x, *captured)[0], lambda *x: body.inlined(*x, *captured), initial))


WHILE: Primitive = Primitive("while", _stated_type, _run_while, simplify=_retrace_while)


def while_loop(test: Callable[..., Value], body: Function, initial: Sequence[Value]) -> list[Value]:
    """Replace the values by `body(*values)` for as long as `test(*values)`. Their lengths may change on the way."""

    def build(initial: Sequence[Value]) -> list[Value]:
        traced = _trace_loop(body, initial, [], optional=True)
        if len(traced.results) != len(initial):
            raise ShapeError(f"a loop carries {len(initial)} values, and its body returns {len(traced.results)}")
        kept = [i for i, pair in enumerate(zip(initial, traced.results, strict=True)) if not _have_passed(*pair)]
        if len(kept) < len(initial):
            return _carrying_only(kept, test, body, initial)
        types = _types(traced.parameters)
        (tester, stepper), captured = close(trace(lambda *x: [reshape(cast(test(*x), BOOL), [])], types), traced)
        return unpack(WHILE.build(*initial, *captured, test=tester, body=stepper, type=TupleType(tuple(types))))

    return _with_facts(build, initial)


def _carrying_only(
    kept: Sequence[int], test: Callable[..., Value], body: Function, initial: Sequence[Value]
) -> list[Value]:
    """The loop, with its other values left as they start."""

    def whole(values: Sequence[Value]) -> list[Value]:
        return list((dict(enumerate(initial)) | dict(zip(kept, values, strict=True))).values())

    def step(*values: Value) -> list[Value]:
        results = body(*whole(values))
        return [results[i] for i in kept]

    return whole(while_loop(lambda *values: test(*whole(values)), step, [initial[i] for i in kept]))


def _check_steps(lengths: Sequence[Any]) -> None:
    if any(conflict(a, b) for a in lengths for b in lengths):
        raise ShapeError(f"the sequences of a loop differ in length: {list(lengths)}")


def _run_scan(
    *operands: Array, body: Subgraph, carried: int, scanned: int, reverse: bool, type: TupleType, bodies: Bodies
) -> Array:
    state, sequences, captured = (
        operands[:carried],
        operands[carried : carried + scanned],
        operands[carried + scanned :],
    )
    _check_steps([len(sequence) for sequence in sequences])
    require_parts(steps := len(sequences[0]))
    emitted: list[Sequence[Array]] = []
    step, left = bodies.compiled[body], steps
    while left:
        rest = (sequence[:left] if reverse else sequence[-left:] for sequence in sequences)
        if bodies.run_ahead and (stretch := bodies.run_ahead((*state, *rest, *captured), left)):
            state, outputs, left = tuple(stretch.carried), stretch.stacks, left - stretch.trips
        else:
            time = left - 1 if reverse else -left
            results = step((*state, *[sequence[time, ...] for sequence in sequences], *captured))
            state, outputs, left = tuple(results[:carried]), [y[None] for y in results[carried:]], left - 1
        for output in () if emitted else outputs:
            require_tensor([steps, *output.shape[1:]], output.itemsize, "a loop's output")
        emitted.append(outputs)
    if emitted:
        stacks = list(map(_joined_rows, zip(*emitted[:: -1 if reverse else 1], strict=True)))
    else:
        stacks = [np.empty([n if isinstance(n, int) else 0 for n in t.shape], t.dtype) for t in type.items[carried:]]
    return box(Several((*state, *stacks)))


def _joined_rows(blocks: Sequence[Array]) -> Array:
    if len(shapes := {block.shape[1:] for block in blocks}) > 1:
        raise ShapeError(f"cannot stack a loop's outputs of shapes {sorted(map(list, shapes))!s:.200}")
    return np.concatenate(blocks) if len(blocks) > 1 else blocks[0]


def _retrace_scan(
    *operands: Value, body: Subgraph, carried: int, scanned: int, reverse: bool, type: TupleType
) -> Value:
    state, sequences, captured = (
        operands[:carried],
        operands[carried : carried + scanned],
        operands[carried + scanned :],
    )
    return pack(*scan(lambda *x: body.inlined(*x, *captured), state, sequences, reverse))


SCAN: Primitive = Primitive("scan", _stated_type, _run_scan, simplify=_retrace_scan)


def scan(step: Function, initial: Sequence[Value], sequences: Sequence[Value], reverse: bool = False) -> list[Value]:
    """Run `step(*state, *items)` for each position on the first axis of `sequences`.

    `step` returns the new state and then any outputs. The result is the last state, and then each output
    stacked in the order of `sequences`, also where `reverse` walks them from the end.
    """
    if not sequences or not all(sequence.rank for sequence in sequences):
        raise ShapeError("a scan needs at least one sequence, each with an axis to step along")
    _check_steps([sequence.shape[0] for sequence in sequences])
    time = next((x.axes[0] for x in sequences if isinstance(x.shape[0], int)), sequences[0].axes[0])
    items = [TensorType(sequence.dtype, sequence.axes[1:]) for sequence in sequences]

    def build(initial: Sequence[Value]) -> list[Value]:
        traced = _trace_loop(step, initial, items, optional=False)
        (body,), captured = close(traced)
        outside = {size for value in (*initial, *sequences, *captured) for size in value.shape}
        stacks = [_stacked(output, time, outside) for output in traced.results[len(initial) :]]
        type = TupleType((*_types(traced.parameters[: len(initial)]), *stacks))
        attributes = {"carried": len(initial), "scanned": len(sequences), "reverse": bool(reverse)}
        return unpack(SCAN.build(*initial, *sequences, *captured, body=body, **attributes, type=type))

    return _with_facts(build, initial)


def scan_values(
    outputs: Sequence[Value],
    initial: Mapping[Value, Value],
    sequences: Mapping[Value, Value],
    captured: Mapping[Value, Value],
    reverse: bool = False,
    rule: Rule = copy,
) -> list[Value]:
    """A `scan` made from the body of another loop, for passes. Its step builds `outputs` again by `rule`.

    The keys are values of that body, which become the state, the items of `sequences`, and what stays the same.
    """
    distinct = list(dict.fromkeys(sequences.values()))

    def step(*values: Value) -> list[Value]:
        items = dict(zip(distinct, values[len(initial) :], strict=True))
        given = {**captured, **dict(zip(initial, values, strict=False))}
        new = substitute(outputs, given | {x: cast(items[whole], x.dtype) for x, whole in sequences.items()}, rule)
        return [new[y] for y in outputs]

    return scan(step, list(initial.values()), distinct, reverse)


def _stacked(output: Value, time: Axis, outside: set[Any]) -> TensorType:
    if output.dtype == BOX:
        raise Unsupported(f"a scan cannot stack {output.type}")
    # A symbol from inside the body stands for another length at each step, so it cannot be reused out here.
    axes = (a if isinstance(a.length, int) or a.length in outside else a.resized(Symbol()) for a in output.axes)
    return TensorType(output.dtype, (time, *axes))
