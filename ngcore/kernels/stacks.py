"""Reduces strided operands of any rank to the stacks of matrices that the kernels walk."""

from collections.abc import Sequence

from ngcore.ir.lengths import Length
from ngcore.kernels._native import STACK_AXES
from ngcore.kernels.operands import Lengths, Strided

MATRIX_STACK_RANK = STACK_AXES + 2


def merge_axes(shape: Lengths, strides: Sequence[Lengths]) -> tuple[Lengths, list[Lengths]]:
    """The same elements without the axes of length 1, and with neighbours joined where every operand allows."""
    lengths: list[Length] = []
    columns: list[Lengths] = []
    for length, column in zip(shape, zip(*strides, strict=True), strict=True):
        if length == 1:
            continue
        if columns and columns[-1] == tuple([length * stride for stride in column]):
            columns.pop()
            length *= lengths.pop()
        lengths.append(length)
        columns.append(column)
    return tuple(lengths), list(zip(*columns, strict=True)) or [()] * len(strides)


def filled_up(shape: Lengths, strides: Sequence[Lengths], rank: int) -> tuple[Lengths, list[Lengths]]:
    """With axes of length 1 in front."""
    if (missing := rank - len(shape)) < 0:
        raise ValueError(f"the operands' strides leave {len(shape)} axes apart, and the step takes {rank}")
    return (1,) * missing + shape, [(0,) * missing + each for each in strides]


def as_stacks(stack: Lengths, operands: Sequence[Strided], shapes: Sequence[Lengths]) -> tuple[Lengths, list[Strided]]:
    """Matrices of these shapes, with the axes in front as the kernels take them. A stride that is never taken is 1."""
    stack, fronts = filled_up(*merge_axes(stack, [x.strides[:-2] for x in operands]), STACK_AXES)
    ends = (
        (x.strides[-2] if m != 1 else 1, x.strides[-1] if n != 1 else 1)
        for x, (m, n) in zip(operands, shapes, strict=True)
    )
    return stack, [x._replace(strides=front + end) for x, front, end in zip(operands, fronts, ends, strict=True)]
