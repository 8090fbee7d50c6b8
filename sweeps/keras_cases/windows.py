"""Convolutions, pooling, and the layers that pad, crop and enlarge."""

from drawing import VERSION


def _window(draw, rank, paddings="valid same"):
    options = {"kernel_size": draw.integers(rank, 1, 3), "padding": draw.choice(paddings)}
    options[draw.choice("strides strides dilation_rate")] = draw.integers(rank, 1, 3)
    return dict(options, use_bias=draw.chance(0.8), activation=draw.activation(), data_format=draw.data_format())


def _image_for(draw, rank, options, channels=None):
    """One that the window fits. For a cell less, some of TensorFlow's kernels give an empty result and no error."""
    spans = zip(options["kernel_size"], options.get("dilation_rate", [1] * rank))
    sizes = [max(draw.integer(3, 8 - rank), (size - 1) * dilation + 1) for size, dilation in spans]
    return draw.image(rank, options["data_format"], channels, sizes)


def _tame(draw):
    """TensorFlow's kernels multiply padding and holes by the weights, which spreads a NaN further than the window."""
    draw.hardship.avoid("nan", "infinity", "overflow")
    draw.hardship.empty_only_first_axes()


def convolution(draw):
    _tame(draw)
    rank, groups = draw.integer(1, 3), draw.choice([1, 1, 2])
    options = _window(draw, rank, "valid same causal" if rank == 1 else "valid same")
    options.update({"groups": groups} if groups > 1 else {})
    x = _image_for(draw, rank, options, groups * draw.integer(1, 3))
    return draw.layer("Conv%dD" % rank, groups * draw.integer(1, 3), **options)(x)


def separable_convolution(draw):
    _tame(draw)
    rank = draw.integer(1, 2)
    options = dict(_window(draw, rank), depth_multiplier=draw.integer(1, 3))
    # Where the result would be empty, TensorFlow's oneDNN kernel hands its input on instead.
    draw.hardship.avoid("empty")
    x = _image_for(draw, rank, options)
    if draw.chance():
        return draw.layer("DepthwiseConv%dD" % rank, **options)(x)
    return draw.layer("SeparableConv%dD" % rank, draw.integer(1, 4), **options)(x)


def transposed_convolution(draw):
    _tame(draw)
    rank = draw.integer(1, 3)
    options = _window(draw, rank)
    # Keras 2 leaves the dilation of the 3-D layer out of its config.
    if rank == 3 and VERSION < (3,):
        options.pop("dilation_rate", None)
    if "strides" in options and draw.chance():
        options["output_padding"] = tuple(draw.integer(0, stride - 1) for stride in options["strides"])
    x = draw.image(rank, options["data_format"])
    return draw.layer("Conv%dDTranspose" % rank, draw.integer(1, 3), **options)(x)


def locally_connected(draw):
    _tame(draw)
    rank, options = draw.integer(1, 2), draw.some(implementation=draw.integer(1, 3), padding="same", use_bias=False)
    options.update(strides=draw.integers(rank, 1, 2), data_format=draw.data_format())
    x = draw.image(rank, options["data_format"], is_fixed=True)
    return draw.layer("LocallyConnected%dD" % rank, draw.integer(1, 3), draw.integers(rank, 1, 3), **options)(x)


def pooling(draw):
    _tame(draw)
    rank, data_format = draw.integer(1, 3), draw.data_format()
    options = draw.some(strides=draw.integers(rank, 1, 3), padding="same")
    kind = "%sPooling%dD" % (draw.choice("Max Average"), rank)
    return draw.layer(kind, draw.integers(rank, 1, 3), data_format=data_format, **options)(
        draw.image(rank, data_format)
    )


def global_pooling(draw):
    draw.hardship.avoid("nan")
    rank, data_format = draw.integer(1, 3), draw.data_format()
    kind = "Global%sPooling%dD" % (draw.choice("Max Average"), rank)
    return draw.layer(kind, data_format=data_format, **draw.some(keepdims=True))(draw.image(rank, data_format))


def adaptive_pooling(draw):
    _tame(draw)
    rank, data_format = draw.integer(1, 3), draw.data_format()
    kind, sizes = "Adaptive%sPooling%dD" % (draw.choice("Max Average"), rank), draw.integers(rank, 1, 3)
    return draw.layer(kind, sizes, data_format=data_format)(draw.image(rank, data_format, is_fixed=True))


def padding_and_cropping(draw):
    draw.hardship.empty_only_first_axes()
    rank, options = draw.integer(1, 3), draw.some(data_format="channels_first")
    pairs = tuple(draw.integers(2, 0, 1) for _ in range(rank))
    amounts = draw.choice([draw.integer(0, 1), pairs[0] if rank == 1 else pairs])
    x = draw.image(rank, options.get("data_format", "channels_last"))
    return draw.layer("%s%dD" % (draw.choice("ZeroPadding Cropping"), rank), amounts, **options)(x)


def up_sampling(draw):
    _tame(draw)
    rank, options = draw.choice([1, 2, 2, 2, 3]), draw.some(data_format="channels_first")
    options.update({"interpolation": draw.choice("nearest bilinear bilinear bicubic lanczos3")} if rank == 2 else {})
    size = draw.integer(1, 3) if rank == 1 else draw.integers(rank, 1, 3)
    x = draw.image(rank, options.get("data_format", "channels_last"))
    return draw.layer("UpSampling%dD" % rank, size, **options)(x)


FAMILIES = [convolution, convolution, separable_convolution, transposed_convolution, pooling, global_pooling]
FAMILIES += [padding_and_cropping, up_sampling]
FAMILIES += [locally_connected] if VERSION < (3,) else [adaptive_pooling] if VERSION >= (3, 13) else []
