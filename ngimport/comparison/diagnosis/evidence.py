"""What a diagnosis has to go on, and the standard of proof that all of them meet."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from ngcore.ir.axes import Role
from ngcore.support.dtypes import Array
from ngimport.comparison.tolerances import DOUBLE, Tolerance

Index: TypeAlias = tuple[Array, ...]

# A guess is tried on this many elements before it is tried on all.
_PROBES = 256
# A cause must account for this much of the largest error.
_EXPLAINED = 0.9
# What four distinct values carry. Less than that lines up by chance too often.
_ENOUGH_BITS = 8


@dataclass(frozen=True)
class Diagnosis:
    """A simple cause that accounts for a whole mismatch. docs/reports.md lists the kinds."""

    kind: str
    message: str

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Context:
    """What is known about a tensor beside its values. Any of it may be left out."""

    roles: tuple[Role, ...] = ()
    # What the operator that made it read, which shows whether two choices of index were tied.
    operands: Sequence[Array] = ()
    # The name of a random node that it depends on.
    random: str | None = None
    # That of the narrowest floats that it was computed in, whose accuracy it has whatever its own dtype.
    precision: Tolerance = DOUBLE
    # Measures, for each element, the error that rounding can account for.
    noise: Callable[[], Array | None] | None = None
    # Finds a sort or a suppression behind it that met equal scores: its name, and the most that were equal.
    ties: Callable[[], tuple[str, int] | None] | None = None


@dataclass(frozen=True)
class Mismatch:
    """Two real tensors that do not match. Their shapes may differ."""

    got: Array  # both in float64
    want: Array
    # The expected elements that a cause has to explain: those out of tolerance, or all if the shapes differ.
    wrong: Array
    # What rounding may leave over once a cause is undone; None for integers, which leave nothing.
    noise: Tolerance | None
    # The dtype's default for values up to 1, which says how precise the arithmetic was.
    precision: Tolerance | None
    context: Context

    def axes_with(self, *roles: Role) -> list[int]:
        return [axis for axis, role in enumerate(self.context.roles) if role in roles]

    def axis_name(self, axis: int) -> str:
        return axis_name(axis, self.context.roles)

    def wrong_along(self, axis: int) -> Array:
        """Which indices of this axis have a wrong element."""
        return np.asarray(self.wrong.any(tuple(other for other in range(self.wrong.ndim) if other != axis)))

    @cached_property
    def probes(self) -> Index:
        """Some of the wrong elements. Where all count as wrong, a background such as 0 would prove nothing."""
        telling = self.wrong if self.got.shape == self.want.shape else self.want != _commonest(self.want)
        return np.unravel_index(sample(np.flatnonzero(telling)), self.want.shape)

    @cached_property
    def _residue(self) -> float:
        if self.got.shape != self.want.shape:
            return np.inf
        error = np.abs(self.got - self.want)
        return (1 - _EXPLAINED) * float(error.max(initial=0, where=np.isfinite(error))) or np.inf

    def agree(self, ours: Array, theirs: Array) -> bool:
        """Whether only rounding is left between these, and far less than there was to explain."""
        bound = np.minimum(self.noise.atol + self.noise.rtol * np.abs(theirs), self._residue) if self.noise else 0.0
        apart = ~(np.abs(ours - theirs) <= np.where(np.isfinite(theirs), bound, 0))
        return bool(np.array_equal(ours[apart], theirs[apart], equal_nan=True))

    def is_undone_by(self, view: Array) -> bool:
        """Whether this view of our values, read in order, is the expected tensor."""
        places = np.unravel_index(np.ravel_multi_index(self.probes, self.want.shape), view.shape)
        return self.agree(view[places], self.want[self.probes]) and self.agree(view.reshape(self.want.shape), self.want)

    def levels(self, values: Array) -> Array:
        """The values, with those made equal that only rounding tells apart."""
        return np.round(values / min(self.noise.atol, self._residue)) if self.noise else values

    def is_telling(self, values: Array) -> bool:
        """Whether these values are many and varied enough that no pattern in them is an accident."""
        _, counts = np.unique(self.levels(values), return_counts=True)
        return bool(-(counts * np.log2(counts / values.size)).sum() >= _ENOUGH_BITS)

    def has_substance(self, region: Array) -> bool:
        """Whether a match in this region means something, as one between zeros does not."""
        values = sample(region, 16 * _PROBES)
        return self.is_telling(values[values != _commonest(values)])


def axis_name(axis: int, roles: tuple[Role, ...]) -> str:
    role = roles[axis] if roles else Role.NONE
    return f"axis {axis}" if role is Role.NONE else f"axis {axis} ({role.name.lower()})"


def sample(values: Array, count: int = _PROBES) -> Array:
    """Up to `count` elements, the same ones on every run. A regular stride could keep to one channel."""
    if values.size <= count:
        return values.ravel()
    places = np.sort(np.random.default_rng(0).choice(values.size, count, replace=False))
    return values[np.unravel_index(places, values.shape)]


def _commonest(values: Array) -> float:
    distinct, counts = np.unique(sample(values), return_counts=True)
    return float(distinct[counts.argmax()]) if distinct.size else 0.0
