"""OptimizedRNNStack: cuDNN's recurrent layers, with all their weights in one parameter."""

from __future__ import annotations

from typing import Literal

from frontends.cntk.ops.registry import translator
from frontends.cntk.variable import Variable, agreeing
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.recurrence import Cell
from ngcore.support.errors import ShapeError
from ngcore.support.limits import require_parts

# Each kind of cell, and its number of gates.
_CELLS: dict[str, tuple[Cell, int]] = {
    "lstm": (ops.LSTMCell("ifco"), 4),
    "gru": (ops.GRUCell("ruc", reset_after=True), 3),
    "rnnTanh": (ops.PlainCell(ops.tanh), 1),
    "rnnReLU": (ops.PlainCell(ops.relu), 1),
}


def _unpacked(packed: Value, widths: list[int], hidden: int, gates: int) -> list[ops.CellWeights]:
    """For cells whose inputs have these widths: first come the two matrices of each, then the two biases of each."""
    rows, count = gates * hidden, len(widths)
    sizes = [rows * columns for width in widths for columns in (width, hidden)] + [rows] * (2 * count)
    flat = ops.reshape(packed, [-1])
    parts = ops.split(ops.with_length(flat, 0, sum(sizes), "it has {} weights, and its layers take {}"), sizes)
    matrices, biases = [ops.transpose(ops.reshape(part, [rows, -1])) for part in parts[: 2 * count]], parts[2 * count :]
    return [ops.CellWeights(*matrices[i : i + 2], *biases[i : i + 2]) for i in range(0, 2 * count, 2)]


@translator("OptimizedRNNStack")
def optimized_rnn_stack(
    x: Variable,
    weights: Variable,
    *,
    hiddenSize: int,
    numLayers: int,
    bidirectional: bool,
    recurrentOp: Literal["lstm", "gru", "rnnTanh", "rnnReLU"],
) -> Variable:
    x, weights = agreeing(x.with_rank(1), weights)
    if x.rank > 1 or weights.batched:
        raise ShapeError(f"it takes sequences of vectors and weights without a batch axis, not {x} and {weights}")
    if hiddenSize < 1 or not 0 < numLayers <= ops.product(ops.known_shape(weights.value)):
        raise ShapeError(f"its weights {weights} cannot make {numLayers} layers of {hiddenSize} units")
    require_parts(numLayers)
    sequences, (cell, gates) = x.timeline, _CELLS[recurrentOp]
    directions = [False, True] if bidirectional else [False]
    widths = [ops.known_length(x.value, 1), *[hiddenSize * len(directions)] * (numLayers - 1)]
    cells = iter(_unpacked(weights.value, [width for width in widths for _ in directions], hiddenSize, gates))
    mask = None if sequences.ragged is None else ops.transpose(sequences.mask)
    y = ops.swapaxes(x.unfolded(), 0, 1)
    for _ in range(numLayers):
        y = ops.concatenate([ops.recurrent(y, cell, next(cells), (), mask, reverse)[0] for reverse in directions], 2)
    return Variable.along(sequences, ops.swapaxes(y, 0, 1))
