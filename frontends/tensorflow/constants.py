"""The tensors that a graph holds in its own nodes."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, partial

from frontends.common.nodes import WEIGHT, SourceNode
from frontends.tensorflow.tensors import dtype_or_name, to_array, unstored_bytes
from ngcore.support.dtypes import is_float
from ngcore.support.errors import Error


def read_constants(nodes: Iterable[SourceNode]) -> list[SourceNode]:
    """Make weights of the Const nodes. Returns those that may have been trained, unlike shapes, axes and epsilons."""
    trained = []
    for node in nodes:
        if node.op != "Const":
            continue
        tensor = node.attributes.pop("value", None)
        if not hasattr(tensor, "tensor_shape"):
            raise Error(f"it is damaged: {node} has no value")
        node.op, node.inputs, node.load = WEIGHT, [], cache(partial(to_array, tensor))
        node.unstored_bytes = unstored_bytes(tensor)
        dtype = dtype_or_name(tensor.dtype)
        if tensor.tensor_shape.dim and not isinstance(dtype, str) and is_float(dtype):
            trained.append(node)
    return trained
