"""The fused LSTMs. Each returns its new state after its outputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from frontends.tflite.integer.recurrence import IntegerLSTM, LSTMWeights, Weight
from frontends.tflite.nodes import LiteNode
from frontends.tflite.ops.conversions import real_values
from frontends.tflite.ops.operands import signed
from frontends.tflite.ops.products import times_rows
from frontends.tflite.ops.registry import translator
from frontends.tflite.ops.sequences import ACTIVATIONS, Activation, Layer, both_ways, over_time, state_for
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import is_float
from ngcore.support.errors import Error, Unsupported

_NORM_EPSILON = 1e-8


@dataclass(frozen=True)
class _FloatLSTM:
    """For what `ops.recurrent` lacks: quantised weights, layer norms and a projection's bias."""

    weights: LSTMWeights
    activation: Activation
    clips: tuple[float, float]
    asymmetric: bool

    def _times(self, x: Value, w: Weight) -> Value:
        return times_rows(x, *w, self.asymmetric)

    def driven(self, x: Value) -> list[Value]:
        inputs, biases = self.weights.inputs, self.weights.biases
        if self.weights.norms:
            return [self._times(x, w) for w in inputs.values()]
        return [self._times(x, w) + biases[name].value for name, w in inputs.items()]

    def _gate(self, name: str, driven: Value, h: Value, c: Value) -> Value:
        weights = self.weights
        total = driven + self._times(h, weights.states[name])
        if peephole := weights.peepholes.get(name):
            total += c * real_values(
                peephole.value if is_float(peephole.value.dtype) else signed(peephole.value), peephole.tensor
            )
        if weights.norms:
            total = ops.standardize(total, -1, _NORM_EPSILON) * weights.norms[name].value + weights.biases[name].value
        return ACTIVATIONS[self.activation](total) if name == "c" else ops.sigmoid(total)

    def step(self, h: Value, c: Value, driven: Mapping[str, Value]) -> tuple[Value, Value]:
        forget, candidate = (self._gate(name, driven[name], h, c) for name in "fc")
        admit = self._gate("i", driven["i"], h, c) if "i" in driven else 1 - forget
        c = _clipped(forget * c + admit * candidate, self.clips[0])
        h = self._gate("o", driven["o"], h, c) * ACTIVATIONS[self.activation](c)
        if projection := self.weights.projection:
            h, bias = self._times(h, projection), self.weights.projection_bias
            h = _clipped(h + bias.value if bias else h, self.clips[1])
        return h, c

    @property
    def is_plain(self) -> bool:
        weights = self.weights
        return (
            is_float(weights.inputs["f"].value.dtype)
            and "i" in weights.inputs
            and not (weights.norms or weights.projection_bias)
        )

    def as_recurrent(self, x: Value, state: Sequence[Value], reverse: bool) -> list[Value]:
        weights, squash = self.weights, ACTIVATIONS[self.activation]
        inputs, states, biases = (
            ops.transpose(ops.concatenate([each[name].value for name in "ifco"]))
            for each in (weights.inputs, weights.states, weights.biases)
        )
        peepholes = ops.stack([weights.peepholes[name].value for name in "ifo"]) if weights.peepholes else None
        projection = ops.transpose(weights.projection.value) if weights.projection else None
        cell_clip, projection_clip = (bound if bound > 0 else None for bound in self.clips)
        cell = ops.LSTMCell(candidate=squash, output=squash, cell_clip=cell_clip, projection_clip=projection_clip)
        return ops.recurrent(
            x, cell, ops.CellWeights(inputs, states, biases, None, peepholes, projection), state, None, reverse
        )


def _clipped(x: Value, bound: float) -> Value:
    return ops.clip(x, -bound, bound) if bound > 0 else x


def _weights(operands: Sequence[Value | None], node: LiteNode, first: int, first_norm: int | None) -> LSTMWeights:
    def at(position: int) -> Weight | None:
        value = operands[position] if position < len(operands) else None
        return None if value is None or 0 in value.shape else Weight(value, node.operand(position))

    def by_gate(start: int, gates: str = "ifco") -> dict[str, Weight]:
        return {name: weight for position, name in enumerate(gates, start) if (weight := at(position))}

    inputs, states, biases = by_gate(first), by_gate(first + 4), by_gate(first + 11)
    peepholes, norms = by_gate(first + 8, "ifo"), by_gate(first_norm) if first_norm else {}
    are_whole = (
        inputs.keys() >= {*"fco"} and inputs.keys() == states.keys() == biases.keys() == (norms or inputs).keys()
    )
    if not are_whole or (peepholes and not peepholes.keys() >= inputs.keys() - {"c"}):
        raise Error("some of its gates lack weights")
    return LSTMWeights(inputs, states, peepholes, biases, norms, at(first + 15), at(first + 16))


def _layer(operands: Sequence[Value | None], node: LiteNode, first_state: int, floats: _FloatLSTM) -> Layer:
    stored = [each for each in operands[first_state : first_state + 2] if each is not None]
    if len(stored) != 2:
        raise Error("its state is missing")

    def run(x: Value, reverse: bool) -> list[Value]:
        state = [state_for(each, x) for each in stored]
        cell: _FloatLSTM | IntegerLSTM = floats
        if node.is_quantized:
            encodings = [node.operand(position).encoding for position in (0, first_state, first_state + 1)]
            cell = IntegerLSTM(floats.weights, encodings, node.operator.intermediates, floats.clips)

        def step(h: Value, c: Value, *driven: Value) -> list[Value]:
            h, c = cell.step(h, c, dict(zip(floats.weights.inputs, driven, strict=True)))
            return [h, c, h]

        if floats.is_plain:
            y, *state = floats.as_recurrent(x, state, reverse)
        else:
            *state, y = ops.scan(step, state, cell.driven(x), reverse)
        return [y, *(ops.reshape(new, ops.lengths(old)) for new, old in zip(state, stored, strict=True))]

    return run


@translator("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(
    x: Value,
    *others: Value | None,
    node: LiteNode,
    activation: Activation,
    cell_clip: float,
    proj_clip: float,
    asymmetric_quantize_inputs: bool,
    time_major: bool = True,
    kernel_type: Literal["FULL"] = "FULL",
    diagonal_recurrent_tensors: Literal[False] = False,
) -> list[Value]:
    operands = x, *others
    floats = _FloatLSTM(_weights(operands, node, 1, 20), activation, (cell_clip, proj_clip), asymmetric_quantize_inputs)
    return over_time(_layer(operands, node, 18, floats), x, time_major)


@translator("BIDIRECTIONAL_SEQUENCE_LSTM")
def bidirectional_lstm(
    x: Value,
    *others: Value | None,
    node: LiteNode,
    activation: Activation,
    cell_clip: float,
    proj_clip: float,
    merge_outputs: bool,
    time_major: bool,
    asymmetric_quantize_inputs: bool,
) -> list[Value]:
    operands, settings = (x, *others), (activation, (cell_clip, proj_clip), asymmetric_quantize_inputs)
    second_input, *its_weights = [None if each is None or 0 in each.shape else each for each in operands[39:]] or [None]
    if any(each is not None for each in its_weights):
        raise Unsupported("weights for an auxiliary input are not supported")
    layers = [
        _layer(operands, node, first_state, _FloatLSTM(_weights(operands, node, first, None), *settings))
        for first, first_state in ((1, 35), (18, 37))
    ]
    return both_ways(layers, x, second_input, time_major, merge_outputs)
