"""Logic, and operations on the bits of numbers."""

from __future__ import annotations

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Primitive, Value, static_value
from ngcore.ops.bits import REINTERPRET
from ngcore.support.dtypes import BOOL, FLOAT64, INT64, DType, is_integer, limits
from ngcore.support.errors import Unsupported
from ngimport.export.selection.sites import Rules, Site

rule = Rules()

_LOGIC: dict[Primitive, str] = {
    ops.bitwise_not: "Not",
    ops.bitwise_and: "And",
    ops.bitwise_or: "Or",
    ops.bitwise_xor: "Xor",
}
_POWERS_OF_TWO = np.uint64(1) << np.arange(64, dtype=np.uint64)


@rule(*_LOGIC)
def logic(site: Site, *operands: Value) -> Value:
    name, dtype = _LOGIC[site.node.primitive], site.type.dtype
    if dtype == BOOL or site.opset >= 18:
        return site.emit(name if dtype == BOOL else f"Bitwise{name}", *operands)
    if name == "Not":
        return np.invert(np.zeros((), dtype)) - operands[0] if dtype.kind == "u" else -1 - operands[0]
    powers = _POWERS_OF_TWO[: 8 * dtype.itemsize]
    bits = site.node.primitive(*(ops.cast(x, np.uint64)[..., None] // powers % 2 == 1 for x in operands))
    return ops.cast(ops.matmul(ops.cast(bits, INT64), ops.constant(powers.astype(INT64))), dtype)


@rule(ops.left_shift, ops.right_shift)
def shift(site: Site, x: Value, count: Value) -> Value:
    """As arithmetic, since BitShift takes no signed numbers and leaves long shifts undefined."""
    width = 8 * x.dtype.itemsize
    count = ops.cast(count, INT64)
    if count.is_static and ((known := static_value(count)) >= 0).all() and (known < width - 1).all():
        power = ops.cast(ops.left_shift(1, count), x.dtype)
        return x * power if site.node.primitive is ops.left_shift else x // power
    count = ops.where((count < 0) | (count > width), width, count)
    if site.node.primitive is ops.left_shift:
        return x * ops.take(ops.constant(np.append(_POWERS_OF_TWO[:width], np.uint64(0)).astype(x.dtype)), count)
    # In two halves, so that each divisor fits the dtype.
    powers = ops.constant(_POWERS_OF_TWO[: width // 2 + 1].astype(x.dtype))
    return x // ops.take(powers, count // 2) // ops.take(powers, count - count // 2)


@rule(REINTERPRET)
def reinterpret(site: Site, x: Value, *, dtype: DType) -> Value:
    if dtype == x.dtype or (is_integer(dtype) and is_integer(x.dtype)):
        return ops.cast(x, dtype)
    if is_integer(x.dtype) and dtype.kind == "f":
        return _float_from_bits(x, dtype)
    if is_integer(dtype) and x.dtype.kind == "f":
        return ops.cast(_bits_of_float(x), dtype)
    raise Unsupported(f"no operator reads the bits of {x.dtype} as {dtype}")


def _units(dtype: DType) -> Value:
    """For each stored exponent, the worth of the fraction's last bit."""
    format = limits(dtype)
    exponents = np.clip(np.arange(2**format.nexp), 1, 2**format.nexp - 2)
    return ops.constant(np.ldexp(1.0, exponents + format.minexp - 1 - format.nmant))


def _bits_of_float(x: Value) -> Value:
    """As int64. A NaN gets the usual bits, since no operator can tell one from another."""
    format, wide = limits(x.dtype), ops.cast(x, FLOAT64)
    one, highest, size = 2**format.nmant, 2**format.nexp - 1, abs(wide)
    # The exponent is how many of the powers of two the number reaches.
    exponent = ops.maximum(ops.sum(ops.cast(size[..., None] >= _units(x.dtype)[1:-1] * one, INT64), -1), 1)
    bits = (exponent - 1) * one + ops.cast(size / ops.take(_units(x.dtype), exponent), INT64)
    bits = ops.where(ops.is_nan(wide), highest * one + one // 2, ops.where(ops.is_inf(wide), highest * one, bits))
    bits += ops.cast((wide < 0) | (1 / wide < 0), INT64) * -(1 << 8 * x.dtype.itemsize - 1)
    return bits


def _float_from_bits(x: Value, dtype: DType) -> Value:
    format, bits = limits(dtype), ops.cast(ops.cast(x, f"i{dtype.itemsize}"), INT64)
    one, exponents = 2**format.nmant, 2**format.nexp
    fraction, exponent = bits % one, bits // one % exponents
    size = ops.cast(ops.where(exponent == 0, fraction, fraction + one), FLOAT64) * ops.take(_units(dtype), exponent)
    size = ops.where(exponent == exponents - 1, ops.where(fraction == 0, ops.constant(np.inf), np.nan), size)
    return ops.cast(size * ops.where(bits < 0, ops.constant(-1.0), 1), dtype)
