"""Making sure that there is something to compare. A detector finds nothing in noise, and so does a broken one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ngcore.ops.checks import unchecked
from ngcore.passes.simplification import bind_symbols, lengths_of, specialize
from ngcore.support.dtypes import Array, is_float
from ngcore.support.errors import Error, ShapeError, Unsupported, listing
from ngimport.execution.runner import PreparedRun, Runner
from ngimport.feeds.array_files import flattened
from ngimport.feeds.feeds import Feeds
from ngimport.feeds.seeding import FLOAT_STYLES, Style

# So near to its limit, a framework's sigmoid or tanh has few digits left, or none.
_SATURATED = 1e-5


def telling_feeds(runner: Runner, given: Mapping[str, Any], make_up: Callable[[Style], Feeds]) -> Feeds:
    """The first random inputs on which every output shows something, or else those on which most do."""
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
    return sum(map(_blankness, results)) / max(len(results), 1)


def _blankness(result: Any) -> float:
    """One that is nearly saturated may be all that the model can give, so it is better than a blank one."""
    arrays = flattened({"": result}).values()
    return (_are_blank(arrays) + _are_blank(arrays, within=_SATURATED)) / 2


def _are_blank(arrays: Iterable[Array], within: float = 0) -> bool:
    """Whether they hold nothing but NaN and one of 0, 1 and -1: padding, or what a saturated function gives."""
    seen: set[float] = set()
    for array in arrays:
        if array.dtype.kind in "SUOc":
            if np.count_nonzero(array):
                return False
        elif (values := (floats := array.astype(np.float64))[~np.isnan(floats)]).size:
            seen |= {values.min(), values.max()}
    return any(all(abs(value - level) <= within for value in seen) for level in (0, 1, -1))


def lacking_evidence(
    call: PreparedRun, names: Iterable[str], recorded: Sequence[Mapping[str, Any]], are_random: bool, notes: list[str]
) -> list[str]:
    """Why a match of these outputs, over all the `recorded` calls, would prove nothing of some.

    Of inputs that the user chose, no result is a result.
    """
    parts = {name: [x for each in recorded for x in flattened({name: each.get(name)}).values()] for name in names}
    parts = {name: arrays for name, arrays in parts.items() if name in recorded[0]}
    if empty := [name for name, arrays in parts.items() if arrays and not any(array.size for array in arrays)]:
        notes.append(f"empty, so compared only in shape and dtype: {listing(empty)}")
    blank = [name for name, arrays in parts.items() if _are_blank(arrays)] if are_random else []
    shown = [x for name in parts.keys() - blank for x in parts[name] if is_float(x.dtype)]
    doubtful = [name for name in blank if not all(_is_plausible(x, shown) for x in parts[name])]
    return [
        f"output {name!r} is empty or constant on all the random inputs; pass real ones with -i (feeds=)"
        for name in (_following_from_values(call, doubtful) if doubtful and len(blank) < len(parts) else doubtful)
    ]


def _is_plausible(blank: Array, shown: list[Array]) -> bool:
    """A single count or class is, and so is one class for all the scores, samples or pixels that another output has."""
    if blank.size == 1 and not (blank.ndim and is_float(blank.dtype)):
        return True
    lengths = Counter(length for length in blank.shape if length != 1)
    return any(lengths <= Counter(array.shape) for array in shown)


def _following_from_values(call: PreparedRun, names: list[str]) -> list[str]:
    """The others are the same for any inputs of these shapes."""
    graph = specialize(bind_symbols(call.translation.graph), list(map(lengths_of, call.arrays)))
    outputs = zip(call.cut.outputs, map(unchecked, graph.outputs), strict=False)
    return [name for name, value in outputs if name in names and not value.is_static and 0 not in value.shape]
