"""Running a model and its reference on the same inputs."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Unpack

from frontends.common.source import Source
from frontends.formats import PathLike
from ngcore.errors import Error, listing, located
from ngimport.array_files import refuse_overwriting
from ngimport.comparison import live
from ngimport.comparison.provenance import Provenance, hashed, python_call
from ngimport.comparison.recording import Recording, read_recording, write_recording
from ngimport.comparison.report import Report, merged
from ngimport.comparison.tolerances import Setting, check_tolerances
from ngimport.comparison.trials import Comparison, Recorder, Request
from ngimport.inputs.feeds import files_of, notes_of
from ngimport.inputs.onnx_data import data_sets, read_data_set
from ngimport.inputs.seeding import Ranges
from ngimport.options import LoadOptions, as_feeds, read_source


def compare(
    path: PathLike,
    feeds: Mapping[str, Any] | None = None,
    against: PathLike | None = None,
    python: PathLike | None = None,
    layers: bool = False,
    *,
    record: PathLike | None = None,
    rtol: Setting = None,
    atol: Setting = None,
    seed: int = 0,
    trials: int = 1,
    ranges: Ranges | None = None,
    timeout: float = live.TIME_LIMIT,
    **options: Unpack[LoadOptions],
) -> Report:
    """Check a model's outputs against its own framework's. It also takes `load`'s options.

    The framework runs under `python` for at most `timeout` seconds, with whatever it allows a model file to do, and
    `record` names an .npz file to keep its results in. Or `against` names such a file, or a folder of ONNX test data.

    Inputs come from `feeds`, else from that file. The rest are made up from `seed`, within their `ranges`, anew for
    each of the `trials`. An element matches when it is within `atol + rtol * |expected|`; each is a number, or
    numbers by output. With `layers`, each layer is also run alone, and those that are wrong are the `culprits`.
    """
    _check_arguments(against, python, record, seed, trials)
    check_tolerances(rtol, atol)
    source = read_source(path, options)
    request = Request(str(path), source, options, as_feeds(feeds), layers, rtol, atol, ranges)
    weights = options.get("weights") or source.weights_path
    interpreter = live.interpreter_for(source.framework, python) if against is None else None
    recorder = partial(
        live.record,
        source.framework,
        interpreter,
        path,
        weights=weights,
        signature=options.get("signature"),
        layers=layers,
        timeout=timeout,
    )
    references: list[Recording | Recorder] = [recorder] if against is None else [*_recordings(against, source)]
    with located(path):
        reports, kept = _run_trials(request, references, range(seed, seed + trials))

    files = hashed(model=[path], weights=[weights, *source.other_files], inputs=files_of(feeds), recording=[against])
    if record is not None:
        refuse_overwriting("--record", record, [file.path for file in files])
        write_recording(record, kept)
    stated: dict[str, object] = {"feeds": feeds, "against": against, "python": python, "layers": layers or None}
    stated |= {"rtol": rtol, "atol": atol, "seed": seed or None, "trials": trials if trials > 1 else None}
    command = python_call(path, **stated, ranges=ranges, record=record, **options)
    settings = {"backend": options.get("backend", "native"), "threads": options.get("threads")}
    settings["winograd"] = settings["backend"] == "native" and options.get("winograd", True)
    report = merged(reports)
    return replace(
        report,
        against=None if against is None else os.fspath(against),
        notes=[*notes_of(feeds), *report.notes],
        provenance=Provenance(files, command, seed, len(reports), rtol, atol, settings, interpreter),
    )


def _check_arguments(
    against: PathLike | None, python: PathLike | None, record: PathLike | None, seed: int, trials: int
) -> None:
    for name, number, least in (("seed", seed, 0), ("trials", trials, 1)):
        if not isinstance(number, Integral) or number < least:
            raise Error(f"{name} must be a whole number, at least {least}, not {number!r}")
    if against is None:
        return
    if python is not None:
        raise Error("give a recording (--against) or an interpreter (--python), not both")
    if record is not None:
        raise Error("--record keeps a live run, and with --against there is none")
    if trials > 1:
        raise Error("a recording holds one trial, so --trials needs a live run")


def _recordings(against: PathLike, source: Source) -> Iterator[Recording]:
    folders = data_sets(against)
    for folder in folders:
        yield Recording(read_data_set(folder, source, "input"), read_data_set(folder, source, "output"))
    if not folders:
        yield read_recording(against)


def _run_trials(
    request: Request, references: list[Recording | Recorder], seeds: range
) -> tuple[list[Report], Recording]:
    """The reports, and the one recording that is worth keeping: that of the first trial to fail, or else the first."""
    reports: list[Report] = []
    for reference in references:
        comparison = Comparison(request, reference)
        for seed in seeds:
            report, recording = comparison.trial(seed, is_repeat=seed != seeds[0])
            if not reports or (all(reports) and not report):
                kept = recording
            reports.append(report)
    if len(seeds) > 1 and not all(reports):
        failing = (seed for seed, report in zip(seeds, reports, strict=True) if not report)
        reports[-1].notes.append(f"seeds that fail: {listing(failing)}")
    return reports, kept
