"""An element-wise operation on one or two 8-bit codes, as a table of all its results.

The table is in the order of the codes' bytes, so a negative code finds its entry by counting from the end.
"""

from __future__ import annotations

import numpy as np

from ngcore import ops
from ngcore.ir.axes import TensorType
from ngcore.ir.graph import Graph, Node, Value, constant, placeholder, static_value
from ngcore.ops.gathering import PICK
from ngcore.passes.integer_products import BYTES
from ngcore.support.dtypes import FLOAT32, Array
from ngcore.support.errors import Error

_CODES = 256
# With fewer, a table of all pairs would take hundreds of runs to pay for itself.
_FEWEST_PAIRS = 2048


def tabulated(node: Node, *operands: Value) -> Value | None:
    if len(operands) > 2 or not all(x.dtype in BYTES for x in operands) or not _is_elementwise(node):
        return None
    # A function of functions of one tensor, such as x * sigmoid(x), needs only one table.
    sources, tables = zip(*map(_looked_up, operands), strict=True)
    if sources[0] is sources[-1]:
        sources = sources[:1]
    elif node.outputs[0].type.least_size >= _FEWEST_PAIRS:
        sources, tables = operands, np.ix_(*map(_every_code, operands))
    else:
        return None
    try:
        return ops.pick(constant(static_value(node.primitive(*map(constant, tables), **node.attributes))), sources)
    except Error:  # Some code has no result, which is an error only if a run meets it.
        return None


def _is_elementwise(node: Node) -> bool:
    operation, reals = node.attributes["operation"], [placeholder(TensorType(FLOAT32, x.axes)) for x in node.inputs]
    if not all(node.attributes["encodings"]):
        return False
    meaning = Graph(reals, [operation.real(*reals, *operation.settings)])
    return all(each.primitive.elementwise or (each.is_static and not each.outputs[0].rank) for each in meaning.nodes)


def _every_code(x: Value) -> Array:
    return np.arange(_CODES, dtype=np.uint8).view(x.dtype)


def _looked_up(x: Value) -> tuple[Value, Array]:
    """The codes that `x` is a function of, and its table."""
    if x.node.primitive is PICK and len(x.node.inputs) == 2:
        table, codes = x.node.inputs
        if table.is_static and table.shape == (_CODES,) and codes.dtype in BYTES:
            return codes, static_value(table)
    return x, _every_code(x)
