"""Computing in float32 what is stored in fewer bits, so that only the casts need to know those types."""

from __future__ import annotations

from ngcore import ops
from ngcore.ir.graph import Graph, Node, Value
from ngcore.ir.rewriting import rebuild, rewrite
from ngcore.ops.convolutions import CONVOLUTION
from ngcore.ops.elementwise import CAST, WHERE
from ngcore.ops.pooling import MAX_POOL, POOLS
from ngcore.ops.products import MATMUL
from ngcore.passes.integer_products import BYTES
from ngcore.support.dtypes import FLOAT32, HALVES, extremes

_WIDENED = {MATMUL, CONVOLUTION, ops.sum, ops.mean, ops.max, ops.min, *POOLS}


def compute_in_float32(graph: Graph) -> Graph:
    """Every result is still rounded, as NumPy's is."""

    def rule(node: Node, operands: list[Value]) -> Value:
        if not _is_narrow(node):
            return rebuild(node, operands)
        dtype, wide = (
            node.outputs[0].dtype,
            node.primitive(*(ops.cast(x, FLOAT32) for x in operands), **node.attributes),
        )
        # A window that lies wholly in the padding has the lowest value.
        return ops.cast(ops.maximum(wide, float(extremes(dtype)[0])) if dtype in BYTES else wide, dtype)

    return rewrite(graph, rule) if any(map(_is_narrow, graph.nodes)) else graph


def _is_narrow(node: Node) -> bool:
    if node.is_static or not node.inputs or (dtype := node.inputs[0].dtype) is FLOAT32:
        return False
    if node.primitive is MAX_POOL and dtype in BYTES:
        return True
    computes = node.primitive in _WIDENED or (node.primitive.elementwise and node.primitive not in (CAST, WHERE))
    return computes and dtype in HALVES and all(x.dtype == dtype for x in node.inputs)
