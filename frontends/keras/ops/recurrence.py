"""Recurrent layers over a whole sequence. `wrappers.py` settles their states, masks and cells beforehand."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from frontends.keras.config.layers import Layer
from frontends.keras.ops.convolutions import convolve, correlating
from frontends.keras.ops.core import biased
from frontends.keras.ops.functions import Activation
from frontends.keras.ops.registry import Weight, Weights, require_shapes, translator
from frontends.keras.ops.windows import DataFormat, Padding, named, window_of
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.recurrence import Cell
from ngcore.support.dtypes import BOOL, Ints
from ngcore.support.errors import ShapeError, Unsupported

_PARTS = ("kernel", "recurrent_kernel", "bias")
# The gates of each kind, in the order of Keras 2's columns and in that of Keras 1's separate weights.
_GATES = {"SimpleRNN": ("h", ""), "GRU": ("zrh", "zrh"), "LSTM": ("ifco", "icfo")}
# What `_Sequence` and the wrappers read from the layer, and what cannot change a result.
_OPTIONS = ["return_sequences", "go_backwards", "time_major", "zero_output_for_mask", "dropout", "recurrent_dropout"]
_OPTIONS += ["return_state", "stateful", "unroll", "implementation", "consume_less", "unit_forget_bias", "use_bias"]
_OPTIONS += ["use_cudnn", "enable_caching_device", "input_dim", "input_length"]


def kind_of(class_name: str) -> str | None:
    return next((kind for kind in _GATES if kind in class_name), None)


def _weights(holder: str) -> Weights:
    def listed(layer: Layer) -> Sequence[str | Weight]:
        separate = _GATES[kind_of(layer.class_name) or ""][1]
        if layer.release.major == 1 and separate and layer.config.get("consume_less") != "gpu":
            return [f"{part}_{gate}" for gate in separate for part in _PARTS]
        return [Weight(holder + part, when="use_bias" if part == "bias" else None) for part in _PARTS]

    return listed


def _joined(weights: Mapping[str, Value], gates: str, prepare: Callable[[Value], Value] = lambda w: w) -> list[Any]:
    """The kernel, the recurrent kernel and any bias, each with the gates side by side."""

    def part(name: str) -> Value | None:
        found = [weights[each] for each in (name, *(f"{name}_{gate}" for gate in gates)) if each in weights]
        return ops.concatenate(found if name == "bias" else list(map(prepare, found)), -1) if found else None

    return list(map(part, _PARTS))


@dataclass(frozen=True)
class _Sequence:
    """What all recurrent layers do around their cell."""

    layer: Layer
    mask: Value | None
    initial: Sequence[Value]
    training: bool

    def run(self, x: Value, loop: Callable[[Value, Value | None], list[Value]]) -> list[Value]:
        """`loop` works with time first. It gives every step's output, which is zero where masked, and the states."""
        config = self.layer.config
        if self.training and (config.get("dropout") or config.get("recurrent_dropout")):
            raise Unsupported("its dropout is not supported in a call with training=True")
        mask = None if self.mask is None else self._time_first(ops.cast(self.mask, BOOL))
        if mask is not None and mask.rank != 2:
            mask = ops.squeeze(mask, range(2, mask.rank))
        outputs, *states = loop(self._time_first(x), mask)
        is_zeroed = config.get("zero_output_for_mask") and not self.layer.release.is_multi_backend
        if not config.get("return_sequences") and (mask is None or not (is_zeroed or self.initial)):
            return [states[0], *states]
        if mask is not None and not is_zeroed:
            outputs = self._held(outputs, mask)
        if not config.get("return_sequences"):
            return [outputs[-1], *states]
        return [outputs if config.get("time_major") else ops.swapaxes(outputs, 0, 1), *states]

    def _time_first(self, x: Value) -> Value:
        """Going backwards, the outputs stay in the order in which they were computed."""
        x = x if self.layer.config.get("time_major") else ops.swapaxes(x, 0, 1)
        return ops.flip(x, 0) if self.layer.config.get("go_backwards") else x

    def _held(self, outputs: Value, mask: Value) -> Value:
        """A masked step repeats the output before it. In front of the first, old releases give the initial state."""
        release, shape = self.layer.release, ops.lengths(outputs)[1:]
        is_old = release.version < (2, 2, 5) and release.is_multi_backend and release.backend == "tensorflow"
        gives_state = self.initial and is_old and not self.layer.config.get("unroll")
        start = ops.broadcast_to(self.initial[0], shape) if gives_state else ops.full(shape, 0, outputs.dtype)

        def step(last: Value, output: Value, kept: Value) -> list[Value]:
            return [ops.where(kept, output, last)] * 2

        return ops.scan(step, [start], [outputs, ops.align(mask, 0, outputs.rank)])[1]


