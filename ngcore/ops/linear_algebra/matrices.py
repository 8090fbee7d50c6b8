"""What the operations on matrices share: checking operands, transposing, and running LAPACK."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ngcore import ops
from ngcore.ir.axes import Axis, TensorType
from ngcore.ir.containers import Several, box
from ngcore.ir.graph import Value
from ngcore.ir.lengths import Length
from ngcore.ops.complex_numbers import conjugate
from ngcore.support.dtypes import Array, DType, is_float, working_dtype
from ngcore.support.errors import Error, ShapeError, Unsupported
from ngcore.support.fork_safety import call_blas


def matrices(x: Value) -> Value:
    """`x`, checked."""
    if x.rank < 2 or not (is_float(x.dtype) or x.dtype.kind == "c"):
        raise ShapeError(f"expected matrices of floats, not {x.type}")
    return x


def square_matrices(x: Value) -> Value:
    return ops.with_length(matrices(x), -1, ops.length(x, -2), "a matrix with {} columns and {} rows is not square")


def right_sides(b: Value, a: Value) -> Value:
    """`b`, checked to have a row for each equation of `a`."""
    return ops.with_length(matrices(b), -2, ops.length(a, -2), "the right side has {} rows, and the matrix {}")


def transposed(x: Value) -> Value:
    return ops.swapaxes(x, -1, -2)


def adjoint(x: Value) -> Value:
    return conjugate(transposed(x))


def identity_like(x: Value) -> Value:
    """One matrix, with a row and a column for each column of `x`."""
    return ops.eye(ops.length(x, -1), ops.length(x, -1), dtype=x.dtype)


def from_lower_triangle(grad: Value) -> Value:
    """The derivative by a matrix of which only the lower triangle is read, shared out evenly as frameworks do."""
    return (grad + transposed(grad)) / 2


def require_real(x: Value) -> None:
    if x.dtype.kind == "c":
        raise Unsupported("the factors of a complex matrix have no complex derivative")


def stack_type(x: Value, *lengths: Length, dtype: DType | None = None) -> TensorType:
    """The type that has a tensor of these lengths for each matrix of `x`."""
    return TensorType(dtype or x.dtype, (*x.axes[:-2], *(Axis(length=each) for each in lengths)))


def lapack(function: Callable[..., Any], *arrays: Array, complaint: str) -> Any:
    try:
        return call_blas(function, *(x.astype(working_dtype(x.dtype), copy=False) for x in arrays))
    except np.linalg.LinAlgError as error:
        raise Error(complaint) from error


def several(arrays: Iterable[Array], *dtypes: DType) -> Array:
    """The result of a primitive that gives a tuple."""
    return box(Several(tuple(map(np.asarray, arrays, dtypes))))
