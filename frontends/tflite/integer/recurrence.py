"""The LSTM with 8-bit inputs and a 16-bit cell, and the SVDF with 16-bit memory."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from frontends.tflite.integer import gemmlowp
from frontends.tflite.integer.codes import encoded, every_code, looked_up, power_of_two, scaled
from frontends.tflite.tensors import Tensor
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.quantization import StaticEncoding, integer_matmul
from ngcore.ops.quantization.fixed_point import Multiplier, narrowed, rounding_shift
from ngcore.support.dtypes import INT64, Array
from ngcore.support.errors import Unsupported

_INT16 = np.dtype(np.int16)
# A gate's sum has three bits before the point.
_GATE_BITS, _GATE_SCALE = 3, np.float32(2**-12)


class Weight(NamedTuple):
    value: Value
    tensor: Tensor

    @property
    def scale(self) -> np.float32:
        return self.tensor.encoding.scale


class LSTMWeights(NamedTuple):
    """By gate: "i", "f", "c" and "o". Without "i", the input gate is 1 less the forget gate."""

    inputs: Mapping[str, Weight]
    states: Mapping[str, Weight]
    peepholes: Mapping[str, Weight]
    biases: Mapping[str, Weight]
    norms: Mapping[str, Weight]
    projection: Weight | None
    projection_bias: Weight | None


@cache
def _table(function: Callable[[Value, int, int], Value], whole: int) -> Array:
    return ops.known(function(ops.cast(every_code(_INT16), INT64), whole, 16))


def _squashed(function: Callable[[Value, int, int], Value], x: Value, whole: int = _GATE_BITS) -> Value:
    return looked_up(ops.constant(_table(function, whole)), narrowed(x, _INT16))


def _held(x: Value) -> Value:
    return ops.clip(x, -32768, 32767)


def _sums(x: Value, own: StaticEncoding, w: Weight, bias: Weight | None = None) -> Value:
    sums = ops.cast(integer_matmul(x, ops.transpose(w.value), own.zero_point), INT64)
    return sums if bias is None else sums + ops.cast(bias.value, INT64)


def _truncated(x: Value, divisor: int) -> Value:
    return ops.sign(x) * (abs(x) // divisor)


def _layer_norm(x: Value, norm: Weight, bias: Weight) -> Value:
    count = ops.known_length(x, -1)
    mean = _truncated(ops.sum(x, -1, keepdims=True) * 1024, count)
    variance = _truncated(ops.sum(x * x, -1, keepdims=True) * (2**20 // count) - mean * mean, 2**20)
    least = max(1, int(10000 * norm.scale))
    standard = gemmlowp.inverse_root(ops.where(variance < 1, least, variance)).times(1024 * x - mean)
    y = rounding_shift(standard * ops.cast(norm.value, INT64) + ops.cast(bias.value, INT64), 10)
    fraction, exponent = Multiplier.of(float(norm.scale))
    return _held(Multiplier(fraction, exponent + 12).times(y))


class IntegerLSTM:
    """`intermediates` hold the scales of the four gates before their norms, and the encoding before the projection."""

    def __init__(
        self,
        weights: LSTMWeights,
        encodings: Sequence[StaticEncoding],
        intermediates: Sequence[Tensor],
        clips: tuple[float, float],
    ) -> None:
        self._weights, (self._x, self._h, self._c), self._clips = weights, encodings, clips
        power = power_of_two(self._c.scale)
        if len(intermediates) != 5 or power is None or not -15 <= power <= -9 or self._x.dtype != np.int8:
            raise Unsupported("the only integer LSTM that is supported has int8 inputs and 16-bit gates")
        self._power, self._hidden = power, intermediates[4].encoding
        stated = dict(zip("ifco", intermediates, strict=False))
        self._scales = {name: stated[name].encoding.scale if weights.norms else _GATE_SCALE for name in weights.inputs}

    def driven(self, x: Value) -> list[Value]:
        """The input's share of each gate."""
        weights, shares = self._weights, []
        for name, w in weights.inputs.items():
            sums = _sums(x, self._x, w, None if weights.norms else weights.biases[name])
            shares.append(_held(scaled(sums, w.scale * self._x.scale / self._scales[name])))
        return shares

    def _gate(self, name: str, driven: Value, h: Value, c: Value) -> Value:
        weights, scale = self._weights, self._scales[name]
        w = weights.states[name]
        total = _held(driven + scaled(_sums(h, self._h, w), w.scale * self._h.scale / scale))
        if peephole := weights.peepholes.get(name):
            ratio = np.float32(2.0**self._power * float(peephole.scale) / float(scale))
            total = _held(total + scaled(c * ops.cast(peephole.value, INT64), ratio))
        if weights.norms:
            total = _layer_norm(total, weights.norms[name], weights.biases[name])
        return _squashed(gemmlowp.tanh if name == "c" else gemmlowp.logistic, total)

    def step(self, h: Value, c: Value, driven: Mapping[str, Value]) -> tuple[Value, Value]:
        c, (cell_clip, projection_clip) = ops.cast(c, INT64), self._clips
        forget, candidate = (self._gate(name, driven[name], h, c) for name in "fc")
        admit = self._gate("i", driven["i"], h, c) if "i" in driven else 32767 - forget
        c = _held(rounding_shift(forget * c, 15) + rounding_shift(admit * candidate, 30 + self._power))
        c = _clipped(c, cell_clip, self._c)
        product = self._gate("o", driven["o"], h, c) * _squashed(gemmlowp.tanh, c, 15 + self._power)
        hidden = self._hidden._replace(dtype=self._h.dtype)
        h = encoded(scaled(product, np.float32(2.0**-30 / float(hidden.scale))), hidden)
        if w := self._weights.projection:
            sums = _sums(h, hidden, w, self._weights.projection_bias)
            h = encoded(scaled(sums, w.scale * hidden.scale / self._h.scale), self._h)
            h = _clipped(h, projection_clip, self._h)
        return h, ops.cast(c, _INT16)


def _clipped(x: Value, bound: float, encoding: StaticEncoding) -> Value:
    limit = int(min(float(np.float32(bound) / encoding.scale), np.iinfo(encoding.dtype).max)) if bound > 0 else 0
    return ops.clip(x, -limit, limit) if limit else x


def svdf_features(x: Value, own: StaticEncoding, w: Weight, memory: StaticEncoding) -> Value:
    return narrowed(scaled(_sums(x, own, w), own.scale * w.scale / memory.scale), memory.dtype)


def svdf_result(sums: Value, memory: StaticEncoding, w: Weight, result: StaticEncoding) -> Value:
    return encoded(scaled(sums, memory.scale * w.scale / result.scale), result)
