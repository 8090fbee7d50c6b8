"""Kernel calls as the schedule holds them: with views for operands, before those have places in the arena."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, Protocol, TypeVar

from ngcore.ir.graph import Value
from ngcore.ir.lengths import Length
from ngcore.kernels import Convolution, PackedFilter, Pooling, Program, Region, Slabs, Strided
from ngcore.runtime.native.views import View
from ngcore.runtime.plan import Task
from ngcore.support.dtypes import Array
from ngcore.support.records import record

_Packed = TypeVar("_Packed")


class Filter(NamedTuple):
    """Weights, and how a kernel takes them."""

    weights: Value
    # To [out, *size, in // groups].
    arrange: Callable[[Array], Array]
    groups: int
    tile: int


class Assembler(Protocol):
    """What a call needs in order to add itself to a program."""

    @property
    def program(self) -> Program: ...

    def region(self, view: View, width: Length) -> Region: ...

    def dense(self, view: View) -> Region: ...

    def in_bytes(self, view: View) -> Region:
        """A dense view's bytes. Weights can then stay where they are mapped, at whatever address."""

    def strided(self, view: View) -> Strided: ...

    def packed(self, filter: Filter) -> PackedFilter: ...

    def packed_by(self, weights: Value, use: Hashable, pack: Callable[[Array, str, Slabs], _Packed]) -> _Packed:
        """What `pack` makes of static weights for an instruction set. `use` tells all else that it depends on."""

    def alarm(self) -> Region: ...


class Stage(NamedTuple):
    """A convolution or a pool on 2-D images, which may run strip by strip with its neighbours."""

    build: Callable[[Assembler], Convolution | Pooling]
    weights: int


@record
class KernelCall:
    """One kernel step."""

    task: Task
    origin: object
    reads: Sequence[View]
    writes: Sequence[View]
    emit: Callable[[Assembler], None]
    # Among its reads: what it adds to its result. The two may share their memory.
    residual: View | None = None
    stage: Stage | None = None


class Exposure(NamedTuple):
    """Shows a contiguous part of the arena to NumPy, as the array of `value`."""

    value: Value
    view: View
