"""Shapes, fills, look-ups, and nets that reuse their blobs."""

import numpy as np


def joining(case):
    shape = case.shape(2)
    axis = case.axis(len(shape))
    placement = case.choice({"axis": axis}, {"axis": axis}, {}, {"order": "NHWC"})
    along = placement.get("axis", 3 if placement else 1) % len(shape)
    stacked = case.some(add_axis=1)
    sizes = [shape[along]] * 3 if stacked else case.integers(0, 3, 3)
    parts = [case.data([*shape[:along], size, *shape[along + 1 :]]) for size in sizes]
    joined, lengths = case.result("Concat", parts, 2, **placement, **stacked)
    if stacked or case.chance(0.2):
        case.result("Split", [joined], 3, **placement, **stacked)
    elif case.chance():
        case.result("Split", [joined, lengths], 3, **placement)
    else:
        case.result("Split", [joined], 3, split=sizes, **placement)


def reshaping(case):
    shape = case.shape()
    x, target = case.data(shape), case.random.permutation(shape).tolist()
    target = [0 if new == old and case.chance() else new for new, old in zip(target, shape)]
    if case.chance():
        target[case.integer(0, len(target) - 1) :] = [-1]
    if case.chance():
        y, old = case.result("Reshape", [x], 2, shape=target)
    else:
        y, old = case.result("Reshape", [x, case.operand(np.array(target, case.choice("int32", "int64")))], 2)
    case.result("Reshape", [y, old], 2)
    case.result("ResizeLike", [y, x])
    case.result("Flatten", [x], **case.some(axis=case.integer(0, len(shape))))
    case.result(
        case.choice("FlattenToVec", "MergeDim", "Size", "IsEmpty", "HasElements", "NCHW2NHWC", "NHWC2NCHW"), [x]
    )
    case.result("PrependDim", [x], dim_size=case.choice(1, shape[0]))
    case.result("Shape", [x], **case.some(axes=case.integers(0, len(shape) - 1, 2)))
    case.result("Transpose", [x], **case.some(axes=case.random.permutation(len(shape)).tolist()))
    dims = case.integers(0, len(shape), 2)
    case.result("Squeeze", case.result("ExpandDims", [x], dims=dims), dims=dims)


def reshaping_nothing(case):
    case.hardship.avoid("stray")
    shape = case.shape(2)
    shape[case.choice(0, 0, 1)] = 0
    target = case.choice([0, -1], [0, 0, -1], [-1, 3], [0, 3, -1], [0, 5], [-1], [2, -1])
    if case.chance():
        case.result("Reshape", [case.data(shape)], 2, shape=target)
    else:
        case.result("Reshape", [case.data(shape), case.operand(np.int64(target))], 2)


def slicing(case):
    case.hardship.avoid("misfit")  # Caffe2 cuts one axis at a time.
    shape = case.integers(1, 6, case.integer(1, 4))
    count = case.integer(1, len(shape))
    starts, ends = [0] * count, [case.choice(-1, size, size + 2) for size in shape[:count]]
    axis = case.integer(0, count - 1)
    starts[axis], ends[axis] = case.integers(-shape[axis] - 1, shape[axis] + 1, 2)
    if case.chance():
        case.result("Slice", [case.data(shape)], starts=starts, ends=ends)
    else:
        dtype = case.choice("int32", "int64")
        case.result("Slice", [case.data(shape), *(case.operand(np.array(each, dtype)) for each in (starts, ends))])


def repeating(case):
    shape = case.shape()
    x, axis, tiles = case.data(shape), case.axis(len(shape)), case.integer(1, 3)
    case.result("Tile", [x], tiles=tiles, axis=axis)
    operands = [case.operand(np.array([each], case.choice("int32", "int64"))) for each in (tiles, axis)]
    case.result("Tile", [x, *operands[: case.integer(1, 2)]], axis=axis)
    case.result("NumpyTile", [x, case.operand(np.int64(case.integers(1, 3, len(shape))))])
    target = [case.choice(-1, 1, 3 if size == 1 else size) for size in [1, *shape]][case.integer(0, len(shape)) :]
    case.result("Expand", [x, case.operand(np.int64(target))])


def fills(case):
    x = case.data(case.shape(0))
    settings = case.choice({}, {"value": 2.5}, {"value": 3}, {"value": 3, "dtype": 2}, {"value": 1, "dtype": 5})
    case.result("ConstantFill", [], shape=case.shape(0), **settings)
    case.result("ConstantFill", [x], **settings, **case.some(extra_shape=[2]))
    case.result("ConstantFill", [case.operand(np.int64(case.shape()))], input_as_shape=1, **settings)
    case.result("ConstantFill", [x, case.data([1])])
    case.result("RangeFill", [x])
    case.result("GivenTensorFill", [], shape=[2], values=[1, -2], dtype=case.choice(2, 9, 10))
    case.result("GivenTensorFill", [case.data([2, 1])], values=[0.5, 1.5])
    dtype = case.choice("int32", "int64", "float32")
    bounds = [case.integer(-3, 3), case.integer(-9, 9), case.choice(-2, 1, 3)][: case.integer(1, 3)]
    case.result("Range", [case.operand(np.array(bound, dtype)) for bound in bounds])


def gathering(case):
    case.hardship.avoid("empty")  # Caffe2 checks no index into an empty tensor.
    shape = case.shape(2)
    x, axis, dtype = case.data(shape), case.integer(0, len(shape) - 1), case.choice("int32", "int64")

    def indices(size, lengths):
        return case.operand(np.asarray(case.random.randint(0, size, lengths), dtype))

    case.result(
        "Gather",
        [x, indices(shape[axis], case.shape(0, 2))],
        axis=axis - case.choice(0, len(shape)),
        **case.some(wrap_indices=case.integer(0, 1)),
    )
    case.result("BatchGather", [x, indices(shape[1], [shape[0], 3])], **case.some(match_outer=1))
    case.result("BatchPermutation", [x, case.operand(np.int32(case.random.permutation(shape[0])))])
    case.result("BooleanMask", [x, case.input(case.normal(shape[:1]) > 0)], case.integer(1, 2))
    case.result("OneHot", [case.input(np.int64(case.integers(0, 3, 5))), case.operand(np.int64([4]))])


def reused_blobs(case):
    blobs = [case.data([2, 3]), case.data([2, 3]), case.weight([2, 3])]
    case.result("Sum", blobs)
    for _ in range(case.integer(3, 10)):
        kind, count = case.choice(("Tanh", 1), ("Relu", 1), ("Negative", 1), ("Copy", 1), ("Add", 2), ("Mul", 2))
        target = case.choice(*blobs, "a", "b")
        case.step(kind, [case.choice(*blobs) for _ in range(count)], [target])
        blobs = list(dict.fromkeys([*blobs, target]))
    case.result("Sum", blobs)
    case.outputs += blobs[:1] + blobs[3:]


FAMILIES = [joining, reshaping, reshaping_nothing, slicing, repeating, fills, gathering, reused_blobs]
