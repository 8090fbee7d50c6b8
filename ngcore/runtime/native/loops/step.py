"""A loop in a plan. The loop's own NumPy rule runs it, and asks the kernels to run ahead wherever they can.

A trip that goes wrong in the kernels is undone and taken again as it is written, which raises the error.
"""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from ngcore.ir.assumptions import NotGeneral, current_assumptions
from ngcore.ir.containers import BOX, ListType, Several, box, unbox
from ngcore.ir.graph import Bodies, Graph, Node, Stretch, evaluate
from ngcore.kernels import Ending
from ngcore.ops import lists
from ngcore.ops.control import FAIL, SCAN, WHILE
from ngcore.passes.loop_trips import Roles, roles_in
from ngcore.runtime.native.loops.planning import Workshop, plan_loop
from ngcore.runtime.native.loops.running import LoopProgram, Sized
from ngcore.runtime.native.sizing import SIZES
from ngcore.runtime.plan import NumpyStep, PlanBuilder, Slots, StartAgain, Task, apart_from
from ngcore.support import limits
from ngcore.support.dtypes import Array, Ints
from ngcore.support.errors import Error

_KEPT_PROGRAMS = 16
# A body that has needed NumPy so often is not planned again.
_MOST_FAILURES = 2
# Fewer trips than this do not pay for the call.
_LONG_STRETCH = 2
# The least room for the elements of a while's lists, and the most that a list's length alone asks for.
_FIRST_BYTES, _RESERVED_BYTES = 2**20, 2**28
_MOST_TRIPS = 2**62


def loop_step(node: Node, builder: PlanBuilder, workshop: Workshop) -> LoopStep | None:
    return LoopStep(builder.numpy_step(node), workshop) if node.primitive in (WHILE, SCAN) else None


def _has_open_shapes(loop: Node) -> bool:
    """After no trip, its lists and stacks take their shapes from its type. Only a plan on integers may have those."""
    items = loop.attributes["type"].items
    stacks = items[loop.attributes.get("carried", len(items)) :]
    listed = [shape for type in items if isinstance(type, ListType) for shape in type.element_shapes]
    shapes = [*listed, *(type.shape[1:] for type in stacks)]
    return not all(isinstance(length, int) for shape in shapes for length in shape)


def _has_stored_error(node: Node) -> bool:
    """Its message was written while planning. Only a plan on integers has the lengths for it."""
    return node.primitive is FAIL or any(_has_stored_error(inner) for body in node.subgraphs for inner in body.nodes)


def _with_test(loop: Node) -> Graph | None:
    """A while's body, with a last output that says whether another trip follows."""
    if loop.primitive is WHILE:
        body = loop.attributes["body"]
        with suppress(Error):
            going = loop.attributes["test"].inlined(*body.outputs, *body.inputs[len(body.outputs) :])
            return Graph(body.inputs, [*body.outputs, *going])
    return None


class LoopStep:
    """Its programs wait for a run, which shows the lengths that depend on data and the shapes in lists."""

    def __init__(self, step: NumpyStep, workshop: Workshop) -> None:
        self.reads, self.roles, self._step, self._workshop = step.reads, roles_in(step.node), step, workshop
        self.reverse: bool = step.node.attributes.get("reverse", False)
        self._types = step.node.attributes["type"].items
        self._outer = list(assumptions.free) if (assumptions := current_assumptions()) else []
        self._carries_boxes = any(type.dtype == BOX for type in self._types)
        self._must_take_a_trip = bool(self._outer) and _has_open_shapes(step.node)
        self._tested_body = (graph := _with_test(step.node)) and workshop.context.compile(graph)
        # The latest first. It is replaced whole, since other threads may be going through it.
        self._programs: tuple[LoopProgram, ...] = ()
        self._failures: list[list[int]] = []
        self._latest: tuple[LoopProgram | None, int] = (None, 0)

    @property
    def tasks(self) -> Sequence[Task]:
        """As of its latest run."""
        (program, trips), (task,) = self._latest, self._step.tasks
        if program is None:
            return [task]
        return [task._replace(detail=f"{trips} × {program.detail}", flops=trips * program.flops, native=True)]

    def run(self, slots: Slots, arena: Array, seconds: list[float] | None) -> None:
        start, (node, bodies) = time.perf_counter(), (self._step.node, self._step.bodies)
        assert bodies
        operands = [slots[slot] for slot in self.reads]
        if self._carries_boxes:
            operands = [apart_from(arena, operand) for operand in operands]
        run = _Run(self, slots[SIZES].numbers[: len(self._outer)])
        try:
            results = evaluate(node, operands, False, Bodies(bodies.compiled, bodies.max_iterations, run.ahead))
        except Error:
            if self._outer and _has_stored_error(node):
                raise StartAgain from None
            raise
        if self._must_take_a_trip and not run.has_begun:
            raise StartAgain
        slots[self._step.writes] = box(Several(tuple([apart_from(arena, y) for y in unbox(results).items])))
        self._latest = run.program, run.trips
        if seconds is not None:
            seconds.append(time.perf_counter() - start)

    def program_for(self, outer: Sequence[int], shapes: Mapping[int, Ints]) -> tuple[LoopProgram, Sized] | None:
        lengths = [length for shape in shapes.values() for length in shape]
        for program in self._programs:
            if sized := program.sized(outer, lengths):
                return program, sized
        if not self.roles or len(self._failures) >= _MOST_FAILURES or [*outer, *lengths] in self._failures:
            return None
        with self._workshop.context.building(), suppress(NotGeneral, Error):
            program = plan_loop(self.roles, shapes, dict(zip(self._outer, outer, strict=True)), self._workshop)
            if sized := program.sized(outer, lengths):
                self._programs = (program, *self._programs)[:_KEPT_PROGRAMS]
                return program, sized
        self._failures.append([*outer, *lengths])
        return None

    def in_numpy(self, operands: Sequence[Array], most: int) -> Stretch | None:
        """A while's trips as they are written, but with one plan for the body and the test. None for a scan."""
        if not (advance := self._tested_body):
            return None
        carried, captured, trips, going = list(operands[: len(self._types)]), operands[len(self._types) :], 0, True
        while going and trips < most:
            *carried, test = advance((*carried, *captured))
            going, trips = bool(test), trips + 1
        return Stretch(trips, carried, (), not going)


