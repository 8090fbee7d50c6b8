"""From a plan for any lengths to the same plan for one set of them, and the steps that depend on which those are."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ngcore.ir.assumptions import Assumptions, NotGeneral, at_least
from ngcore.ir.graph import Graph, Value
from ngcore.ir.lengths import Length, Symbol
from ngcore.kernels import LengthTable
from ngcore.runtime.native.views import is_known
from ngcore.runtime.plan import NumpyStep, Plan, Slots, StartAgain, Task
from ngcore.support import limits
from ngcore.support.dtypes import Array, DType
from ngcore.support.limits import require_bytes
from ngcore.support.records import record

# The slot that holds a plan's `Sizes`.
SIZES = -1


class Sizes:
    """Every length of a plan, by its index in the table."""

    def __init__(self, lengths: Array) -> None:
        self.lengths, self.numbers = lengths, lengths.tolist()
        # The slots whose NumPy steps have passed their type rules at these lengths.
        self.checked: set[int] = set()


class Place(NamedTuple):
    """An array's slot and type, with indices for its lengths."""

    slot: int
    shape: list[int]
    dtype: DType


@record
class ArenaView:
    """Puts a kernel's result where NumPy's steps find it."""

    place: Place
    offset: int
    reads: Sequence[int] = ()
    tasks: Sequence[Task] = ()

    def run(self, slots: Slots, arena: Array, seconds: list[float] | None) -> None:
        (slot, shape, dtype), numbers = self.place, slots[SIZES].numbers
        slots[slot] = np.ndarray([numbers[i] for i in shape], dtype, arena, numbers[self.offset])


@record
class NewArrays:
    """For the outputs, which kernels write where the caller can keep them."""

    places: Sequence[Place]
    reads: Sequence[int] = ()
    tasks: Sequence[Task] = ()

    def run(self, slots: Slots, arena: Array, seconds: list[float] | None) -> None:
        numbers = slots[SIZES].numbers
        for slot, shape, dtype in self.places:
            slots[slot] = np.empty([numbers[i] for i in shape], dtype)


@record
class SizedNumpyStep:
    """Not every type rule can state all that it needs of free lengths, so it runs once for each set of them."""

    step: NumpyStep
    checking: NumpyStep
    shape: list[int]

    @property
    def reads(self) -> Sequence[int]:
        return self.step.reads

    @property
    def tasks(self) -> Sequence[Task]:
        return self.step.tasks

    def run(self, slots: Slots, arena: Array, seconds: list[float] | None) -> None:
        sizes, slot = slots[SIZES], self.step.writes
        if slot in sizes.checked:
            self.step.run(slots, arena, seconds)
            return
        self.checking.run(slots, arena, seconds)
        if list(slots[slot].shape) != [sizes.numbers[i] for i in self.shape]:
            raise StartAgain
        sizes.checked.add(slot)


def length_arithmetic(graph: Graph) -> list[Value]:
    """What follows from the inputs' lengths. It becomes further inputs, which the plan fills in."""
    results = (node.outputs[0] for node in graph.nodes)
    return [y for y in results if y.entries is not None and not y.is_static and is_known(y)]


def assume_room(graph: Graph) -> None:
    """Building a node checks the limit only for the lengths that are integers."""
    types = (node.outputs[0].type for node in graph.nodes)
    sizes = {(type.shape, type.dtype.itemsize) for type in types if type.fixed_shape is None and type.is_settled}
    for shape, itemsize in sizes:
        size: Length = math.prod(shape) * itemsize
        if at_least(size, limits.current().tensor + 1):
            raise NotGeneral


class Sizer:
    """Gathers the lengths that a plan's steps ask for."""

    def __init__(self, assumptions: Assumptions) -> None:
        self.table, self._free = LengthTable(assumptions), assumptions.free
        self._sample = [assumptions.sample(symbol) or 0 for symbol in self._free]

    def indices(self, lengths: Iterable[Length]) -> list[int]:
        return list(map(self.table.index, lengths))

    def finish(self, plan: Plan, known: dict[int, Value], arena_bytes: Length, other_bytes: Length) -> Plan | None:
        """The plan at the sample lengths, unless those are too large. It fills the `known` slots from their entries."""
        table, free, own_bytes = self.table, self._free, plan.own_bytes
        filled = [
            (slot, np.array(self.indices(x.entries.flat), np.intp).reshape(x.entries.shape), x.dtype)
            for slot, x in known.items()
            if x.entries is not None
        ]
        arena, other = self.indices([arena_bytes, other_bytes])
        table.finish()
        return _Resizing(replace(plan, own_bytes=0), table, free, filled, arena, other).first(self._sample, own_bytes)


@record
class _Resizing:
    general: Plan
    table: LengthTable
    free: list[Symbol]
    filled: list[tuple[int, Array, DType]]
    arena: int
    other: int

    def first(self, lengths: Sequence[int], own_bytes: int) -> Plan | None:
        return (plan := self(lengths)) and replace(plan, own_bytes=own_bytes)

    def __call__(self, lengths: Sequence[int]) -> Plan | None:
        if (evaluated := self.table.evaluate(lengths)) is None:
            return None
        initial = [*self.general.initial, sizes := Sizes(evaluated)]
        require_bytes(sizes.numbers[self.arena] + sizes.numbers[self.other])
        for slot, indices, dtype in self.filled:
            initial[slot] = np.asarray(evaluated[indices], dtype)
        free = dict(zip(self.free, lengths, strict=True))
        return replace(self.general, initial=initial, arena_bytes=sizes.numbers[self.arena], free=free, resize=self)
