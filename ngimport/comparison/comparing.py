"""Running a model and its reference on the same inputs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Unpack

import numpy as np

from frontends.common.source import Source
from frontends.formats import PathLike
from ngcore.arrays import from_box, to_array
from ngcore.containers import BOX
from ngcore.dtypes import Array
from ngcore.errors import Error, ShapeError, listing, located
from ngimport.array_files import flattened
from ngimport.comparison.differences import Difference, difference
from ngimport.comparison.live import record
from ngimport.comparison.recording import Recording, read_recording
from ngimport.comparison.report import Report
from ngimport.interface import as_names, find_input, find_output, output_port
from ngimport.options import LoadOptions, make_runner, read_source
from ngimport.runner import Runner, with_text_arrays
from ngimport.seeding import seeded_feeds

# More than one sample, so that mixing samples up shows.
_SEEDED_BATCH = 2
_TINY = 1e-4


def compare(
    path: PathLike,
    feeds: Mapping[str, Any] | None = None,
    against: PathLike | None = None,
    python: PathLike | None = None,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    seed: int = 0,
    **options: Unpack[LoadOptions],
) -> Report:
    """Check a model's outputs against its own framework's. It also takes `load`'s options.

    The framework runs under `python`, by default this interpreter; or `against` names an .npz file of what
    it computed. Inputs come from `feeds`, else from that file, else from `seed`. An element matches when
    it is within `atol + rtol * |expected|`.
    """
    if against is not None and python is not None:
        raise Error("give a recording (--against) or an interpreter (--python), not both")
    for name, setting in (("rtol", rtol), ("atol", atol), ("seed", seed)):
        if setting is not None and not 0 <= setting < math.inf:
            raise Error(f"{name} must be finite and not negative, not {setting}")
    source = read_source(path, options)
    recording = None if against is None else read_recording(against)
    notes: list[str] = []
    with located(path):
        given = dict(feeds or {})
        if recording:
            recording = _sorted_out(recording, source)
            options = {**options, "outputs": _recorded_outputs(recording, source, options, given, notes)}
        runner = make_runner(source, options, {**given, **(recording.inputs if recording else {})})
        arrays = _converted(runner, given)
        if recording:
            arrays |= _recorded_inputs(runner, recording, arrays)
        results, seeded = _run(runner, arrays, seed)
        if seeded:
            shapes = ", ".join(f"{name!r} {list(array.shape)}" for name, array in seeded.items())
            warning = "; the file's outputs match only if they came from the same, so pass its inputs" * bool(recording)
            notes.append(f"inputs made up from seed {seed}: {shapes}{warning}")
        if recording is None:
            weights = options.get("weights") or source.weights_path
            recording = record(
                source.framework, python, path, arrays | seeded, results, weights, options.get("signature")
            )
    expected = flattened({name: recording.outputs.get(name) for name in results})
    differences = _differences(flattened(results), expected, rtol, atol)
    if not differences:
        raise Error(f"{path}: no output could be compared: each is an empty list, or absent")
    notes += _weak_evidence(expected, atol)
    return Report(str(path), recording.maker, None if against is None else str(against), differences, notes)


def _differences(
    got: Mapping[str, Array], want: Mapping[str, Array], rtol: float | None, atol: float | None
) -> dict[str, Difference]:
    """Lists are compared element by element, so either side may have an array that the other lacks."""
    found = {
        name: difference(array, want[name], rtol, atol)
        if name in want
        else Difference(array.shape, None, None, "not expected")
        for name, array in got.items()
    }
    return found | {
        name: Difference(x.shape, None, None, "not computed") for name, x in want.items() if name not in got
    }


def _weak_evidence(expected: Mapping[str, Array], atol: float | None) -> Iterator[str]:
    """Notes on the outputs that would match almost anything."""
    floats = {name: x for name, x in expected.items() if x.dtype.kind == "f" and x.size}
    if not any(array.size for array in expected.values()):
        yield "every output is empty, so only shapes and dtypes were compared"
    if blank := [name for name, x in floats.items() if np.isnan(x).all()]:
        yield f"the reference gives nothing but NaN for {listing(blank)}, which shows little; try other inputs"
    if atol is None and (tiny := [name for name, x in floats.items() if 0 < np.abs(x).max() < _TINY]):
        yield f"all of {listing(tiny)} is so near 0 that the default tolerance shows little; pass a smaller --atol"


def _sorted_out(recording: Recording, source: Source) -> Recording:
    """A plain file may hold inputs beside the outputs. Comparing those with themselves would prove nothing."""
    if recording.maker:
        return recording
    ports = {*source.inputs.values()}
    inputs = {k: v for k, v in recording.outputs.items() if k not in source.outputs and output_port(source, k) in ports}
    return Recording(inputs, {name: array for name, array in recording.outputs.items() if name not in inputs})


def _recorded_outputs(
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


def _converted(runner: Runner, feeds: Mapping[str, Any]) -> dict[str, Any]:
    """The feeds in the model's own dtypes, so that both sides get the very same numbers."""
    converted: dict[str, Any] = {}
    for name, given in feeds.items():
        port = find_input(runner.source, name)
        spec = runner.spec(port)
        with located(f"input {name!r}"):
            accepted = runner.source.accept(port, given, spec)
            if accepted.dtype != BOX or spec.kind != "tensor":
                converted[name] = from_box(accepted)
            else:  # a ragged batch, which the framework packs in its own way
                converted[name] = [to_array(sequence, spec.dtype) for sequence in given]
    return {name: with_text_arrays(value) for name, value in converted.items()}


def _recorded_inputs(runner: Runner, recording: Recording, given: Mapping[str, Array]) -> dict[str, Array]:
    """The recording's inputs that are not given too. Those that are must agree with it."""
    by_port = {find_input(runner.source, name): array for name, array in given.items()}
    rest = {}
    for name, array in _converted(runner, recording.inputs).items():
        if (same := by_port.get(find_input(runner.source, name))) is None:
            rest[name] = array
        elif not all(
            each.passed for each in _differences(flattened({name: same}), flattened({name: array}), 0, 0).values()
        ):
            raise Error(
                f"input {name!r} is not the one that the recording was made from", "Leave it out: the recording has it."
            )
    return rest


def _run(runner: Runner, arrays: dict[str, Array], seed: int) -> tuple[dict[str, Array], dict[str, Array]]:
    """The results, and the inputs that had to be made up."""
    batch = next((len(array) for array in arrays.values() if getattr(array, "ndim", 0) > 1), _SEEDED_BATCH)
    seeded = seeded_feeds(runner, arrays, batch, seed)
    try:
        return runner.prepare(arrays | seeded)(), seeded
    except ShapeError as error:
        if seeded:
            error.hints.append(
                f"The free lengths of {listing(seeded)} were made up: set them with --shape (input_shapes=)."
            )
        raise
