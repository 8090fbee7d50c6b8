"""The determinant of each matrix in a stack."""

from __future__ import annotations

import numpy as np

from ngcore.axes import TensorType, differ
from ngcore.dtypes import is_float, working_dtype
from ngcore.errors import ShapeError
from ngcore.graph import Value
from ngcore.primitive import Primitive


def _determinant_type(x: Value) -> TensorType:
    if not is_float(x.dtype) or x.rank < 2 or differ(*x.shape[-2:]):
        raise ShapeError(f"a determinant needs square matrices of floats, not {x.type}")
    return TensorType(x.dtype, x.axes[:-2])


DETERMINANT = Primitive("determinant", _determinant_type, lambda x: np.linalg.det(x.astype(working_dtype(x.dtype))))


def determinant(x: Value) -> Value:
    return DETERMINANT(x)
