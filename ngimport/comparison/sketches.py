"""Small pictures of where two tensors differ, kept so that the tensors need not be."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ngcore.ir.axes import SPATIAL_ROLES, Role
from ngcore.support.dtypes import Array
from ngimport.comparison.diagnosis.evidence import axis_name

_MOST_CELLS, _MOST_ACROSS = 2048, 64
_MOST_DECADES = 12
# Errors vary along an axis if their means differ by this share, and by so many deviations more than chance explains.
_EVEN, _DEVIATIONS = 0.01, 4


@dataclass(frozen=True)
class Bin:
    label: str
    within: int
    beyond: int  # how many of its errors are out of tolerance


@dataclass(frozen=True)
class HeatMap:
    """The errors that are out of tolerance on two axes, averaged over the other axes; in each block, the largest."""

    axes: tuple[str, ...]  # down and across; a tensor with one long axis has only the latter
    lengths: tuple[int, ...]
    cells: tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Variation:
    """The axis along which the error varies most, and the index there at which its mean is largest."""

    axis: str
    peak: int


@dataclass(frozen=True)
class Sketch:
    histogram: tuple[Bin, ...]
    # The first has the axis of `variation`.
    heat_maps: tuple[HeatMap, ...]
    # None if the error is spread evenly.
    variation: Variation | None


def sketch(error: Array, wrong: Array, roles: tuple[Role, ...]) -> Sketch:
    beyond = np.where(wrong, error, 0)
    # Scaled, so that no square overflows. NaN and infinity count as much as the largest finite error.
    finite = np.isfinite(beyond)
    scaled = np.where(finite, beyond / (beyond.max(initial=0, where=finite) or 1), 1)
    long = [axis for axis, length in enumerate(error.shape) if length > 1] or [error.ndim - 1]
    means = {axis: scaled.mean(_others(error, [axis])) for axis in long}
    shares = {axis: _explained(scaled, means[axis]) for axis in long}
    # Where nothing stands out, the last axes lead.
    ranked = sorted(long, key=lambda axis: (shares[axis], axis), reverse=True)
    first = ranked[0]
    return Sketch(
        _histogram(error.ravel(), wrong.ravel()),
        tuple(_heat_map(beyond, axes, roles) for axes in _views(ranked, shares, roles)),
        Variation(axis_name(first, roles), int(means[first].argmax())) if shares[first] else None,
    )


def _histogram(error: Array, wrong: Array) -> tuple[Bin, ...]:
    """Absolute errors by power of ten, between a bin for exact values and one for NaN and infinity."""

    def counted(label: str, members: Array) -> Bin:
        beyond = int(np.count_nonzero(members & wrong))
        return Bin(label, int(np.count_nonzero(members)) - beyond, beyond)

    infinite = np.isinf(error)
    graded = (error > 0) & ~infinite
    bins = [counted("0", error == 0)]
    if graded.any():
        decades = np.floor(np.log10(error[graded])).astype(np.int16)
        least, most = int(decades.min()), int(decades.max())
        first = max(least, most - _MOST_DECADES + 1)
        places = np.maximum(decades - first, 0) * 2 + wrong[graded]
        counts = np.bincount(places, minlength=2 * (most - first + 1)).reshape(-1, 2).tolist()
        labels = [f"1e{decade}" for decade in range(first, most + 1)]
        if least < first:
            labels[0] = f"<1e{first + 1}"
        bins += [Bin(label, *count) for label, count in zip(labels, counts, strict=True)]
    return (*bins, counted("NaN/inf", infinite)) if infinite.any() else tuple(bins)


def _others(array: Array, axes: Sequence[int]) -> tuple[int, ...]:
    return tuple(axis for axis in range(array.ndim) if axis not in axes)


def _explained(errors: Array, means: Array) -> float:
    """The share of the errors' variance that lies between their means along one axis; 0 if that may be chance."""
    total, between = float(errors.var()), float(means.var())
    if math.sqrt(between) <= _EVEN * float(means.mean()):
        return 0
    if means.size == errors.size:
        return 1
    # This much would lie there if the errors were shuffled.
    chance = (total - between) * (means.size - 1) / (errors.size - means.size)
    stands_out = between > chance * (1 + _DEVIATIONS * math.sqrt(2 / (means.size - 1)))
    return (between - chance) / total if stands_out else 0


def _views(ranked: list[int], shares: Mapping[int, float], roles: tuple[Role, ...]) -> list[tuple[int, ...]]:
    """The first axis runs across and the second down. An image is upright, and is shown if the error varies in it."""
    plane = tuple(sorted(axis for axis in ranked if roles and roles[axis] in SPATIAL_ROLES))[-2:]
    best = tuple(ranked[1::-1])
    if len(plane) == 2 and set(best) == set(plane):
        return [plane]
    return [best, plane] if len(plane) == 2 and any(shares[axis] for axis in plane) else [best]


def _heat_map(error: Array, axes: tuple[int, ...], roles: tuple[Role, ...]) -> HeatMap:
    lengths = tuple(error.shape[axis] for axis in axes)
    # Divided first, so that the sum cannot overflow.
    cells = (error / (error.size / math.prod(lengths))).sum(_others(error, axes))
    cells = np.atleast_2d(cells if list(axes) == sorted(axes) else cells.T)
    across = min(cells.shape[1], _MOST_ACROSS)
    for axis, most in enumerate((min(_MOST_ACROSS, _MOST_CELLS // across), across)):
        length = cells.shape[axis]
        cells = np.maximum.reduceat(cells, np.arange(min(most, length)) * length // min(most, length), axis)
    return HeatMap(tuple(axis_name(axis, roles) for axis in axes), lengths, tuple(map(tuple, cells.tolist())))
