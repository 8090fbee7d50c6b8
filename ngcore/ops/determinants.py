"""The determinant of each matrix in a stack."""

from __future__ import annotations

import numpy as np

from ngcore.ir.axes import TensorType
from ngcore.ir.constraints import conflict
from ngcore.ir.graph import Primitive, Value
from ngcore.ops.creation import eye
from ngcore.ops.elementwise import where
from ngcore.ops.shapes import length
from ngcore.support.dtypes import BOOL, is_float, working_dtype
from ngcore.support.errors import ShapeError
from ngcore.support.fork_safety import call_blas


def _determinant_type(x: Value) -> TensorType:
    if not is_float(x.dtype) or x.rank < 2 or conflict(*x.shape[-2:]):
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
