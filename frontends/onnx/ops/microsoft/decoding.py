"""Rotary positions, and attention over a cache of which each sequence fills its own part."""

from __future__ import annotations

from typing import Literal

from frontends.onnx.ops.microsoft.attention import merge_heads, scaled_scores, split_heads
from frontends.onnx.ops.normalization import rms_normalization
from frontends.onnx.ops.operands import scalar, size_in, stated
from frontends.onnx.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import INT64
from ngcore.support.errors import Error, ShapeError


def _rotated(x: Value, positions: Value, cos: Value, sin: Value, interleaved: bool) -> Value:
    """x[batch, heads, steps, width] at positions[batch, steps]. The tables have a column for each pair that turns."""
    positions = ops.not_negative(positions, "a position is {}, and must be at least 0")
    cos, sin = (ops.take(table, positions)[:, None] for table in ops.of_one_shape([cos, sin], "its tables"))
    pairs, side = ops.known_length(cos, -1), 4 if interleaved else 3
    halves = ops.split_axis(x[..., : 2 * pairs], 3, [pairs, 2] if interleaved else [2, pairs])
    a, b = (ops.squeeze(half, side) for half in ops.split(halves, 2, side))
    turned = ops.merge_axes(ops.stack([a * cos - b * sin, b * cos + a * sin], side), 3, 5)
    return turned if x.shape[-1] == 2 * pairs else ops.concatenate([turned, x[..., 2 * pairs :]], -1)


