"""The operators of the ai.onnx.ml domain that prepare a model's features and name its classes."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from frontends.common.nodes import SourceNode
from frontends.onnx.ops.operands import scalar, stored
from frontends.onnx.ops.registry import translator
from frontends.onnx.tabular import Listed, numbers, numeric, one_list, texts
from frontends.onnx.tensors import StoredTensor
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.sets import lookup
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64, STRING, Array, Ints, is_float
from ngcore.support.errors import Error, ShapeError


def _column(what: str, tensor: StoredTensor | None, floats: Listed, integers: Listed, strings: Listed) -> Array:
    lists = [numbers(FLOAT32, **{what: floats}), numbers(INT64, **{what: integers}), texts(**{what: strings})]
    return one_list(what, *lists, *([ops.known(stored(tensor)).ravel()] if tensor else []))


@translator("ai.onnx.ml.LabelEncoder")
def label_indices(
    x: Value, *, classes_strings: Listed, default_int64: int = -1, default_string: str = "_Unused"
) -> Value:
    names = texts(classes_strings=classes_strings)
    return _either_way(x, names, np.arange(len(names)), default_int64, default_string)


@translator("ai.onnx.ml.LabelEncoder", since=2)
def label_encoder(
    x: Value,
    *,
    default_float: float = -0.0,
    default_int64: int = -1,
    default_string: str = "_Unused",
    default_tensor: StoredTensor | None = None,
    keys_floats: Listed = None,
    keys_int64s: Listed = None,
    keys_strings: Listed = None,
    keys_tensor: StoredTensor | None = None,
    values_floats: Listed = None,
    values_int64s: Listed = None,
    values_strings: Listed = None,
    values_tensor: StoredTensor | None = None,
    node: SourceNode,
) -> Value:
    keys = _column("keys", keys_tensor, keys_floats, keys_int64s, keys_strings)
    values = _column("values", values_tensor, values_floats, values_int64s, values_strings)
    if len(keys) != len(values):
        raise Error(f"it has {len(values)} values for {len(keys)} keys")
    if node.version < 4:  # NaN finds NaN only from then on
        keys, values = keys[keys == keys], values[keys == keys]
    literal = {"O": default_string, "f": default_float}.get(values.dtype.kind, default_int64)
    default = scalar(stored(default_tensor)) if default_tensor else ops.constant(literal, values.dtype)
    # Of equal keys, onnxruntime takes the first.
    return lookup(x, ops.constant(keys[::-1]), ops.constant(values[::-1]), default)


@translator("ai.onnx.ml.CategoryMapper")
def category_mapper(
    x: Value, *, cats_int64s: Listed, cats_strings: Listed, default_int64: int = -1, default_string: str = "_Unused"
) -> Value:
    names, codes = texts(cats_strings=cats_strings), numbers(INT64, cats_int64s=cats_int64s)
    return _either_way(x, names, codes, default_int64, default_string)


def _either_way(x: Value, names: Array, codes: Array, default_code: int, default_name: str) -> Value:
    if x.dtype == STRING:
        return lookup(x, ops.constant(names), ops.constant(codes), default_code)
    return lookup(x, ops.constant(codes), ops.constant(names), ops.constant(default_name, STRING))


@translator("ai.onnx.ml.OneHotEncoder")
def one_hot_encoder(x: Value, *, cats_int64s: Listed = None, cats_strings: Listed = None, zeros: bool = True) -> Value:
    categories = one_list("categories", numbers(INT64, cats_int64s=cats_int64s), texts(cats_strings=cats_strings))
    places = ops.constant(np.arange(len(categories)))
    found = lookup(x if x.dtype == STRING else ops.cast(x, INT64), ops.constant(categories), places, -1)
    encoded = ops.cast(ops.equal(found[..., None], places), FLOAT32)
    return encoded if zeros else ops.after(encoded, ops.check(found >= 0, "{} holds an unknown category", x))


@translator("ai.onnx.ml.Binarizer")
def binarizer(x: Value, *, threshold: float = 0.0) -> Value:
    wide = ops.cast(numeric(x), FLOAT64)
    return ops.after(ops.cast(wide > threshold, x.dtype), ops.check(~ops.is_nan(wide), "its input holds NaN"))


@translator("ai.onnx.ml.ArrayFeatureExtractor")
def array_feature_extractor(x: Value, indices: Value) -> Value:
    indices = ops.not_negative(ops.reshape(indices, [-1]), "index {} is negative")
    # A vector counts as one row.
    return ops.take(x[None] if x.rank == 1 else x, indices, -1)


def _by_feature(x: Value, count: int) -> Value:
    """With `count` features along its last axis, or as it is for a count of 1.

    Beyond rank 2, onnxruntime takes the count from axis 1, and still goes through the elements in their order.
    """
    if not x.rank:
        raise ShapeError("it takes features, not a scalar")
    if count == 1:
        return x
    x = ops.with_length(x, min(x.rank - 1, 1), count, "there are {} features, and it has values for {}")
    return x if x.rank <= 2 else ops.reshape(x, [-1, count])


def _shaped_as(x: Value, y: Value) -> Value:
    return y if y.rank == x.rank else ops.reshape(y, ops.lengths(x))


@translator("ai.onnx.ml.Scaler")
def scaler(x: Value, *, offset: Listed, scale: Listed) -> Value:
    dtype = FLOAT64 if x.dtype == FLOAT64 else FLOAT32
    offsets, scales = numbers(dtype, offset=offset), numbers(dtype, scale=scale)
    if len(offsets) != len(scales) or not scales.size:
        raise Error(f"it has {len(offsets)} offsets and {len(scales)} scales")
    features = ops.cast(_by_feature(numeric(x), len(scales)), dtype)
    return _shaped_as(x, ops.cast((features - ops.constant(offsets)) * ops.constant(scales), FLOAT32))


@translator("ai.onnx.ml.Imputer")
def imputer(
    x: Value,
    *,
    imputed_value_floats: Listed = None,
    imputed_value_int64s: Listed = None,
    replaced_value_float: float = 0.0,
    replaced_value_int64: int = 0,
) -> Value:
    given, missing = (
        (imputed_value_floats, replaced_value_float)
        if is_float(numeric(x).dtype)
        else (imputed_value_int64s, replaced_value_int64)
    )
    values = numbers(x.dtype if is_float(x.dtype) else INT64, imputed_value=given)
    if not values.size:
        raise Error(f"it has no values to impute to {x.dtype}")
    if x.rank and len(values) > 1 and len(values) != ops.known_length(x, min(x.rank - 1, 1)):
        values = values[:1]  # as onnxruntime does
    features = _by_feature(x, len(values))
    is_missing = ops.is_nan(features) if math.isnan(missing) else ops.equal(features, missing)
    return _shaped_as(x, ops.where(is_missing, ops.constant(values, x.dtype), features))


@translator("ai.onnx.ml.Normalizer")
def normalizer(x: Value, *, norm: Literal["MAX", "L1", "L2"] = "MAX") -> Value:
    if x.rank not in (1, 2):
        raise ShapeError(f"it takes a row of features or a matrix of them, not {x.type}")
    x = ops.cast(numeric(x), FLOAT32)
    if norm == "MAX":  # NaN is passed over
        lowest = float(np.finfo(FLOAT32).min)
        size = ops.max(ops.where(x > lowest, x, lowest), -1, keepdims=True)
    else:
        size = ops.sum(ops.absolute(x) if norm == "L1" else x * x, -1, keepdims=True)
    return x / ops.where(ops.equal(size, 0), 1, ops.sqrt(size) if norm == "L2" else size)


@translator("ai.onnx.ml.FeatureVectorizer")
def feature_vectorizer(*inputs: Value, inputdimensions: Ints) -> Value:
    """Each input's rows are cut, or filled with zeros, to its stated width."""
    if not inputs or len(inputs) != len(inputdimensions) or min(inputdimensions) < 0 or not all(x.rank for x in inputs):
        raise Error(f"it has {len(inputs)} inputs, which do not fit the widths {list(inputdimensions)}")
    parts = []
    for x, width in zip(inputs, inputdimensions, strict=True):
        rows = ops.cast(ops.as_matrix(numeric(x), min(x.rank - 1, 1)), FLOAT32)
        parts.append(rows if rows.shape[1] == width else ops.pad(rows, [0, 0], [0, width])[:, :width])
    return ops.concatenate(parts, 1)
