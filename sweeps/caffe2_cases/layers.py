"""Windows, normalisation, products and images."""

import numpy as np

VALID, SAME, CAFFE_POOLING = 1, 2, 3


def ordered(order, first, channels, spatial):
    return [first, channels, *spatial] if order == "NCHW" else [first, *spatial, channels]


def spell(case, name, values, suffixes="hw"):
    """One of the spellings that these values allow."""
    spellings = [{name + "s": values}]
    if len(values) == len(suffixes):
        spellings.append({f"{name}_{suffix}": value for suffix, value in zip(suffixes, values)})
        spellings.append({name + "s": values, name: 5})
        if len(set(values)) == 1:
            spellings += [{name: values[0]}, {name: values[0], f"{name}_{suffixes[0]}": 3}]
    return case.choice(*spellings)


def per_axis(case, low, high, count):
    return [case.integer(low, high)] * count if case.chance(0.4) else case.integers(low, high, count)


def window(case, kernel, legacy_pad, most_pad, strides=None):
    rank = len(kernel)
    arguments, strides = spell(case, "kernel", kernel), strides or per_axis(case, 1, 4, rank)
    if legacy_pad == CAFFE_POOLING:
        # A longer step can put a window beyond the input, where Caffe2 reads stray memory.
        strides = list(map(min, strides, kernel))
    if set(strides) != {1} or case.chance():
        arguments.update(spell(case, "stride", strides))
    if legacy_pad not in (VALID, SAME) and case.chance(0.7):
        arguments.update(spell(case, "pad", per_axis(case, 0, most_pad, 2 * rank), "tlbr"))
    return {**arguments, "legacy_pad": legacy_pad} if legacy_pad else arguments


def image(case, rank, channels, least=1):
    case.hardship.empty_only_first_axes()  # Caffe2 refuses an image without cells.
    order = case.choice("NCHW", "NHWC")
    return order, case.data(ordered(order, case.integer(1, 3), channels, case.integers(least, 9, rank)))


def convolution(case):
    rank, group, legacy_pad = case.choice(1, 2, 2, 2, 3), case.choice(1, 1, 2, 3), case.choice(0, 0, 0, 1, 2, 3)
    channels, maps, kernel = case.integer(1, 3), group * case.integer(1, 3), per_axis(case, 1, 4, rank)
    order, x = image(case, rank, group * channels, least=4 if legacy_pad else 1)
    arguments = window(case, kernel, legacy_pad, most_pad=3)
    if not legacy_pad and case.chance():
        arguments.update(spell(case, "dilation", per_axis(case, 1, 3, rank)))
    inputs = [x, case.weight(ordered(order, maps, channels, kernel)), case.weight([maps])][: case.integer(2, 3)]
    kind = case.choice("Conv", "Conv", f"Conv{rank}D", "ConvRelu")
    case.result(kind, inputs, order=order, group=group, **arguments)


def transposed_convolution(case):
    group, kernel = case.choice(1, 1, 2), per_axis(case, 1, 4, 2)
    channels, maps = group * case.integer(1, 3), case.integer(1, 3)
    order, x = image(case, 2, channels, least=3)
    strides = per_axis(case, 1, 4, 2)
    arguments = window(case, kernel, case.choice(0, 0, 0, VALID, SAME), most_pad=1, strides=strides)
    if case.chance():
        arguments.update(spell(case, "adj", [case.integer(0, stride - 1) for stride in strides]))
    inputs = [x, case.weight(ordered(order, channels, maps, kernel)), case.weight([group * maps])][: case.integer(2, 3)]
    case.result("ConvTranspose", inputs, order=order, group=group, **arguments, **case.some(dilation=2))


