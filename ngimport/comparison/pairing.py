"""Settling which of the arrays at hand are a comparison's inputs, and which its expected outputs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from frontends.common.cut import stored_array
from frontends.common.nodes import Port
from frontends.common.source import Source
from ngcore.ir.arrays import from_box
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error, listing, located
from ngimport.comparison.differences import differences, is_blank
from ngimport.execution.interface import Interface, as_names, find_input, find_output, output_port
from ngimport.execution.options import LoadOptions, fed_outputs
from ngimport.execution.runner import Runner, with_text_arrays
from ngimport.feeds.array_files import flattened
from ngimport.feeds.recordings import Recording

_MISFIT = "the recording does not fit this model"
_RECORD_AGAIN = "Is it another model's? --record makes a new one."


def without_outputs(source: Source, feeds: dict[str, Any], options: LoadOptions, notes: list[str]) -> dict[str, Any]:
    """One file often holds both a model's inputs and its outputs."""
    if outputs := fed_outputs(source, options, feeds):
        notes.append(f"given as inputs, but not fed, since they are outputs: {listing(outputs)}")
    return {name: given for name, given in feeds.items() if name not in outputs}


def sorted_out(recording: Recording, source: Source) -> Recording:
    """A plain file may hold inputs beside the outputs. Comparing those with themselves would prove nothing."""
    if recording.maker or recording.inputs:
        return _with_predictions(recording, source)
    ports = {*source.inputs.values()}
    inputs = {k: v for k, v in recording.outputs.items() if k not in source.outputs and output_port(source, k) in ports}
    outputs = {name: array for name, array in recording.outputs.items() if name not in inputs}
    return Recording(inputs, outputs, tensors=outputs if outputs.keys() - source.outputs.keys() else {})


def _with_predictions(recording: Recording, source: Source) -> Recording:
    """A recorder cannot tell a training graph's prediction, and keeps it among the inner tensors."""
    if not source.training or any(output_port(source, name) in source.outputs.values() for name in recording.outputs):
        return recording
    tensors = {source.recorded_port(key): array for key, array in recording.tensors.items()}
    recorded = {output_port(source, name) for name in recording.outputs}
    lacking = {name: port for name, port in source.training.predictions.items() if port not in recorded}
    found = {name: tensors[port] for name, port in lacking.items() if port in tensors}
    return replace(recording, outputs=recording.outputs | found)


def require_known_names(recording: Recording, source: Source) -> None:
    """A recorder writes nothing but a model's own tensors, whereas a plain file may hold anything besides."""
    if not recording.maker:
        return
    sides = (
        ("input", recording.inputs, find_input, source.inputs),
        ("output", recording.outputs, find_output, source.outputs),
    )
    for side, recorded, find, own in sides:
        strays = dict(recorded)
        for name in recorded:
            with suppress(Error):
                find(source, name)
                del strays[name]
        if strays:
            raise Error(
                f"{_MISFIT}: it has the {side} {listing(strays)}, and the model's are {listing(own)}", _RECORD_AGAIN
            )


def require_inputs(runner: Runner, recording: Recording, given: Iterable[str]) -> None:
    """A recorder keeps all that it fed, so to make up another input would be to compare different runs."""
    fed = {find_input(runner.source, name) for name in given}
    needed = runner.needed_inputs().items() if recording.maker else ()
    if lacking := [name for name, port in needed if port not in fed and runner.spec(port).kind == "tensor"]:
        raise Error(
            f"{_MISFIT}: it lacks the input {listing(lacking)}, and has {listing(recording.inputs)}", _RECORD_AGAIN
        )


@contextmanager
def fitting(recording: Recording) -> Iterator[None]:
    """Lay an input's wrong shape or dtype at the door of the recording that it came from."""
    try:
        yield
    except Error as error:
        if any(f"input {name!r}" in error.places for name in recording.inputs):
            error.within(_MISFIT)
            error.hints.append(_RECORD_AGAIN)
        raise


def misshapen(results: Mapping[str, Array], recorded: Mapping[str, Array]) -> Iterator[str]:
    """A note on the outputs that a file holds in another shape."""
    if names := [name for name, array in recorded.items() if name in results and array.shape != results[name].shape]:
        yield f"{_MISFIT}: it has another shape for {listing(names)}"


