"""Refusing negative numbers, for the operators of a framework that does not count from the end."""

from __future__ import annotations

from ngcore.dtypes import INT64
from ngcore.graph import Value
from ngcore.ops import reductions
from ngcore.ops.elementwise import cast, minimum
from ngcore.ops.slicing import require_equal


def not_negative(numbers: Value, complaint: str) -> Value:
    """`numbers`, checked as soon as they are known. `complaint` has a `{}` for the lowest."""
    if numbers.dtype.kind != "i":
        return numbers
    zero = require_equal(minimum(cast(reductions.min(numbers), INT64), 0), 0, complaint)
    # Adding the checked zero keeps the check in the graph for as long as the numbers are used.
    return numbers if numbers.is_static else numbers + cast(zero, numbers.dtype)
