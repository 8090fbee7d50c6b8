"""Operators on bytes. Int8 results are dequantised, and their steps are far wider than a comparison's tolerance."""

import numpy as np
from detection import regions

PROBABILITIES = {"Y_scale": 1 / 256, "Y_zero_point": 0}


def _grid(case, scale=0.02):
    """Powers of two make for many ties."""
    factor = case.choice(1.0, float(case.random.uniform(0.5, 2)))
    return {
        "Y_scale": factor * 2.0 ** round(np.log2(scale)),
        "Y_zero_point": case.choice(0, *case.integers(60, 190, 3)),
    }


def _codes(case, shape, grid):
    return case.step("Int8Quantize", [case.data(shape)], **grid)[0]


def _result(case, kind, inputs, outputs=1, **arguments):
    case.result("Int8Dequantize", case.step(kind, inputs, outputs, **arguments)[:1])


def _parameters(case, shape, count):
    codes, bias = np.uint8(case.random.randint(0, 256, shape)), np.int32(case.random.randint(-3000, 3000, count))
    return [
        case.fill("Int8GivenTensorFill", codes, codes.tobytes(), **_grid(case, 0.004)),
        case.fill("Int8GivenIntTensorFill", bias, bias.tolist(), Y_scale=1e-4, Y_zero_point=0),
    ]


def _window(case):
    case.hardship.empty_only_first_axes()
    padding = case.choice({}, {"pads": case.integers(0, 1, 4)}, {"legacy_pad": case.integer(1, 2)})
    return {"order": "NHWC", "kernels": case.integers(2, 3, 2), **padding, **case.some(strides=case.integers(1, 2, 2))}


def int8_products(case):
    (groups, maps), depth, window = case.integers(1, 3, 2), case.choice(1, 3, 9), _window(case)
    shape = [case.integer(1, 2), *case.integers(5, 7, 2), groups * depth]
    x = _codes(case, shape, _grid(case))
    parameters = _parameters(case, [groups * maps, *window["kernels"], depth], groups * maps)
    settings = {**window, "group": groups, **case.some(dilation=2), **_grid(case, 0.05)}
    _result(case, case.choice("Int8Conv", "Int8ConvRelu"), [x, *parameters], **settings)
    _result(case, "Int8FC", [x, *_parameters(case, [maps, int(np.prod(shape[1:]))], maps)], **_grid(case, 0.2))


def int8_transposed(case):
    (depth, maps), window = case.integers(1, 9, 2), _window(case)
    x = _codes(case, [*case.integers(1, 4, 3), depth], _grid(case))
    parameters = _parameters(case, [depth, *window["kernels"], maps], maps)
    if window.get("strides") == [2, 2]:
        window.update(case.some(adj=1))
    _result(case, "Int8ConvTranspose", [x, *parameters], **window, **_grid(case, 0.05))


def int8_pools(case):
    grid, relu = _grid(case), case.choice("", "Relu")
    x = _codes(case, [case.integer(1, 2), *case.integers(3, 7, 2), case.choice(1, 3, 11)], grid)
    window = {"order": "NHWC", "global_pooling": 1} if case.chance(0.2) else _window(case)
    _result(case, "Int8MaxPool" + relu, [x], **window, **grid)
    _result(case, "Int8AveragePool" + relu, [x], **window, **case.choice(grid, _grid(case)))


def int8_elements(case):
    shape, grid = case.integers(2, 6, case.integer(2, 4)), _grid(case)
    x, y = _codes(case, shape, grid), _codes(case, shape, _grid(case, case.choice(0.02, 0.2)))
    _result(case, case.choice("Int8Add", "Int8Sum") + case.choice("", "Relu"), [x, y], **_grid(case, 0.03))
    _result(case, "Int8Relu", [x], **grid)
    _result(case, "Int8LeakyRelu", [x], **_grid(case), **case.some(alpha=0.25))
    _result(case, "Int8Sigmoid", [x], **PROBABILITIES)
    _result(case, "Int8Softmax", [y], **PROBABILITIES)


def int8_shapes(case):
    shape, grid = [*case.integers(2, 4, 3), 6], _grid(case)
    x, y = _codes(case, shape, grid), _codes(case, shape, _grid(case))
    _result(case, "Int8Concat", [x, y], **case.some(axis=2, order=case.choice("NHWC", "NCHW")), **grid)
    _result(case, "Int8Flatten", [x], **case.some(axis=2), **grid)
    _result(case, "Int8Reshape", [x], 2, shape=[0, -1, 3], **grid)
    _result(case, "Int8Slice", [x], starts=[0, 1, 0, 0], ends=[-1] * 4, **grid)
    _result(case, "Int8Transpose", [x], **case.some(axes=case.random.permutation(4).tolist()), **grid)
    _result(case, "Int8ChannelShuffle", [x], order="NHWC", kernel=1, group=case.integer(2, 3), **grid)
    scaling = case.choice({"height_scale": 2.0, "width_scale": 1.5}, {"output_size": case.integers(2, 9, 2)})
    _result(case, "Int8ResizeNearest", [x], **scaling, **grid)


def int8_regions(case):
    images, grid = case.integer(1, 2), _grid(case)
    operands = [_codes(case, [images, *case.integers(4, 9, 3)], grid), regions(case, case.integer(0, 4), images, 12.0)]
    settings = case.some(spatial_scale=0.5, pooled_h=2, pooled_w=3, sampling_ratio=case.integer(0, 3), aligned=1)
    _result(case, "Int8RoIAlign", operands, **settings, **case.choice(grid, _grid(case)))


def stylizers(case):
    pixels, mean = np.uint8(case.random.randint(0, 256, [1, *case.integers(1, 6, 2), 4])), case.data([3])
    case.result("PackedInt8BGRANHWCToNCHWCStylizerPreprocess", [case.input(pixels), mean], noise_std=0.0)
    planes = case.input(case.normal([1, 3, *case.integers(1, 6, 2)]) * 200)
    case.result("BRGNCHWCToPackedInt8BGRAStylizerDeprocess", [planes, mean])


FAMILIES = [stylizers, int8_products, int8_transposed, int8_pools, int8_elements, int8_shapes, int8_regions]