@translator("com.microsoft.RotaryEmbedding")
def rotary_embedding(
    x: Value,
    positions: Value,
    cos: Value,
    sin: Value,
    *,
    interleaved: bool = False,
    is_packed_batching: Literal[0] = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,  # onnxruntime reads it and does not apply it
) -> Value:
    cos, sin = ops.of_one_shape([cos, sin], "its tables")
    if rotary_embedding_dim:
        cos, sin = cos[:, : rotary_embedding_dim // 2], sin[:, : rotary_embedding_dim // 2]
    width = 2 * ops.known_length(cos, -1)
    heads = (
        x if x.rank == 4 else split_heads(x, num_heads if rotary_embedding_dim else ops.known_length(x, -1) // width)
    )
    if not rotary_embedding_dim:
        heads = ops.with_length(heads, 3, width, "its heads are {} wide, and its tables turn {}")
    batch, _, steps, _ = ops.lengths(heads)
    if positions.rank < 2:  # that of the first step
        positions = (scalar(positions) + ops.arange(0, steps))[None]
    else:
        for axis, size in enumerate((batch, steps)):
            positions = ops.with_length(positions, axis, size, "it has {} positions on an axis of length {}")
    y = _rotated(heads, positions, cos, sin, interleaved)
    return y if x.rank == 4 else merge_heads(y)


def _appended(past: Value | None, new: Value, starts: Value, capacity: ops.Size) -> Value:
    """The cache, with `new` behind the first starts[batch] steps of `past`, and zeros behind that."""
    stored: ops.Size = 0 if past is None else ops.length(past, 2)
    steps, starts = ops.arange(0, capacity), starts[:, None]
    rows = ops.pad(new if past is None else ops.concatenate([past, new], 2), [0], [1], axes=[2])
    places = ops.minimum(ops.where(steps < starts, steps, steps - starts + stored), stored + ops.length(new, 2))
    return ops.swapaxes(ops.gather_nd(ops.swapaxes(rows, 1, 2), places[..., None], 1), 1, 2)


def _softmax_with_sink(scores: Value, sink: Value) -> Value:
    """The sink takes its share of the weight, and has no value."""
    column = ops.broadcast_to(sink, [*ops.lengths(scores)[:-1], 1])
    return ops.softmax(ops.concatenate([scores, column], -1), -1)[..., :-1]


@translator("com.microsoft.GroupQueryAttention")
def group_query_attention(
    q: Value,
    k: Value | None = None,
    v: Value | None = None,
    past_key: Value | None = None,
    past_value: Value | None = None,
    last_steps: Value | None = None,
    total_length: Value | None = None,
    cos: Value | None = None,
    sin: Value | None = None,
    positions: Value | None = None,
    attention_bias: Value | None = None,
    head_sink: Value | None = None,
    k_scale: Value | None = None,
    v_scale: Value | None = None,
    q_norm_weight: Value | None = None,
    k_norm_weight: Value | None = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    causal: bool = True,
    do_rotary: bool = False,
    k_norm_epsilon: float | None = None,
    k_quant_type: Literal["NONE"] = "NONE",
    local_window_size: int = -1,
    q_norm_epsilon: float | None = None,
    qk_norm_epsilon: float = 1e-6,
    qk_output: Literal[0] = 0,
    rotary_interleaved: bool = False,
    scale: float = 0.0,
    sliding_window_cache: Literal[0] = 0,
    smooth_softmax: int = 0,
    softcap: float = 0.0,
    v_quant_type: Literal["NONE"] = "NONE",
) -> list[Value]:
    if last_steps is None or total_length is None:
        raise Error("its sequences' lengths are missing")
    if num_heads % kv_num_heads:
        raise ShapeError(f"{num_heads} heads cannot share {kv_num_heads} heads of keys and values")
    if k is None or v is None or stated(k) is None:
        q, k, v = ops.split(split_heads(q, num_heads + 2 * kv_num_heads), [num_heads, kv_num_heads, kv_num_heads], 1)
    else:
        q, k, v = split_heads(q, num_heads), split_heads(k, kv_num_heads), split_heads(v, kv_num_heads)
    if q_norm_weight is not None and k_norm_weight is not None:
        q = rms_normalization(q, q_norm_weight, epsilon=q_norm_epsilon or qk_norm_epsilon)
        k = rms_normalization(k, k_norm_weight, epsilon=k_norm_epsilon or qk_norm_epsilon)
    (batch, _, steps, _), total = ops.lengths(q), size_in(total_length)
    k, v = (ops.with_length(x, 2, steps, "it has {} new keys or values, and {} queries") for x in (k, v))
    stored = 0 if past_key is None else ops.length(past_key, 2)
    ends = ops.cast(ops.reshape(last_steps, [batch]), INT64) + 1
    # A prompt starts the cache afresh, and may be padded at its end.
    is_prompt = ops.cast(total, INT64) == steps
    starts = ops.where(is_prompt, 0, ends - steps)
    fits = (ends > 0) & (ends <= total) & (starts >= 0) & (starts <= stored)
    starts = ops.after(starts, ops.check(fits, "a sequence of length {} does not fit its cache and new steps", ends))
    own_steps = starts[:, None] + ops.arange(0, steps)
    if do_rotary:
        if cos is None or sin is None:
            raise Error("its rotary tables are missing")
        # Of a prompt's positions, only the very first is read.
        at = own_steps if positions is None else ops.where(is_prompt, positions[0, 0] + own_steps, positions)
        q, k = (_rotated(x, at, cos, sin, rotary_interleaved) for x in (q, k))
    capacity = ops.maximum(ops.cast(total, INT64), stored)
    k, v = _appended(past_key, k, starts, capacity), _appended(past_value, v, starts, capacity)

    scores = scaled_scores(ops.split_axis(q, 1, [kv_num_heads, -1]), k[:, :, None], scale)
    scores = ops.merge_axes(softcap * ops.tanh(scores / softcap) if softcap else scores, 1, 3)
    if attention_bias is not None:
        scores += ops.pad(attention_bias, [0], [capacity - ops.length(attention_bias, 3)], axes=[3])
    keys = ops.arange(0, capacity)
    behind = own_steps[:, None, :, None] - keys
    seen = keys < ends[:, None, None, None]
    if causal:
        seen &= (behind >= 0) & (behind < local_window_size) if local_window_size > 0 else behind >= 0
    scores = ops.where(seen, scores, -float("inf"))
    if head_sink is None and smooth_softmax == 1:
        head_sink = ops.full([1], 0, q.dtype)
    weights = ops.softmax(scores, -1) if head_sink is None else _softmax_with_sink(scores, head_sink[:, None, None])
    y = ops.matmul(ops.split_axis(weights, 1, [kv_num_heads, -1]), v[:, :, None])
    return [merge_heads(ops.merge_axes(y, 1, 3)), k, v]
