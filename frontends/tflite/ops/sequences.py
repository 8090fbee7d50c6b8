"""What the recurrent operators share: their activations, and running over time in either direction."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

from ngcore import ops
from ngcore.ir.graph import Value

Activation: TypeAlias = Literal["NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH"]
# From x[time, batch, inputs] and whether to start from the end, to every step's output and then the new state.
Layer: TypeAlias = Callable[[Value, bool], Sequence[Value]]

ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    "NONE": lambda x: x,
    "RELU": ops.relu,
    "RELU_N1_TO_1": lambda x: ops.clip(x, -1, 1),
    "RELU6": lambda x: ops.clip(x, 0, 6),
    "TANH": ops.tanh,
}


def state_for(state: Value, x: Value) -> Value:
    """A row for each item of x[time, batch, inputs]. The file fixes the state's size, and so the batch's."""
    rows = ops.length(state, 0) if state.rank == 2 else ops.length(x, 1)
    complaint = "its state is for a batch of {}, and the input has {} items"
    return ops.with_length(ops.reshape(state, [rows, -1]), 0, ops.length(x, 1), complaint)


def over_time(layer: Layer, x: Value, time_major: bool, reverse: bool = False) -> list[Value]:
    """A matrix is one step."""
    if ops.with_rank(x, "the input", 2, 3).rank == 2:
        y, *state = layer(x[None], reverse)
        return [y[0], *state]
    y, *state = layer(x if time_major else ops.swapaxes(x, 0, 1), reverse)
    return [y if time_major else ops.swapaxes(y, 0, 1), *state]


def both_ways(
    layers: Sequence[Layer], x: Value, second_input: Value | None, time_major: bool, merge_outputs: bool
) -> list[Value]:
    """The backward layer reads the `second_input` if there is one."""
    forward, *forward_state = over_time(layers[0], x, time_major)
    backward, *backward_state = over_time(layers[1], x if second_input is None else second_input, time_major, True)
    outputs = [ops.concatenate([forward, backward], -1)] if merge_outputs else [forward, backward]
    return [*outputs, *forward_state, *backward_state]
