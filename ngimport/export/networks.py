"""Exporting a network that was built from named tensors, layers and imported models."""

from __future__ import annotations

from collections.abc import Mapping

from ngcore.ir.graph import Value
from ngcore.named.functions import freeze
from ngcore.named.tensor import Tensor
from ngcore.support.errors import Error, listing
from ngcore.support.files import PathLike
from ngimport.export.graphs import DEFAULT_OPSET, export_graph
from ngimport.export.saving import write_model


def export_onnx(
    path: PathLike,
    inputs: Mapping[str, Tensor | Value],
    outputs: Mapping[str, Tensor | Value],
    *,
    opset: int | None = None,
) -> None:
    """Write the network from `inputs` to `outputs`, under those names, with its variables' present values."""
    for side, tensors in (("inputs", inputs), ("outputs", outputs)):
        if not isinstance(tensors, Mapping) or not all(isinstance(name, str) and name for name in tensors):
            raise Error(f"the {side} must map names to tensors, as in {{'x': x}}")
    if not outputs:
        raise Error("there are no outputs to export")
    if shared := [name for name in outputs if name in inputs]:
        raise Error(f"ONNX cannot have an input and an output of one name: {listing(shared)}")
    graph = freeze(list(inputs.values()), outputs)
    write_model(export_graph(graph, list(inputs), list(outputs), DEFAULT_OPSET if opset is None else opset), path)
