"""A plan: the steps that run one graph for one set of input shapes. Plans for other shapes may share those steps."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import field
from itertools import count
from typing import Any, Generic, NamedTuple, Protocol, TypeAlias, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from ngcore.ir.axes import TensorType
from ngcore.ir.containers import BOX
from ngcore.ir.graph import (
    Bodies,
    Compiled,
    Graph,
    Node,
    Value,
    ancestors,
    depends_on_data,
    evaluate,
    require_memory,
    static_value,
)
from ngcore.ir.lengths import Length, Symbol, substituted
from ngcore.passes.simplification import identity
from ngcore.runtime.type_checks import PassedShapes
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error
from ngcore.support.limits import require_bytes
from ngcore.support.mapped_files import copied, release
from ngcore.support.records import record

CACHE_LINE = 64
# Roughly what describes one task, in Python and in C.
_TASK_BYTES = 4096
# Anything smaller is cheaper to make again than to look up.
_SHARED_SIZE = 1024
# Beyond so many operands, the rest of a formula goes by the identity of its nodes.
_LONGEST_FORMULA = 128
# The pages behind anything smaller are not worth a system call.
_RELEASED_BYTES = 2**20
# Smaller results are not worth adding up all the others for.
_COUNTED_BYTES = 2**20
# A shortcut frees nothing on the way.
_LONGEST_SHORTCUT = 4
_Item = TypeVar("_Item")

# The arrays of one run, by slot. A slot is emptied after its last reader.
Slots = list[Any]


class Task(NamedTuple):
    """One unit of work, as people see it in a plan or a profile. It holds no value, and so keeps no graph alive."""

    operation: str
    name: str
    type: TensorType
    detail: str = ""
    flops: Length = 0
    native: bool = True

    @staticmethod
    def of(operation: str, result: Value, detail: str = "", flops: Length = 0, native: bool = True) -> Task:
        return Task(operation, result.name, result.type, detail, flops, native)

    def at(self, lengths: Mapping[Symbol, int]) -> Task:
        axes = tuple(axis.resized(substituted(axis.length, lengths)) for axis in self.type.axes)
        type = self.type if axes == self.type.axes else TensorType(self.type.dtype, axes)
        return self._replace(type=type, flops=substituted(self.flops, lengths))

    def __str__(self) -> str:
        return f"{self.type} = {self.operation}({self.detail}){'' if self.native else '  # NumPy'}"


class StartAgain(Exception):
    """From a step whose fast algorithm does not hold for these inputs. A careful plan has no such step."""


# A run that also gives its tasks, and the seconds that each took.
Timed: TypeAlias = Callable[[Sequence[Array]], tuple[Sequence[Array], list[Task], list[float]]]


def new_arena(size: int) -> Array:
    try:
        memory = np.empty(size + CACHE_LINE, np.uint8)
    except (MemoryError, ValueError):
        raise Error(
            f"these inputs need {size / 2**30:.1f} GiB of working memory, which could not be allocated"
        ) from None
    return memory[-memory.ctypes.data % CACHE_LINE :]


class Step(Protocol):
    @property
    def reads(self) -> Sequence[int]: ...

    @property
    def tasks(self) -> Sequence[Task]: ...

    def run(self, slots: Slots, arena: Array, seconds: list[float] | None) -> None:
        """Do the work; given a list, also append each task's time to it."""


@record
class NumpyStep:
    node: Node
    reads: Sequence[int]
    writes: int
    checks_types: bool
    bodies: Bodies | None
    passed: PassedShapes = field(default_factory=PassedShapes)

    @property
    def tasks(self) -> Sequence[Task]:
        return [Task.of(self.node.primitive.name, self.node.outputs[0], native=False)]

    def run(self, slots: Slots, arena: Array, seconds: list[float] | None) -> None:
        start = time.perf_counter()
        # The arena's memory goes to another value once this step has read it, so nothing may keep a view of it:
        # neither the result, nor an operand that the result holds in a box.
        operands = [slots[slot] for slot in self.reads]
        if self.node.outputs[0].type.dtype is BOX:
            operands = [apart_from(arena, operand) for operand in operands]
        check = self.checks_types and not self.passed.cover(self.node, operands)
        slots[self.writes] = result = apart_from(arena, evaluate(self.node, operands, check, self.bodies))
        if self.checks_types and result.nbytes >= _COUNTED_BYTES:
            # Its size was not known to the plan. What cannot be written is a mapped weight or a broadcast.
            require_bytes(sum(each.nbytes for each in slots if isinstance(each, np.ndarray) and each.flags.writeable))
        if seconds is not None:
            seconds.append(time.perf_counter() - start)


