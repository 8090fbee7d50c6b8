"""The default backend: kernels where the time goes, and NumPy for the rest."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ngcore.dtypes import Array, Ints
from ngcore.errors import Error
from ngcore.graph import Graph, Node, Value, originating
from ngcore.kernels import PackedFilter, Program, Region, default_threads, instruction_sets, pack_filter
from ngcore.passes.folding import fold_scales_and_biases, fold_zero_padding
from ngcore.passes.layout import choose_layouts
from ngcore.passes.simplification import expand_composites, merge_common_subexpressions
from ngcore.runtime.arena import Lifetime, place
from ngcore.runtime.lowering import Call, Surroundings, fixed, keeps_memory_order, lower
from ngcore.runtime.plan import Plan, PlanBuilder, SharedConstants, Slots, Task

_PASSES = (expand_composites, choose_layouts, merge_common_subexpressions, fold_zero_padding, fold_scales_and_biases)
# A fraction of a second's work. Python sees Ctrl-C only between programs.
_FLOPS_PER_PROGRAM = 2 * 10**10


class NativeBackend:
    def __init__(self, threads: int | None = None, instruction_set: str | None = None) -> None:
        self.threads = threads or default_threads()
        self.instruction_set = instruction_set or instruction_sets()[0]

    def prepare(self, graph: Graph) -> Graph:
        for rewrite in _PASSES:
            graph = rewrite(graph)
        return graph

    def plan(self, graph: Graph, shared: SharedConstants) -> Plan:
        work, owners = _schedule(graph)
        offsets, arena_size = _allocate(work, owners, graph.outputs)
        for_numpy = {*graph.outputs, *(value for item in work if isinstance(item, Node) for value in item.inputs)}
        views: dict[Value, list[Value]] = {}
        for value in for_numpy & owners.keys():
            views.setdefault(owners[value], []).append(value)

        builder = PlanBuilder(graph, shared)
        for item in _grouped(work):
            if isinstance(item, Node):
                builder.add_numpy_step(item)
            else:
                shown = [view for call in item for view in views.get(call.result, [])]
                builder.steps.append(_ProgramAssembler(self, builder, offsets).assemble(item, shown))
        return builder.finish(arena_size)


def _schedule(graph: Graph) -> tuple[list[Call | Node], dict[Value, Value]]:
    """The kernel calls and NumPy nodes in order; and for each value in the arena, the result whose memory it is."""
    work: list[Call | Node] = []
    owners: dict[Value, Value] = {}
    calls: dict[Node, Call] = {}
    around = Surroundings(graph.consumers(), calls, owners)
    for node in graph.nodes:
        (result,) = node.outputs
        if node.is_static:
            continue
        if node not in calls and (call := lower(node, around)):
            calls |= dict.fromkeys(call.nodes, call)
        if node in calls:
            # A call waits for its last node: only by then is its residual sure to be ready.
            if calls[node].result is result:
                work.append(calls[node])
                owners[result] = result
        elif keeps_memory_order(node) and node.inputs[0] in owners:
            owners[result] = owners[node.inputs[0]]
        else:
            work.append(node)
    return work, owners


def _grouped(work: Iterable[Call | Node]) -> list[list[Call] | Node]:
    """Gather consecutive calls into programs."""
    groups: list[list[Call] | Node] = []
    flops = 0
    for item in work:
        if isinstance(item, Node):
            groups.append(item)
            continue
        if not groups or not isinstance(program := groups[-1], list) or flops > _FLOPS_PER_PROGRAM:
            groups.append(program := [])
            flops = 0
        program.append(item)
        flops += sum(task.flops for task in item.tasks)
    return groups


def _allocate(
    work: Sequence[Call | Node], owners: Mapping[Value, Value], outputs: Iterable[Value]
) -> tuple[dict[Value, int], int]:
    first = {item.result: time for time, item in enumerate(work) if isinstance(item, Call)}
    readings = [*(item.reads if isinstance(item, Call) else item.inputs for item in work), outputs]
    last = {owners[value]: time for time, values in enumerate(readings) for value in values if value in owners}
    offsets, size = place([Lifetime(math.prod(fixed(value)), first[value], last[value]) for value in first])
    by_owner = dict(zip(first, offsets, strict=True))
    return {value: by_owner[owner] for value, owner in owners.items()}, size


@dataclass(frozen=True)
class KernelStep:
    """Consecutive kernels, run in one call without the GIL."""

    program: Program
    reads: Sequence[int]  # the slots of its operands from outside the arena
    views: Sequence[tuple[int, slice, Ints]]  # the slot, place and shape of each result that NumPy goes on to read
    tasks: Sequence[Task]

    def run(self, slots: Slots, arena: Array, seconds: list[float] | None) -> None:
        buffers = [arena, *(np.require(slots[slot], requirements=["C", "A"]) for slot in self.reads)]
        if seconds is None:
            self.program.run(buffers)
        else:
            seconds += self.program.profile(buffers)
        for slot, place_in_arena, shape in self.views:
            slots[slot] = arena[place_in_arena].reshape(shape)


class _ProgramAssembler:
    def __init__(self, backend: NativeBackend, builder: PlanBuilder, offsets: Mapping[Value, int]) -> None:
        self.program = Program(backend.instruction_set, backend.threads)
        self._instruction_set, self._builder, self._offsets = backend.instruction_set, builder, offsets
        self._buffers: dict[int, int] = {}  # by slot; buffer 0 is the arena

    def region(self, value: Value) -> Region:
        if value in self._offsets:
            return Region(0, self._offsets[value])
        return Region(self._buffers.setdefault(self._builder.slot(value), len(self._buffers) + 1))

    def packed(self, weights: Value, groups: int, as_filter: Callable[[Array], Array]) -> PackedFilter:
        return self._builder.derive(
            weights, (as_filter, groups), lambda array: pack_filter(as_filter(array), groups, self._instruction_set)
        )

    def assemble(self, calls: Sequence[Call], shown: Iterable[Value]) -> KernelStep:
        for call in calls:
            with originating(call.nodes[0].origin):
                try:
                    call.emit(self)
                except (ValueError, MemoryError) as error:
                    # The type rules have passed, so what a kernel can still refuse is sheer size.
                    raise Error(f"its operands are beyond what the kernels take: {error}") from error
        views = []
        for value in shown:
            start = self._offsets[value]
            views.append((self._builder.slot(value), slice(start, start + math.prod(fixed(value))), fixed(value)))
        return KernelStep(self.program, list(self._buffers), views, [task for call in calls for task in call.tasks])
