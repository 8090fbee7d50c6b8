"""Saying what comparisons showed, and no more than that."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from ngcore.support.errors import Error
from ngcore.support.files import PathLike
from ngimport.comparison import live
from ngimport.comparison.rendering import wording
from ngimport.comparison.report import Report
from ngimport.migration.checks import Check
from ngimport.migration.results import SAVED, Verdict

# Notes of a comparison that take something from its verdict.
_LIMITING = ("empty, so compared only", "is not exact", "just past the tolerance", "runs it only with")
_MOST_OUTPUTS = 3


def name_of(file: PathLike | None) -> str:
    return repr(Path(file).name) if file else "ngimport's own run"


def success(matched: Sequence[tuple[Check, Report]], caveats: list[str]) -> Verdict:
    (first, report), reports = matched[0], [report for _, report in matched]
    others = [name_of(check.against) for check, _ in matched[1:] if check.against]
    message = f"the ONNX file matches {_reference(first, report)}" + "".join(f"; and {name}" for name in others)
    notes = [note for each in reports for note in each.notes]
    limits = filter(None, (next((note for note in notes if words in note), None) for words in _LIMITING))
    return Verdict(
        status="passed",
        message=message,
        caveats=[*caveats, *limits],
        reference=first.reference,
        max_absolute_error=_largest_error(reports),
    )


def failure(report: Report, subject: str, check: Check, layer_search: str, is_fed: bool) -> Verdict:
    failing = {name: found for name, found in report.outputs.items() if not found.passed}
    if not failing:
        return Verdict(
            status="inconclusive",
            message=f"nothing was proved: {'; '.join(report.inconclusive)}",
            hints=["Save real inputs by their names in `inputs.npz` beside the model."] * (not is_fed),
            reference=check.reference,
        )
    problems = (
        f"output {name!r}: {found.problem}" + (f"; {found.diagnosis.message}" if found.diagnosis else "")
        for name, found in list(failing.items())[:_MOST_OUTPUTS]
    )
    hints = [*problems, *wording.findings(report), *(note for note in report.notes if "--" in note)]
    if check.reference in SAVED:
        hints.append(f"If {name_of(check.against)} is another model's, or older than this one, replace or remove it.")
    hints += ["This names the layer, if ngimport and the framework disagree:", f"  {layer_search}"]
    return Verdict(
        status="mismatch",
        message=f"{subject} differs from {_reference(check, report)}: {wording.tally(report)}",
        hints=hints,
        reference=check.reference,
        max_absolute_error=_largest_error([report]),
    )


def without_framework(title: str, error: Error, said: str) -> str:
    if isinstance(error, live.NotInstalled):
        advice = (hint for hint in error.hints if not hint.startswith("|"))
        return f"{title} is not installed. {next(advice, '')}"
    its_words = [hint.removeprefix("| ") for hint in error.hints if hint.startswith("| ")]
    return f"it could not be compared with {title}: {': '.join([said, *its_words[:1]])}"


def _reference(check: Check, report: Report) -> str:
    inputs = f"the inputs in {name_of(check.feeds.files[0])}" if check.feeds.files else "random inputs"
    match check.reference:
        case "recording" if check.against and check.against.is_dir():
            return f"the test data in {name_of(check.against)}"
        case "recording":
            return f"{name_of(check.against)}, recorded by {report.framework}"
        case "saved outputs":
            return f"the outputs in {name_of(check.against)}, which does not say what computed them"
        case "framework":
            return f"{report.framework}, run on {inputs}"
    inputs = "the saved inputs" if check.feeds and not check.feeds.files else inputs
    return f"ngimport's own run on {inputs}, which was not compared with the framework"


def _largest_error(reports: Iterable[Report]) -> float | None:
    errors = [found.max_absolute_error for report in reports for found in report.outputs.values()]
    largest = max((error for error in errors if error is not None), default=math.nan)
    return float(largest) if math.isfinite(largest) else None
