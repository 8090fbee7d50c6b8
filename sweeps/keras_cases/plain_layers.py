"""Dense layers, activations, norms, merges and reshapes."""

import numpy as np
from drawing import VERSION, keras

NEWER_ACTIVATIONS = """gelu swish silu mish relu6 leaky_relu celu glu hard_silu hard_tanh hard_shrink soft_shrink
    tanh_shrink log_sigmoid log_softmax sparsemax sparse_plus sparse_sigmoid squareplus"""


def _tensor(draw, lowest_rank=1):
    return draw.input(*draw.integers(draw.integer(lowest_rank, 3), 2, 4))


def _axes(draw, x):
    rank = len(x.shape)
    axes = sorted({draw.integer(1, rank - 1) for _ in range(draw.integer(1, 2))})
    return axes if len(axes) > 1 else axes[0] - rank * draw.chance()


def dense(draw):
    draw.hardship.avoid("infinity", "overflow")
    activation = draw.choice([draw.activation(), draw.activation(), keras.layers.LeakyReLU(0.1)])
    return draw.layer("Dense", draw.integer(1, 5), activation=activation, use_bias=draw.chance(0.8))(_tensor(draw))


def einsum_dense(draw):
    equation, shape, bias_axes = draw.choice(
        [("abc,cd->abd", (None, 3), "d"), ("...c,cde->...de", (2, 3), "d"), ("abc,bcd->ad", (4,), None)]
    )
    return draw.layer("EinsumDense", equation, shape, bias_axes=bias_axes, activation="tanh")(draw.input(3, 4))


def activation(draw):
    draw.hardship.avoid("nan", "infinity", "overflow")
    name = draw.choice([draw.activation(), draw.choice(NEWER_ACTIVATIONS)])
    return draw.layer("Activation", name)(draw.fed(2 * draw.normal((draw.batch, 3, 4))))


def activation_layer(draw):
    draw.hardship.avoid("nan", "infinity", "overflow")
    x = _tensor(draw)
    kind, arguments, options = draw.choice(
        [
            ("ReLU", (), draw.some(max_value=draw.choice([0.5, 6.0]), negative_slope=0.2, threshold=0.3)),
            ("LeakyReLU", (draw.choice([0.1, 2.0]),), {}),
            ("ELU", (0.7,), {}),
            ("ThresholdedReLU", (0.4,), {}),
            ("PReLU", (), draw.some(shared_axes=[1])),
            ("Softmax", (_axes(draw, x),), {}),
        ]
    )
    return draw.layer(kind, *arguments, **options)(x)


def batch_normalization(draw):
    draw.hardship.avoid("nan", "infinity", "overflow", "empty")
    x = _tensor(draw, 2)
    options = draw.some(center=False, scale=False, epsilon=0.1, trainable=draw.chance())
    keywords = {"training": True} if draw.chance(0.2) else {}
    options.update({"renorm": True} if not keywords and draw.chance(0.1) else {})
    return draw.layer("BatchNormalization", axis=_axes(draw, x), **options)(x, **keywords)


def other_normalization(draw):
    draw.hardship.avoid("infinity", "overflow", "empty")
    x, affine = draw.input(4, 6, 4), draw.some(center=False, scale=False, epsilon=0.1)
    kind, options = draw.choice(
        [
            ("LayerNormalization", dict(affine, axis=_axes(draw, x))),
            ("LayerNormalization", {"rms_scaling": True}),
            ("GroupNormalization", dict(affine, groups=draw.choice([-1, 1, 2]), axis=draw.choice([-1, 1]))),
            ("UnitNormalization", {"axis": _axes(draw, x)}),
            ("RMSNormalization", draw.some(axis=[-2, -1], epsilon=0.1)),
        ]
    )
    return draw.layer(kind, **options)(x)


def spectral_normalization(draw):
    return draw.layer("SpectralNormalization", draw.layer("Dense", 3, use_bias=draw.chance()))(draw.input(4))


def inactive(draw):
    rank = draw.integer(1, 3)
    kind = draw.choice(
        "Dropout AlphaDropout GaussianNoise GaussianDropout ActivityRegularization SpatialDropout%dD" % rank
    )
    return draw.layer(kind, 0.3)(draw.image(rank, "channels_last"))


