"""Measuring the noise that a graph's own rounding explains, by rounding each of its numbers another way."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ngcore.ir.graph import CONSTANT, Node, Value
from ngcore.ops.quantization.block_weights import BLOCK_QUANTIZED_MATMUL
from ngcore.ops.quantization.dynamic_range import CODES_BY_RANGE
from ngcore.ops.quantization.fake import FAKE_QUANTIZE
from ngcore.ops.quantization.linear import DEQUANTIZE
from ngcore.ops.quantization.operations import QUANTIZED_OPERATION
from ngcore.ops.quantization.products import INTEGER_CONVOLUTION, INTEGER_MATMUL
from ngcore.ops.tuples import ITEM
from ngcore.support.dtypes import FLOAT32, FLOAT64, Array, is_float, is_integer, limits
from ngimport.comparison.lineage import rounds, selects
from ngimport.comparison.partners.grids import QUANTIZED_LAYERS, holds_codes, saturated

# Rounding to the nearest step has this share of the energy of an error of one whole step.
ROUNDING_ENERGY = 1 / 12
# In units in the last place, which stand for the roundings along a sum.
_ULPS = 4
# How many of their first operands these read as codes.
_CODE_READERS = {DEQUANTIZE: 1, QUANTIZED_OPERATION: 8, BLOCK_QUANTIZED_MATMUL: 2} | dict.fromkeys(
    (*QUANTIZED_LAYERS, INTEGER_CONVOLUTION, INTEGER_MATMUL), 2
)


def rounded_values(nodes: Sequence[Node]) -> dict[Value, int]:
    """The weights and results that were rounded to fewer bits than float32 has, each with its number of bits."""
    found = {}
    for node in nodes:
        (y,) = node.outputs
        if node.primitive is FAKE_QUANTIZE:
            found[y] = node.attributes["bits"]
        elif _makes_codes(node) or (is_float(y.dtype) and y.dtype.itemsize < 4 and _makes_floats(node)):
            found[y] = _bits(y)
        elif any(rounded_values(body.nodes) for body in node.subgraphs):
            found |= {x: _bits(x) for x in map(_stored, node.inputs) if x.is_static and holds_codes(x) and x.rank > 1}
        for x in map(_stored, node.inputs[: _CODE_READERS.get(node.primitive, 0)]):
            # A product with ones is only a way to sum the weights.
            if node.primitive in (INTEGER_CONVOLUTION, INTEGER_MATMUL) and not x.rank:
                continue
            if x.node.primitive is CONSTANT and (is_integer(x.dtype) or x.dtype.itemsize == 1):
                found[x] = node.attributes["bits"] if node.primitive is BLOCK_QUANTIZED_MATMUL else _bits(x)
    return found


def _makes_codes(node: Node) -> bool:
    is_dynamic = node.primitive is ITEM and node.inputs[0].node.primitive is CODES_BY_RANGE
    return (node.primitive.quantizes or is_dynamic) and holds_codes(node.outputs[0])


def _makes_floats(node: Node) -> bool:
    return rounds(node) or (selects(node) and node.inputs[0].dtype != node.outputs[0].dtype)


def _bits(value: Value) -> int:
    return int(limits(value.dtype).bits)


def _stored(value: Value) -> Value:
    while selects(value.node) and value.node.inputs[0].is_static:
        value = value.node.inputs[0]
    return value


def a_step_off(value: Value, array: Array, bits: int, generator: np.random.Generator) -> Array:
    """Each element one step up or down."""
    if is_integer(array.dtype) and bits < limits(array.dtype).bits:
        # Several codes share a byte, and the lowest bit of each changes.
        return np.asarray(array ^ np.array(sum(1 << shift for shift in range(0, 8, bits)), array.dtype))
    signs = 2 * generator.integers(0, 2, array.shape, np.int8) - 1
    if is_integer(array.dtype):
        return saturated(array.astype(np.int64) + signs, array.dtype)
    exact = array.astype(FLOAT32)
    if value.node.primitive is FAKE_QUANTIZE:
        step = np.diff(np.unique(exact)).min(initial=np.inf)
    else:
        kind = limits(array.dtype)
        step = np.maximum(np.abs(exact) * float(kind.eps), float(kind.smallest_subnormal))
    return np.asarray(exact + signs * np.nan_to_num(step, posinf=0)).astype(array.dtype)


def last_bits_off(array: Array, generator: np.random.Generator) -> Array:
    if array.dtype not in (FLOAT32, FLOAT64):
        return array
    shares = (2 * generator.random(array.shape, FLOAT32) - 1).astype(array.dtype)
    return np.asarray(array * (1 + shares * (_ULPS * limits(array.dtype).eps)), array.dtype)
