"""A report's layers as a drawing, coloured by their errors."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ngimport.comparison.differences import Difference
from ngimport.comparison.rendering import wording
from ngimport.comparison.rendering.figures import severity
from ngimport.comparison.report_data import ComparedLayer, ReportData
from ngimport.pages.drawing import DrawnLayer, Measure, drawing
from ngimport.pages.links import Links

# The values that get the faintest and the full colour: multiples of the tolerance, decibels, and shares of the values.
_ERROR_SCALE, _SNR_SCALE, _CLIPPED_SCALE = (1e-2, 1.0), (60.0, 10.0), (1e-4, 0.1)


def drawn_network(report: ReportData) -> dict[str, Any]:
    layers = report.layers
    positions = {layer.name: position for position, layer in enumerate(layers)}
    # Where the other model quantises an input, a row stands for that, and the input's readers come after it.
    rows = {name: position for name, position in positions.items() if _is_input(layers[position])}
    drawn = [
        _drawn(layer, _after(rows, layer), positions.get(layer.compared_with) if layer.compared_with else None)
        for layer in layers
    ]
    outputs = {name: wording.tensor(found) for name, found in report.outputs.items()}
    return drawing(drawn, list(_measures(layers)), "culprit", outputs=outputs)


def _is_input(layer: ComparedLayer) -> bool:
    return layer.operator == "input" and layer.links.inputs == (layer.name,)


def _after(rows: Mapping[str, int], layer: ComparedLayer) -> Links:
    links = layer.links
    if _is_input(layer):
        return links
    read = (*links.layers, *(rows[name] for name in links.inputs if name in rows))
    return Links(read, tuple(name for name in links.inputs if name not in rows), links.outputs)


def _measures(layers: Sequence[ComparedLayer]) -> Iterator[Measure]:
    yield _by_error("Own error", [layer.own for layer in layers])
    yield _by_error("Accumulated error", [layer.accumulated for layer in layers])
    losses = [layer.quantization for layer in layers]
    if any(losses):
        ratios = [loss.snr if loss else None for loss in losses]
        yield Measure("SNR", ratios, min, wording.decibels, _SNR_SCALE, is_logarithmic=False, unknown="not quantised")
    if any(loss and loss.clipped is not None for loss in losses):
        shares = [loss.clipped if loss else None for loss in losses]
        yield Measure("Clipped", shares, max, "{:.2%}".format, _CLIPPED_SCALE, unknown="no quantised result")


def _by_error(name: str, errors: list[Difference | None]) -> Measure:
    values = [None if found is None else severity(found) for found in errors]
    return Measure(name, values, max, _of_tolerance, _ERROR_SCALE, unknown="not compared")


def _of_tolerance(multiple: float) -> str:
    return {0: "exact", math.inf: "mismatch"}.get(multiple) or f"{wording.multiple(multiple)} × tol."


def _drawn(layer: ComparedLayer, links: Links, part_of: int | None) -> DrawnLayer:
    found = layer.own or layer.accumulated
    note = wording.tensor(found) if found else f"with {layer.compared_with}" if layer.compared_with else ""
    return DrawnLayer(layer.name, layer.operator, links, note, dict(_facts(layer)), layer.is_culprit, part_of)


def _facts(layer: ComparedLayer) -> Iterator[tuple[str, str]]:
    yield "verdict", wording.status(layer)
    if layer.own and layer.own.problem:
        yield "problem", layer.own.problem
    if layer.partner:
        yield "partner", f"{layer.partner} ({layer.partner_operator})"
    for label, found in (("own error", layer.own), ("accumulated", layer.accumulated)):
        if found and (largest := found.max_absolute_error) is not None:
            yield label, wording.error(largest) + f" ({_of_tolerance(severity(found))})" * bool(largest)
    yield from wording.quantization(layer)
    if found := layer.own or layer.accumulated:
        yield from ((label, text) for label, text in wording.measures(found) if label != "max abs error")
        if found.snr is not None and math.isfinite(found.snr) and not layer.quantization:
            yield "signal-to-noise", wording.decibels(found.snr)
