"""The default `atol`, which is each element's own: a price of 5e5 must not excuse a probability beside it."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import numpy as np

from ngcore.support.dtypes import Array
from ngimport.comparison.tolerances import DOUBLE, Tolerance, default_tolerance

_MASK_RATIO = 100
# Below these, frameworks flush a result to zero or have no digits left.
_UNDERFLOW = {default_tolerance(np.dtype(np.float16)): 1e-7, DOUBLE: 1e-300}
_SINGLE_UNDERFLOW = 1e-36


def default_atol(
    precision: Tolerance, rtol: float, error: Array, size: Array, noise: Callable[[], Array | None] | None
) -> Array:
    """What the element's neighbours call for, or more where rounding is shown to move it further; up to a ceiling.

    `size` holds the expected magnitudes. Without `noise` to tell an exact small value from a residue, all get the most.
    """
    ceiling = precision.atol * _largest_unmasked(size, error, least=1)
    if noise is None or not size.size:
        return np.asarray(ceiling)
    atol = np.clip(precision.atol * _local_scale(size), _underflow(precision), ceiling)
    excess = error - rtol * size
    if ((excess > atol) & (excess <= ceiling)).any() and (measured := noise()) is not None:
        return np.clip(measured, atol, ceiling) if np.atleast_1d(measured).shape == size.shape else atol
    return atol


def overall_atol(precision: Tolerance, size: Array, error: Array) -> float:
    """One for the whole tensor: what may be left over once the cause of a mismatch is undone."""
    return max(precision.atol * (_largest_unmasked(size, error, least=0) or 1), _underflow(precision))


def _underflow(precision: Tolerance) -> float:
    return _UNDERFLOW.get(precision, _SINGLE_UNDERFLOW)


def _local_scale(size: Array) -> Array:
    """For each element, the least of the largest values in its sample, its channel, its row and so on."""
    axes = range(size.ndim)
    largest = (size.max(tuple(other for other in axes if other != axis), keepdims=True) for axis in axes)
    return np.asarray(reduce(np.minimum, largest))


def _largest_unmasked(size: Array, error: Array, least: float) -> float:
    """A mask such as -1e9, exact on both sides, must not excuse the rest."""
    limit, largest = _MASK_RATIO * (size * (error > 0)).max(initial=1.0), size.max(initial=least)
    return float(largest if largest <= limit else size[size <= limit].max(initial=least))
