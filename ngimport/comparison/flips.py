"""Outputs that differ only because a value on the edge between two quantisation steps fell the other way.

Two correct programs differ in the last bits of a float. If it is then quantised, that can become a whole step, which
later layers pass on. The model is run again with its last bits changed at random, to see how far that takes it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from ngcore.runtime.executable import Compiler, Executable
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error
from ngimport.comparison.criteria import only_differs_in_values
from ngimport.comparison.differences import Difference
from ngimport.comparison.rounding import jittered
from ngimport.comparison.tolerances import SINGLE
from ngimport.execution.runner import PreparedRun
from ngimport.feeds.array_files import flattened

# A run tips a given value over less than half of the time.
_RUNS = 16
# These runs tip more values than a second program does, so the errors may exceed theirs only by this factor.
_MARGIN = 1.5
# After so many runs that changed something, errors this many times theirs are not worth further runs.
_FIRST_RUNS, _HOPELESS = 3, 8
# Errors are local if they are in at most this share of the values, or of the samples.
_FEW, _SOME_SAMPLES = 0.01, 0.5


class Flips:
    """For the outputs that fail."""

    def __init__(
        self, call: PreparedRun, compiler: Compiler, expected: Mapping[str, Array], found: Mapping[str, Difference]
    ) -> None:
        self._call, self._compiler = call, compiler
        self._failing = {name: each for name, each in found.items() if not each.passed}
        self._expected, self._plain = expected, flattened(call())

    def could_explain(self) -> bool:
        """Whether such roundings move each output as far as it is off: as a whole, and at its worst."""
        if not all(map(only_differs_in_values, self._failing.values())):
            return False
        errors = self._apart(self._expected, self._plain)
        reach, changed = np.zeros_like(errors), 0
        for results in self._runs():
            moved = self._apart(results, self._plain)
            reach, changed = np.fmax(reach, moved), changed + bool((moved > errors / 1000).all())
            if (errors <= _MARGIN * reach).all():
                return True
            if changed >= _FIRST_RUNS and (errors[:, 0] > _HOPELESS * reach[:, 0]).any():
                break
        return False

    def are_evident(self) -> bool:
        """A fault may be no larger than they are, but it spares few samples, and no run reproduces it."""
        if all(map(self._is_local, self._failing)):
            return True
        errors = self._apart(self._expected, self._plain)
        fitting = (x for x in self._runs() if all(x[name].shape == self._plain[name].shape for name in self._failing))
        return any((self._apart(results, self._expected) <= errors / 100).all() for results in fitting)

    def _is_local(self, name: str) -> bool:
        got, want = (np.atleast_1d(x[name]).astype(np.float64) for x in (self._plain, self._expected))
        wrong = ~np.isclose(got, want, SINGLE.rtol, SINGLE.atol * np.nanmax(np.abs(want)), equal_nan=True)
        rows = wrong.reshape(len(wrong), -1)
        return bool(0 < wrong.mean() <= _FEW or (rows.shape[1] > 1 and 0 < rows.any(1).mean() <= _SOME_SAMPLES))

    def _runs(self) -> Iterator[dict[str, Array]]:
        for _ in range(_RUNS):
            with suppress(Error):
                yield flattened(self._shaken())

    @cached_property
    def _shaken(self) -> PreparedRun:
        call = self._call
        return call._replace(executable=Executable(jittered(call.translation.graph, call.arrays), self._compiler))

    def _apart(self, one: Mapping[str, Array], other: Mapping[str, Array]) -> Array:
        return np.array([_sizes(one[name], other[name]) for name in self._failing])


def _sizes(one: Array, other: Array) -> tuple[float, float]:
    if one.shape != other.shape:
        return 0, 0
    with np.errstate(all="ignore"):
        error = np.nan_to_num(np.abs(one.astype(np.float64) - other.astype(np.float64)), posinf=0)
    # The worst element varies more from run to run than the whole does.
    return float(np.linalg.norm(error.ravel())), float(error.max(initial=0)) / 2


def excused(found: Mapping[str, Difference], by_layers: bool, notes: list[str]) -> dict[str, Difference]:
    proof = (
        "every layer matches on its own"
        if by_layers
        else "not every layer could be checked alone, which takes a recording made with --layers"
    )
    notes += [
        f"{name!r} is not exact ({each.problem}), but no further off than when quantisation rounds a few values "
        f"the other way; {proof}"
        for name, each in found.items()
        if not each.passed
    ]
    return {name: replace(each, problem=None, diagnosis=None) for name, each in found.items()}
