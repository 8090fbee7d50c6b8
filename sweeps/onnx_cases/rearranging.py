"""Operators that move elements without computing."""

import math

import numpy as np
from drawing import require


def _any_tensor(case, shape):
    return case.data(shape, case.pick("float32", "float32", "int64", "bool"))


def _with_setting(case, op, x, name, values, input_since, **attributes):
    """A node with a list that began as an attribute and became an input."""
    if case.opset < input_since:
        case.node(op, x, **{name: values}, **attributes)
    else:
        case.node(op, x, case.setting(values), **attributes)


def reshape(case):
    shape = [size * (case.between(0, 9) > 0) for size in case.shape(0)]
    cut = case.between(0, len(shape))
    target = case.pick(shape[::-1], [*shape[:cut], math.prod(shape[cut:])], [math.prod(shape[:cut]), *shape[cut:], 1])
    target = [case.pick(size, 0) if shape[axis : axis + 1] == [size] else size for axis, size in enumerate(target)]
    if target and 0 not in shape and case.flag():
        target[case.axis(len(target))] = -1
    case.node("Reshape", _any_tensor(case, shape), case.setting(target), allowzero=case.maybe(0, 14))


def change_rank(case):
    shape, op = [case.pick(1, size) for size in case.shape()], case.pick("Flatten", "Squeeze", "Unsqueeze", "Expand")
    x, rank, added = _any_tensor(case, shape), len(shape), case.between(1, 2)
    if op == "Flatten":
        case.node(op, x, axis=case.maybe(case.between(-rank, rank)))
    elif op == "Squeeze":
        _with_setting(case, op, x, "axes", case.maybe([case.axis(rank)]), 13)
    elif op == "Unsqueeze":
        _with_setting(case, op, x, "axes", case.axes(rank + added, added), 13)
    else:
        case.node(op, x, case.setting(case.narrowed([2, *(size if size > 1 else 3 for size in shape)])))


def permute(case):
    shape, block = case.shape(), case.between(1, 3)
    op = case.pick("Transpose", "Tile", "DepthToSpace", "SpaceToDepth", "Shape")
    if op == "Transpose":
        case.node(op, _any_tensor(case, shape), perm=case.maybe(case.rng.sample(range(len(shape)), len(shape))))
    elif op == "Tile":
        case.node(op, _any_tensor(case, shape), case.setting(case.integers(len(shape), 0, 3)))
    elif op == "DepthToSpace":
        case.node(op, case.data([2, 3 * block * block, 2, 3]), blocksize=block, mode=case.maybe("CRD", 11))
    elif op == "SpaceToDepth":
        case.node(op, case.data([2, 3, 2 * block, 3 * block]), blocksize=block)
    else:
        start, end = (case.maybe(case.between(-5, 5), 15) for _ in range(2))
        case.node(op, case.data(shape), start=start, end=end)


def concatenate(case):
    shape = case.shape()
    axis, parts = case.axis(len(shape)), []
    for _ in range(case.between(1, 3)):
        shape[axis] = case.between(0, 3)
        parts.append(case.data(shape))
        if not shape[axis]:
            case.hardship.avoid("empty")  # onnxruntime then skips it whatever its other lengths, which ONNX forbids.
    case.node("Concat", *parts, axis=axis)


def split(case):
    shape, count = case.shape(), case.between(1, 4)
    axis, parts = case.axis(len(shape)), case.maybe(case.integers(count, 0, 3))
    shape[axis] = sum(parts) if parts else case.between(1, 12)
    attributes = {"num_outputs": count} if not parts and case.opset >= 18 else {}
    _with_setting(case, "Split", _any_tensor(case, shape), "split", parts, 13, outputs=count, axis=axis, **attributes)


def slice_(case):
    shape = case.shape()
    count = case.between(1, len(shape))
    x, axes = _any_tensor(case, shape), case.maybe(case.axes(len(shape), count))
    starts, ends = ([case.pick(*range(-7, 8), 2**30, 2**31 - 1, -(2**31)) for _ in range(count)] for _ in range(2))
    if case.opset < 10:
        case.node("Slice", x, starts=starts, ends=ends, axes=axes)
    else:
        steps, dtype = case.maybe([case.pick(-3, -2, -1, 1, 2) for _ in range(count)]), case.pick("int32", "int64")
        case.node("Slice", x, *(case.setting(each, dtype) for each in (starts, ends, axes, steps)))


