"""Convolution, pooling and the layers around them."""

import cntk as C
import numpy as np
from cntk import layers


def _image(draw, channels, least, values=None, spare=6):
    """It always has a batch axis: without one, CNTK's windows read beyond their input."""
    size = tuple(length + draw.between(0, spare) for length in least)
    free = range(1, len(size) + 1) if draw.chance(0.2) else ()
    return draw.input((channels, *size), values, max(draw.dynamic, 1), free)


def _kernel(draw):
    return draw.several(draw.choice([1, 2, 2, 2, 3]), 1, 4)


def convolution(draw):
    kernel, groups = _kernel(draw), draw.choice([1, 1, 1, 2, 3])
    # In one dimension, CNTK's CPU kernel takes padded channels for a height and shifts them.
    per_group, padding = draw.between(1, 3), [len(kernel) > 1 and draw.chance(0.2), *draw.flags(len(kernel))]
    draw.differentiable = not padding[0]  # With padded channels, CNTK's gradient can be wrong at any rank.
    if groups > 1:
        # CNTK miscomputes groups under uneven padding, and ngimport refuses them.
        kernel = tuple(length | pad for length, pad in zip(kernel, padding[1:]))
    w, x = draw.parameter((groups * draw.between(1, 3), per_group, *kernel)), _image(draw, groups * per_group, kernel)
    strides = (draw.choice([1, groups * per_group]), *draw.several(len(kernel), 1, 4))
    return draw.call(C.convolution, w, x, strides=strides, auto_padding=padding, groups=groups)


def convolution_layer(draw):
    draw.hardship.avoid("nan", "infinity")  # As for any ReLU.
    kernel = _kernel(draw)
    options = {"num_filters": draw.between(1, 5), "strides": draw.between(1, 3), "pad": draw.chance(0.5)}
    layer = draw.call(layers.Convolution, filter_shape=kernel, init=C.normal(0.5, seed=1), init_bias=0.5, **options)
    return C.relu(layer(_image(draw, draw.between(1, 4), kernel)))


