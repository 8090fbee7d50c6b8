"""Errors that keep to one part of a tensor."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ngcore.ir.axes import SPATIAL_ROLES
from ngimport.comparison.diagnosis.evidence import Diagnosis, Mismatch

_WIDEST_BORDER = 4
_MOST_INDICES = 4
# Errors scattered at random must be less likely than this to fall so neatly.
_CHANCE = 1e-4


def border(mismatch: Mismatch) -> Iterator[Diagnosis]:
    """Without roles, the image plane may be channels-first or channels-last, and two of its axes must show it."""
    rank = mismatch.got.ndim
    if spatial := mismatch.axes_with(*SPATIAL_ROLES):
        planes, least = [spatial], 1
    else:
        guesses = [range(2, rank), range(1, rank - 1)] if rank > 3 else [range(rank)[-2:], range(rank)[:2]]
        planes, least = [list(axes) for axes in dict.fromkeys(guesses)], 2
    found = (_wrong_edges(mismatch, plane) for plane in planes)
    for width, axes in (edges for edges in found if len(edges[1]) >= least):
        rim = f"{width} elements" if width > 1 else "element"
        where = f"the outer {rim} of {' and '.join(map(mismatch.axis_name, axes))}"
        yield Diagnosis("border", f"errors only at the border, in {where}, and the inside matches; check the padding")


def _wrong_edges(mismatch: Mismatch, plane: list[int]) -> tuple[int, list[int]]:
    """The width of a frame that holds every error, and the axes on which one of its sides is mostly wrong."""
    shape = mismatch.got.shape
    plane = [axis for axis in plane if shape[axis] > 2]
    others = tuple(axis for axis in range(len(shape)) if axis not in plane)
    # Padding touches every sample and channel. One wrong filter can show at the border alone, if its input does.
    if any(mismatch.wrong_along(axis).sum() < min(shape[axis], max(2, shape[axis] / 4)) for axis in others):
        return 0, []
    spots = np.asarray(mismatch.wrong.any(others, keepdims=True))
    for width in range(1, _WIDEST_BORDER + 1):
        inside = tuple(slice(width, -width) if axis in plane else slice(None) for axis in range(len(shape)))
        if not plane or any(shape[axis] <= 2 * width for axis in plane):
            break
        if spots[inside].any():
            continue
        if _is_no_accident(mismatch, 1 - spots[inside].size / spots.size) and mismatch.has_substance(
            mismatch.want[inside]
        ):
            return width, [axis for axis in plane if max(spots.take(end, axis).mean() for end in (0, -1)) > 0.5]
        break
    return 0, []


def confined(mismatch: Mismatch) -> Iterator[Diagnosis]:
    """What one wrong filter, row of weights or sample leaves."""
    places = []
    for axis, length in enumerate(mismatch.got.shape):
        along = mismatch.wrong_along(axis)
        wrong = np.flatnonzero(along)
        if (
            len(wrong) <= min(_MOST_INDICES, length // 2)
            and _is_no_accident(mismatch, len(wrong) / length, math.comb(length, len(wrong)))
            and mismatch.has_substance(mismatch.want.compress(~along, axis))
        ):
            indices = ", ".join(map(str, wrong))
            places.append(f"{'indices' if len(wrong) > 1 else 'index'} {indices} of {mismatch.axis_name(axis)}")
    if places:
        yield Diagnosis("confined", f"errors only at {' and '.join(places)}, and the rest matches")


def _is_no_accident(mismatch: Mismatch, share: float, choices: int = 1) -> bool:
    """Whether all the errors would seldom land, by chance, in any of `choices` parts of this size."""
    return choices * share ** int(np.count_nonzero(mismatch.wrong)) < _CHANCE
