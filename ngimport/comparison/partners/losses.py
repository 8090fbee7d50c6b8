"""Whether a quantised layer loses more than its bit width explains, and whether its range is the cause."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from ngcore.support.dtypes import Array
from ngimport.comparison.diagnosis import Context, Diagnosis
from ngimport.comparison.differences import Difference, decibels, difference
from ngimport.comparison.partners.arrangements import tamed
from ngimport.comparison.partners.grids import Grid
from ngimport.comparison.partners.jitter import ROUNDING_ENERGY
from ngimport.comparison.report_data import Quantization

# The noise may have so many times the energy that rounding explains, which is 8 dB, and more among few values.
_MARGIN, _FEW_VALUES = 6.3, 16
# Integer kernels for means, exponentials and the like are this many steps off.
_KERNEL_STEPS = 1.5
# No noise below 6 dB for each bit counts. Of 16, a float has 11 for its digits.
_DIGITS = {16: 11}
# New inputs exceed a calibrated range a little: by this share of it, in this share of the values or in a few.
_OVERSHOOT, _STRAYS, _FEW_STRAYS = 0.4, 0.02, 3
# A range that is so many times wider than enough values need leaves them too few codes.
_TOO_WIDE, _ENOUGH_VALUES = 12, 256
# One that several tensors share, as those of a concatenation may, need suit only the largest.
_SHARED_WIDTH = 16

# Whose values a range was chosen for: this tensor's, several tensors', or an earlier one's.
RangeOrigin: TypeAlias = Literal["own", "shared", "inherited"]


class Loss:
    def __init__(
        self, got: Array, want: Array, unrounded: Array, noise: float, bits: int, grid: Grid | None, origin: RangeOrigin
    ) -> None:
        """`noise` is the energy that the roundings before the last explain.

        `want` comes from the inputs as the layer got them, and `unrounded` from the source's own.
        """
        if grid and origin == "inherited":
            want = np.asarray(np.clip(want, *grid.range))
        self._got, self._want, self._grid = got, want, grid
        ours, theirs, true = (tamed(each).ravel() for each in (got, want, unrounded))
        signal, error = float(theirs @ theirs), _energy(ours - theirs)
        self._clipping = self._waste = 0.0
        self.quantization = Quantization(bits, decibels(signal, error), decibels(signal, noise))
        held = theirs
        if grid:
            low, high = grid.range
            held = np.clip(theirs, low, high)
            noise += ROUNDING_ENERGY * grid.scale**2 * np.count_nonzero(theirs)
            needed = float(true.min(initial=0)), float(true.max(initial=0))
            clipped = _outside(true, grid) / max(true.size, 1)
            self.quantization = Quantization(
                bits, decibels(signal, error), decibels(signal, noise), clipped, grid.range, needed
            )
        allowed = _MARGIN * (1 + _FEW_VALUES / max(theirs.size, 1)) * noise
        allowed = max(allowed, signal / 4.0 ** _DIGITS.get(bits, bits), np.finfo(np.float64).tiny)
        self._other = _energy(ours - held) / allowed
        if np.isfinite(want).all() and not np.isfinite(got).all():
            self._other = math.inf
        if grid:
            self._other = min(self._other, (np.abs(ours - held).max(initial=0) / (_KERNEL_STEPS * grid.scale)) ** 2)
            if not (_only_strays(theirs, grid) or _only_strays(true, grid)):
                self._clipping = _energy(theirs - held) / allowed
            self._waste = (_waste(true, grid) / (1 if origin == "own" else _SHARED_WIDTH)) ** 2
        self.fails_by_range = self._other <= 1 < max(self._clipping, self._waste)
        # The error as a multiple of what is allowed.
        self.excess = math.sqrt(max(self._other, self._clipping, self._waste))

    def judged(self, context: Context | None) -> Difference:
        found = difference(self._got, self._want, context=None)
        found = replace(found, problem=None, tolerance=None, least_rtol=None, least_atol=None)
        if self.excess <= 1:
            return replace(found, tolerance_used=self.excess)
        stated, grid = self.quantization, self._grid
        # A cause need only account for what exceeds the rounding.
        rounding = 4 * math.sqrt(_energy(tamed(self._want)) / self._want.size) * 10 ** (-stated.expected_snr / 20)
        explained = difference(self._got, self._want, 0, np.nan_to_num(rounding), context)
        problem = (
            f"signal-to-noise ratio {stated.snr:.1f} dB, where {stated.bits} bits explain {stated.expected_snr:.1f} dB"
        )
        diagnosis = explained.diagnosis
        if grid and stated.needed_range and self._other < max(self._clipping, self._waste):
            ranges = _interval(grid.range), _interval(stated.needed_range)
            if self._clipping > self._waste:
                message = "clipped range: {:.3g}% of the values lie outside {}; {} would have held them"
                diagnosis = Diagnosis("clipped", message.format(100 * (stated.clipped or 0), *ranges))
            else:
                problem = f"signal-to-noise ratio {stated.snr:.1f} dB, since most of its {stated.bits} bits go unused"
                diagnosis = Diagnosis(
                    "wide_range", "too wide a range: it is {}, and the values span {}".format(*ranges)
                )
        return replace(
            found, problem=problem, tolerance_used=self.excess, diagnosis=diagnosis, _sketch=explained._sketch
        )


def _energy(values: Array) -> float:
    return float(np.vdot(values, values))


def _outside(values: Array, grid: Grid) -> int:
    low, high = grid.range
    return int(np.count_nonzero((values < low - grid.scale) | (values > high + grid.scale)))


def _only_strays(values: Array, grid: Grid) -> bool:
    low, high = grid.range
    reach = max(values.max(initial=0) - high, low - values.min(initial=0))
    is_near = reach <= _OVERSHOOT * max(high, -low)
    return bool(is_near and _outside(values, grid) <= max(_FEW_STRAYS, _STRAYS * values.size))


def _waste(values: Array, grid: Grid) -> float:
    """Above 1 for a range that is too wide. Those of sigmoids, softmaxes and tanhs are fixed."""
    (low, high), reach = grid.range, float(np.abs(values).max(initial=0))
    is_fixed = math.isclose(high, 1, rel_tol=0.01) and min(abs(low), abs(low + 1)) < 0.01
    if is_fixed or np.count_nonzero(values) < _ENOUGH_VALUES:
        return 0
    return max(high, -low) / reach / _TOO_WIDE


def _interval(bounds: tuple[float, float]) -> str:
    return "[{:.4g}, {:.4g}]".format(*bounds)
