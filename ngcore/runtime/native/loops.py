"""A scan whose body is all kernels, as a recurrent layer's is, runs from its first step to its last in one call."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ngcore.ir.assumptions import pinned
from ngcore.ir.axes import TensorType
from ngcore.ir.containers import Several, box
from ngcore.ir.graph import Graph, Node, placeholder
from ngcore.kernels import Program
from ngcore.runtime.native.arena import place_buffers
from ngcore.runtime.native.assembly import Machine, ProgramAssembler, as_buffer
from ngcore.runtime.native.kernel_calls import KernelCall
from ngcore.runtime.native.lowering import lower
from ngcore.runtime.native.schedule import Permits
from ngcore.runtime.native.views import Buffer, View, is_held
from ngcore.runtime.plan import PlanBuilder, Slots, Task, new_arena
from ngcore.support.dtypes import Array


@dataclass(frozen=True)
class LoopStep:
    """Its arrays are the scan's operands, with the state copied and then updated in place, and then its outputs."""

    program: Program
    arena_bytes: int
    buffers: Sequence[int]  # which of the arrays the program takes after its arena
    advances: Sequence[int]
    carried: int
    output_types: Sequence[TensorType]
    reads: Sequence[int]
    writes: int
    tasks: Sequence[Task]

    def run(self, slots: Slots, arena: Array, seconds: list[float] | None) -> None:
        start = time.perf_counter()
        state = [np.array(slots[slot], order="C") for slot in self.reads[: self.carried]]
        rounds = len(slots[self.reads[self.carried]])
        outputs = [np.empty((rounds, *(type.fixed_shape or ())), type.dtype) for type in self.output_types]
        arrays = [*state, *(as_buffer(slots[slot]) for slot in self.reads[self.carried :]), *outputs]
        self.program.loop([new_arena(self.arena_bytes), *(arrays[i] for i in self.buffers)], rounds, self.advances)
        slots[self.writes] = box(Several((*state, *outputs)))
        if seconds is not None:
            seconds.append(time.perf_counter() - start)


def suits_kernels(scan: Node) -> bool:
    body = scan.attributes["body"]
    is_fixed = all(x.type.fixed_shape is not None for x in (*body.inputs, *body.outputs))
    return is_fixed and all(map(is_held, (*scan.inputs, *body.outputs)))


def loop_step(scan: Node, body: Graph, machine: Machine, builder: PlanBuilder) -> LoopStep | None:
    """`body` is the scan's own, prepared. None if some of it needs NumPy."""
    carried, scanned, reverse = (scan.attributes[name] for name in ("carried", "scanned", "reverse"))
    schedule = lower(body, machine.instruction_set, Permits())
    # A result that is a view of the old state must be set apart before any of the state is overwritten.
    results = [schedule.operand(y, lambda view: isinstance(view.base, Buffer)) for y in body.outputs]
    outputs = [placeholder(y.type) for y in body.outputs[carried:]]
    for y, result, place in zip(body.outputs, results, (*body.inputs[:carried], *outputs), strict=True):
        schedule.copy(y, result, View.whole(place))
    calls = [item for item in schedule.work if isinstance(item, KernelCall)]
    if len(calls) < len(schedule.work):
        return None

    offsets, arena_bytes = place_buffers(calls, [])
    assembler = ProgramAssembler(machine, builder, offsets, calls)
    numbers = {value: number for number, value in enumerate((*body.inputs, *outputs))}
    moving = {*body.inputs[carried : carried + scanned], *outputs}
    sizes = [x.type.least_bytes if x in moving else 0 for x in assembler.outside]
    rounds = scan.inputs[carried].shape[0]
    detail = f"{rounds} × " + "; ".join(f"{call.task.operation}({call.task.detail})" for call in calls)
    return LoopStep(
        assembler.program,
        pinned(arena_bytes),
        [numbers[value] for value in assembler.outside],
        [0, *(-size if reverse else size for size in sizes)],
        carried,
        [y.type for y in outputs],
        [builder.slot(x) for x in scan.inputs],
        builder.slot(scan.outputs[0]),
        [Task.of("scan", scan.outputs[0], detail, rounds * sum(call.task.flops for call in calls))],
    )
