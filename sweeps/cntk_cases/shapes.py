"""Reshaping, slicing, joining and indexing."""

import cntk as C
import numpy as np


def _input(draw, shape):
    return draw.input(shape, free=[draw.between(0, len(shape) - 1)] if draw.chance(0.15) else ())


def reshape(draw):
    shape = draw.shape()
    begin = draw.between(0, len(shape))
    end = draw.between(begin, len(shape))
    new = [int(length) for length in draw.random.permutation([*shape[begin:end], 1])]
    merged = draw.between(1, len(new))
    new[:merged] = [draw.choice([C.InferredDimension, int(np.prod(new[:merged]))])]
    return draw.call(C.reshape, _input(draw, shape), shape=tuple(new), begin_axis=begin, end_axis=end)


def change_rank(draw):
    shape = tuple(draw.choice([1, 1, 2, 3]) for _ in range(draw.between(1, 4)))
    x, axis = _input(draw, shape), draw.axis(len(shape))
    if draw.chance(0.5):
        return draw.call(
            C.squeeze, x, axes=draw.choice([None, axis, sorted({axis % len(shape), draw.between(0, len(shape) - 1)})])
        )
    return draw.call(draw.choice([C.expand_dims, C.flatten]), x, axis=axis)


def transpose(draw):
    shape = draw.shape()
    x = _input(draw, shape)
    if draw.chance(0.5):
        return draw.call(C.transpose, x, perm=tuple(int(axis) for axis in draw.random.permutation(len(shape))))
    return draw.call(C.swapaxes, x, axis1=draw.axis(len(shape)), axis2=draw.between(-len(shape) - 1, len(shape) - 1))


def slicing(draw):
    shape = draw.several(draw.between(1, 4), 2, 7)
    axes = [int(axis) for axis in draw.random.permutation(len(shape))[: draw.between(1, len(shape))]]
    begins = [draw.between(0, shape[axis] - 1) for axis in axes]
    ends = [draw.between(begin + 1, shape[axis]) for begin, axis in zip(begins, axes)]

    def from_either_end(indices):
        return [index - shape[axis] * draw.between(0, 1) for index, axis in zip(indices, axes)]

    bounds = {"begin_index": from_either_end(begins), "end_index": from_either_end(ends)}
    strides = [draw.choice([1, 1, 2, 3, -1, -2]) for _ in axes]
    return draw.call(C.slice, _input(draw, shape), axis=axes, strides=strides, **bounds)


def splice(draw):
    shape = draw.shape(1, 3)
    axis = draw.between(-len(shape) - 2, len(shape) - 1)
    others = [draw.operand(draw.choice([shape, draw.broadcastable(shape)])) for _ in range(draw.between(1, 3))]
    others.insert(draw.between(0, len(others)), _input(draw, shape))
    return draw.call(C.splice, *others, axis=axis)


def pad(draw):
    shape, mode = draw.shape(), draw.between(0, 2)
    pattern = [draw.several(2, 0, length - (mode == C.ops.REFLECT_PAD)) for length in shape]
    return draw.call(C.pad, _input(draw, shape), pattern=pattern, mode=mode, constant_value=1.5)


def move_blocks(draw):
    block = draw.between(2, 3)
    x = draw.input((block * block * draw.between(1, 2), block * draw.between(1, 2), block * draw.between(1, 2)))
    return draw.call(draw.choice([C.depth_to_space, C.space_to_depth]), x, block_size=block)


def gather(draw):
    table = draw.shape(1, 3)
    axis = draw.between(0, len(table) - 1)
    indices = draw.indices(draw.input(draw.shape(0, 2), draw.among(range(table[axis]))))
    return draw.call(C.gather, draw.parameter(table), indices, axis=draw.choice([axis, axis or None]))


def one_hot(draw):
    shape, classes = draw.shape(0, 3), draw.between(1, 5)
    x = draw.input(shape, draw.among([-1, -0.5, 0, 0, 1, 1.5, 2, 3, 4, 5]))
    return draw.call(C.one_hot, x, num_classes=classes, axis=draw.axis(len(shape) + 1))


def top_k(draw):
    draw.hardship.avoid("nan")  # Where the sort leaves one depends on the order of its comparisons.
    shape = draw.shape()
    axis = draw.axis(len(shape))
    best = draw.call(C.top_k, draw.input(shape), k=draw.between(1, shape[axis]), axis=axis)
    return C.combine(best.outputs)


def dynamic_axes(draw):
    shape = draw.shape(1, 3)
    x = draw.input(shape)
    if draw.chance(0.5):
        return draw.call(C.reconcile_dynamic_axes, draw.operand(draw.shape(0, 2)), x)
    static = draw.call(C.unpack_batch, x) * draw.parameter(shape[-1:])
    return draw.call(C.to_batch, static) + x if draw.chance(0.5) else static


FAMILIES = [
    *[reshape, change_rank, transpose, slicing, splice] * 2,
    pad,
    move_blocks,
    gather,
    one_hot,
    top_k,
    dynamic_axes,
]
