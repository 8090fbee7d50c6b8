"""Constants, and tensors made from a shape."""

from __future__ import annotations

from typing import Literal

import numpy as np

from frontends.common.translators import Floats
from frontends.onnx.element_types import dtype_of
from frontends.onnx.ops.operands import scalar, stored
from frontends.onnx.ops.registry import translator
from frontends.onnx.tensors import StoredTensor
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT32, INT64, STRING, DType, Ints
from ngcore.support.errors import Error, ShapeError


@translator("Constant")
def constant(
    *,
    value: StoredTensor | None = None,
    sparse_value: StoredTensor | None = None,
    value_float: float | None = None,
    value_floats: Floats | None = None,
    value_int: int | None = None,
    value_ints: Ints | None = None,
    value_string: str | None = None,
    value_strings: tuple[str, ...] | None = None,
) -> Value:
    literals: dict[DType, tuple[object, object]] = {
        FLOAT32: (value_float, value_floats),
        INT64: (value_int, value_ints),
        STRING: (value_string, value_strings),
    }
    given = [stored(each) for each in (value, sparse_value) if each is not None]
    given += [ops.constant(each, dtype) for dtype, forms in literals.items() for each in forms if each is not None]
    if len(given) != 1:
        raise Error(f"it must have one value, and has {len(given)}")
    return given[0]


@translator("ConstantOfShape")
def constant_of_shape(shape: Value, *, value: StoredTensor | None = None) -> Value:
    return ops.full(shape, np.zeros((), FLOAT32) if value is None else scalar(stored(value)))


@translator("EyeLike")
def eye_like(x: Value, *, dtype: int | None = None, k: int = 0) -> Value:
    if x.rank != 2:
        raise ShapeError(f"it needs a matrix, not {list(x.axes)}")
    return ops.eye(ops.length(x, 0), ops.length(x, 1), k, x.dtype if dtype is None else dtype_of(dtype))


# Narrow floats are always counted in float32, which is what `stash_type` asks for by default.
@translator("Range")
def range_(start: Value, limit: Value, delta: Value, *, stash_type: Literal[1] = 1) -> Value:
    return ops.summed_range(scalar(start), scalar(limit), scalar(delta))
