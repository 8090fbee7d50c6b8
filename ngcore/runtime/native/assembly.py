"""From calls to a program, once the buffers have their places."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import field
from typing import TypeVar

import numpy as np

from ngcore.ir.graph import Value, originating, static_value
from ngcore.ir.lengths import Length
from ngcore.kernels import Constant, LengthTable, PackedFilter, Program, Region, Slabs, Strided, pack_filter
from ngcore.passes.weight_folding import without_scale
from ngcore.runtime.native.kernel_calls import Filter, KernelCall
from ngcore.runtime.native.views import Buffer, View
from ngcore.runtime.plan import PlanBuilder, release_sources
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error
from ngcore.support.mapped_files import copied, release
from ngcore.support.records import record

ARENA = 0
_BYTE = np.dtype(np.uint8)
_Packed = TypeVar("_Packed")


@record
class Machine:
    """What all of a backend's programs have in common."""

    instruction_set: str
    threads: int
    slabs: Slabs = field(default_factory=Slabs)


def as_buffer(array: Array) -> Array:
    """As the kernels take it."""
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned else copied(array)


def _as_bytes(array: Array) -> Array:
    return (array if array.flags.c_contiguous else copied(array)).reshape(-1).view(_BYTE)


class ProgramAssembler:
    """The program's buffers are the arena, then the arrays of `outside`, then the alarm if it `has_alarm`."""

    def __init__(
        self,
        machine: Machine,
        builder: PlanBuilder,
        places: Mapping[Buffer, Length | Value],
        calls: Iterable[KernelCall],
        table: LengthTable | None = None,
    ) -> None:
        """A buffer's place is so many bytes into the arena, or the array of a value."""
        self._machine, self._builder, self._places = machine, builder, places
        calls = list(calls)
        bases = dict.fromkeys([self._place(view) for call in calls for view in (*call.reads, *call.writes)])
        self.outside = [base for base in bases if isinstance(base, Value) and not base.is_static]
        self._indices = {value: index for index, value in enumerate(self.outside, start=ARENA + 1)}
        self.has_alarm = False
        self.program = Program(machine.instruction_set, machine.threads, table)
        for call in calls:
            with originating(call.origin):
                try:
                    call.emit(self)
                except (ValueError, MemoryError) as error:
                    # The type rules have passed, so what a kernel can still refuse is sheer size.
                    raise Error(f"its operands are too large for the native kernels: {error}") from error

    def strided(self, view: View) -> Strided:
        if not isinstance(place := self._place(view), Value):
            return Strided(ARENA, place // view.dtype.itemsize + view.offset, view.strides, view.dtype)
        buffer = Constant(self._builder.array(place, as_buffer)) if place.is_static else self._indices[place]
        return Strided(buffer, view.offset, view.strides, view.dtype)

    def region(self, view: View, width: Length) -> Region:
        buffer, offset, _, dtype = self.strided(view)
        return Region(buffer, offset, None if view.is_contiguous() else view.pitch(width), dtype)

    def dense(self, view: View) -> Region:
        buffer, offset, _, dtype = self.strided(view)
        return Region(buffer, offset, None, dtype)

    def in_bytes(self, view: View) -> Region:
        if isinstance(view.base, Value) and view.base.is_static:
            whole = Constant(self._builder.array(view.base, _as_bytes))
            return Region(whole, view.offset * view.dtype.itemsize, None, _BYTE)
        buffer, offset, _, dtype = self.strided(view)
        return Region(buffer, offset * dtype.itemsize, None, _BYTE)

    def _place(self, view: View) -> Length | Value:
        return self._places[view.base] if isinstance(view.base, Buffer) else view.base

    def alarm(self) -> Region:
        self.has_alarm = True
        return Region(ARENA + 1 + len(self.outside))

    def packed_by(self, weights: Value, use: Hashable, pack: Callable[[Array, str, Slabs], _Packed]) -> _Packed:
        def make() -> _Packed:
            packed = pack(array := static_value(weights), self._machine.instruction_set, self._machine.slabs)
            release(array)
            release_sources(weights, array)
            return packed

        return self._builder.derive(weights, use, make)

    def packed(self, filter: Filter) -> PackedFilter:
        machine = self._machine

        def pack() -> PackedFilter:
            # A folded batch norm is applied on the way, so that no scaled copy of the weights is ever made.
            unscaled, scale = without_scale(filter.weights)
            weights = filter.arrange(static_value(unscaled))
            packed = pack_filter(
                weights,
                filter.groups,
                machine.instruction_set,
                scale=None if scale is None else static_value(scale).reshape(-1),
                tile=filter.tile,
                threads=machine.threads,
                slabs=machine.slabs,
            )
            release(weights)
            release_sources(unscaled, weights)
            return packed

        return self._builder.derive(filter.weights, filter[1:], pack)
