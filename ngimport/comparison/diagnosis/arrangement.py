"""The right values in the wrong places."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, permutations, product

import numpy as np

from ngcore.ir.axes import SPATIAL_ROLES, Role
from ngcore.support.dtypes import Ints
from ngimport.comparison.diagnosis.evidence import Diagnosis, Mismatch, sample

# Bounds on the searches, which grow exponentially with the number of axes.
_MOST_AXES = 6
_MOST_MOVED_AXES = 3
_MOST_EXTRA_CELLS = 6


def reshaped(mismatch: Mismatch) -> Iterator[Diagnosis]:
    if mismatch.got.size == mismatch.want.size and _can_tell_places(mismatch) and mismatch.is_undone_by(mismatch.got):
        yield Diagnosis("reshaped", "only the shape differs: the values are the same, and in the same order")


def permuted(mismatch: Mismatch) -> Iterator[Diagnosis]:
    got, want = mismatch.got, mismatch.want
    if got.size != want.size or not _can_tell_places(mismatch):
        return
    for order in _orders(got.shape, want.shape):
        if mismatch.is_undone_by(got.transpose(order)):
            yield Diagnosis("permuted", f"permuted axes: ngimport's values match after transposing by {list(order)}")


def reshaped_for_transposed(mismatch: Mismatch) -> Iterator[Diagnosis]:
    """One side took channels-last data for channels-first or the reverse, as when a feature map is flattened."""
    got = mismatch.got
    if got.shape != mismatch.want.shape or not _can_tell_places(mismatch):
        return
    shapes = [got.shape, *(operand.shape for operand in mismatch.context.operands if operand.size == got.size)]
    for first, *rest in (shape for shape in shapes if len(shape) > 2):
        last, between = len(rest), range(2, len(rest) + 1)
        to_last, to_first = (0, *between, 1), (0, last, *range(1, last))
        for shape, order in (
            ((first, *rest), to_last),
            ((first, *rest), to_first),
            ((first, *rest[1:], rest[0]), to_first),
            ((first, rest[-1], *rest[:-1]), to_last),
        ):
            if mismatch.is_undone_by(got.reshape(shape).transpose(order)):
                yield Diagnosis(
                    "permuted",
                    f"permuted axes: ngimport's values match when read as {list(shape)}, "
                    f"transposed by {list(order)} and reshaped back",
                )
                return


def reversed_axes(mismatch: Mismatch) -> Iterator[Diagnosis]:
    if not _can_tell_places(mismatch):
        return
    long = _long_axes(mismatch.got.shape)
    for count in range(1, _MOST_MOVED_AXES + 1):
        if found := [axes for axes in combinations(long, count) if mismatch.is_undone_by(np.flip(mismatch.got, axes))]:
            yield from (Diagnosis("reversed", _describe_reversal(mismatch, axes)) for axes in found)
            return


def _describe_reversal(mismatch: Mismatch, axes: Ints) -> str:
    fact = f"ngimport's values match when {' and '.join(map(mismatch.axis_name, axes))}"
    fact += " are reversed" if len(axes) > 1 else " is reversed"
    if list(axes) == mismatch.axes_with(Role.CHANNEL):
        return f"reversed channels: {fact}{', as between RGB and BGR' if mismatch.got.shape[axes[0]] == 3 else ''}"
    could_be_channels = axes in ((1,), (mismatch.got.ndim - 1,)) and not mismatch.axes_with(Role.CHANNEL)
    return f"reversed order: {fact}" + " (reversed channels, if that axis holds them)" * could_be_channels


def shifted(mismatch: Mismatch) -> Iterator[Diagnosis]:
    """By one cell along as few axes as will do. The cells that a shift uncovers are not judged."""
    shape = mismatch.got.shape
    long = [axis for axis in _long_axes(shape) if shape[axis] > 2]
    for count in range(1, _MOST_MOVED_AXES + 1):
        moves = (
            dict(zip(axes, steps, strict=True))
            for axes in combinations(long, count)
            for steps in product((1, -1), repeat=count)
        )
        if found := [move for move in moves if _is_shifted_by(mismatch, move)]:
            yield from (Diagnosis("shifted", _describe_shift(mismatch, move)) for move in found)
            return


def _is_shifted_by(mismatch: Mismatch, move: dict[int, int]) -> bool:
    got, want = mismatch.got, mismatch.want
    steps = [move.get(axis, 0) for axis in range(got.ndim)]
    theirs = np.array(mismatch.probes)
    ours = theirs + np.array(steps)[:, None]
    inside = ((ours >= 0) & (ours < np.array(got.shape)[:, None])).all(0)
    expected = want[*theirs[:, inside]]
    if not (mismatch.agree(got[*ours[:, inside]], expected) and mismatch.is_telling(expected)):
        return False
    overlap = {1: slice(1, None), 0: slice(None), -1: slice(-1)}
    return mismatch.agree(got[*(overlap[step] for step in steps)], want[*(overlap[-step] for step in steps)])


def _describe_shift(mismatch: Mismatch, move: dict[int, int]) -> str:
    ways = (f"{'later' if step > 0 else 'earlier'} along {mismatch.axis_name(axis)}" for axis, step in move.items())
    advice = "; check the padding" * (move.keys() <= {*mismatch.axes_with(*SPATIAL_ROLES)})
    return f"shifted by one element: ngimport's values come one {' and one '.join(ways)}{advice}"


def cropped(mismatch: Mismatch) -> Iterator[Diagnosis]:
    """One tensor is the other with a few more cells around it."""
    got, want = mismatch.got, mismatch.want
    if got.ndim != want.ndim:
        return
    large, small, owner = (got, want, "ngimport's") if got.size > want.size else (want, got, "the expected")
    extras = [more - fewer for more, fewer in zip(large.shape, small.shape, strict=True)]
    is_near = all(0 <= extra <= _MOST_EXTRA_CELLS for extra in extras) and np.count_nonzero(extras) <= _MOST_MOVED_AXES
    if not (is_near and mismatch.has_substance(small)):
        return
    probes = np.unravel_index(sample(np.arange(small.size)), small.shape)
    for starts in product(*(range(extra + 1) for extra in extras)):
        window = large[*(slice(start, start + length) for start, length in zip(starts, small.shape, strict=True))]
        if mismatch.agree(window[probes], small[probes]) and mismatch.agree(window, small):
            sides = ", ".join(
                f"{start} before and {extra - start} after on {mismatch.axis_name(axis)}"
                for axis, (start, extra) in enumerate(zip(starts, extras, strict=True))
                if extra
            )
            yield Diagnosis(
                "border", f"{owner} tensor has extra elements at the border ({sides}), and the rest matches"
            )


def _can_tell_places(mismatch: Mismatch) -> bool:
    return mismatch.is_telling(mismatch.want[mismatch.probes])


def _long_axes(shape: Ints) -> list[int]:
    long = [axis for axis, length in enumerate(shape) if length > 1]
    return long if len(long) <= _MOST_AXES else []


def _orders(shape: Ints, target: Ints) -> Iterator[Ints]:
    """The transpositions from one shape to the other that move values. Axes of length 1 keep their order."""
    if len(shape) != len(target):
        return
    long = _long_axes(shape)
    for moved in permutations(long):
        if list(moved) != long and [shape[axis] for axis in moved] == [length for length in target if length > 1]:
            others, units = iter(moved), (axis for axis in range(len(shape)) if axis not in long)
            yield tuple(next(others if length > 1 else units) for length in target)
