"""Recurrent layers. Time is the first axis, and `cont` is 0 at each step that starts a new sequence."""

from __future__ import annotations

from collections.abc import Sequence

from frontends.caffe.ops.arithmetic import dense
from frontends.caffe.ops.base import Weights, translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.errors import Error


def _start(
    x: Value, cont: Value, rest: Sequence[Value], count: int, units: int, is_exposed: bool
) -> tuple[Value, Sequence[Value], list[Value]]:
    """`cont`, the static input if there is one, and the `count` states as [streams, units]."""
    if len(rest) - count not in (0, 1):
        raise Error(f"it takes x, cont, perhaps a static input, and {count if is_exposed else 'no'} hidden states")
    cont, streams = ops.with_rank(cont, "its second bottom, cont,", 2), ops.length(x, 1)
    for axis, what in enumerate(("steps", "streams")):
        cont = ops.with_length(cont, axis, ops.length(x, axis), f"cont has {{}} {what}, and the input {{}}")
    states = []
    for state in rest[-count:]:
        if not is_exposed:  # It is what the last run left, which may have had another number of streams.
            state = ops.slice_axis(ops.pad(state, [0], [streams], axes=[1]), 1, 0, streams)
        for axis, length in enumerate([1, streams, units]):
            state = ops.with_length(ops.with_rank(state, "a state", 3), axis, length, "a state has length {}, not {}")
        states.append(state[0])
    return cont[..., None], rest[:-count], states


def _driven(x: Value, static: Sequence[Value], width: int, weights: Weights) -> Value:
    """What the inputs add to each step, which is one large product before the loop."""
    driven = dense(x, 2, width, weights, has_bias=True)
    for each in static:
        each = ops.with_length(each, 0, ops.length(x, 1), "the static input has {} streams, and the input {}")
        driven += dense(each, 1, width, weights, has_bias=False)
    return driven


def _lstm_step(c: Value, gates: Value, cont: Value) -> list[Value]:
    i, f, o, candidate = ops.split(gates, 4, -1)
    c = cont * ops.sigmoid(f) * c + ops.sigmoid(i) * ops.tanh(candidate)
    return [ops.sigmoid(o) * ops.tanh(c), c]


@translator("LSTM")
def lstm(
    x: Value, cont: Value, /, *rest: Value, num_output: int, expose_hidden: bool = False, weights: Weights
) -> list[Value]:
    cont, static, states = _start(x, cont, rest, 2, num_output, expose_hidden)
    driven = _driven(x, static, 4 * num_output, weights)
    recalled = ops.transpose(weights.take([4 * num_output, num_output], "weight_filler"))

    def step(h: Value, c: Value, driven: Value, cont: Value) -> list[Value]:
        h, c = _lstm_step(c, ops.matmul(cont * h, recalled) + driven, cont)
        return [h, c, h]

    h, c, outputs = ops.scan(step, states, [driven, cont])
    return [outputs, h[None], c[None]]


@translator("LSTMUnit")
def lstm_unit(c: Value, gates: Value, cont: Value, /) -> list[Value]:
    c, gates = (ops.with_rank(each, "its cell and its gates", 3) for each in (c, gates))
    c, _ = ops.of_one_shape([c, ops.split(gates, 4, -1)[0]], "its cell and each of its gates")
    return _lstm_step(c, gates, ops.reshape(cont, [1, ops.length(c, 1), 1]))[::-1]


@translator("RNN")
def rnn(
    x: Value, cont: Value, /, *rest: Value, num_output: int, expose_hidden: bool = False, weights: Weights
) -> list[Value]:
    """Its output is a further tanh layer on each state."""
    cont, static, states = _start(x, cont, rest, 1, num_output, expose_hidden)
    driven = _driven(x, static, num_output, weights)
    recalled = ops.transpose(weights.take([num_output, num_output], "weight_filler"))

    def step(h: Value, driven: Value, cont: Value) -> list[Value]:
        return [ops.tanh(ops.matmul(cont * h, recalled) + driven)] * 2

    h, hidden = ops.scan(step, states, [driven, cont])
    return [ops.tanh(dense(hidden, 2, num_output, weights, has_bias=True)), h[None]]
