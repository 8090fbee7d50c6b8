"""Turns a list of operations into what csrc/formula.h runs: instructions on numbered places."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ngcore.kernels.operands import Strided
from ngcore.kernels.stacks import MATRIX_STACK_RANK, Ints, filled_up, merge_axes

_REDUCTIONS = ("row_sum", "row_mean", "row_max")
# In the order of `enum operation` in csrc/step.h.
_ARITIES = {
    **dict.fromkeys(["copy", "negative", "absolute", "sqrt", "exp", "tanh", "sigmoid", "erf"], 1),
    **dict.fromkeys(["add", "subtract", "multiply", "divide", "maximum", "minimum", "less", "less_equal", "equal"], 2),
    "where": 3,
    **dict.fromkeys(_REDUCTIONS, 1),
}
_CODES = {name: code for code, name in enumerate(_ARITIES)}


class Operation(NamedTuple):
    """Values are numbered: first the formula's inputs, then the results of its operations. Truth is 1 or 0."""

    name: str
    sources: Ints


class Code(NamedTuple):
    shape: Ints
    operands: list[Strided]  # the inputs, then the outputs
    instructions: list[Ints]
    temporaries: int


def assemble(
    shape: Ints, inputs: Sequence[Strided], operations: Sequence[Operation], outputs: Mapping[int, Strided]
) -> Code:
    for number, (name, sources) in enumerate(operations, start=len(inputs)):
        if len(sources) != _ARITIES.get(name) or not all(0 <= source < number for source in sources):
            raise ValueError(f"value {number} cannot be {name!r} of the values {list(sources)}")
    if not outputs or not all(0 <= number - len(inputs) < len(operations) for number in outputs):
        raise ValueError(f"the outputs {list(outputs)} are not results of the formula's operations")
    reduces = any(name in _REDUCTIONS for name, _ in operations)
    shape, operands = _as_matrices(shape, [*inputs, *outputs.values()], reduces)
    if any(
        n > 1 and not stride for y in operands[len(inputs) :] for n, stride in zip(shape[:-1], y.strides, strict=False)
    ):
        raise ValueError("an output can only be constant along its rows")

    places = dict(zip([*range(len(inputs)), *outputs], range(len(operands)), strict=True))
    narrow = {number: not operands[place].strides[-1] for number, place in places.items()}
    last_use = {source: index for index, (_, sources) in enumerate(operations) for source in sources}
    instructions: list[Ints] = []
    free: list[int] = []
    temporaries = 0

    def temporary() -> int:
        nonlocal temporaries
        temporaries += not free
        return free.pop() if free else len(operands) + temporaries - 1

    for index, (name, sources) in enumerate(operations):
        number, read = len(inputs) + index, [places[source] for source in sources]
        if name in _REDUCTIONS and narrow[sources[0]]:
            # A reduction reads whole rows.
            instructions.append((_CODES["copy"], False, (wide := temporary()), *read * 3))
            read = [wide]
            free.append(wide)
        free += {places[x] for x in sources if last_use[x] == index and places[x] >= len(operands)}
        is_narrow = name in _REDUCTIONS or all(narrow[source] for source in sources)
        if number not in outputs:
            places[number], narrow[number] = temporary(), is_narrow
        elif shape[-1] > 1 and (not is_narrow if narrow[number] else name in _REDUCTIONS):
            raise ValueError(f"output {number} and its operation differ in whether they vary along a row")
        instructions.append((_CODES[name], narrow[number], places[number], *(read * 3)[:3]))
    return Code(shape, operands, instructions, temporaries)


def _as_matrices(shape: Ints, operands: Sequence[Strided], reduces: bool) -> tuple[Ints, list[Strided]]:
    """With rows as long as can be, each of them dense or constant."""
    strides = [operand.strides for operand in operands]
    if reduces:
        if not shape:
            raise ValueError("a scalar has no rows to reduce")
        ends = [each[-1] if shape[-1] > 1 else 1 for each in strides]
        if not set(ends) <= {0, 1}:
            raise ValueError("rows that are reduced must be dense or constant")
        front, strides = merge_axes(shape[:-1], [each[:-1] for each in strides])
        shape, strides = (*front, shape[-1]), [(*each, end) for each, end in zip(strides, ends, strict=True)]
    else:
        shape, strides = merge_axes(shape, strides)
        if not shape or any(each[-1] > 1 for each in strides):
            shape, strides = (*shape, 1), [(*each, 1) for each in strides]
    shape, strides = filled_up(shape, strides, MATRIX_STACK_RANK)
    return shape, [Strided(buffer, offset, own) for (buffer, offset, _), own in zip(operands, strides, strict=True)]
