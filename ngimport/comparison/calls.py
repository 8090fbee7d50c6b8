"""Several calls of a model in a row, which is how its state is checked."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, repeat
from typing import Any, TypeAlias

import numpy as np

from frontends.common.source import Source
from ngcore.support.dtypes import Array
from ngimport.comparison.differences import Difference, over_trials
from ngimport.comparison.ragged_batches import Arrays
from ngimport.execution.runner import PreparedRun, Runner
from ngimport.feeds.recordings import Recording

# Enough for what one call writes to pass through a short buffer. The recorders make as many.
CALLS = 8
# Far from the seeds of a comparison's other trials.
_SEED_STEP = 1 << 32

Runs: TypeAlias = Iterator[tuple[PreparedRun, dict[str, Any]]]


def next_value_name(name: str) -> str:
    return f"{name}_out"


def handed_state(source: Source) -> dict[str, str]:
    """A converted file's state: the inputs with a default, each with the output that the caller is to feed it."""
    names = (name for name, port in source.optional_inputs.items() if port in source.with_default)
    return {name: next_value_name(name) for name in names if next_value_name(name) in source.outputs}


def later_inputs(first: Arrays, make_up: Callable[[int], Arrays], seed: int) -> list[Arrays]:
    """For each later call, random inputs of the same shapes. On equal ones, a stale state could pass for a new one."""

    def fits(name: str, array: Any) -> bool:
        return isinstance(array, np.ndarray) and array.shape == getattr(first.get(name), "shape", None)

    drawn = (make_up(seed + call * _SEED_STEP) for call in range(1, CALLS) if first)
    return [{name: array for name, array in each.items() if fits(name, array)} for each in drawn]


def each_call(feeds: Mapping[str, Any], later: Iterable[Arrays] = ()) -> Iterator[Arrays]:
    """The feeds of one call after another. `later` holds what differs from the first."""
    return ({**feeds, **changes} for changes in chain([{}], later, repeat({})))


def successive_calls(runner: Runner, feeds_by_call: Iterable[Arrays]) -> Runs:
    """Each call with its results, for as long as they are asked for."""
    state: dict[str, Array] = {}
    fed_back: Arrays = {}
    for feeds in feeds_by_call:
        call = runner.prepare(feeds | fed_back, None, state)
        results, written = call.with_state()
        yield call, results
        state |= written
        if handed := {name: output for name, output in handed_state(runner.source).items() if name not in feeds}:
            new = runner.run(feeds | fed_back, handed.values())
            fed_back = {name: new[output] for name, output in handed.items()}


def calls_to_compare(recording: Recording, runner: Runner, notes: list[str]) -> list[dict[str, Any]]:
    """The recorded outputs of each call."""
    interface = runner.interface
    if recording.later and runner.source.trains(interface.outputs.values(), set(interface.inputs.values())):
        notes.append("only the first call was compared: the framework's also trains the model, and ngimport's does not")
        return [recording.outputs]
    if recording.later:
        notes.append(f"{1 + len(recording.later)} successive calls were compared, since the model has state")
    elif runner.state:
        notes.append(
            "the model has state, but the recording holds only its first call; record it again to compare more"
        )
    return [recording.outputs, *recording.later]


def over_calls(calls: Sequence[Mapping[str, Difference]]) -> dict[str, Difference]:
    """For each output the first call that fails, since later ones inherit its fault; or else the worst."""
    merged = {}
    for name in dict.fromkeys(name for found in calls for name in found):
        each = {number: found[name] for number, found in enumerate(calls, 1) if name in found}
        failing = next((number for number, found in each.items() if not found.passed), None)
        merged[name] = each[failing] if failing else over_trials(list(each.values()))
        if failing and failing > 1:
            merged[name] = replace(merged[name], problem=f"{merged[name].problem} on call {failing}")
    return merged
