"""The layers that rearrange, and nets whose wiring matters."""

import numpy as np


def concat(case):
    shape = case.shape(case.integer(1, 4))
    axis = case.axis(len(shape))
    bottoms = [
        case.input([case.integer(1, 3) if i == axis % len(shape) else n for i, n in enumerate(shape)])
        for _ in range(case.integer(1, 3))
    ]
    case.layer("Concat", bottoms, concat_param={"concat_dim" if axis >= 0 and case.chance() else "axis": axis})


def slices(case):
    shape, sizes = case.shape(case.integer(1, 4)), case.shape(case.integer(1, 3))
    axis, points = case.axis(len(shape)), case.maybe(np.cumsum(sizes)[:-1].tolist())
    shape[axis] = sum(sizes) if points else sizes[0] * len(sizes)
    settings = {"slice_dim" if axis >= 0 and case.chance() else "axis": axis, "slice_point": points}
    case.layer("Slice", case.input(shape), len(sizes), slice_param=settings)


def flatten(case):
    shape = case.shape(case.integer(2, 5))
    axis = case.integer(0, len(shape) - 1)
    case.layer(
        "Flatten", case.input(shape), flatten_param={"axis": axis, "end_axis": case.maybe(case.axis(len(shape), axis))}
    )


def reshape(case):
    shape = case.shape(case.integer(1, 4))
    start = case.integer(0, len(shape))
    count = case.integer(0, len(shape) - start)
    old = shape[start : start + count]
    new = [int(length) for length in case.random.permutation(old + [1] * case.integer(0, 2))]
    new = [0 if old[place : place + 1] == [length] and case.chance() else length for place, length in enumerate(new)]
    if new and case.chance():
        new[case.integer(0, len(new) - 1)] = -1
    settings = {
        "axis": start - case.pick(0, len(shape) + 1),
        "num_axes": None if start + count == len(shape) else count,
    }
    case.layer("Reshape", case.input(shape), reshape_param=dict(settings, shape={"dim": new}))


def crop(case):
    shape = case.shape(case.integer(2, 4), 4, 7)
    axis = case.axis(len(shape))
    offset = case.pick(None, 1, case.shape(len(shape[axis:]), 0, 2))
    like = case.input([length - case.integer(2, 3) for length in shape], is_setting=True)
    case.layer("Crop", [case.input(shape), like], crop_param={"axis": axis, "offset": offset})


def tile(case):
    shape = case.shape(case.integer(2, 4))
    case.layer(
        "Tile", case.input(shape), tile_param={"axis": case.maybe(case.axis(len(shape))), "tiles": case.integer(1, 3)}
    )


def selections(case):
    case.has_gradients, shape = False, case.shape(case.integer(1, 3), 2)
    x = case.input(shape)
    if case.chance():
        case.hardship.avoid("misfit")
        case.layer("BatchReindex", [x, case.input([4], case.random.randint(shape[0], size=4), is_setting=True)])
    else:
        selector = case.input(
            [shape[0], *[1] * case.integer(0, 2)], [2, *case.random.randint(2, size=shape[0] - 1)], True
        )
        case.layer("Filter", [x, case.input([shape[0], 2]), selector], 2)


def parameter(case):
    case.hardship.avoid("misfit")
    shape = case.shape(2)
    case.layer("Eltwise", [case.input(shape), case.layer("Parameter", [], parameter_param={"shape": {"dim": shape}})])


def shared_weights(case):
    case.has_gradients = False  # One weight stands for both of Caffe's.
    width, permissive = case.integer(2, 4), case.maybe("PERMISSIVE")
    names = [{"name": "w", "share_mode": permissive}, {"name": case.pick("b", "")}]
    x = case.layer("InnerProduct", case.input([2, 2 * width]), param=names, inner_product_param={"num_output": width})
    other = case.input([2, width if permissive else 2 * width])
    settings = {"num_output": 2 * width if permissive else width}
    case.layer("InnerProduct", other, param=names[: 1 if permissive else 2], inner_product_param=settings)
    case.layer("TanH", x)


def phases_and_stages(case):
    stages, level = [stage for stage in "ab" if case.chance()], case.integer(0, 2)
    case.lines.append("state { level: %d %s }" % (level, " ".join(f'stage: "{stage}"' for stage in stages)))
    x = case.layer("Power", case.input(case.shape(2)))

    def rule():
        bounds = {"min_level": case.maybe(1, 0.3), "max_level": case.maybe(1, 0.3)}
        return dict(
            bounds, phase=case.pick(None, "TRAIN", "TEST"), stage=case.maybe("a", 0.3), not_stage=case.maybe("b", 0.3)
        )

    for shift in (1, 2, 4, 8):
        rules = {case.pick("include", "exclude"): [rule() for _ in range(case.integer(1, 2))]}
        case.layer("Power", x, in_place=True, power_param={"shift": shift}, **rules)
    case.has_gradients = False


def residual_net(case):
    case.hardship.avoid("infinity", "overflow")
    width = case.integer(2, 20)

    def block(x, stride=1):
        settings = {"num_output": width, "kernel_size": 3, "pad": 1, "stride": stride, "bias_term": case.chance()}
        x = case.layer("BatchNorm", case.layer("Convolution", x, convolution_param=settings), in_place=True)
        return case.layer("Scale", x, in_place=True, scale_param={"bias_term": True})

    x = case.layer("ReLU", block(case.input([case.integer(1, 2), 3, *case.shape(2, 8, 16)]), 2), in_place=True)
    x = case.layer("Pooling", x, pooling_param={"kernel_size": 3, "stride": 2})
    x, spare = case.layer("Split", x, 2)
    case.layer("Silence", spare, 0)
    x = case.layer("ReLU", case.layer("Eltwise", [x, block(x)]), in_place=True)
    x = case.layer(
        "Dropout", case.layer("Pooling", x, pooling_param={"pool": "AVE", "global_pooling": True}), in_place=True
    )
    case.layer("Softmax", case.layer("InnerProduct", x, inner_product_param={"num_output": 5}))


FAMILIES = [
    concat,
    slices,
    flatten,
    reshape,
    crop,
    tile,
    selections,
    parameter,
    shared_weights,
    phases_and_stages,
    residual_net,
]
