"""Convolution, pooling, normalisation and resizing."""

import numpy as np
import tensorflow.compat.v1 as tf
from drawing import IS_VERSION_2


def sliding(draw, rank, explicit=True, dilated=True):
    """A window's size, and its attributes for channels-last data."""
    size = draw.integers(rank, 1, 4)
    attributes = {"strides": (1, *draw.integers(rank, 1, 3), 1), "padding": draw.choice("SAME SAME VALID")}
    if rank == 3 and attributes["padding"] == "SAME":
        # With longer strides, TensorFlow 2's Eigen kernels depart from the documentation, from 1.15 and from oneDNN.
        attributes["strides"] = (1, *(draw.integer(1, min(length + 1, 3)) for length in size), 1)
    if dilated and draw.chance(0.3):
        attributes["dilations"] = (1, *draw.integers(rank, 1, 3), 1)
    if explicit and draw.chance(0.25):
        pads = [draw.integer(0, length - 1) for length in size for _ in range(2)]
        attributes.update(padding="EXPLICIT", explicit_paddings=(0, 0, *pads, 0, 0))
    return size, attributes


def spare_convolution(draw):
    if IS_VERSION_2:
        draw.hardship.avoid("empty")  # With oneDNN, the result of an empty input has the input's shape.


def image_shape(draw, size, attributes, channels):
    if attributes["padding"] != "SAME":
        draw.hardship.empty_only_first_axes()  # Too short an axis gives no cells or an error, by how short it is.
    rates = attributes.get("dilations", attributes.get("rates", [1] * (len(size) + 2)))[1:-1]
    least = [1 if attributes["padding"] == "SAME" else (n - 1) * rate + 1 for n, rate in zip(size, rates)]
    return [draw.integer(1, 3), *(n + draw.integer(0, 8) for n in least), channels]


def in_any_layout(draw, operator, data, shape, **arguments):
    """Apply an operator to its operand `data`. Channels-first results are checked against channels-last ones."""
    array = draw.array(shape)
    if draw.chance(0.6) or draw.hardship.kind != "ordinary":
        return draw.op(operator, **{data: draw.fed(array)}, **arguments)
    order = [0, len(shape) - 1, *range(1, len(shape) - 1)]
    with draw.graph.as_default():
        outer = {k: tf.constant(v) if isinstance(v, np.ndarray) else v for k, v in arguments.items()}
        draw.references["y0"] = tf.transpose(getattr(tf.raw_ops, operator)(**{data: array}, **outer), order)
    for name in set(arguments) & {"strides", "dilations", "ksize", "input_sizes", "explicit_paddings"}:
        arguments[name] = tuple(np.reshape(arguments[name], (len(shape), -1))[order].ravel().tolist())
    layout = "NCHW" if len(shape) == 4 else "NCDHW"
    return draw.op(operator, **{data: draw.fed(array.transpose(order))}, data_format=layout, **arguments)


def filter_of(draw, shape):
    """Made outside any function, so that a reference can use it too."""
    with draw.graph.as_default():
        return draw.weight(shape)


def convolution(draw):
    spare_convolution(draw)
    rank = draw.choice([2, 2, 2, 3])
    size, attributes = sliding(draw, rank, explicit=rank == 2)
    # No CPU kernel has groups in 3-D, though TensorFlow 1.15 fails to say so.
    groups, per_group = draw.choice([1, 1, 2, 3]) if rank == 2 else 1, draw.integer(1, 5)
    w = filter_of(draw, [*size, per_group, groups * draw.integer(1, 9)])
    shape = image_shape(draw, size, attributes, groups * per_group)
    return in_any_layout(draw, "Conv%dD" % rank, "input", shape, filter=w, **attributes)


def other_convolution(draw):
    draw.hardship.avoid("infinity")  # As in any bilinear resizing.
    spare_convolution(draw)
    size, attributes = sliding(draw, 2, explicit=False, dilated=False)
    attributes["strides"] = (1, *draw.integers(2, 1, 5), 1)
    # The fused kernels answer every sample with the first one's result.
    x, w = draw.input([1, *draw.integers(2, 4, 9), 3]), draw.weight([*size, 3, 2])
    operator = draw.choice("Conv FusedPadConv2D FusedResizeAndPadConv2D")
    if operator != "Conv":
        amounts = [[0, 0], draw.integers(2, 0, 3), draw.integers(2, 0, 3), [0, 0]]
        attributes.update(paddings=draw.setting(amounts, "int32"), mode=draw.choice("REFLECT SYMMETRIC"))
    if "Resize" in operator:
        attributes.update(size=draw.setting(draw.integers(2, 4, 12), "int32"), resize_align_corners=draw.chance())
    return draw.op(operator, input=x, filter=w, **attributes)


