"""A report for a terminal or a log. However large the model, it stays within a few screens."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from ngcore.support.errors import printable
from ngimport.comparison.differences import Difference
from ngimport.comparison.rendering import wording
from ngimport.comparison.report_data import ComparedLayer, ReportData
from ngimport.support.text_tables import shortened, table

_MOST_OUTPUTS = 40
_MOST_EXPLAINED = 5
_MOST_FILES = 8
_NAME_WIDTH = 56
_REST = "--json and --html have them all"


def as_text(report: ReportData) -> str:
    """The verdict comes last, where a terminal leaves it in view."""
    opening = [wording.title(report), *_outputs(report)]
    closing = [*_remarks(report), f"{'PASSED' if report.passed else 'FAILED'}: {wording.verdict(report)}"]
    return _joined(opening, list(_layers(report)), list(_provenance(report)), *_mismatches(report), closing)


def as_complaint(report: ReportData) -> str:
    """For a failed test. Its first line is all that a summary shows."""
    opening = [f"{wording.verdict(report)} ({wording.title(report)})"]
    return _joined(opening, *_mismatches(report), list(_remarks(report)), list(_provenance(report)))


def _joined(*paragraphs: list[str]) -> str:
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines)


def _outputs(report: ReportData) -> Iterator[str]:
    shown = {*sorted(report.outputs, key=lambda name: report.outputs[name].passed)[:_MOST_OUTPUTS]}
    rows = [
        (
            shortened(name, _NAME_WIDTH),
            list(found.shape),
            wording.error(found.max_absolute_error),
            wording.error(found.max_relative_error),
            *wording.tolerance(found),
            wording.cosine(found.cosine_similarity),
            wording.percentage(found.top1_agreement),
            "match" if found.passed else f"MISMATCH: {found.problem}",
        )
        for name, found in report.outputs.items()
        if name in shown
    ]
    heading = ("output", "shape", "max abs error", "max rel error", "rtol", "atol", "cosine", "top-1", "verdict")
    yield from table([heading, *rows], right=range(2, 8))
    if rest := len(report.outputs) - len(shown):
        yield f"  and {wording.counted(rest, 'more array')}; {_REST}"


def _layers(report: ReportData) -> Iterator[str]:
    if not (shown := wording.excerpt(report)):
        return
    unused = {"partner"} if not any(layer.partner for layer in report.layers) else set()
    unused |= {"SNR", "clipped"} if not any(layer.quantization for layer in report.layers) else set()
    headings = ["#", *(heading for heading in _layer_cells(report.layers[0]) if heading not in unused)]
    rows: list[list[object]] = [[*headings]]
    for previous, index in pairwise([-1, *shown]):
        if index > previous + 1:
            rows.append(["", "...", *[""] * (len(headings) - 2)])
        cells = _layer_cells(report.layers[index])
        rows.append([index + 1, *(cells[heading] for heading in headings[1:])])
    yield from table(rows, right=(0, *range(headings.index("accumulated error"), len(headings) - 1)))
    if len(shown) < len(report.layers):
        chosen = "the culprits, their neighbours and " * bool(report.culprits) + "those nearest to the tolerance"
        yield f"  {len(shown)} of {len(report.layers):,} layers: {chosen}; {_REST}"


def _layer_cells(layer: ComparedLayer) -> dict[str, str]:
    return {
        "layer": shortened(layer.name, _NAME_WIDTH),
        "operator": shortened(layer.operator, _NAME_WIDTH),
        "partner": shortened(layer.partner or "-", _NAME_WIDTH // 2),
        "accumulated error": wording.error(layer.accumulated.max_absolute_error if layer.accumulated else None),
        "own error": wording.error(layer.own.max_absolute_error if layer.own else None),
        "SNR": wording.decibels(layer.quantization.snr if layer.quantization else None),
        "clipped": wording.clipped(layer),
        "verdict": wording.status(layer),
    }


def _mismatches(report: ReportData) -> Iterator[list[str]]:
    outputs = [(f"output {name!r}", found) for name, found in report.outputs.items() if not found.passed]
    culprits = [(_culprit(layer), layer.own) for layer in report.layers if layer.own and layer.is_culprit]
    for noun, failures in (("more mismatched output", outputs), ("more culprit", culprits)):
        yield from (_explained(heading, found) for heading, found in failures[:_MOST_EXPLAINED])
        if rest := failures[_MOST_EXPLAINED:]:
            yield [f"and {wording.counted(len(rest), noun)}; {_REST}"]


def _culprit(layer: ComparedLayer) -> str:
    partner = f", which is {layer.partner!r} ({layer.partner_operator}) in the other model" if layer.partner else ""
    return f"culprit {layer.name!r} ({layer.operator}){partner}"


def _explained(heading: str, found: Difference) -> list[str]:
    cause = [("cause", found.diagnosis.message)] if found.diagnosis else []
    return [f"{heading}: {found.problem}", *table([*cause, *wording.measures(found)])]


def _remarks(report: ReportData) -> Iterator[str]:
    return (f"note: {remark}" for remark in (*report.notes, *wording.findings(report)))


def _provenance(report: ReportData) -> Iterator[str]:
    files = report.provenance.files if report.provenance else ()
    rows = [(file.role, f"sha256 {file.sha256}  {file.path}") for file in files[:_MOST_FILES]]
    if rest := files[_MOST_FILES:]:
        rows.append(("", f"and {wording.counted(len(rest), 'more file')}; {_REST}"))
    yield from table([*rows, *wording.circumstances(report)])
