"""Slicing, reshaping, joining, padding and indexing."""

import numpy as np
import tensorflow.compat.v1 as tf
from drawing import IS_VERSION_2


def strided_slice(draw):
    count = draw.integer(1, 4)
    masks = {name + "_mask": draw.integer(0, 2**count - 1) for name in ("begin", "end")}
    for name in ("new_axis", "shrink_axis"):
        masks[name + "_mask"] = draw.integer(0, 2**count - 1) & draw.integer(0, 2**count - 1)
    masks["ellipsis_mask"] = draw.chance(0.4) << draw.integer(0, count - 1)
    steps = [1 if masks["shrink_axis_mask"] >> i & 1 else draw.choice([1, 1, 2, -1, -2]) for i in range(count)]
    begin, end = (draw.setting(draw.integers(count, -limit, limit), "int32") for limit in (3, 7))
    x = draw.input(draw.integers(draw.integer(1, 4), 2, 6), draw.choice("float32 int32"))
    return draw.op("StridedSlice", input=x, begin=begin, end=end, strides=draw.setting(steps, "int32"), **masks)


def plain_slice(draw):
    shape = draw.shape(1)
    begin = [draw.integer(0, length - 1) for length in shape]
    size = [draw.integer(-1, length - start) for length, start in zip(shape, begin)]
    return draw.op(
        "Slice", input=draw.input(shape), begin=draw.setting(begin, "int32"), size=draw.setting(size, "int32")
    )


def reshaping(draw):
    shape = draw.shape(1, longest=3)
    x, target = draw.input(shape), draw.random.permutation([*shape, 1])
    target[draw.axis(len(target))] = -1
    ones = tuple(
        axis - len(shape) * draw.chance() for axis, length in enumerate(shape) if length == 1 and draw.chance()
    )
    return [
        draw.op("Reshape", tensor=x, shape=draw.setting(target)),
        draw.op("Reshape", tensor=x, shape=tf.stack([tf.shape(x)[0], tf.reduce_prod(tf.shape(x)[1:])])),
        draw.op("Reshape", tensor=x, shape=tf.stack([tf.shape(x)[0], -1])),
        draw.op("Squeeze", input=x, axis=ones),
        draw.op("ExpandDims", input=x, axis=draw.setting(draw.axis(len(shape) + 1))),
        draw.op("Transpose", x=x, perm=draw.setting(draw.random.permutation(len(shape)))),
        tf.stack([tf.size(x), tf.rank(x)]),
        draw.op("BroadcastArgs", s0=draw.setting(draw.broadcastable(shape), "int32"), s1=tf.shape(x)),
    ]


def repeating(draw):
    shape = draw.shape(1, 3)
    return [
        draw.op("Tile", input=draw.input(shape), multiples=draw.setting(draw.integers(len(shape), 0, 3))),
        draw.op("BroadcastTo", input=draw.input(draw.broadcastable(shape)), shape=draw.setting(shape, "int32")),
    ]


def joining(draw):
    shape = draw.shape(1)
    axis, x = draw.axis(len(shape)), draw.input(shape)
    other = list(shape)
    other[axis] = draw.integer(0, 3)
    return [
        draw.op("ConcatV2", values=[x, draw.input(other), x], axis=draw.setting(axis, "int32")),
        draw.op("Pack", values=[x, draw.weight(shape)], axis=draw.axis(len(shape) + 1)),
        *draw.op("Unpack", value=x, num=shape[axis], axis=axis),
    ]


def splitting(draw):
    shape, sizes = draw.shape(1, 3), draw.integers(draw.integer(1, 3), 0, 3)
    axis = draw.axis(len(shape))
    shape[axis] = sum(sizes)
    if draw.chance():
        sizes[draw.axis(len(sizes))] = -1
    x, parts = draw.input(shape), draw.choice([n for n in (1, 2, 3) if shape[axis] % n == 0])
    return [
        *draw.op("SplitV", value=x, size_splits=draw.setting(sizes), axis=axis, num_split=len(sizes)),
        *draw.op("Split", axis=draw.setting(axis, "int32"), value=x, num_split=parts),
    ]


def padding(draw):
    shape, mode = draw.shape(1), draw.choice("REFLECT SYMMETRIC")
    x = draw.input(shape, draw.choice("float32 int32"))
    amounts = draw.setting([draw.integers(2, 0, length - (mode == "REFLECT")) for length in shape], "int32")
    return [
        draw.op("Pad", input=x, paddings=amounts),
        draw.op("PadV2", input=x, paddings=amounts, constant_values=tf.constant(7, x.dtype)),
        draw.op("MirrorPad", input=x, paddings=amounts, mode=mode),
    ]


