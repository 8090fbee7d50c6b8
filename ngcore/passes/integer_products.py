"""Computing in integers what a file writes as dequantise, a product of floats, and perhaps quantise."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Graph, Node, Value, constant, static_value
from ngcore.ir.matching import scalar
from ngcore.ir.rewriting import rebuild, rewrite
from ngcore.ops.convolutions import CONVOLUTION
from ngcore.ops.products import MATMUL
from ngcore.ops.quantization.linear import DEQUANTIZE, QUANTIZE
from ngcore.ops.quantization.products import integer_convolution, integer_matmul
from ngcore.ops.quantization.requantization import requantize
from ngcore.ops.shapes import LABEL, TRANSPOSE
from ngcore.support.dtypes import FLOAT32, FLOAT64, Array, DType, NamedDtypes, extremes

BYTES = NamedDtypes("int8", "uint8")
# No sum of so many products of two bytes overflows.
_MOST_TERMS = 2**15
# A bias was a whole number of steps if it is, but for its rounding to float32.
_WHOLE = 2**-21


class _Codes(NamedTuple):
    codes: Value
    scale: Value
    zero_point: Value | None
    axis: int | None


class _Sums(NamedTuple):
    """A value of the graph as clip(sums * scale, low, high). The sums are floats, and the scale broadcasts."""

    sums: Value
    scale: Array
    low: float = -math.inf
    high: float = math.inf


def use_integer_products(graph: Graph) -> Graph:
    if not any(node.primitive is DEQUANTIZE and not node.is_static for node in graph.nodes):
        return graph
    found: dict[Value, _Sums] = {}

    def rule(node: Node, operands: list[Value]) -> Value:
        if node.is_static:
            return node.outputs[0]
        known = found.get(operands[0]) if operands else None
        if known and node.primitive is QUANTIZE and (codes := _requantized(node, known)) is not None:
            return codes
        if node.primitive in (CONVOLUTION, MATMUL) and (known := _product(node, *operands)):
            result = known.sums * constant(known.scale.astype(FLOAT32))
        else:
            result = rebuild(node, operands)
            known = _continued(result, found)
        if known:
            found[result] = known
        return result

    return rewrite(graph, rule)


def _codes_behind(x: Value) -> _Codes | None:
    node = x.node
    if node.primitive in (TRANSPOSE, LABEL) and (inner := _codes_behind(node.inputs[0])):
        axis = (
            inner.axis if inner.axis is None or node.primitive is LABEL else node.attributes["order"].index(inner.axis)
        )
        return inner._replace(codes=node.primitive(inner.codes, **node.attributes), axis=axis)
    if node.primitive is not DEQUANTIZE or x.dtype != FLOAT32 or node.attributes["block_size"]:
        return None
    codes, scale, *zero_point = node.inputs
    if codes.dtype not in BYTES or not all(each.is_static for each in node.inputs[1:]):
        return None
    is_usual = all(each.dtype == codes.dtype for each in zero_point) and _is_moderate(static_value(scale))
    return _Codes(codes, scale, zero_point[0] if zero_point else None, node.attributes["axis"]) if is_usual else None


def _is_moderate(scale: Array) -> bool:
    """Whether products and quotients of three such neither overflow nor vanish."""
    wide = scale.astype(FLOAT64)
    return bool(((wide > 2.0**-50) & (wide < 2.0**20)).all())


def _product(node: Node, left: Value, right: Value) -> _Sums | None:
    x, w = _codes_behind(left), _codes_behind(right)
    if not x or not w or not right.is_static or x.axis is not None or not (shape := right.type.fixed_shape):
        return None
    is_matrix = node.primitive is MATMUL
    outputs = 1 if is_matrix else node.attributes["filter"].batch
    if (
        (is_matrix and right.rank != 2)
        or w.axis not in (None, outputs)
        or math.prod(shape) > _MOST_TERMS * shape[outputs]
    ):
        return None
    scale = static_value(x.scale).astype(FLOAT64) * static_value(w.scale).astype(FLOAT64)
    if is_matrix:
        return _Sums(ops.cast(integer_matmul(x.codes, w.codes, x.zero_point, w.zero_point), FLOAT32), scale)
    sums = integer_convolution(x.codes, w.codes, **node.attributes, x_zero=x.zero_point, w_zero=w.zero_point)
    return _Sums(ops.cast(sums, FLOAT32), scale.reshape(-1, *[1] * (sums.rank - 1 - node.attributes["layout"].channel)))


def _continued(y: Value, found: dict[Value, _Sums]) -> _Sums | None:
    """Through a bias and a clamp."""
    node = y.node
    if node.primitive is LABEL:
        return found.get(node.inputs[0])
    if node.primitive not in (ops.add, ops.maximum, ops.minimum):
        return None
    x, other = node.inputs[::-1] if node.inputs[0].is_static else node.inputs
    if not (known := found.get(x)) or not other.is_static or x.shape != y.shape:
        return None
    if node.primitive is not ops.add:
        if (bound := scalar(other)) is None or not known.low <= bound <= known.high:
            return None
        return known._replace(low=bound) if node.primitive is ops.maximum else known._replace(high=bound)
    if math.isfinite(known.low) or math.isfinite(known.high) or known.sums.node.primitive is ops.add:
        return None
    with np.errstate(all="ignore"):
        whole = np.rint(steps := static_value(other) / known.scale)
        steps = np.where(np.abs(steps - whole) <= _WHOLE * np.abs(whole), whole, steps).astype(FLOAT32)
    return known._replace(sums=known.sums + constant(steps)) if np.isfinite(steps).all() else None


def _requantized(quantize: Node, known: _Sums) -> Value | None:
    _, *parameters = quantize.inputs
    dtype: DType = quantize.attributes["dtype"]
    if dtype not in BYTES or quantize.attributes["precision"] != FLOAT32:
        return None
    if not all(each.is_static and not each.rank for each in parameters):
        return None
    scale, zero_point = static_value(parameters[0]), static_value(parameters[1]).item() if parameters[1:] else 0
    if not _is_moderate(scale) or zero_point != np.clip(np.rint(zero_point), *extremes(dtype)):
        return None
    codes = requantize(known.sums, constant((known.scale / scale).astype(FLOAT32)), zero_point, dtype)
    lowest, highest = extremes(dtype)
    with np.errstate(over="ignore"):
        ends = np.rint(np.array([known.low, known.high], FLOAT32) / scale.astype(FLOAT32)) + zero_point
    low, high = np.clip(ends, lowest, highest).tolist()
    return ops.clip(codes, low if low > lowest else None, high if high < highest else None)
