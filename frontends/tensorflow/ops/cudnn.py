"""cuDNN's recurrent layers, for which TensorFlow has kernels only on a GPU."""

from __future__ import annotations

from math import prod
from typing import Literal

from frontends.tensorflow.ops.operands import INT32
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.cudnn import Mode, RecurrentStack
from ngcore.support.errors import ShapeError, Unsupported

InputMode = Literal["linear_input", "skip_input", "auto_select"]
Direction = Literal["unidirectional", "bidirectional"]

_SEEDS = ("seed", "seed2")
_COUNTS = ("num_params", "num_params_weights", "num_params_biases")


def _stack(
    layers: int, units: int, inputs: int, mode: Mode, input_mode: InputMode, direction: Direction, projection: int
) -> RecurrentStack:
    if input_mode == "skip_input" or (input_mode == "auto_select" and inputs == (projection or units)):
        raise Unsupported("a first layer without weights for its input (skip_input) is not supported")
    return RecurrentStack(mode, layers, direction == "bidirectional", inputs, units, projection)


@translator("CudnnRNN", "CudnnRNNV2", "CudnnRNNV3", ignore=_SEEDS)
def cudnn_rnn(
    x: Value,
    h: Value,
    c: Value,
    params: Value,
    lengths: Value | None = None,
    *,
    rnn_mode: Mode = "lstm",
    input_mode: InputMode = "linear_input",
    direction: Direction = "unidirectional",
    dropout: float = 0.0,
    num_proj: int = 0,
    is_training: bool = True,
    time_major: bool = True,
) -> list[Value]:
    states = [h, c] if rnn_mode == "lstm" else [h]
    if any(each.rank != 3 for each in (x, *states)):
        raise ShapeError(f"its input and states need rank 3, and are {[list(each.axes) for each in (x, *states)]}")
    x, batch_axis = (x, 1) if time_major else (ops.swapaxes(x, 0, 1), 0)
    (steps, batch, _), cells = ops.lengths(x), ops.known_length(h, 1 - batch_axis)
    layers, units = cells // (2 if direction == "bidirectional" else 1), ops.known_length(states[-1], 2)
    if is_training and dropout and layers > 1:
        raise Unsupported("it was saved for training, and drops random values between its layers")
    stack = _stack(layers, units, ops.known_length(x, 2), rnn_mode, input_mode, direction, num_proj)
    states = [ops.with_length(each, batch_axis, batch, "there are {} states for {} sequences") for each in states]
    mask = None
    if lengths is not None:
        fits = ops.check((lengths >= 0) & (lengths <= ops.cast(steps, lengths.dtype)), "a length is out of range")
        mask = ops.sequence_mask(ops.after(lengths, fits), steps)
    # With the batch first, TensorFlow swaps the lengths of the states' axes, and leaves their memory as it is.
    initial = [ops.reshape(each, [cells, batch, ops.length(each, 2)]) for each in states]
    y, *final = stack.run(x, params, initial, mask)
    final = [ops.reshape(last, ops.lengths(first)) for last, first in zip(final, states, strict=True)]
    return [y if time_major else ops.swapaxes(y, 0, 1), *final]


@translator("CudnnRNNParamsSize", ignore=[*_SEEDS, "dropout", "S"])
def params_size(
    layers: int,
    units: int,
    inputs: int,
    *,
    rnn_mode: Mode = "lstm",
    input_mode: InputMode = "linear_input",
    direction: Direction = "unidirectional",
    num_proj: int = 0,
) -> Value:
    return ops.constant([_stack(layers, units, inputs, rnn_mode, input_mode, direction, num_proj).size], INT32)


@translator("CudnnRNNParamsToCanonical", "CudnnRNNParamsToCanonicalV2", ignore=[*_SEEDS, *_COUNTS, "dropout"])
def params_to_canonical(
    layers: int,
    units: int,
    inputs: int,
    params: Value,
    *,
    rnn_mode: Mode = "lstm",
    input_mode: InputMode = "linear_input",
    direction: Direction = "unidirectional",
    num_proj: int = 0,
) -> list[Value]:
    return _stack(layers, units, inputs, rnn_mode, input_mode, direction, num_proj).parts(params)


@translator("CudnnRNNCanonicalToParams", "CudnnRNNCanonicalToParamsV2", ignore=[*_SEEDS, *_COUNTS, "dropout"])
def canonical_to_params(
    layers: int,
    units: int,
    inputs: int,
    *parts: Value,
    rnn_mode: Mode = "lstm",
    input_mode: InputMode = "linear_input",
    direction: Direction = "unidirectional",
    num_proj: int = 0,
) -> Value:
    shapes = _stack(layers, units, inputs, rnn_mode, input_mode, direction, num_proj).shapes
    if len(parts) != len(shapes):
        raise ShapeError(f"it has {len(parts)} matrices and biases, and its layers take {len(shapes)}")
    return ops.concatenate([ops.reshape(part, [prod(shape)]) for part, shape in zip(parts, shapes, strict=True)])
