"""cuDNN's stacks of recurrent layers, which keep all their weights in one vector."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from math import prod
from typing import Literal, TypeAlias

from ngcore.ir.graph import Value
from ngcore.ops.activations import relu
from ngcore.ops.elementwise import tanh
from ngcore.ops.recurrence import Cell, CellWeights, GRUCell, LSTMCell, PlainCell, recurrent
from ngcore.ops.shapes import concatenate, reshape, stack, transpose, with_length
from ngcore.ops.slicing import split
from ngcore.support.dtypes import Ints
from ngcore.support.errors import ShapeError
from ngcore.support.limits import require_parts

Mode: TypeAlias = Literal["lstm", "gru", "rnn_tanh", "rnn_relu"]

# Each kind of cell, and its number of gates.
_CELLS: dict[Mode, tuple[Cell, int]] = {
    "lstm": (LSTMCell("ifco"), 4),
    "gru": (GRUCell("ruc", reset_after=True), 3),
    "rnn_tanh": (PlainCell(tanh), 1),
    "rnn_relu": (PlainCell(relu), 1),
}


@dataclass(frozen=True)
class RecurrentStack:
    """Its cells come layer by layer, the forward one first. The vector holds all their matrices, then their biases."""

    mode: Mode
    layers: int
    bidirectional: bool
    inputs: int
    units: int
    # The width that an LSTM projects its output to, if it does.
    projection: int = 0

    def __post_init__(self) -> None:
        if min(self.layers, self.inputs, self.units) < 1 or self.projection < 0:
            raise ShapeError(f"there cannot be {self.layers} layers of {self.units} units on {self.inputs} inputs")
        require_parts(self.layers)

    @property
    def size(self) -> int:
        return sum(map(prod, self.shapes))

    @property
    def shapes(self) -> list[Ints]:
        """Of each gate's matrices and biases, in their order in the vector."""
        gates, given = _CELLS[self.mode][1], self.projection or self.units
        matrices = [
            shape
            for width in self._widths
            for shape in [(self.units, width)] * gates + [(self.units, given)] * gates + self._projections
        ]
        return [*matrices, *[(self.units,)] * (2 * gates * len(self._widths))]

    def parts(self, packed: Value) -> list[Value]:
        return _cut(packed, self.shapes)

    def run(self, x: Value, packed: Value, initial: Sequence[Value] = (), mask: Value | None = None) -> list[Value]:
        """As `recurrent`, with each state as [cells, batch, width]."""
        cell, weights, final = _CELLS[self.mode][0], iter(enumerate(self._weights(packed))), []
        for _ in range(self.layers):
            passes = [
                recurrent(x, cell, own, [state[index] for state in initial], mask, reverse)
                for reverse, (index, own) in zip(self._reversed, weights, strict=False)
            ]
            x = concatenate([y for y, *_ in passes], 2)
            final += [states for _, *states in passes]
        return [x, *map(stack, zip(*final, strict=True))]

    @property
    def _reversed(self) -> list[bool]:
        return [False, True] if self.bidirectional else [False]

    @property
    def _widths(self) -> list[int]:
        """Of each cell's input."""
        between = (self.projection or self.units) * len(self._reversed)
        return [width for width in (self.inputs, *[between] * (self.layers - 1)) for _ in self._reversed]

    @property
    def _projections(self) -> list[Ints]:
        return [(self.projection, self.units)] if self.projection else []

    def _weights(self, packed: Value) -> list[CellWeights]:
        rows, count = _CELLS[self.mode][1] * self.units, len(self._widths)
        own = [[(rows, width), (rows, self.projection or self.units), *self._projections] for width in self._widths]
        parts = iter(_cut(packed, [*chain(*own), *[(rows,)] * (2 * count)]))
        matrices = [[transpose(next(parts)) for _ in shapes] for shapes in own]
        return [
            CellWeights(w, r, next(parts), next(parts), projection=projection[0] if projection else None)
            for w, r, *projection in matrices
        ]


def _cut(packed: Value, shapes: Sequence[Ints]) -> list[Value]:
    sizes = [prod(shape) for shape in shapes]
    flat = with_length(reshape(packed, [-1]), 0, sum(sizes), "it has {} weights, and its layers take {}")
    return [reshape(part, shape) for part, shape in zip(split(flat, sizes), shapes, strict=True)]