class _Run:
    """One run of a loop. After each try that gains little, it leaves twice as many trips to NumPy."""

    def __init__(self, step: LoopStep, outer: Sequence[int]) -> None:
        self._step, self._outer, self._wait, self._patience = step, outer, 0, 1
        self.program: LoopProgram | None = None
        self.trips, self.has_begun = 0, False

    def ahead(self, operands: Sequence[Array], most: int) -> Stretch | None:
        self.has_begun, roles = True, self._step.roles
        if roles is None:
            return self._step.in_numpy(operands, most)
        if not self._wait:
            stretch = self._stretch(roles, operands, min(most, _MOST_TRIPS))
            gains = stretch and stretch.trips >= _LONG_STRETCH
            self._wait, self._patience = (0, 1) if gains else (self._patience - bool(stretch), 2 * self._patience)
            if stretch:
                return stretch
        stretch = self._step.in_numpy(operands, min(most, self._wait))
        self._wait -= stretch.trips if stretch else 1
        return stretch

    def _stretch(self, roles: Roles, operands: Sequence[Array], most: int) -> Stretch | None:
        reverse = self._step.reverse
        arrays = {place: operands[place] for place in (*roles.states, *roles.sequences)}
        # No kernel holds an empty value. It is not worth a try, since one that grows is empty only at first.
        if not all(x.size for x in arrays.values()):
            return None
        for place in roles.unchanging:
            if (array := lists.as_rows(x) if (x := operands[place]).dtype == BOX else x) is None:
                return None
            arrays[place] = array
        shapes = {place: x.shape[place in roles.sequences :] for place, x in arrays.items()}
        shapes |= {place: (int(operands[place]),) for place in roles.counters}
        if not (found := self._step.program_for(self._outer, shapes)):
            return None
        (program, sized), written = found, [unbox(operands[place]) for place in roles.writes]
        held = sum([each.nbytes for each in written])
        if roles.test and written:
            row_bytes = program.row_bytes(sized)
            room = max(held, _FIRST_BYTES, min(len(written[0]) * row_bytes, _RESERVED_BYTES))
            most = min(most, 1 + room // row_bytes)
        if not (outcome := program.run(arrays, sized, most, reverse, held)) or not outcome.trips:
            return None
        carried, count = list(operands[: roles.carried]), len(roles.body.outputs) - roles.carried
        for place, state in zip(roles.states, outcome.states, strict=True):
            carried[place] = state
        in_order = (rows[::-1] if reverse else rows for rows in outcome.emitted[count:])
        for place, write in roles.writes.items():
            rows, indices = next(in_order), None if write.primitive is lists.INSERT else next(in_order)
            if (filled := _filled(carried[place], indices, rows, write.attributes.get("grow", True))) is None:
                return None
            carried[place] = filled
        self.program, self.trips = program, self.trips + outcome.trips
        return Stretch(outcome.trips, carried, outcome.emitted[:count], outcome.ending == Ending.FINISHED)


def _filled(elements: Array, indices: Array | None, rows: Array, grow: bool) -> Array | None:
    """The list once the rows are written or appended in turn. None unless writing them at once is the same."""
    count = len(unbox(elements))
    if indices is None:
        indices = np.arange(count, count + len(rows))
    low, high = (0, limits.current().nodes) if grow else (-count, count)
    if not low <= indices.min() <= indices.max() < high:
        return None
    if indices[0] == indices[-1] and (indices == indices[0]).all():
        # A view of the last would keep all the others alive.
        indices, rows = indices[-1:], rows[-1:].copy()
    scattered: Array = lists.SCATTER.evaluate(elements, indices, rows, grow=grow)
    return scattered