@record
class RoutineStep:
    """A native function from one array to a new one."""

    routine: Callable[[Array], Array]
    reads: Sequence[int]
    writes: int
    tasks: Sequence[Task]

    def run(self, slots: Slots, arena: Array, seconds: list[float] | None) -> None:
        start = time.perf_counter()
        slots[self.writes] = self.routine(slots[self.reads[0]])
        if seconds is not None:
            seconds.append(time.perf_counter() - start)


def _shortcut(steps: Sequence[Step], initial: Slots, outputs: Sequence[int]) -> Compiled | None:
    """Routines need no arena, and their results no copy. A row goes through a forest in less time than those take."""
    calls = [(step.routine, step.reads[0], step.writes) for step in steps if isinstance(step, RoutineStep)]
    made = {writes for _, _, writes in calls}
    if len(calls) < len(steps) or len(calls) > _LONGEST_SHORTCUT or len(made.intersection(outputs)) < len(outputs):
        return None

    def run(inputs: Sequence[Array]) -> list[Array]:
        slots = initial.copy()
        slots[: len(inputs)] = inputs
        for routine, reads, writes in calls:
            slots[writes] = routine(slots[reads])
        return [slots[slot] for slot in outputs]

    return run


def apart_from(arena: Array, array: Array) -> Array:
    return array.copy() if array.base is not None and np.may_share_memory(array, arena) else array


@record
class _Held(Generic[_Item]):
    item: _Item


class SharedConstants:
    """What the plans of one model have worked out from its weights. An entry lives while a plan holds it."""

    def __init__(self) -> None:
        self._entries: WeakValueDictionary[Hashable, _Held[Any]] = WeakValueDictionary()

    def hold(self, value: Value, use: Hashable, make: Callable[[], _Item]) -> _Held[_Item]:
        if (shape := value.type.fixed_shape) is None or math.prod(shape) < _SHARED_SIZE:
            return _Held(make())
        key = (_formula(value), use)
        held = self._entries.get(key)
        if held is None:
            held = self._entries[key] = _Held(make())
        return held


def _formula(value: Value) -> Hashable:
    """How a static value follows from the weights. Each plan of a loop's body builds its own nodes for the same."""
    walked = count()
    nodes = ancestors([value], stop=lambda _: next(walked) > _LONGEST_FORMULA)
    numbers = {node: number for number, node in enumerate(nodes)}
    return tuple(identity(node, [numbers.get(x.node, x.node) for x in node.inputs]) for node in nodes)


def _aligned(array: Array) -> Array:
    """Weights mapped from a file may lie at any byte, and NumPy would then copy them on every run."""
    return array if array.flags.aligned else copied(array)


def release_sources(value: Value, contents: Array) -> None:
    """Let go of the mapped weights that a large static value was copied or computed from."""
    if contents.nbytes >= _RELEASED_BYTES:
        computed = ancestors([value], stop=lambda ancestor: ancestor.array is not None)
        for source in (value.array, *(operand.array for node in computed for operand in node.inputs)):
            if source is not None and not np.may_share_memory(source, contents):
                release(source)


class PlanContext(Protocol):
    """What all the plans of one model have in common."""

    shared: SharedConstants
    max_iterations: int

    def building(self) -> AbstractContextManager[None]:
        """Around planning that waits for a run."""

    def compile(self, graph: Graph) -> Compiled:
        """The body of a branch or a loop, on the same backend."""

    def compile_stage(self, graph: Graph, stage: int) -> tuple[Compiled, Timed]:
        """What is left of a prepared graph after so many stages."""


