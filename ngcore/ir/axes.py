"""Axes, and the tensor types made of them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from functools import lru_cache, reduce
from typing import Any

from ngcore.ir.assumptions import are_sampled
from ngcore.ir.constraints import broadcast_length, may_broadcast
from ngcore.ir.lengths import Length, Symbol, symbols_in
from ngcore.support.dtypes import DType, Ints, short_name
from ngcore.support.errors import ShapeError, printable
from ngcore.support.limits import declared_bytes
from ngcore.support.records import value_record


class Role(Enum):
    """What an axis is for. The value is the name that such an axis gets by default."""

    NONE = ""
    BATCH = "N"
    SEQUENCE = "T"
    CHANNEL = "C"
    DEPTH = "D"
    HEIGHT = "H"
    WIDTH = "W"

    # An enumeration's own is written in Python.
    __hash__ = object.__hash__


_NO_ROLE = Role.NONE
SPATIAL_ROLES = (Role.DEPTH, Role.HEIGHT, Role.WIDTH)
# A longer expression would hide the rest of a shape.
_LONGEST_SHOWN = 48
# A model has few distinct lengths and shapes. Types that share their parts are also quick to compare.
_REMEMBERED = 4096


@dataclass(frozen=True, repr=False)
class Axis:
    name: str = ""
    role: Role = Role.NONE
    length: Length = field(default_factory=Symbol)

    def __post_init__(self) -> None:
        if isinstance(self.length, int) and self.length < 0:
            raise ShapeError(f"an axis cannot have length {self.length}")

    def resized(self, length: Length) -> Axis:
        return self if length is self.length else _shared_axis(self.name, self.role, length)

    def with_default_role(self, role: Role) -> Axis:
        """This axis, given `role` and that role's name where it has none of its own."""
        return self if self.role is not Role.NONE else _shared_axis(self.name or role.value, role, self.length)

    def __repr__(self) -> str:
        name, length = printable(self.name), str(self.length)
        # Nobody can tell two symbols without names apart.
        if len(length) > _LONGEST_SHOWN or length.count("?") > 1 or (name and isinstance(self.length, Symbol)):
            return name or "?"
        is_evident = not name or any(symbol.name == self.name for symbol in symbols_in(self.length))
        return length if is_evident else f"{name}={length}"


_shared_axis = lru_cache(_REMEMBERED, typed=True)(Axis)


def unnamed(lengths: Iterable[Length | None]) -> tuple[Axis, ...]:
    """Axes without names or roles; None is a free length."""
    return tuple([Axis() if length is None else _shared_axis("", _NO_ROLE, length) for length in lengths])


@value_record
class TensorType:
    dtype: DType
    axes: tuple[Axis, ...]
    shape: tuple[Length, ...] = field(init=False, compare=False)
    # The same, unless a length is symbolic.
    fixed_shape: Ints | None = field(init=False, compare=False)
    # What the limits are held against.
    least_bytes: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        new: Any = self  # whose fields the type checker lets nothing else set
        new.shape = new.fixed_shape = shape = tuple([axis.length for axis in self.axes])
        for length in shape:
            if not isinstance(length, int):
                new.fixed_shape = None
        new.least_bytes = declared_bytes(shape, self.dtype.itemsize)

    @property
    def is_settled(self) -> bool:
        """Whether the plan that is being made will know its lengths before it runs."""
        return self.fixed_shape is not None or are_sampled(self.shape)

    @property
    def least_size(self) -> int:
        return declared_bytes(self.shape, 1)

    def __repr__(self) -> str:
        return f"{short_name(self.dtype)}{list(self.axes)}"


@lru_cache(_REMEMBERED, typed=True)
def array_type(dtype: DType, shape: Ints) -> TensorType:
    return TensorType(dtype, unnamed(shape))


def differ(a: Length, b: Length) -> bool:
    """Whether two lengths are known to be unequal."""
    return a != b and isinstance(a, int) == isinstance(b, int) and isinstance(a - b, int)


def position(axis: int, rank: int) -> int:
    """Check an axis number, and count it from the front."""
    if not -rank <= axis < rank:
        raise ShapeError(f"axis {axis} is out of range for a tensor of rank {rank}")
    return int(axis) % rank


def positions(axes: int | Iterable[int] | None, rank: int) -> Ints:
    """`position` for several distinct axes; None means all of them."""
    if axes is None:
        return tuple(range(rank))
    found = tuple([position(axis, rank) for axis in (axes if isinstance(axes, Iterable) else [axes])])
    if len(set(found)) != len(found):
        raise ShapeError(f"the axes {list(found)} name one axis twice")
    return found


def _absorbs(axes: tuple[Axis, ...], others: tuple[Axis, ...]) -> bool:
    """Whether broadcasting with the `others`, which are as a rule those of a bias, changes nothing."""
    for own, other in zip(reversed(axes), reversed(others), strict=False):
        if not (other is own or (not other.name and other.length in (1, own.length))):
            return False
    return len(axes) >= len(others)


def broadcast_axes(*operands: tuple[Axis, ...]) -> tuple[Axis, ...]:
    """NumPy's broadcasting, keeping what names and roles the operands have."""
    first, *others = [axes for axes in operands if axes] or [()]
    if others.count(first) == len(others):
        return first
    if len(others) == 1 and _absorbs(first, others[0]):
        return first
    merged = []
    for back in range(max(map(len, operands), default=0), 0, -1):
        column = [axes[-back] for axes in operands if len(axes) >= back]
        long = [axis for axis in column if axis.length != 1] or column
        if len(long) == 1:
            merged.append(long[0])
            continue
        lengths = [axis.length for axis in long]
        length = reduce(broadcast_length, lengths)
        if not all(may_broadcast(own, length if isinstance(length, int) else lengths[0]) for own in lengths):
            raise ShapeError(f"the shapes {' and '.join(str(list(axes)) for axes in operands)} do not broadcast")
        label = next((axis for axis in long if axis.name), long[0])
        merged.append(label if label.length == length else label.resized(length))
    return tuple(merged)
