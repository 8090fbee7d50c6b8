"""Small pictures of where two tensors differ, kept so that the tensors need not be."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ngcore.ir.axes import SPATIAL_ROLES, Role
from ngcore.support.dtypes import Array
from ngimport.comparison.diagnosis.evidence import axis_name

_MOST_CELLS = 32
_MOST_DECADES = 12


@dataclass(frozen=True)
class Bin:
    label: str
    within: int
    beyond: int  # how many of its errors are out of tolerance


@dataclass(frozen=True)
class HeatMap:
    """The largest error out of tolerance in each block of two axes, over all the other axes."""

    axes: tuple[str, ...]  # down and across; a tensor with one long axis has only the latter
    lengths: tuple[int, ...]
    cells: tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Sketch:
    histogram: tuple[Bin, ...]
    heat_maps: tuple[HeatMap, ...]


def sketch(error: Array, wrong: Array, roles: tuple[Role, ...]) -> Sketch:
    beyond = np.where(wrong, error, 0)
    return Sketch(
        _histogram(error.ravel(), wrong.ravel()), tuple(_heat_map(beyond, x, roles) for x in _views(error, roles))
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


def _views(error: Array, roles: tuple[Role, ...]) -> list[tuple[int, ...]]:
    """The image plane, or else the last two long axes; then the longest other axis, such as channels, across it."""
    long = [axis for axis, length in enumerate(error.shape) if length > 1] or [error.ndim - 1]
    spatial = [axis for axis in long if roles and roles[axis] in SPATIAL_ROLES]
    plane = tuple((spatial if len(spatial) > 1 else long)[-2:])
    others = [axis for axis in long if axis not in plane]
    return [plane, (plane[0], max(others, key=error.shape.__getitem__))] if others else [plane]


def _heat_map(error: Array, axes: tuple[int, ...], roles: tuple[Role, ...]) -> HeatMap:
    lengths = tuple(error.shape[axis] for axis in axes)
    cells = error.max(tuple(axis for axis in range(error.ndim) if axis not in axes))
    cells = np.atleast_2d(cells if list(axes) == sorted(axes) else cells.T)
    for axis, length in enumerate(cells.shape):
        cells = np.maximum.reduceat(cells, np.arange(0, length, math.ceil(length / _MOST_CELLS)), axis)
    return HeatMap(tuple(axis_name(axis, roles) for axis in axes), lengths, tuple(map(tuple, cells.tolist())))
