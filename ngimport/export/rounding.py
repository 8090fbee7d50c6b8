"""Quantised layers as floats between DequantizeLinear and QuantizeLinear, which runtimes fuse into integer kernels.

That form rounds once, halves to even, where TensorFlow Lite rounds twice in fixed point. So a code can differ by a
step, and later layers pass that on. Without this rewrite, a file spells the source's own arithmetic out.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Graph, Node, Value, static_value
from ngcore.ir.rewriting import rebuild, rewrite
from ngcore.ir.subgraphs import with_bodies_changed
from ngcore.ops.checks import unchecked
from ngcore.ops.pooling import MAX_POOL
from ngcore.ops.quantization import dequantize, quantize
from ngcore.ops.quantization.layers import QUANTIZED_CONVOLUTION, QUANTIZED_MATMUL
from ngcore.ops.quantization.linear import DEQUANTIZE
from ngcore.ops.quantization.operations import QUANTIZED_OPERATION
from ngcore.ops.quantization.requantization import PRECISE
from ngcore.ops.shapes import CONCATENATE, LABEL, TRANSPOSE, WITH_LENGTH
from ngcore.ops.slicing import PAD, SLICE
from ngcore.support.dtypes import is_integer
from ngimport.comparison.report import Report
from ngimport.export.selection.layouts import first_order

# How far rounding is taken to move an output. A wrong layer moves it across its range of 256.
_MOST_STEPS = 16
# These treat codes alike whatever is added to them all.
_MOVES = (CONCATENATE, LABEL, MAX_POOL, PAD, SLICE, TRANSPOSE, WITH_LENGTH, ops.maximum, ops.minimum)


def _has_other_form(node: Node) -> bool:
    """Only bytes have fast kernels."""
    if node.is_static or node.outputs[0].dtype.itemsize != 1:
        return False
    if node.primitive is QUANTIZED_OPERATION:
        encodings = filter(None, node.attributes["encodings"])
        return not node.attributes["operation"].stays_exact and all(each.dtype.itemsize == 1 for each in encodings)
    return node.primitive in (QUANTIZED_CONVOLUTION, QUANTIZED_MATMUL) and node.attributes["rounding"] in PRECISE


def rounds_its_own_way(graph: Graph) -> bool:
    return any(_has_other_form(node) or any(map(rounds_its_own_way, node.subgraphs)) for node in graph.nodes)


def with_onnx_rounding(graph: Graph) -> Graph:
    return rewrite(graph, _Rewriter())


class _Rewriter:
    """Int8 codes pass between layers as uint8, since onnxruntime fuses no int8 layer whose result has two readers."""

    def __init__(self) -> None:
        self._unsigned: dict[Value, Value] = {}

    def __call__(self, node: Node, operands: list[Value]) -> Value:
        if node.subgraphs:
            return with_bodies_changed(node, operands, with_onnx_rounding)
        if (
            node.primitive is DEQUANTIZE
            and operands[0] in self._unsigned
            and node.attributes["axis"] is None
            and len(operands) == 3
        ):
            return self._dequantized(*operands)
        if (node.primitive.reshapes or node.primitive in _MOVES) and any(x in self._unsigned for x in operands):
            moved = [self._as_unsigned(x) if x.dtype == np.int8 else x for x in operands]
            return self._signed(node.primitive(*moved, **node.attributes))
        if not _has_other_form(node):
            return rebuild(node, operands)
        if node.primitive is not QUANTIZED_OPERATION:
            return self._layer(node, *operands)
        operation, encodings, result = (node.attributes[name] for name in ("operation", "encodings", "result"))
        floats = [self._dequantized(x, *own.values) if own else x for x, own in zip(operands, encodings, strict=True)]
        return self._quantized(operation.real(*floats, *operation.settings), *result.values)

    def _as_unsigned(self, codes: Value) -> Value:
        if codes in self._unsigned:
            return self._unsigned[codes]
        return ops.cast(ops.cast(codes, np.int32) + 128, np.uint8) if codes.dtype == np.int8 else codes

    def _signed(self, codes: Value) -> Value:
        """It is left out of the file unless something reads the int8 codes themselves."""
        signed = ops.cast(ops.cast(codes, np.int32) - 128, np.int8)
        self._unsigned[signed] = codes
        return signed

    def _dequantized(self, codes: Value, scale: Value, zero_point: Value) -> Value:
        return dequantize(self._as_unsigned(codes), scale, self._as_unsigned(zero_point))

    def _quantized(self, y: Value, scale: Value, zero_point: Value) -> Value:
        codes = quantize(y, scale, self._as_unsigned(zero_point), np.uint8)
        return self._signed(codes) if zero_point.dtype == np.int8 else codes

    def _layer(self, node: Node, x: Value, w: Value, *parameters: Value) -> Value:
        (x_scale, x_zero, w_scale, w_zero, y_scale, y_zero, *biases), attributes = parameters, node.attributes
        x, biases = self._dequantized(x, x_scale, x_zero), [dequantize(each, x_scale * w_scale) for each in biases]
        if node.primitive is QUANTIZED_MATMUL:
            w = dequantize(w, w_scale, w_zero, axis=-1) if w.is_static else self._dequantized(w, w_scale, w_zero)
            return self._quantized(sum(biases, ops.matmul(x, w)), y_scale, y_zero)
        # The codes are put in ONNX's order, since a transpose after DequantizeLinear would prevent the fusion.
        w = dequantize(ops.transpose(w, first_order(attributes["filter"])), w_scale, w_zero)
        layout, filter = attributes["layout"], ops.Layout.channels_first(w.rank)
        y = ops.convolution(x, w, attributes["window"], layout, filter, attributes["groups"])
        return self._quantized(sum((ops.align(each, layout.channel, y.rank) for each in biases), y), y_scale, y_zero)


def step_of(output: Value) -> float | None:
    """The distance between the values that a quantised output can take."""
    value = unchecked(output)
    if is_integer(value.dtype):
        return 1 if value.dtype.itemsize == 1 else None
    while value.node.primitive.reshapes:
        value = value.node.inputs[0]
    scale = value.node.inputs[1] if value.node.primitive is DEQUANTIZE else None
    return float(np.max(static_value(scale))) if scale is not None and scale.is_static else None


def excusing_steps(report: Report, steps: dict[str, float]) -> Report:
    """With the outputs that are only a few of their `steps` off passed, and a note on each."""
    outputs, notes = dict(report.outputs), []
    for name, found in report.outputs.items():
        count = (found.max_absolute_error or np.inf) / steps.get(name, np.nan)
        if count < _MOST_STEPS + 0.5 and "values differ" in str(found.problem):
            notes.append(f"{name!r} is not exact: {found.problem}, by at most {round(count)} of its quantisation steps")
            outputs[name] = replace(found, problem=None, diagnosis=None)
    return replace(report, outputs=outputs, notes=[*report.notes, *notes])
