"""Converting one model, and holding the ONNX file to the best reference that there is. A worker does this."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from frontends.common.source import Signature, SignatureNeeded, Source
from ngcore.support.errors import Error, listing
from ngimport.comparison import live
from ngimport.comparison.comparing import compare
from ngimport.comparison.report import Report
from ngimport.execution.interface import find_input, output_port
from ngimport.execution.options import LoadOptions, choose_interface, read_source
from ngimport.export.conversion import Conversion
from ngimport.export.converting import convert
from ngimport.feeds.feeds import Feeds
from ngimport.feeds.recordings import names_in, read_recording
from ngimport.migration import verdicts
from ngimport.migration.checks import Check, Misfit, check_with, own_inputs, samples_among, signatures_for
from ngimport.migration.output_folder import DATA, ONNX, PAGE, RECORDING, SUFFIXES, WEIGHTS
from ngimport.migration.results import SAVED, Verdict, verdict_of
from ngimport.migration.task import Outcome, Task
from ngimport.support.fingerprints import sha256
from ngimport.support.shell import shell_line


def prove(task: Task) -> Outcome:
    """It leaves the drafts of the files that are worth keeping."""
    options = LoadOptions(weights=task.model.weights, threads=task.threads)
    try:
        usual = read_source(task.model.path, options)
    except SignatureNeeded as choice:
        return _with_a_signature(task, options, choice.signatures, None)
    except Error as error:
        error.hints = error.hints or ["Restore the file from a copy, or move it away if it is no model."]
        return Outcome(verdict_of(error, task.model.path))
    if usual.signature and len(usual.signatures) > 1:
        return _with_a_signature(task, options, usual.signatures, usual.signature)
    return _Proof(task, options, []).outcome(usual)


def _with_a_signature(
    task: Task, options: LoadOptions, signatures: Mapping[str, Signature], default: str | None
) -> Outcome:
    """A recording does not name its signature, so each that has its names is tried until one passes."""

    def attempt(name: str, *caveats: str) -> Outcome:
        others = listing(other for other in signatures if other != name)
        only = f"only the signature {name!r} was converted, and it also has {others}"
        return _Proof(task, options | {"signature": None if name == default else name}, [only, *caveats]).outcome()

    first, *rest = signatures_for(signatures, default, task.evidence)
    verdict = (outcome := attempt(first)).verdict
    if not rest or verdict.passed or verdict.reference not in (*SAVED, None):
        return outcome
    for name in rest:
        outcome = attempt(name, f"{first!r} has the same names, and did not pass")
        if outcome.verdict.passed and outcome.verdict.reference in SAVED:
            return outcome
    for suffix in SUFFIXES:
        task.drafted(suffix).unlink(missing_ok=True)
    return attempt(first)  # again, for its reports


class _Proof:
    def __init__(self, task: Task, options: LoadOptions, caveats: list[str]) -> None:
        self._task, self._options, self._caveats = task, options, caveats
        self._tolerances: Any = {"rtol": task.settings.rtol, "atol": task.settings.atol}
        # The comparison under way, or the one that the verdict is about.
        self._check = Check("imported model", Feeds())
        self._is_exact = self._is_ragged = False
        self._notes: list[str] = []
        self._digests: dict[Path, str] = {}

    def outcome(self, source: Source | None = None) -> Outcome:
        try:
            self._source = source or read_source(self._task.model.path, self._options)
            verdict = self._verdict()
        except Error as error:
            error.hints = error.hints or ["`ngimport inspect` shows its inputs and layers, and how to run it."]
            verdict = verdict_of(error, self._task.model.path)
        for suffix in SUFFIXES if verdict.status == "error" else () if verdict.passed else (ONNX, WEIGHTS):
            self._task.drafted(suffix).unlink(missing_ok=True)
        # A hint may be a command, in which the path must stay one word.
        drafted, final = (shell_line([f"{stem}{ONNX}"]) for stem in (self._task.draft, self._task.final))
        verdict = replace(
            verdict,
            message=self._relocated(verdict.message),
            hints=[self._relocated(hint.replace(drafted, final)) for hint in verdict.hints],
            caveats=[*map(self._relocated, [*self._caveats, *verdict.caveats])],
            notes=[*dict.fromkeys(map(self._relocated, self._notes))],
            command=self._command("convert"),
        )
        return Outcome(verdict, self._digests)

    def _verdict(self) -> Verdict:
        checks = list(self._saved_checks())
        if own := [check for check in checks if check.is_own]:
            return self._against(own)
        for check in checks:
            options, caveats, notes = self._options.copy(), list(self._caveats), list(self._notes)
            with suppress(Error):
                if (verdict := self._against([check])).passed:
                    return verdict
            caveats.append(f"it does not match {verdicts.name_of(check.against)}, which may be another model's")
            self._options, self._caveats, self._notes = options, caveats, notes
        if samples := samples_among(self._task.evidence, self._source):
            try:
                return self._without_saved_outputs(samples)
            except Error as error:
                if not any(place.startswith("input ") for place in error.places):
                    raise
                self._caveats.append(f"{verdicts.name_of(*samples.files)} was not used: {self._said(error)}")
        return self._without_saved_outputs(Feeds())

    def _saved_checks(self) -> Iterator[Check]:
        for each in self._task.evidence:
            try:
                yield from [check_with(each, self._task.evidence, self._source)] if each.kind != "inputs" else ()
            except Error as error:
                # Plain arrays may be anything, so only damage to them is a failure.
                if each.is_own and not (each.kind == "outputs" and isinstance(error, Misfit)):
                    error.hints.append("Without that file beside it, the model is checked in another way.")
                    raise
                self._caveats.append(f"{verdicts.name_of(each.path)} was not used: {error.message}")

    def _without_saved_outputs(self, feeds: Feeds) -> Verdict:
        task, source, title = self._task, self._source, live.reference_for(self._source).title
        self._check = imported = Check("imported model", feeds)
        if not task.settings.frameworks:
            return self._against([imported])
        # Left to itself, a comparison would take in a training graph's losses too.
        outputs = list(choose_interface(source, self._options, feeds).outputs)
        recorded, options = task.drafted(RECORDING), self._options | {"outputs": outputs, "winograd": False}
        try:
            # Half of the time is kept for doing without the framework.
            report = compare(
                task.model.path, feeds, record=recorded, timeout=task.timeout / 2, **self._tolerances, **options
            )
        except Error as error:
            verdict = self._against([imported])
            return replace(
                verdict, caveats=[verdicts.without_framework(title, error, self._said(error)), *verdict.caveats]
            )
        recording = read_recording(recorded, names_in(source))
        inputs = Feeds(recording.inputs, files=feeds.files)
        self._check = Check("framework", inputs, recorded, tuple(recording.outputs))
        if not report.passed:
            self._write_reports(self._as_final(report, self._command("compare")))
            return verdicts.failure(report, "ngimport's run", self._check, self._layer_search(), bool(feeds))
        self._notes += report.notes
        if not inputs.keys() <= own_inputs(source):
            recorded.unlink()  # it was cut at the random numbers that it draws, and the ONNX file must not be
            return self._against([imported])
        return self._against([self._check])

    def _against(self, checks: list[Check]) -> Verdict:
        """One file must pass them all. The first decides its interface."""
        first, *others = checks
        for check in others:
            if check.feeds.keys() != first.feeds.keys():
                self._caveats.append(f"{verdicts.name_of(check.against)} was not used, since it has other inputs")
        checks = [check for check in checks if check.feeds.keys() == first.feeds.keys()]
        recorded = {output_port(self._source, name): name for check in checks for name in check.recorded}
        if self._source.lists_outputs or not recorded:
            return self._proved_by(checks)
        # The file lists no outputs, so the recorded ones join those that ngimport chooses, or stand in for them.
        usual = {}
        with suppress(Error):
            usual = choose_interface(self._source, self._options, first.feeds).outputs
        if not recorded.keys().isdisjoint(usual.values()):
            if further := [name for port, name in recorded.items() if port not in usual.values()]:
                self._options["outputs"] = [*usual, *further]
            try:
                return self._proved_by(checks)
            except Error:
                if recorded.keys() >= {*usual.values()}:
                    raise
        self._options["outputs"] = list(recorded.values())
        if left_out := [name for name, port in usual.items() if port not in recorded]:
            self._caveats.append(f"its outputs are those that were saved, without {listing(left_out, 4)}")
        return self._proved_by(checks)

    def _proved_by(self, checks: list[Check]) -> Verdict:
        source, first = self._source, checks[0]
        self._check, caveats = first, []
        recorded = {output_port(source, name) for check in checks for name in check.recorded}
        outputs = choose_interface(source, self._options, first.feeds).outputs
        if first.against and (unrecorded := [name for name, port in outputs.items() if port not in recorded]):
            caveats.append(f"no values were saved for {listing(unrecorded, 4)}, so ngimport's own run is the reference")
            checks = [*checks, Check("imported model", first.feeds)]
        inner = [name for x in checks for name in x.recorded if output_port(source, name) not in outputs.values()]
        if inner:
            caveats.append(
                f"the values saved for {listing(dict.fromkeys(inner), 4)} are of no output, and were not used"
            )
        ports = {*source.inputs.values(), *source.optional_inputs.values()}
        if cut := [name for name in first.feeds if find_input(source, name) not in ports]:
            caveats.append(f"it starts at {listing(cut, 4)}, as the saved inputs do, and lacks what computes that")
        # On random inputs `convert` excuses a few steps of rounding, and with several checks it might choose twice.
        self._is_exact = len(checks) > 1 or not (first.against or first.feeds)

        matched: list[tuple[Check, Conversion]] = []
        written = None
        for self._check in checks:
            if not (conversion := self._converted()).passed:
                report = self._shown(conversion)
                is_fed = bool(self._check.feeds or self._check.against)
                return verdicts.failure(report, "the ONNX file", self._check, self._layer_search(), is_fed)
            if (digest := sha256(self._task.drafted(ONNX))) != written:
                caveats += [
                    f"{verdicts.name_of(x.against)} matched only a file made for its shapes" for x, _ in matched
                ]
                matched, written = [], digest
            matched.append((self._check, conversion))
        self._check, conversion = matched[0]
        provenance = self._shown(conversion).provenance
        files = provenance.files if provenance else ()
        self._digests = {Path(file.path): file.sha256 for file in files if file.role in ("model", "weights")}
        return verdicts.success([(check, _report_of(each)) for check, each in matched], caveats)

    def _converted(self) -> Conversion:
        task, check = self._task, self._check
        # A reference brings its own inputs, but for plain outputs with theirs in another file.
        feeds = check.feeds if not check.against or (check.reference == "saved outputs" and check.feeds.files) else None
        rounding: Any = "source" if self._is_exact else None
        options = {"opset": task.settings.opset, "rounding": rounding, **self._tolerances, **self._options}
        converting = partial(convert, task.model.path, task.drafted(ONNX), feeds, check.against, **options)
        try:
            return converting(ragged=self._is_ragged)
        except Error:
            if self._is_ragged or not self._source.packing.takes_ragged_batches:
                raise
            # An output may depend on all of a batch whose sequences differ in length.
            with suppress(Error):
                conversion, self._is_ragged = converting(ragged=True), True
                self._caveats.append("it takes its sequences padded, with their lengths in further inputs")
                return conversion
            raise

    def _shown(self, conversion: Conversion) -> Report:
        """Write the reports of the conversion that the verdict is about."""
        report = self._as_final(_report_of(conversion), self._command("convert"))
        # An earlier check of the same draft is no file of the user's.
        notes = [note for note in conversion.notes if str(self._task.draft) not in note]
        self._write_reports(replace(conversion, path=self._relocated(conversion.path), notes=notes, report=report))
        self._notes += [*notes, *report.notes]
        return report

    def _write_reports(self, result: Conversion | Report) -> None:
        self._task.drafted(PAGE).write_text(result.to_html(), "utf-8")
        self._task.drafted(DATA).write_text(result.to_json(), "utf-8")

    def _as_final(self, report: Report, command: str) -> Report:
        if provenance := report.provenance:
            files = tuple(replace(file, path=self._relocated(file.path)) for file in provenance.files)
            report = replace(report, provenance=replace(provenance, files=files, command=command))
        return replace(report, against=report.against and self._relocated(report.against))

    def _relocated(self, text: str) -> str:
        return text.replace(str(self._task.draft), str(self._task.final))

    def _said(self, error: Error) -> str:
        return verdict_of(error, self._task.model.path).message

    def _command(self, name: str, is_live: bool = False) -> str:
        check, fetched = self._check, self._options.get("outputs") or ()
        flags: list[tuple[str, object]] = [("--signature", self._options.get("signature"))]
        flags += [*(("--fetch", output) for output in fetched), *(("-i", file) for file in check.feeds.files)]
        flags += [("--against", None if is_live or not check.against else self._relocated(str(check.against)))]
        return self._task.command(name, flags) + " --ragged" * (self._is_ragged and name == "convert")

    def _layer_search(self) -> str:
        """Few recordings hold the inner tensors."""
        has_layers = False
        with suppress(Error):
            has_layers = bool(self._check.against and read_recording(self._check.against).tensors)
        return f"{self._command('compare', is_live=not has_layers)} --layers"


def _report_of(conversion: Conversion) -> Report:
    assert conversion.report is not None, "a migration starts only where onnxruntime is installed"
    return conversion.report