def locally_connected(case):
    order, rank = case.choice("NCHW", "NHWC"), case.integer(1, 3)
    sizes, kernel, strides = case.integers(3, 5, rank), case.integers(1, 3, rank), case.integers(1, 2, rank)
    pads = case.integers(0, 1, 2 * rank)
    places = [(n + a + b - k) // s + 1 for n, k, s, a, b in zip(sizes, kernel, strides, pads, pads[rank:])]
    inputs = [
        case.data(ordered(order, 2, 3, sizes)),
        case.weight(places + ordered(order, 2, 3, kernel)),
        case.weight([*places, 2]),
    ]
    case.result("LC", inputs[: case.integer(2, 3)], order=order, kernels=kernel, strides=strides, pads=pads)


def pooling(case):
    kind = case.choice("MaxPool", "MaxPool", "AveragePool", "AveragePool", "LpPool")
    rank, legacy_pad = 2 if kind == "LpPool" else case.choice(1, 2, 2, 2, 3), case.choice(0, 0, 1, 2, 3, 3)
    order, x = image(case, rank, case.integer(1, 3), least=4 if legacy_pad in (VALID, CAFFE_POOLING) else 2)
    if kind == "MaxPool" and (order == "NCHW" or rank == 1):
        case.hardship.avoid("nan")  # Caffe2 sees one only in some cells of a window.
    arguments = window(case, per_axis(case, 1, 4, rank), legacy_pad, most_pad=2)
    if case.chance(0.1):
        arguments = {"global_pooling": 1, "kernels": [0] * rank}
    suffix = "" if kind == "LpPool" else case.choice("", f"{rank}D")
    case.result(kind + suffix, [x], order=order, **arguments, **case.some(count_include_pad=1, p=case.choice(1.0, 3.0)))


def batch_normalization(case):
    # Caffe2's variance is E[x²] - E[x]², which is NaN where ours is infinite.
    case.hardship.avoid("overflow", "infinity")
    channels = case.integer(1, 4)
    order, x = image(case, case.integer(0, 3), channels, least=2)
    inputs = [x, *(case.weight([channels]) for _ in range(3)), case.constant(case.positive([channels]))]
    arguments = {"order": order, **case.some(epsilon=0.01, momentum=0.7)}
    if case.chance(0.6):
        case.result("SpatialBN", inputs, is_test=1, **arguments)
    else:
        case.hardship.avoid("empty", "nan")  # Caffe2 takes the variance of either for 0.
        case.result("SpatialBN", inputs, ["y", *inputs[3:], "mean", "inverse_deviation"], is_test=0, **arguments)


def channel_normalization(case):
    case.hardship.avoid("overflow", "infinity", "empty")
    group, kind = case.integer(1, 3), case.choice("InstanceNorm", "GroupNorm", "AffineChannel", "PRelu", "LRN")
    channels = group * case.integer(1, 3)
    order, x = image(case, 2 if kind == "LRN" else case.integer(1, 3), channels, least=4)
    if kind == "LRN":
        arguments = {"size": case.choice(1, 3, 5), "alpha": 0.4, "beta": case.choice(0.5, 0.75), **case.some(bias=2.0)}
        case.result(kind, [x], case.integer(1, 2), order=order, **arguments)
    elif kind == "PRelu":
        case.result(kind, [x, case.weight(case.choice([1], [channels], [channels, 1, 1]))], order=order)
    else:
        inputs = [x, case.weight([channels]), case.weight([channels])]
        case.result(kind, inputs, case.choice(1, 3), order=order, group=group, **case.some(epsilon=0.05))


def trailing_normalization(case):
    case.hardship.avoid("overflow", "infinity", "empty")
    shape = [*case.shape(1, 3), 5]
    axis = case.axis(len(shape))
    x, parameters = case.data(shape), [case.weight([int(np.prod(shape[axis:]))]) for _ in range(2)]
    case.result("LayerNorm", [x], 3, axis=axis, **case.some(epsilon=0.1))
    case.result("LayerNorm", [x, *parameters], 3, axis=axis, elementwise_affine=1)
    case.result("RMSNorm", [x, *parameters], 2, axis=axis, **case.some(eps=0.1))
    case.result("ElementwiseLinear", [x, *parameters], axis=axis)
    case.result(case.choice("Normalize", "NormalizeL1", "Softmax"), [x], **case.some(axis=axis))


def products(case):
    shape, maps = case.shape(), case.shape(1, 2)
    axis = case.axis(len(shape))
    x, inner, bias = case.data(shape), int(np.prod(shape[axis:])), case.weight([int(np.prod(maps))])
    case.result("FC", [x, case.weight(maps + shape[axis:]), bias], axis=axis, axis_w=len(maps))
    case.result("FCTransposed", [x, case.weight([inner, *maps]), bias], axis=axis)
    case.result("MatMul", [x, case.operand(case.normal([inner, *maps]))], axis_a=axis)
    rows = int(np.prod(shape[:axis]))
    case.result("MatMul", [x, case.weight([*maps, rows])], axis_a=axis, axis_b=-1, trans_a=1, trans_b=1)


def batch_products(case):
    inner, batch, operands, transposed = case.integer(1, 4), case.shape(0, 2), [], case.integers(0, 1, 2)
    for matrix, swap in zip(([case.integer(1, 3), inner], [inner, case.integer(1, 3)]), transposed):
        leading = [case.choice(size, size, 1) for size in batch[case.integer(0, len(batch)) :]]
        operands.append(case.data([inner] if case.chance(0.2) else leading + matrix[:: -1 if swap else 1]))
    if case.feeds[operands[1]].ndim == 1:
        transposed[0] = 0  # Caffe2 sizes this product's output wrongly, and writes beyond it
    case.result("BatchMatMul", operands, trans_a=transposed[0], trans_b=transposed[1], **case.some(broadcast=1))


def padding(case):
    order, x = image(case, 2, 2, least=4)
    mode = case.choice("constant", "reflect", "edge")
    pads = spell(case, "pad", per_axis(case, -1 if mode == "constant" else 0, 3, 4), "tlbr")
    case.result("PadImage", [x], order=order, mode=mode, **pads, **case.some(value=0.5))


def resizing(case):
    kind = case.choice("ResizeNearest", "ResizeNearest", "UpsampleBilinear", "ResizeNearest3D")
    scales = [case.choice(0.5, 0.7, 1.0, 1.1, 1.3, 1.5, 2.0, 2.0, 2.5, 3.0, 10 / 3) for _ in range(3)]
    x = case.data([2, *case.integers(2, 10, 4 if kind == "ResizeNearest3D" else 3)])
    order = case.some(order="NHWC")
    if kind != "ResizeNearest3D" and case.chance():
        case.result(kind, [x, case.operand(np.float32(scales[:2]))], **order)
    else:
        case.result(
            kind, [x], **order, **case.some(height_scale=scales[0], width_scale=scales[1], temporal_scale=scales[2])
        )


def blocks(case):
    block = case.integer(1, 3)
    x = case.data([block * block * case.integer(1, 2), 6, *case.integers(4, 8, 2)])
    if case.chance(0.3):
        case.result("ChannelShuffle", [x], group=case.integer(1, 3), **case.some(order="NHWC"))
    else:
        pads = case.some(pad=1, pad_t=case.integer(0, 2), pad_r=2)
        case.result(case.choice("SpaceToBatch", "BatchToSpace"), [x], block_size=block, **pads)


FAMILIES = [
    *[convolution, pooling] * 3,
    transposed_convolution,
    locally_connected,
    batch_normalization,
    channel_normalization,
    trailing_normalization,
    products,
    batch_products,
    padding,
    resizing,
    blocks,
]
