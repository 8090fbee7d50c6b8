"""Values that are the expected ones times a factor, plus an offset, or both."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ngcore.ir.axes import Role
from ngcore.support.dtypes import Array
from ngimport.comparison.diagnosis.evidence import Diagnosis, Mismatch, sample

# A line can be drawn through any two points, so each fitted number must be borne out by this many wrong values.
_VALUES_PER_NUMBER = 3
_PROBES_PER_CHANNEL = 64


@dataclass(frozen=True)
class _Line:
    """ours = factor * theirs + offset, with a column of each for the rows of those."""

    factor: Array
    offset: Array


@dataclass(frozen=True)
class _Form:
    has_factor: bool
    has_offset: bool

    def fit(self, ours: Array, theirs: Array) -> _Line:
        """By least squares over each row's finite values."""
        finite = np.isfinite(ours) & np.isfinite(theirs)
        counts = np.maximum(finite.sum(1, keepdims=True), 1)

        def mean(values: Array) -> Array:
            return np.asarray(values.sum(1, where=finite, keepdims=True) / counts)

        factor = np.ones((len(ours), 1))
        if self.has_factor:
            centred = theirs - mean(theirs) if self.has_offset else theirs
            np.divide(mean(ours * centred), spread := mean(theirs * centred), out=factor, where=spread > 0)
        return _Line(factor, mean(ours - factor * theirs) if self.has_offset else np.zeros_like(factor))

    @property
    def name(self) -> str:
        return " and ".join(["factor"] * self.has_factor + ["offset"] * self.has_offset)


_FORMS = _OFFSET, _FACTOR, _BOTH = _Form(False, True), _Form(True, False), _Form(True, True)


def factor(mismatch: Mismatch) -> Iterator[Diagnosis]:
    if line := _overall(mismatch, _FACTOR):
        yield Diagnosis("factor", f"a constant factor: ngimport's values are {_times(line)} times the expected ones")


def offset(mismatch: Mismatch) -> Iterator[Diagnosis]:
    if line := _overall(mismatch, _OFFSET):
        yield Diagnosis("offset", f"a constant offset: ngimport's values are the expected ones {_plus(line)}")


def factor_and_offset(mismatch: Mismatch) -> Iterator[Diagnosis]:
    if line := _overall(mismatch, _BOTH):
        fact = f"ngimport's values are {_times(line)} times the expected ones {_plus(line)}"
        yield Diagnosis("affine", f"a constant factor and offset: {fact}")


def by_channel(mismatch: Mismatch) -> Iterator[Diagnosis]:
    """What a wrong bias, scale or epsilon leaves."""
    if mismatch.got.ndim < 2:
        return
    axes = mismatch.axes_with(Role.CHANNEL) or range(mismatch.got.ndim)
    forms = {axis: _form_along(mismatch, axis) for axis in axes if mismatch.got.shape[axis] > 1}
    for simplest in _FORMS:
        if found := [axis for axis, form in forms.items() if form is simplest]:
            yield from (Diagnosis("per_channel", _describe_channels(mismatch, simplest, axis)) for axis in found)
            return


def _describe_channels(mismatch: Mismatch, form: _Form, axis: int) -> str:
    wrong = np.flatnonzero(mismatch.wrong_along(axis))
    where = f"index {wrong[0]}" if len(wrong) == 1 else f"each of {len(wrong)} indices"
    rest = ", and the others match" * (len(wrong) < mismatch.got.shape[axis])
    return f"{where} of {mismatch.axis_name(axis)} is off by a constant {form.name} of its own{rest}"


def _overall(mismatch: Mismatch, form: _Form) -> _Line | None:
    probed = mismatch.got[mismatch.probes][None], mismatch.want[mismatch.probes][None]
    if not (
        _is_overdetermined(mismatch, form, *probed, np.ones_like(probed[0], bool)) and _fit(mismatch, form, *probed)
    ):
        return None
    return _fit(mismatch, form, mismatch.got.reshape(1, -1), mismatch.want.reshape(1, -1))


def _form_along(mismatch: Mismatch, axis: int) -> _Form | None:
    got, want, wrong = (np.moveaxis(x, axis, 0) for x in (mismatch.got, mismatch.want, mismatch.wrong))
    columns = np.unravel_index(sample(np.flatnonzero(wrong.any(0)), _PROBES_PER_CHANNEL), wrong.shape[1:])
    rows = sample(np.flatnonzero(mismatch.wrong_along(axis)))[:, None]
    ours, theirs, probed = (x[rows, *columns] for x in (got, want, wrong))
    for form in _FORMS:
        is_likely = _fit(mismatch, form, ours, theirs) and _is_overdetermined(mismatch, form, ours, theirs, probed)
        if is_likely and _fit(mismatch, form, got.reshape(len(got), -1), want.reshape(len(want), -1)):
            return form
    return None


def _fit(mismatch: Mismatch, form: _Form, ours: Array, theirs: Array) -> _Line | None:
    line = form.fit(ours, theirs)
    # Held in the expected values' units, where a factor near 0 cannot shrink every error away.
    fits = line.factor.all() and mismatch.agree(ours / line.factor, theirs + line.offset / line.factor)
    return line if fits else None


def _is_overdetermined(mismatch: Mismatch, form: _Form, ours: Array, theirs: Array, wrong: Array) -> bool:
    """Whether the rows that are wrong have, on both sides, many more distinct values than fitted numbers."""
    needed = _VALUES_PER_NUMBER * (form.has_factor + form.has_offset) * np.count_nonzero(wrong.any(1))

    def distinct(values: Array) -> int:
        levels = np.sort(np.where(wrong & np.isfinite(values), mismatch.levels(values), np.nan), 1)
        return int(np.count_nonzero(np.diff(levels, prepend=-np.inf) > 0))

    return bool(min(distinct(ours), distinct(theirs)) >= needed)


def _times(line: _Line) -> str:
    """With the reciprocal where that is the round number, as in 1/255."""
    value = line.factor.item()
    is_fraction = abs(value) < 0.1 and f"{1 / value:.6g}".lstrip("-").isdigit()
    return f"{value:.6g}" + f" (1/{1 / value:.6g})" * is_fraction


def _plus(line: _Line) -> str:
    return f"{'plus' if line.offset.item() > 0 else 'minus'} {abs(line.offset.item()):.6g}"
