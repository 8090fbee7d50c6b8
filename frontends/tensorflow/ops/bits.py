"""The bits of numbers."""

from __future__ import annotations

import numpy as np

from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.bits import reinterpret
from ngcore.ops.complex_numbers import from_pairs, to_pairs
from ngcore.support.dtypes import INT64, DType, as_dtype


def _unsigned(dtype: DType) -> DType:
    return as_dtype(f"u{dtype.itemsize}")


def _shifts(whole: DType, part_bits: int) -> Value:
    return ops.constant(np.arange(0, 8 * whole.itemsize, part_bits), _unsigned(whole))


@translator("Bitcast")
def bitcast(x: Value, *, type: DType) -> Value:
    """The parts of a wider number lie along a last axis, the lowest first."""
    if x.dtype.itemsize == type.itemsize:
        return reinterpret(x, type)
    if x.dtype.kind == "c":
        parts = bitcast(to_pairs(x), type=type)
        return ops.merge_axes(parts, x.rank, parts.rank)
    if x.dtype.itemsize > type.itemsize:
        shifted = ops.right_shift(reinterpret(x, _unsigned(x.dtype))[..., None], _shifts(x.dtype, 8 * type.itemsize))
        return reinterpret(ops.cast(shifted, _unsigned(type)), type)
    count = type.itemsize // x.dtype.itemsize
    x = ops.with_length(x, -1, count, f"there are {{}} parts for each {type}, not {{}}")
    if type.kind == "c":
        return from_pairs(
            bitcast(ops.split_axis(x, -1, [2, count // 2] if count > 2 else [2]), type=np.finfo(type).dtype)
        )
    parts = ops.cast(reinterpret(x, _unsigned(x.dtype)), _unsigned(type))
    return reinterpret(ops.sum(ops.left_shift(parts, _shifts(type, 8 * x.dtype.itemsize)), -1), type)


@translator("PopulationCount")
def population_count(x: Value) -> Value:
    bits = ops.right_shift(ops.cast(x, _unsigned(x.dtype))[..., None], _shifts(x.dtype, 1)) % 2
    return ops.cast(ops.sum(ops.cast(bits, INT64), -1), np.uint8)
