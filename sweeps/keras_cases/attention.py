"""Attention layers, with masks of every kind."""

import numpy as np
from drawing import keras

EXTREMES = ("nan", "infinity", "overflow", "empty", "misfit", "stray")


def _sequence(draw, steps, width, is_masked):
    x = draw.normal((draw.batch, steps, width))
    if not is_masked:
        return draw.fed(x, free=[1])
    x[draw.random.rand(draw.batch, steps) < 0.4] = 0
    return draw.layer("Masking")(draw.fed(x, free=[1]))


def _call(draw, layer, *arguments, **keywords):
    draw.notes.append("called with " + " ".join(sorted(keywords)))
    results = layer(*arguments, **keywords)
    y, *scores = results if isinstance(results, (list, tuple)) else [results]
    # The mean shows what mask the result has.
    means = [keras.layers.GlobalAveragePooling1D()(y)] if len(y.shape) == 3 and draw.chance() else []
    return [y, *scores, *means]


def _heads(draw, layer):
    draw.hardship.avoid(*EXTREMES)
    queries, keys = draw.integers(2, 2, 5)
    query = value = _sequence(draw, queries, draw.integer(2, 5), draw.chance())
    keywords = draw.some(use_causal_mask=True, return_attention_scores=True)
    if draw.chance(0.6):
        value = _sequence(draw, keys, draw.integer(2, 5), draw.chance())
        keywords.update({"key": _sequence(draw, keys, 3, draw.chance())} if draw.chance() else {})
    if draw.chance(0.3):
        allowed = draw.random.rand(draw.batch, queries, queries if value is query else keys) < 0.7
        keywords["attention_mask"] = draw.fed(allowed.astype(draw.choice("bool float32")))
    return _call(draw, layer, query, value, **keywords)


def _newer(draw):
    return draw.some(use_gate=True, sliding_window=2) if draw.chance(0.3) else {}


def multi_head_attention(draw):
    options = draw.some(
        value_dim=draw.integer(1, 4), dropout=0.2, use_bias=False, output_shape=draw.choice([5, (2, 3)])
    )
    return _heads(draw, draw.layer("MultiHeadAttention", *draw.integers(2, 1, 3), **options, **_newer(draw)))


def grouped_query_attention(draw):
    shared, options = draw.integer(1, 2), draw.some(dropout=0.2, use_bias=False)
    if not hasattr(keras.layers, "GroupQueryAttention"):
        return multi_head_attention(draw)
    return _heads(
        draw, draw.layer("GroupQueryAttention", 3, shared * draw.integer(1, 3), shared, **options, **_newer(draw))
    )


def attention_over_axes(draw):
    draw.hardship.avoid(*EXTREMES)
    x, axes = draw.input(*draw.integers(3, 2, 4)), draw.choice([None, 1, 2, (1, 2), (2,)])
    layer = draw.layer("MultiHeadAttention", 2, 3, attention_axes=axes)
    return _call(draw, layer, x, x, **draw.some(return_attention_scores=True))


def transformer_blocks(draw):
    """Each layer's mask is what the ones before it leave."""
    draw.hardship.avoid(*EXTREMES)
    ids = draw.random.randint(1, 9, (draw.batch, 5)) * (np.arange(5) < draw.random.randint(1, 6, (draw.batch, 1)))
    x = draw.layer("Embedding", 9, 4, mask_zero=True)(draw.fed(ids.astype(np.int32), free=[1]))
    for _ in range(draw.integer(1, 2)):
        layer = draw.layer("MultiHeadAttention", 2, 2, **draw.some(dropout=0.1))
        mixed = layer(x, x, **draw.some(use_causal_mask=True))
        x = draw.choice([lambda a, b: b, lambda a, b: a + b, lambda a, b: draw.layer("Add")([a, b])])(x, mixed)
        x = draw.layer("LayerNormalization")(x)
    return [x, draw.layer("GlobalAveragePooling1D")(x)]


def scored_attention(draw):
    draw.hardship.avoid(*EXTREMES)
    (queries, keys, width), kind = draw.integers(3, 2, 4), draw.choice("Attention AdditiveAttention")
    options = draw.some(use_scale=draw.chance(), dropout=0.2)
    options.update(draw.some(score_mode="concat") if kind == "Attention" else {})
    inputs = [_sequence(draw, steps, width, draw.chance()) for steps in [queries, keys, keys][: draw.integer(2, 3)]]
    keywords = draw.some(use_causal_mask=True, return_attention_scores=True) if draw.chance(0.7) else {}
    return _call(draw, draw.layer(kind, **options), inputs, **keywords)


FAMILIES = [scored_attention] if hasattr(keras.layers, "Attention") else []
if hasattr(keras.layers, "MultiHeadAttention"):
    FAMILIES += [multi_head_attention, grouped_query_attention, attention_over_axes, transformer_blocks]
