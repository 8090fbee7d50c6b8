"""The operators of the ai.onnx.ml domain that prepare a network's features and name its classes."""

from __future__ import annotations

from frontends.common.translators import Floats
from frontends.onnx.ops.operands import scalar, stored
from frontends.onnx.ops.registry import translator
from frontends.onnx.tensors import StoredTensor
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.sets import lookup
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64, STRING, Ints
from ngcore.support.errors import Error


def _column(what: str, tensor: StoredTensor | None, floats: Floats, integers: Ints, strings: tuple[str, ...]) -> Value:
    lists = ((floats, FLOAT32), (integers, INT64), (strings, STRING))
    given = [ops.constant(items, dtype) for items, dtype in lists if items] + ([stored(tensor)] if tensor else [])
    if len(given) != 1:
        raise Error(f"it must have one list of {what}, and has {len(given)}")
    return given[0]


@translator("ai.onnx.ml.LabelEncoder", since=2)
def label_encoder(
    x: Value,
    *,
    default_float: float = -0.0,
    default_int64: int = -1,
    default_string: str = "_Unused",
    default_tensor: StoredTensor | None = None,
    keys_floats: Floats = (),
    keys_int64s: Ints = (),
    keys_strings: tuple[str, ...] = (),
    keys_tensor: StoredTensor | None = None,
    values_floats: Floats = (),
    values_int64s: Ints = (),
    values_strings: tuple[str, ...] = (),
    values_tensor: StoredTensor | None = None,
) -> Value:
    keys = _column("keys", keys_tensor, keys_floats, keys_int64s, keys_strings)
    values = _column("values", values_tensor, values_floats, values_int64s, values_strings)
    literal = {"O": default_string, "f": default_float}.get(values.dtype.kind, default_int64)
    default = scalar(stored(default_tensor)) if default_tensor else ops.constant(literal, values.dtype)
    return lookup(x, keys, values, default)


@translator("ai.onnx.ml.CategoryMapper")
def category_mapper(
    x: Value,
    *,
    cats_int64s: Ints,
    cats_strings: tuple[str, ...],
    default_int64: int = -1,
    default_string: str = "_Unused",
) -> Value:
    numbers, names = ops.constant(cats_int64s, INT64), ops.constant(cats_strings, STRING)
    if x.dtype == STRING:
        return lookup(x, names, numbers, default_int64)
    return lookup(x, numbers, names, ops.constant(default_string, STRING))


@translator("ai.onnx.ml.Binarizer")
def binarizer(x: Value, *, threshold: float = 0.0) -> Value:
    return ops.cast(ops.cast(x, FLOAT64) > threshold, x.dtype)


@translator("ai.onnx.ml.ArrayFeatureExtractor")
def array_feature_extractor(x: Value, indices: Value) -> Value:
    indices = ops.not_negative(ops.reshape(indices, [-1]), "index {} is negative")
    # A vector counts as one row.
    return ops.take(x[None] if x.rank == 1 else x, indices, -1)