def reshaping(draw):
    draw.hardship.empty_only_first_axes()
    kind, arguments, x = draw.choice(
        [
            ("Flatten", (draw.data_format(),), draw.integers(draw.integer(0, 4), 1, 3)),
            ("Reshape", (draw.choice([(4, 3), (-1, 2), (12,), (2, -1, 1)]),), (2, 6)),
            ("Permute", (tuple(int(axis) for axis in draw.random.permutation(3) + 1),), (2, 3, 4)),
            ("RepeatVector", (draw.integer(1, 3),), (4,)),
        ]
    )
    return draw.layer(kind, *arguments)(draw.input(*x))


def merging(draw):
    draw.hardship.avoid("nan")
    kind, shape = draw.choice("Add Subtract Multiply Average Maximum Minimum"), draw.integers(draw.integer(1, 3), 2, 3)
    others = [shape, shape[1:] or shape, (1, *shape[1:])]
    count = 1 if kind == "Subtract" else draw.integer(1, 2)
    return draw.layer(kind)([draw.input(*shape)] + [draw.input(*draw.choice(others)) for _ in range(count)])


def concatenation(draw):
    shape = draw.integers(draw.integer(1, 3), 2, 3)
    return draw.layer("Concatenate", draw.choice([-1, 1, len(shape)]))([draw.input(*shape), draw.input(*shape)])


def dot(draw):
    draw.hardship.avoid("infinity", "overflow")
    ranks = draw.integers(2, 1, 3) if VERSION >= (2, 3) or draw.chance() else (draw.integer(1, 3),) * 2
    ranks = tuple(min(rank, 2) for rank in ranks) if VERSION < (2, 3) and ranks[0] != ranks[1] else ranks
    axes = draw.choice([-1, 1, tuple(draw.integer(1, rank) for rank in ranks)])
    return draw.layer("Dot", axes, normalize=draw.chance())([draw.input(*[3] * rank) for rank in ranks])


def embedding(draw):
    draw.hardship.avoid("nan", "infinity", "overflow")
    indices = draw.random.randint(0, 7, (draw.batch, 4)).astype(draw.choice([np.int32, np.int64, np.float32]))
    return draw.layer("Embedding", 7, 3)(draw.fed(indices, free=[1]))


def reversible_embedding(draw):
    draw.hardship.avoid("nan", "infinity", "overflow", "empty")
    options = draw.some(tie_weights=False, mask_zero=True, logit_soft_cap=0.5, reverse_dtype="float32")
    layer = draw.layer("ReversibleEmbedding", 7, 3, **options)
    vectors = draw.layer("GRU", 3)(layer(draw.fed(draw.random.randint(0, 7, (draw.batch, 6)).astype(np.int32))))
    return layer(vectors, reverse=True) if draw.chance(0.7) else layer(vectors, True)


def ternary_dense(draw):
    draw.hardship.avoid("nan", "infinity", "overflow")
    options = draw.some(threshold=draw.choice([0, 0.3]), use_bias=False, activation=draw.activation())
    return draw.layer("TernaryDense", draw.integer(1, 5), **options)(_tensor(draw))


def precision(draw):
    """Half precision rounds at every step, and the kernels differ in how many steps there are. So this has few."""
    draw.hardship.avoid("infinity", "overflow")
    policy = draw.choice("mixed_float16 float64")
    x = draw.layer("Dense", 3, use_bias=False, dtype=policy)(draw.input(2))
    return draw.layer("Activation", "relu", dtype=draw.choice([policy, "float64"]) if policy == "float64" else policy)(
        x
    )


FAMILIES = [dense, activation, activation_layer, batch_normalization, inactive, reshaping, merging, concatenation]
FAMILIES += [dot, embedding] + [other_normalization] * hasattr(keras.layers, "LayerNormalization")
FAMILIES += [reversible_embedding, ternary_dense] * hasattr(keras.layers, "TernaryDense")
FAMILIES += [einsum_dense, spectral_normalization, precision] * (VERSION >= (2, 13))
