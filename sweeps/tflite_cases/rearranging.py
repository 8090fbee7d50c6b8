"""Operators that move elements, or find their places."""

import numpy as np
from drawing import CODES, schema


def operand(draw, rank=None):
    return draw.input(draw.shape(rank), draw.kind(*CODES, "int32"))


def reshaping(draw):
    x = operand(draw)
    rank, y = len(x.shape), draw.like(x)
    return draw.pick(
        lambda: draw.operator("RESHAPE", [x, draw.constant([x.shape[-1], -1])], y),
        lambda: draw.operator("RESHAPE", [x], y, "Reshape", newShape=[-1, x.shape[0]]),
        lambda: draw.operator("EXPAND_DIMS", [x, draw.constant([draw.integer(-rank - 1, rank)])], y),
        lambda: draw.operator("SQUEEZE", [x], y, "Squeeze", squeezeDims=[0] * draw.chance()),
        lambda: draw.operator("TRANSPOSE", [x, draw.constant(draw.random.permutation(rank).tolist())], y),
        lambda: draw.operator("TILE", [x, draw.constant(draw.shape(rank, 3))], y),
        lambda: draw.operator("BROADCAST_TO", [x, draw.constant([2, *x.shape])], y),
        lambda: draw.operator("REVERSE_V2", [x, draw.constant([draw.integer(0, rank - 1)])], y),
        lambda: draw.operator("SHAPE", [x], draw.result("int32"), "Shape", outType=schema.TensorType.INT32),
    )()


def joining(draw):
    kind, shape = draw.kind(), draw.shape()
    parts, axis = [draw.input(shape, kind) for _ in range(3)], draw.integer(-len(shape), len(shape) - 1)
    is_packed = draw.chance(0.3)
    for part in parts[1:] if is_packed or kind != "uint8" else ():
        part.table.quantization = parts[0].table.quantization
    if is_packed:
        return draw.operator("PACK", parts, draw.like(parts[0]), "Pack", valuesCount=3, axis=axis)
    return draw.operator("CONCATENATION", parts, draw.like(parts[0]), "Concatenation", axis=axis)


def splitting(draw):
    x = operand(draw)
    axis = draw.integer(-len(x.shape), len(x.shape) - 1)
    count = x.shape[axis]
    parts = [draw.like(x) for _ in range(count)]
    return draw.pick(
        lambda: draw.operator("UNPACK", [x], parts, "Unpack", num=count, axis=axis),
        lambda: draw.operator("SPLIT", [draw.constant(axis), x], parts, "Split", numSplits=count),
        lambda: draw.operator(
            "SPLIT_V",
            [x, draw.constant([-1] + [1] * (count - 1)), draw.constant(axis)],
            parts,
            "SplitV",
            numSplits=count,
        ),
    )()


def slicing(draw):
    x = operand(draw)
    if draw.chance(0.3):
        starts = [draw.integer(0, n - 1) for n in x.shape]
        sizes = [draw.pick(-1, draw.integer(1, n - start)) for n, start in zip(x.shape, starts)]
        return draw.operator("SLICE", [x, draw.constant(starts), draw.constant(sizes)], draw.like(x))
    draw.hardship.avoid("empty", "misfit")
    begin, end = ([draw.integer(-n, n - 1 + extra) for n in x.shape] for extra in (0, 2))
    shrunk = draw.integer(0, 2 ** len(x.shape) - 1) * draw.chance()
    strides = [1 if shrunk >> i & 1 else draw.pick(1, 1, 2, -1) for i in range(len(x.shape))]
    masks = {name: draw.integer(0, 2 ** len(x.shape) - 1) & ~shrunk for name in ("beginMask", "endMask")}
    inputs = [x, *map(draw.constant, (begin, end, strides))]
    return draw.operator("STRIDED_SLICE", inputs, draw.like(x), "StridedSlice", shrinkAxisMask=shrunk, **masks)


def padding(draw):
    x = operand(draw)
    amounts = [[draw.integer(0, n - 1), draw.integer(0, n - 1)] for n in x.shape]
    if draw.chance(0.3):
        draw.hardship.avoid("empty", "misfit")
        mode = draw.integer(0, 1)
        return draw.operator("MIRROR_PAD", [x, draw.constant(amounts)], draw.like(x), "MirrorPad", mode=mode)
    draw.hardship.avoid("overflow")
    inputs = [x, draw.constant(amounts) if draw.chance() else draw.indices(amounts)]
    if draw.chance():
        return draw.operator("PAD", inputs, draw.like(x))
    fill = draw.constant(np.ones((), draw.feeds[x.table.name].dtype), x.encoding)
    return draw.operator("PADV2", [*inputs, fill], draw.like(x))