def convolution_with_stated_padding(draw):
    kernel, channels = _kernel(draw), draw.between(1, 3)
    w, x = draw.parameter((draw.between(1, 3), channels, *kernel)), _image(draw, channels, kernel)
    for name in ("lowerPad", "upperPad"):
        draw.set_shape_attribute(name, [0, *(draw.between(0, (length - 1) // 2) for length in kernel)])
    return draw.call(C.convolution, w, x, strides=(channels, *draw.several(len(kernel), 1, 2)), auto_padding=[False])


def convolution_along_every_axis(draw):
    kernel = draw.several(draw.between(2, 4), 1, 3)
    x = _image(draw, kernel[0] + draw.between(0, 3), kernel[1:], spare=3)
    w = draw.parameter(draw.several(draw.between(0, 1), 1, 3) + kernel)
    strides = draw.several(len(kernel), 1, 2)
    return draw.call(C.convolution, w, x, strides=strides, auto_padding=draw.flags(len(kernel), 0.3))


def convolution_transpose(draw):
    kernel, channels, maps = _kernel(draw), draw.between(1, 3), draw.between(1, 3)
    size, strides = draw.several(len(kernel), 1, 6), draw.several(len(kernel), 1, 3)
    padding = draw.flags(len(kernel))
    options = {"strides": strides, "auto_padding": [False, *padding]}
    if draw.chance(0.5):
        least = [(n - 1) * s + (1 if pad else k) for n, s, pad, k in zip(size, strides, padding, kernel)]
        options["output_shape"] = (maps, *(n + draw.between(0, s - 1) for n, s in zip(least, strides)))
    x = _image(draw, channels, size, spare=0)
    return draw.call(C.convolution_transpose, draw.parameter((channels, maps, *kernel)), x, **options)


def _rounds_up_safely(shape, window, strides, automatic):
    """CNTK may read other memory if a window is centred outside the input, or on the last axis lies wholly outside."""
    length, window, strides = np.array(shape[-len(window) :]), np.array(window), np.array(strides)
    half = (window - 1) // 2
    span = np.ceil(np.where(automatic, length - 1, length - window) / strides) * strides
    last_centre = span + np.where(automatic, np.trunc((length - 1 - span) / 2), half)
    return bool((last_centre[:-1] < length[:-1]).all() and last_centre[-1] - half[-1] < length[-1])


def pooling(draw):
    window = _kernel(draw)
    x = _image(draw, draw.between(1, 4), window)
    if draw.chance(0.15):
        window = (draw.between(1, x.shape[0]), *window)
    strides = draw.several(draw.choice([1, len(window), len(window)]), 1, 3)
    padding = draw.flags(draw.choice([1, len(window)]))
    may_round_up = _rounds_up_safely(draw.feeds[x.name].shape, window, strides, padding)
    return draw.call(
        C.pooling,
        x,
        pooling_type=draw.choice([C.MAX_POOLING, C.AVG_POOLING]),
        pooling_window_shape=window,
        strides=strides,
        auto_padding=padding,
        ceil_out_dim=may_round_up and draw.chance(0.4),
        include_pad=draw.chance(0.35),
    )


def pooling_with_stated_padding(draw):
    window = draw.several(draw.between(1, 3), 3, 4)
    draw.set_shape_attribute("lowerPad", [draw.between(0, 1)])
    draw.set_shape_attribute("upperPad", [draw.between(0, 1)])
    options = {"pooling_type": draw.between(0, 1), "ceil_out_dim": draw.chance(0.3), "include_pad": draw.chance(0.3)}
    x = _image(draw, draw.between(1, 3), window)
    return draw.call(C.pooling, x, pooling_window_shape=window, strides=draw.several(len(window), 1, 2), **options)


def global_pooling(draw):
    layer = draw.call(draw.choice([layers.GlobalAveragePooling, layers.GlobalMaxPooling]))
    return layer(_image(draw, draw.between(1, 4), _kernel(draw)))


def unpooling(draw):
    draw.hardship.avoid("nan")  # CNTK sees one only in the first cell of a window.
    draw.differentiable = False  # CNTK's gradient disagrees with finite differences.
    window = _kernel(draw)
    x = _image(draw, draw.between(1, 3), window, draw.choice([draw.normal, draw.among([-1, 0, 1])]))
    strides, padding = draw.several(len(window), 1, 3), draw.flags(len(window))
    pooled = C.pooling(x, C.MAX_POOLING, window, strides, padding)
    options = {"unpooling_window_shape": window, "strides": strides, "auto_padding": padding}
    changed = pooled * draw.parameter(tuple(max(length, 1) for length in pooled.shape))
    return draw.call(C.unpooling, changed, x, C.MAX_UNPOOLING, **options)


def batch_normalization(draw):
    draw.differentiable = False  # For a gradient, CNTK switches to the batch's own statistics.
    shape, spatial = draw.shape(), draw.chance(0.5)
    stored = shape[:1] if spatial else draw.choice([shape, (int(np.prod(shape)),)])
    statistics = draw.constant(stored), draw.constant(stored, draw.uniform(0, 2))
    operands = draw.input(shape), draw.parameter(stored), draw.parameter(stored), *statistics
    count = draw.constant((), draw.uniform(1, 100))
    epsilon = draw.choice([1e-7, 1e-5, 0.1])
    return draw.call(C.batch_normalization, *operands, spatial=spatial, epsilon=epsilon, running_count=count)


def local_response_normalization(draw):
    x = draw.input((draw.between(3, 8), *draw.several(2, 1, 4)))
    return draw.call(C.local_response_normalization, x, depth_radius=draw.between(0, 2), bias=1, alpha=0.5, beta=0.75)


def crop(draw):
    size, offsets = draw.several(2, 1, 4), draw.several(2, 0, 3)
    x = draw.input((2, *(n + offset + draw.between(0, 2) for n, offset in zip(size, offsets))))
    return draw.call(C.crop_manual, x, draw.input((2, *size)), offset_y=offsets[0], offset_x=offsets[1])


def automatic_crop(draw):
    """Down and up again, as in a network for segmentation."""
    draw.hardship.avoid("nan", "infinity")  # As for any ReLU.
    x, stride = _image(draw, 2, (10, 10)), draw.between(1, 3)
    other = draw.choice([x, x, draw.input(draw.feeds["x0"].shape[-3:], dynamic=max(draw.dynamic, 1))])
    options = {"strides": (2, stride, stride), "auto_padding": [False, *draw.flags(2)]}
    y = C.relu(draw.call(C.convolution, draw.parameter((2, 2, *draw.several(2, 1, 4))), other, **options))
    y = draw.call(C.pooling, y, pooling_type=0, pooling_window_shape=draw.several(2, 1, 3), auto_padding=draw.flags(2))
    options["auto_padding"] = [False, *draw.flags(2)]
    y = draw.call(C.convolution_transpose, draw.parameter((2, 2, *draw.several(2, 1, 5))), y, **options)
    order = draw.choice([1, -1])
    if other is x:
        return draw.call(C.crop_automatic, *(x, y)[::order])
    return draw.call(C.crop_automatic_with_ancestors, *(x, y)[::order], *(x, other)[::order])


FAMILIES = [
    *[convolution, convolution_transpose, pooling] * 3,
    convolution_layer,
    convolution_with_stated_padding,
    convolution_along_every_axis,
    pooling_with_stated_padding,
    global_pooling,
    unpooling,
    batch_normalization,
    local_response_normalization,
    crop,
    automatic_crop,
]
