"""What a graph's quantised tensors stand for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Node, Value, static_value
from ngcore.ops.pooling import MAX_POOL
from ngcore.ops.quantization.layers import QUANTIZED_CONVOLUTION, QUANTIZED_MATMUL
from ngcore.ops.quantization.linear import DEQUANTIZE, QUANTIZE
from ngcore.ops.quantization.operations import QUANTIZED_OPERATION
from ngcore.support.dtypes import FLOAT32, Array, DType, extremes, is_integer, limits
from ngimport.comparison.lineage import selects

QUANTIZED_LAYERS = (QUANTIZED_CONVOLUTION, QUANTIZED_MATMUL)


@dataclass(frozen=True)
class Grid:
    """The values that codes with one scale and zero point can stand for."""

    scale: float
    zero_point: int
    dtype: DType

    @property
    def bits(self) -> int:
        return int(limits(self.dtype).bits)

    @property
    def range(self) -> tuple[float, float]:
        lowest, highest = extremes(self.dtype)
        return (int(lowest) - self.zero_point) * self.scale, (int(highest) - self.zero_point) * self.scale

    def decoded(self, codes: Array) -> Array:
        return np.asarray((codes.astype(FLOAT32) - self.zero_point) * np.float32(self.scale))

    def encoded(self, values: Array) -> Array:
        steps = np.rint(np.nan_to_num(values.astype(FLOAT32) / np.float32(self.scale))) + self.zero_point
        return saturated(steps, self.dtype)


def saturated(steps: Array, dtype: DType) -> Array:
    lowest, highest = extremes(dtype)
    return np.asarray(np.clip(steps, int(lowest), int(highest))).astype(dtype)


def holds_codes(value: Value) -> bool:
    return is_integer(value.dtype) and value.dtype.itemsize <= 2


def grids_of(nodes: Sequence[Node]) -> dict[Value, Grid]:
    """As a tensor's maker states it, or else as its readers take it. Moving codes about leaves it as it is."""
    grids = {node.outputs[0]: grid for node in nodes if (grid := _written(node))}
    passing = [(x, node.outputs[0]) for node in nodes for x in node.inputs if _passes_codes(node, x)]
    for old, new in passing:
        if old in grids:
            grids.setdefault(new, grids[old])
    grids = {x: grid for node in nodes for x, grid in grids_read(node) if grid} | grids
    for old, new in [*((new, old) for old, new in reversed(passing)), *passing]:
        if old in grids:
            grids.setdefault(new, grids[old])
    return {value: grid for value, grid in grids.items() if not value.is_static}


def grids_read(node: Node) -> Iterator[tuple[Value, Grid | None]]:
    x = node.inputs
    if node.primitive is DEQUANTIZE:
        yield x[0], _grid(x[0], *x[1:])
    elif node.primitive in QUANTIZED_LAYERS:
        yield from ((x[0], _grid(x[0], x[2], x[3])), (x[1], _grid(x[1], x[4], x[5])))
    elif node.primitive is QUANTIZED_OPERATION:
        for operand, own in zip(x, node.attributes["encodings"], strict=True):
            yield operand, own and _grid(operand, *own.values)


def _written(node: Node) -> Grid | None:
    (y,) = node.outputs
    if node.primitive is QUANTIZE:
        return _grid(y, *node.inputs[1:])
    if node.primitive in QUANTIZED_LAYERS:
        return _grid(y, *node.inputs[6:8])
    return _grid(y, *node.attributes["result"].values) if node.primitive is QUANTIZED_OPERATION else None


def _grid(codes: Value, *parameters: Value) -> Grid | None:
    if not holds_codes(codes) or not all(each.is_static and not each.rank for each in parameters):
        return None
    scale, zero_point, *_ = (*(float(static_value(each)) for each in parameters), 0)
    return Grid(scale, int(zero_point), codes.dtype) if 0 < scale < np.inf else None


def _passes_codes(node: Node, operand: Value) -> bool:
    keeps = selects(node) or node.primitive in (MAX_POOL, ops.maximum, ops.minimum)
    return keeps and holds_codes(operand) and operand.dtype == node.outputs[0].dtype and not operand.is_static