def depthwise(draw):
    spare_convolution(draw)
    size, attributes = sliding(draw, 2, dilated=False)
    attributes["strides"] = (1, *attributes["strides"][1:2] * 2, 1)
    channels = draw.integer(1, 9)
    w, shape = filter_of(draw, [*size, channels, draw.integer(1, 3)]), image_shape(draw, size, attributes, channels)
    return in_any_layout(draw, "DepthwiseConv2dNative", "input", shape, filter=w, **attributes)


def transposed(draw):
    spare_convolution(draw)
    rank, forward, backward = draw.choice(
        [(2, "Conv2D", "Conv2DBackpropInput")] * 3
        + [(3, "Conv3D", "Conv3DBackpropInputV2"), (2, "DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput")]
    )
    size, attributes = sliding(draw, rank, explicit=rank == 2, dilated=forward == "Conv2D")
    filter_shape = [*size, draw.integer(1, 4), draw.integer(1, 4)]
    result = image_shape(draw, size, attributes, filter_shape[-2])
    with tf.Graph().as_default():
        shape = getattr(tf.raw_ops, forward)(input=tf.zeros(result), filter=tf.zeros(filter_shape), **attributes).shape
    w = filter_of(draw, filter_shape)
    return in_any_layout(draw, backward, "out_backprop", shape.as_list(), input_sizes=result, filter=w, **attributes)


def atrous(draw):
    spare_convolution(draw)
    rank = draw.integer(1, 3)
    size, rates, padding = draw.integers(rank, 1, 3), draw.integers(rank, 1, 3), draw.choice("SAME VALID")
    shape = image_shape(draw, size, {"padding": padding, "rates": [1, *rates, 1]}, 2)
    x, w = draw.input(shape), draw.weight([*size, 2, 3])
    x.set_shape([None] * (rank + 1) + [2])
    draw.notes.append("rates %s %s" % (rates, padding))
    return tf.nn.with_space_to_batch(
        x, rates, padding, lambda blocks, _, inner: tf.nn.convolution(blocks, w, inner), filter_shape=size
    )


def pooling(draw):
    operator = draw.choice("MaxPool MaxPool MaxPoolV2 MaxPool3D AvgPool AvgPool AvgPool3D")
    if operator == "MaxPool3D":
        draw.hardship.avoid("nan")  # Without oneDNN, TensorFlow sees one only in the last cell of some windows.
    size, attributes = sliding(draw, 3 if "3D" in operator else 2, explicit=operator == "MaxPool", dilated=False)
    shape, data = image_shape(draw, size, attributes, draw.integer(1, 9)), "value" if operator == "AvgPool" else "input"
    return in_any_layout(draw, operator, data, shape, ksize=(1, *size, 1), **attributes)


def channel_pooling(draw):
    draw.hardship.avoid("nan")  # This kernel sees one only in some places.
    window = (1, 1, 1, draw.integer(2, 3))
    x = draw.input([2, 3, 2, window[-1] * draw.integer(1, 3)])
    return draw.op("MaxPool", input=x, ksize=window, strides=window, padding=draw.choice("SAME VALID"))


def argmax_pooling(draw):
    draw.hardship.avoid("nan")  # TensorFlow sees one only in the first cell of a window.
    size, attributes = sliding(draw, 2, explicit=False, dilated=False)
    # Whole numbers, so that there are ties.
    x = draw.fed(draw.array(image_shape(draw, size, attributes, draw.integer(1, 3)), "int32").astype("float32"))
    return draw.op(
        "MaxPoolWithArgmax", input=x, ksize=(1, *size, 1), include_batch_in_index=draw.chance(), **attributes
    )


