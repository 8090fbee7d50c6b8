"""Operators that take or give indices, which in CNTK are floats."""

from __future__ import annotations

from frontends.cntk.dictionary import StoredAxis
from frontends.cntk.ops.registry import translator
from frontends.cntk.sequences import checked
from frontends.cntk.variable import Variable
from ngcore import ops
from ngcore.support.dtypes import INT64
from ngcore.support.errors import ShapeError


# CNTK notes an axis only where it is the first. Any other makes a block.
@translator("Gather", ignore=["axis"])
def gather(indices: Variable, table: Variable) -> Variable:
    if table.batched:
        raise ShapeError("the table that it gathers from cannot have a batch axis")
    rows = ops.cast(indices.padded_with(0).value, INT64)
    # `take` would count these from the end. CNTK reads whatever lies before the table.
    return indices.holding(ops.take(table.value, checked(rows, rows < 0, "{} of its indices are negative")))


@translator("OneHot", ignore=["oneHotOutputSparse"])
def one_hot(indices: Variable, *, numClass: int, onehotAxis: StoredAxis) -> Variable:
    """An index that is negative or beyond the classes gives only zeros."""
    position = indices.with_rank(indices.rank + 1).position(onehotAxis)
    x = indices.value
    return indices.holding(ops.one_hot(ops.floor(x), numClass, position, ops.cast(1, x.dtype), 0))


@translator("TopK")
def top_k(x: Variable, *, numItems: int, axis: StoredAxis) -> tuple[Variable, Variable]:
    values, indices = ops.top_k(x.value, numItems, x.position(axis))
    return x.holding(values), x.holding(ops.cast(indices, values.dtype))


@translator("EyeLikeOp", ignore=["OutputSparse"])
def eye_like(x: Variable) -> Variable:
    """The batch counts as one of the two axes."""
    if x.value.rank != 2 or x.sequences:
        raise ShapeError(f"its input {x} must have two axes, and no sequence axis")
    return x.holding(ops.eye(ops.length(x.value, 0), ops.length(x.value, 1), dtype=x.value.dtype))
