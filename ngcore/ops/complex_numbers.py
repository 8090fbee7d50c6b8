"""Between complex tensors and real ones with a last axis of length 2, which the other operations work on."""

from __future__ import annotations

import numpy as np

from ngcore.ir.axes import Axis, TensorType
from ngcore.ir.constraints import conflict
from ngcore.ir.graph import Primitive, Value
from ngcore.ops.elementwise import cast
from ngcore.ops.reductions import norm
from ngcore.support.dtypes import FLOAT32, FLOAT64, Array
from ngcore.support.errors import ShapeError


def _to_pairs_type(z: Value) -> TensorType:
    if z.dtype.kind != "c":
        raise ShapeError(f"expected complex numbers, not {z.dtype}")
    return TensorType(np.finfo(z.dtype).dtype, (*z.axes, Axis(length=2)))


def _from_pairs_type(pairs: Value) -> TensorType:
    if pairs.dtype not in (FLOAT32, FLOAT64) or not pairs.rank or conflict(pairs.shape[-1], 2):
        raise ShapeError(f"complex numbers are made from pairs of float32 or float64, not {pairs.type}")
    return TensorType(np.result_type(pairs.dtype, np.complex64), pairs.axes[:-1])


def _from_pairs(pairs: Array) -> Array:
    return np.ascontiguousarray(pairs).view(np.result_type(pairs.dtype, np.complex64))[..., 0]


# The derivative by x + iy is ∂/∂x - i ∂/∂y. With that sign, the rules for real numbers hold for complex ones.
_CONJUGATE = np.array([1, -1])

TO_PAIRS = Primitive(
    "to_pairs",
    _to_pairs_type,
    lambda z: np.stack([z.real, z.imag], -1),
    derivative=lambda grad, y, z: [from_pairs(grad * _CONJUGATE)],
)
FROM_PAIRS = Primitive(
    "from_pairs", _from_pairs_type, _from_pairs, derivative=lambda grad, z, pairs: [to_pairs(grad) * _CONJUGATE]
)


def to_pairs(z: Value) -> Value:
    """The real and imaginary parts, along a new last axis."""
    return TO_PAIRS(z)


def from_pairs(pairs: Value) -> Value:
    return FROM_PAIRS(pairs)


def conjugate(z: Value) -> Value:
    """Real numbers stay as they are."""
    return from_pairs(to_pairs(z) * _CONJUGATE) if z.dtype.kind == "c" else z


def modulus(z: Value) -> Value:
    """The absolute value, as a real number."""
    if z.dtype.kind != "c":
        return abs(z)
    pairs = to_pairs(z)
    # In float64 the squares of float32 cannot overflow.
    return cast(norm(cast(pairs, FLOAT64), -1), pairs.dtype)
