"""One trial: a model and its reference on one set of inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, Protocol

import numpy as np

from frontends.common.nodes import Port
from frontends.common.source import Source
from ngcore.ir.graph import Value
from ngcore.runtime.executable import REFERENCE
from ngcore.support.errors import Error, ShapeError, Unsupported, listing
from ngimport.comparison import pairing
from ngimport.comparison.calls import Runs, calls_to_compare, each_call, later_inputs, over_calls, successive_calls
from ngimport.comparison.differences import Difference, differences, is_blank
from ngimport.comparison.evidence import lacking_evidence, telling_feeds
from ngimport.comparison.flips import Flips, excused
from ngimport.comparison.layers.checking import ILL_CONDITIONED, LayerCheck
from ngimport.comparison.lineage import quantizes_as_it_runs
from ngimport.comparison.outputs import axis_roles, expected_for, output_contexts
from ngimport.comparison.partners.grids import holds_codes
from ngimport.comparison.partners.layers import PairedLayers, Recorded, Run
from ngimport.comparison.ragged_batches import Arrays
from ngimport.comparison.random_tensors import random_tensors
from ngimport.comparison.report import Report
from ngimport.comparison.report_data import ComparedLayer
from ngimport.comparison.tolerances import Setting, check_tolerances, setting_for
from ngimport.execution.interface import find_input
from ngimport.execution.options import DEFAULTS, LoadOptions, choose_interface, make_runner
from ngimport.execution.runner import PreparedRun, Runner
from ngimport.feeds.array_files import flattened
from ngimport.feeds.feeds import Feeds
from ngimport.feeds.recordings import Recording
from ngimport.feeds.seeding import Ranges, seeded_feeds

# More than one sample, so that mixing samples up shows.
SEEDED_BATCH = 2


class Recorder(Protocol):
    def __call__(self, feeds: Arrays, outputs: list[str], *, later: list[Arrays], layers: bool = ...) -> Recording:
        """What the framework makes of these feeds, and of those that differ in `later` calls."""


@dataclass(frozen=True)
class Request:
    """What all the trials of a comparison have in common."""

    path: str
    source: Source
    options: LoadOptions
    feeds: dict[str, Any]
    layers: bool
    rtol: Setting
    atol: Setting
    ranges: Ranges | None


def held_to_calls(
    runner: Runner, calls: Runs, recorded: Sequence[Mapping[str, Any]], request: Request
) -> dict[str, Difference]:
    """The results of successive calls against the recorded ones. Each comes with the source's own call."""
    found = []
    for outputs, (call, results) in zip(recorded, calls, strict=False):
        expected = expected_for(results, outputs)
        contexts = output_contexts(call, runner.compiler, dict.fromkeys(call.cut.outputs) | results, expected)
        arrays = differences(flattened(results), expected, request.rtol, request.atol, contexts)
        elements = {
            key: replace(x, element_of=key.rpartition("[")[0]) for key, x in arrays.items() if key not in results
        }
        found.append(arrays | elements)
    if not found[0]:
        raise Error("no output could be compared: each is an empty list, or absent")
    return over_calls(found)


