"""Tensors made from a shape and a few numbers."""

from __future__ import annotations

from frontends.tensorflow.ops.operands import not_negative, size
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import STRING, DType, is_integer


@translator("Fill", ignore=["index_type"])
def fill(shape: Value, value: Value) -> Value:
    return ops.full(shape, ops.reshape(value, []))


@translator("Empty", ignore=["init"])
def empty(shape: Value, *, dtype: DType) -> Value:
    """Zeros will do where TensorFlow promises no contents."""
    return ops.full(shape, ops.constant(b"") if dtype == STRING else 0, dtype)


@translator("ZerosLike")
def zeros_like(x: Value) -> Value:
    return ops.full_like(x, ops.constant("") if x.dtype == STRING else 0)


@translator("OnesLike")
def ones_like(x: Value) -> Value:
    return ops.full_like(x, 1)


@translator("Range")
def range_(start: Value, limit: Value, delta: Value) -> Value:
    start, limit, delta = (ops.reshape(each, []) for each in (start, limit, delta))
    if is_integer(start.dtype) and delta.is_static:
        bounds = (limit, size(start)) if ops.known(delta) > 0 else (start, size(limit))
        is_ahead = ops.at_least(*bounds, "its step leads away from its limit: {} is below {}")
    else:
        leads = ops.where(delta > 0, start <= limit, start >= limit)
        is_ahead = ops.check(leads, "a step of {} does not lead from {} to {}", delta, start, limit)
    return ops.after(ops.arange(start, limit, delta), is_ahead)


@translator("LinSpace")
def lin_space(start: Value, stop: Value, num: Value) -> Value:
    steps, last = ops.arange(0, num), ops.maximum(num - 1, 1)
    spread = start + ops.cast(steps, start.dtype) * ((stop - start) / ops.cast(last, start.dtype))
    exact_at_the_ends = ops.where(steps == 0, start, ops.where(steps == last, stop, spread))
    return ops.after(exact_at_the_ends, ops.at_least(num, 1, "it is asked for {} numbers, but the minimum is {}"))


@translator("OneHot")
def one_hot(indices: Value, depth: Value, on_value: Value, off_value: Value, *, axis: int = -1) -> Value:
    return ops.one_hot(indices, size(not_negative(depth, "the depth")), axis, on_value, off_value)
