"""Refusing numbers that an operation would take for something else, such as a negative index."""

from __future__ import annotations

from ngcore.dtypes import INT64
from ngcore.graph import Value
from ngcore.ops import reductions
from ngcore.ops.elementwise import cast, minimum
from ngcore.ops.shapes import Size
from ngcore.ops.slicing import require_equal


def not_negative(numbers: Value, complaint: str) -> Value:
    """`numbers`, checked as soon as they are known. `complaint` has a `{}` for the lowest."""
    if numbers.dtype.kind != "i":
        return numbers
    zero = require_equal(minimum(cast(reductions.min(numbers), INT64), 0), 0, complaint)
    return _after(zero, numbers)


def within(numbers: Value, highest: Size, complaint: str) -> Value:
    """`numbers`, checked to lie from 0 to `highest`. `complaint` has a `{}` for the count of those that do not."""
    strays = reductions.sum(cast((numbers < 0) | (numbers > cast(highest, numbers.dtype)), INT64))
    return _after(require_equal(strays, 0, complaint), numbers)


def _after(zero: Size, numbers: Value) -> Value:
    # Adding the checked zero keeps the check in the graph for as long as the numbers are used.
    return numbers if numbers.is_static else numbers + cast(zero, numbers.dtype)
