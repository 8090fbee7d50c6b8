"""Passing a lossy port on what matters to its user, in place of a tolerance for each element."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Real

from ngcore.support.errors import Error, listing
from ngimport.comparison.differences import Difference

# By attribute of `Criteria`: the measure, its name and unit, and the bounds of a sensible demand.
_MEASURES = {
    "min_top1": ("top1_agreement", "top-1 agreement", "", 0, 1),
    "min_cosine": ("cosine_similarity", "cosine similarity", "", -1, 1),
    "min_snr": ("snr", "signal-to-noise ratio", " dB", -math.inf, math.inf),
}


@dataclass(frozen=True)
class Criteria:
    min_top1: float | None = None
    min_cosine: float | None = None
    min_snr: float | None = None

    def __post_init__(self) -> None:
        for option, least in self.given.items():
            *_, lowest, highest = _MEASURES[option]
            if not isinstance(least, Real) or not math.isfinite(least) or not lowest <= least <= highest:
                span = f" from {lowest} to {highest}" * math.isfinite(highest)
                raise Error(f"{_flag(option)} must be a number{span}, not {least!r}")

    @property
    def given(self) -> dict[str, float]:
        return {option: least for option in _MEASURES if (least := getattr(self, option)) is not None}

    def applied(self, outputs: Mapping[str, Difference], notes: list[str]) -> dict[str, Difference]:
        """An output that has none of the measures keeps its tolerance."""
        for option, least in self.given.items():
            _, measure, unit, *_ = _MEASURES[option]
            if names := [name for name, found in outputs.items() if _measure(found, option) is not None]:
                notes.append(f"{listing(names)} must have a {measure} of at least {least:g}{unit}")
            elif all(map(only_differs_in_values, outputs.values())):
                raise Error(f"{_flag(option)} does not apply: no output has a {measure}")
        return {name: self._judged(found) for name, found in outputs.items()}

    def _judged(self, found: Difference) -> Difference:
        if not only_differs_in_values(found) or all(_measure(found, option) is None for option in self.given):
            return found
        problem = "; ".join(self._shortfalls(found)) or None
        found = replace(found, tolerance=None, tolerance_used=None, least_rtol=None, least_atol=None)
        return replace(found, problem=problem, diagnosis=found.diagnosis if problem else None)

    def _shortfalls(self, found: Difference) -> Iterator[str]:
        for option, least in self.given.items():
            if (measured := _measure(found, option)) is not None and measured < least:
                _, measure, unit, *_ = _MEASURES[option]
                yield f"{measure} {measured:.6g}{unit} is below {least:g}{unit}"


def _measure(found: Difference, option: str) -> float | None:
    measured: float | None = getattr(found, _MEASURES[option][0])
    return found._equal_share if measured is None and option == "min_top1" else measured


def only_differs_in_values(found: Difference) -> bool:
    """No measure excuses another shape or dtype, or a NaN on one side."""
    is_finite = found.max_absolute_error is not None and math.isfinite(found.max_absolute_error)
    return found.passed or (is_finite and "values differ" in str(found.problem))


def _flag(option: str) -> str:
    return f"--{option.replace('_', '-')} ({option}=)"
