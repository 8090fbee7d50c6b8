"""What the free lengths of an ONNX file's inputs are called."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import onnx

from frontends.common.nodes import Port
from frontends.common.specs import TensorSpec
from ngcore.ir.axes import Role
from ngcore.ir.graph import Value
from ngcore.ir.lengths import Symbol


def with_batch_named(specs: Mapping[Port, TensorSpec]) -> dict[Port, TensorSpec]:
    """A free first axis that the source does not name is N. The writer tells apart those of several inputs."""

    def named(spec: TensorSpec) -> TensorSpec:
        if not spec.axes or spec.axes[0].name or isinstance(spec.axes[0].length, int):
            return spec
        return replace(spec, axes=(spec.axes[0].resized(Symbol(Role.BATCH.value)), *spec.axes[1:]))

    return {port: named(spec) for port, spec in specs.items()}


def restore_names(graph: onnx.GraphProto, inputs: Mapping[str, Value]) -> None:
    """Lengths that the source calls alike are called alike again, though the translation never relied on that."""
    stated = {
        dimension.dim_param: axis.name
        for info, value in zip(graph.input, inputs.values(), strict=True)
        for dimension, axis in zip(info.type.tensor_type.shape.dim, value.axes, strict=True)
        # Some tools write "None" or "?" for every free length, and a runtime would take those to be equal.
        if dimension.dim_param and axis.name.isidentifier() and axis.name != "None"
    }
    for info in (*graph.input, *graph.output):
        for dimension in info.type.tensor_type.shape.dim:
            if dimension.dim_param in stated:
                dimension.dim_param = stated[dimension.dim_param]
