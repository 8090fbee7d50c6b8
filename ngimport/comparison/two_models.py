"""Holding another model to a source, on the same inputs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from frontends.common.source import Source
from frontends.common.specs import TensorSpec
from ngcore.support.errors import Error, ShapeError, listing, located
from ngcore.support.files import PathLike
from ngimport.comparison import pairing
from ngimport.comparison.calls import CALLS, calls_to_compare, each_call, later_inputs, successive_calls
from ngimport.comparison.counterpart import Counterpart, Layouts, Other, paired_by_name
from ngimport.comparison.evidence import lacking_evidence, telling_feeds
from ngimport.comparison.partners.ends import (
    Adapter,
    assignments,
    calibrated_ranges,
    ends_of,
    outputs_by_values,
    parts_of,
    unlike_ends,
)
from ngimport.comparison.partners.layers import PairedLayers, Run
from ngimport.comparison.provenance import File, hashed, own_version
from ngimport.comparison.ragged_batches import Arrays
from ngimport.comparison.report import Report, merged_layers
from ngimport.comparison.report_data import ComparedLayer
from ngimport.comparison.tolerances import check_tolerances, setting_for
from ngimport.comparison.trials import SEEDED_BATCH, Recorder, Request, held_to_calls
from ngimport.execution.interface import as_names, find_input, output_port
from ngimport.execution.options import DEFAULTS, CompilerOptions, LoadOptions, make_runner
from ngimport.execution.runner import Runner
from ngimport.feeds.feeds import Feeds
from ngimport.feeds.recordings import Recording
from ngimport.feeds.seeding import Ranges, seeded_feeds

# Of a batch that the other model takes in parts, the layers are compared on so many.
_MOST_PARTS = 8


@dataclass(frozen=True)
class OtherFile:
    """The model that `compare` was given in place of a recording, and how it answers to the source."""

    path: PathLike
    source: Source
    names: Mapping[str, str]
    layouts: Layouts

    def files(self) -> tuple[File, ...]:
        return hashed(**{"other model": [Path(self.path)], "other weights": self.source.weight_files})

    def runners(self, options: LoadOptions) -> Callable[[tuple[str, ...]], Runner]:
        """For any of its outputs."""
        settings: Any = {key: value for key, value in options.items() if key in CompilerOptions.__annotations__}

        @cache
        def runner_for(outputs: tuple[str, ...]) -> Runner:
            with located(self.path):
                return make_runner(self.source, LoadOptions(outputs=outputs) | settings)

        return runner_for

    def loaded(self, runner_for: Callable[[tuple[str, ...]], Runner], asked: list[str]) -> Other:
        """Its inner tensors count as outputs only if they are `asked` for, since names may agree by chance."""
        source = self.source
        inputs = source.optional_inputs | source.inputs
        inner = [name for name in asked if name not in inputs and output_port(source, name)]

        def needed(outputs: list[str]) -> list[str]:
            ports = runner_for(tuple(outputs)).needed_inputs()
            return [name for name, port in ports.items() if "optional" not in source.spec_of(port).kind]

        def keeps_state(outputs: list[str]) -> bool:
            return bool(runner_for(tuple(outputs)).state)

        def calls(feeds: Iterable[Arrays], outputs: list[str]) -> Iterator[Arrays]:
            try:
                with located(self.path):
                    yield from (results for _, results in successive_calls(runner_for(tuple(outputs)), feeds))
            except ShapeError as error:
                error.hints.append(
                    "That is after --other-layout (layouts=), which takes the source's layout first."
                    if self.layouts
                    else "If its axes are in another order, say so: --other-layout NHWC:NCHW (layouts=)."
                )
                raise

        specs = {name: source.spec_of(port) for name, port in inputs.items()}
        outputs = [*dict.fromkeys([*source.outputs, *inner])]
        return Other(specs, outputs, needed, calls, source.packing.takes_ragged_batches, keeps_state)


class ModelComparison:
    """The source runs through `recorder` if there is one, and otherwise in ngimport, as the other model always does."""

    def __init__(self, request: Request, other: OtherFile, recorder: Recorder | None) -> None:
        self._request, self._other, self._recorder, source = request, other, recorder, request.source
        self._notes: list[str] = []
        self._given = pairing.without_outputs(source, request.feeds, request.options, self._notes)
        self._runner = runner = make_runner(source, request.options, self._given)
        check_tolerances(request.rtol, request.atol, runner.interface.outputs)
        self._notes += pairing.cuts(source, runner.interface)
        ends = {*runner.interface.inputs, *self._given, *runner.interface.outputs}
        self._pinned = {x: y for x, y in other.names.items() if request.layers and x not in ends}
        names = {x: y for x, y in other.names.items() if x not in self._pinned}
        asked = [*names.values(), *(names.get(name, name) for name in as_names(request.options.get("outputs")))]
        self._runner_for = other.runners(request.options)
        self._loaded = other.loaded(self._runner_for, asked)
        self._adapter, self._counterpart = self._connected(self._completed(names), self._notes)

    def _connected(self, names: Mapping[str, str], notes: list[str]) -> tuple[Adapter, Counterpart]:
        adapter = Adapter(self._loaded, not self._other.layouts, notes)
        counterpart = Counterpart(self._runner, adapter.other, self._given, names, self._other.layouts)
        our_inputs, our_outputs = ends_of(self._runner)
        their_inputs, their_outputs = ends_of(self._runner_for(counterpart.fetched))
        adapter.inputs = {y: grids for _, y, grids in unlike_ends(counterpart.inputs, our_inputs, their_inputs)}
        unlike = list(unlike_ends(counterpart.outputs, our_outputs, their_outputs))
        adapter.outputs = {name: grid for _, name, (_, grid) in unlike if grid}
        self._decoded = {name: grid for name, _, (grid, _) in unlike if grid}
        return adapter, counterpart

    def _completed(self, names: dict[str, str]) -> dict[str, str]:
        """With the inputs and outputs that no name pairs. For layers, values decide among inputs of one type."""
        runner, other = self._runner, self._loaded
        specs = {name: runner.spec(port) for name, port in runner.needed_inputs().items()}
        inputs, outputs = (
            paired_by_name(specs, other.inputs, names),
            paired_by_name(runner.interface.outputs, other.outputs, names),
        )
        ours = [name for name in runner.interface.outputs if name not in outputs]
        theirs = [name for name in other.outputs if name not in outputs.values()]
        ways = [names]
        with suppress(Error):
            left = {name: other.inputs[name] for name in other.needed([*other.outputs]) if name not in inputs.values()}
            found = assignments({name: spec for name, spec in specs.items() if name not in inputs}, left)
            if len(left) > 1 and (len(found) == 1 or self._request.layers):
                ways = [names | way for way in found] or ways
        best, least = ways[0], math.inf
        if len(ways) > 1 or (ours and theirs and len(ours) + len(theirs) > 2):
            for way in ways:
                with suppress(Error):
                    results, other_results = self._all_results(way | dict(zip(ours, theirs, strict=False)))
                    pairs = outputs_by_values({x: results[x] for x in ours}, {y: other_results[y] for y in theirs})
                    gaps = [gap for _, gap in outputs_by_values(results, other_results).values()]
                    if (gap := sum(gaps) / len(gaps) if gaps else 2) < least:
                        best, least = way | {x: y for x, (y, _) in pairs.items()}, gap
        self._notes += [f"{x!r} was paired with {y!r} by shape and values" for x, y in best.items() if x not in names]
        return best

    def _all_results(self, names: Mapping[str, str]) -> tuple[Arrays, Arrays]:
        """Each model's, by its own names, as real numbers."""
        adapter, counterpart = self._connected(names, [])
        arrays = pairing.converted(self._runner, self._given)
        arrays |= self._make_up(counterpart, arrays)(0)
        next(counterpart.calls([arrays]))
        runners = self._runner, self._runner_for(tuple(self._loaded.outputs))
        ours, theirs = (
            {name: grid.decoded(x) if (grid := grids.get(name)) else x for name, x in runner.run(feeds).items()}
            for runner, feeds in zip(runners, next(self._runs(adapter.fed, arrays)), strict=True)
            for grids in [ends_of(runner)[1]]
        )
        return ours, theirs

    def _make_up(self, counterpart: Counterpart, given: Arrays) -> Callable[[int], Feeds]:
        batch = _fixed_batch(self._loaded.inputs[name] for name in counterpart.needed)
        # Floats beyond what the other model was calibrated for would only be clipped.
        theirs, ours = calibrated_ranges(self._runner_for(counterpart.fetched)), ends_of(self._runner)[0]
        fed = {find_input(self._runner.source, name) for name in given}
        floats = {
            x for x, port in self._runner.needed_inputs().items() if port not in fed and x in ours and not ours[x]
        }
        ranges = {x: theirs[y] for x, y in counterpart.inputs.items() if x in floats and y in theirs}
        ranges |= self._request.ranges or {}
        return partial(seeded_for, counterpart, self._runner, dict(given), batch, ranges)

    def trial(self, seed: int, is_repeat: bool = False) -> tuple[Report, Recording]:
        arrays = pairing.converted(self._runner, self._given)
        make_up = self._make_up(self._counterpart, arrays)
        seeded = make_up(seed)
        if is_repeat and not seeded:
            raise Error("no input is random, so every trial would be the same", "Leave --trials (trials=) out.")
        arrays |= seeded
        names = list(self._counterpart.outputs)
        count = CALLS if self._runner.state or self._counterpart.keeps_state else 1
        later = later_inputs(seeded, make_up, seed) if self._runner.state else []
        if self._recorder:
            recording = self._recorder(arrays, names, later=later)
        else:
            recording = own_recording(self._runner, arrays, later, count)
        # A recorder makes one call of a model that writes nothing, since all would be alike.
        first, *rest = map(
            self._as_numbers, [recording.outputs, *(recording.later or [recording.outputs] * (count - 1))]
        )
        repeated = replace(recording, outputs=first, later=rest)
        adapt = self._adapter.as_expected
        report = held_to(repeated, self._counterpart, self._runner, arrays, self._request, bool(seeded), adapt)
        if self._request.layers:
            layers = self._layers(arrays, all(found.passed for found in report.outputs.values()))
            unpaired = ["no layer could be paired"] * (bool(layers) and not any(layer.own for layer in layers))
            report = replace(report, layers=layers, inconclusive=[*report.inconclusive, *unpaired])
            if seeded and any(layer.is_culprit and layer.quantization for layer in layers):
                report.notes.append("random inputs may not suit the calibrated ranges; pass real ones with -i (feeds=)")
        report.notes[:0] = [*self._notes, *([] if is_repeat else seeded.notes)]
        return report, recording

    def _as_numbers(self, outputs: Arrays) -> Arrays:
        return outputs | {name: grid.decoded(outputs[name]) for name, grid in self._decoded.items() if name in outputs}

    def _runs(self, fed: list[Arrays], arrays: Arrays) -> Iterator[tuple[Arrays, Arrays]]:
        """Both models' feeds, where the other may have taken the batch in parts."""
        lengths = {name: len(x) for name, x in arrays.items() if isinstance(x, list) or np.ndim(x)}
        batched = [name for name, length in lengths.items() if length and not length % len(fed)]
        return zip(parts_of(arrays, batched, len(fed)), fed, strict=True)

    def _layers(self, arrays: Arrays, outputs_agree: bool) -> list[ComparedLayer]:
        request, counterpart = self._request, self._counterpart
        self._adapter.fed.clear()
        next(counterpart.calls([arrays]))
        limit = (DEFAULTS | request.options)["max_iterations"]
        found = []
        for ours, theirs in islice(self._runs(self._adapter.fed, arrays), _MOST_PARTS):
            source = Run(self._runner.prepare(ours), list(self._pinned), limit)
            with located(self._other.path):
                other = Run(self._runner_for(counterpart.fetched).prepare(theirs), list(self._pinned.values()), limit)
            paired = PairedLayers(source, other, counterpart.outputs, self._pinned)
            found.append(paired.compared(setting_for(request.rtol), setting_for(request.atol), outputs_agree))
        return merged_layers(found)


