"""Attention with a padding mask. Inside, queries, keys and values are [batch, heads, steps, width]."""

from __future__ import annotations

from typing import Literal

from frontends.onnx.ops.microsoft.quantized import matmul_integer_to_float
from frontends.onnx.ops.operands import unstretched
from frontends.onnx.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import INT64, Ints, limits
from ngcore.support.errors import ShapeError, Unsupported

_MASKED = -10000.0


def split_heads(x: Value, heads: int) -> Value:
    if x.rank != 3:
        raise ShapeError(f"it takes [batch, steps, heads * width], not {list(x.axes)}")
    return ops.swapaxes(ops.split_axis(x, 2, [heads, -1]), 1, 2)


def merge_heads(x: Value) -> Value:
    return ops.merge_axes(ops.swapaxes(x, 1, 2), 2, 4)


def scaled_scores(q: Value, k: Value, scale: float) -> Value:
    k = ops.with_length(k, 0, ops.length(q, 0), "its keys have a batch of {}, and its queries of {}")
    return ops.matmul(q, ops.swapaxes(k, -2, -1)) * (scale or ops.known_length(q, -1) ** -0.5)


def _visible(mask: Value, batch: ops.Size, keys: ops.Size) -> Value:
    """[batch, 1, queries or 1, keys], from flags, from each sequence's end, or from the ends and then the starts."""
    if mask.rank == 1:
        mask = ops.not_negative(mask, "a sequence's length is {}, and must be at least 0")
        bounds, steps = ops.cast(ops.reshape(mask, [-1, batch, 1, 1, 1]), INT64), ops.arange(0, keys)
        rows = ops.cast(ops.length(bounds, 0), INT64)
        bounds = ops.after(bounds, ops.check(rows <= 2, "its mask has {} numbers for each sequence, not 1 or 2", rows))
        return (steps < bounds[0]) & (steps >= ops.sum(bounds[1:], 0))
    if mask.rank not in (2, 3):
        raise Unsupported(f"a mask of rank {mask.rank} is not supported")
    for axis, size in ((0, batch), (-1, keys)):
        mask = ops.with_length(mask, axis, size, "its mask has length {} where {} is expected")
    return (mask[:, None, None] if mask.rank == 2 else mask[:, None]) > 0


def _attend(
    q: Value, k: Value, v: Value, mask: Value | None, bias: Value | None, causal: bool, scale: float, masked: float
) -> tuple[Value, Value]:
    """The result, and the scores. The last of the keys are those of the queries' own steps."""
    scores, (batch, _, queries, _), keys = scaled_scores(q, k, scale), ops.lengths(q), ops.length(k, 2)
    v = ops.with_length(v, 0, batch, "its values have a batch of {}, and its queries of {}")
    offsets = None if mask is None else ops.cast(ops.where(_visible(mask, batch, keys), 0.0, masked), q.dtype)
    if causal:
        seen = ops.arange(0, keys) <= ops.arange(keys - queries, keys)[:, None]
        offsets = ops.where(seen, ops.constant(0, q.dtype) if offsets is None else offsets, limits(q.dtype).min)
    if bias is not None:
        offsets = bias if offsets is None else offsets + bias
    if offsets is not None:
        scores = unstretched(scores + offsets, scores, "its mask or bias")
    return merge_heads(ops.matmul(ops.softmax(scores, -1), v)), scores


def _self_attention(
    projected: Value,
    widths: Ints,
    mask: Value | None,
    past: Value | None,
    bias: Value | None,
    heads: int,
    causal: bool,
    scale: float,
    masked: float,
) -> list[Value]:
    q, k, v = (split_heads(x, heads) for x in ops.split(projected, list(widths) or 3, -1))
    if past is not None:
        past = ops.with_length(past, 0, 2, "its past has {} parts, and keys and values make {}")
        k, v = ops.concatenate([past[0], k], 2), ops.concatenate([past[1], v], 2)
    y = _attend(q, k, v, mask, bias, causal, scale, masked)[0]
    return [y] if len(set(widths)) > 1 else [y, ops.stack([k, v])]


@translator("com.microsoft.Attention")
def attention(
    x: Value,
    weights: Value,
    bias: Value | None = None,
    mask: Value | None = None,
    past: Value | None = None,
    attention_bias: Value | None = None,
    *,
    num_heads: int,
    do_rotary: Literal[0] = 0,
    mask_filter_value: float = _MASKED,
    past_present_share_buffer: Literal[0] = 0,
    qkv_hidden_sizes: Ints = (),
    scale: float = 0.0,
    unidirectional: bool = False,
) -> list[Value]:
    projected = ops.scale_and_shift(ops.matmul(x, weights), None, bias, -1)
    settings = num_heads, unidirectional, scale, mask_filter_value
    return _self_attention(projected, qkv_hidden_sizes, mask, past, attention_bias, *settings)


@translator("com.microsoft.QAttention")
def quantized_attention(
    x: Value,
    weights: Value,
    bias: Value,
    x_scale: Value,
    weight_scale: Value,
    mask: Value | None = None,
    x_zero_point: Value | None = None,
    weight_zero_point: Value | None = None,
    past: Value | None = None,
    *,
    num_heads: int,
    do_rotary: Literal[0] = 0,
    mask_filter_value: float = _MASKED,
    past_present_share_buffer: Literal[0] = 0,
    scale: float = 0.0,
    unidirectional: bool = False,
) -> list[Value]:
    projected = matmul_integer_to_float(x, weights, x_scale, weight_scale, x_zero_point, weight_zero_point, bias)
    return _self_attention(projected, (), mask, past, None, num_heads, unidirectional, scale, mask_filter_value)


@translator("com.microsoft.MultiHeadAttention")
def multi_head_attention(
    q: Value,
    k: Value | None = None,
    v: Value | None = None,
    bias: Value | None = None,
    mask: Value | None = None,
    attention_bias: Value | None = None,
    past_key: Value | None = None,
    past_value: Value | None = None,
    *,
    num_heads: int,
    mask_filter_value: float = _MASKED,
    scale: float = 0.0,
    unidirectional: bool = False,
) -> list[Value]:
    if k is None:  # [batch, steps, heads, 3, width]
        q, k, v = (ops.merge_axes(q[:, :, :, part], 2, 4) for part in range(3))
    elif v is None:
        k, v = (ops.merge_axes(k[:, :, :, part], 2, 4) for part in range(2))
    width = ops.length(q, -1)
    biases = [None] * 3 if bias is None else ops.split(bias, [width, width, ops.length(bias, 0) - 2 * width])
    # Keys and values that come with their heads apart are a cache, which has had its bias.
    q, k, v = (
        x if x.rank == 4 else split_heads(ops.scale_and_shift(x, None, own, -1), num_heads)
        for x, own in zip((q, k, v), biases, strict=True)
    )
    if mask is not None and mask.rank == 1:
        mask = ops.with_length(mask, 0, ops.length(q, 0), "it has {} lengths for {} sequences")
    if unidirectional:
        q = ops.with_length(q, 2, ops.length(k, 2), "causal attention has {} queries and {} new keys")
    if past_key is not None and past_value is not None:
        k, v = ops.concatenate([past_key, k], 2), ops.concatenate([past_value, v], 2)
    y, scores = _attend(q, k, v, mask, attention_bias, unidirectional, scale, mask_filter_value)
    return [y, k, v, scores]
