"""The discrete Fourier transform. A complex number is a last axis of length 2, as in ONNX."""

from __future__ import annotations

from typing import Any

import numpy as np

from ngcore.ir.axes import TensorType
from ngcore.ir.constraints import conflict
from ngcore.ir.graph import Primitive, Value
from ngcore.ops.elementwise import cast
from ngcore.ops.shapes import length
from ngcore.support.dtypes import Array, is_float, working_dtype
from ngcore.support.errors import ShapeError


def _fourier_type(x: Value, *, inverse: bool) -> TensorType:
    if not is_float(x.dtype) or x.rank < 2 or conflict(x.shape[-1], 2) or x.shape[-2] == 0:
        raise ShapeError(f"a Fourier transform needs a row of pairs of floats, not {x.type}")
    return x.type


def _fourier(x: Array, *, inverse: bool) -> Any:
    pairs = np.ascontiguousarray(x, working_dtype(x.dtype))
    signal = pairs.view(np.result_type(pairs.dtype, np.complex64))
    return np.ascontiguousarray((np.fft.ifft if inverse else np.fft.fft)(signal, axis=-2)).view(pairs.dtype)


def _fourier_derivative(grad: Value, y: Value, x: Value, *, inverse: bool) -> list[Value]:
    back, size = fourier(grad, not inverse), cast(length(x, -2), x.dtype)
    return [back / size if inverse else back * size]


FOURIER = Primitive("fourier", _fourier_type, _fourier, derivative=_fourier_derivative)


def fourier(x: Value, inverse: bool = False) -> Value:
    """Transform the last axis but one. The inverse divides by its length."""
    return FOURIER(x, inverse=bool(inverse))
