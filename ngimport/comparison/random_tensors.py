"""Finding a model's random numbers, so that both sides can be fed the same ones and the rest compared."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from frontends.common.nodes import Port
from ngcore.ir.graph import PLACEHOLDER, Value, ancestors
from ngcore.ops.creation import RANDOM_NORMAL, RANDOM_UNIFORM
from ngcore.ops.shapes import LENGTH
from ngimport.comparison.outputs import varies
from ngimport.execution.runner import PreparedRun

_DRAWS = (RANDOM_NORMAL, RANDOM_UNIFORM)


def random_tensors(call: PreparedRun, failing: Mapping[str, Any]) -> list[str]:
    """The inner tensors that hold nothing but random numbers, if one of the `failing` results depends on chance."""
    drawing = {node.origin for node in call.translation.graph.nodes if node.primitive in _DRAWS}
    ports = {port for port, x in call.translation.values.items() if port.node in drawing and _is_only_drawn(port, x)}
    ports -= set(call.cut.outputs.values())
    if not ports or not any(varies(call, name, result) for name, result in failing.items()):
        return []
    return list({port: name for name, port in call.cut.source.tensors.items() if port in ports}.values())


def _is_only_drawn(port: Port, value: object) -> bool:
    """It may follow an input's shape. To feed one that follows values, as a dropout does, would hide their errors."""
    return isinstance(value, Value) and not any(
        node.primitive is PLACEHOLDER or (node.primitive in _DRAWS and node.origin is not port.node)
        for node in ancestors([value], stop=lambda x: x.node.primitive is LENGTH)
    )
