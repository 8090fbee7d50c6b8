"""Tensors made from a shape and a few numbers."""

from __future__ import annotations

from frontends.tensorflow.ops.operands import size
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.dtypes import STRING, DType
from ngcore.graph import Value

# TensorFlow's random streams cannot be reproduced, with or without these.
_SEEDS = ("seed", "seed2")


@translator("Fill", ignore=["index_type"])
def fill(shape: Value, value: Value) -> Value:
    return ops.full(shape, ops.reshape(value, []))


@translator("ZerosLike")
def zeros_like(x: Value) -> Value:
    return ops.full_like(x, ops.constant("") if x.dtype == STRING else 0)


@translator("OnesLike")
def ones_like(x: Value) -> Value:
    return ops.full_like(x, 1)


@translator("Range")
def range_(start: Value, limit: Value, delta: Value) -> Value:
    return ops.arange(*(ops.reshape(each, []) for each in (start, limit, delta)))


@translator("LinSpace")
def lin_space(start: Value, stop: Value, num: Value) -> Value:
    steps = ops.cast(ops.arange(0, num), start.dtype)
    return start + steps * ((stop - start) / ops.cast(ops.maximum(num - 1, 1), start.dtype))


@translator("OneHot")
def one_hot(indices: Value, depth: Value, on_value: Value, off_value: Value, *, axis: int = -1) -> Value:
    return ops.one_hot(indices, size(depth), axis, on_value, off_value)


@translator("RandomUniform", ignore=_SEEDS)
def random_uniform(shape: Value, *, dtype: DType) -> Value:
    return ops.random_uniform(shape, dtype)


@translator("RandomStandardNormal", ignore=_SEEDS)
def random_normal(shape: Value, *, dtype: DType) -> Value:
    return ops.random_normal(shape, dtype)
