"""Factorisations, determinants and systems of equations. Early files have the prefix Batch where there is a stack."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Literal

from frontends.tensorflow.ops.elementwise import unary
from frontends.tensorflow.ops.operands import INT32
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.determinants import determinant, log_determinant
from ngcore.ops.linear_algebra import matrices, solves, spectra, triangular_factors
from ngcore.ops.linear_algebra.diagonals import Band, with_band
from ngcore.support.dtypes import INT64, DType
from ngcore.support.errors import ShapeError

OF_ONE_MATRIX: dict[str, Callable[[Value], Value]] = {
    "Cholesky": triangular_factors.cholesky,
    "MatrixDeterminant": determinant,
    "MatrixExponential": partial(spectra.matrix_function, name="expm"),
    "MatrixLogarithm": partial(spectra.matrix_function, name="logm"),
    "MatrixSquareRoot": partial(spectra.matrix_function, name="sqrtm"),
}
for _op, _operation in OF_ONE_MATRIX.items():
    translator(_op, *[f"Batch{_op}"] * (_op in ("Cholesky", "MatrixDeterminant")))(unary(_operation))


def _paired(a: Value, b: Value) -> Value:
    """`b`, checked for the operators whose stacks do not broadcast."""
    if a.rank != b.rank:
        raise ShapeError(f"its operands must have the same rank, but are {list(a.axes)} and {list(b.axes)}")
    for axis in range(a.rank - 2):
        b = ops.with_length(b, axis, ops.length(a, axis), "its batch dimensions differ: {} and {}")
    return b


def _left_out(like: Value) -> Value:
    """Stands for a result that was not asked for."""
    return ops.full([0], 0, like.dtype)


@translator("LogMatrixDeterminant")
def log_matrix_determinant(a: Value) -> list[Value]:
    return log_determinant(a)


@translator("MatrixInverse", "BatchMatrixInverse")
def matrix_inverse(a: Value, *, adjoint: bool = False) -> Value:
    return solves.invert(matrices.adjoint(a) if adjoint else a)


@translator("MatrixSolve", "BatchMatrixSolve")
def matrix_solve(a: Value, b: Value, *, adjoint: bool = False) -> Value:
    return solves.solve(matrices.adjoint(a) if adjoint else a, _paired(a, b))


@translator("MatrixTriangularSolve", "BatchMatrixTriangularSolve")
def triangular_solve(a: Value, b: Value, *, lower: bool = True, adjoint: bool = False) -> Value:
    return solves.solve_triangular(matrices.adjoint(a) if adjoint else a, b, lower != adjoint)


@translator("BandedTriangularSolve")
def banded_triangular_solve(bands: Value, b: Value, *, lower: bool = True, adjoint: bool = False) -> Value:
    *stack, _, size = ops.lengths(matrices.matrices(bands))
    count = ops.known_length(bands, -2)
    band = Band(1 - count, 0, False, True) if lower else Band(0, count - 1, False, True)
    fits = ops.at_least(size, max(count, 1), "a matrix with {} rows does not have {} bands")
    a = with_band(ops.full([*stack, size, size], 0, bands.dtype), band, bands)
    return ops.after(triangular_solve(a, b, lower=lower, adjoint=adjoint), fits)


@translator("MatrixSolveLs", "BatchMatrixSolveLs")
def least_squares(a: Value, b: Value, l2_regularizer: Value, *, fast: bool = True) -> Value:
    """The fast way solves the smaller of the two normal equations. The other ignores the regulariser."""
    b = matrices.right_sides(_paired(a, b), a)
    if not fast:
        return spectra.least_squares(a, b)

    def solve_normal(left: Value, right: Value, sides: Value) -> Value:
        ridge = ops.cast(ops.reshape(l2_regularizer, []), a.dtype) * matrices.identity_like(right)
        factor = triangular_factors.cholesky(ops.matmul(left, right) + ridge)
        is_sound = ops.check(~ops.is_nan(factor) | ops.max(ops.is_nan(a)), "the matrix does not have full rank")
        return ops.after(triangular_solve(factor, triangular_solve(factor, sides), adjoint=True), is_sound)

    across = matrices.adjoint(a)
    (x,) = ops.cond(
        ops.cast(ops.length(a, -2), INT64) >= ops.length(a, -1),
        lambda: [solve_normal(across, a, ops.matmul(across, b))],
        lambda: [ops.matmul(across, solve_normal(a, across, b))],
    )
    return x


def _three_diagonals(diagonals: list[Value], b: Value) -> list[Value]:
    """Each is given as a matrix of one row."""
    rows = (ops.squeeze(_paired(b, each), -2) for each in diagonals)
    return [ops.with_length(row, -1, ops.length(b, -2), "a diagonal has length {}, for {} rows") for row in rows]


@translator("TridiagonalSolve")
def tridiagonal_solve(
    diagonals: Value, b: Value, *, partial_pivoting: bool = True, perturb_singular: Literal[False] = False
) -> Value:
    three = ops.split(ops.with_length(diagonals, -2, 3, "there are {} diagonals, not {}"), 3, -2)
    above, main, below = _three_diagonals(three, b)
    return solves.solve_tridiagonal(above, main, below, b, partial_pivoting)


@translator("TridiagonalMatMul")
def tridiagonal_matmul(above: Value, main: Value, below: Value, b: Value) -> Value:
    above, main, below = (each[..., None] for each in _three_diagonals([above, main, below], b))
    from_next = ops.pad(above[..., :-1, :] * b[..., 1:, :], [0], [1], axes=[-2])
    from_previous = ops.pad(below[..., 1:, :] * b[..., :-1, :], [1], [0], axes=[-2])
    return main * b + (from_next + from_previous)[..., : ops.length(b, -2), :]


@translator("Lu")
def lu(a: Value, *, output_idx_type: DType = INT32) -> tuple[Value, Value]:
    factors, order = triangular_factors.lu(a)
    is_regular = ops.check(ops.einsum("...ii->...i", factors) != 0, solves.SINGULAR)
    return ops.after(factors, is_regular), ops.after(ops.cast(order, output_idx_type), is_regular)


@translator("Qr")
def qr(a: Value, *, full_matrices: bool = False) -> list[Value]:
    return triangular_factors.qr(a, full_matrices)


@translator("Svd", "BatchSvd")
def svd(a: Value, *, compute_uv: bool = True, full_matrices: bool = False) -> tuple[Value, Value, Value]:
    if not compute_uv:
        return ops.cast(spectra.singular_values(a), a.dtype), _left_out(a), _left_out(a)
    u, s, v = spectra.svd(a, full_matrices)
    return ops.cast(s, a.dtype), u, v


@translator("SelfAdjointEigV2", "BatchSelfAdjointEigV2")
def self_adjoint_eig(a: Value, *, compute_v: bool = True) -> tuple[Value, Value]:
    values, vectors = spectra.hermitian_eigen(a)
    return ops.cast(values, a.dtype), vectors if compute_v else _left_out(a)


@translator("Eig", ignore=["Tout"])
def eig(a: Value, *, compute_v: bool = True) -> tuple[Value, Value]:
    values, vectors = spectra.eigen(a)
    return values, vectors if compute_v else _left_out(values)


@translator("Cross")
def cross(a: Value, b: Value) -> Value:
    a, b = (ops.with_length(x, -1, 3, "its vectors have length {}, not {}") for x in ops.of_one_shape([a, b]))
    following, previous = ops.constant([1, 2, 0]), ops.constant([2, 0, 1])
    return ops.take(a, following, -1) * ops.take(b, previous, -1) - ops.take(a, previous, -1) * ops.take(
        b, following, -1
    )
