"""A report's layers as a drawing, coloured by their errors."""

from __future__ import annotations

from typing import Any

from ngimport.comparison.differences import Difference
from ngimport.comparison.rendering import wording
from ngimport.comparison.rendering.figures import severity
from ngimport.comparison.report_data import ComparedLayer, ReportData
from ngimport.pages.drawing import DrawnLayer, Measure, drawing

# In multiples of the tolerance. An error below the first has no colour.
_ERROR_SCALE = (1e-2, 1.0)


def drawn_network(report: ReportData) -> dict[str, Any]:
    layers = report.layers
    measures = [
        _by_error("Own error", [layer.own for layer in layers]),
        _by_error("Accumulated error", [layer.accumulated for layer in layers]),
    ]
    outputs = {name: wording.tensor(found) for name, found in report.outputs.items()}
    return drawing(list(map(_drawn, layers)), measures, "culprit", outputs=outputs)


def _by_error(name: str, errors: list[Difference | None]) -> Measure:
    values = [None if found is None else severity(found) for found in errors]
    return Measure(name, values, max, _of_tolerance, _ERROR_SCALE, unknown="not compared")


def _of_tolerance(multiple: float) -> str:
    return (
        "exact" if not multiple else "mismatch" if multiple == float("inf") else f"{wording.multiple(multiple)} × tol."
    )


def _drawn(layer: ComparedLayer) -> DrawnLayer:
    facts = {"verdict": wording.status(layer)}
    if layer.own and layer.own.problem:
        facts["problem"] = layer.own.problem
    for label, found in (("own error", layer.own), ("accumulated", layer.accumulated)):
        if found and found.max_absolute_error is not None:
            facts[label] = wording.error(found.max_absolute_error)
            facts[label] += f" ({_of_tolerance(severity(found))})" * bool(found.max_absolute_error)
    if found := layer.own or layer.accumulated:
        facts |= {label: text for label, text in wording.measures(found) if label != "max abs error"}
    note = wording.tensor(found) if found else ""
    return DrawnLayer(layer.name, layer.operator, layer.links, note, facts, layer.is_culprit)
