"""Running a new ONNX file in onnxruntime, and holding it to the model that it was made from."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from frontends.common.specs import TensorSpec
from frontends.onnx.frontend import FRONTEND as ONNX
from ngcore.support.errors import Error
from ngimport.comparison import live, pairing
from ngimport.comparison.calls import CALLS, later_inputs
from ngimport.comparison.counterpart import Counterpart, Other
from ngimport.comparison.provenance import own_version
from ngimport.comparison.ragged_batches import Arrays
from ngimport.comparison.report import Report, merged
from ngimport.comparison.trials import Request
from ngimport.comparison.two_models import held_to, own_recording, seeded_for
from ngimport.execution.interface import find_input
from ngimport.execution.runner import Runner
from ngimport.export.models import ExportedModel, draws_at_random
from ngimport.export.remainder import computed_in_front
from ngimport.export.rounding import excusing_steps, step_of
from ngimport.feeds.recordings import Recording

# In order of preference, since a model may take fewer sizes than its file admits. Few other axes have length 3.
_FIRST_SIZES = (3, 2, 1, 64)
_FROM_THE_FRONT = "the inputs were computed from random inputs of the whole model"


class _Sample(NamedTuple):
    """Inputs, with what the source makes of them and notes on those that are random."""

    arrays: Arrays
    recording: Recording
    notes: list[str]


def has_runtime() -> bool:
    """Importing onnxruntime would start its telemetry, so only the recorder does, which turns that off first."""
    return find_spec("onnxruntime") is not None


def host_runtime() -> None:
    """From now on onnxruntime runs in this process, since starting it takes longer than most checks do."""
    live.HOSTED.add(ONNX.reference.recorder)


class Verification:
    def __init__(
        self,
        request: Request,
        runner: Runner,
        model: ExportedModel,
        draft: Path,
        seed: int,
        timeout: float,
        excuses_rounding: bool = False,
    ) -> None:
        """If it `excuses_rounding`, a quantised output may be a few steps off, and a note then says so."""
        outputs = model.boundary.outputs if excuses_rounding else {}
        self._steps = {name: step for name, value in outputs.items() if (step := step_of(value))}
        self._request, self._runner, self._model, self._seed = request, runner, model, seed
        self._draft, self._timeout = draft, timeout
        self._notes: list[str] = []
        # onnxruntime and its version, once it has run.
        self.runtime = ""

    def __call__(self, recordings: list[Recording]) -> Report:
        """Against each recording, or else the imported model; and against the latter at another batch size."""
        given = pairing.converted(self._runner, self._request.feeds)
        samples = []
        for recording in [*recordings] or (None,):
            feeds = given | (self._recorded_inputs(recording, given) if recording else {})
            counterpart = self._counterpart(feeds)
            samples.append(self._first_sample(counterpart, feeds, recording))
        last = samples[-1]
        if last.notes == [_FROM_THE_FRONT]:
            # The batch is then that of the whole model, and need be no axis of these inputs.
            with suppress(Error):
                samples.append(self._sample(counterpart, feeds, 1, None)._replace(notes=[]))
        elif batched := self._batched(last.arrays):
            samples += self._at_another_size(counterpart, feeds, batched, len(last.arrays[batched[0]]))
        if recordings and len(samples) > len(recordings):
            self._notes.append(f"at the second batch size the reference is the source model, run by {own_version()}")
        report = merged([self._held_to(sample, counterpart) for sample in samples])
        if report.passed:
            report = self._when_optimised(report, feeds, last)
        elif draws_at_random(self._model.boundary.graph):
            self._notes.append(
                "the model draws random numbers, which differ from run to run; --no-verify keeps the file"
            )
        return replace(report, notes=[*(note for x in samples for note in x.notes), *self._notes, *report.notes])

    def _held_to(self, sample: _Sample, counterpart: Counterpart) -> Report:
        report = held_to(sample.recording, counterpart, self._runner, sample.arrays, self._request, bool(sample.notes))
        return excusing_steps(report, self._steps)

    def _when_optimised(self, report: Report, feeds: Arrays, sample: _Sample) -> Report:
        """Wrong numbers from onnxruntime's optimiser are not the file's fault, but its users would get them."""
        remedy = "graph_optimization_level = ORT_DISABLE_ALL"
        try:
            optimised = self._held_to(sample, self._counterpart(feeds, optimise=True))
        except Error as error:
            self._notes.append(f"onnxruntime runs it only with {remedy}: {' '.join(str(error).split())}")
            return report
        if all(found.passed for found in optimised.outputs.values()):
            self._notes.append("it matches with onnxruntime's graph optimisations on as well")
            self._notes += [f"with them on, {note}" for note in optimised.notes if note not in report.notes]
            return report
        if _only_rounds_further(optimised):
            self._notes.append("with onnxruntime's graph optimisations on, rounding takes it just past the tolerance")
            return report
        self._notes.append(
            "it matches only with onnxruntime's graph optimisations off, and by default they are on; "
            f"--no-verify (verify=False) writes it, to be run with {remedy}"
        )
        return optimised

    def _recorded_inputs(self, recording: Recording, given: Arrays) -> Arrays:
        with pairing.fitting(recording):
            recorded = pairing.recorded_inputs(self._runner, recording, given)
            pairing.require_inputs(self._runner, recording, [*given, *recorded])
            return recorded

    def _counterpart(self, feeds: Arrays, optimise: bool = False) -> Counterpart:
        boundary = self._model.boundary
        specs = {name: TensorSpec.of(value.type) for name, value in boundary.inputs.items()}
        # Every name is given, so that none is paired by guessing. A feed may spell its input in another way.
        own = {find_input(self._runner.source, name): name for name in boundary.own_inputs}
        ports = {name: find_input(self._runner.source, name) for name in feeds}
        names = {name: own[port] for name, port in ports.items() if port in own} | boundary.renamed
        other = Other(specs, list(boundary.outputs), lambda _: (), partial(self._calls, optimise))
        return Counterpart(self._runner, other, feeds, names)

    def _calls(self, optimise: bool, feeds_by_call: Iterable[Arrays], names: list[str]) -> Iterator[Arrays]:
        state = self._model.boundary.state
        fetched = list(dict.fromkeys([*names, *state.values()]))
        fed_back: Arrays = {}
        for feeds in feeds_by_call:
            feeds = feeds | fed_back
            recording = live.record(
                ONNX.reference, sys.executable, self._draft, feeds, fetched, optimise=optimise, timeout=self._timeout
            )
            self.runtime = recording.maker or ""
            yield recording.outputs
            fed_back = {name: recording.outputs[new] for name, new in state.items()}

    def _sample(self, counterpart: Counterpart, feeds: Arrays, size: int, recording: Recording | None) -> _Sample:
        if not (feeds or recording or self._request.ranges) and (
            found := computed_in_front(self._runner, size, self._seed)
        ):
            sample = self._sample(counterpart, found, size, None)
            return sample._replace(notes=[_FROM_THE_FRONT])
        make_up = partial(seeded_for, counterpart, self._runner, feeds, size, self._request.ranges)
        arrays = feeds | (seeded := make_up(self._seed))
        if not recording:
            later, count = (later_inputs(seeded, make_up, self._seed), CALLS) if self._model.boundary.state else ([], 1)
            recording = own_recording(self._runner, arrays, later, count)
        return _Sample(arrays, recording, seeded.notes)

    def _first_sample(self, counterpart: Counterpart, feeds: Arrays, recording: Recording | None) -> _Sample:
        errors = []
        for size in _FIRST_SIZES:
            try:
                return self._sample(counterpart, feeds, size, recording)
            except Error as error:
                errors.append(error)
        errors[0].hints.append("The source itself fails on these inputs; -i (feeds=) gives others.")
        raise errors[0]

    def _batched(self, arrays: Arrays) -> list[str]:
        """The inputs whose first axis is free in the file, and as long as that of the first of them."""
        inputs = self._model.boundary.inputs
        free = [
            name
            for name, value in inputs.items()
            if name in arrays and value.rank and not isinstance(value.shape[0], int) and len(arrays[name])
        ]
        return [name for name in free if len(arrays[name]) == len(arrays[free[0]])]

    def _at_another_size(
        self, counterpart: Counterpart, feeds: Arrays, batched: list[str], first: int
    ) -> list[_Sample]:
        """One sample for choice, where a length can be mistaken for broadcasting; but some models need whole groups."""
        for size in sorted({1, 3, 2 * first} - {first}):
            resized = feeds | {name: _resized(feeds[name], size) for name in batched if name in feeds}
            with suppress(Error):
                sample = self._sample(counterpart, resized, size, None)
                if len(sample.arrays[batched[0]]) == size:
                    self._notes.append(f"compared at batch sizes {first} and {size}")
                    return [sample]
        self._notes.append(f"compared at batch size {first} only: the source itself failed at the other sizes tried")
        return []


def _only_rounds_further(optimised: Report) -> bool:
    """The optimiser reorders sums, so its rounding comes on top of that which the tolerance allows the file."""
    return all(
        found.diagnosis and found.diagnosis.kind == "rounding" and (found.tolerance_used or 0) <= 2
        for found in optimised.outputs.values()
        if not found.passed
    )


def _resized(batch: Any, size: int) -> Any:
    """So many of its samples, starting again when they run out."""
    rows = np.arange(size) % len(batch)
    return [batch[row] for row in rows] if isinstance(batch, list) else batch[rows]
