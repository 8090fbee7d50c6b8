"""Running a new ONNX file in onnxruntime, and holding it to the model that it was made from."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from frontends.common.source import TensorSpec
from ngcore.errors import Error, listing
from ngimport.comparison import live, pairing
from ngimport.comparison.batches import Arrays
from ngimport.comparison.counterpart import Counterpart, Other
from ngimport.comparison.provenance import this_engine
from ngimport.comparison.recording import Recording
from ngimport.comparison.report import Report, merged
from ngimport.comparison.trials import Request
from ngimport.comparison.two_models import held_to, own_recording, seeded_for
from ngimport.export.models import ExportedModel, draws_at_random
from ngimport.interface import find_input
from ngimport.runner import Runner

# One sample, where a length can be mistaken for broadcasting, and a number that few other axes have.
_BATCHES = (3, 1)


def runtime() -> str | None:
    """onnxruntime and its version, if it can be imported."""
    try:
        import onnxruntime
    except ImportError:
        return None
    return f"onnxruntime {onnxruntime.__version__}"


class Verification:
    def __init__(
        self, request: Request, runner: Runner, model: ExportedModel, draft: Path, seed: int, timeout: float
    ) -> None:
        self._request, self._runner, self._model, self._seed = request, runner, model, seed
        self._draft, self._timeout = draft, timeout
        self._notes: list[str] = []
        self._sizes: list[int | None] = []

    def __call__(self, recordings: list[Recording]) -> Report:
        """Against each recording, or else the imported model; and against the latter at another batch size."""
        given = pairing.converted(self._runner, self._request.feeds)
        reports = []
        for recording in [*recordings] or (None,):
            feeds = given | (self._recorded_inputs(recording, given) if recording else {})
            counterpart = self._counterpart(feeds)
            arrays = self._completed(counterpart, feeds, _BATCHES[0])
            reports.append(self._trial(counterpart, arrays, recording or own_recording(self._runner, arrays)))
        reports += self._at_another_size(counterpart, feeds, arrays, is_recorded=bool(recordings))
        report = merged(reports)
        if not report.passed and draws_at_random(self._model.boundary.graph):
            self._notes.append("the model draws random numbers, which no two runs share; --no-verify keeps the file")
        if sizes := [size for size in dict.fromkeys(self._sizes) if size is not None]:
            self._notes.append(f"compared at batch size{'s' * (len(sizes) > 1)} {' and '.join(map(str, sizes))}")
        return replace(report, notes=[*self._notes, *report.notes])

    def _recorded_inputs(self, recording: Recording, given: Arrays) -> Arrays:
        with pairing.fitting(recording):
            recorded = pairing.recorded_inputs(self._runner, recording, given)
            pairing.require_inputs(self._runner, recording, [*given, *recorded])
            return recorded

    def _counterpart(self, feeds: Arrays) -> Counterpart:
        boundary = self._model.boundary
        specs = {name: TensorSpec.of(value.type) for name, value in boundary.inputs.items()}
        # Every name is given, so that none is paired by guessing. A feed may spell its input in another way.
        own = {find_input(self._runner.source, name): name for name in specs if name not in boundary.lengths_inputs}
        ports = {name: find_input(self._runner.source, name) for name in feeds}
        names = {name: own[port] for name, port in ports.items() if port in own} | boundary.renamed
        return Counterpart(self._runner, Other(specs, list(boundary.outputs), lambda _: (), self._run), feeds, names)

    def _run(self, feeds: Arrays, names: list[str]) -> Arrays:
        return live.record("onnx", sys.executable, self._draft, feeds, names, timeout=self._timeout).outputs

    def _completed(self, counterpart: Counterpart, feeds: Arrays, batch: int) -> Arrays:
        seeded = seeded_for(counterpart, self._runner, feeds, batch, self._seed, self._request.ranges)
        self._notes += [note for note in seeded.notes if note not in self._notes]
        return feeds | seeded

    def _trial(self, counterpart: Counterpart, arrays: Arrays, recording: Recording) -> Report:
        self._sizes.append(next((len(arrays[name]) for name in self._batched(arrays)), None))
        return held_to(recording, counterpart, self._runner, arrays, self._request)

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
        self, counterpart: Counterpart, given: Arrays, first: Arrays, is_recorded: bool
    ) -> Iterator[Report]:
        if not (batched := self._batched(first)):
            return
        size = next(size for size in reversed(_BATCHES) if size != len(first[batched[0]]))
        feeds = given | {name: _resized(given[name], size) for name in batched if name in given}
        notes = list(self._notes)
        try:
            arrays = self._completed(counterpart, feeds, size)
            recording = own_recording(self._runner, arrays)
        except Error as error:
            self._notes = [*notes, f"the source itself does not run at batch size {size}: {error.message}"]
            return
        if len(arrays[batched[0]]) != size:
            self._notes = [*notes, f"the source itself does not take {listing(batched)} at batch size {size}"]
            return
        if is_recorded:
            self._notes.append(f"at batch size {size} the reference is the imported model, run by {this_engine()}")
        yield self._trial(counterpart, arrays, recording)


def _resized(batch: Any, size: int) -> Any:
    """So many of its samples, from the last backwards and round again."""
    rows = (-1 - np.arange(size)) % len(batch)
    return [batch[row] for row in rows] if isinstance(batch, list) else batch[rows]
