"""TensorFlow's functions of arrays, where their arguments are not those of `keras.ops`."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any, Literal

from frontends.keras.config.releases import Release
from frontends.keras.ops.calls import LayerNode
from frontends.keras.ops.operands import dtype_of, function, promoted, rename_keywords, size, sizes, tensor
from frontends.keras.ops.operations import elementwise, indexing, reductions, shapes
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import BOOL, FLOAT32, INT64, DType, Ints
from ngcore.support.errors import Error


def _dtype(node: LayerNode, default: DType) -> DType:
    """The layer has a "dtype" of its own, which says nothing of the function."""
    return dtype_of(passed) if (passed := node.keywords.get("dtype")) else default


@function("__operators__.eq", "__operators__.ne", "einsum")
def incomplete(first: Any, other: Any = None, *, node: LayerNode, release: Release) -> Value:
    if other is None or node.op.endswith("einsum"):
        raise Error(
            "Keras 2 saved only the first operand of this call, and cannot load the file either",
            "Save the model again with tf.equal, tf.not_equal or tf.matmul in place of ==, != or tf.einsum.",
        )
    return (ops.equal if node.op.endswith("eq") else ops.not_equal)(*promoted(release, first, other))


@function("math.add_n")
def add_n(terms: Any, *, release: Release) -> Value:
    return reduce(ops.add, ops.of_one_shape(promoted(release, *terms)))


@function("math.scalar_mul")
def scalar_mul(scalar: Any, x: Any, *, release: Release) -> Value:
    return ops.multiply(*promoted(release, scalar, x))


@function("clip_by_value")
def clip_by_value(x: Value, clip_value_min: Any, clip_value_max: Any) -> Value:
    return elementwise.clip(x, clip_value_min, clip_value_max)


@function("where", "where_v2")
def where(condition: Any, x: Any = None, y: Any = None, *, release: Release, node: LayerNode) -> Value:
    condition = tensor(condition)
    if x is None and y is None:
        return ops.argwhere(condition)
    x, y = promoted(release, x, y)
    # In TensorFlow 1's, a vector chooses among rows.
    return ops.where(ops.align(condition, 0, x.rank) if node.op == "tf.compat.v1.where" else condition, x, y)


@function("convert_to_tensor", ignore=["dtype_hint"])
def convert_to_tensor(x: Any, *, node: LayerNode) -> Value:
    return tensor(x, _dtype(node, tensor(x).dtype))


@function("ensure_shape")
def ensure_shape(x: Value, shape: Any) -> Value:
    for axis, count in zip(range(x.rank), shape, strict=True):
        x = x if count is None else ops.with_length(x, axis, count, "an axis has length {}, and must have {}")
    return x


@function("shape", ignore=["optimize"])
def shape(x: Value, out_type: str = "int32") -> Value:
    return ops.cast(ops.shape_of(x), dtype_of(out_type))


@function("size")
def count(x: Value, out_type: str = "int32") -> Value:
    return ops.cast(ops.product(ops.lengths(x)), dtype_of(out_type))


@function("rank")
def rank(x: Value) -> Value:
    return tensor(x.rank)


@function("reshape")
def reshape(x: Any, shape: Any) -> Value:
    return ops.reshape(tensor(x), sizes(shape))


@function("transpose")
def transpose(x: Value, perm: Ints | None = None, conjugate: Literal[False] = False) -> Value:
    return ops.transpose(x, perm)


@function("linalg.matrix_transpose")
def matrix_transpose(x: Value, conjugate: Literal[False] = False) -> Value:
    return ops.swapaxes(x, -2, -1)


@function("tile")
def tile(x: Any, multiples: Any) -> Value:
    return ops.tile(tensor(x), sizes(multiples))


@function("split", ignore=["num"])
def split(x: Value, num_or_size_splits: Any, axis: int = 0) -> list[Value]:
    if isinstance(num_or_size_splits, int):
        return ops.split(x, num_or_size_splits, axis)
    parts = sizes(num_or_size_splits)
    # One part may be -1 for the rest, which the sum then counts as -1.
    rest = ops.length(x, axis) - sum(parts) - 1
    return ops.split(x, [rest if isinstance(part, int) and part == -1 else part for part in parts], axis)


@function("pad")
def pad(x: Value, paddings: Any, mode: str = "CONSTANT", constant_values: Any = None) -> Value:
    modes: dict[str, Any] = {"CONSTANT": "constant", "REFLECT": "reflect", "SYMMETRIC": "symmetric"}
    return shapes.pad(x, constant_values, pad_width=paddings, mode=modes[mode.upper()])


@function("slice")
def slice_(x: Value, begin: Any, size: Any) -> Value:
    return indexing.slice_(x, begin, size)


@function("strided_slice")
def strided_slice(
    x: Value,
    begin: Any,
    end: Any,
    strides: Ints = (),
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Value:
    key: list[Any] = []
    for i, (start, stop) in enumerate(zip(sizes(begin), sizes(end), strict=True)):
        first, last = None if begin_mask >> i & 1 else start, None if end_mask >> i & 1 else stop
        special = [(ellipsis_mask, ...), (new_axis_mask, None), (shrink_axis_mask, start)]
        span = slice(first, last, strides[i] if strides else None)
        key.append(next((entry for mask, entry in special if mask >> i & 1), span))
    return x[tuple(key)]


@function("gather", ignore=["validate_indices"])
def gather(x: Any, indices: Any, axis: int | None = None, batch_dims: int = 0) -> Value:
    indices = ops.not_negative(tensor(indices, INT64), "an index is {}, and must be at least 0")
    batch_dims += indices.rank * (batch_dims < 0)
    return ops.take(tensor(x), indices, batch_dims if axis is None else axis, batch_dims)


@function("nn.embedding_lookup")
def embedding_lookup(table: Any, ids: Any) -> Value:
    return gather(table, ids)


@function("gather_nd")
def gather_nd(x: Any, indices: Any, batch_dims: int = 0, bad_indices_policy: Literal[""] = "") -> Value:
    indices = ops.not_negative(tensor(indices, INT64), "an index is {}, and must be at least 0")
    return ops.gather_nd(tensor(x), indices, batch_dims)


@function("scatter_nd")
def scatter_nd(indices: Any, updates: Any, shape: Any, bad_indices_policy: Literal[""] = "") -> Value:
    return indexing.scatter(indices, updates, shape)


rename_keywords("tf.boolean_mask", "tf.compat.v1.boolean_mask", mask="kept")


@function("boolean_mask")
def boolean_mask(x: Value, kept: Any, axis: int = 0) -> Value:
    return indexing.masked(x, tensor(kept, BOOL), axis)


@function("one_hot")
def one_hot(
    x: Value, depth: Any, on_value: Any = None, off_value: Any = None, axis: int = -1, *, node: LayerNode
) -> Value:
    dtype = _dtype(node, next((tensor(each).dtype for each in (on_value, off_value) if each is not None), FLOAT32))
    on, off = tensor(1 if on_value is None else on_value, dtype), tensor(0 if off_value is None else off_value, dtype)
    return ops.one_hot(ops.cast(x, INT64), size(depth), axis, on, off)


@function("sequence_mask")
def sequence_mask(lengths: Value, maxlen: Any = None, *, node: LayerNode) -> Value:
    lengths = ops.cast(lengths, INT64)
    steps = ops.maximum(ops.max(lengths), 0) if maxlen is None else tensor(maxlen, INT64)
    return ops.cast(ops.arange(0, steps) < lengths[..., None], _dtype(node, BOOL))


@function("fill")
def fill(dims: Any, value: Any) -> Value:
    return ops.full(sizes(dims), tensor(value))


@function("range")
def range_(start: Any, limit: Any = None, delta: Any = 1, *, release: Release, node: LayerNode) -> Value:
    bounds = promoted(release, *((0, start) if limit is None else (start, limit)), delta)
    return ops.arange(*(ops.cast(each, _dtype(node, each.dtype)) for each in bounds))


def _filled(number: int) -> Callable[..., Value]:
    def translate(given: Any, *, node: LayerNode) -> Value:
        if node.op.endswith("_like"):
            return ops.full_like(given, number, _dtype(node, given.dtype))
        return ops.full(sizes(given), number, _dtype(node, FLOAT32))

    return translate


def _index_of(find: Callable[..., Value]) -> Callable[..., Value]:
    def translate(x: Value, axis: int = 0, output_type: str = "int64") -> Value:
        return ops.cast(find(x, axis, nan_wins="never"), dtype_of(output_type))

    return translate


def _running(combine: Literal["add", "multiply"]) -> Callable[..., Value]:
    def translate(x: Value, axis: int = 0, exclusive: bool = False, reverse: bool = False) -> Value:
        return ops.accumulate(x, axis, combine, exclusive, reverse)

    return translate


function("zeros", "zeros_like", ignore=["optimize"])(_filled(0))
function("ones", "ones_like", ignore=["optimize"])(_filled(1))
function("math.argmax")(_index_of(ops.argmax))
function("math.argmin")(_index_of(ops.argmin))
function("math.cumsum")(_running("add"))
function("math.cumprod")(_running("multiply"))


@function("math.count_nonzero")
def count_nonzero(x: Value, axis: Ints | None = None, keepdims: bool = False, *, node: LayerNode) -> Value:
    return ops.cast(ops.sum(ops.cast(ops.cast(x, BOOL), INT64), axis, keepdims), _dtype(node, INT64))


@function("sort", "argsort", ignore=["stable"])
def sort(
    x: Value, axis: int = -1, direction: Literal["ASCENDING", "DESCENDING"] = "ASCENDING", *, node: LayerNode
) -> Value:
    values, indices = ops.top_k(x, ops.length(x, axis), axis, largest=direction == "DESCENDING")
    return ops.cast(indices, "int32") if node.op.endswith("argsort") else values


@function("norm")
def norm(x: Value, ord: Any = None, axis: Ints | None = None, keepdims: bool = False) -> Value:
    """Without an axis, the whole is one vector."""
    if axis is None:
        return ops.reshape(reductions.norm(shapes.ravel(x), ord), [1] * x.rank * keepdims)
    return reductions.norm(x, ord, axis, keepdims)


# Keras 2 seeds nothing that could be reproduced.
@function("random.normal")
def random_normal(shape: Any, mean: Any = 0.0, stddev: Any = 1.0, *, node: LayerNode) -> Value:
    dtype = _dtype(node, FLOAT32)
    return ops.random_normal(sizes(shape), dtype) * tensor(stddev, dtype) + tensor(mean, dtype)


@function("random.uniform")
def random_uniform(shape: Any, minval: Any = 0.0, maxval: Any = 1.0, *, node: LayerNode) -> Value:
    low, high = (tensor(each, _dtype(node, FLOAT32)) for each in (minval, maxval))
    return ops.random_uniform(sizes(shape), low.dtype) * (high - low) + low
