"""Recurrent cells as single operators."""

from __future__ import annotations

from collections.abc import Callable

from frontends.tensorflow.ops.operands import at_most, not_negative, size
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.errors import ShapeError

# The cell's names for the results i, cs, f, o, ci, co and h.
_LSTM_RESULTS = ("i", "cell", "f", "o", "c", "squashed", "h")


def _lstm_cell(order: str, forget_bias: float, cell_clip: float) -> ops.LSTMCell:
    return ops.LSTMCell(order, forget_bias=forget_bias, cell_clip=cell_clip if cell_clip > 0 else None)


@translator("LSTMBlockCell")
def lstm_block_cell(
    x: Value,
    c: Value,
    h: Value,
    weights: Value,
    input_peephole: Value,
    forget_peephole: Value,
    output_peephole: Value,
    bias: Value,
    *,
    forget_bias: float = 1.0,
    cell_clip: float = 3.0,
    use_peephole: bool = False,
) -> list[Value]:
    c, h = ops.of_one_shape([c, h], "its states")
    peepholes = ops.stack([input_peephole, forget_peephole, output_peephole]) if use_peephole else None
    summed = ops.matmul(ops.concatenate([x, h], 1), weights) + bias
    gates = _lstm_cell("icfo", forget_bias, cell_clip).gates(summed, c, peepholes)
    return [gates[name] for name in _LSTM_RESULTS]


def _block_lstm(order: str, usual_forget_bias: float, usual_clip: float) -> Callable[..., list[Value]]:
    def translate(
        step_count: Value,
        x: Value,
        c: Value,
        h: Value,
        weights: Value,
        input_peephole: Value,
        forget_peephole: Value,
        output_peephole: Value,
        bias: Value,
        *,
        forget_bias: float = usual_forget_bias,
        cell_clip: float = usual_clip,
        use_peephole: bool = False,
    ) -> list[Value]:
        """Only the first `step_count` steps run, and the results of the rest are zeros."""
        if x.rank != 3:
            raise ShapeError(f"it takes [time, batch, inputs], not {list(x.axes)}")
        c, h = ops.of_one_shape([c, h], "its states")
        x = ops.with_length(x, 1, ops.length(h, 0), "there are {} sequences and states for {}")
        time, width = ops.length(x, 0), ops.length(weights, 0) - ops.length(h, 1)
        steps = at_most(size(not_negative(step_count, "the number of steps")), time, "it runs {} steps of {}")
        peepholes = ops.stack([input_peephole, forget_peephole, output_peephole]) if use_peephole else None
        cell, from_state = _lstm_cell(order, forget_bias, cell_clip), weights[width:]

        def step(c: Value, h: Value, driven: Value) -> list[Value]:
            gates = cell.gates(ops.matmul(h, from_state) + driven, c, peepholes)
            return [gates[name] for name in ("cell", "h", *_LSTM_RESULTS)]

        driven = ops.matmul(x[:steps], weights[:width]) + bias
        return [ops.pad(y, [0, 0, 0], [time - steps, 0, 0]) for y in ops.scan(step, [c, h], [driven])[2:]]

    return translate


translator("BlockLSTM")(_block_lstm("icfo", 1.0, 3.0))
translator("BlockLSTMV2")(_block_lstm("ifco", 0.0, 0.0))


@translator("GRUBlockCell")
def gru_block_cell(x: Value, h: Value, w_ru: Value, w_c: Value, b_ru: Value, b_c: Value) -> list[Value]:
    reset, update = ops.split(ops.sigmoid(ops.matmul(ops.concatenate([x, h], 1), w_ru) + b_ru), 2, 1)
    candidate = ops.tanh(ops.matmul(ops.concatenate([x, reset * h], 1), w_c) + b_c)
    return [reset, update, candidate, update * (h - candidate) + candidate]
