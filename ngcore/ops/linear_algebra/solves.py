"""Systems of linear equations, and inverses."""

from __future__ import annotations

from functools import partial

import numpy as np

from ngcore import ops
from ngcore.ir.axes import TensorType, broadcast_axes
from ngcore.ir.graph import Primitive, Value
from ngcore.ops.complex_numbers import modulus
from ngcore.ops.elementwise import common_dtype
from ngcore.ops.linear_algebra.matrices import identity_like, lapack, right_sides, square_matrices, transposed
from ngcore.support.dtypes import Array

SINGULAR = "the matrix is not invertible"


def _solution_type(a: Value, b: Value) -> TensorType:
    stack = broadcast_axes(a.axes[:-2], b.axes[:-2])
    return TensorType(common_dtype("a system of equations", a, b), (*stack, *b.axes[-2:]))


def _solve_derivative(grad: Value, x: Value, a: Value, b: Value) -> list[Value]:
    by_b = solve(transposed(a), grad)
    return [-ops.matmul(by_b, transposed(x)), by_b]


SOLVE = Primitive(
    "solve",
    _solution_type,
    partial(lapack, np.linalg.solve, complaint=SINGULAR),
    derivative=_solve_derivative,
    broadcasts=True,
)


def solve(a: Value, b: Value) -> Value:
    """The matrices x for which `a @ x` is `b`. The two stacks broadcast."""
    return SOLVE(square_matrices(a), right_sides(b, a))


def invert(a: Value) -> Value:
    return solve(a, identity_like(square_matrices(a)))


def _substitute(a: Array, b: Array) -> Array:
    """NumPy has no triangular solver, and SciPy's takes one matrix at a time."""
    x = np.empty((*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *b.shape[-2:]), a.dtype)
    for i in range(x.shape[-2] if x.size else 0):
        row = slice(i, i + 1)
        x[..., row, :] = (b[..., row, :] - a[..., row, :i] @ x[..., :i, :]) / a[..., row, row]
    return x


def _solve_lower_derivative(grad: Value, x: Value, a: Value, b: Value) -> list[Value]:
    by_b = solve_triangular(transposed(a), grad, lower=False)
    return [ops.band(-ops.matmul(by_b, transposed(x)), None, 0), by_b]


SOLVE_LOWER = Primitive(
    "solve_lower",
    _solution_type,
    partial(lapack, _substitute, complaint=SINGULAR),
    derivative=_solve_lower_derivative,
    broadcasts=True,
)


def solve_triangular(a: Value, b: Value, lower: bool = True) -> Value:
    """`solve`, reading one triangle of `a`. A zero on the diagonal gives infinities or NaN."""
    a, b = square_matrices(a), right_sides(b, a)
    return SOLVE_LOWER(a, b) if lower else ops.flip(SOLVE_LOWER(ops.flip(a, (-2, -1)), ops.flip(b, -2)), -2)


def solve_tridiagonal(above: Value, main: Value, below: Value, b: Value, pivoting: bool = True) -> Value:
    """`solve` in linear time. Each diagonal has an element for each row, so two of them have one that is not read."""

    def eliminate(held: Value, row: Value) -> list[Value]:
        """A row is three elements, from the column that is being cleared on, and then its right sides."""
        if pivoting:
            swaps = modulus(row[..., :1]) > modulus(held[..., :1])
            held, row = ops.where(swaps, row, held), ops.where(swaps, held, row)
        rest = row - held * (row[..., :1] / held[..., :1])
        return [_moved_left(rest), held]

    def substitute(following: Value, after_that: Value, row: Value) -> list[Value]:
        x = (row[..., 3:] - row[..., 1:2] * following - row[..., 2:3] * after_that) / row[..., :1]
        return [x, following, x]

    above = ops.pad(above, [0], [-1], axes=[-1])
    bands = ops.stack([below, main, ops.pad(above, [0], [1], axes=[-1])], -1)
    rows = ops.moveaxis(ops.concatenate([bands, b], -1), -2, 0)
    last, others = ops.scan(eliminate, [_moved_left(rows[0])], [rows[1:]])
    zeros = ops.full_like(last[..., 3:], 0)
    *_, x = ops.scan(substitute, [zeros, zeros], [ops.concatenate([others, last[None]])], reverse=True)
    return ops.moveaxis(x, 0, -2)


def _moved_left(row: Value) -> Value:
    return ops.concatenate([row[..., 1:3], ops.full_like(row[..., :1], 0), row[..., 3:]], -1)
