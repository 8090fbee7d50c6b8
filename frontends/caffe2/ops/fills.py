"""Operators that make a tensor from their arguments. They are most of an init net."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from frontends.caffe2.messages import dtype_of, text
from frontends.caffe2.nets import Floats
from frontends.caffe2.ops.base import translator
from frontends.common.nodes import SourceNode
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT32, INT64, STRING, Array, Ints, is_integer
from ngcore.support.errors import Error
from ngcore.support.strings import encoded

# Each with its data type. Only the first lets an argument change that.
GIVEN_TENSOR_FILLS = {
    "GivenTensorFill": b"FLOAT",
    "GivenTensorDoubleFill": b"DOUBLE",
    "GivenTensorBoolFill": b"BOOL",
    "GivenTensorInt16Fill": b"INT16",
    "GivenTensorIntFill": b"INT32",
    "GivenTensorInt64Fill": b"INT64",
    "GivenTensorStringFill": b"STRING",
    "GivenTensorByteStringToUInt8Fill": b"UINT8",
}


def given_tensor(fill: str, arguments: Mapping[str, Any]) -> Array:
    """The tensor that a fill without inputs spells out."""
    elements, shape = _given_elements(fill, arguments), arguments.get("shape", ())
    if not isinstance(shape, tuple) or not all(isinstance(size, int) and size >= 0 for size in shape):
        raise Error(f"its shape must be a list of sizes, not {shape!r}")
    if elements.size != math.prod(shape):
        raise Error(f"it has {elements.size} values, and its shape {list(shape)} needs {math.prod(shape)}")
    return elements.reshape(shape)


def _given_elements(fill: str, arguments: Mapping[str, Any]) -> Array:
    own_type, values = GIVEN_TENSOR_FILLS[fill], arguments.get("values", ())
    dtype = dtype_of(arguments.get("dtype", own_type) if fill == "GivenTensorFill" else own_type)
    try:
        if isinstance(values, Floats):
            return values.decode().astype(dtype, copy=False)
        if fill == "GivenTensorByteStringToUInt8Fill":
            return np.frombuffer(b"".join(values), dtype)
        return encoded(list(values)) if dtype == STRING else np.array(values, dtype)
    except (AttributeError, OverflowError, TypeError, ValueError):
        raise Error(f"its values are not a list of {dtype}") from None


def _shape(node: SourceNode, like: Value | None) -> Value:
    """Every fill has the stated `shape`, or its input's shape or contents followed by `extra_shape`."""
    if like is None:
        return ops.int_vector(node.attributes.get("shape", ()))
    first = ops.int_vector(like) if node.attributes.get("input_as_shape") else ops.shape_of(like)
    return ops.concatenate([first, ops.int_vector(node.attributes.get("extra_shape", ()))])


@translator(*GIVEN_TENSOR_FILLS)
def given_tensor_fill(like: Value | None = None, /, *, node: SourceNode) -> Value:
    return ops.reshape(ops.constant(_given_elements(node.op, node.attributes)), _shape(node, like))


@translator("ConstantFill")
def constant_fill(
    like: Value | None = None,
    element: Value | None = None,
    /,
    *,
    value: Any = None,
    dtype: int | None = None,
    node: SourceNode,
) -> Value:
    kind = dtype_of(dtype) if dtype is not None else INT64 if isinstance(value, int) else FLOAT32
    if element is not None:
        return ops.full(_shape(node, like), ops.reshape(element, []), kind)
    fill = text(value or b"") if kind == STRING else value or 0
    return ops.full(_shape(node, like), ops.constant(fill, kind))


@translator("Float16ConstantFill")
def float16_constant_fill(*, shape: Ints = (), value: float = 0) -> Value:
    return ops.full(shape, value, np.float16)


@translator("RangeFill")
def range_fill(like: Value | None = None, /, *, node: SourceNode) -> Value:
    shape = _shape(node, like)
    return ops.reshape(ops.cast(ops.arange(0, ops.prod(shape)), FLOAT32), shape)


@translator("Range")
def range_(first: Value, /, *others: Value) -> Value:
    """The inputs are a stop; a start and a stop; or a start, a stop and a step."""
    given = [ops.reshape(bound, []) for bound in (first, *others)]
    if len(given) < 3:
        return ops.arange(*given) if others else ops.arange(0, given[0])
    start, stop, step = given
    if not is_integer(step.dtype):
        return ops.arange(start, stop, step)
    # Caffe2's rounding is meant for a positive step. With a negative one it leaves out a last partial step.
    whole_steps = (stop - start) / step
    return start + step * ops.arange(0, whole_steps + ops.cast(whole_steps * step < stop - start, step.dtype))


@translator("UniformFill")
def uniform_fill(
    like: Value | None = None, /, min: Value | None = None, max: Value | None = None, *, node: SourceNode
) -> Value:
    low, high = (default if bound is None else ops.reshape(bound, []) for bound, default in ((min, 0.0), (max, 1.0)))
    return ops.random_uniform(_shape(node, like)) * (high - low) + low


@translator("GaussianFill")
def gaussian_fill(like: Value | None = None, /, *, mean: float = 0, std: float = 1, node: SourceNode) -> Value:
    return ops.random_normal(_shape(node, like)) * std + mean
