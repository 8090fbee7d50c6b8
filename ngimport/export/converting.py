"""Converting a model file to ONNX, and keeping the result only if it computes the same."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Literal, Unpack

from frontends.common.source import Source
from frontends.onnx.declarations import spec_of
from ngcore.support.errors import Error, located
from ngcore.support.files import PathLike
from ngimport.comparison import live, pairing
from ngimport.comparison.comparing import check_count, recordings_at
from ngimport.comparison.provenance import File, Provenance, hashed, python_call
from ngimport.comparison.report import Report
from ngimport.comparison.tolerances import Setting, check_tolerances
from ngimport.comparison.trials import Request
from ngimport.execution.options import LoadOptions, as_feeds, compiler_for, make_runner, read_source
from ngimport.export.conversion import INEXACT, Conversion
from ngimport.export.interface.boundary import Choices
from ngimport.export.models import ExportedModel, export_completed, exportable_remainder
from ngimport.export.remainder import Inexpressible, commands
from ngimport.export.rounding import rounds_its_own_way
from ngimport.export.saving import data_path, drafted_model, needs_data_file, write_model
from ngimport.export.verification import Verification, has_runtime
from ngimport.feeds.feeds import files_of, notes_of
from ngimport.feeds.recordings import Recording
from ngimport.feeds.seeding import Ranges

_EXACT = (
    "ONNX's rounding changed the results, so the file spells out the source's integer arithmetic; "
    "--rounding onnx (rounding=) writes a faster file that is a few steps off"
)


class _Rejected(Exception):
    """Leaves the block in which the file is a draft, so that it stays one."""


def convert(
    path: PathLike,
    output: PathLike,
    feeds: Mapping[str, Any] | None = None,
    against: PathLike | None = None,
    *,
    opset: int | None = None,
    constants: Mapping[str, Any] | None = None,
    drop_sequence_axis: bool = False,
    ragged: bool = False,
    ids: bool = False,
    rounding: Literal["onnx", "source"] | None = None,
    verify: bool = True,
    rtol: Setting = None,
    atol: Setting = None,
    seed: int = 0,
    ranges: Ranges | None = None,
    timeout: float = live.TIME_LIMIT,
    **options: Unpack[LoadOptions],
) -> Conversion:
    """Write a model to the ONNX file `output`, if it matches the source in onnxruntime. It takes `load`'s options too.

    The reference is the recording that `against` names, or else ngimport's own run. Inputs come from `feeds`, else
    from the recording, else from `seed`. After a mismatch the result is false and nothing is written.
    `Model.export_onnx` explains the arguments from `opset` to `ids`, and `compare` those from `rtol` on.

    A quantised TensorFlow Lite model gets ONNX's `rounding`, which is fast, or the source's, which is exact. By default
    the first is kept if it is exact on the inputs given, or within a few quantisation steps on random ones.
    """
    if rounding not in (None, "onnx", "source"):
        raise Error(f"rounding must be 'onnx' or 'source', not {rounding!r}")
    check_count("seed", seed, 0)
    check_tolerances(rtol, atol)
    if against is not None and not verify:
        raise Error("--against is for verifying, which --no-verify turns off")
    source, fixed = read_source(path, options), as_feeds(constants)
    notes: list[str] = []
    with located(path):
        recordings = _recordings(against, source)
        given = pairing.without_outputs(source, as_feeds(feeds), options, notes) | fixed
        samples = {**recordings[0].inputs, **given} if recordings else given
        # Direct sums round as onnxruntime's do.
        direct = LoadOptions(winograd=False) | options
        runner = make_runner(source, direct, samples)
        check_tolerances(rtol, atol, runner.interface.outputs)
    read: dict[str, Sequence[PathLike | None]] = {"model": [source.found_path or path], "weights": source.weight_files}
    read |= {"inputs": [*files_of(feeds), *files_of(constants)], "recording": [against]}
    lacks_runtime = verify and not has_runtime()
    # Inputs that the user chose are to be reproduced exactly, unless they also chose the rounding.
    excuses_rounding = rounding == "onnx" or not (recordings or given.keys() - fixed.keys())
    for onnx_rounding in (True, False) if rounding is None else (rounding == "onnx",):
        with located(path):
            choices = Choices(opset, fixed, drop_sequence_axis, ragged, ids, onnx_rounding)
            try:
                runner, model = export_completed(runner, samples, path, choices, compiler_for(direct), may_guess=True)
            except Inexpressible as error:
                if remainder := exportable_remainder(runner, samples, path, choices, error):
                    error.hints += commands(remainder, path, output, options, opset)
                raise
        is_inexact = onnx_rounding and rounds_its_own_way(model.boundary.graph)
        own_notes = [*notes, *model.boundary.notes, *[INEXACT] * is_inexact]
        conversion = _described(path, output, model, own_notes, lacks_runtime, [*filter(None, chain(*read.values()))])
        if lacks_runtime or not verify:
            write_model(model.exported, output, chain(*read.values()))
            return conversion
        with suppress(_Rejected), drafted_model(model.exported, output, chain(*read.values())) as draft:
            request = Request(str(path), source, options, given, False, rtol, atol, ranges)
            verification = Verification(request, runner, model, draft, seed, timeout, is_inexact and excuses_rounding)
            report = _verified(verification, recordings)
            files = (*hashed(**read), *_drafted_files(draft, output))
            if not report.passed:
                conversion.notes.extend([f"the existing {os.fspath(output)} is unchanged"] * os.path.exists(output))
                raise _Rejected
        if report.passed or not is_inexact:
            break
        notes.append(_EXACT)

    stated: dict[str, object] = {"output": output, "feeds": feeds, "against": against, "opset": opset}
    stated |= {"constants": fixed or None, "drop_sequence_axis": drop_sequence_axis or None, "ragged": ragged or None}
    stated |= {"ids": ids or None, "rounding": rounding}
    stated |= {"rtol": rtol, "atol": atol, "seed": seed or None, "ranges": ranges}
    command = python_call(path, "convert", **stated, **options)
    provenance = Provenance(files, command, seed, 1, rtol, atol, {"optimisations": "off"}, engine=verification.runtime)
    framework = report.framework or "whatever made the recording"
    report = replace(report, against=conversion.path, framework=framework, notes=[*notes_of(feeds), *report.notes])
    return replace(conversion, report=replace(report, provenance=provenance))


def _recordings(against: PathLike | None, source: Source) -> list[Recording]:
    recordings = (
        [] if against is None else [pairing.sorted_out(each, source) for each in recordings_at(against, source)]
    )
    for recording in recordings:
        pairing.require_known_names(recording, source)
    return recordings


def _described(
    path: PathLike, output: PathLike, model: ExportedModel, notes: list[str], lacks_runtime: bool, read: list[PathLike]
) -> Conversion:
    if needs_data_file(model.exported):
        notes.append(f"the weights are in {data_path(output).name}, which must stay beside the model")
    if lacks_runtime:
        notes.append("the file is unverified, since onnxruntime cannot be imported: `pip install onnxruntime`")
    graph = model.exported.model.graph
    inputs, outputs = ({each.name: spec_of(each.type) for each in side} for side in (graph.input, graph.output))
    opset = next(each.version for each in model.exported.model.opset_import if not each.domain)
    return Conversion(os.fspath(output), opset, inputs, outputs, notes, source=os.fspath(path), _read=tuple(read))


def _verified(verification: Verification, recordings: list[Recording]) -> Report:
    try:
        return verification(recordings)
    except Error as error:
        error.within("the new file could not be verified")
        error.hints.append("Nothing was written. --no-verify (verify=False) writes the file without running it.")
        raise


def _drafted_files(draft: Path, output: PathLike) -> list[File]:
    """By the names that they are to have."""
    return [
        File("other model", os.fspath(output), file.sha256)
        if file.path == str(draft)
        else File("other weights", os.fspath(data_path(output)), file.sha256)
        for file in hashed(draft=[draft, draft.parent])
    ]
