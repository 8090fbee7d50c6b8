"""Luong's and Bahdanau's attention, which take a list of the query, the value and perhaps a key."""

from __future__ import annotations

from typing import Any, Literal

from frontends.keras.config.layers import Layer
from frontends.keras.config.releases import Release
from frontends.keras.ops import noise
from frontends.keras.ops.attention.heads import all_of, distances
from frontends.keras.ops.calls import Call, Tensor
from frontends.keras.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import BOOL
from ngcore.support.errors import Error


def _weights(layer: Layer) -> list[str]:
    has_scale = bool(layer.config.get("use_scale", layer.class_name == "AdditiveAttention"))
    return ["scale"] * has_scale + ["concat_score_weight"] * (layer.config.get("score_mode") == "concat")


def _query_mask(call: Call) -> Tensor | None:
    mask = call.mask[0] if isinstance(call.mask, list | tuple) else None
    return mask if isinstance(mask, Tensor) else None


def _scores(query: Value, key: Value, mode: str, scale: Value | None, weight: Value | None) -> Value:
    def scaled(x: Value, by: Value | None = scale) -> Value:
        return x if by is None else x * by

    if mode == "dot":
        return scaled(ops.matmul(query, ops.swapaxes(key, -2, -1)))
    pairs = query[..., None, :] + key[..., None, :, :]
    if mode == "additive":
        return ops.sum(scaled(ops.tanh(pairs)), -1)
    return scaled(ops.sum(ops.tanh(scaled(pairs)), -1), weight)


def _shares(scores: Value, mask: Value | None, release: Release) -> Value:
    if mask is None:
        return ops.softmax(scores)
    large = 65504.0 if scores.dtype == "float16" else 1e9
    if release.version >= (3, 16):
        return ops.where(mask, ops.softmax(ops.where(mask, scores, -large)), 0)
    return ops.softmax(ops.where(mask, scores, scores - large))


@translator("Attention", "AdditiveAttention", weights=_weights, mask=_query_mask, ignore=["use_scale"])
def attention(
    inputs: Any,
    *,
    mask: Any = (None, None),
    scale: Value | None = None,
    concat_score_weight: Value | None = None,
    score_mode: Literal["dot", "concat"] = "dot",
    causal: bool = False,
    use_causal_mask: bool = False,
    return_attention_scores: bool = False,
    dropout: float = 0.0,
    training: bool = False,
    layer: Layer,
    release: Release,
) -> list[Value]:
    if not isinstance(inputs, list | tuple) or len(inputs) not in (2, 3):
        raise Error("it takes a list of a query, a value and perhaps a key")
    query, value, key = inputs[0], inputs[1], inputs[-1]
    mode = "additive" if layer.class_name == "AdditiveAttention" else score_mode
    scores = _scores(query, key, mode, scale, concat_score_weight)
    query_mask, value_mask = mask[:2]
    is_causal = causal or use_causal_mask
    # For a while Keras 3 left the value's mask without an axis for the queries, and so lined the batch up with them.
    is_aligned = is_causal or release.major < 3 or (release.version >= (3, 12) and query.rank == 3)
    if value_mask is not None and is_aligned:
        value_mask = ops.expand_dims(value_mask, -2)
    earlier = distances(ops.length(scores, -2), ops.length(scores, -1)) >= 0 if is_causal else None
    shares = _shares(scores, all_of([value_mask, earlier]), release)
    shares = noise.dropout(shares, rate=dropout, training=training)
    mixed = ops.matmul(shares, value)
    mixed = mixed if query_mask is None else ops.where(ops.cast(query_mask, BOOL)[..., None], mixed, 0)
    return [mixed, *[shares] * return_attention_scores]
