"""Causes that lie in the arithmetic itself: NaN, ties, chance and rounding."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ngcore.support.dtypes import Array, as_dtype, is_float, is_integer
from ngimport.comparison.diagnosis.evidence import Diagnosis, Mismatch, sample
from ngimport.comparison.tolerances import DOUBLE, SINGLE, Tolerance, default_tolerance

_NARROW_FLOATS = ("float32", "float16", "bfloat16")
# This share of the default rtol is a few units in float32's last place, which any one operation may lose.
_LAST_DIGITS = 0.01
# Errors larger than that are noise only if they touch many values, and lean neither way.
_LEAST_NOISY_VALUES = 16
_LEAST_NOISY_SHARE = 0.1
_MOST_LEAN = 0.6
# A tie at the last place that is kept lets other rows in, so not all that differ need have moved.
_LEAST_MOVED = 0.5
_MOST_PROPOSALS, _TRIED_ROWS = 100_000, 64


def non_finite(mismatch: Mismatch) -> Iterator[Diagnosis]:
    got, want = mismatch.got, mismatch.want
    odd = mismatch.wrong & ~(np.isfinite(got) & np.isfinite(want))
    if not odd.any():
        return
    first = np.unravel_index(odd.argmax(), odd.shape)
    ours, theirs = (f"{x[first]:.6g}".replace("nan", "NaN").replace("inf", "infinity") for x in (got, want))
    fact = f"the first is at {list(map(int, first))}, where ngimport has {ours} and {theirs} is expected"
    count, others = np.count_nonzero(odd), np.count_nonzero(mismatch.wrong & ~odd)
    rest = f"; finite values differ in {others} more" if others else ""
    yield Diagnosis("non_finite", f"NaN or infinity on one side, in {count} of {odd.size} places: {fact}{rest}")


def random(mismatch: Mismatch) -> Iterator[Diagnosis]:
    if (name := mismatch.context.random) is not None:
        yield Diagnosis("random", f"it depends on the random operator {name!r}, and each side draws its own numbers")


def tie(mismatch: Mismatch) -> Iterator[Diagnosis]:
    """Both sides hold indices of an operand's largest or smallest values, and those values are the same."""
    for scores in mismatch.context.operands:
        is_real = is_float(scores.dtype) or is_integer(scores.dtype)
        if is_real and any(_is_tie_along(mismatch, scores, axis) for axis in range(scores.ndim)):
            yield Diagnosis("tie", "a tie in argmax or top-k: wherever the indices differ, the values there are equal")
            return


def _is_tie_along(mismatch: Mismatch, scores: Array, axis: int) -> bool:
    shape, others = mismatch.got.shape, scores.shape[:axis] + scores.shape[axis + 1 :]
    is_top_k = len(shape) == scores.ndim and shape[:axis] + shape[axis + 1 :] == others
    if not (is_top_k or shape == (others or (1,))):
        return False
    # One row for each choice on which the sides differ.
    kept = (*scores.shape[:axis], -1, *scores.shape[axis + 1 :])
    rows = mismatch.wrong.reshape(kept).any(axis)
    ours, theirs = (np.moveaxis(x.reshape(kept), axis, -1)[rows] for x in (mismatch.got, mismatch.want))
    if not all(_are_indices(x, scores.shape[axis]) for x in (ours, theirs)):
        return False
    values = np.moveaxis(scores, axis, -1)[rows].astype(np.float64)
    chosen, expected = (np.take_along_axis(values, x.astype(np.intp), -1) for x in (ours, theirs))
    ranked, count = np.sort(values), ours.shape[-1]

    def same(a: Array, b: Array) -> bool:
        return np.allclose(a, b, rtol=default_tolerance(scores.dtype).rtol if is_float(scores.dtype) else 0, atol=0)

    return same(chosen, expected) and any(same(np.sort(chosen), x) for x in (ranked[:, :count], ranked[:, -count:]))


def _are_indices(rows: Array, length: int) -> bool:
    """Whether each row picks distinct places along an axis of this length."""
    return bool(rows.min() >= 0 and rows.max() < length and not (rows % 1).any() and np.diff(np.sort(rows)).all())


