"""Products with weights, and arithmetic between blobs or along their axes."""

from __future__ import annotations

from functools import reduce
from typing import Literal

from frontends.caffe.ops.base import Weights, as_indices, translator
from frontends.common.translators import Floats
from ngcore import ops
from ngcore.ir.axes import position
from ngcore.ir.graph import Value
from ngcore.support.errors import Error, ShapeError


def dense(x: Value, axis: int, outputs: int, weights: Weights, has_bias: bool, transposed: bool = False) -> Value:
    """All the axes from `axis` on become one of `outputs` numbers."""
    rows = ops.merge_axes(x, position(axis, x.rank), x.rank)
    shape = [ops.length(rows, -1), outputs]
    matrix = (
        weights.take(shape, "weight_filler")
        if transposed
        else ops.transpose(weights.take(shape[::-1], "weight_filler"))
    )
    y = ops.matmul(rows, matrix)
    return y + weights.take([outputs], "bias_filler", 0) if has_bias else y


@translator("InnerProduct")
def inner_product(
    x: Value, /, *, num_output: int, bias_term: bool = True, axis: int = 1, transpose: bool = False, weights: Weights
) -> Value:
    return dense(x, axis, num_output, weights, bias_term, transpose)


@translator("Embed")
def embed(x: Value, /, *, num_output: int, input_dim: int, bias_term: bool = True, weights: Weights) -> Value:
    y = ops.take(weights.take([input_dim, num_output], "weight_filler"), as_indices(x, input_dim, "indices"))
    return y + weights.take([num_output], "bias_filler", 0) if bias_term else y


@translator("Parameter")
def parameter(*, shape: tuple[int, ...] = (), weights: Weights) -> Value:
    return weights.take(shape)


@translator("Eltwise")
def eltwise(*bottoms: Value, operation: Literal["SUM", "PROD", "MAX"] = "SUM", coeff: Floats = ()) -> Value:
    if len(bottoms) < 2 or len(coeff) not in (0, len(bottoms)) or (coeff and operation == "PROD"):
        raise Error("it takes two bottoms or more, and for a sum one `coeff` for each or none")
    terms = ops.of_one_shape(bottoms)
    if operation == "SUM" and coeff:
        terms = [term if factor == 1 else term * factor for term, factor in zip(terms, coeff, strict=True)]
    return reduce({"SUM": ops.add, "PROD": ops.multiply, "MAX": ops.maximum}[operation], terms)


def _span(x: Value, axis: int, count: int) -> list[ops.Size]:
    """The lengths of `count` axes from `axis` on, or of all of them for -1."""
    rest = ops.lengths(x)[position(axis, x.rank) :]
    if not -1 <= count <= len(rest):
        raise ShapeError(f"its input {list(x.axes)} does not have {count} axes from axis {axis} on")
    return rest if count == -1 else rest[:count]


def _applied(x: Value, scale: Value | None, bias: Value | None, axis: int) -> Value:
    """A scalar applies whatever the axis."""
    if rank := max(each.rank for each in (scale, bias) if each is not None):
        _span(x, axis, rank)
        return ops.scale_and_shift(x, scale, bias, position(axis, x.rank))
    x = x if scale is None else x * scale
    return x if bias is None else x + bias


@translator("Scale")
def scale(
    x: Value,
    factor: Value | None = None,
    /,
    *,
    axis: int = 1,
    num_axes: int = 1,
    bias_term: bool = False,
    weights: Weights,
) -> Value:
    factor = weights.take(_span(x, axis, num_axes), "filler", 1) if factor is None else factor
    return _applied(x, factor, weights.take(ops.lengths(factor), "bias_filler", 0) if bias_term else None, axis)


@translator("Bias")
def bias(x: Value, shift: Value | None = None, /, *, axis: int = 1, num_axes: int = 1, weights: Weights) -> Value:
    return _applied(x, None, weights.take(_span(x, axis, num_axes), "filler", 0) if shift is None else shift, axis)


@translator("Axpy")
def axpy(factor: Value, x: Value, y: Value, /) -> Value:
    """SENet's: a factor for each channel of each item."""
    x, y = ops.of_one_shape([x, y])
    return ops.scale_and_shift(x, ops.reshape(factor, ops.lengths(factor)[:2]), None, 0) + y


@translator("Reduction")
def reduction(
    x: Value, /, *, operation: Literal["SUM", "ASUM", "SUMSQ", "MEAN"] = "SUM", axis: int = 0, coeff: float = 1
) -> Value:
    terms = ops.absolute(x) if operation == "ASUM" else ops.square(x) if operation == "SUMSQ" else x
    y = (ops.mean if operation == "MEAN" else ops.sum)(terms, range(position(axis, x.rank), x.rank))
    return y if coeff == 1 else y * coeff


def _best(x: Value, count: int, axis: int) -> tuple[Value, Value]:
    """The largest values and their indices. Among equals the later one comes first."""
    if count < 1:
        raise Error("its `top_k` must be at least 1")
    if count == 1:
        return ops.max(x, axis, keepdims=True), ops.cast(ops.argmax(x, axis, keepdims=True, last=True), x.dtype)
    values, from_end = ops.top_k(ops.flip(x, axis), count, axis)
    return values, ops.cast(ops.length(x, axis) - 1 - from_end, x.dtype)


@translator("ArgMax")
def arg_max(x: Value, /, *, out_max_val: bool = False, top_k: int = 1, axis: int | None = None) -> Value:
    if axis is not None:
        return _best(x, top_k, axis)[not out_max_val]
    values, indices = _best(ops.as_matrix(x, 1), top_k, 1)
    return ops.expand_dims(ops.stack([indices, values] if out_max_val else [indices], 1), range(3, x.rank))
