"""Finding one tensor's values in another that holds them in some other order."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, permutations
from operator import mul

import numpy as np

from ngcore.support.dtypes import Array, Ints

_PROBES = 512
_MOST_AXES = 6
# Anything larger is a mask, which must not hide the errors beside it.
_LARGEST = 1e8


@dataclass(frozen=True)
class Arrangement:
    """The other model's tensor is the reference's, reshaped to `split`, transposed by `order` and reshaped again."""

    shape: Ints
    split: Ints
    order: Ints
    other_shape: Ints

    def to_other(self, array: Array) -> Array:
        return array.reshape(self.split).transpose(self.order).reshape(self.other_shape)

    def to_reference(self, array: Array) -> Array:
        moved = [self.split[axis] for axis in self.order]
        return array.reshape(moved).transpose(np.argsort(self.order)).reshape(self.shape)

    def places(self, other_places: Array) -> Array:
        """From flat indices in the other's tensor to those in the reference's."""
        if not self.split:
            return other_places
        indices = np.unravel_index(other_places, [self.split[axis] for axis in self.order])
        return np.asarray(np.ravel_multi_index([indices[i] for i in np.argsort(self.order)], self.split))


@lru_cache(1024)
def arrangements(shape: Ints, other_shape: Ints) -> list[Arrangement]:
    """Those that transpose the axes of either tensor, and merge or split neighbours. The plainest comes first."""
    ours, theirs = ([length for length in each if length != 1] for each in (shape, other_shape))
    found = [Arrangement(shape, tuple(ours), order, other_shape) for order in _orders(ours, theirs)]
    if sorted(ours) != sorted(theirs):
        for order in _orders(theirs, ours)[1:]:
            split, back = tuple(theirs[axis] for axis in order), tuple(map(int, np.argsort(order)))
            found.append(Arrangement(shape, split, back, other_shape))
    return sorted(found, key=lambda each: [each.split[axis] for axis in each.order] != theirs)


def _orders(lengths: list[int], target: list[int]) -> list[Ints]:
    """The order as it is, and those after which merging neighbours gives the target."""
    same, *others = permutations(range(len(lengths))) if len(lengths) <= _MOST_AXES else [tuple(range(len(lengths)))]
    ends = {*accumulate(target, mul)}
    return [same, *(order for order in others if ends <= {*accumulate((lengths[axis] for axis in order), mul)})]


def tamed(array: Array) -> Array:
    wide = array.astype(np.float64)
    return np.where(np.abs(wide) < _LARGEST, wide, 0)


def distance(got: Array, want: Array) -> float:
    """The size of the error over that of the larger tensor: 0 for equal ones, and about 1.4 for unrelated ones."""
    got, want = tamed(got).ravel(), tamed(want).ravel()
    error = got - want
    return math.sqrt(float(error @ error) / (max(float(got @ got), float(want @ want)) or 1))


class Probe:
    """Some of a tensor's elements, by which it is recognised."""

    def __init__(self, array: Array, bounds: tuple[float, float] | None = None) -> None:
        """It could not have held values beyond the `bounds`."""
        self.shape, self._bounds = array.shape, bounds
        self._places = np.arange(array.size) if array.size <= _PROBES else _drawn(array)
        self._values = tamed(array.flat[self._places])
        self._theirs: dict[Ints, Array] = {}

    @property
    def is_blank(self) -> bool:
        """Any two tensors of zeros or of ones are alike."""
        return any((self._values == level).all() for level in (0, 1))

    def distances(self, reference: Array) -> Array:
        """For each of the `arrangements`."""
        if reference.shape not in self._theirs:
            each = arrangements(reference.shape, self.shape)
            self._theirs[reference.shape] = np.stack([one.places(self._places) for one in each])
        theirs = tamed(reference.flat[self._theirs[reference.shape]])
        if self._bounds is None:
            return self._from(theirs)
        # A layer and the ReLU after it are alike within the bounds, and the one that needs no clipping is meant.
        return np.asarray(self._from(np.clip(theirs, *self._bounds)) + 0.02 * self._from(theirs))

    def nearest(self, reference: Array) -> tuple[float, Arrangement]:
        found = self.distances(reference)
        return float(found.min()), arrangements(reference.shape, self.shape)[int(found.argmin())]

    def _from(self, theirs: Array) -> Array:
        sizes = np.maximum(np.linalg.norm(theirs, axis=1), np.linalg.norm(self._values))
        return np.asarray(np.linalg.norm(theirs - self._values, axis=1) / np.where(sizes > 0, sizes, 1))


def _drawn(array: Array) -> Array:
    """A tensor of nearly all zeros is known by the rest."""
    generator = np.random.default_rng(0)
    places = generator.integers(0, array.size, _PROBES)
    if np.count_nonzero(array.flat[places]) < _PROBES // 8 and (filled := np.flatnonzero(array)).size:
        places[::2] = generator.choice(filled, _PROBES // 2)
    return places