def _fixed_batch(specs: Iterable[TensorSpec]) -> int:
    """Converters often fix a batch size that the source leaves free."""
    firsts = (shape[0] for spec in specs if len(shape := spec.shape or ()) > 1)
    return next(filter(None, firsts), SEEDED_BATCH)


def seeded_for(
    counterpart: Counterpart, runner: Runner, given: Arrays, batch: int, ranges: Ranges | None, seed: int
) -> Feeds:
    """Random inputs, with sequences of one length unless the other model can take several at once."""
    seeded = telling_feeds(runner, given, partial(seeded_feeds, runner, given, batch, seed, ranges))
    ragged = {name: rows for name, rows in seeded.items() if name in counterpart.sequential and isinstance(rows, list)}
    if ragged and not counterpart.takes_ragged_batches and not any(name in given for name in counterpart.sequential):
        for name, rows in ragged.items():
            seeded[name] = np.stack([np.resize(row, max(rows, key=len).shape) for row in rows])
        seeded.notes[-1] += ", each then repeated to the length of the longest"
    return seeded


def own_recording(runner: Runner, feeds: Arrays, later: list[Arrays], count: int) -> Recording:
    first, *rest = (results for _, results in islice(successive_calls(runner, each_call(feeds, later)), count))
    return Recording(feeds, first, own_version(), later=rest, later_inputs=later)


