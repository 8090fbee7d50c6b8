"""Refusing what an operation would take for something else, such as a negative index or an axis that can stretch."""

from __future__ import annotations

from collections.abc import Sequence

from ngcore.ir.constraints import conflict
from ngcore.ir.graph import Node, Value, constant
from ngcore.ir.lengths import is_nonnegative
from ngcore.ir.matching import scalar
from ngcore.ops import reductions
from ngcore.ops.checks import after, check
from ngcore.ops.elementwise import add, cast, minimum, uncast
from ngcore.ops.shapes import Size, concatenate, is_count, lengths, with_length
from ngcore.ops.slicing import REQUIRE_EQUAL, require_equal
from ngcore.support.dtypes import INT64
from ngcore.support.errors import ShapeError


def not_negative(numbers: Value, complaint: str) -> Value:
    """`numbers`, checked as soon as they are known. `complaint` has a `{}` for the lowest."""
    if numbers.dtype.kind != "i" or (numbers.entries is not None and all(map(is_nonnegative, numbers.entries.flat))):
        return numbers
    zero = require_equal(minimum(cast(reductions.min(numbers), INT64), 0), 0, complaint)
    return _after(zero, numbers)


def sign_checked(node: Node) -> bool:
    """Whether it is how `not_negative` hands on its first operand."""
    if node.primitive is not add or (test := uncast(node.inputs[1]).node).primitive is not REQUIRE_EQUAL:
        return False
    lowest, zero = test.inputs
    if scalar(zero) != 0 or lowest.node.primitive is not minimum or scalar(lowest.node.inputs[1]) != 0:
        return False
    checked = uncast(lowest.node.inputs[0])
    checked = checked.node.inputs[0] if checked.node.primitive is reductions.min else checked
    return uncast(checked) is uncast(node.inputs[0])


def within(numbers: Value, highest: Size, complaint: str) -> Value:
    """`numbers`, checked to lie from 0 to `highest`. `complaint` has a `{}` for the count of those that do not."""
    strays = reductions.sum(cast((numbers < 0) | (numbers > cast(highest, numbers.dtype)), INT64))
    return _after(require_equal(strays, 0, complaint), numbers)


def at_least(size: Size, least: Size, complaint: str) -> Value:
    """A check on two integers. `complaint` has a `{}` for each."""
    if isinstance(least, int) and least <= 0 and is_count(size):
        return constant(True)
    size, least = cast(size, INT64), cast(least, INT64)
    return check(size >= least, complaint, size, least)


def in_order(ids: Value, without_gaps: bool = False) -> Value:
    """A vector of segment ids, checked never to fall. `without_gaps`, they also start at 0 and skip none."""
    rises = ids[1:] - ids[:-1]
    checks = [check(rises >= 0, "the segment ids must be sorted, and are {}", ids)]
    if without_gaps:
        steps = concatenate([ids[:1] == 0, rises <= 1])
        checks.append(check(steps, "the segment ids must start at 0 and leave no gaps, and are {}", ids))
    return after(ids, *checks)


def of_one_shape(operands: Sequence[Value], what: str = "its inputs") -> list[Value]:
    """`operands`, checked where broadcasting would stretch an axis of length 1. Weights stay as they are."""
    model, checked = next((x for x in operands if x.is_static), operands[0]), []
    for x in operands:
        if x.rank != model.rank or any(map(conflict, x.shape, model.shape)):
            raise ShapeError(f"{what} must have one shape, not {list(model.axes)} and {list(x.axes)}")
        for axis, size in enumerate(lengths(model)):
            x = with_length(x, axis, size, f"{what} must have one shape, but axis {axis} has the lengths {{}} and {{}}")
        checked.append(x)
    return checked


def _after(zero: Size, numbers: Value) -> Value:
    # Adding the checked zero keeps the check in the graph for as long as the numbers are used.
    return numbers if numbers.is_static else numbers + cast(zero, numbers.dtype)
