"""A scan whose body is all kernels, as a recurrent layer's is, runs from its first step to its last in one call."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ngcore.ir.containers import Several, box
from ngcore.ir.graph import Graph, Node, depends_on_data, placeholder
from ngcore.kernels import Program
from ngcore.runtime.native.arena import place_buffers
from ngcore.runtime.native.assembly import Machine, ProgramAssembler, as_buffer
from ngcore.runtime.native.kernel_calls import KernelCall
from ngcore.runtime.native.lowering import lower
from ngcore.runtime.native.views import Buffer, View, fixed, is_dense
from ngcore.runtime.plan import PlanBuilder, Slots, Task, new_arena
from ngcore.support.dtypes import BOOL, FLOAT32, Array, Ints


@dataclass(frozen=True)
class LoopStep:
    """Its arrays are the scan's operands, with the state copied and then updated in place, and then its outputs."""

    program: Program
    arena_size: int
    buffers: Sequence[int]  # which of the arrays the program takes after its arena
    advances: Sequence[int]
    rounds: int
    carried: int
    output_shapes: Sequence[Ints]
    reads: Sequence[int]
    writes: int
    tasks: Sequence[Task]

    def run(self, slots: Slots, arena: Array, seconds: list[float] | None) -> None:
        start = time.perf_counter()
        state = [np.array(slots[slot], order="C") for slot in self.reads[: self.carried]]
        outputs = [np.empty((self.rounds, *shape), FLOAT32) for shape in self.output_shapes]
        arrays = [*state, *(as_buffer(slots[slot]) for slot in self.reads[self.carried :]), *outputs]
        self.program.loop([new_arena(self.arena_size), *(arrays[i] for i in self.buffers)], self.rounds, self.advances)
        slots[self.writes] = box(Several((*state, *outputs)))
        if seconds is not None:
            seconds.append(time.perf_counter() - start)


def suits_kernels(scan: Node) -> bool:
    body, carried = scan.attributes["body"], scan.attributes["carried"]
    operands_fit = all(x.dtype in (FLOAT32, BOOL) and 0 not in x.shape for x in scan.inputs)
    return operands_fit and not depends_on_data(scan) and all(map(is_dense, (*body.inputs[:carried], *body.outputs)))


def loop_step(scan: Node, body: Graph, machine: Machine, builder: PlanBuilder) -> LoopStep | None:
    """`body` is the scan's own, prepared. None if some of it needs NumPy."""
    carried, scanned, reverse = (scan.attributes[name] for name in ("carried", "scanned", "reverse"))
    # Nothing would be there to start again with direct sums.
    schedule = lower(body, machine.instruction_set, winograd=False)
    # A result that is a view of the old state must be set apart before any of the state is overwritten.
    results = [schedule.operand(y, lambda view: isinstance(view.base, Buffer)) for y in body.outputs]
    outputs = [placeholder(y.type) for y in body.outputs[carried:]]
    for y, result, place in zip(body.outputs, results, (*body.inputs[:carried], *outputs), strict=True):
        schedule.copy(y, result, View.whole(place, fixed(y)))
    calls = [item for item in schedule.work if isinstance(item, KernelCall)]
    if len(calls) < len(schedule.work):
        return None

    offsets, arena_size = place_buffers(calls, [])
    assembler = ProgramAssembler(machine, builder, offsets, calls)
    numbers = {value: number for number, value in enumerate((*body.inputs, *outputs))}
    moving = {*body.inputs[carried : carried + scanned], *outputs}
    sizes = [View.whole(x, fixed(x)).size if x in moving else 0 for x in assembler.outside]
    rounds = fixed(scan.inputs[carried])[0]
    detail = f"{rounds} × " + "; ".join(f"{call.task.operation}({call.task.detail})" for call in calls)
    return LoopStep(
        assembler.program,
        arena_size,
        [numbers[value] for value in assembler.outside],
        [0, *(-size if reverse else size for size in sizes)],
        rounds,
        carried,
        [fixed(y) for y in outputs],
        [builder.slot(x) for x in scan.inputs],
        builder.slot(scan.outputs[0]),
        [Task.of("scan", scan.outputs[0], detail, rounds * sum(call.task.flops for call in calls))],
    )
