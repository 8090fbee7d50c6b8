"""Running a model and its reference on the same inputs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Unpack

from frontends import registry as formats
from frontends.common.folders import contents
from frontends.common.source import Source
from frontends.registry import protected_files
from ngcore.runtime.availability import backend_in_effect, backend_notes
from ngcore.support.errors import Error, listing, located
from ngcore.support.files import PathLike
from ngimport.comparison import live
from ngimport.comparison.converted import as_converted
from ngimport.comparison.counterpart import Layouts
from ngimport.comparison.criteria import Criteria
from ngimport.comparison.provenance import Provenance, hashed, python_call
from ngimport.comparison.report import Report, merged
from ngimport.comparison.tolerances import Setting, check_tolerances
from ngimport.comparison.trials import Comparison, Request
from ngimport.comparison.two_models import ModelComparison, OtherFile
from ngimport.execution.options import DEFAULTS, LoadOptions, as_feeds, read_source
from ngimport.feeds.data_sets import data_sets
from ngimport.feeds.feeds import files_of, notes_of
from ngimport.feeds.recordings import Recording, names_in, read_recording, write_recording
from ngimport.feeds.seeding import Ranges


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
    other_weights: PathLike | None = None,
    other_signature: str | None = None,
    names: Mapping[str, str] | None = None,
    layouts: Layouts = None,
    min_top1: float | None = None,
    min_cosine: float | None = None,
    min_snr: float | None = None,
    **options: Unpack[LoadOptions],
) -> Report:
    """Check a model's outputs against its own framework's. It also takes `load`'s options.

    The framework runs under `python` for at most `timeout` seconds, with whatever it allows a model file to do, and
    `record` names an .npz file to keep its results in. Or `against` names such a file, or a folder of ONNX test data.

    Inputs come from `feeds`, else from that file. The rest are generated from `seed`, within their `ranges`, anew for
    each of the `trials`. An element matches when it is within `atol + rtol * |expected|`; each is a number, or
    numbers by output. With `layers`, each layer is also run alone, and those that are wrong are the `culprits`.
    For a lossy port, `min_top1`, `min_cosine` and `min_snr` (in decibels) replace the outputs' tolerances.

    `against` may also be another model of any format, with its `other_weights` or `other_signature`. ngimport runs it,
    and the source too unless `python` is given. `names` maps the source's names to the other's. `layouts`, such as
    "NHWC:NCHW", gives the source's layout and then the other's, for all tensors of that rank or by name. With
    `layers`, the two models' tensors are paired by their values, and the `culprits` are the source's layers.
    """
    check_count("seed", seed, 0)
    check_count("trials", trials, 1)
    criteria = Criteria(min_top1, min_cosine, min_snr)
    other = None
    if against is not None and _is_model(against):
        if record is not None and python is None:
            raise Error("--record saves a live run, so it needs --python")
        other = OtherFile(against, formats.read(against, other_weights, other_signature), names or {}, layouts)
    else:
        _check_for_one_model(against, python, record, trials, [other_weights, other_signature, names, layouts])
    check_tolerances(rtol, atol)
    source = read_source(path, options)
    request = Request(str(path), source, options, as_feeds(feeds), layers, rtol, atol, ranges)
    weights = options.get("weights") or source.weights_path
    framework = live.reference_for(source)
    interpreter = live.interpreter_for(framework, python) if against is None or python else None
    recorder = partial(
        live.record,
        framework,
        interpreter,
        source.found_path or path,
        weights=weights,
        signature=options.get("signature"),
        layers=layers and not other,
        timeout=timeout,
        inner_names=source.tensors,
    )
    recordings = [] if against is None or other else [*recordings_at(against, source)]
    with located(path):
        comparisons: Iterable[Comparison | ModelComparison]
        if other:
            comparisons = [ModelComparison(request, other, recorder if python else None)]
        else:
            comparisons = (Comparison(request, reference) for reference in recordings or (recorder,))
        seeds = range(seed, seed + trials)
        reports, kept = _run_trials(comparisons, seeds)

    files = hashed(model=[source.found_path or path], weights=source.weight_files, inputs=files_of(feeds))
    files += other.files() if other else hashed(recording=[against])
    if record is not None:
        write_recording(record, kept, protected_files([path, *source.weight_files, *(file.path for file in files)]))
    stated: dict[str, object] = {"feeds": feeds, "against": against, "python": python, "layers": layers or None}
    stated |= {"rtol": rtol, "atol": atol, "seed": seed or None, "trials": trials if trials > 1 else None}
    stated |= {"other_weights": other_weights, "other_signature": other_signature}
    stated |= {"names": names or None, "layouts": layouts or None, **criteria.given}
    command = python_call(path, **stated, ranges=ranges, record=record, **options)
    backend = (DEFAULTS | options)["backend"]
    settings = {"backend": backend_in_effect(backend), "threads": options.get("threads")}
    settings["winograd"] = settings["backend"] == "native" and (DEFAULTS | options)["winograd"]
    report = merged(reports)
    if criteria.given:
        report = replace(report, outputs=criteria.applied(report.outputs, report.notes), unoptimised={})
    elif trials > 1 and not report:
        failing = (each for each, trial in zip(seeds, reports, strict=True) if not trial)
        report.notes.append(f"seeds that fail: {listing(failing)}")
    return replace(
        report,
        against=None if against is None else os.fspath(against),
        notes=[*backend_notes(backend), *notes_of(feeds), *report.notes],
        provenance=Provenance(files, command, seed, len(reports), rtol, atol, settings, interpreter),
    )


def check_count(name: str, number: int, least: int) -> None:
    if not isinstance(number, Integral) or number < least:
        raise Error(f"{name} must be a whole number, at least {least}, not {number!r}")


def _is_model(path: PathLike) -> bool:
    """Whatever is none is read as a recording, which says what is wrong with it."""
    try:
        if data_sets(path):
            return False
        return os.path.isdir(path) or formats.frontend_for(Path(path), contents(Path(path))) is not None
    except (Error, OSError):
        return False


def _check_for_one_model(
    against: PathLike | None, python: PathLike | None, record: PathLike | None, trials: int, for_another: list[object]
) -> None:
    if any(for_another):
        raise Error(
            "--other-weights, --other-signature, --map and --other-layout need another model",
            f"{os.fspath(against)} is not a model that ngimport reads."
            if against
            else "Name it with --against (against=).",
        )
    if against is None:
        return
    if python is not None:
        raise Error("give a recording (--against) or an interpreter (--python), not both")
    if record is not None:
        raise Error("--record saves a live run, so it cannot be used with --against")
    if trials > 1:
        raise Error("a recording holds one trial, so --trials needs a live run")


def recordings_at(against: PathLike, source: Source) -> Iterator[Recording]:
    sets = data_sets(against)
    for each in sets:
        yield Recording(each.read(source, "input"), each.read(source, "output"))
    if not sets:
        recording = read_recording(against, names_in(source))
        yield from as_converted(recording, source) if recording.maker else [recording]


def _run_trials(comparisons: Iterable[Comparison | ModelComparison], seeds: range) -> tuple[list[Report], Recording]:
    """The reports, and the one recording that is worth keeping: that of the first trial to fail, or else the first."""
    reports: list[Report] = []
    for comparison in comparisons:
        for seed in seeds:
            report, recording = comparison.trial(seed, is_repeat=seed != seeds[0])
            if not reports or (all(reports) and not report):
                kept = recording
            reports.append(report)
    return reports, kept
