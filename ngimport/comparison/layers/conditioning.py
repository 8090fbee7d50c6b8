"""Telling a layer that magnifies rounding from one that is wrong.

Two correct programs disagree where a result is a small difference of large terms, or sits on a step. Such a result
also moves that far when its inputs change in their last bits. A wrong layer's result is further off than that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from ngcore.support.dtypes import Array, is_float, limits
from ngcore.support.errors import Error
from ngimport.comparison.layers.isolation import Tensors
from ngimport.comparison.tolerances import Tolerance

# Inputs move by up to this many units in the last place, which stands for the roundings along a sum.
# Sums of 16-bit floats are taken in float32, and rounded once.
_ULPS = 16
_NARROW_ULPS = 1
# A framework that adds terms one by one loses small ones against the total, and so drifts with their number.
_TERMS_PER_ULP = 256
_RANDOM_NUDGES = 4
# So few nudges find only part of the range that a result has.
_MARGIN = 4
# More elements than this share do not land on a step by chance. They were put there, to see how ties are broken.
_CHANCE_TIES = 1e-3


def is_ill_conditioned(
    run: Callable[[Tensors], Array], inputs: Tensors, want: Array, tolerance: Tolerance | None
) -> bool:
    """Whether rounding the inputs could account for all that is out of tolerance in the result of `run`."""
    got = run(inputs)
    if (
        not got.size
        or got.shape != want.shape
        or got.dtype != want.dtype
        or not (is_float(got.dtype) or _holds_codes(got))
    ):
        return False
    with np.errstate(all="ignore"):
        ours, theirs = got.astype(np.float64), want.astype(np.float64)
        error = np.where((ours == theirs) | (np.isnan(ours) & np.isnan(theirs)), 0, np.abs(ours - theirs))
        excess = error - (tolerance.atol + tolerance.rtol * np.abs(np.nan_to_num(theirs)) if tolerance else 0)
        if not np.isfinite(error).all():
            return False
        spread = np.zeros_like(ours)
        for nudged in _nudged(inputs, got.size):
            # A nudge may take an input out of the layer's domain, or change a size that is given in floats.
            with suppress(Error):
                if (moved := run(nudged)).shape == got.shape:
                    spread = np.fmax(spread, np.abs(moved.astype(np.float64) - ours))
        if spread.max() <= 1 and _are_whole(ours, theirs):
            return bool((excess <= spread).all() and np.mean(excess > 0) <= _CHANCE_TIES)
        return bool((excess <= _MARGIN * spread).all())


def _holds_codes(array: Array) -> bool:
    """Quantised values, as opposed to indices and counts."""
    return array.dtype.kind in "iu" and array.dtype.itemsize <= 2


def _are_whole(*arrays: Array) -> bool:
    return all(np.array_equal(array, np.rint(array), equal_nan=True) for array in arrays)


def _nudged(inputs: Tensors, results: int) -> Iterator[Tensors]:
    """The inputs with their floats all made larger, all smaller, and each moved at random."""
    generator = np.random.default_rng(0)

    def nudge(tensor: Any, direction: int | None) -> Any:
        if isinstance(tensor, list):
            return [nudge(item, direction) for item in tensor]
        if tensor is None or not is_float(tensor.dtype):
            return tensor
        ulps = _ULPS + tensor.size // results // _TERMS_PER_ULP if tensor.dtype.itemsize > 2 else _NARROW_ULPS
        step = float(limits(tensor.dtype).eps) * ulps
        shares = generator.uniform(-1, 1, tensor.shape) if direction is None else direction
        return np.asarray(tensor.astype(np.float64) * (1 + step * shares)).astype(tensor.dtype)

    for direction in (1, -1, *[None] * _RANDOM_NUDGES):
        yield {port: nudge(tensor, direction) for port, tensor in inputs.items()}
