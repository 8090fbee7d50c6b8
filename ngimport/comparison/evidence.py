"""Making sure that there is something to compare. A detector finds nothing in noise, and so does a broken one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ngcore.dtypes import Array, is_float
from ngcore.errors import Error, ShapeError, Unsupported, listing
from ngimport.array_files import flattened
from ngimport.inputs.feeds import Feeds
from ngimport.inputs.seeding import FLOAT_STYLES, Style
from ngimport.runner import Runner


def telling_feeds(runner: Runner, given: Mapping[str, Any], make_up: Callable[[Style], Feeds]) -> Feeds:
    """The first made-up inputs on which every output shows something, or else those on which most do."""
    first = best = make_up(FLOAT_STYLES[0])
    if not first or not (fewest := _blank_share(runner, {**given, **first})):
        return first
    for style in FLOAT_STYLES[1:]:
        if (feeds := make_up(style)).notes == first.notes:  # no input takes just any floats
            break
        if (share := _blank_share(runner, {**given, **feeds})) < fewest:
            best, fewest = feeds, share
        if not fewest:
            break
    return best


def _blank_share(runner: Runner, feeds: Mapping[str, Any]) -> float:
    """Values that the model refuses are worse than any. No other values would mend a fault in shapes."""
    try:
        results = runner.run(feeds).values()
    except (ShapeError, Unsupported):
        return 0
    except Error:
        return 2
    return sum(_shows_nothing(result) for result in results) / max(len(results), 1)


def _shows_nothing(result: Any) -> bool:
    """Detectors pad their results with zeros."""
    return all(_is_void(array) for array in flattened({"": result}).values())


def _is_void(array: Array) -> bool:
    if array.dtype.kind in "SUO":
        return not array.size
    return not np.any(np.nan_to_num(array.astype(np.float64), nan=0) if is_float(array.dtype) else array)


def lacking_evidence(expected: Mapping[str, Array], are_made_up: bool, notes: list[str]) -> list[str]:
    """Why a match of these outputs would prove nothing, if so. Of inputs that the user chose, no result is a result."""
    empty = [name for name, array in expected.items() if not array.size]
    is_void = all(map(_is_void, expected.values())) and (empty or any(x.size > 1 for x in expected.values()))
    if are_made_up and is_void:
        return ["every output is empty or zero on all the inputs that were made up; pass real ones with -i (feeds=)"]
    if empty:
        notes.append(f"empty, so compared only in shape and dtype: {listing(empty)}")
    return []
