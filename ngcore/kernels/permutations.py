"""Reduces a permutation of axes to the transposition of a stack of matrices."""

import math
from typing import NamedTuple

from ngcore.ir.lengths import Length
from ngcore.kernels.operands import Lengths


class Axis(NamedTuple):
    length: Length
    source_stride: Length
    target_stride: Length


class Transposition(NamedTuple):
    """Matrices of `rows` by `columns` in the source, whose cells are runs of `cell` elements that move whole."""

    stack: list[Axis]
    rows: Axis
    columns: Axis
    cell: Length


def as_transposition(shape: Lengths, order: tuple[int, ...]) -> Transposition:
    axes = _merged_axes(shape, order)
    cell = axes.pop().length if axes and axes[-1].source_stride == 1 else 1
    if not axes:
        single = Axis(1, cell, cell)
        return Transposition([], single, single, cell)
    # These two differ: an axis that is innermost on both sides has become part of the cell.
    rows = axes.pop()
    columns = next(axis for axis in axes if axis.source_stride == cell)
    axes.remove(columns)
    return Transposition(axes, rows, columns, cell)


def _merged_axes(shape: Lengths, order: tuple[int, ...]) -> list[Axis]:
    """The target's axes without those of length 1, and with neighbours joined if they are so in the source too."""
    axes: list[Axis] = []
    for place, position in enumerate(order, start=1):
        length, source_stride = shape[position], math.prod(shape[position + 1 :])
        if length == 1:
            continue
        target_stride = math.prod(shape[later] for later in order[place:])
        if axes and axes[-1].source_stride == length * source_stride:
            length *= axes.pop().length
        axes.append(Axis(length, source_stride, target_stride))
    return axes
