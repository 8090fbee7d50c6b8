"""From a loop's body to a program that takes trip after trip. It serves any lengths that keep its assumptions."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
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
from ngcore.passes.loop_trips import Roles, one_trip
from ngcore.runtime.native.arena import place_buffers
from ngcore.runtime.native.assembly import ARENA, Machine, ProgramAssembler
from ngcore.runtime.native.kernel_calls import KernelCall
from ngcore.runtime.native.loops.running import Emission, LoopProgram, State
from ngcore.runtime.native.lowering import lower
from ngcore.runtime.native.schedule import Permits, Schedule
from ngcore.runtime.native.sizing import assume_room, length_arithmetic
from ngcore.runtime.native.views import STRIDED_RANK, Buffer, View, is_held
from ngcore.runtime.plan import PlanBuilder, PlanContext
from ngcore.support.dtypes import Ints


class Workshop(NamedTuple):
    """What planning needs besides the loop."""

    machine: Machine
    context: PlanContext
    prepare: Callable[[Graph], Graph]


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
        counted = {place: entry(operands[place]) for place in roles.counters}
        if not all(at_least(count, 0) for count in counted.values()):
            raise NotGeneral
        trip = one_trip(roles, operands)
        flags = {name: flag for name, flag in (("going", trip.going), ("sound", trip.sound)) if flag is not None}
        graph = workshop.prepare(Graph(list(operands.values()), [*trip.states, *trip.emitted, *flags.values()]))
        if not all(y.rank <= STRIDED_RANK and is_held(y) for y in graph.outputs):
            raise NotGeneral
        old = [operands[place] for place in roles.states]
        count = len(old)
        others = [*outer, *chain(*(x.shape for x in operands.values()))]
        growing = _growing(old, graph.outputs[:count], others, graph.outputs[count:])

        moved = {
            counted[place]: entry(y) for place, y in zip(roles.states, graph.outputs, strict=False) if place in counted
        }
        if not are_sampled(moved.values()):
            raise NotGeneral

        filled = length_arithmetic(graph)
        assume_room(graph := Graph([*graph.inputs, *filled], graph.outputs))
        schedule = lower(graph, workshop.machine.instruction_set, Permits(indices=True))
        results, homes = _homes(schedule, graph.outputs)
        calls = [item for item in schedule.work if isinstance(item, KernelCall)]
        if len(calls) < len(schedule.work):
            raise NotGeneral
        offsets, arena_bytes = place_buffers(calls, [], homes)
        builder, table = PlanBuilder(graph, workshop.context), LengthTable(assumptions)
        assembler = ProgramAssembler(workshop.machine, builder, offsets | homes, calls, table)

        # A state that the trip does not read still needs its buffer, to come back to.
        alarm = ARENA + 1 + len(assembler.outside)
        buffers = {x: number for number, x in enumerate(old, start=alarm + 1)}
        buffers |= {x: number for number, x in enumerate(assembler.outside, start=ARENA + 1)}
        places: dict[Length, int] = {symbol: place for place, symbol in enumerate(sample)}
        states = [
            State(
                place,
                buffers[x],
                buffers[y],
                table.index(math.prod(y.shape) * y.dtype.itemsize),
                [(axis, places[n]) for axis, n in enumerate(x.shape) if isinstance(n, Symbol) and n in growing],
            )
            for place, x, y in zip(roles.states, old, results, strict=False)
        ]
        fills = [fill for x in filled if x in buffers for fill in _fills(x, buffers[x], table)]
        wiring = Wiring(
            alarm + 1 + count,
            [(state.buffer, state.successor) for state in states],
            [(places[symbol], table.index(length)) for symbol, length in (*growing.items(), *moved.items())],
            fills,
            alarm=alarm if assembler.has_alarm else None,
            **{name: buffers[y] for name, y in zip(flags, results[len(results) - len(flags) :], strict=True)},
        )
        emitted = results[count : count + len(trip.emitted)]
        emissions = [Emission(buffers[y], list(map(table.index, y.shape)), y.dtype) for y in emitted]
        in_a_row = list(chain(*([counted[place]] if place in counted else x.shape for place, x in operands.items())))
        lengths, arena = list(map(table.index, in_a_row)), table.index(arena_bytes)
        flops = estimate(sum(call.task.flops for call in calls))
        table.finish()
    return LoopProgram(
        assembler.program.trips(table, wiring),
        table,
        wiring.buffer_count,
        [in_a_row.index(symbol) for symbol in sample if symbol not in outer],
        lengths,
        arena,
        bool(growing or moved),
        states,
        [(place, buffers[operands[place]]) for place in roles.sequences if operands[place] in buffers],
        [(place, buffers[operands[place]]) for place in roles.unchanging if operands[place] in buffers],
        emissions,
        [(buffers[x], x.type.least_bytes) for x in (*filled, *results[count + len(emitted) :]) if x in buffers],
        alarm,
        "; ".join(f"{call.task.operation}({call.task.detail})" for call in calls),
        flops,
        builder,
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


def _growing(
    old: Sequence[Value], new: Sequence[Value], lengths: Sequence[Length], steady: Sequence[Value]
) -> dict[Symbol, Length]:
    """The states' lengths that may change, with what they become. All others are assumed to stay."""
    uses = Counter(symbol for length in lengths for symbol in symbols_in(length))
    uses.update(symbol for y in steady for length in y.shape for symbol in symbols_in(length))
    growing = {}
    for x, y in zip(old, new, strict=True):
        for before, after in zip(x.shape, y.shape, strict=True):
            if isinstance(before, Symbol) and uses[before] == 1 and before != after:
                growing[before] = after
            elif not are_equal(before, after):
                raise NotGeneral
    return growing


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
