"""Recurrent layers with their cells and wrappers, and masks on their way through a model."""

import numpy as np
from drawing import VERSION

STEPS = 5


def tame(draw):
    draw.hardship.avoid("nan", "infinity", "overflow")
    draw.hardship.empty_only_first_axes()


def masked(draw, features=3, free=(1,)):
    """A sequence that has masked steps anywhere."""
    kept = draw.random.rand(draw.batch, STEPS) < 0.65
    kept[:, draw.integer(0, STEPS - 1)] = True
    if draw.chance():
        indices = (draw.random.randint(1, 6, kept.shape) * kept).astype(np.int32)
        return draw.layer("Embedding", 6, features, mask_zero=True)(draw.fed(indices, free))
    blank = draw.choice([0.0, -1.0])
    x = np.where(kept[..., None], draw.normal((*kept.shape, features)), blank).astype(np.float32)
    return draw.layer("Masking", blank)(draw.fed(x, free))


def _sequence(draw, free=(1,)):
    return masked(draw, free=free) if draw.chance(0.6) else draw.input(STEPS, 3, free=free)


def _cell_options(draw, kind):
    options = draw.some(activation=draw.choice("relu softsign linear"), use_bias=draw.chance(), dropout=0.2)
    if kind != "SimpleRNN":
        options.update(
            draw.some(recurrent_activation=draw.choice("sigmoid hard_sigmoid"), implementation=draw.integer(1, 2))
        )
    return dict(options, **draw.some(reset_after=draw.chance()) if kind == "GRU" else {})


def _recurrent(draw, units, **options):
    kind = draw.choice("SimpleRNN GRU LSTM")
    return kind, draw.layer(kind, units, **_cell_options(draw, kind), **options)


def _initial(draw, counts):
    return {"initial_state": [draw.input(units) for units in counts]} if draw.chance(0.4) else {}


def recurrent(draw):
    tame(draw)
    options = draw.some(return_sequences=True, return_state=True, go_backwards=True, unroll=draw.chance(0.4))
    options.update({"zero_output_for_mask": True} if draw.chance(0.2) else {})
    kind, layer = _recurrent(draw, 4, **options)
    return layer(_sequence(draw), **_initial(draw, [4] * (1 + (kind == "LSTM"))))


def time_major(draw):
    draw.hardship.avoid("nan", "infinity", "overflow", "empty")
    _, layer = _recurrent(draw, 2, time_major=True, **draw.some(return_sequences=True, go_backwards=True))
    return (draw.layer("Bidirectional", layer) if draw.chance() else layer)(draw.input(4, 3))


def stateful(draw):
    tame(draw)
    x = draw.fed(draw.normal((draw.batch, STEPS, 3)), fixed_batch=True)
    _, layer = _recurrent(draw, 2, stateful=True, return_sequences=draw.chance())
    return (draw.layer("Bidirectional", layer) if draw.chance(0.3) else layer)(x)


def cells(draw):
    tame(draw)
    kinds = [draw.choice("SimpleRNN GRU LSTM") for _ in range(draw.integer(1, 3))]
    stack = [draw.layer(kind + "Cell", 2 + i, **_cell_options(draw, kind)) for i, kind in enumerate(kinds)]
    options = draw.some(return_sequences=True, go_backwards=True, return_state=len(stack) == 1)
    layer = draw.layer("RNN", stack if len(stack) > 1 else stack[0], **options)
    return (draw.layer("Bidirectional", layer) if draw.chance(0.2) else layer)(_sequence(draw))


def bidirectional(draw):
    tame(draw)
    options = draw.some(return_sequences=True, return_state=draw.chance())
    kind, layer = _recurrent(draw, 3, **options)
    if draw.chance(0.2):
        other = _recurrent(draw, 3, go_backwards=True, **options)[1]
        return draw.layer("Bidirectional", layer, backward_layer=other)(_sequence(draw))
    wrapper = draw.layer("Bidirectional", layer, merge_mode=draw.choice(["concat", "sum", "mul", "ave", None]))
    return wrapper(_sequence(draw), **_initial(draw, [3] * (2 + 2 * (kind == "LSTM"))))


def convolutional_lstm(draw):
    tame(draw)
    rank, options = (
        draw.integer(1, 3),
        draw.some(padding="same", return_sequences=True, return_state=True, go_backwards=True),
    )
    options.update(draw.some(use_bias=False, data_format="channels_first", **{draw.choice("strides dilation_rate"): 2}))
    x = draw.input(3, *[5] * (rank + 1))
    layer = draw.layer("ConvLSTM%dD" % rank, 2, draw.integers(rank, 1, 3), **options)
    return (draw.layer("Bidirectional", layer) if draw.chance(0.2) else layer)(x)


def time_distributed(draw):
    tame(draw)
    kind = draw.choice("image steps tokens")
    if kind == "image":
        inner = draw.choice([("Conv2D", 2, 2), ("MaxPooling2D",), ("Flatten",), ("BatchNormalization",)])
        return draw.layer("TimeDistributed", draw.layer(*inner))(draw.input(3, 4, 4, 2, free=[1]))
    if kind == "steps":
        x = draw.input(2, 4, 3)
    else:
        tokens = draw.fed(draw.random.randint(0, 3, (draw.batch, 3, 4)).astype(np.int32))
        x = draw.layer("TimeDistributed", draw.layer("Embedding", 3, 2, mask_zero=True))(tokens)
    x = draw.layer("TimeDistributed", _recurrent(draw, 3)[1])(x)
    return _recurrent(draw, 2, return_sequences=True)[1](x)


def passed_through(draw, x):
    """Some of these hand a mask on, and some drop it."""
    choices = [
        lambda: draw.layer("Dense", 3),
        lambda: draw.layer("Dropout", 0.5),
        lambda: draw.layer("Activation", "tanh"),
        lambda: draw.layer("BatchNormalization"),
        lambda: draw.layer("LayerNormalization"),
        lambda: draw.layer("PReLU", shared_axes=[1]),
        lambda: draw.layer("Conv1D", 3, 2, padding="same"),
        lambda: draw.layer("SpatialDropout1D", 0.5),
        lambda: draw.layer("EinsumDense", "abc,cd->abd", (None, 3)),
        lambda: draw.layer("TimeDistributed", draw.layer("Dense", 3)),
        lambda: _recurrent(draw, 3, return_sequences=True, go_backwards=draw.chance(0.3))[1],
        lambda: draw.layer("Bidirectional", _recurrent(draw, 3, return_sequences=True)[1], merge_mode="sum"),
    ]
    return draw.choice(choices)()(x)


def consumed(draw, x):
    last = _recurrent(draw, 2, return_sequences=draw.chance())[1] if draw.chance(0.7) else None
    return (last or draw.layer("GlobalAveragePooling1D"))(x)


def masks(draw):
    tame(draw)
    x = masked(draw)
    for _ in range(draw.integer(1, 3)):
        x = passed_through(draw, x)
    return consumed(draw, x)


def merged_masks(draw):
    tame(draw)
    kind = draw.choice("Add Multiply Maximum Minimum Average Concatenate Concatenate")
    layer = draw.layer(kind, **draw.some(axis=1) if kind == "Concatenate" else {})
    return consumed(draw, layer([masked(draw, free=()), _sequence(draw, free=())]))


FAMILIES = [recurrent, recurrent, stateful, cells, bidirectional, convolutional_lstm, time_distributed]
FAMILIES += [masks, masks, merged_masks] + [time_major] * ((2, 4) <= VERSION < (3,))
