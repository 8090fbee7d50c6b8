"""From a loop's body to a program that takes trip after trip. It serves any lengths that keep its assumptions."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from ngcore.ir.assumptions import Assumptions, NotGeneral, are_equal, are_sampled, assuming, at_least, estimate
from ngcore.ir.axes import TensorType, unnamed
from ngcore.ir.containers import ListType
from ngcore.ir.graph import Graph, Value, placeholder
from ngcore.ir.lengths import Length, Symbol, symbols_in
from ngcore.kernels import FILLED_DTYPES, Fill, LengthTable, Wiring
from ngcore.ops.entries import entry
from ngcore.passes.attention import share_key_heads
from ngcore.passes.early_strides import push_strides_up
from ngcore.passes.loop_trips import Roles, one_trip
from ngcore.runtime.native.arena import place_buffers
from ngcore.runtime.native.assembly import ARENA, Machine, ProgramAssembler
from ngcore.runtime.native.chaining import chained
from ngcore.runtime.native.kernel_calls import Exposure, KernelCall
from ngcore.runtime.native.loops.running import Emission, LoopProgram, State
from ngcore.runtime.native.lowering import lower
from ngcore.runtime.native.schedule import Permits, Schedule
from ngcore.runtime.native.sizing import assume_room, length_arithmetic
from ngcore.runtime.native.views import STRIDED_RANK, Buffer, View, is_held
from ngcore.runtime.plan import PlanBuilder, PlanContext, Task
from ngcore.support.dtypes import Ints


class Workshop(NamedTuple):
    """What planning needs besides the loop."""

    machine: Machine
    context: PlanContext
    prepare: Callable[[Graph], Graph]
    winograd: bool


def plan_loop(roles: Roles, shapes: Mapping[int, Ints], outer: Mapping[Symbol, int], workshop: Workshop) -> LoopProgram:
    """For operands of these `shapes`, by place, in a plan whose free lengths are `outer`. It may raise NotGeneral.

    A counter's value stands in for its shape.
    """
    sample = dict(outer)
    operands = {place: _operand(roles, place, shape, sample) for place, shape in shapes.items()}
    with assuming(assumptions := Assumptions(sample)):
        for place in roles.unchanging:
            known = roles.body.inputs[place].entries
            operands[place].entries = known if known is not None and are_sampled(known.flat) else None
        graph, flags = one_trip(roles, operands, workshop.prepare)
        graph = share_key_heads(push_strides_up(graph))
        if not all(y.rank <= STRIDED_RANK and is_held(y) for y in graph.outputs):
            raise NotGeneral
        changes = _changing_lengths(roles, operands, graph.outputs, outer)
        table = LengthTable(assumptions)
        return _wired(_assembled(graph, workshop, table), roles, operands, changes, flags, list(outer), table)


class _Assembled(NamedTuple):
    assembler: ProgramAssembler
    # For each output, the value that stands for its array.
    results: list[Value]
    # Further inputs, which follow from the lengths.
    filled: list[Value]
    arena_bytes: Length
    tasks: list[Task]


def _assembled(graph: Graph, workshop: Workshop, table: LengthTable) -> _Assembled:
    machine, filled = workshop.machine, length_arithmetic(graph)
    assume_room(graph := Graph([*graph.inputs, *filled], graph.outputs))
    schedule = lower(graph, machine.instruction_set, Permits(workshop.winograd, indices=True))
    results, homes = _homes(schedule, graph.outputs)
    if not all(isinstance(item, KernelCall) for item in schedule.work):
        raise NotGeneral
    # A chain must not keep a result to itself.
    shown = [Exposure(y, schedule.view(y)) for y in graph.outputs]
    calls = [item for item in chained([*schedule.work, *shown], machine.threads) if isinstance(item, KernelCall)]
    offsets, arena_bytes = place_buffers(calls, [], homes)
    assembler = ProgramAssembler(machine, PlanBuilder(graph, workshop.context), offsets | homes, calls, table)
    return _Assembled(assembler, results, filled, arena_bytes, [call.task for call in calls])


def _wired(
    body: _Assembled,
    roles: Roles,
    operands: Mapping[int, Value],
    changes: Mapping[Length, Length],
    flags: Sequence[str],
    outer: Sequence[Symbol],
    table: LengthTable,
) -> LoopProgram:
    assembler, old = body.assembler, [operands[place] for place in roles.states]
    emitted, flagged = body.results[len(old) : (end := len(body.results) - len(flags))], body.results[end:]
    # A state that the trip does not read still needs its buffer, to come back to.
    alarm = ARENA + 1 + len(assembler.outside)
    buffers = {x: number for number, x in enumerate(old, start=alarm + 1)}
    buffers |= {x: number for number, x in enumerate(assembler.outside, start=ARENA + 1)}
    # The table starts with the free lengths.
    states = [
        State(
            place,
            buffers[x],
            buffers[y],
            table.index(math.prod(y.shape) * y.dtype.itemsize),
            [(axis, table.index(length)) for axis, length in enumerate(x.shape) if length in changes],
        )
        for place, x, y in zip(roles.states, old, body.results, strict=False)
    ]
    wiring = Wiring(
        buffer_count=alarm + 1 + len(old),
        swaps=[(state.buffer, state.successor) for state in states],
        updates=[(table.index(before), table.index(after)) for before, after in changes.items()],
        fills=[fill for x in body.filled if x in buffers for fill in _fills(x, buffers[x], table)],
        alarm=alarm if assembler.has_alarm else None,
        **{name: buffers[y] for name, y in zip(flags, flagged, strict=True)},
    )
    in_a_row = chain(*([entry(x)] if place in roles.counters else x.shape for place, x in operands.items()))
    lengths, arena = list(map(table.index, in_a_row)), table.index(body.arena_bytes)
    emissions = [Emission(buffers[y], list(map(table.index, y.shape)), y.dtype) for y in emitted]
    table.finish()
    return LoopProgram(
        trips=assembler.program.trips(table, wiring),
        table=table,
        buffer_count=wiring.buffer_count,
        own=[lengths.index(free) for free in range(len(outer), table.free_count)],
        lengths=lengths,
        arena=arena,
        changes_lengths=bool(changes),
        states=states,
        sequences=[(place, buffers[operands[place]]) for place in roles.sequences if operands[place] in buffers],
        unchanging=[(place, buffers[operands[place]]) for place in roles.unchanging if operands[place] in buffers],
        emissions=emissions,
        private=[(buffers[x], x.type.least_bytes) for x in (*body.filled, *flagged) if x in buffers],
        alarm=alarm,
        detail="; ".join(f"{task.operation}({task.detail})" for task in body.tasks),
        flops=estimate(sum(task.flops for task in body.tasks)),
        held=assembler,
    )


def _operand(roles: Roles, place: int, shape: Ints, sample: dict[Symbol, int]) -> Value:
    declared = roles.body.inputs[place].type
    if place not in roles.counters:
        return placeholder(_sampled_type(declared, shape, sample))
    (sample[symbol := Symbol()],), counter = shape, placeholder(declared)
    counter.entries = np.array(symbol, object)
    return counter


def _sampled_type(type: TensorType, shape: Ints, sample: dict[Symbol, int]) -> TensorType:
    """Each length that the enclosing plan does not know becomes a free one of the loop. A list becomes its rows."""

    def length(declared: Length | None, size: int) -> Length:
        if declared is not None and symbols_in(declared) <= sample.keys():
            return declared
        sample[symbol := declared if isinstance(declared, Symbol) else Symbol()] = size
        return symbol

    if isinstance(type, ListType):
        stated = next((each for each in type.element_shapes if len(each) == len(shape) - 1), [None] * (len(shape) - 1))
        # A batch of one is the usual case, and has the simplest steps.
        declared = [None, *(1 if size == 1 else n for n, size in zip(stated, shape[1:], strict=True))]
        return TensorType(type.element_dtype, unnamed(list(map(length, declared, shape))))
    axes = zip(type.axes, shape, strict=True)
    return TensorType(type.dtype, tuple(axis.resized(length(axis.length, size)) for axis, size in axes))


def _changing_lengths(
    roles: Roles, operands: Mapping[int, Value], outputs: Sequence[Value], outer: Iterable[Symbol]
) -> dict[Length, Length]:
    """The free lengths that a trip may change, with what they become. All others are assumed to stay."""
    others = (*operands.values(), *outputs[len(roles.states) :])
    uses = Counter([*outer, *(symbol for x in others for length in x.shape for symbol in symbols_in(length))])
    changes: dict[Length, Length] = {}
    for place, y in zip(roles.states, outputs, strict=False):
        if place in roles.counters:
            if not are_sampled([entry(y)]) or not at_least(count := entry(operands[place]), 0):
                raise NotGeneral
            if any(uses[symbol] for symbol in symbols_in(count)):  # The rows that the trips emit would be uneven.
                raise NotGeneral
            changes[count] = entry(y)
        for before, after in zip(operands[place].shape, y.shape, strict=True):
            if isinstance(before, Symbol) and uses[before] == 1 and before != after:
                changes[before] = after
            elif not are_equal(before, after):
                raise NotGeneral
    return changes


def _homes(schedule: Schedule, outputs: Sequence[Value]) -> tuple[list[Value], dict[Buffer, Value]]:
    """An array of its own for each output, and the buffers that are those arrays. Other outputs are copied there."""
    results, homes = [placeholder(y.type) for y in outputs], dict[Buffer, Value]()
    for y, view, result in zip(outputs, list(map(schedule.view, outputs)), results, strict=True):
        if isinstance(view.base, Buffer) and view.fills_buffer() and view.base not in homes:
            homes[view.base] = result
        else:
            schedule.copy(y, view, View.whole(result))
    return results, homes


def _fills(x: Value, buffer: int, table: LengthTable) -> list[Fill]:
    if x.entries is None or x.dtype not in FILLED_DTYPES:
        raise NotGeneral
    return [Fill(buffer, element, table.index(length), x.dtype) for element, length in enumerate(x.entries.flat)]