def reversing(draw):
    shape = draw.shape(2)
    x, (batch, steps) = draw.input(shape), draw.random.permutation(len(shape))[:2].tolist()
    lengths = draw.setting(draw.integers(shape[batch], 0, shape[steps]))
    return [
        draw.op("ReverseV2", tensor=x, axis=draw.setting(draw.axes(len(shape)), "int32")),
        draw.op("Reverse", tensor=x, dims=draw.array([len(shape)], "bool")),
        draw.op("ReverseSequence", input=x, seq_lengths=lengths, seq_dim=steps, batch_dim=batch),
        draw.op("Roll", input=x, shift=draw.setting(draw.integers(2, -7, 7)), axis=(batch, draw.axis(len(shape)))),
    ]


def gathering(draw):
    shape = draw.shape(1)
    axis = draw.integer(0, len(shape) - 1)
    batch = draw.integer(0, axis) * draw.chance()
    indices = draw.setting(draw.random.randint(shape[axis], size=shape[:batch] + draw.shape(0, 2)))
    table = draw.weight(shape)
    if hasattr(table, "handle") and axis == batch:
        if batch:
            draw.differentiated = []  # TensorFlow's gradient takes no notice of the batch axes.
        return draw.op("ResourceGather", resource=table.handle, indices=indices, batch_dims=batch, dtype=tf.float32)
    if not IS_VERSION_2 and 0 < batch < axis:
        draw.differentiated = []  # TensorFlow 1.15's gradient then disagrees with 2's.
    return draw.op("GatherV2", params=table, indices=indices, axis=axis, batch_dims=batch)


def index_tuples(draw):
    shape = draw.shape(1)
    depth = draw.integer(1, len(shape))
    places = draw.shape(1, 2, 3)
    numbers = np.stack([draw.random.randint(n, size=places) for n in shape[:depth]], -1)
    indices = draw.setting(numbers, "int32")
    if len(np.unique(numbers.reshape(-1, depth), axis=0)) < np.prod(places):
        draw.differentiated = [0, 1]  # TensorFlow gives a gradient to an update that a later one overwrites.
    x, updates = draw.input(shape), draw.input(places + shape[depth:])
    return [
        draw.op("GatherNd", params=x, indices=indices),
        draw.op("ScatterNd", indices=indices, updates=updates, shape=draw.setting(shape, "int32")),
        draw.op("TensorScatter" + draw.choice("Update Add Sub Max Min"), tensor=x, indices=indices, updates=updates),
    ]


def one_hot(draw):
    shape = draw.shape(0, 3)
    indices, depth = draw.input(shape, draw.choice("int32 int64 uint8")), draw.setting(draw.integer(1, 8), "int32")
    return draw.op(
        "OneHot", indices=indices, depth=depth, on_value=2.0, off_value=-1.0, axis=draw.integer(-1, len(shape))
    )


def selecting(draw):
    count = draw.integer(0, 9)
    numbers, parts = draw.input([count], "int32"), draw.setting(draw.integers(count, 0, 2), "int32")
    rows = draw.op("DynamicPartition", data=draw.input([count, 2]), partitions=parts, num_partitions=3)
    places = draw.op("DynamicPartition", data=tf.range(count)[::-1], partitions=parts, num_partitions=3)
    return [
        *rows,
        draw.op("DynamicStitch", indices=places, data=rows),
        *draw.op("Unique", x=numbers // 3),
        *draw.op("ListDiff", x=numbers, y=draw.input([5], "int32")),
        draw.op(
            "SparseToDense", sparse_indices=places[0][::-1], output_shape=(count,), sparse_values=1, default_value=7
        ),
        draw.op("Where", condition=draw.input(draw.shape(1), draw.choice("bool int32"))),
    ]


def batch_blocks(draw):
    blocks = draw.integers(draw.integer(1, 3), 1, 3)
    lengths = draw.integers(len(blocks), 1, 6)
    before = draw.integers(len(blocks), 0, 2)
    pads = [[first, -(length + first) % block] for length, first, block in zip(lengths, before, blocks)]
    x, block_shape = draw.input([2, *lengths, *draw.shape(0, 2, 2)]), draw.setting(blocks, "int32")
    spread = draw.op("SpaceToBatchND", input=x, block_shape=block_shape, paddings=draw.setting(pads, "int32"))
    crops = draw.setting([[draw.integer(0, first), last] for first, last in pads], "int32")
    return [spread, draw.op("BatchToSpaceND", input=spread, block_shape=block_shape, crops=crops)]


FAMILIES = [
    *[strided_slice] * 3,
    plain_slice,
    reshaping,
    repeating,
    joining,
    splitting,
    padding,
    reversing,
    gathering,
    index_tuples,
    one_hot,
    selecting,
    batch_blocks,
]
