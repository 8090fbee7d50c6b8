"""The factorisations that have a triangular factor: Cholesky's, LU and QR."""

from __future__ import annotations

from functools import partial

import numpy as np

from ngcore import ops
from ngcore.ir.containers import TupleType
from ngcore.ir.graph import Primitive, Value
from ngcore.ir.lengths import least
from ngcore.ops.complex_numbers import modulus
from ngcore.ops.linear_algebra.matrices import (
    from_lower_triangle,
    identity_like,
    lapack,
    matrices,
    require_real,
    several,
    square_matrices,
    stack_type,
    transposed,
)
from ngcore.ops.linear_algebra.solves import solve_triangular
from ngcore.support.dtypes import INT64, Array
from ngcore.support.errors import Error, Unsupported


def _cholesky(a: Array) -> Array:
    try:
        factors: Array = lapack(np.linalg.cholesky, a, complaint="")
    except Error:
        # NumPy does not say which matrix of a stack failed.
        return np.stack([*map(_cholesky, a)]) if a.ndim > 2 else np.full_like(a, np.nan)
    return factors


def _cholesky_derivative(grad: Value, factor: Value, a: Value) -> list[Value]:
    require_real(a)
    inverse = solve_triangular(factor, identity_like(a))
    middle = ops.band(ops.matmul(transposed(factor), grad), None, 0) * (1 - identity_like(a) / 2)
    return [from_lower_triangle(ops.matmul(ops.matmul(transposed(inverse), middle), inverse))]


CHOLESKY = Primitive("cholesky", lambda a: a.type, _cholesky, derivative=_cholesky_derivative)


def cholesky(a: Value) -> Value:
    """The lower factor, from the lower triangle of `a`. It is all NaN for a matrix that is not positive definite."""
    return CHOLESKY(square_matrices(a))


def lu(a: Value) -> tuple[Value, Value]:
    """Both factors in one matrix, without the lower one's diagonal of ones; and the rows of `a` that they make up.

    Each pivot is the largest element left in its column. That of a singular matrix may be 0.
    """
    a = square_matrices(a)
    places = ops.arange(0, ops.length(a, -1))

    def clear_column(work: Value, order: Value, k: Value) -> list[Value]:
        best = ops.argmax(ops.where(places >= k, modulus(work[..., k]), -1), -1, keepdims=True)
        swapped = ops.where(places == k, best, ops.where(places == best, k, places))
        work, order = (ops.take(x, swapped, a.rank - 2, a.rank - 2) for x in (work, order))
        row, column = work[..., k, None, :], work[..., k, None]
        pivot = row[..., k, None]
        factors = column / ops.where(pivot == 0, 1, pivot)
        cleared = ops.where(places > k, work - factors * row, ops.where(places == k, factors, work))
        return [ops.reshape(ops.where(places[:, None] > k, cleared, work), ops.lengths(a)), order]

    first_order = ops.broadcast_to(places, ops.lengths(a)[:-1])
    factors, order = ops.scan(clear_column, [ops.widened(a), first_order], [places])
    return ops.cast(factors, a.dtype), ops.cast(order, INT64)


def _qr_type(a: Value, *, full: bool) -> TupleType:
    rows, columns = a.shape[-2:]
    inner = rows if full else least(rows, columns)
    return TupleType((stack_type(a, rows, inner), stack_type(a, inner, columns)))


def _qr(a: Array, *, full: bool) -> Array:
    factorize = partial(np.linalg.qr, mode="complete" if full else "reduced")
    return several(lapack(factorize, a, complaint="the QR factorisation failed"), a.dtype, a.dtype)


def _qr_derivative(grads: tuple[Value | None, ...], factors: Value, a: Value, *, full: bool) -> list[Value]:
    require_real(a)
    if full and a.shape[-2] != a.shape[-1]:
        raise Unsupported("the full QR factorisation has a derivative only for matrices that are known to be square")
    q, r = ops.unpack(factors)
    by_q, by_r = (ops.full_like(x, 0) if grad is None else grad for x, grad in zip((q, r), grads, strict=True))
    # The columns beyond the first square have no say in q.
    size = ops.length(q, -1)
    square, by_square, by_rest = r[..., :size], by_r[..., :size], by_r[..., size:]
    by_q = by_q + ops.matmul(a[..., size:], transposed(by_rest))
    mixed = ops.matmul(square, transposed(by_square)) - ops.matmul(transposed(by_q), q)
    mirrored = ops.band(mixed, None, 0) + transposed(ops.band(mixed, None, -1))
    by_first = solve_triangular(square, transposed(by_q + ops.matmul(q, mirrored)), lower=False)
    return [ops.reshape(ops.concatenate([transposed(by_first), ops.matmul(q, by_rest)], -1), ops.lengths(a))]


QR = Primitive("qr", _qr_type, _qr, derivative=_qr_derivative)


def qr(a: Value, full: bool = False) -> list[Value]:
    """With the signs that Householder's reflections give, in LAPACK as in Eigen. `full` makes q square."""
    return ops.unpack(QR(matrices(a), full=bool(full)))