class Comparison:
    """A model, ready to be held to one recording or to any number of live runs."""

    def __init__(self, request: Request, reference: Recording | Recorder) -> None:
        self._request, source = request, request.source
        self._notes: list[str] = []
        self._options = request.options
        self._given = given = pairing.without_outputs(source, request.feeds, self._options, self._notes)
        self._reference = pairing.sorted_out(reference, source) if isinstance(reference, Recording) else reference
        self._saved = saved = self._reference if isinstance(self._reference, Recording) else Recording({}, {})
        if isinstance(reference, Recording):
            pairing.require_known_names(saved, source)
            outputs = pairing.recorded_outputs(saved, source, self._options, given, self._notes)
            self._options = {**self._options, "outputs": outputs}
        elif source.training and source.training.labels and not self._options.get("outputs"):
            # Labels can be generated, so the losses are checked too.
            self._options = {**self._options, "outputs": [*source.outputs | source.training.predictions]}
        self._fed = {**given, **saved.inputs}
        self._interface = choose_interface(source, self._options, self._fed)
        check_tolerances(request.rtol, request.atol, self._interface.outputs)
        self._notes += [*self._interface.notes, *pairing.cuts(source, self._interface)]
        self._failure: Error | None = None
        try:
            self._runner = make_runner(source, self._options, self._fed)
        except Error as error:
            self._failure = self._put_off(error)
            self._runner = Runner(source, replace(self._interface, outputs={}), REFERENCE)

    def trial(self, seed: int, is_repeat: bool = False) -> tuple[Report, Recording]:
        notes = list(self._notes)
        with pairing.fitting(self._saved):
            arrays = pairing.converted(self._runner, self._given)
            arrays |= pairing.recorded_inputs(self._runner, self._saved, arrays)
            seeded = self._generated(arrays, seed)
            if is_repeat and not seeded:
                raise Error("no input is random, so every trial would be the same", "Leave --trials (trials=) out.")
            later = self._later_inputs(arrays, seeded, seed)
            arrays |= seeded
            notes += [] if is_repeat else seeded.notes
            try:
                calls = successive_calls(self._runner, each_call(arrays, later))
                call, results = self._first(calls, seeded)
            except Error as error:
                return self._trial_without_outputs(self._put_off(error), arrays, notes)
        report, recording = self._judged(chain([(call, results)], calls), arrays, later, bool(seeded), notes)
        if not isinstance(self._reference, Recording) and not self._runner.state:
            failing = {found.element_of or name for name, found in report.outputs.items() if not found.passed}
            if drawn := random_tensors(call, {name: results[name] for name in failing}):
                # If a framework cannot be fed there, the first report stands, and names the random operator.
                with suppress(Error):
                    return self._judged_on_same_draws(drawn, arrays, bool(seeded), notes)
        return report, recording

    def _judged_on_same_draws(
        self, drawn: list[str], arrays: dict[str, Any], is_random: bool, notes: list[str]
    ) -> tuple[Report, Recording]:
        arrays = arrays | self._runner.run(arrays, drawn)
        note = (
            f"the model draws random numbers in {listing(drawn)}, so its results vary from run to run; "
            "both sides were fed the same ones, and their distribution was not compared"
        )
        cut = Comparison(replace(self._request, feeds=arrays), self._reference)
        return cut._judged(successive_calls(cut._runner, each_call(arrays)), arrays, [], is_random, [*notes, note])

    def _judged(
        self, calls: Runs, arrays: dict[str, Any], later: list[Arrays], is_random: bool, notes: list[str]
    ) -> tuple[Report, Recording]:
        request, notes = self._request, list(notes)
        call, results = next(calls)
        recording = self._recording(arrays, later)
        recorded = calls_to_compare(recording, self._runner, notes)
        outputs = held_to_calls(self._runner, chain([(call, results)], calls), recorded, request)
        unoptimised = {}
        if self._options.get("backend") != "numpy" and not all(x.passed or is_blank(x) for x in outputs.values()):
            plain = make_runner(request.source, {**self._options, "backend": "numpy"}, self._fed)
            unoptimised = held_to_calls(plain, successive_calls(plain, each_call(arrays, later)), recorded, request)
        layers = self._layers(arrays, recording, call) if request.layers else []
        expected = expected_for(results, recording.outputs)
        inconclusive = lacking_evidence(call, results, recorded, is_random, notes)
        if not all(x.passed for x in outputs.values()) and quantizes_as_it_runs(call.translation.graph.outputs):
            is_strict = (request.rtol, request.atol) != (None, None) or len(recorded) > 1
            flips = Flips(call, self._runner.compiler, expected, outputs)
            if not is_strict and flips.could_explain():
                # A fault can hide among the flipped roundings, but not from a layer that is run alone.
                checked = layers or self._layers_unasked(arrays, recording, call)
                is_proved = bool(checked) and all(map(_is_sound, checked))
                if any(layer.is_culprit for layer in checked):
                    layers = checked
                elif is_proved or flips.are_evident():
                    outputs = excused(outputs, is_proved, notes)
                else:
                    notes.append(
                        "roundings that fell the other way, each a whole step, could explain this, but so could a "
                        "fault; a recording of this model's layers (--layers) tells which"
                    )
            elif not request.layers:
                notes.append(
                    "the model quantises its activations as it runs, so a last-bit difference can grow to a whole "
                    "step; --layers (layers=True) checks each layer alone"
                )
        if request.layers and not any(layer.own for layer in layers):
            inconclusive.append(pairing.why_no_layers(recording, request.source))
        if self._saved.outputs and not any(layer.is_culprit for layer in layers):
            notes += pairing.misshapen(flattened(results), expected)
        report = Report(request.path, recording.maker, None, outputs, notes, layers, unoptimised, None, inconclusive)
        return report, recording

    def _layers_unasked(self, arrays: Arrays, recording: Recording, call: PreparedRun) -> list[ComparedLayer]:
        if not isinstance(self._reference, Recording):
            with suppress(Error):
                recording = self._reference(arrays, list(self._interface.outputs), later=[], layers=True)
        return self._layers(arrays, recording, call) if recording.tensors else []

    def _generated(self, arrays: dict[str, Any], seed: int) -> Feeds:
        pairing.require_inputs(self._runner, self._saved, arrays)
        batches = (len(given) for given in arrays.values() if isinstance(given, list) or np.ndim(given) > 1)
        make_up = partial(seeded_feeds, self._runner, arrays, next(batches, SEEDED_BATCH), seed, self._request.ranges)
        seeded = telling_feeds(self._runner, arrays, make_up)
        if self._saved.outputs:
            warning = "the file's outputs can match only on the inputs that produced them; pass those with -i"
            seeded.notes = [f"{note}; {warning}" for note in seeded.notes]
        return seeded

    def _later_inputs(self, given: Arrays, seeded: Feeds, seed: int) -> list[Arrays]:
        if isinstance(self._reference, Recording) or not self._runner.state:
            return [pairing.converted(self._runner, each) for each in self._saved.later_inputs]
        return later_inputs(seeded, partial(self._generated, given), seed)

    def _first(self, calls: Runs, seeded: Feeds) -> tuple[PreparedRun, dict[str, Any]]:
        if self._failure:
            raise self._failure
        try:
            return next(calls)
        except ShapeError as error:
            if seeded:
                error.hints.append(
                    f"The dynamic dimensions of {listing(seeded)} were chosen by ngimport; "
                    "--shape (input_shapes=) sets them."
                )
            raise
        except Error as error:
            error.hints += [f"It ran on {note}. Pass others with -i (feeds=)." for note in seeded.notes]
            raise

    def _recording(self, arrays: Arrays, later: list[Arrays]) -> Recording:
        reference, outputs = self._reference, list(self._interface.outputs)
        return reference if isinstance(reference, Recording) else reference(arrays, outputs, later=later)

    def _put_off(self, error: Error) -> Error:
        """A node that fails may only be the victim of an earlier one that changed a shape. The layers will tell."""
        is_at_node = any(place.startswith("node ") for place in error.places)
        if not (self._request.layers and is_at_node) or isinstance(error, Unsupported):
            raise error
        return error

    def _trial_without_outputs(
        self, failure: Error, arrays: dict[str, Any], notes: list[str]
    ) -> tuple[Report, Recording]:
        try:
            recording = self._recording(arrays, [])
        except Error:
            raise failure from None
        layers = self._layers(arrays, recording, None)
        if not any(layer.is_culprit for layer in layers):
            raise failure
        expected = flattened({name: recording.outputs.get(name) for name in self._interface.outputs})
        outputs = {name: Difference(array.shape, None, None, "not computed") for name, array in expected.items()}
        notes.append(f"the whole model does not run: {': '.join([*failure.places, failure.message])}")
        return Report(self._request.path, recording.maker, None, outputs, notes, layers), recording

    def _layers(self, arrays: dict[str, Any], recording: Recording, call: PreparedRun | None) -> list[ComparedLayer]:
        request, interface = self._request, self._interface
        # An optional value that is not fed is absent.
        feeds: dict[Port, Any] = dict.fromkeys(
            port for port in interface.inputs.values() if "optional" in interface.specs[port].kind
        )
        feeds |= {find_input(request.source, name): array for name, array in arrays.items()}
        limit = (DEFAULTS | self._options)["max_iterations"]
        tensors = pairing.recorded_tensors(recording, request.source)
        if call and recording.tensors and _lacks_all_codes(call, tensors):
            recorded = Recorded({**arrays, **recording.tensors, **recording.outputs})
            paired = PairedLayers(Run(call, [], limit), recorded, {}, {})
            return paired.compared(setting_for(request.rtol), setting_for(request.atol), outputs_agree=False)
        roles = axis_roles(call) if call else {}
        check = LayerCheck(request.source, interface, request.rtol, request.atol, limit, roles, call is not None)
        return check(feeds, tensors)


def _lacks_all_codes(call: PreparedRun, recorded: Mapping[Port, Any]) -> bool:
    """Whether the model is quantised and the recording is not, as when it was made of the float model."""
    values = {port: getattr(result, "value", None) for port, result in call.translation.values.items()}
    made = {port: x for port, x in values.items() if isinstance(x, Value) and not x.is_static}
    coded = [port for port, x in made.items() if x.node.primitive.quantizes and holds_codes(x)]
    return bool(coded) and not any(port in recorded and np.asarray(recorded[port]).dtype.kind in "iu" for port in coded)


def _is_sound(layer: ComparedLayer) -> bool:
    """An ill-conditioned layer is one in which a rounding has flipped."""
    return not layer.quantization and (layer.own is not None or layer.skipped == ILL_CONDITIONED)
