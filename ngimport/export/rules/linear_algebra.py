"""Factorisations and systems of equations. ONNX has only `Det`, so the others are loops over a matrix's columns."""

from __future__ import annotations

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.determinants import DETERMINANT, LOG_DETERMINANT
from ngcore.ops.linear_algebra import spectra
from ngcore.ops.linear_algebra.matrices import transposed
from ngcore.ops.linear_algebra.solves import SINGULAR, SOLVE, SOLVE_LOWER, solve_triangular
from ngcore.ops.linear_algebra.triangular_factors import CHOLESKY, QR, lu
from ngcore.support.dtypes import FLOAT64, INT64
from ngcore.support.errors import Unsupported
from ngimport.export.selection.sites import Rules, Site

rule = Rules()


def _real(x: Value) -> Value:
    if x.dtype.kind == "c":
        raise Unsupported("ONNX has no arithmetic on complex numbers")
    return ops.widened(x)


def _diagonal(x: Value) -> Value:
    return ops.einsum("...ii->...i", x)


def _stretched(x: Value, like: Value) -> Value:
    """With a matrix for each of either stack."""
    return x + ops.full([*ops.lengths(like)[:-2], 1, 1], 0, x.dtype)


@rule(SOLVE_LOWER)
def substitution(site: Site, a: Value, b: Value) -> Value:
    a, b = _real(a), _stretched(_real(b), a)
    rows = ops.arange(0, ops.length(b, -2))

    def solve_row(x: Value, k: Value) -> list[Value]:
        column = a[..., k, None]
        found = x[..., k, None, :] / column[..., k, None, :]
        solved = ops.where(rows[:, None] > k, x - column * found, ops.where(rows[:, None] == k, found, x))
        return [ops.reshape(solved, ops.lengths(b))]

    return ops.cast(ops.scan(solve_row, [b], [rows])[0], site.type.dtype)


@rule(SOLVE)
def elimination(site: Site, a: Value, b: Value) -> Value:
    factors, order = lu(_real(a))
    size = ops.length(a, -1)
    reordered = ops.matmul(ops.one_hot(order, size, on=ops.cast(1, factors.dtype), off=0), _real(b))
    halfway = solve_triangular(ops.where(ops.eye(size, size, dtype=bool), 1, factors), reordered)
    x = ops.cast(solve_triangular(factors, halfway, lower=False), site.type.dtype)
    return ops.after(x, ops.check(_diagonal(factors) != 0, SINGULAR))


def _sign_and_pivots(a: Value) -> tuple[Value, Value]:
    """The sign of the permutation of the rows, and the numbers whose product is the rest of the determinant."""
    factors, order = lu(_real(a))
    inversions = ops.sum(ops.band(ops.cast(order[..., None] > order[..., None, :], INT64), 0, None), (-2, -1))
    return ops.cast(1 - inversions % 2 * 2, factors.dtype), _diagonal(factors)


@rule(DETERMINANT)
def determinant(site: Site, a: Value) -> Value:
    if _real(a).dtype != FLOAT64:
        return site.emit("Det", a)
    sign, pivots = _sign_and_pivots(a)
    return sign * ops.prod(pivots, -1)


@rule(LOG_DETERMINANT)
def log_determinant(site: Site, a: Value) -> Value:
    sign, pivots = _sign_and_pivots(a)
    results = sign * ops.prod(ops.sign(pivots), -1), ops.sum(ops.log(abs(pivots)), -1)
    return ops.pack(*(ops.cast(each, a.dtype) for each in results))


@rule(CHOLESKY)
def cholesky(site: Site, a: Value) -> Value:
    columns = ops.arange(0, ops.length(a, -1))

    def finish_column(work: Value, k: Value) -> list[Value]:
        column = work[..., k, None] / ops.sqrt(work[..., k, k, None, None])
        rest = ops.where(columns > k, work - column * transposed(column), ops.where(columns == k, column, work))
        return [ops.reshape(rest, ops.lengths(a))]

    factor = ops.band(ops.scan(finish_column, [_real(a)], [columns])[0], None, 0)
    is_definite = ops.min(_diagonal(factor) > 0, -1)[..., None, None]
    return ops.cast(ops.where(is_definite, factor, float("nan")), a.dtype)


@rule(QR)
def householder(site: Site, a: Value, *, full: bool) -> Value:
    *stack, height, width = ops.lengths(a)
    rows, count = ops.arange(0, height)[:, None], ops.minimum(ops.cast(height, INT64), width)

    def reflect(both: Value, k: Value) -> list[Value]:
        """`both` is r, and beside it the transpose of q. A column that is clear already is not reflected."""
        column = both[..., k, None]
        first, below = column[..., k, None, :], ops.where(rows > k, column, 0)
        rest = ops.sum(below * below, -2, keepdims=True)
        size = ops.sqrt(first * first + rest)
        normal = ops.where(rows == k, first + ops.where(first < 0, -size, size), below)
        scale = ops.where(rest == 0, 0, 1 / (size * (size + abs(first))))
        return [ops.reshape(both - scale * normal * ops.matmul(transposed(normal), both), ops.lengths(both))]

    wide = _real(a)
    identity = ops.broadcast_to(ops.eye(height, height, dtype=wide.dtype), [*stack, height, height])
    (both,) = ops.scan(reflect, [ops.concatenate([wide, identity], -1)], [ops.arange(0, count)])
    both = ops.cast(both if full else both[..., :count, :], a.dtype)
    return ops.pack(transposed(both[..., width:]), ops.band(both[..., :width], 0, None))


@rule(spectra.SVD, spectra.SINGULAR_VALUES, spectra.HERMITIAN_EIGEN, spectra.EIGEN, spectra.MATRIX_FUNCTION)
def iterative(site: Site, a: Value, **attributes: object) -> Value:
    raise Unsupported("ONNX has no operator for eigenvalues, singular values or the functions of a matrix")