def cells_of_windows(draw):
    operator = draw.choice("Dilation2D ExtractImagePatches ExtractVolumePatches")
    size, attributes = sliding(draw, 3 if "Volume" in operator else 2, explicit=False, dilated=False)
    if len(size) == 2:
        attributes["rates"] = (1, *draw.integers(2, 1, 3), 1)
    x = draw.input(image_shape(draw, size, attributes, 2))
    if operator == "Dilation2D":
        return draw.op(operator, input=x, filter=draw.weight([*size, 2]), **attributes)
    return draw.op(operator, ksizes=(1, *size, 1), **{"images" if len(size) == 2 else "input": x}, **attributes)


def batch_norm(draw):
    layout, training = draw.choice("NHWC NHWC NCHW NDHWC"), draw.chance()
    shape = draw.integers(len(layout), 1, 4)
    channels = [shape[layout.index("C")]]
    operands = {name: draw.weight(channels) for name in ("scale", "offset", "mean")}
    if training and draw.chance():
        operands["exponential_avg_factor"] = 0.25
    elif training:
        operands["mean"] = tf.zeros([0])
    results = draw.op(
        draw.choice("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3"),
        x=draw.input(shape),
        variance=tf.abs(operands["mean"]) + 0.1,
        epsilon=draw.choice([1e-4, 1e-3, 0.1]),
        data_format=layout,
        is_training=training,
        **operands,
    )
    draw.differentiated = [0]  # TensorFlow has no gradient of the statistics.
    return results[: 3 if training else 1]


def bias(draw):
    layout, shape = draw.choice("NHWC NCHW"), draw.shape(2, 5)
    vector = draw.weight([shape[1 if layout == "NCHW" else -1]])
    return draw.op("BiasAdd", value=draw.input(shape), bias=vector, data_format=layout)


def local_response(draw):
    draw.hardship.avoid("nan", "infinity", "overflow")  # TensorFlow spreads these beyond their windows.
    settings = {"bias": draw.choice([1.0, 2.0]), "alpha": draw.choice([1.0, 0.01]), "beta": draw.choice([0.5, 0.75, 1])}
    return draw.op("LRN", input=draw.input(draw.shape(4, 4, 9)), depth_radius=draw.integer(0, 5), **settings)


def resizing(draw):
    operator = draw.choice("ResizeBilinear ResizeNearestNeighbor ResizeBicubic ResizeArea")
    convention = draw.choice([{}, {"align_corners": True}, {"half_pixel_centers": True}])
    if operator != "ResizeNearestNeighbor":
        draw.hardship.avoid("infinity")  # TensorFlow interpolates by differences, which makes NaN of one.
    # TensorFlow 1.15 gives NaN for the areas between the corners of a single cell.
    least = 2 if operator == "ResizeArea" and convention else 1
    x = draw.input([2, *draw.integers(2, least, 14), draw.integer(1, 3)], draw.choice("float32 float32 uint8 float64"))
    return draw.op(operator, images=x, size=draw.setting(draw.integers(2, 1, 30), "int32"), **convention)


def filtered_resizing(draw):
    draw.hardship.avoid("nan", "infinity")  # TensorFlow multiplies cells that have no weight, and so spreads these.
    old, new = draw.integers(2, 1, 14), draw.integers(2, 1, 20)
    return draw.op(
        "ScaleAndTranslate",
        images=draw.input([1, *old, 2]),
        size=draw.setting(new, "int32"),
        scale=np.float32(new) / np.float32(old),
        translation=draw.array([2]) * draw.chance(0.3),
        kernel_type=draw.choice("box gaussian keyscubic lanczos1 lanczos3 lanczos5 mitchellcubic triangle"),
        antialias=draw.chance(),
    )


def depth_and_space(draw):
    block, (batch, height, width, channels) = draw.integer(2, 3), draw.integers(4, 1, 3)
    if draw.chance():
        return in_any_layout(
            draw, "DepthToSpace", "input", [batch, height, width, channels * block**2], block_size=block
        )
    return in_any_layout(
        draw, "SpaceToDepth", "input", [batch, height * block, width * block, channels], block_size=block
    )


FAMILIES = [
    *[convolution, pooling, resizing] * 3,
    *[transposed, depthwise] * 2,
    atrous,
    other_convolution,
    channel_pooling,
    argmax_pooling,
    cells_of_windows,
    batch_norm,
    bias,
    local_response,
    filtered_resizing,
    depth_and_space,
]
