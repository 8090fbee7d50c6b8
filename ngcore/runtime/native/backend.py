"""From a graph to a plan whose consecutive kernels run in one call."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from ngcore.ir.graph import Graph, Node, Value
from ngcore.kernels import Program, default_threads, instruction_sets
from ngcore.ops.control import SCAN
from ngcore.passes.early_strides import push_strides_up
from ngcore.passes.layout import choose_layouts
from ngcore.passes.loop_hoisting import hoist_from_scans
from ngcore.passes.simplification import expand_composites, merge_common_subexpressions
from ngcore.passes.weight_folding import fold_scales_and_biases, fold_zero_padding
from ngcore.passes.while_to_scan import counted_loops_as_scans
from ngcore.runtime.native.arena import place_buffers
from ngcore.runtime.native.assembly import Machine, ProgramAssembler, as_buffer
from ngcore.runtime.native.chaining import chained
from ngcore.runtime.native.kernel_calls import Exposure, KernelCall
from ngcore.runtime.native.loops import loop_step, suits_kernels
from ngcore.runtime.native.lowering import RULES, lower
from ngcore.runtime.native.routines import ROUTINES, routine_step
from ngcore.runtime.native.schedule import Work
from ngcore.runtime.native.views import Buffer
from ngcore.runtime.plan import Plan, PlanBuilder, PlanContext, Slots, StartAgain, Step, Task
from ngcore.support.dtypes import Array, Ints

_PASSES: Sequence[Callable[[Graph], Graph]] = (
    partial(expand_composites, kept={*RULES, *ROUTINES}),
    choose_layouts,
    merge_common_subexpressions,
    fold_zero_padding,
    fold_scales_and_biases,
)
# A fraction of a second's work. Python sees Ctrl-C only between programs.
_FLOPS_PER_PROGRAM = 2 * 10**10


class NativeBackend:
    def __init__(self, threads: int | None = None, instruction_set: str | None = None, winograd: bool = True) -> None:
        self.machine = Machine(instruction_set or instruction_sets()[0], threads or default_threads())
        self.winograd = winograd

    def prepare(self, graph: Graph) -> Graph:
        for rewrite in _PASSES:
            graph = rewrite(graph)
        return graph

    def plan(self, graph: Graph, context: PlanContext) -> Plan:
        # These passes need the lengths.
        graph = push_strides_up(hoist_from_scans(counted_loops_as_scans(graph, context.max_iterations)))
        return self._plan(graph, context, self.winograd)

    def _plan(self, graph: Graph, context: PlanContext, winograd: bool) -> Plan:
        schedule = lower(graph, self.machine.instruction_set, winograd)
        for value in graph.outputs:
            schedule.show_to_numpy(value)
        groups = _grouped(chained(schedule.work, self.machine.threads))
        in_order = [item for group in groups for item in (group if isinstance(group, list) else [group])]
        offsets, arena_size = place_buffers(in_order, graph.outputs)

        builder, has_alarm = PlanBuilder(graph, context), False
        for group in groups:
            if isinstance(group, list):
                assembler = ProgramAssembler(self.machine, builder, offsets, group)
                reads, tasks = list(map(builder.slot, assembler.outside)), [call.task for call in group]
                builder.steps.append(KernelStep(assembler.program, reads, tasks, assembler.has_alarm))
                has_alarm |= assembler.has_alarm
            elif isinstance(group, Exposure):
                value, view = group
                assert isinstance(view.base, Buffer)
                start = offsets[view.base] + view.offset
                builder.steps.append(ArenaView(builder.slot(value), slice(start, start + view.size), view.shape))
            elif step := self._loop(group, builder) or routine_step(group, self.machine.threads, builder):
                builder.steps.append(step)
            else:
                builder.add_numpy_step(group)
        return builder.finish(arena_size, cache(partial(self._plan, graph, context, False)) if has_alarm else None)

    def _loop(self, node: Node, builder: PlanBuilder) -> Step | None:
        if node.primitive is not SCAN or not suits_kernels(node):
            return None
        return loop_step(node, self.prepare(node.attributes["body"]), self.machine, builder)


def _grouped(work: Iterable[Work]) -> list[list[KernelCall] | Exposure | Node]:
    """Gather calls into programs. NumPy's work goes ahead of a program that it does not depend on, to keep it whole."""
    groups: list[list[KernelCall] | Exposure | Node] = []
    program: list[KernelCall] = []
    written: set[Buffer | Value] = set()
    flops = 0
    for item in work:
        if program and (item.view.base in written if isinstance(item, Exposure) else flops > _FLOPS_PER_PROGRAM):
            groups.append(program)
            program, written, flops = [], set(), 0
        if isinstance(item, KernelCall):
            program.append(item)
            written.update(view.base for view in item.writes)
            flops += item.task.flops
        else:
            groups.append(item)
    return [*groups, program] if program else groups


@dataclass(frozen=True)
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
        times = self.program.run(buffers, seconds is not None)
        if seconds is not None:
            seconds += times
        if self.has_alarm and buffers[-1][0]:
            raise StartAgain


@dataclass(frozen=True)
class ArenaView:
    """Puts a kernel's result where NumPy's steps, or the caller, find it."""

    writes: int
    place: slice
    shape: Ints
    reads: Sequence[int] = ()
    tasks: Sequence[Task] = ()

    def run(self, slots: Slots, arena: Array, seconds: list[float] | None) -> None:
        slots[self.writes] = arena[self.place].reshape(self.shape)
