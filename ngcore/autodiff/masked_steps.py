"""Keeping what a sequence is padded with out of the derivatives.

A masked loop computes its padded steps and then discards them. Their derivative is zero, but zero times a NaN is NaN,
and a product would add that to a weight's. Only NaN is touched here, so derivatives of derivatives stay exact.
"""

from __future__ import annotations

from collections.abc import Sequence

from ngcore import ops
from ngcore.ir.graph import Cotangent, Node, Value, ancestors
from ngcore.ops.control import SCAN, WHILE
from ngcore.ops.elementwise import WHERE
from ngcore.ops.products import MATMUL
from ngcore.support.dtypes import is_float


def skips_steps(cost: Value) -> bool:
    """Whether some loop behind `cost` is masked. Other graphs are spared the work."""
    nodes = ancestors([cost])
    inner = [each for node in nodes if node.primitive in (SCAN, WHILE) for each in node.attributes["body"].nodes]
    for node in inner:
        inner += [each for graph in node.subgraphs for each in graph.nodes]
    is_masked_layer = any("mask" in node.attributes.get("given", ()) for node in nodes)
    return is_masked_layer or any(node.primitive is WHERE and is_float(node.outputs[0].dtype) for node in inner)


def zero_where_unused(node: Node, grad: Cotangent, by_result: Cotangent) -> Cotangent:
    """The derivative by an operand, for an operator that works on each element or on each row by itself."""
    if not (isinstance(grad, Value) and isinstance(by_result, Value)) or grad is by_result or node.primitive is WHERE:
        return grad
    if node.primitive.elementwise or (node.primitive.expand and grad.shape == by_result.shape):
        return ops.where((by_result == 0) & (grad != grad), 0, grad)
    return grad


def without_unused_rows(node: Node, grad: Cotangent) -> Sequence[Value]:
    """A product's operands, with zeros for what is not finite in the rows whose results nothing uses."""
    if node.primitive is not MATMUL or not isinstance(grad, Value) or node.inputs[0].rank != grad.rank:
        return node.inputs
    rows, weights = node.inputs
    is_unused = ops.max(ops.absolute(grad), -1, keepdims=True) == 0
    return [ops.where(is_unused & (rows - rows != 0), 0, rows), weights]
