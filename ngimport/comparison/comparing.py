"""Running a model and its reference on the same inputs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from frontends.formats import PathLike
from ngcore.dtypes import Array
from ngcore.errors import Error, ShapeError, listing, located
from ngimport.array_files import flattened
from ngimport.comparison.differences import differences, weak_evidence
from ngimport.comparison.live import record
from ngimport.comparison.pairing import converted, recorded_inputs, recorded_outputs, sorted_out, without_outputs
from ngimport.comparison.recording import read_recording
from ngimport.comparison.report import Report
from ngimport.inputs.seeding import seeded_feeds
from ngimport.options import LoadOptions, as_feeds, make_runner, read_source
from ngimport.runner import Runner

# More than one sample, so that mixing samples up shows.
_SEEDED_BATCH = 2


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
        given = without_outputs(source, as_feeds(feeds), options, notes)
        if recording:
            recording = sorted_out(recording, source)
            options = {**options, "outputs": recorded_outputs(recording, source, options, given, notes)}
        runner = make_runner(source, options, {**given, **(recording.inputs if recording else {})})
        notes += _cuts(runner)
        arrays = converted(runner, given)
        if recording:
            arrays |= recorded_inputs(runner, recording, arrays)
        results, seeded = _run(runner, arrays, seed)
        if seeded:
            shapes = ", ".join(f"{name!r} {list(array.shape)}" for name, array in seeded.items())
            warning = "; the file's outputs match only if they came from the same, so pass its inputs" * bool(recording)
            notes.append(f"inputs made up from seed {seed}: {shapes}{warning}")
        if recording is None:
            weights, signature = options.get("weights") or source.weights_path, options.get("signature")
            recording = record(source.framework, python, path, arrays | seeded, results, weights, signature)
        expected = flattened({name: _in_kind(recording.outputs.get(name), result) for name, result in results.items()})
        if not (found := differences(flattened(results), expected, rtol, atol)):
            raise Error("no output could be compared: each is an empty list, or absent")
    notes += weak_evidence(found, expected, atol)
    return Report(str(path), recording.maker, None if against is None else str(against), found, notes)


def _cuts(runner: Runner) -> list[str]:
    """A note on the inner tensors that are fed, since nothing before them is checked."""
    own = {*runner.source.inputs.values(), *runner.source.optional_inputs.values()}
    cut = {port: name for name, port in runner.interface.inputs.items() if port not in own}
    if echoed := [name for name, port in runner.interface.outputs.items() if port in cut]:
        raise Error(
            f"{listing(echoed)} is fed, so it would be compared with itself", "Choose other outputs with --fetch."
        )
    return [f"the graph is cut at {listing(cut.values())}; what computes that was not compared"] if cut else []


def _in_kind(expected: Any, result: Any) -> Any:
    """A file may hold sequences of one length as a single array."""
    return (
        list(expected) if isinstance(result, list) and isinstance(expected, np.ndarray) and expected.ndim else expected
    )


def _run(runner: Runner, arrays: dict[str, Any], seed: int) -> tuple[dict[str, Any], dict[str, Array]]:
    """The results, and the inputs that had to be made up."""
    batches = (len(given) for given in arrays.values() if isinstance(given, list) or np.ndim(given) > 1)
    seeded = seeded_feeds(runner, arrays, next(batches, _SEEDED_BATCH), seed)
    try:
        return runner.prepare(arrays | seeded)(), seeded
    except ShapeError as error:
        if seeded:
            error.hints.append(
                f"The free lengths of {listing(seeded)} were made up; --shape (input_shapes=) sets them."
            )
        raise
