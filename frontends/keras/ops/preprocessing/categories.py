"""Putting values into bins, and encoding the bins."""

from __future__ import annotations

from functools import reduce
from typing import Any, Literal, TypeAlias

import numpy as np

from frontends.common.translators import Floats
from frontends.keras.config.layers import Layer
from frontends.keras.ops.operands import tensor
from frontends.keras.ops.registry import Weight, translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import text
from ngcore.ops.ragged import count_in_rows
from ngcore.ops.searching import buckets
from ngcore.support.dtypes import FLOAT32, INT64, STRING, Array, is_float
from ngcore.support.errors import Error, ShapeError
from ngcore.support.limits import require_parts

Mode: TypeAlias = Literal["int", "one_hot", "multi_hot", "binary", "count", "tf_idf", "tf-idf"]
# A sparse result has the same values, and is held dense.
SPARSE = ["sparse"]
# What TensorFlow's hashed crosses start from.
_CROSS_KEY = 0xDECAFCAFFE


def counted(rows: Value, bins: Value, shape: list[ops.Size], mode: Mode, weights: Value | None = None) -> Value:
    """In float32, for vectors that give each element's row and bin."""
    counts = count_in_rows(rows, bins, ops.full_like(bins, 1, FLOAT32) if weights is None else weights, shape)
    return ops.minimum(counts, 1) if mode in ("multi_hot", "binary") else counts


def encode(bins: Value, mode: Mode, depth: int, layer: Layer, weights: Value | None = None) -> Value:
    """In float32. A last axis of length 1 is replaced by "one_hot", and any last axis by the other modes."""
    bins = ops.cast(bins if bins.rank else bins[None], INT64)
    is_new = layer.release.major >= 3
    if mode == "one_hot":
        is_column = bins.shape[-1] == 1 and (bins.rank > 1 or not is_new)
        return ops.one_hot(bins[..., 0] if is_column else bins, depth)
    if bins.rank > 2 and not is_new:
        raise ShapeError(f"the mode {mode!r} takes a vector or a matrix, not {list(bins.axes)}")
    if bins.rank > 2:
        hot = ops.one_hot(bins, depth) * (1 if weights is None else weights[..., None])
        return ops.max(hot, 1) if mode == "multi_hot" else ops.sum(hot, 1)
    matrix = bins if bins.rank == 2 else bins[None]
    rows = ops.broadcast_to(ops.indices_along(matrix, 0), ops.lengths(matrix))
    rows, flat = ops.reshape(rows, [-1]), ops.reshape(matrix, [-1])
    shares = None if weights is None else ops.reshape(ops.cast(weights, FLOAT32), [-1])
    counts = counted(rows, flat, [ops.length(matrix, 0), depth], mode, shares)
    return counts if bins.rank == 2 else counts[0]


def _encoded(bins: Value, mode: Mode, depth: int, layer: Layer) -> Value:
    """The dtype of a layer that writes integers is theirs, if it is not a float's."""
    dtype = layer.compute_dtype
    if mode == "int":
        return ops.cast(bins, INT64 if is_float(dtype) else dtype)
    return ops.cast(encode(bins, mode, depth, layer), dtype)


@translator("CategoryEncoding", autocast=False, ignore=SPARSE)
def category_encoding(
    x: Value,
    count_weights: Value | None = None,
    *,
    num_tokens: int | None = None,
    max_tokens: int | None = None,
    output_mode: Mode = "multi_hot",
    layer: Layer,
) -> Value:
    if (depth := num_tokens or max_tokens) is None:
        raise Error("it does not say how many categories there are")
    x = ops.cast(x, INT64)
    if layer.release.major < 3:
        x = ops.within(x, depth - 1, f"{{}} of the values are not among the {depth} categories")
    return ops.cast(encode(x, output_mode, depth, layer, count_weights), layer.compute_dtype)


def _summary(layer: Layer) -> list[Weight]:
    is_adapted = layer.release.major < 3 and layer.config.get("bin_boundaries", layer.config.get("bins")) is None
    return [Weight("summary", trainable=False)] * is_adapted


def _quantiles(summary: Array, count: int) -> Array:
    """Keras 2 keeps a sketch of the data, as values and their weights, and takes the boundaries from it on loading."""
    require_parts(count)
    values, weights = summary
    if len(values) * (1 / count) >= 1:
        with np.errstate(all="ignore"):
            totals = weights.cumsum()
        if not 0 < totals[-1] < np.inf:
            raise Error("its summary of the data has no finite, positive weight")
        values = np.interp(1 / count + np.arange(0.0, 1.0, 1 / count), totals / totals[-1], values)
    return np.asarray(values[:-1], FLOAT32)


@translator("Discretization", weights=_summary, autocast=False, ignore=["epsilon", *SPARSE])
def discretization(
    x: Value,
    *,
    bin_boundaries: Floats | None = None,
    bins: Floats | None = None,
    summary: Array | None = None,
    num_bins: int = 0,
    output_mode: Mode = "int",
    layer: Layer,
) -> Value:
    stated = bins if bin_boundaries is None else bin_boundaries
    if stated is None and summary is None:
        raise Error("it was saved before it was adapted, and has no boundaries")
    edges = np.array(stated, FLOAT32) if summary is None else _quantiles(summary, num_bins)
    found = buckets(ops.cast(x, FLOAT32), edges, after_equals=True)
    if output_mode == "int" and layer.release.major >= 3 and is_float(layer.compute_dtype):
        return ops.cast(found, "int32")
    return _encoded(found, output_mode, len(edges) + 1, layer)


def hash_bins(x: Value, count: int, salt: Any = None) -> Value:
    """Numbers are hashed as the text of their whole part."""
    x = x if x.dtype == STRING else text.format_numbers(ops.cast(x, INT64))
    key = (salt, salt) if isinstance(salt, int) else salt
    return text.bucket(text.fingerprint(x) if key is None else text.sip_hash(x, tuple(key)), count)


@translator("Hashing", autocast=False, ignore=SPARSE)
def hashing(
    x: Value,
    *,
    num_bins: int,
    mask_value: Any = None,
    salt: Any = None,
    output_mode: Mode = "int",
    layer: Layer,
) -> Value:
    if output_mode == "one_hot" and layer.release.major >= 3 and x.shape[-1:] == (1,):
        x = x[..., 0]
    if mask_value is None or num_bins == 1:
        return _encoded(hash_bins(x, num_bins, salt), output_mode, num_bins, layer)
    bins = ops.where(x == tensor(mask_value, x.dtype), 0, hash_bins(x, num_bins - 1, salt) + 1)
    return _encoded(bins, output_mode, num_bins, layer)


@translator("HashedCrossing", autocast=False, ignore=SPARSE)
def hashed_crossing(features: Any, *, num_bins: int, output_mode: Mode = "int", layer: Layer) -> Value:
    hashes = [
        text.fingerprint(each) if each.dtype == STRING else ops.cast(ops.cast(each, INT64), "uint64")
        for each in ops.of_one_shape(features)
    ]
    crossed = reduce(text.combine_hashes, hashes, ops.constant(_CROSS_KEY, "uint64"))
    return _encoded(text.bucket(crossed, num_bins), output_mode, num_bins, layer)
