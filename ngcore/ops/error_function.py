"""The error function, which NumPy lacks, as a Taylor series about the nearest point of a fine grid."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from ngcore.support.dtypes import FLOAT64, Array, DType, working_dtype

_POINTS_PER_UNIT = 128
_LIMIT = 28  # erfc underflows float64 beyond this


@cache
def _coefficients(complement: bool, dtype: DType) -> Array:
    """Row n holds the series' nth coefficient at each grid point."""
    grid = np.arange(-_LIMIT * _POINTS_PER_UNIT, _LIMIT * _POINTS_PER_UNIT + 1) / _POINTS_PER_UNIT
    rows = [np.array([(math.erfc if complement else math.erf)(point) for point in grid])]
    slope = (-2 if complement else 2) / math.sqrt(math.pi) * np.exp(-grid * grid)
    # The nth derivative of exp(-x²) is (-1)ⁿ Hₙ(x) exp(-x²), with Hₙ Hermite's polynomial.
    previous, hermite = np.zeros_like(grid), np.ones_like(grid)
    # erfc's tail needs more terms, since its error must be small relative to a tiny result.
    for n in range((6 if dtype == FLOAT64 else 3) * (2 if complement else 1)):
        rows.append((-1) ** n * hermite * slope / math.factorial(n + 1))
        previous, hermite = hermite, 2 * grid * hermite - 2 * n * previous
    return np.array(rows, dtype)


def erf(x: Array, complement: bool = False) -> Array:
    x = np.clip(x.astype(working_dtype(x.dtype), copy=False), -_LIMIT, _LIMIT)
    nearest = np.rint(x * _POINTS_PER_UNIT)
    offset = x - nearest / _POINTS_PER_UNIT
    # NaN gives an arbitrary index, which is clipped, and comes back through `offset`.
    index = (nearest + _LIMIT * _POINTS_PER_UNIT).astype(np.intp)
    *rows, last = _coefficients(complement, x.dtype)
    total: Array = last.take(index, mode="clip")
    for row in reversed(rows):
        total *= offset
        total += row.take(index, mode="clip")
    return total
