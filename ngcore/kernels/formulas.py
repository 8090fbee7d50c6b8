"""Lays a formula's operands out as the stacks of matrices that csrc/formula.h walks."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngcore.kernels.instructions import REDUCTIONS, Operand, Operation, instructions
from ngcore.kernels.operands import Lengths, Strided
from ngcore.kernels.stacks import MATRIX_STACK_RANK, filled_up, merge_axes


class Code(NamedTuple):
    shape: Lengths
    operands: list[Strided]  # the inputs, then the outputs
    instructions: NDArray[np.int32]
    temporaries: int


def assemble(
    shape: Lengths,
    inputs: Sequence[Strided],
    operations: Sequence[Operation],
    outputs: Mapping[int, Strided],
    of_integers: bool,
) -> Code:
    reduces = any(each.name in REDUCTIONS for each in operations)
    shape, operands = _as_matrices(shape, [*inputs, *outputs.values()], reduces)
    for y in operands[len(inputs) :]:
        if any(
            n != 1 and not stride for n, stride in zip(shape[: None if of_integers else -1], y.strides, strict=False)
        ):
            raise ValueError("an output can only be constant along its rows")
    kinds = tuple([Operand(x.dtype, not (of_integers or x.strides[-1])) for x in operands])
    return Code(shape, operands, *instructions(kinds, tuple(operations), tuple(outputs), of_integers, shape[-1] != 1))


def _as_matrices(shape: Lengths, operands: Sequence[Strided], reduces: bool) -> tuple[Lengths, list[Strided]]:
    """With rows as long as can be, each of them dense or constant."""
    strides = [operand.strides for operand in operands]
    if reduces:
        if not shape:
            raise ValueError("a scalar has no rows to reduce")
        ends = [each[-1] if shape[-1] != 1 else 1 for each in strides]
        if not set(ends) <= {0, 1}:
            raise ValueError("rows that are reduced must be dense or constant")
        front, strides = merge_axes(shape[:-1], [each[:-1] for each in strides])
        shape, strides = (*front, shape[-1]), [(*each, end) for each, end in zip(strides, ends, strict=True)]
    else:
        shape, strides = merge_axes(shape, strides)
        if not shape or any(each[-1] not in (0, 1) for each in strides):
            shape, strides = (*shape, 1), [(*each, 1) for each in strides]
    shape, strides = filled_up(shape, strides, MATRIX_STACK_RANK)
    return shape, [Strided(x.buffer, x.offset, own, x.dtype) for x, own in zip(operands, strides, strict=True)]
