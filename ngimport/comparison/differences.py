"""How far one array is from the one expected."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ngcore.ir.arrays import to_array
from ngcore.ir.axes import Role
from ngcore.support.dtypes import FLOAT32, STRING, Array, DType
from ngcore.support.files import storable
from ngimport.comparison import scales
from ngimport.comparison.diagnosis import Context, Diagnosis, Mismatch, diagnose
from ngimport.comparison.sketches import Sketch, sketch
from ngimport.comparison.tolerances import DOUBLE, SINGLE, Setting, Tolerance, default_tolerance, loosest, setting_for

_NUMBERS = "biufc"
# A least tolerance is a hair above the exact bound, so that it still passes after the check's own rounding.
_MARGIN = 1 + 1e-9
_ALL_NAN = "all values are NaN on both sides, which shows nothing"
_NO_CONTEXT = Context()


@dataclass(frozen=True)
class Difference:
    """One tensor against its expected value. A measure is None where it has no meaning."""

    shape: tuple[int, ...]
    max_absolute_error: float | None
    max_relative_error: float | None
    # What is wrong, or None for a match.
    problem: str | None
    dtype: str | None = None
    # What the element with the worst error was held to; None where the values had to be equal.
    tolerance: Tolerance | None = None
    # The largest error as a multiple of what the tolerance allows there: above 1 is a mismatch.
    tolerance_used: float | None = None
    # The least of each that would pass, with the other left as it is; infinite if none would.
    least_rtol: float | None = None
    least_atol: float | None = None
    cosine_similarity: float | None = None
    # The energy of the expected values over that of the errors, in decibels; infinite if there are none.
    snr: float | None = None
    # For class scores, the share of samples in which both sides choose the same class.
    top1_agreement: float | None = None
    # How many NaNs there are in ngimport's tensor, and in the expected one; and how many infinities.
    nans: tuple[int, int] = (0, 0)
    infinities: tuple[int, int] = (0, 0)
    diagnosis: Diagnosis | None = None
    # The output that is a list, if this is one of its arrays.
    element_of: str | None = None
    _sketch: Sketch | None = field(default=None, repr=False)
    # For integers wide enough to be labels, the share that are equal.
    _equal_share: float | None = field(default=None, repr=False)

    @property
    def passed(self) -> bool:
        return self.problem is None


def difference(
    got: Array, want: Array, rtol: float | None = None, atol: float | None = None, context: Context | None = _NO_CONTEXT
) -> Difference:
    """Floats must lie within atol + rtol·|want|, with NaN and infinities in the same places; all else must be equal.

    The default `atol` is each element's own. With `context=None` a mismatch is measured and no more: it gets one `atol`
    for the whole tensor, and neither a diagnosis nor pictures.
    """
    dtype = got.dtype
    got, want = storable(got), storable(want.astype(want.dtype.newbyteorder("="), copy=False))
    if context and len(context.roles) != got.ndim:
        context = replace(context, roles=())
    if got.dtype.kind not in _NUMBERS or want.dtype.kind not in _NUMBERS:
        return Difference(got.shape, None, None, _text_problem(got, want), dtype.name)
    with np.errstate(all="ignore"):
        return _numeric_difference(got, want, dtype, rtol, atol, context)


def differences(
    got: Mapping[str, Array],
    want: Mapping[str, Array],
    rtol: Setting,
    atol: Setting,
    contexts: Mapping[str, Context] | None = None,
) -> dict[str, Difference]:
    """Lists are compared element by element, so either side may have an array that the other lacks."""
    found = {name: Difference(array.shape, None, None, "not expected") for name, array in got.items()}
    for name, array in want.items():
        if name in got:
            context = (contexts or {}).get(name, _NO_CONTEXT)
            found[name] = difference(got[name], array, setting_for(rtol, name), setting_for(atol, name), context)
        else:
            found[name] = Difference(array.shape, None, None, "not computed")
    return found


def is_blank(found: Difference) -> bool:
    """Whether it failed only because both sides are nothing but NaN."""
    return (found.problem or "").startswith(_ALL_NAN)


def worst(found: Iterable[Difference]) -> Difference:
    """The one that speaks for several, such as the results of one layer."""

    def gravity(each: Difference) -> tuple[bool, bool, float]:
        used = each.tolerance_used
        return not (each.passed or is_blank(each)), not is_blank(each), -1 if used is None else used

    return max(found, key=gravity)


def over_trials(trials: Sequence[Difference]) -> Difference:
    """The worst trial, with each measure widened to hold for them all."""

    def known(measure: str) -> list[float]:
        return [value for trial in trials if (value := getattr(trial, measure)) is not None]

    failed = [trial for trial in trials if not trial.passed]
    chosen, agreements = worst(failed or trials), known("top1_agreement")
    if failed and len(trials) > 1:
        chosen = replace(chosen, problem=f"{chosen.problem} ({len(failed)} of {len(trials)} trials fail)")
    return replace(
        chosen,
        max_absolute_error=max(known("max_absolute_error"), default=None),
        max_relative_error=max(known("max_relative_error"), default=None),
        least_rtol=max(known("least_rtol"), default=None),
        least_atol=max(known("least_atol"), default=None),
        cosine_similarity=min(known("cosine_similarity"), default=None),
        snr=min(known("snr"), default=None),
        top1_agreement=sum(agreements) / len(agreements) if agreements else None,
        _equal_share=sum(shares) / len(shares) if (shares := known("_equal_share")) else None,
    )


def _text_problem(got: Array, want: Array) -> str | None:
    if got.shape != want.shape:
        return f"expected shape {list(want.shape)}"
    if got.dtype.kind not in "OUS" or want.dtype.kind not in "OUS":
        return f"dtype {got.dtype}, expected {want.dtype}"
    return _count(to_array(got, STRING) != to_array(want, STRING))


def _numeric_difference(
    got: Array, want: Array, dtype: DType, rtol: float | None, atol: float | None, context: Context | None
) -> Difference:
    wide = np.result_type(got.dtype, want.dtype, np.float64)
    ours, theirs = np.atleast_1d(got.astype(wide, copy=False), want.astype(wide, copy=False))
    precision = _precision(got, want, dtype, context) if want.dtype.kind in "fc" else None
    found = Difference(got.shape, None, None, f"expected shape {list(want.shape)}", dtype.name)
    error, size = _error_and_size(ours if got.shape == want.shape else theirs, theirs)
    usual = precision and Tolerance(precision.rtol, scales.overall_atol(precision, size, error))
    wrong = np.ones(theirs.shape, bool)
    if got.shape == want.shape:
        if precision and usual:
            relative = precision.rtol if rtol is None else float(rtol)
            if atol is None:
                absolute = scales.default_atol(precision, relative, error, size, context.noise if context else None)
            else:
                absolute = np.asarray(float(atol))
            wrong = error > absolute + relative * size
            found = _held_to(relative, absolute, found, error, size)
            usual = Tolerance(max(usual.rtol, relative), max(usual.atol, atol or 0))
        else:
            wrong = np.atleast_1d(got != want)
        found = _measured(found, ours, theirs, error, size, context.roles if context else ())
        found = replace(found, problem=_problem(found, got, want, wrong))
    # Values that are right but for their dtype, or all NaN, leave nothing to explain.
    if context is None or not wrong.any():
        return found
    # Causes are sought in float64, which holds neither complex numbers nor the largest integers.
    is_held = wide.kind == "f" and (precision is not None or size.max() <= 2**53)
    return replace(
        found,
        diagnosis=diagnose(Mismatch(ours, theirs, wrong, usual, precision, context)) if is_held else None,
        _sketch=sketch(error, wrong, context.roles) if got.shape == want.shape else None,
    )


def _precision(got: Array, want: Array, dtype: DType, context: Context | None) -> Tolerance:
    """That of the narrowest floats on the way, since a cast to wider ones does not make arithmetic more precise."""
    default = loosest([default_tolerance(dtype), (context or _NO_CONTEXT).precision])
    if default is not DOUBLE:
        return default
    is_cast = dtype.kind == "f" and all(np.array_equal(x.real.astype(FLOAT32), x, equal_nan=True) for x in (got, want))
    return SINGLE if is_cast else DOUBLE


def _error_and_size(ours: Array, theirs: Array) -> tuple[Array, Array]:
    """A NaN or an infinity has no size, and an error of 0 or infinity as the other side shares it or not."""
    error, size = np.abs(ours - theirs), np.abs(theirs)
    if not np.isfinite(error.max(initial=0)):
        error[np.isnan(error)] = np.inf
        error[(ours == theirs) | (np.isnan(ours) & np.isnan(theirs))] = 0
        size[~np.isfinite(size)] = 0
    return error, size


def _largest(values: Array) -> float:
    """Passes over the NaN of 0/0, which here is no error where none is allowed."""
    return float(np.fmax.reduce(values, axis=None, initial=0.0))


def _held_to(rtol: float, atol: Array, found: Difference, error: Array, size: Array) -> Difference:
    used = np.nan_to_num(error / (rtol * size + atol), posinf=np.inf)
    closest = np.broadcast_to(atol, used.shape).flat[used.argmax()] if used.any() else atol.max(initial=0)
    return replace(
        found,
        tolerance=Tolerance(rtol, float(closest)),
        tolerance_used=_largest(used),
        least_rtol=_MARGIN * _largest((error - atol) / size),
        least_atol=_MARGIN * _largest(-rtol * size + error),
    )


def _measured(
    found: Difference, ours: Array, theirs: Array, error: Array, size: Array, roles: tuple[Role, ...]
) -> Difference:
    def counts(test: np.ufunc) -> tuple[int, int]:
        return int(np.count_nonzero(test(ours))), int(np.count_nonzero(test(theirs)))

    are_floats = found.tolerance is not None
    # Quantised values, as opposed to labels and counts.
    are_amounts = are_floats or found.dtype in ("int8", "uint8", "int16", "uint16")
    relative = error / size
    relative[size == 0] = 0
    return replace(
        found,
        max_absolute_error=_largest(error),
        max_relative_error=_largest(relative),
        cosine_similarity=_cosine(ours, theirs, error) if are_floats else None,
        _equal_share=None if are_amounts or not error.size else float(np.mean(error == 0)),
        snr=decibels(float(np.vdot(size, size)), float(np.vdot(error, error))) if are_floats else None,
        top1_agreement=_top1_agreement(ours, theirs, roles) if are_amounts else None,
        nans=counts(np.isnan),
        infinities=counts(np.isinf),
    )


def decibels(signal: float, noise: float) -> float:
    """The ratio of two energies."""
    if not noise:
        return math.inf
    return 10 * math.log10(ratio) if (ratio := signal / noise) > 0 else -math.inf


def _cosine(ours: Array, theirs: Array, error: Array) -> float | None:
    """Leaves out the NaNs and infinities that both sides share."""
    if not (finite := np.isfinite(theirs)).all() and np.isfinite(error).all():
        ours, theirs = ours[finite], theirs[finite]
    cosine = float(np.vdot(ours, theirs).real / np.linalg.norm(ours.ravel()) / np.linalg.norm(theirs.ravel()))
    return min(1.0, max(-1.0, cosine)) if math.isfinite(cosine) and ours.size > 1 else None


def _top1_agreement(ours: Array, theirs: Array, roles: tuple[Role, ...]) -> float | None:
    """Class scores are a batch of vectors, such as [N, C] or [N, C, 1, 1], or one vector of channels."""
    if roles == (Role.CHANNEL,):
        ours, theirs = ours[None], theirs[None]
    if sum(length > 1 for length in ours.shape[1:]) != 1 or not ours.size or ours.dtype.kind != "f":
        return None
    ours, theirs = ours.reshape(len(ours), -1), theirs.reshape(len(theirs), -1)
    return float(np.mean((ours.argmax(1) == theirs.argmax(1)) & ~np.isnan(ours).any(1) & ~np.isnan(theirs).any(1)))


def _problem(found: Difference, got: Array, want: Array, wrong: Array) -> str | None:
    if got.dtype != want.dtype:
        return f"dtype {got.dtype}, expected {want.dtype}"
    return _ALL_NAN if got.size and found.nans == (got.size, got.size) else _count(wrong)


def _count(wrong: Array) -> str | None:
    return f"{np.count_nonzero(wrong)} of {np.size(wrong)} values differ" if np.any(wrong) else None
