"""The plain recurrent layers and SVDF. Each returns its new state after its outputs."""

from __future__ import annotations

from collections.abc import Sequence

from frontends.tflite.integer.recurrence import Weight, svdf_features, svdf_result
from frontends.tflite.nodes import LiteNode
from frontends.tflite.ops.operands import biased, is_hybrid, signed
from frontends.tflite.ops.products import times_rows
from frontends.tflite.ops.registry import translator
from frontends.tflite.ops.sequences import ACTIVATIONS, Activation, Layer, both_ways, over_time, state_for
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT32, INT64
from ngcore.support.errors import Unsupported


def _layer(operands: Sequence[Value], first: int, node: LiteNode, activation: Activation, asymmetric: bool) -> Layer:
    """`operands` are the node's from position `first` on."""
    (w, recurrent, bias, stored), squash = operands, ACTIVATIONS[activation]

    def step(h: Value, driven: Value) -> list[Value]:
        return [squash(driven + times_rows(h, recurrent, node.operand(first + 1), asymmetric))] * 2

    def run(x: Value, reverse: bool) -> list[Value]:
        h = state_for(stored, x)
        if is_hybrid(x, w):
            return ops.scan(step, [h], [biased(times_rows(x, w, node.operand(first), asymmetric), bias)], reverse)[::-1]
        weights = ops.CellWeights(ops.transpose(w), ops.transpose(recurrent), bias)
        return ops.recurrent(x, ops.PlainCell(squash), weights, [h], None, reverse)

    return run


@translator("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")
def rnn(
    x: Value,
    *operands: Value,
    node: LiteNode,
    activation: Activation,
    asymmetric_quantize_inputs: bool,
    time_major: bool = True,
) -> list[Value]:
    return over_time(_layer(operands, 1, node, activation, asymmetric_quantize_inputs), x, time_major)


@translator("BIDIRECTIONAL_SEQUENCE_RNN")
def bidirectional_rnn(
    x: Value,
    *others: Value | None,
    node: LiteNode,
    activation: Activation,
    time_major: bool,
    merge_outputs: bool,
    asymmetric_quantize_inputs: bool,
) -> list[Value]:
    own = [each for each in others[:8] if each is not None]
    second_input, *its_weights = [None if each is None or 0 in each.shape else each for each in others[8:]] or [None]
    if any(each is not None for each in its_weights):
        raise Unsupported("weights for an auxiliary input are not supported")
    if asymmetric_quantize_inputs and is_hybrid(x, own[0]):
        raise Unsupported("the interpreter's own results are unsound for this layer with asymmetric inputs")
    layers = [_layer(own[i : i + 4], i + 1, node, activation, asymmetric_quantize_inputs) for i in (0, 4)]
    return both_ways(layers, x, second_input, time_major, merge_outputs)


@translator("SVDF")
def svdf(
    x: Value,
    feature_weights: Value,
    time_weights: Value,
    bias: Value | None = None,
    state: Value | None = None,
    *,
    node: LiteNode,
    rank: int,
    activation: Activation,
    asymmetric_quantize_inputs: bool,
) -> list[Value]:
    """Each filter remembers its latest features, and weighs them by their age. A unit sums `rank` filters."""
    if state is None:
        raise Unsupported("its state is missing")
    by_feature, by_time = Weight(feature_weights, node.operand(1)), Weight(time_weights, node.operand(2))
    if node.is_quantized:
        features = svdf_features(x, node.operand(0).encoding, by_feature, node.operand(4).encoding)
    else:
        features = times_rows(x, *by_feature, asymmetric_quantize_inputs)
    if is_hybrid(x, time_weights):
        time_weights = ops.cast(signed(time_weights), FLOAT32) * ops.constant(by_time.scale)
    memory = ops.split_axis(state_for(state, x[None]), 1, ops.lengths(time_weights))
    memory = ops.concatenate([memory[..., 1:], features[..., None]], -1)
    dtype = INT64 if node.is_quantized else x.dtype
    filters = ops.sum(ops.cast(memory, dtype) * ops.cast(time_weights, dtype), -1)
    y = biased(ops.sum(ops.split_axis(filters, 1, [-1, rank]), -1), None if bias is None else ops.cast(bias, dtype))
    # The integer kernel has no activation but its result's range.
    if node.is_quantized:
        y = svdf_result(y, node.operand(4).encoding, by_time, node.result.encoding)
    return [y if node.is_quantized else ACTIVATIONS[activation](y), ops.reshape(memory, ops.lengths(state))]
