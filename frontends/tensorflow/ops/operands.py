"""Reading and checking operands in the ways that several families of operators share."""

from __future__ import annotations

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import INT64
from ngcore.support.errors import ShapeError, Unsupported

INT32 = np.dtype(np.int32)


def size(scalar: Value) -> ops.Size:
    """An integer where it is known, and otherwise a run-time operand: never a fact."""
    scalar = ops.cast(ops.reshape(scalar, []), INT64)
    return int(ops.known(scalar)) if scalar.is_static else scalar


def sizes(vector: Value) -> list[ops.Size]:
    vector = ops.int_vector(vector)
    return [size(vector[i]) for i in ops.known_indices(vector, 0)]


def before_and_after(amounts: Value) -> tuple[list[ops.Size], list[ops.Size]]:
    """The columns of a matrix of paddings, which has a row for each axis."""
    if amounts.rank != 2 or ops.known_length(amounts, 1) != 2:
        raise ShapeError(f"expected a pair of amounts for each axis, not {amounts.type}")
    amounts = not_negative(amounts, "an amount to pad or crop by")
    return sizes(amounts[:, 0]), sizes(amounts[:, 1])


def not_negative(numbers: Value, what: str = "an index") -> Value:
    """`numbers`, checked: TensorFlow refuses a negative index, where ngcore would count from the end."""
    return ops.not_negative(numbers, f"{what} is {{}}, and must be at least 0")


def at_most(number: ops.Size, limit: ops.Size, complaint: str) -> ops.Size:
    """`number`, checked. `complaint` has a `{}` for it and one for the limit."""
    return ops.require_equal(number, size(ops.minimum(ops.cast(number, INT64), limit)), complaint)


def real(x: Value) -> Value:
    """For the operators that would conjugate a complex operand."""
    if x.dtype.kind == "c":
        raise Unsupported("complex operands are not supported")
    return x
