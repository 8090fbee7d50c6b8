"""Attention with several heads, and projections before and after it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

from frontends.keras.config.layers import Layer
from frontends.keras.config.releases import Release
from frontends.keras.ops import noise
from frontends.keras.ops.activations import softmax
from frontends.keras.ops.calls import Call, Tensor, tensors_in
from frontends.keras.ops.registry import Weight, expansion, require_shapes, translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import BOOL, Ints
from ngcore.support.errors import ShapeError

# From this release on, the masks of the query, the value and the key count.
_READS_MASKS = (2, 10)
# From this one, Keras calls its `dot_product_attention` where it can.
_FUSES = (3, 7)
_OF_PROJECTION = [("kernel", None), ("bias", "use_bias")]
# The weights say the same as these entries.
_SHAPES = """use_bias use_gate num_heads key_dim value_dim head_dim num_query_heads num_key_value_heads output_shape
query_shape key_shape value_shape flash_attention"""


def _weights(layer: Layer) -> list[Weight]:
    parts = ["query", "key", *["gate"] * bool(layer.config.get("use_gate")), "value", "output"]
    return [Weight(f"{part}_dense/{name}", when) for part in parts for name, when in _OF_PROJECTION]


def _query_mask(call: Call) -> Tensor | None:
    query = call.arguments[0] if call.arguments else call.keywords.get("query")
    return query.mask if isinstance(query, Tensor) and call.layer.release.version >= _READS_MASKS else None


def _project(x: Value, weights: Mapping[str, Value], part: str, bound: int = 1) -> Value:
    """The last `bound` axes of `x` meet the first of the kernel."""
    kernel, bias = weights[f"{part}_dense/kernel"], weights.get(f"{part}_dense/bias")
    require_shapes({f"{part} bias": bias}, **{f"{part} bias": ops.lengths(kernel)[bound:]})
    rows = ops.merge_axes(ops.cast(x, kernel.dtype), x.rank - bound, x.rank)
    y = ops.matmul(rows, ops.as_matrix(kernel, bound))
    y = y if bias is None else y + ops.reshape(bias, [-1])
    return ops.split_axis(y, -1, ops.lengths(kernel)[bound:])


def distances(queries: ops.Size, keys: ops.Size) -> Value:
    """[1, queries, keys]: how far each key lies behind each query."""
    return (ops.arange(0, ops.cast(queries, "int64"))[:, None] - ops.arange(0, ops.cast(keys, "int64")))[None]


def all_of(masks: Sequence[Value | None]) -> Value | None:
    present = [ops.cast(mask, BOOL) for mask in masks if mask is not None]
    return reduce(ops.bitwise_and, present) if present else None


def plain_softmax(scores: Value, mask: Value | None) -> Value:
    """That of `keras.ops.dot_product_attention`, which gives equal shares in a row that is masked throughout."""
    wide = ops.widened(scores)
    return ops.cast(ops.softmax(wide if mask is None else ops.where(mask, wide, -1e30)), scores.dtype)


def _attended_axes(stated: Ints | None, rank: int) -> list[int]:
    """Of a projected tensor, whose last two axes are the heads and their features."""
    axes = list(range(1, rank - 2)) if stated is None else [axis + (rank - 1) * (axis < 0) for axis in stated]
    if not axes or len(set(axes)) < len(axes) or not all(0 <= axis < rank - 1 for axis in axes):
        raise ShapeError(f"an input of rank {rank - 1} cannot attend along the axes {axes}")
    return axes


@translator(
    "MultiHeadAttention",
    "GroupedQueryAttention",
    "GroupQueryAttention",
    weights=_weights,
    mask=_query_mask,
    ignore=_SHAPES.split(),
)
def multi_head_attention(
    query: Value,
    value: Value,
    key: Value | None = None,
    query_mask: Value | None = None,
    value_mask: Value | None = None,
    key_mask: Value | None = None,
    attention_mask: Value | None = None,
    return_attention_scores: bool = False,
    *,
    use_causal_mask: bool = False,
    attention_axes: Ints | None = None,
    sliding_window: int | None = None,
    dropout: float = 0.0,
    softmax_robust_masking: bool = False,
    training: bool = False,
    weights: Mapping[str, Value],
    release: Release,
) -> list[Value]:
    masks = [attention_mask]
    if release.version >= _READS_MASKS:
        own = [(query_mask, -1), (value_mask, -2), (key_mask, -2)]
        masks += [ops.expand_dims(mask, axis) for mask, axis in own if mask is not None]
    if use_causal_mask or sliding_window is not None:
        behind = distances(ops.length(query, 1), ops.length(value, 1))
        masks += [behind >= 0 if use_causal_mask else None, abs(behind) < sliding_window if sliding_window else None]

    q, k = _project(query, weights, "query"), _project(value if key is None else key, weights, "key")
    k, v = (for_each_head(each, ops.known_length(q, -2)) for each in (k, _project(value, weights, "value")))
    axes = _attended_axes(attention_axes, q.rank)
    of_query = list(range(q.rank))
    of_key = [axis + q.rank * (axis in axes) for axis in of_query]
    of_scores = [axis for axis in of_query[:-1] if axis not in axes] + axes + [axis + q.rank for axis in axes]
    scores = ops.contract([(q * (1 / math.sqrt(ops.known_length(q, -1))), of_query), (k, of_key)], of_scores)

    mask = all_of(masks)
    while mask is not None and mask.rank < scores.rank:
        mask = ops.expand_dims(mask, max(mask.rank - 2 * len(axes), 0))
    if release.version >= _FUSES and q.rank == 4 and not dropout and not return_attention_scores:
        shares = plain_softmax(scores, mask)
    else:
        over = tuple(range(-len(axes), 0))
        shares = softmax(scores, mask, axis=over, robust_masking=softmax_robust_masking, release=release)
    mixed = ops.contract([(noise.dropout(shares, rate=dropout, training=training), of_scores), (v, of_key)], of_query)
    if "gate_dense/kernel" in weights:
        mixed = mixed * ops.sigmoid(_project(query, weights, "gate"))
    return [_project(mixed, weights, "output", 2), *[shares] * return_attention_scores]


@expansion("MultiHeadAttention")
def with_masks_used_up(call: Call) -> list[Tensor]:
    """From Keras 3.8 on it goes by the mask that is on the query, and then takes the masks off all its inputs.

    So a residual sum of the query and the result has none, unless the file passes one on as an argument.
    """
    mask, uses_up = _query_mask(call), call.layer.release.version >= (3, 8)
    keywords = {name: given for name, given in call.keywords.items() if name != "query_mask" or not uses_up}
    first, *rest = call.builder.node(replace(call, keywords=keywords), "MultiHeadAttention")
    for tensor in tensors_in([call.arguments[:3], *map(keywords.get, ("query", "value", "key"))]) if uses_up else ():
        object.__setattr__(tensor, "mask", None)
    return [replace(first, mask=mask), *rest]


def for_each_head(x: Value, heads: int) -> Value:
    """Consecutive query heads share a key and a value."""
    own = ops.known_length(x, -2)
    if not own or heads % own:
        raise ShapeError(f"{heads} query heads cannot share {own} heads of keys and values")
    return x if own == heads else ops.take(x, ops.arange(0, heads) // (heads // own), -2)
