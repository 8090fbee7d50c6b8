"""Keras 1, whose layers and options have other names. It needs `--only version1`, and a Python that has it."""

import numpy as np
from drawing import VERSION, keras


def _ordinary(draw):
    draw.hardship.avoid("nan", "infinity", "overflow", "empty", "stray", "misfit")


def _image(draw, rank=2):
    ordering = draw.choice("th tf")
    return draw.image(rank, {"th": "channels_first", "tf": "channels_last"}[ordering], is_fixed=True), ordering


def convolution(draw):
    _ordinary(draw)
    options = {
        "border_mode": draw.choice("valid same"),
        "bias": draw.chance(0.8),
        "activation": draw.choice("tanh relu"),
    }
    kind = draw.choice(
        "Convolution1D Convolution2D Convolution2D Convolution3D AtrousConvolution2D SeparableConvolution2D"
    )
    rank = int(kind[-2])
    if rank == 1:
        return draw.layer(kind, 3, draw.integer(1, 4), subsample_length=draw.integer(1, 2), **options)(draw.input(7, 2))
    x, options["dim_ordering"] = _image(draw, rank)
    options["atrous_rate" if "Atrous" in kind else "subsample"] = (draw.integer(1, 2),) * rank
    return draw.layer(kind, 3, *draw.integers(rank, 1, 3), **options)(x)


def deconvolution(draw):
    _ordinary(draw)
    ordering, stride = draw.choice("th tf"), draw.integer(1, 2)
    x = draw.fed(draw.normal((draw.batch, 3, 3, 3)), fixed_batch=True)
    side = 2 * stride + 3
    shape = (draw.batch, 2, side, side) if ordering == "th" else (draw.batch, side, side, 2)
    return draw.layer("Deconvolution2D", 2, 3, 3, shape, subsample=(stride, stride), dim_ordering=ordering)(x)


def pooling(draw):
    _ordinary(draw)
    kind, mode = draw.choice("Max Average"), draw.choice("valid same")
    # Only a weight shows the backend.
    weighted = draw.layer("PReLU")
    if draw.chance(0.3):
        layer = draw.layer(kind + "Pooling1D", draw.integer(1, 5), draw.integer(1, 3), mode)
        return layer(weighted(draw.input(9, 2)))
    x, ordering = _image(draw)
    x = weighted(x)
    return draw.layer(kind + "Pooling2D", draw.integers(2, 1, 3), draw.integers(2, 1, 3), mode, ordering)(x)


def images(draw):
    _ordinary(draw)
    x, ordering = _image(draw)
    kind, *arguments = draw.choice(
        [
            ("ZeroPadding2D", draw.choice([(1, 2), (1, 0, 2, 1)])),
            ("Cropping2D", ((1, 0), (0, 1))),
            ("UpSampling2D", (2, 3)),
            ("GlobalAveragePooling2D",),
            ("LocallyConnected2D", 2, 2, 2),
            ("SpatialDropout2D", 0.5),
        ]
    )
    # Some of these do not save their layout, and the pooling shows it.
    x = draw.layer("MaxPooling2D", (1, 1), dim_ordering=ordering)(x)
    return draw.layer(kind, *arguments, dim_ordering=ordering)(x)


def plain(draw):
    _ordinary(draw)
    layers = [("Dense", 3), ("Highway",), ("MaxoutDense", 3), ("PReLU",), ("SReLU",), ("ParametricSoftplus",)]
    layers += [("ELU", 0.5), ("Activation", "hard_sigmoid"), ("BatchNormalization", 1e-3, draw.integer(0, 2))]
    kind, *arguments = draw.choice(layers)
    return draw.layer(kind, *arguments)(draw.input(4))


def recurrent(draw):
    _ordinary(draw)
    tokens = draw.fed(draw.random.randint(0, 4, (draw.batch, 5)).astype(np.int32))
    x = draw.layer("Embedding", 4, 3, mask_zero=draw.chance())(tokens)
    for is_last in (False, True):
        options = draw.some(go_backwards=True, consume_less=draw.choice("gpu mem"), unroll=draw.chance())
        layer = draw.layer(
            draw.choice("SimpleRNN GRU LSTM"), 3, return_sequences=not is_last or draw.chance(), **options
        )
        x = (draw.layer("Bidirectional", layer) if draw.chance(0.3) else layer)(x)
    return x


def convolutional_lstm(draw):
    _ordinary(draw)
    options = {"dim_ordering": draw.choice("th tf"), "border_mode": "same", "return_sequences": draw.chance()}
    return draw.layer("ConvLSTM2D", 2, 3, 3, **options)(draw.input(2, 4, 4, 4))


def merging(draw):
    _ordinary(draw)
    mode = draw.choice("sum ave mul max concat dot cos")
    if draw.chance():
        return draw.layer("Merge", mode=mode)([draw.input(3), draw.input(3)])
    branches = [keras.models.Sequential([keras.layers.InputLayer((2,)), draw.layer("Dense", 3)]) for _ in range(2)]
    draw.input(2), draw.input(2)
    return keras.models.Sequential([draw.layer("Merge", branches, mode=mode), draw.layer("Activation", "tanh")])


FAMILIES = [convolution, convolution, deconvolution, pooling, images, plain, recurrent, merging]
FAMILIES += [convolutional_lstm] * (keras.backend.backend() == "tensorflow")
FAMILIES *= VERSION < (2,)