def reordered_by_ties(mismatch: Mismatch) -> Iterator[Diagnosis]:
    """Most of the rows that differ are the other side's, no further away than equal scores can put them."""
    if mismatch.context.ties is None:
        return
    for axis, length in enumerate(mismatch.got.shape):
        wrong = np.flatnonzero(mismatch.wrong_along(axis))
        if len(wrong) < 2 or length > _MOST_PROPOSALS:
            continue
        if (ties := mismatch.context.ties()) is None:
            return
        ours, theirs = (np.moveaxis(x, axis, 0).reshape(length, -1) for x in (mismatch.got, mismatch.want))
        name, reach = ties
        tried = sample(wrong, _TRIED_ROWS)
        near = ((row, wrong[np.abs(wrong - row) < reach]) for row in tried)
        moved = sum(_has_row(mismatch, theirs[rows], ours[row]) for row, rows in near)
        if moved >= max(2, _LEAST_MOVED * len(tried)):
            yield Diagnosis(
                "tie",
                f"ties: {name!r} ranks up to {reach} equal scores, which each side may put in another order; the "
                f"rows that differ along {mismatch.axis_name(axis)} are {'mostly ' * (moved < len(tried))}"
                "the same ones, reordered",
            )
            return


def _has_row(mismatch: Mismatch, rows: Array, row: Array) -> bool:
    head = slice(_TRIED_ROWS)
    return mismatch.agree(row, rows[np.abs(rows[:, head] - row[head]).sum(1).argmin()])


def narrowed(mismatch: Mismatch) -> Iterator[Diagnosis]:
    """One side holds the other's values, rounded to fewer bits."""
    got, want, probes = mismatch.got, mismatch.want, mismatch.probes
    if mismatch.precision is None or not mismatch.is_telling(want[probes]):
        return
    for dtype in map(as_dtype, _NARROW_FLOATS):
        for coarse, fine, owner in ((got, want, "ngimport's"), (want, got, "the expected")):
            if all(np.array_equal(fine[x].astype(dtype).astype(fine.dtype), coarse[x], True) for x in (probes, ...)):
                yield Diagnosis("rounding", f"rounding alone: {owner} values are the other side's, rounded to {dtype}")


def last_digits(mismatch: Mismatch) -> Iterator[Diagnosis]:
    """Errors so small that any pattern in them is rounding's own."""

    def test(error: Array, expected: Array, precision: Tolerance) -> bool:
        size = np.abs(expected)
        return bool((np.abs(error) <= _LAST_DIGITS * precision.rtol * (size + np.median(size))).all())

    return _rounding(mismatch, test)


def noise(mismatch: Mismatch) -> Iterator[Diagnosis]:
    """What long sums leave: larger errors, but in many values and without a direction."""

    def test(error: Array, expected: Array, precision: Tolerance) -> bool:
        size, spread = np.linalg.norm(expected), np.linalg.norm(error)
        # How much of the error an offset or a factor would account for.
        lean = max(abs(error.sum()) / np.sqrt(error.size), abs(error @ expected) / size) / spread
        return bool(
            error.size >= max(_LEAST_NOISY_VALUES, _LEAST_NOISY_SHARE * np.count_nonzero(mismatch.want))
            and spread <= 2 * precision.atol * size
            and lean <= _MOST_LEAN
            # Or else a few huge values would excuse errors in all the rest.
            and np.median(np.abs(error / expected)) <= precision.rtol
        )

    return _rounding(mismatch, test)


def _rounding(mismatch: Mismatch, test: Callable[[Array, Array, Tolerance], bool]) -> Iterator[Diagnosis]:
    if mismatch.precision is None:
        return
    inexact = (mismatch.got != mismatch.want) & np.isfinite(mismatch.want)
    expected = mismatch.want[inexact]
    error = mismatch.got[inexact] - expected
    # Frameworks compute some float64 operators in float32.
    coarser = {SINGLE: ", which is float32's accuracy in a float64 tensor"} if mismatch.precision == DOUBLE else {}
    for precision, remark in {mismatch.precision: "", **coarser}.items():
        if np.abs(error).max() <= precision.rtol * np.abs(expected).max() and test(error, expected, precision):
            share = np.linalg.norm(error) / np.linalg.norm(expected)
            yield Diagnosis("rounding", f"rounding noise alone: the errors are about {share:.0e} of the values{remark}")
            return