def _from_cudnn(kernel: Value, recurrent: Value, bias: Value, gates: int) -> tuple[Value, Value, Value]:
    """cuDNN keeps each gate's matrices transposed, and a bias for each of the two."""
    inputs, units = ops.length(kernel, 0), ops.length(recurrent, 0)
    blocks = [ops.reshape(block, [units, inputs]) for block in ops.split(kernel, gates, 1)]
    kernel, recurrent = (
        ops.concatenate([ops.transpose(block) for block in each], 1)
        for each in (blocks, ops.split(recurrent, gates, 1))
    )
    return kernel, recurrent, ops.reshape(bias, [2, gates * units])


@translator("SimpleRNN", "GRU", "LSTM", "CuDNNGRU", "CuDNNLSTM", weights=_weights("cell/"), ignore=_OPTIONS)
def recurrent(
    x: Value,
    initial_state: Sequence[Value] = (),
    *,
    mask: Value | None = None,
    units: int,
    activation: Activation = ops.tanh,
    recurrent_activation: Activation = ops.sigmoid,
    reset_after: bool = False,
    training: bool = False,
    weights: dict[str, Value],
    layer: Layer,
) -> list[Value]:
    kind = kind_of(layer.class_name) or ""
    gates, reset_after = len(_GATES[kind][0]), reset_after or layer.class_name == "CuDNNGRU"
    kernel, recurrent_kernel, bias = _joined(weights, _GATES[kind][0])
    require_shapes({"kernel": kernel}, kernel=[ops.length(kernel, 0), gates * units])
    require_shapes({"recurrent_kernel": recurrent_kernel}, recurrent_kernel=[units, gates * units])
    # Keras also loads cuDNN's weights into a plain layer.
    if bias is not None and gates > 1 and bias.shape == (2 * gates * units,):
        kernel, recurrent_kernel, bias = _from_cudnn(kernel, recurrent_kernel, bias, gates)
        bias = bias[0] + bias[1] if kind == "LSTM" else bias
    require_shapes({"bias": bias}, bias=[2, gates * units] if reset_after else [gates * units])
    biases = [bias[0], bias[1]] if reset_after and bias is not None else [bias]
    cells: dict[str, Cell] = {
        "SimpleRNN": ops.PlainCell(activation),
        "GRU": ops.GRUCell("urc", reset_after, recurrent_activation, activation),
        "LSTM": ops.LSTMCell("ifco", recurrent_activation, activation, activation),
    }
    initial_state = _checked_states(initial_state, 1 + (kind == "LSTM"), x, layer)

    def loop(steps: Value, kept: Value | None) -> list[Value]:
        return ops.recurrent(
            steps, cells[kind], ops.CellWeights(kernel, recurrent_kernel, *biases), initial_state, kept
        )

    return _Sequence(layer, mask, initial_state, training).run(ops.cast(x, kernel.dtype), loop)


