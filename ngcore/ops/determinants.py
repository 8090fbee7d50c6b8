"""The determinant of each matrix in a stack."""

from __future__ import annotations

import numpy as np

from ngcore.ir.axes import TensorType
from ngcore.ir.constraints import conflict
from ngcore.ir.containers import TupleType
from ngcore.ir.graph import Primitive, Value
from ngcore.ops.creation import eye
from ngcore.ops.elementwise import where
from ngcore.ops.linear_algebra.matrices import require_real, several, square_matrices, transposed
from ngcore.ops.linear_algebra.solves import invert
from ngcore.ops.shapes import length
from ngcore.ops.tuples import unpack
from ngcore.support.dtypes import BOOL, Array, is_float, working_dtype
from ngcore.support.errors import ShapeError
from ngcore.support.fork_safety import call_blas


def _determinant_type(x: Value) -> TensorType:
    if not (is_float(x.dtype) or x.dtype.kind == "c") or x.rank < 2 or conflict(*x.shape[-2:]):
        raise ShapeError(f"a determinant needs square matrices of floats, not {x.type}")
    return TensorType(x.dtype, x.axes[:-2])


def _determinant_derivative(grad: Value, y: Value, x: Value) -> list[Value]:
    """Cofactor (i, j) is the determinant with unit vector j for row i. Unlike the inverse, it always exists."""
    size = length(x, -1)
    is_row, unit = eye(size, size, dtype=BOOL)[:, None, :, None], eye(size, size, dtype=x.dtype)[:, None, :]
    return [grad[..., None, None] * determinant(where(is_row, unit, x[..., None, None, :, :]))]


DETERMINANT = Primitive(
    "determinant",
    _determinant_type,
    lambda x: call_blas(np.linalg.det, x.astype(working_dtype(x.dtype))),
    derivative=_determinant_derivative,
)


def determinant(x: Value) -> Value:
    return DETERMINANT(x)


def _log_determinant(x: Array) -> Array:
    return several(call_blas(np.linalg.slogdet, x.astype(working_dtype(x.dtype))), x.dtype, x.dtype)


def _log_determinant_derivative(grads: tuple[Value | None, Value | None], y: Value, x: Value) -> list[Value]:
    require_real(x)
    return [] if grads[1] is None else [grads[1][..., None, None] * transposed(invert(x))]


LOG_DETERMINANT = Primitive(
    "log_determinant",
    lambda x: TupleType((_determinant_type(x),) * 2),
    _log_determinant,
    derivative=_log_determinant_derivative,
)


def log_determinant(x: Value) -> list[Value]:
    """The determinant's sign, and the logarithm of its absolute value."""
    return unpack(LOG_DETERMINANT(square_matrices(x)))
