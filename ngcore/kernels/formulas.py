"""Turns a list of operations into what csrc/formula.h runs: instructions on numbered places."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngcore.kernels._native import element_of
from ngcore.kernels.footprints import DTYPES
from ngcore.kernels.operands import Lengths, Strided
from ngcore.kernels.stacks import MATRIX_STACK_RANK, filled_up, merge_axes
from ngcore.support.dtypes import FLOAT32, DType, Ints


def _with_arity(arity: int, names: str) -> dict[str, int]:
    return dict.fromkeys(names.split(), arity)


# In the order of `enum operation` in csrc/step.h.
_SHARED = {
    **_with_arity(1, "narrow copy negative absolute"),
    **_with_arity(2, "add subtract multiply divide maximum minimum less less_equal equal not_equal"),
    "where": 3,
}
_OF_INTEGERS = {
    "position": 0,
    "sign": 1,
    "floor_divide": 2,
    "mod": 2,
    "bitwise_not": 1,
    **_with_arity(2, "bitwise_and bitwise_or bitwise_xor left_shift right_shift"),
}
_REDUCTIONS = _with_arity(1, "row_sum row_mean row_max row_min")
_OF_FLOATS = _with_arity(1, "rint floor ceil sqrt exp log sin cos tanh sigmoid erf") | _REDUCTIONS
_CODES = {name: code for code, name in enumerate(["load", "store", *_SHARED, *_OF_INTEGERS, *_OF_FLOATS])}


class Operation(NamedTuple):
    """Values are numbered: first the formula's inputs, then the results of its operations. Truth is 1 or 0.

    "narrow" gives what `dtype` would hold of its source, and "position" an element's row-major number in the shape.
    """

    name: str
    sources: Ints
    dtype: DType | None = None


class Code(NamedTuple):
    shape: Lengths
    operands: list[Strided]  # the inputs, then the outputs
    instructions: NDArray[np.int32]
    temporaries: int


class _Operand(NamedTuple):
    dtype: DType
    is_narrow: bool


def assemble(
    shape: Lengths,
    inputs: Sequence[Strided],
    operations: Sequence[Operation],
    outputs: Mapping[int, Strided],
    of_integers: bool,
) -> Code:
    reduces = any(each.name in _REDUCTIONS for each in operations)
    shape, operands = _as_matrices(shape, [*inputs, *outputs.values()], reduces)
    for y in operands[len(inputs) :]:
        if any(
            n != 1 and not stride for n, stride in zip(shape[: None if of_integers else -1], y.strides, strict=False)
        ):
            raise ValueError("an output can only be constant along its rows")
    kinds = tuple([_Operand(x.dtype, not (of_integers or x.strides[-1])) for x in operands])
    return Code(shape, operands, *_instructions(kinds, tuple(operations), tuple(outputs), of_integers, shape[-1] != 1))


def _check(count: int, operations: Sequence[Operation], outputs: Ints, of_integers: bool) -> None:
    arities = _SHARED | (_OF_INTEGERS if of_integers else _OF_FLOATS)
    for number, (name, sources, dtype) in enumerate(operations, start=count):
        can_narrow = dtype is not None and dtype in DTYPES and dtype.itemsize <= 4
        if len(sources) != arities.get(name) or not all(0 <= source < number for source in sources):
            raise ValueError(f"value {number} cannot be {name!r} of the values {list(sources)}")
        if name == "narrow" and not can_narrow:
            raise ValueError(f"value {number} cannot be narrowed to {dtype}")
    if not outputs or not all(0 <= number - count < len(operations) for number in outputs):
        raise ValueError(f"the outputs {list(outputs)} are not results of the formula's operations")


# Every layer of a network has the same few formulas.
@lru_cache(512)
def _instructions(
    operands: tuple[_Operand, ...],
    operations: tuple[Operation, ...],
    outputs: Ints,
    of_integers: bool,
    has_columns: bool,
) -> tuple[NDArray[np.int32], int]:
    """With the number of temporaries that they use."""
    count = len(operands) - len(outputs)
    _check(count, operations, outputs, of_integers)
    homes = dict(zip([*range(count), *outputs], range(len(operands)), strict=True))
    narrow = {number: operands[home].is_narrow for number, home in homes.items()}
    # The kernel for floats computes on float32 operands where they lie.
    places = {number: home for number, home in homes.items() if operands[home].dtype == FLOAT32 and not of_integers}
    last_use = {source: index for index, (_, sources, _) in enumerate(operations) for source in sources}
    instructions: list[Ints] = []
    free: list[int] = []
    temporaries = 0

    def temporary() -> int:
        nonlocal temporaries
        temporaries += not free
        return free.pop() if free else len(operands) + temporaries - 1

    def add(name: str, is_narrow: bool, target: int, sources: list[int]) -> int:
        instructions.append((_CODES[name], is_narrow, target, *((sources or [target]) * 3)[:3]))
        return target

    for index, (name, sources, dtype) in enumerate(operations):
        for source in sources:
            if source not in places:
                places[source] = add("load", narrow[source], temporary(), [source])
        number, read = count + index, [places[source] for source in sources]
        if (name in _REDUCTIONS or (name == "narrow" and not narrow.get(number, True))) and narrow[sources[0]]:
            # A reduction reads whole rows, and so does a conversion that gives them.
            read = [add("copy", False, temporary(), read)]
            free += read
        free += {places[x] for x in sources if last_use[x] == index and places[x] >= len(operands)}
        is_narrow = name in _REDUCTIONS or (not of_integers and all(narrow[source] for source in sources))
        narrow.setdefault(number, is_narrow)
        if has_columns and (not is_narrow if narrow[number] else name in _REDUCTIONS):
            raise ValueError(f"output {number} and its operation differ in whether they vary along a row")
        if number in places:
            add(name, narrow[number], places[number], [*read, element_of(dtype), *read] if name == "narrow" else read)
            continue
        stores_itself = (
            number in homes and name in ("copy", "narrow") and dtype in (None, operands[homes[number]].dtype)
        )
        if not (stores_itself and number not in last_use and is_narrow == narrow[number]):
            read = [
                add(name, narrow[number], temporary(), [*read, element_of(dtype), *read] if name == "narrow" else read)
            ]
            places[number] = read[0]
            free += read * (number not in last_use)
        if number in homes:
            add("store", narrow[number], homes[number], read)
    return np.array(instructions, np.int32), temporaries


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
