"""An inspection as HTML."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from frontends.common.specs import TensorSpec
from ngcore.support.dtypes import short_name
from ngimport.inspection.layers import LayerSummary
from ngimport.pages.drawing import DrawnLayer, Measure, drawing
from ngimport.pages.templating import Templates

# The colours begin at this ratio below the largest layer's cost.
_SPAN = 100


def as_page(layers: Sequence[LayerSummary], examples: Sequence[Mapping[str, TensorSpec]], **context: object) -> str:
    """`examples` has the types of the inputs and of the outputs, and `context` the rest that the template shows."""
    measures = [
        _cost("FLOPs", [layer.flops for layer in layers], sum, "FLOP"),
        _cost("Parameters", [layer.parameters for layer in layers], sum, ""),
        _cost("Output size", [_elements(layer.output) for layer in layers], max, "values"),
    ]
    # The drawing opens with the first, which should show something.
    measures.sort(key=lambda measure: not any(measure.values))
    flops = sum(layer.flops or 0 for layer in layers)
    parameters = sum(layer.parameters for layer in layers)
    drawn = [_drawn(layer, flops, parameters) for layer in layers]
    inputs, outputs = ({name: _compact(spec) for name, spec in specs.items()} for specs in examples)
    network = drawing(drawn, measures, "unsupported layer", inputs, outputs) if layers else None
    return Templates("ngimport.inspection", rounded=_rounded).page("inspection.html", network, **context)


def _cost(name: str, values: list[int | None], combine: Callable[[list[float]], float], unit: str) -> Measure:
    known: list[float] = [0, *filter(None, values)]
    # Blocks are on the same scale, so it reaches up to the whole model.
    ends = (max(1, max(known) / _SPAN), max(_SPAN, combine(known)))
    return Measure(name, values, combine, partial(_rounded, unit=unit, zero=""), ends, incomplete="≥ ")


def _rounded(count: float, unit: str = "", zero: str = "0") -> str:
    count = float(f"{count:.3g}")
    if not count:
        return zero
    power = min(4, int(math.log10(count)) // 3)
    prefix = ("", "k", "M", "G", "T")[power]
    units = f"{prefix}{unit}" if unit == "FLOP" else f"{prefix} {unit}".strip()
    return f"{count / 1000**power:g} {units}".strip()


def _elements(spec: TensorSpec) -> int | None:
    return None if spec.shape is None or None in spec.shape else math.prod(n or 0 for n in spec.shape)


def _compact(spec: TensorSpec) -> str:
    """Without the axes' names, for which a box has no room."""
    if spec.shape is None or spec.dtype is None or spec.kind != "tensor":
        return repr(spec)
    return f"{short_name(spec.dtype)} {'×'.join('?' if n is None else str(n) for n in spec.shape) or 'scalar'}"


def _drawn(layer: LayerSummary, flops: int, parameters: int) -> DrawnLayer:
    facts = {
        "output": repr(layer.output),
        "parameters": _share(layer.parameters, parameters),
        "FLOPs": _share(layer.flops, flops),
    }
    if not layer.supported:
        facts["problem"] = "it has an operator that ngimport cannot run"
    return DrawnLayer(layer.name, layer.operator, layer.links, _compact(layer.output), facts, not layer.supported)


def _share(count: int | None, total: int) -> str:
    return "unknown" if count is None else f"{count:,} ({count / total:.1%})" if count else "0"