def held_to(
    recording: Recording,
    counterpart: Counterpart,
    runner: Runner,
    feeds: Arrays,
    request: Request,
    is_random: bool,
    adapt: Callable[[str, Any, Any], Any] = lambda name, result, expected: result,
) -> Report:
    """The other model's outputs, against what the recording holds for the source."""
    if not (names := [name for name in counterpart.outputs if name in recording.outputs]):
        raise Error(f"no output could be compared: the file has {listing(recording.outputs)}")
    notes: list[str] = []
    recorded = calls_to_compare(recording, runner, notes)
    by_call = partial(each_call, feeds, [pairing.converted(runner, each) for each in recording.later_inputs])
    theirs = (
        {name: adapt(name, computed[name], expected.get(name)) for name in names}
        for expected, computed in zip(recorded, counterpart.calls(by_call()), strict=False)
    )
    first = runner.prepare(feeds)
    ours = (call for call, _ in successive_calls(runner, by_call())) if recording.later else [first]
    outputs = held_to_calls(runner, zip(ours, theirs, strict=False), recorded, request)
    notes[:0] = dict.fromkeys(counterpart.notes)
    inconclusive = lacking_evidence(first, names, recorded, is_random, notes)
    if unrecorded := [name for name in counterpart.outputs if name not in names]:
        notes.append(f"not compared, since the file lacks them: {listing(unrecorded)}")
    return Report(request.path, recording.maker, None, outputs, notes, inconclusive=inconclusive)
