"""Tensors made from nothing but a shape and a few numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ngcore.ir.axes import Axis, TensorType, unnamed
from ngcore.ir.constraints import larger
from ngcore.ir.graph import Primitive, Value, constant, static_value
from ngcore.ir.lengths import Length, Symbol
from ngcore.ops.elementwise import Operand, as_value, as_values, cast, common_dtype, where
from ngcore.ops.entries import depends_on_values, entries, entry
from ngcore.ops.shapes import Size, Sizes, align, broadcast_to, int_vector, is_count, length, lengths
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64, Array, DType, as_dtype, is_integer, working_dtype
from ngcore.support.errors import ShapeError
from ngcore.support.strings import zero_of


def full(shape: Sizes, fill: Operand, dtype: DTypeLike | None = None) -> Value:
    return broadcast_to(as_value(fill) if dtype is None else cast(fill, dtype), shape)


def full_like(x: Value, fill: Operand, dtype: DTypeLike | None = None) -> Value:
    return full(lengths(x), fill, x.dtype if dtype is None else dtype)


def _step_count(start: Array, stop: Array, step: Array) -> int:
    if step == 0 or not np.isfinite([float(start), float(stop), float(step)]).all():
        raise ShapeError(f"there is no range from {start} to {stop} in steps of {step}")
    if is_integer(start.dtype):
        return len(range(int(start), int(stop), int(step)))
    wide = working_dtype(start.dtype)
    return max(math.ceil((stop.astype(wide) - start.astype(wide)) / step.astype(wide)), 0)


def _range_type(counting: Callable[..., int], *bounds: Value) -> TensorType:
    if any(bound.rank for bound in bounds):
        raise ShapeError(f"a range needs scalars, not {[bound.type for bound in bounds]}")
    count = counting(*map(static_value, bounds)) if all(bound.is_static for bound in bounds) else _free_count(*bounds)
    return TensorType(common_dtype("arange", *bounds), (Axis(length=count),))


def _free_count(*bounds: Value) -> Length:
    if not all(is_integer(bound.dtype) for bound in bounds):
        return Symbol()
    start, stop, step = map(entry, bounds)
    if not isinstance(step, int) or step <= 0 or depends_on_values(stop - start):
        return Symbol()
    span = stop if start == 0 and is_count(bounds[1]) else larger(stop - start, 0)
    return (span + step - 1) // step


def _arange(start: Array, stop: Array, step: Array) -> Any:
    wide = working_dtype(start.dtype)
    return start.astype(wide) + np.arange(_step_count(start, stop, step), dtype=wide) * step.astype(wide)


def _arange_derivative(grad: Value, y: Value, *bounds: Value) -> list[Value | None]:
    return [grad, None, grad * cast(indices_along(y, 0), y.dtype)]


ARANGE = Primitive("arange", partial(_range_type, _step_count), _arange, derivative=_arange_derivative, broadcasts=True)


def arange(start: Operand, stop: Operand, step: Operand = 1) -> Value:
    return ARANGE(*as_values(start, stop, step))


def _summed_count(start: Array, stop: Array, step: Array) -> int:
    return _step_count(*(bound.astype(FLOAT64) for bound in (start, stop, step)))


def _summed_range(start: Array, stop: Array, step: Array) -> Array:
    terms = np.full(_summed_count(start, stop, step), step, working_dtype(start.dtype))
    terms[:1] = start
    return terms.cumsum()


SUMMED_RANGE = Primitive(
    "summed_range", partial(_range_type, _summed_count), _summed_range, derivative=_arange_derivative, broadcasts=True
)


def summed_range(start: Value, stop: Value, step: Value) -> Value:
    """onnxruntime's `arange`. It counts floats in float64, and adds the step up with a rounding each time."""
    return arange(start, stop, step) if is_integer(start.dtype) else SUMMED_RANGE(start, stop, step)


def indices_along(x: Value, axis: int) -> Value:
    """Each element's index on `axis`, shaped to broadcast against `x`."""
    return align(arange(0, length(x, axis)), axis, x.rank)


def eye(rows: Size, columns: Size, offset: Size = 0, dtype: DTypeLike = FLOAT32) -> Value:
    return cast(_diagonal_numbers(rows, columns) == offset, dtype)


def band(x: Value, lowest: Size | None, highest: Size | None) -> Value:
    """Zero all but these diagonals of the last two axes. Diagonal 0 is the main one; None is no bound."""
    diagonal = _diagonal_numbers(length(x, -2), length(x, -1))
    zero = constant(zero_of(x.dtype))
    x = x if lowest is None else where(diagonal >= cast(lowest, INT64), x, zero)
    return x if highest is None else where(diagonal <= cast(highest, INT64), x, zero)


def _diagonal_numbers(rows: Size, columns: Size) -> Value:
    return arange(0, columns) - align(arange(0, rows), 0, 2)


def _random(name: str, draw: Callable[[np.random.Generator, list[int], DType], Array]) -> Primitive:
    return Primitive(
        name,
        lambda shape, *, dtype: TensorType(dtype, unnamed(entries(shape))),
        lambda shape, *, dtype: draw(np.random.default_rng(), shape.tolist(), dtype),
        pure=False,
    )


def _uniform(generator: np.random.Generator, shape: list[int], dtype: DType) -> Array:
    # Rounding to a narrow float could reach 1, which dropout's floor(keep + u) must never see.
    below_one = np.nextafter(np.ones((), dtype), np.zeros((), dtype))
    drawn: Array = np.minimum(np.asarray(generator.random(shape)).astype(dtype), below_one)
    return drawn


# No source framework's stream can be reproduced, so these take no seed.
RANDOM_UNIFORM = _random("random_uniform", _uniform)
RANDOM_NORMAL = _random("random_normal", lambda generator, shape, dtype: generator.standard_normal(shape))


def random_uniform(shape: Sizes, dtype: DTypeLike = FLOAT32) -> Value:
    return RANDOM_UNIFORM(int_vector(shape), dtype=as_dtype(dtype))


def random_normal(shape: Sizes, dtype: DTypeLike = FLOAT32) -> Value:
    return RANDOM_NORMAL(int_vector(shape), dtype=as_dtype(dtype))