def cuts(source: Source, interface: Interface) -> list[str]:
    """A note on the inner tensors that are fed, since nothing before them is checked."""
    own = {*source.inputs.values(), *source.optional_inputs.values()}
    cut = {port: name for name, port in interface.inputs.items() if port not in own}
    if echoed := [name for name, port in interface.outputs.items() if port in cut]:
        raise Error(
            f"{listing(echoed)} is fed, so it would be compared with itself", "Choose other outputs with --fetch."
        )
    return [f"{listing(cut.values())} is fed, so the layers that compute it were not compared"] if cut else []


def recorded_tensors(recording: Recording, source: Source) -> dict[Port, Any]:
    return {port: array for key, array in recording.tensors.items() if (port := source.recorded_port(key))}


def why_no_layers(recording: Recording, source: Source) -> str:
    if not recording.tensors:
        return "no layer was compared: the recording holds no intermediate tensors; record again with --layers"
    if not recorded_tensors(recording, source):
        return f"no layer was compared: the model has none of the tensors {listing(recording.tensors, limit=3)}"
    return "no layer could be compared"


def recorded_outputs(
    recording: Recording, source: Source, options: LoadOptions, given: Iterable[str], notes: list[str]
) -> list[str]:
    """The outputs to compare: those asked for, or else every tensor that the file has a value for."""
    asked = as_names(options.get("outputs"))
    wanted = {name: find_output(source, name) for name in asked} or source.outputs
    fed = {find_input(source, name) for name in (*as_names(options.get("inputs")), *given, *recording.inputs)}
    # These would match whatever the model computes.
    uncomputed = {*fed, *source.weights.values()} - {*wanted.values()}
    ports = {name: output_port(source, name) for name in recording.outputs}
    recorded = {name: port for name, port in ports.items() if port and port not in uncomputed}
    found = [name for name, port in recorded.items() if not asked or port in wanted.values()]
    if not found:
        raise Error(
            f"no output could be compared: the file has {listing({**recording.inputs, **recording.outputs})}",
            f"Save each array under the name of its output: {listing(wanted)}.",
        )
    if unrecorded := [name for name, port in wanted.items() if port not in recorded.values()]:
        if asked:
            raise Error(f"the file has no value for {listing(unrecorded)}, only for {listing(recording.outputs)}")
        notes.append(f"not compared, since the file lacks them: {listing(unrecorded)}")
    if strays := [name for name in recording.outputs if name not in recorded]:
        notes.append(f"in the file, but not computed by the model: {listing(strays)}")
    return found


def converted(runner: Runner, feeds: Mapping[str, Any]) -> dict[str, Any]:
    """The feeds in the model's own dtypes, so that both sides get the very same numbers."""
    arrays = {}
    for name, given in feeds.items():
        port = find_input(runner.source, name)
        with located(f"input {name!r}"):
            accepted = from_box(runner.source.packing.accept(port, given, runner.spec(port)))
        if isinstance(accepted, tuple):  # a ragged batch, which the framework packs in its own way
            accepted = [sequence[:length] for sequence, length in zip(*accepted, strict=True)]
        arrays[name] = with_text_arrays(accepted)
    return arrays


def recorded_inputs(runner: Runner, recording: Recording, given: Mapping[str, Any]) -> dict[str, Any]:
    """The recording's inputs that are not given too. Those that are must agree with it."""
    by_port = {find_input(runner.source, name): array for name, array in given.items()}
    rest = {}
    for name, array in converted(runner, recording.inputs).items():
        if (same := by_port.get(find_input(runner.source, name))) is None:
            rest[name] = array
            continue
        found = differences(flattened({name: same}), flattened({name: array}), rtol=0, atol=0)
        if not all(each.passed or is_blank(each) for each in found.values()):
            raise Error(f"input {name!r} is not the one that the recording was made from", "Leave it out.")
    # An input that has a default and was not recorded had that value.
    unfed = runner.source.samples - {*by_port, *(find_input(runner.source, name) for name in rest)}
    inputs = runner.needed_inputs().items() if recording.outputs else ()
    return rest | {name: stored_array(runner.source, port) for name, port in inputs if port in unfed}
