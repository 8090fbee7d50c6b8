"""Outputs that differ only because a value on the edge between two quantisation steps fell the other way.

Two correct programs differ in the last bits of a float. If it is then quantised, that can become a whole step, which
later layers pass on. The model is run again with its last bits changed at random, to see how far that takes it.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ngcore.runtime.executable import Compiler, Executable
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error
from ngimport.comparison.criteria import only_differs_in_values
from ngimport.comparison.differences import Difference
from ngimport.comparison.rounding import jittered
from ngimport.execution.runner import PreparedRun
from ngimport.feeds.array_files import flattened

# A run tips a given value over less than half of the time.
_RUNS = 16
# These runs tip more values than a second program does, so the errors may exceed theirs only by this factor.
_MARGIN = 1.5
# After so many runs that changed something, errors this many times theirs are not worth further runs.
_FIRST_RUNS, _HOPELESS = 3, 8


def are_flips(
    call: PreparedRun, compiler: Compiler, expected: Mapping[str, Array], found: Mapping[str, Difference]
) -> bool:
    """Whether such roundings move every output that fails as far as it is off: as a whole, and at its worst."""
    failing = [name for name, each in found.items() if not each.passed]
    if not all(only_differs_in_values(found[name]) for name in failing):
        return False
    plain = flattened(call())
    errors = np.array([_sizes(expected[name], plain[name]) for name in failing])
    shaken = call._replace(executable=Executable(jittered(call.translation.graph, call.arrays), compiler))
    reach, changed = np.zeros_like(errors), 0
    for _ in range(_RUNS):
        with suppress(Error):
            results = flattened(shaken())
            moved = np.array([_sizes(results[name], plain[name]) for name in failing])
            reach, changed = np.fmax(reach, moved), changed + bool((moved > errors / 1000).all())
        if (errors <= _MARGIN * reach).all():
            return True
        if changed >= _FIRST_RUNS and (errors[:, 0] > _HOPELESS * reach[:, 0]).any():
            break
    return False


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
