"""Singular values and eigenvalues, and what follows from them. Their vectors are unique only up to a sign or phase."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Literal

import numpy as np

from ngcore import ops
from ngcore.ir.containers import TupleType
from ngcore.ir.graph import Primitive, Value
from ngcore.ir.lengths import least
from ngcore.ops.linear_algebra import jacobi
from ngcore.ops.linear_algebra.matrices import (
    adjoint,
    identity_like,
    lapack,
    matrices,
    require_real,
    right_sides,
    several,
    square_matrices,
    stack_type,
    transposed,
)
from ngcore.support.dtypes import Array, DType, as_dtype, limits
from ngcore.support.errors import Unsupported

_NO_CONVERGENCE = "the eigenvalues or singular values did not converge; the matrix may hold NaN or infinities"


def _real_dtype(dtype: DType) -> DType:
    return as_dtype(limits(dtype).dtype)


def _finite_or_zero(a: Array) -> tuple[Array, Array]:
    """The stack with zeros for each matrix that is not finite, and for each matrix a factor: 1, or else NaN."""
    is_finite = np.isfinite(a).all((-2, -1), keepdims=True)
    return np.where(is_finite, a, np.zeros((), a.dtype)), np.where(is_finite, 1, np.nan)


def _singular_values(a: Array) -> Array:
    a, factor = _finite_or_zero(a)
    values: Array = lapack(np.linalg.svdvals, a, complaint=_NO_CONVERGENCE) * factor[..., 0]
    return values


def _singular_values_derivative(grad: Value, values: Value, a: Value) -> list[Value]:
    require_real(a)
    u, _, v = svd(a)
    return [ops.matmul(u * grad[..., None, :], transposed(v))]


SINGULAR_VALUES = Primitive(
    "singular_values",
    lambda a: stack_type(a, least(*a.shape[-2:]), dtype=_real_dtype(a.dtype)),
    _singular_values,
    derivative=_singular_values_derivative,
)


def singular_values(a: Value) -> Value:
    """The largest first. They are real."""
    return SINGULAR_VALUES(matrices(a))


def _svd_type(a: Value, *, full: bool) -> TupleType:
    u, v = (stack_type(a, size, size if full else least(*a.shape[-2:])) for size in a.shape[-2:])
    return TupleType((u, SINGULAR_VALUES.infer(a), v))


def _svd(a: Array, *, full: bool) -> Array:
    a, factor = _finite_or_zero(a)
    if a.size and a.dtype.kind != "c" and a.shape[-1] <= jacobi.WIDEST:
        u, s, v = lapack(partial(jacobi.svd, full=full), a, complaint=_NO_CONVERGENCE)
    else:
        u, s, v = lapack(partial(np.linalg.svd, full_matrices=full), a, complaint=_NO_CONVERGENCE)
        v = v.mT.conj()
    return several([u * factor, s * factor[..., 0], v * factor], a.dtype, _real_dtype(a.dtype), a.dtype)


def _over_gaps(x: Value, values: Value) -> Value:
    """Element (i, j) divided by value j less value i, and 0 where those are equal."""
    gaps = values[..., None, :] - values[..., None]
    return ops.where(gaps == 0, 0, x / ops.where(gaps == 0, 1, gaps))


def _or_zeros(grads: tuple[Value | None, ...], results: list[Value]) -> list[Value]:
    return [ops.full_like(y, 0) if grad is None else grad for y, grad in zip(results, grads, strict=True)]


def _svd_derivative(grads: tuple[Value | None, ...], factors: Value, a: Value, *, full: bool) -> list[Value]:
    require_real(a)
    if full and a.shape[-2] != a.shape[-1]:
        raise Unsupported("the full SVD has a derivative only for matrices that are known to be square")
    u, s, v = results = ops.unpack(factors)
    by_u, by_s, by_v = _or_zeros(grads, results)

    def turning(vectors: Value, grad: Value) -> tuple[Value, Value]:
        """The part that turns the vectors among themselves, and the part that turns them out of their span."""
        inside = ops.matmul(transposed(vectors), grad)
        outside = (grad - ops.matmul(vectors, inside)) / ops.where(s == 0, np.inf, s)[..., None, :]
        return _over_gaps(inside - transposed(inside), s * s) * s[..., None, :], outside

    (among_u, beyond_u), (among_v, beyond_v) = turning(u, by_u), turning(v, by_v)
    middle = among_u + transposed(among_v) + identity_like(u) * by_s[..., None]
    return [ops.matmul(ops.matmul(u, middle) + beyond_u, transposed(v)) + ops.matmul(u, transposed(beyond_v))]


SVD = Primitive("svd", _svd_type, _svd, derivative=_svd_derivative)


def svd(a: Value, full: bool = False) -> list[Value]:
    """u, s and v, where `a` is u diag(s) vᴴ. `full` makes u and v square. A matrix that is not finite gives NaN."""
    return ops.unpack(SVD(matrices(a), full=bool(full)))


def least_squares(a: Value, b: Value) -> Value:
    """The shortest x among those for which `a @ x` is nearest to `b`."""
    u, s, v = svd(a)
    rounding = ops.cast(ops.length(s, -1), s.dtype) * float(limits(s.dtype).eps)
    kept = ops.cast(ops.where(s <= rounding * s[..., :1], np.inf, s), a.dtype)
    scales = ops.where(ops.is_inf(kept), 0, 1 / kept)
    return ops.matmul(v * scales[..., None, :], ops.matmul(adjoint(u), right_sides(b, a)))


def _hermitian_eigen(a: Array) -> Array:
    return several(lapack(np.linalg.eigh, a, complaint=_NO_CONVERGENCE), _real_dtype(a.dtype), a.dtype)


def _hermitian_eigen_derivative(grads: tuple[Value | None, ...], factors: Value, a: Value) -> list[Value]:
    require_real(a)
    values, vectors = results = ops.unpack(factors)
    by_values, by_vectors = _or_zeros(grads, results)
    middle = _over_gaps(ops.matmul(transposed(vectors), by_vectors), values) + identity_like(a) * by_values[..., None]
    whole = ops.matmul(ops.matmul(vectors, middle), transposed(vectors))
    return [ops.band(whole + transposed(whole), None, 0) * (1 - identity_like(a) / 2)]


HERMITIAN_EIGEN = Primitive(
    "hermitian_eigen",
    lambda a: TupleType((stack_type(a, a.shape[-1], dtype=_real_dtype(a.dtype)), a.type)),
    _hermitian_eigen,
    derivative=_hermitian_eigen_derivative,
)


def hermitian_eigen(a: Value) -> list[Value]:
    """The real eigenvalues in ascending order, and a column for each. Only the lower triangle of `a` is read."""
    return ops.unpack(HERMITIAN_EIGEN(square_matrices(a)))


def _eigen_type(a: Value) -> TupleType:
    dtype = np.result_type(a.dtype, np.complex64)
    return TupleType((stack_type(a, a.shape[-1], dtype=dtype), stack_type(a, *a.shape[-2:], dtype=dtype)))


def _eigen(a: Array) -> Array:
    values, vectors = lapack(np.linalg.eig, a, complaint=_NO_CONVERGENCE)
    order, dtype = np.argsort(abs(values), stable=True), np.result_type(a.dtype, np.complex64)
    ordered = np.take_along_axis(values, order, -1), np.take_along_axis(vectors, order[..., None, :], -1)
    return several(ordered, dtype, dtype)


EIGEN = Primitive("eigen", _eigen_type, _eigen, derivative="none is implemented for a matrix that is not symmetric")


def eigen(a: Value) -> list[Value]:
    """The complex eigenvalues by ascending modulus, and a column of length 1 for each."""
    return ops.unpack(EIGEN(square_matrices(a)))


def _matrix_function(a: Array, *, name: str) -> Array:
    from scipy import linalg

    a, factor = _finite_or_zero(a)
    if not a.size:
        return a
    # The identity stands in for what is not finite, since zeros have no logarithm.
    usable = a + np.isnan(factor) * np.eye(a.shape[-1])
    with warnings.catch_warnings(action="ignore"):  # SciPy remarks on singular matrices
        y = lapack(getattr(linalg, name), usable, complaint=_NO_CONVERGENCE) * factor
    return np.asarray(y if a.dtype.kind == "c" else np.where(y.imag.any((-2, -1), keepdims=True), np.nan, y.real))


def _matrix_function_derivative(grad: Value, y: Value, a: Value, *, name: str) -> list[Value]:
    """The function of [[A, E], [0, A]] has the derivative in the direction E at its upper right."""
    a, size = transposed(a), ops.length(a, -1)
    blocks = ops.concatenate([ops.concatenate([a, grad], -1), ops.concatenate([ops.full_like(a, 0), a], -1)], -2)
    return [ops.reshape(MATRIX_FUNCTION(blocks, name=name)[..., :size, size:], ops.lengths(a))]


MATRIX_FUNCTION: Primitive = Primitive(
    "matrix_function", lambda a, *, name: a.type, _matrix_function, derivative=_matrix_function_derivative
)


def matrix_function(a: Value, name: Literal["expm", "logm", "sqrtm"]) -> Value:
    """The exponential, or the principal logarithm or root. It is NaN where a real matrix has no real one."""
    return MATRIX_FUNCTION(square_matrices(a), name=name)