class PlanBuilder:
    """Gives each value a slot, and collects the steps."""

    def __init__(self, graph: Graph, context: PlanContext) -> None:
        self.graph = graph
        self.steps: list[Step] = []
        self._context = context
        self._held: list[object] = []
        self._in_numpy: list[Node] = []
        self._made_bytes = 0
        self._slots = {value: slot for slot, value in enumerate(graph.inputs)}
        self._initial: Slots = [None] * len(graph.inputs)
        read = {*graph.outputs, *(x for node in graph.nodes if not node.is_static for x in node.inputs)}
        self.static_bytes = sum(x.type.least_bytes for x in read if x.is_static and x.node.inputs)
        # Each output is copied for the caller, even where several are one value.
        require_bytes(max(self.static_bytes, sum(y.type.least_bytes for y in graph.outputs)))

    def derive(self, value: Value, use: Hashable, make: Callable[[], _Item]) -> _Item:
        """Something made from a static value, once for all the plans of the model."""
        held = self._context.shared.hold(value, use, make)
        self._held.append(held)
        return held.item

    def array(self, value: Value, convert: Callable[[Array], Array] = _aligned) -> Array:
        """A static value's contents."""

        def make() -> Array:
            array = convert(static_value(value))
            self._made_bytes += array.nbytes
            release_sources(value, array)
            return array

        return self.derive(value, convert, make)

    def slot(self, value: Value) -> int:
        if value not in self._slots:
            self._slots[value] = len(self._initial)
            self._initial.append(self.array(value) if value.is_static else None)
        return self._slots[value]

    def numpy_step(self, node: Node) -> NumpyStep:
        reads, bodies = [self.slot(value) for value in node.inputs], None
        if node.subgraphs:
            compiled = {body: self._context.compile(body) for body in node.subgraphs}
            bodies = Bodies(compiled, self._context.max_iterations)
        self._in_numpy.append(node)
        return NumpyStep(node, reads, self.slot(node.outputs[0]), depends_on_data(node), bodies)

    def finish(self, results: Sequence[Value], new: Container[Value] = (), arena_bytes: int = 0) -> Plan:
        """The steps put the `new` results in arrays of their own."""
        in_numpy = self._in_numpy
        require_memory(in_numpy, self.graph.outputs, besides=self.static_bytes + arena_bytes)
        outputs = [self.slot(value) for value in results]
        last_places = {value: place for place, value in enumerate(results)}
        shared = [place for place, value in enumerate(results) if value not in new or last_places[value] != place]
        last_reader = {slot: index for index, step in enumerate(self.steps) for slot in step.reads}
        spent: list[list[int]] = [[] for _ in self.steps]
        for slot in last_reader.keys() - set(outputs):
            spent[last_reader[slot]].append(slot)
        steps = list(zip(self.steps, spent, strict=True))
        tasks = 1 + sum(len(step.tasks) for step in self.steps) + _nodes_inside(in_numpy)
        own_bytes = self._made_bytes + _TASK_BYTES * tasks
        shortcut = _shortcut(self.steps, self._initial, outputs)
        return Plan(steps, self._initial, outputs, shared, self._held, own_bytes, bool(in_numpy), shortcut)


def _nodes_inside(nodes: Sequence[Node]) -> int:
    """Of branches and loops, at any depth. They are compiled when they first run, and then live as long as the plan."""
    return sum(len(body.nodes) + _nodes_inside(body.nodes) for node in nodes for body in node.subgraphs)


@record
class Plan:
    steps: list[tuple[Step, list[int]]]  # each with the slots that it reads last
    initial: Slots
    outputs: list[int]
    shared: list[int]  # the places of the outputs that the caller must not keep as they are
    held: list[object]
    own_bytes: int  # an estimate of the memory that this plan was the first to need
    uses_numpy: bool
    shortcut: Compiled | None  # in place of `run`, with results that the caller may keep
    arena_bytes: int = 0
    # Its free lengths; and from others in their place to the plan for those, if the same steps serve them.
    free: Mapping[Symbol, int] = field(default_factory=dict)
    resize: Callable[[Sequence[int]], Plan | None] = lambda lengths: None

    @property
    def tasks(self) -> list[Task]:
        return [task.at(self.free) for step, _ in self.steps for task in step.tasks]

    def run(self, inputs: Sequence[Array], arena: Array, seconds: list[float] | None = None) -> list[Array]:
        """The `shared` results may be views of the inputs, the weights or the arena."""
        slots = self.initial.copy()
        slots[: len(inputs)] = inputs
        for step, spent in self.steps:
            step.run(slots, arena, seconds)
            for slot in spent:
                slots[slot] = None
        return [slots[slot] for slot in self.outputs]

    def __repr__(self) -> str:
        return "\n".join(map(str, self.tasks))