def blocks(draw):
    x = draw.input([4, 2 * draw.integer(1, 3), 2 * draw.integer(2, 3), 4], draw.kind("int8", "uint8"))
    op, y = draw.pick("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND", "SPACE_TO_DEPTH", "DEPTH_TO_SPACE"), draw.like(x)
    if op.endswith("ND"):
        return draw.operator(op, [x, draw.constant([2, 2]), draw.constant([[1, 1], [0, 2]])], y)
    return draw.operator(op, [x], y, op.title().replace("_", ""), blockSize=2)


def gathering(draw):
    x = operand(draw, draw.integer(2, 4))
    axis, y = draw.integer(0, len(x.shape) - 1), draw.like(x)
    if draw.chance(0.3):
        tuples = draw.indices(np.stack([draw.random.randint(n, size=4) for n in x.shape[: axis + 1]], -1))
        # The kernel checks only that a place is inside the whole tensor.
        draw.hardship.avoid("stray", "misfit", "overflow")
        return draw.operator("GATHER_ND", [x, tuples], y)
    draw.hardship.avoid("stray", "misfit")
    batch = draw.integer(0, min(axis, 1))
    indices = draw.indices(draw.random.randint(x.shape[axis], size=[*x.shape[:batch], 3]))
    return draw.operator("GATHER", [x, indices], y, "Gather", axis=axis, batchDims=batch)


def ranking(draw):
    draw.hardship.avoid("nan", "empty")
    x = draw.input(draw.shape(), draw.kind("int8", "uint8"))
    if draw.chance(0.3):
        k = draw.constant(draw.integer(1, x.shape[-1]))
        return draw.operator("TOPK_V2", [x, k], [draw.like(x), draw.result("int32")])
    op, y = draw.pick("Max", "Min"), draw.result(draw.pick("int32", "int64"))
    axis = draw.constant([draw.integer(-1, len(x.shape) - 1)])
    return draw.operator("ARG_" + op.upper(), [x, axis], y, "Arg" + op, outputType=y.table.type)


def choosing(draw):
    shape = draw.shape()
    if draw.chance(0.3):
        return draw.operator("WHERE", [draw.input(shape, "bool")], draw.result("int64"))
    draw.hardship.avoid("misfit")
    op, condition = draw.pick(("SELECT", shape), ("SELECT", shape[:1]), ("SELECT_V2", shape[-1:]))
    return draw.operator(
        op, [draw.input(condition, "bool"), draw.input(shape), draw.input(shape)], draw.result("float32")
    )


def by_indices(draw):
    draw.hardship.avoid("stray", "misfit", "overflow", "empty", "nan")
    x, ids, y = draw.input([5, 3]), draw.indices(np.sort(draw.random.randint(4, size=5))), draw.result("float32")
    zero, one = (draw.constant(np.float32(each)) for each in (0, 1))
    starts = draw.indices([draw.integer(-2, 6), draw.integer(-2, 6)])
    return draw.pick(
        lambda: draw.operator("SEGMENT_SUM", [x, ids], y),
        lambda: draw.operator(
            "UNSORTED_SEGMENT_" + draw.pick("SUM", "MAX", "MIN", "PROD"), [x, ids, draw.constant(5)], y
        ),
        lambda: draw.operator("ONE_HOT", [ids, draw.constant(3), one, zero], y, "OneHot", axis=draw.integer(-1, 1)),
        lambda: draw.operator("SCATTER_ND", [draw.indices([[3], [0], [3], [1], [2]]), x, draw.constant([6, 3])], y),
        lambda: draw.operator("SPARSE_TO_DENSE", [ids, draw.constant([6]), one, zero], y, "SparseToDense"),
        lambda: draw.operator("UNIQUE", [ids], [draw.result("int32"), draw.result("int32")], "Unique"),
        lambda: draw.operator("REVERSE_SEQUENCE", [x, ids], y, "ReverseSequence", seqDim=1),
        lambda: draw.operator("DYNAMIC_UPDATE_SLICE", [x, draw.input([2, 2]), starts], y),
        lambda: draw.operator("MATRIX_DIAG", [x], y),
        lambda: draw.operator("MATRIX_SET_DIAG", [x, draw.input([3])], y),
        lambda: draw.operator("FILL", [starts, one], y),
        lambda: draw.operator("RANGE", [zero, draw.feed(np.float32(4.5)), one], y),
        lambda: draw.operator("HASHTABLE_LOOKUP", [ids, draw.constant([0, 2, 3, 7, 9]), x], [y, draw.result("uint8")]),
    )()


def spectrum(draw):
    draw.hardship.avoid("empty", "nan", "infinity", "overflow")
    lengths = draw.constant([draw.pick(1, 2, 4), draw.pick(2, 8, 16)])
    z = draw.operator("RFFT2D", [draw.input(draw.shape(3, 10)), lengths], draw.result("complex64"))
    return [draw.operator(op, [z], draw.result("float32")) for op in ("REAL", "IMAG", "COMPLEX_ABS")]


FAMILIES = [
    reshaping,
    joining,
    splitting,
    slicing,
    padding,
    blocks,
    gathering,
    ranking,
    choosing,
    by_indices,
    by_indices,
]
FAMILIES += [spectrum]
