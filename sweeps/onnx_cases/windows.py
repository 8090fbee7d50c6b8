"""Convolutions and pools."""

import math

import numpy as np
from drawing import require


def _window(case, rank, dilations_since=0):
    size = case.integers(rank, 1, 4)
    auto_pad = case.pick(None, None, None, "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    pads = [case.between(0, cells - 1) for cells in size * 2]
    return {
        "kernel_shape": size,
        "strides": case.maybe(case.integers(rank, 1, case.pick(3, 7))),
        "dilations": case.maybe(case.integers(rank, 1, 3), dilations_since),
        "auto_pad": auto_pad,
        "pads": pads if auto_pad in (None, "NOTSET") and case.between(0, 3) else None,
    }


def _steps_and_extents(window):
    ones = [1] * len(window["kernel_shape"])
    extents = [(size - 1) * gap + 1 for size, gap in zip(window["kernel_shape"], window["dilations"] or ones)]
    return window["strides"] or ones, extents


def _image(case, window, channels):
    case.hardship.empty_only_first_axes()  # onnxruntime refuses an image without cells.
    return [case.between(1, 2), channels, *(extent + case.between(0, 6) for extent in _steps_and_extents(window)[1])]


def convolution(case):
    window, groups = _window(case, case.pick(1, 2, 2, 2, 3)), case.pick(1, 1, 2, 3, 8)
    per_group, maps = case.pick(1, 2, 5), groups * case.pick(1, 2, 9)
    x = case.data(_image(case, window, groups * per_group))
    w = case.weight([maps, per_group, *window["kernel_shape"]])
    window["kernel_shape"] = case.maybe(window["kernel_shape"])
    case.node("Conv", x, w, case.optional_weight([maps]), group=groups, **window)


def transposed_convolution(case):
    case.hardship.empty_only_first_axes()  # We refuse an image without cells, to which onnxruntime may add some.
    rank, groups = case.pick(1, 2, 2, 3), case.between(1, 3)
    window, channels, per_group = _window(case, rank), groups * case.between(1, 3), case.between(1, 3)
    sizes, (steps, extents) = case.integers(rank, 1, 5), _steps_and_extents(window)
    extra = case.maybe([case.between(0, step - 1) for step in steps])
    covered = [(size - 1) * step + extent for size, step, extent in zip(sizes, steps, extents)]
    wanted = [max(size + case.between(-3, 2), 1) for size in covered] if case.between(0, 2) == 0 else None
    x = case.data([case.between(1, 2), channels, *sizes])
    w, b = case.weight([channels, per_group, *window["kernel_shape"]]), case.optional_weight([groups * per_group])
    case.node("ConvTranspose", x, w, b, group=groups, output_padding=extra, output_shape=wanted, **window)


def _pool(case, op, dilations_since, ceil_since, dtype="float32", **attributes):
    window = _window(case, case.pick(1, 2, 2, 2, 3), dilations_since)
    ceil_mode, shape = case.maybe(1, ceil_since), _image(case, window, case.pick(1, 3, 17))
    dilated = max(window["dilations"] or [1]) > 1
    # Against ONNX's own tests, onnxruntime pads SAME for the undilated window, and does not count an overhang.
    require(not (dilated and (window["auto_pad"] or "").startswith("SAME")))
    require(not (dilated and ceil_mode and attributes.get("count_include_pad")))
    case.node(op, case.data(shape, dtype), ceil_mode=ceil_mode, **window, **attributes)


def max_pool(case):
    case.hardship.avoid("nan", "infinity")  # What onnxruntime makes of NaN and -inf depends on their place in a vector.
    case.hardship.avoid("misfit")  # Of its versions, only the newest raise where SAME leaves a cell unread.
    dtype = case.pick("float32", "float32", "float64", "int8")
    _pool(case, "MaxPool", 10, 10, dtype, outputs=case.between(1, 2), storage_order=case.maybe(1, 8))


def average_pool(case):
    _pool(case, "AveragePool", 19, 10, count_include_pad=case.maybe(1))


def lp_pool(case):
    _pool(case, "LpPool", 18, 18, p=case.maybe(case.between(1, 3)))


def global_pool(case):
    op = case.pick("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
    case.hardship.empty_only_first_axes()  # onnxruntime refuses an image without cells.
    if op == "GlobalMaxPool":
        case.hardship.avoid("nan", "infinity")
    case.node(op, case.data(case.shape(3, 5)), p=case.between(1, 3) if op == "GlobalLpPool" else None)


def max_unpool(case):
    case.hardship.empty_only_first_axes()
    shape = case.shape(3, 4)
    size, steps = case.integers(len(shape) - 2, 2, 3), case.integers(len(shape) - 2, 1, 3)
    pads = case.integers(2 * len(size), 0, 1)
    covered = [(n - 1) * s + k - a - b for n, s, k, a, b in zip(shape[2:], steps, size, pads, pads[len(size) :])]
    wanted = case.maybe([*shape[:2], *(n + case.flag() for n in covered)])
    cells = math.prod(shape[:2] + covered)
    require(cells >= math.prod(shape))
    indices = case.feed(np.reshape(case.rng.sample(range(cells), math.prod(shape)), shape))
    case.node("MaxUnpool", case.data(shape), indices, case.setting(wanted), kernel_shape=size, strides=steps, pads=pads)


def _explicit_window(case, rank):
    """A window with stated pads, an image for it, and how many windows fit on each of its spatial axes."""
    window = _window(case, rank) | {"auto_pad": None}
    image, pads = _image(case, window, 4), window["pads"] or [0] * 2 * rank
    axes = zip(image[2:], pads, pads[rank:], *_steps_and_extents(window))
    return window, image, [(size + before + after - extent) // step + 1 for size, before, after, step, extent in axes]


def columns_to_image(case):
    window, image, counts = _explicit_window(case, case.between(1, 3))
    # Unless dilated blocks have two axes, onnxruntime takes their extents for their sizes, and reads stray memory.
    require(len(counts) == 2 or not window["dilations"])
    block = window.pop("kernel_shape")
    x = case.data([image[0], image[1] * math.prod(block), math.prod(counts)])
    case.node("Col2Im", x, case.setting(image[2:]), case.setting(block), **window)


def deformable_convolution(case):
    case.hardship.avoid("nan", "infinity")  # onnxruntime converts such an offset to an integer.
    window, image, counts = _explicit_window(case, 2)
    groups, offset_groups = case.integers(2, 1, 2)
    cells = offset_groups * math.prod(window["kernel_shape"])
    x, w = case.data(image), case.weight([6, image[1] // groups, *window["kernel_shape"]])
    offsets, mask = case.data([image[0], 2 * cells, *counts]), case.optional_weight([image[0], cells, *counts])
    bias = case.optional_weight([6])
    case.node("DeformConv", x, w, offsets, bias, mask, group=groups, offset_group=offset_groups, **window)


FAMILIES = [
    *[convolution, transposed_convolution, max_pool, average_pool] * 2,
    lp_pool,
    global_pool,
    max_unpool,
    columns_to_image,
    deformable_convolution,
]
