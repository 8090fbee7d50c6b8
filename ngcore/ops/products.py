"""Matrix products, and the contractions that reduce to them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ngcore.ir.axes import TensorType, broadcast_axes
from ngcore.ir.constraints import conflict
from ngcore.ir.graph import Primitive, Value
from ngcore.ops import reductions
from ngcore.ops.creation import arange
from ngcore.ops.elementwise import common_dtype
from ngcore.ops.gathering import pick
from ngcore.ops.shapes import as_matrix, expand_dims, length, lengths, merge_axes, reshape, squeeze, swapaxes, transpose
from ngcore.ops.slicing import require_equal
from ngcore.support.dtypes import Array, working_dtype
from ngcore.support.errors import ShapeError
from ngcore.support.fork_safety import call_blas


def _matmul_type(a: Value, b: Value) -> TensorType:
    if conflict(a.shape[-1], b.shape[-2]):
        raise ShapeError(
            f"cannot multiply {list(a.axes)} by {list(b.axes)}: "
            f"the inner dimensions are {a.shape[-1]} and {b.shape[-2]}"
        )
    return TensorType(common_dtype("matmul", a, b), (*broadcast_axes(a.axes[:-2], b.axes[:-2]), a.axes[-2], b.axes[-1]))


def multiply_matrices(a: Array, b: Array) -> Any:
    wide = working_dtype(a.dtype)
    return call_blas(np.matmul, a.astype(wide, copy=False), b.astype(wide, copy=False))


def _matmul_derivative(grad: Value, y: Value, a: Value, b: Value) -> list[Value]:
    by_a = matmul(grad, swapaxes(b, -1, -2))
    if b.rank == 2 < a.rank:
        # One product over all the rows, instead of a matrix for each sample and then their sum.
        a, grad = as_matrix(a, -1), as_matrix(grad, -1)
    return [by_a, matmul(swapaxes(a, -1, -2), grad)]


MATMUL = Primitive("matmul", _matmul_type, multiply_matrices, derivative=_matmul_derivative, broadcasts=True)


def matmul(a: Value, b: Value) -> Value:
    """NumPy's matmul: leading axes broadcast, and a vector counts as one row or column."""
    if not a.rank or not b.rank:
        raise ShapeError(f"cannot multiply {list(a.axes)} by {list(b.axes)}: a matmul takes no scalars")
    if a.rank == 1:
        return squeeze(matmul(expand_dims(a, 0), b), -2 if b.rank > 1 else -1)
    if b.rank == 1:
        return squeeze(MATMUL(a, expand_dims(b, 1)), -1)
    return MATMUL(a, b)


Labelled = tuple[Value, Sequence[Hashable]]


def contract(operands: Sequence[Labelled], result: Sequence[Hashable]) -> Value:
    """Einstein summation: each operand comes with a label for each axis, and labels not in `result` are summed."""
    x, labels = _diagonals(*operands[0])
    for i, operand in enumerate(operands[1:], start=2):
        needed = {*result, *(label for _, later in operands[i:] for label in later)}
        x, labels = _contract_pair((x, labels), _diagonals(*operand), needed)
    x, labels = _sum_out(x, labels, set(result))
    if len(labels) != len(result):
        raise ShapeError(f"the result's axes {list(result)} are not distinct axes of the operands")
    return transpose(x, map(labels.index, result))


def _diagonals(x: Value, labels: Sequence[Hashable]) -> Labelled:
    if len(labels) != x.rank:
        raise ShapeError(f"the labels {list(labels)} do not fit {list(x.axes)}")
    for twice in {label for label in labels if labels.count(label) > 1}:
        same = [i for i, label in enumerate(labels) if label == twice]
        others = [i for i in range(x.rank) if i not in same]
        size = length(x, same[0])
        for axis in same[1:]:
            size = require_equal(size, length(x, axis), "a diagonal needs equal lengths, not {} and {}")
        x = pick(transpose(x, same + others), [arange(0, size)] * len(same))
        labels = [twice, *(labels[i] for i in others)]
    return x, labels


def _sum_out(x: Value, labels: Sequence[Hashable], needed: set[Hashable]) -> Labelled:
    summed = [i for i, label in enumerate(labels) if label not in needed]
    return reductions.sum(x, summed), [label for label in labels if label in needed]


def _contract_pair(first: Labelled, second: Labelled, needed: set[Hashable]) -> Labelled:
    a, left = _sum_out(*first, needed | set(second[1]))
    b, right = _sum_out(*second, needed | set(left))
    batch = [label for label in left if label in right and label in needed]
    inner = [label for label in left if label in right and label not in needed]
    rows, columns = [label for label in left if label not in right], [label for label in right if label not in left]
    a, b = transpose(a, map(left.index, batch + rows + inner)), transpose(b, map(right.index, batch + inner + columns))
    start = len(batch)
    if any(map(conflict, a.shape[start + len(rows) :], b.shape[start : start + len(inner)])):
        raise ShapeError(f"the contracted axes of {list(first[0].axes)} and {list(second[0].axes)} differ in length")
    row_sizes, column_sizes = lengths(a)[start : start + len(rows)], lengths(b)[start + len(inner) :]
    a = merge_axes(merge_axes(a, start, start + len(rows)), start + 1, start + 1 + len(inner))
    b = merge_axes(merge_axes(b, start, start + len(inner)), start + 1, start + 1 + len(columns))
    y = MATMUL(a, b)
    return reshape(y, [*lengths(y)[:start], *row_sizes, *column_sizes]), batch + rows + columns


def einsum(equation: str, *operands: Value) -> Value:
    """NumPy's einsum notation, ellipses included."""
    given, arrow, wanted = "".join(equation.split()).partition("->")
    terms = given.split(",")
    if len(terms) != len(operands) or not all(
        c.isalpha() for c in (given + wanted).replace("...", "").replace(",", "")
    ):
        raise ShapeError(f"{equation!r} is not an equation for {len(operands)} operands")
    spares = [x.rank - len(term.replace("...", "")) for term, x in zip(terms, operands, strict=True)]

    def labels(term: str, spare: int) -> list[Hashable]:
        before, dots, after = term.partition("...")
        # Numbered from the right, so that ellipses of different ranks broadcast.
        return [*before, *(range(-spare, 0) if dots else ()), *after]

    if not arrow:
        wanted = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    labelled = [(x, labels(term, spare)) for x, term, spare in zip(operands, terms, spares, strict=True)]
    return contract(labelled, labels(wanted, max(spares)))
