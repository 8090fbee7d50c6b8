"""How far one array is from the one expected."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ngcore.dtypes import Array, is_float
from ngcore.errors import listing
from ngimport.array_files import storable

# (rtol, atol) by the result's dtype. The default allows for sums taken in another order in float32.
_DEFAULT_TOLERANCES = (1e-4, 1e-5)
_NARROW_TOLERANCES = {"float16": (4e-3, 1e-3), "bfloat16": (3e-2, 8e-3)}
_MASK_RATIO = 100
_TINY = 1e-4


@dataclass(frozen=True)
class Difference:
    """One output against its expected value. The errors are None where there are no numbers to subtract."""

    shape: tuple[int, ...]
    max_absolute_error: float | None
    max_relative_error: float | None
    # What is wrong, or None for a match.
    problem: str | None

    @property
    def passed(self) -> bool:
        return self.problem is None


def difference(got: Array, want: Array, rtol: float | None = None, atol: float | None = None) -> Difference:
    """Floats must lie within atol + rtol·|want|, with NaN and infinities in the same places; all else must be equal.

    The default `atol` grows with the largest expected value, since rounding noise does.
    """
    default_rtol, default_atol = _NARROW_TOLERANCES.get(got.dtype.name, _DEFAULT_TOLERANCES)
    got, want = storable(got), want.astype(want.dtype.newbyteorder("="))
    if got.shape != want.shape:
        return Difference(got.shape, None, None, f"expected shape {list(want.shape)}")
    if got.dtype.kind not in "biufc" or want.dtype.kind not in "biufc":
        if got.dtype.kind not in "US" or want.dtype.kind not in "US":
            return Difference(got.shape, None, None, f"dtype {got.dtype}, expected {want.dtype}")
        text = np.strings.decode(want, "utf-8", "surrogateescape") if want.dtype.kind == "S" else want
        return Difference(got.shape, None, None, _count(got != text))

    wide = np.result_type(got.dtype, want.dtype, np.float64)
    ours, theirs = got.astype(wide), want.astype(wide)
    with np.errstate(all="ignore"):
        identical = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        error = np.where(identical, 0.0, np.nan_to_num(np.abs(ours - theirs), nan=np.inf, posinf=np.inf))
        size = np.where(np.isfinite(theirs), np.abs(theirs), 0.0)
        relative = np.where(size > 0, error / size, 0.0)
    if is_float(want.dtype) or want.dtype.kind == "c":
        floor = default_atol * _scale(size, identical) if atol is None else atol
        wrong = error > floor + (default_rtol if rtol is None else rtol) * size
    else:
        wrong = got != want
    problem = _count(wrong) if got.dtype == want.dtype else f"dtype {got.dtype}, expected {want.dtype}"
    return Difference(got.shape, float(error.max(initial=0)), float(relative.max(initial=0)), problem)


def differences(
    got: Mapping[str, Array], want: Mapping[str, Array], rtol: float | None, atol: float | None
) -> dict[str, Difference]:
    """Lists are compared element by element, so either side may have an array that the other lacks."""
    found = {name: Difference(array.shape, None, None, "not expected") for name, array in got.items()}
    for name, array in want.items():
        missing = Difference(array.shape, None, None, "not computed")
        found[name] = difference(got[name], array, rtol, atol) if name in got else missing
    return found


def weak_evidence(found: Mapping[str, Difference], expected: Mapping[str, Array], atol: float | None) -> Iterator[str]:
    """Notes on the outputs whose match shows little."""
    matched = {name: x for name, x in expected.items() if x.dtype.kind == "f" and x.size and found[name].passed}
    if not any(array.size for array in expected.values()):
        yield "every output is empty, so only shapes and dtypes were compared"
    if blank := [name for name, x in matched.items() if np.isnan(x).all()]:
        yield f"the reference gives nothing but NaN for {listing(blank)}, which shows little; try other inputs"
    if atol is None and (loose := [name for name, x in matched.items() if _is_lost_in_tolerance(x, found[name])]):
        yield f"the default tolerance is wide beside most values of {listing(loose)}; pass a smaller --atol"


def _is_lost_in_tolerance(expected: Array, found: Difference) -> bool:
    """Either all the values are tiny, or a few huge ones have excused an error that the rest would notice."""
    sizes = np.abs(expected[np.isfinite(expected) & (expected != 0)]).astype(np.float64)
    if not sizes.size:
        return False
    typical, largest, error = float(np.median(sizes)), float(sizes.max()), found.max_absolute_error or 0
    return largest < _TINY or (largest > _MASK_RATIO * max(typical, 1) and error > typical / _MASK_RATIO)


def _scale(size: Array, identical: Array) -> float:
    """The largest expected value, or 1. A mask such as -1e9, exact on both sides, must not excuse the rest."""
    computed = size[~identical].max(initial=1.0)
    return float(size[size <= _MASK_RATIO * computed].max(initial=1.0))


def _count(wrong: Array) -> str | None:
    return f"{np.count_nonzero(wrong)} of {np.size(wrong)} values differ" if np.any(wrong) else None
