"""From calls to a program, once the buffers have their places."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ngcore.ir.graph import Value, originating, static_value
from ngcore.kernels import Constant, PackedFilter, Program, Region, Slabs, Strided, pack_filter
from ngcore.passes.weight_folding import without_scale
from ngcore.runtime.native.kernel_calls import Filter, KernelCall
from ngcore.runtime.native.views import Buffer, View
from ngcore.runtime.plan import PlanBuilder, release_sources
from ngcore.support.dtypes import FLOAT32, Array
from ngcore.support.errors import Error
from ngcore.support.mapped_files import copied, release

ARENA = 0


@dataclass(frozen=True)
class Machine:
    """What all of a backend's programs have in common."""

    instruction_set: str
    threads: int
    slabs: Slabs = field(default_factory=Slabs)


def as_buffer(array: Array) -> Array:
    """As the kernels take it. A mask's truth becomes 1 and 0."""
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned and array.dtype == FLOAT32 else copied(array, FLOAT32)


class ProgramAssembler:
    """The program's buffers are the arena, then the arrays of `outside`, then the alarm if it `has_alarm`."""

    def __init__(
        self, machine: Machine, builder: PlanBuilder, offsets: Mapping[Buffer, int], calls: Iterable[KernelCall]
    ) -> None:
        self._machine, self._builder, self._offsets = machine, builder, offsets
        calls = list(calls)
        bases = dict.fromkeys(view.base for call in calls for view in (*call.reads, *call.writes))
        self.outside = [base for base in bases if isinstance(base, Value) and not base.is_static]
        self._indices = {value: index for index, value in enumerate(self.outside, start=ARENA + 1)}
        self.has_alarm = False
        self.program = Program(machine.instruction_set, machine.threads)
        for call in calls:
            with originating(call.origin):
                try:
                    call.emit(self)
                except (ValueError, MemoryError) as error:
                    # The type rules have passed, so what a kernel can still refuse is sheer size.
                    raise Error(f"its operands are too large for the native kernels: {error}") from error

    def strided(self, view: View) -> Strided:
        base = view.base
        if isinstance(base, Buffer):
            return Strided(ARENA, self._offsets[base] + view.offset, view.strides)
        buffer = Constant(self._builder.array(base, as_buffer)) if base.is_static else self._indices[base]
        return Strided(buffer, view.offset, view.strides)

    def region(self, view: View, width: int) -> Region:
        buffer, offset, _ = self.strided(view)
        return Region(buffer, offset, view.pitch(width))

    def alarm(self) -> Region:
        self.has_alarm = True
        return Region(ARENA + 1 + len(self.outside))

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
