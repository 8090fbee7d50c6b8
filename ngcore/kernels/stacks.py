"""Reduces strided operands of any rank to the stacks of matrices that the kernels walk."""

from collections.abc import Sequence

from ngcore.kernels._native import STACK_AXES

Ints = tuple[int, ...]

MATRIX_STACK_RANK = STACK_AXES + 2


def merge_axes(shape: Sequence[int], strides: Sequence[Sequence[int]]) -> tuple[Ints, list[Ints]]:
    """The same elements without the axes of length 1, and with neighbours joined where every operand allows."""
    lengths: list[int] = []
    columns: list[Ints] = []
    for length, column in zip(shape, zip(*strides, strict=True), strict=True):
        if length == 1:
            continue
        if columns and columns[-1] == tuple(length * stride for stride in column):
            columns.pop()
            length *= lengths.pop()
        lengths.append(length)
        columns.append(column)
    return tuple(lengths), list(zip(*columns, strict=True)) or [()] * len(strides)


def filled_up(shape: Ints, strides: Sequence[Ints], rank: int) -> tuple[Ints, list[Ints]]:
    """With axes of length 1 in front."""
    if (missing := rank - len(shape)) < 0:
        raise ValueError(f"the operands' strides leave {len(shape)} axes apart, and the step takes {rank}")
    return (1,) * missing + shape, [(0,) * missing + each for each in strides]
