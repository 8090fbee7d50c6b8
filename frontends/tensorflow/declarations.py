"""What a graph says of its tensors' types."""

from __future__ import annotations

from typing import Any

from frontends.common.nodes import SourceNode
from frontends.common.source import Source
from frontends.common.specs import TensorSpec
from frontends.tensorflow.flat_graph import tensor_name
from frontends.tensorflow.results import result_dtype
from frontends.tensorflow.tensors import shape_of
from frontends.tensorflow.variables import VARIABLES
from ngcore.ir.axes import unnamed

# Up to this version of the graph format, a placeholder's empty shape means an unknown one.
_LAST_WITHOUT_SCALARS = 21


def declare_types(source: Source, graph_def: Any) -> None:
    """A placeholder's type, and the dtype that any other tensor would have to be fed in."""
    cached = _cached_shapes(graph_def)
    for name, port in source.tensors.items():
        node, shape = port.node, None
        is_placeholder = node.op.startswith("Placeholder")
        known = is_placeholder or node.op in ("Const", *VARIABLES) or source.driver.registry.find(node) is not None
        dtype = result_dtype(node, port.output, known)
        if is_placeholder:
            shape = _stated_shape(node, graph_def.versions.producer)
            # Old graphs could not state a shape with a free length. TensorFlow then holds feeds to the cached one.
            shape = shape_of(cached[name]) if shape is None and name in cached else shape
        elif not known and name in cached and (lengths := shape_of(cached[name])) is not None:
            source.typical[port] = TensorSpec(dtype, unnamed(lengths))
        source.declared[port] = TensorSpec(dtype, None if shape is None else unnamed(shape))


def _stated_shape(placeholder: SourceNode, producer: int) -> tuple[int | None, ...] | None:
    shape = placeholder.attributes.get("shape")
    is_unknown = shape == () and placeholder.op == "Placeholder" and producer <= _LAST_WITHOUT_SCALARS
    return shape if isinstance(shape, tuple) and not is_unknown else None


def _cached_shapes(graph_def: Any) -> dict[str, Any]:
    """A MetaGraph has the shape that TensorFlow inferred for each tensor."""
    nodes = (node for node in graph_def.node if "_output_shapes" in node.attr)
    return {
        tensor_name(node.name, output): shape
        for node in nodes
        for output, shape in enumerate(node.attr["_output_shapes"].list.shape)
    }
