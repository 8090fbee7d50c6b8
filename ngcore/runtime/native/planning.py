"""From a lowered graph to the steps of a plan: programs of kernels, and whatever runs between them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import field, replace

import numpy as np

from ngcore.ir.assumptions import Assumptions, NotGeneral, current_assumptions, estimate
from ngcore.ir.graph import Compiled, Graph, Node, Value
from ngcore.kernels import Program
from ngcore.passes.staging import Remainder
from ngcore.runtime.native.arena import place_buffers
from ngcore.runtime.native.assembly import Machine, ProgramAssembler, as_buffer
from ngcore.runtime.native.chaining import chained
from ngcore.runtime.native.kernel_calls import Exposure, KernelCall
from ngcore.runtime.native.loops import Workshop, loop_step
from ngcore.runtime.native.lowering import lower
from ngcore.runtime.native.routines import routine_step
from ngcore.runtime.native.schedule import Permits, Work
from ngcore.runtime.native.sizing import (
    SIZES,
    ArenaView,
    NewArrays,
    Place,
    SizedNumpyStep,
    Sizer,
    assume_room,
    length_arithmetic,
)
from ngcore.runtime.native.views import Buffer
from ngcore.runtime.plan import Plan, PlanBuilder, PlanContext, Slots, StartAgain, Step, Task, Timed
from ngcore.support.dtypes import Array
from ngcore.support.records import record


@record
class Planner:
    machine: Machine
    context: PlanContext
    prepare: Callable[[Graph], Graph]
    winograd: bool
    takes_indices: bool

    def plan(self, whole: Graph, rest: Remainder | None, stage: int) -> Plan:
        late = set(rest.results if rest else ())
        early = [y for y in whole.outputs if y not in late]
        known = length_arithmetic(whole)
        graph = Graph([*whole.inputs, *known], [*early, *(rest.operands if rest else ())]) if known or rest else whole
        assume_room(graph)
        schedule = lower(graph, self.machine.instruction_set, Permits(self.winograd, self.takes_indices))
        schedule.show_to_numpy(graph.outputs)
        groups = _grouped(chained(schedule.work, self.machine.threads))
        in_order = [item for group in groups for item in (group if isinstance(group, list) else [group])]
        kept = _kept_buffers(in_order, early)
        offsets, arena_bytes = place_buffers(in_order, graph.outputs, kept)

        builder, sizer = PlanBuilder(graph, self.context), Sizer(current_assumptions() or Assumptions({}))

        def place(value: Value) -> Place:
            return Place(builder.slot(value), sizer.indices(value.shape), value.dtype)

        if kept:
            builder.steps.append(NewArrays(list(map(place, kept.values()))))
        for group in groups:
            if isinstance(group, list):
                assembler = ProgramAssembler(self.machine, builder, offsets | kept, group, sizer.table)
                reads, tasks = list(map(builder.slot, assembler.outside)), [call.task for call in group]
                builder.steps.append(KernelStep(assembler.program, reads, tasks, assembler.has_alarm))
            elif isinstance(group, Node):
                builder.steps.append(self._step(group, builder, sizer))
            elif isinstance(base := group.view.base, Buffer) and base not in kept:
                start = sizer.table.index(offsets[base] + group.view.offset * group.view.dtype.itemsize)
                builder.steps.append(ArenaView(place(group.value), start))
        if rest:
            operands, results = (list(map(builder.slot, values)) for values in (rest.operands, rest.results))
            builder.steps.append(_Stage(*self.context.compile_stage(rest.graph, stage + 1), operands, results))

        plan = builder.finish(whole.outputs, {*kept.values(), *late}, estimate(arena_bytes))
        read = {*plan.outputs, *(slot for step in builder.steps for slot in step.reads)}
        filled = {slot: x for slot, x in enumerate(graph.inputs) if slot >= len(whole.inputs) and slot in read}
        kept_bytes = sum(buffer.size for buffer in kept)
        if (sized := sizer.finish(plan, filled, arena_bytes, builder.static_bytes + kept_bytes)) is None:
            raise NotGeneral
        return sized

    def _step(self, node: Node, builder: PlanBuilder, sizer: Sizer) -> Step:
        if loop := loop_step(node, builder, Workshop(self.machine, self.context, self.prepare, self.winograd)):
            return loop
        if routine := routine_step(node, self.machine.threads, builder):
            return routine
        step, (y,) = builder.numpy_step(node), node.outputs
        if all(x.type.fixed_shape is not None for x in (*node.inputs, y)) or not y.type.is_settled or node.subgraphs:
            return step
        return SizedNumpyStep(step, replace(step, checks_types=True), sizer.indices(y.shape))


def _kept_buffers(work: Sequence[Work], outputs: Iterable[Value]) -> dict[Buffer, Value]:
    """Those that hold just one of the outputs, and so can be an array of their own, which the caller keeps."""
    exposures, wanted = [item for item in work if isinstance(item, Exposure)], set(outputs)
    counts = Counter(view.base for _, view in exposures)
    alone = ((view.base, value) for value, view in exposures if value in wanted and view.fills_buffer())
    return {base: value for base, value in alone if isinstance(base, Buffer) and counts[base] == 1}


def _grouped(work: Iterable[Work]) -> list[list[KernelCall] | Exposure | Node]:
    """Gather calls into programs. NumPy's work goes ahead of a program that it does not depend on, to keep it whole."""
    groups: list[list[KernelCall] | Exposure | Node] = []
    program: list[KernelCall] = []
    written: set[Buffer | Value] = set()
    for item in work:
        if isinstance(item, Exposure) and item.view.base in written:
            groups.append(program)
            program, written = [], set()
        if isinstance(item, KernelCall):
            program.append(item)
            written.update([view.base for view in item.writes])
        else:
            groups.append(item)
    return [*groups, program] if program else groups


@record
class KernelStep:
    """Consecutive kernels, run in one call without the GIL."""

    program: Program
    reads: Sequence[int]  # the slots of its operands from outside the arena
    tasks: Sequence[Task]
    has_alarm: bool

    def run(self, slots: Slots, arena: Array, seconds: list[float] | None) -> None:
        buffers = [arena]
        for slot in self.reads:
            buffers.append(as_buffer(slots[slot]))
        if self.has_alarm:
            buffers.append(np.zeros(1, np.float32))
        times = self.program.run(buffers, slots[SIZES].lengths, seconds is not None)
        if seconds is not None:
            seconds += times
        if self.has_alarm and buffers[-1][0]:
            raise StartAgain


@record
class _Stage:
    """The rest of the graph, which has plans of its own."""

    compiled: Compiled
    timed: Timed
    reads: Sequence[int]
    writes: Sequence[int]
    # Those of its latest timed run.
    tasks: list[Task] = field(default_factory=list)

    def run(self, slots: Slots, arena: Array, seconds: list[float] | None) -> None:
        operands = [slots[slot] for slot in self.reads]
        if seconds is None:
            results = self.compiled(operands)
        else:
            results, self.tasks[:], times = self.timed(operands)
            seconds += times
        for slot, result in zip(self.writes, results, strict=True):
            slots[slot] = result