@translator("SimpleRNNCell", "GRUCell", "LSTMCell", weights=_weights(""), ignore=_OPTIONS)
def cell_step(
    x: Value,
    states: Any,
    *,
    units: int,
    activation: Activation = ops.tanh,
    recurrent_activation: Activation = ops.sigmoid,
    reset_after: bool = False,
    training: bool = False,
    weights: dict[str, Value],
    layer: Layer,
) -> list[Value]:
    """A cell that a model calls as a layer, for one step."""
    return recurrent(
        x[:, None],
        states if isinstance(states, list | tuple) else [states],
        units=units,
        activation=activation,
        recurrent_activation=recurrent_activation,
        reset_after=reset_after,
        training=training,
        weights=weights,
        layer=layer,
    )


@translator(*named("ConvLSTM{}"), weights=_weights("cell/"), ignore=_OPTIONS)
def convolutional_lstm(
    x: Value,
    initial_state: Sequence[Value] = (),
    *,
    mask: Value | None = None,
    filters: int,
    kernel_size: Ints,
    strides: Ints = (1,),
    padding: Padding = "valid",
    dilation_rate: Ints = (1,),
    data_format: DataFormat = "channels_last",
    activation: Activation = ops.tanh,
    recurrent_activation: Activation = ops.sigmoid,
    training: bool = False,
    weights: dict[str, Value],
    layer: Layer,
) -> list[Value]:
    kernel, recurrent_kernel, bias = _joined(weights, "ifco", lambda weight: correlating(weight, layer))
    window, same = (
        window_of(layer, kernel_size, strides, padding, dilation_rate),
        window_of(layer, kernel_size, (1,), "same"),
    )
    require_shapes({"recurrent_kernel": recurrent_kernel}, recurrent_kernel=[*window.size, filters, 4 * filters])
    cell, is_first = ops.LSTMCell("ifco", recurrent_activation, activation, activation), data_format == "channels_first"
    initial_state = _checked_states(initial_state, 2, x, layer)

    def moved(y: Value, source: int, destination: int) -> Value:
        return ops.moveaxis(y, source, destination) if is_first else y

    def step(h: Value, c: Value, driven: Value, kept: Value | None = None) -> list[Value]:
        new = cell.gates(driven + convolve(h, recurrent_kernel, same, "channels_last"), c)
        if kept is None:
            return [new["h"], new["cell"], new["h"]]
        return [ops.where(kept, new["h"], h), ops.where(kept, new["cell"], c), ops.where(kept, new["h"], 0)]

    def loop(steps: Value, kept: Value | None) -> list[Value]:
        steps = moved(ops.with_rank(steps, "its input", window.rank + 3), 2, -1)
        driven = biased(convolve(steps, kernel, window, "channels_last"), bias)
        shape = [*ops.lengths(driven)[1:-1], filters]
        start = [ops.broadcast_to(moved(each, 1, -1), shape) for each in initial_state]
        masks = [] if kept is None else [ops.align(kept, 0, driven.rank)]
        h, c, outputs = ops.scan(step, start or [ops.full(shape, 0, driven.dtype)] * 2, [driven, *masks])
        return [moved(outputs, -1, 2), moved(h, -1, 1), moved(c, -1, 1)]

    return _Sequence(layer, mask, initial_state, training).run(x, loop)


def _checked_states(given: Sequence[Value], count: int, x: Value, layer: Layer) -> Sequence[Value]:
    """Keras 2's loop holds a state to its shape. Elsewhere one may broadcast, as a stateful layer's zeros do."""
    if len(given) not in (0, count):
        raise ShapeError(f"it has {count} states, and is given {len(given)}")
    is_loop = not (layer.config.get("unroll") or layer.class_name.endswith("Cell"))
    if not is_loop or layer.config.get("stateful") or layer.release.major >= 3:
        return given
    batch = ops.length(x, 1 if layer.config.get("time_major") else 0)
    return [ops.with_length(each, 0, batch, "its initial state has {} items, and its input has {}") for each in given]