def pad(case):
    shape, mode = [size + 1 for size in case.shape()], case.pick(None, "reflect", "edge", "wrap")
    if mode == "reflect":
        case.hardship.avoid("stray", "misfit")  # onnxruntime stops at the other edge, and the specification goes on.
    require(mode != "wrap" or case.opset >= 19)
    axes = case.maybe(case.axes(len(shape), case.between(1, len(shape))), 18)
    pads, fill = case.integers(2 * len(axes or shape), case.pick(0, 0, -1), 3), case.maybe(1.5)
    if case.opset < 11:
        case.node("Pad", case.data(shape), pads=pads, mode=mode, value=fill)
    else:
        settings = case.setting(pads), case.setting(fill, "float32"), case.setting(axes)
        case.node("Pad", case.data(shape), *settings, mode=mode)


def gather(case):
    shape, op = case.shape(), case.pick("Gather", "GatherElements", "GatherND")
    x, axis = _any_tensor(case, shape), case.axis(len(shape))
    if op == "GatherND":
        batch = case.between(0, len(shape) - 1)
        indexed = np.array(shape[batch : case.between(batch + 1, len(shape))])
        indices = case.numbers.integers(-indexed, indexed, [*shape[:batch], *case.shape(0, 2), len(indexed)])
        case.node(op, x, case.setting(indices), batch_dims=batch or None)
    else:
        counts = case.shape(0, 2) if op == "Gather" else [case.between(1, size) for size in shape]
        indices = case.numbers.integers(-shape[axis], shape[axis], counts)
        case.node(op, x, case.setting(indices, case.pick("int32", "int64")), axis=axis)


def scatter(case):
    shape, reduction = case.shape(), case.maybe(case.pick("add", "mul", "max", "min"), 18)
    if case.flag():
        axis = case.axis(len(shape))
        # Without a reduction, no cell may be written twice.
        indices = case.values(shape).argsort(axis) // (2 if reduction else 1)
        op = "Scatter" if case.opset < 11 else "ScatterElements"
        case.node(op, case.data(shape), case.setting(indices), case.data(shape), axis=axis, reduction=reduction)
    else:
        depth = case.between(1, len(shape))
        cells = list(np.ndindex(*shape[:depth]))
        indices = case.rng.choices(cells, k=4) if reduction else case.rng.sample(cells, (len(cells) + 1) // 2)
        updates = case.data([len(indices), *shape[depth:]])
        case.node("ScatterND", case.data(shape), case.setting(indices), updates, reduction=reduction)


def select(case):
    shape, op = case.shape(2), case.pick("Compress", "NonZero", "Trilu", "OneHot", "ReverseSequence", "Unique")
    axis = case.axis(len(shape))
    if op == "Compress":
        case.node(op, case.data(shape), case.data([case.between(1, shape[axis])], "bool"), axis=case.maybe(axis))
    elif op == "NonZero":
        case.node(op, _any_tensor(case, shape))
    elif op == "Trilu":
        case.node(op, case.data(shape), case.setting(case.maybe(case.between(-4, 4))), upper=case.maybe(0))
    elif op == "OneHot":
        indices = case.feed(case.numbers.integers(-5, 6, shape))
        case.node(op, indices, case.setting(case.between(1, 4)), case.weight([2]), axis=case.maybe(axis))
    elif op == "ReverseSequence":
        batch = case.flag()
        lengths = case.setting(case.integers(shape[batch], 1, shape[1 - batch]))
        case.node(op, case.data(shape), lengths, batch_axis=batch, time_axis=1 - batch)
    else:
        case.hardship.avoid("nan")  # It breaks the order of onnxruntime's map.
        x = case.feed(case.numbers.integers(0, 2, shape).astype("float32"))
        case.node(op, x, outputs=4, axis=case.maybe(axis), sorted=case.maybe(0))


FAMILIES = [reshape, change_rank, permute, concatenate, split, slice_, slice_, pad, gather, scatter, select]
