"""Naming the cause of a mismatch, where one simple cause accounts for all of it."""

from __future__ import annotations

from ngimport.comparison.diagnosis import arithmetic, arrangement, extent, scaling
from ngimport.comparison.diagnosis.evidence import Context, Diagnosis, Mismatch

__all__ = ["Context", "Diagnosis", "Mismatch", "diagnose"]

# Rival causes, from those that explain most to those that explain least.
_SAME_SHAPE = (
    [arithmetic.tie],
    [arrangement.permuted, arrangement.reversed_axes, scaling.factor, scaling.offset],
    [arrangement.reshaped_for_transposed],
    [arithmetic.reordered_by_ties],
    [arithmetic.non_finite],
    [arithmetic.narrowed],
    [arithmetic.last_digits],
    [scaling.factor_and_offset],
    [arrangement.shifted],
    [extent.border],
    [scaling.by_channel],
    [arithmetic.noise],
    # Late, since a fault may come on top of a random operator's effect.
    [arithmetic.random],
    [extent.confined],
)
_OTHER_SHAPE = ([arrangement.reshaped], [arrangement.permuted], [arrangement.cropped])


def diagnose(mismatch: Mismatch) -> Diagnosis | None:
    """Where two rivals fit equally well, as they can on a symmetric tensor, the data bears out neither."""
    for rivals in _SAME_SHAPE if mismatch.got.shape == mismatch.want.shape else _OTHER_SHAPE:
        if found := [diagnosis for check in rivals for diagnosis in check(mismatch)]:
            return found[0] if len(found) == 1 else None
    return None
