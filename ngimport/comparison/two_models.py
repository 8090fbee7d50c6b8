"""Holding another model to a source, on the same inputs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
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
from ngimport.comparison.counterpart import Counterpart, Layouts, Other
from ngimport.comparison.evidence import lacking_evidence, telling_feeds
from ngimport.comparison.provenance import File, hashed, own_version
from ngimport.comparison.ragged_batches import Arrays
from ngimport.comparison.report import Report
from ngimport.comparison.tolerances import check_tolerances
from ngimport.comparison.trials import SEEDED_BATCH, Recorder, Request, held_to_calls
from ngimport.execution.interface import as_names, output_port
from ngimport.execution.options import CompilerOptions, LoadOptions, make_runner
from ngimport.execution.runner import Runner
from ngimport.feeds.feeds import Feeds
from ngimport.feeds.recordings import Recording
from ngimport.feeds.seeding import Ranges, seeded_feeds


@dataclass(frozen=True)
class OtherFile:
    """The model that `compare` was given in place of a recording, and how it answers to the source."""

    path: PathLike
    source: Source
    names: Mapping[str, str]
    layouts: Layouts

    def files(self) -> tuple[File, ...]:
        return hashed(**{"other model": [Path(self.path)], "other weights": self.source.weight_files})

    def loaded(self, options: LoadOptions) -> Other:
        """Its inner tensors count as outputs only if they are asked for, since names may agree by chance."""
        source = self.source
        asked = [*self.names.values(), *(self.names.get(name, name) for name in as_names(options.get("outputs")))]
        inputs = source.optional_inputs | source.inputs
        inner = [name for name in asked if name not in inputs and output_port(source, name)]
        settings: Any = {key: value for key, value in options.items() if key in CompilerOptions.__annotations__}

        @cache
        def runner_for(outputs: tuple[str, ...]) -> Runner:
            with located(self.path):
                return make_runner(source, LoadOptions(outputs=outputs) | settings)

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
        self._request, self._recorder, source = request, recorder, request.source
        self._notes: list[str] = []
        self._given = pairing.without_outputs(source, request.feeds, request.options, self._notes)
        self._runner = runner = make_runner(source, request.options, self._given)
        check_tolerances(request.rtol, request.atol, runner.interface.outputs)
        self._notes += pairing.cuts(source, runner.interface)
        loaded = other.loaded(request.options)
        self._counterpart = Counterpart(runner, loaded, self._given, other.names, other.layouts)
        self._batch = _fixed_batch(loaded.inputs[name] for name in self._counterpart.needed)

    def trial(self, seed: int, is_repeat: bool = False) -> tuple[Report, Recording]:
        arrays = pairing.converted(self._runner, self._given)
        make_up = partial(seeded_for, self._counterpart, self._runner, dict(arrays), self._batch, self._request.ranges)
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
        repeated = recording if recording.later else replace(recording, later=[recording.outputs] * (count - 1))
        report = held_to(repeated, self._counterpart, self._runner, arrays, self._request, bool(seeded))
        report.notes[:0] = [*self._notes, *([] if is_repeat else seeded.notes)]
        return report, recording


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
    recording: Recording, counterpart: Counterpart, runner: Runner, feeds: Arrays, request: Request, is_random: bool
) -> Report:
    """The other model's outputs, against what the recording holds for the source."""
    if not (names := [name for name in counterpart.outputs if name in recording.outputs]):
        raise Error(f"no output could be compared: the file has {listing(recording.outputs)}")
    notes: list[str] = []
    recorded = calls_to_compare(recording, runner, notes)
    by_call = partial(each_call, feeds, [pairing.converted(runner, each) for each in recording.later_inputs])
    theirs = ({name: computed[name] for name in names} for computed in counterpart.calls(by_call()))
    first = runner.prepare(feeds)
    ours = (call for call, _ in successive_calls(runner, by_call())) if recording.later else [first]
    outputs = held_to_calls(runner, zip(ours, theirs, strict=False), recorded, request)
    notes[:0] = dict.fromkeys(counterpart.notes)
    inconclusive = lacking_evidence(first, names, recorded, is_random, notes)
    if unrecorded := [name for name in counterpart.outputs if name not in names]:
        notes.append(f"not compared, since the file lacks them: {listing(unrecorded)}")
    return Report(request.path, recording.maker, None, outputs, notes, inconclusive=inconclusive)
