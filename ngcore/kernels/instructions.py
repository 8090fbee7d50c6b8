"""From a formula's operations to what csrc/formula.h runs: instructions on numbered places."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngcore.kernels._native import element_of
from ngcore.kernels.footprints import DTYPES
from ngcore.support.dtypes import FLOAT32, DType, Ints, NamedDtypes


def _with_arity(arity: int, names: str) -> dict[str, int]:
    return dict.fromkeys(names.split(), arity)


# In the order of `enum operation` in csrc/step.h.
_SHARED = {
    **_with_arity(1, "narrow copy negative absolute sign"),
    **_with_arity(2, "add subtract multiply divide maximum minimum less less_equal equal not_equal"),
    "where": 3,
}
_OF_INTEGERS = {
    "position": 0,
    "floor_divide": 2,
    "mod": 2,
    "bitwise_not": 1,
    **_with_arity(2, "bitwise_and bitwise_or bitwise_xor left_shift right_shift"),
}
REDUCTIONS = _with_arity(1, "row_sum row_mean row_max row_min")
_OF_FLOATS = _with_arity(1, "rint floor ceil sqrt exp log sin cos tanh sigmoid erf") | REDUCTIONS
_CODES = {name: code for code, name in enumerate(["load", "store", *_SHARED, *_OF_INTEGERS, *_OF_FLOATS])}

# What csrc/sequences.h does in registers.
_IN_SEQUENCES = {"load", "store", *_SHARED, "rint", "floor", "sqrt", "exp", "tanh", "sigmoid", "erf"}
_CONVERTED_IN_SEQUENCES = NamedDtypes("float16", "bool", "int8", "uint8")
_NOT_HELD = -1


class Operation(NamedTuple):
    """Values are numbered: first the formula's inputs, then the results of its operations. Truth is 1 or 0.

    "narrow" gives what `dtype` would hold of its source, and "position" an element's row-major number in the shape.
    """

    name: str
    sources: Ints
    dtype: DType | None = None


class Operand(NamedTuple):
    dtype: DType
    # Whether it is constant along each row.
    is_narrow: bool


class _Instruction(NamedTuple):
    """Its places are the operands, and then one for each result."""

    name: str
    is_narrow: bool
    target: int
    sources: Ints
    dtype: DType | None

    @property
    def suits_sequences(self) -> bool:
        converts = self.dtype is None or self.dtype in _CONVERTED_IN_SEQUENCES
        return self.name in _IN_SEQUENCES and converts and not self.is_narrow


# Every layer of a network has the same few formulas.
@lru_cache(512)
def instructions(
    operands: tuple[Operand, ...],
    operations: tuple[Operation, ...],
    outputs: Ints,
    of_integers: bool,
    has_columns: bool,
) -> tuple[NDArray[np.int32], int]:
    """With the number of temporaries that they use. The last operands are the `outputs`."""
    _check(len(operands) - len(outputs), operations, outputs, of_integers)
    listed = _with_conversions(operands, operations, outputs, of_integers, has_columns)
    places, temporaries = _shared_places(listed, len(operands))
    rows = []
    for (name, is_narrow, target, sources, dtype), marks in zip(listed, _sequences(listed, len(operands)), strict=True):
        read = [places[x] for x in (sources or (target,)) * 3][:3]
        read[1] = element_of(dtype) if name == "narrow" else read[1]
        rows.append((_CODES[name], is_narrow, places[target], *read, *marks))
    return np.array(rows, np.int32), temporaries


def _check(inputs: int, operations: Sequence[Operation], outputs: Ints, of_integers: bool) -> None:
    arities = _SHARED | (_OF_INTEGERS if of_integers else _OF_FLOATS)
    for number, (name, sources, dtype) in enumerate(operations, start=inputs):
        can_narrow = dtype is not None and dtype in DTYPES and dtype.itemsize <= 4
        if len(sources) != arities.get(name) or not all(0 <= source < number for source in sources):
            raise ValueError(f"value {number} cannot be {name!r} of the values {list(sources)}")
        if name == "narrow" and not can_narrow:
            raise ValueError(f"value {number} cannot be narrowed to {dtype}")
    if not outputs or not all(0 <= number - inputs < len(operations) for number in outputs):
        raise ValueError(f"the outputs {list(outputs)} are not results of the formula's operations")


def _with_conversions(
    operands: Sequence[Operand], operations: Sequence[Operation], outputs: Ints, of_integers: bool, has_columns: bool
) -> list[_Instruction]:
    inputs = len(operands) - len(outputs)
    homes = dict(zip([*range(inputs), *outputs], range(len(operands)), strict=True))
    narrow = {number: operands[home].is_narrow for number, home in homes.items()}
    # The kernel for floats computes on float32 operands where they lie.
    places = {number: home for number, home in homes.items() if operands[home].dtype == FLOAT32 and not of_integers}
    read_later = {source for each in operations for source in each.sources}
    listed: list[_Instruction] = []
    fresh = count(len(operands))

    def add(name: str, is_narrow: bool, target: int, sources: Ints, dtype: DType | None = None) -> int:
        listed.append(_Instruction(name, is_narrow, target, sources, dtype))
        return target

    for number, (name, sources, dtype) in enumerate(operations, start=inputs):
        for source in sources:
            if source not in places:
                places[source] = add("load", narrow[source], next(fresh), (source,), operands[source].dtype)
        read = tuple(places[source] for source in sources)
        if (name in REDUCTIONS or (name == "narrow" and not narrow.get(number, True))) and narrow[sources[0]]:
            # A reduction reads whole rows, and so does a conversion that gives them.
            read = (add("copy", False, next(fresh), read),)
        is_narrow = name in REDUCTIONS or (not of_integers and all(narrow[source] for source in sources))
        narrow.setdefault(number, is_narrow)
        if has_columns and (not is_narrow if narrow[number] else name in REDUCTIONS):
            raise ValueError(f"output {number} and its operation differ in whether they vary along a row")
        if number in places:
            add(name, narrow[number], places[number], read, dtype)
            continue
        stored = operands[homes[number]].dtype if number in homes else None
        is_done_by_storing = stored is not None and (name == "copy" or (name == "narrow" and dtype == stored))
        if not is_done_by_storing or number in read_later or is_narrow != narrow[number]:
            places[number] = add(name, narrow[number], next(fresh), read, dtype)
            read = (places[number],)
        if stored is not None:
            add("store", narrow[number], homes[number], read, stored)
    return listed


def _shared_places(listed: Sequence[_Instruction], operands: int) -> tuple[dict[int, int], int]:
    """A temporary serves again after its last reader, though for results of one width only."""
    places = {place: place for place in range(operands)}
    last_use = {source: index for index, each in enumerate(listed) for source in each.sources}
    free: tuple[list[int], list[int]] = [], []
    widths: dict[int, bool] = {}
    for index, each in enumerate(listed):
        for place in {places[x] for x in each.sources if x >= operands and last_use[x] == index}:
            free[widths[place]].append(place)
        if each.target >= operands:
            place = places[each.target] = (free[each.is_narrow] or [operands + len(widths)]).pop()
            widths[place] = each.is_narrow
    return places, len(widths)


def _sequences(listed: Sequence[_Instruction], operands: int) -> list[tuple[bool, int, bool]]:
    """For each: if it follows on from the one before, which source that leaves in registers, and if it is stored."""
    unheld_reads = Counter(source for each in listed for source in each.sources)
    links, in_registers = [], None
    for each in listed:
        follows, held = in_registers is not None and each.suits_sequences, _NOT_HELD
        if follows and in_registers in each.sources[: 1 if each.name == "where" else None] and each.name != "load":
            held = each.sources.index(in_registers)
            unheld_reads[each.sources[held]] -= 1
        links.append((follows, held))
        in_registers = (each.sources[0] if each.name == "store" else each.target) if each.suits_sequences else None
    is_stored = (each.name != "store" and (each.target < operands or unheld_reads[each.target] > 0) for each in listed)
    return [(*link, stored) for link, stored in zip(links, is_stored, strict=True)]
