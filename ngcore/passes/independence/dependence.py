"""How a value depends on the items of a batch."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple, TypeAlias

import numpy as np

from ngcore.ir.graph import Value, static_value
from ngcore.support.dtypes import Array


class ItemAxis(NamedTuple):
    """The axis that has the items: each has `run` cells in a row, and after the last the first may come again."""

    axis: int
    run: int = 1

    def split(self, array: Array, count: int) -> Array:
        """With a new first axis for the items, each in the shape that it has alone."""
        before, length, after = array.shape[: self.axis], array.shape[self.axis], array.shape[self.axis + 1 :]
        apart = array.reshape(*before, length // (count * self.run), count, self.run, *after)
        return np.moveaxis(apart, self.axis + 1, 0).reshape(count, *before, length // count, *after)


class Whole(Enum):
    """A value that is not divided among the items."""

    SHARED = auto()  # the same for any batch
    COUNTED = auto()  # follows from how many items there are
    MIXED = auto()  # may depend on several items at once


# A list has that of its elements, and a tuple a list of its items' traces.
Dependence: TypeAlias = "ItemAxis | Whole | list[Tracked]"


class Tracked(NamedTuple):
    batch: Value
    alone: Value
    dependence: Dependence


def grown_axis(trace: Tracked, count: int) -> ItemAxis | None:
    """The one axis that is `count` times as long for the batch."""
    pairs = enumerate(zip(trace.batch.shape, trace.alone.shape, strict=False))
    grown = [(axis, n, one) for axis, (n, one) in pairs if isinstance(n, int) and isinstance(one, int) and n > one > 0]
    return ItemAxis(grown[0][0], grown[0][2]) if len(grown) == 1 and grown[0][1] == count * grown[0][2] else None


def is_alike_for_all(trace: Tracked, place: ItemAxis, count: int) -> bool:
    """Whether it is a constant that holds the same for each item as for one alone, as a state of zeros does."""
    length = trace.batch.shape[place.axis] if place.axis < trace.batch.rank else None
    if not (trace.batch.is_static and trace.alone.is_static and isinstance(length, int)) or length % (
        count * place.run
    ):
        return False
    parts = place.split(static_value(trace.batch), count)
    first = parts[0] if trace.alone is trace.batch else static_value(trace.alone)
    return first.shape == parts.shape[1:] and bool(((parts == first) | ((parts != parts) & (first != first))).all())
