"""Convolutions, products and pools, in every kind of quantisation."""

import numpy as np
from drawing import schema, table


def kinds(draw, *codes):
    """Of the input and of the weights."""
    kind = draw.kind(*codes, "hybrid")
    if kind != "float32":
        # A float that is not finite has no code.
        draw.hardship.avoid("nan", "infinity", "overflow")
    return {"hybrid": ("float32", "int8"), "int16": ("int16", "int8")}.get(kind, (kind, kind))


def sliding(draw):
    return {"padding": draw.integer(0, 1), "strideW": draw.integer(1, 3), "strideH": draw.integer(1, 3)}


def image(draw, channels, kind):
    draw.hardship.empty_only_first_axes()
    return draw.input([draw.integer(1, 3), draw.integer(7, 14), draw.integer(7, 14), channels], kind)


def convolution(draw):
    (kind, stored), groups = kinds(draw, "int8", "uint8", "int16"), draw.pick(1, 1, 2)
    channels, maps = draw.integer(1, 20), groups * draw.integer(1, 8)
    x = image(draw, channels * groups, kind)
    w = draw.weights([maps, *draw.shape(2, 3), channels], stored, draw.pick(None, 0, 0) if groups == 1 else 0)
    options = sliding(draw) | {"dilationWFactor": draw.integer(1, 2), "dilationHFactor": draw.integer(1, 2)}
    inputs, options["fusedActivationFunction"] = [x, w, draw.bias(maps, x, w, kind)], draw.activation()
    return draw.operator("CONV_2D", inputs, draw.result(kind), "Conv2D", **options)


def depthwise(draw):
    (kind, stored), channels, times = kinds(draw, "int8", "uint8", "int16"), draw.integer(1, 9), draw.integer(1, 3)
    x, w = image(draw, channels, kind), draw.weights([1, *draw.shape(2, 3), channels * times], stored, 3)
    options = sliding(draw) | {"dilationWFactor": draw.integer(1, 2), "dilationHFactor": draw.integer(1, 2)}
    inputs, options["fusedActivationFunction"] = [x, w, draw.bias(channels * times, x, w, kind)], draw.activation()
    return draw.operator(
        "DEPTHWISE_CONV_2D", inputs, draw.result(kind), "DepthwiseConv2D", depthMultiplier=times, **options
    )


def transposed(draw):
    # The kernel checks few of its shapes.
    draw.hardship.avoid("empty", "misfit")
    (kind, stored), options = kinds(draw, "int8", "uint8", "int16"), sliding(draw)
    shape, size, maps = draw.shape(4), draw.shape(2, 4), draw.integer(1, 5)
    x, w = draw.input(shape, kind), draw.weights([maps, *size, shape[3]], stored, 0)
    spatial = [
        (count - 1) * stride + (cells if options["padding"] else 1) + draw.integer(0, stride - 1)
        for count, cells, stride in zip(shape[1:3], size, (options["strideH"], options["strideW"]))
    ]
    inputs = [draw.constant([shape[0], *spatial, maps]), w, x] + [draw.bias(maps, x, w, kind)] * draw.chance()
    options["fusedActivationFunction"] = draw.activation()
    return draw.operator("TRANSPOSE_CONV", inputs, draw.result(kind), "TransposeConv", **options)


def volumes(draw):
    draw.hardship.avoid("empty", "misfit")
    options = sliding(draw) | {"strideD": draw.integer(1, 2), "fusedActivationFunction": draw.activation()}
    size, (channels, maps) = draw.shape(3, 3), draw.shape(2)
    large, w = [2, *(draw.integer(4, 7) for _ in size), channels], draw.weights([*size, channels, maps], axis=4)
    if draw.chance():
        inputs = [draw.input(large), w] + [draw.bias(maps)] * draw.chance()
        return draw.operator("CONV_3D", inputs, draw.result("float32"), "Conv3D", **options)
    steps = zip(large[1:], size, (options["strideD"], options["strideH"], options["strideW"]))
    small = [2, *((n - (k if options["padding"] else 1)) // stride + 1 for n, k, stride in steps), maps]
    inputs = [draw.constant(large), w, draw.input(small)] + [draw.bias(channels)] * draw.chance()
    return draw.operator("CONV_3D_TRANSPOSE", inputs, draw.result("float32"), "Conv3D", **options)


def dense(draw):
    (kind, stored), inner, units = kinds(draw, "int8", "uint8", "int16"), draw.integer(1, 70), draw.integer(1, 40)
    x, w = (
        draw.input([*draw.shape(draw.integer(1, 2), 9), inner], kind),
        draw.weights([units, inner], stored, draw.pick(None, 0)),
    )
    options = {"keepNumDims": draw.chance(), "asymmetricQuantizeInputs": draw.chance()}
    inputs = [x, w, draw.bias(units, x, w, kind) if draw.chance(0.8) else None]
    options["fusedActivationFunction"] = draw.activation()
    return draw.operator("FULLY_CONNECTED", inputs, draw.result(kind), "FullyConnected", **options)


def batch_product(draw):
    kind, stored = kinds(draw, "int8", "int16")
    (rows, inner, columns), batch = draw.shape(3, 12), draw.shape(draw.integer(0, 2), 3)
    # The hybrid kernel takes the wrong rows' scales along a second batch axis.
    batch = batch[:1] if (kind, stored) == ("float32", "int8") else batch
    options = {"adjX": draw.chance(), "adjY": draw.chance(), "asymmetricQuantizeInputs": draw.chance()}
    a = draw.input(batch + [rows, inner][:: -1 if options["adjX"] else 1], kind)
    shape = [draw.pick(1, n) for n in batch[draw.integer(0, 2) :]] + [inner, columns][:: -1 if options["adjY"] else 1]
    b = draw.weights(shape[-2:], stored) if (kind, stored) == ("float32", "int8") else draw.input(shape, kind, 1)
    return draw.operator("BATCH_MATMUL", [a, b], draw.result(kind), "BatchMatMul", **options)


def pool(draw):
    op = draw.pick("AVERAGE_POOL_2D", "AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
    x = image(draw, draw.integer(1, 4), "float32" if op == "L2_POOL_2D" else draw.kind())
    options = sliding(draw) | {"filterWidth": draw.integer(1, 4), "filterHeight": draw.integer(1, 4)}
    return draw.operator(op, [x], draw.like(x), "Pool2D", fusedActivationFunction=draw.activation(), **options)


def resize(draw):
    draw.hardship.avoid("empty", "stray", "overflow")
    x, size = draw.input(draw.shape(4, 7), draw.kind()), draw.shape(2, 15)
    op, options = draw.pick(("BILINEAR", "Bilinear"), ("BILINEAR", "Bilinear"), ("NEAREST_NEIGHBOR", "NearestNeighbor"))
    grid = draw.pick({}, {"alignCorners": True}, {"halfPixelCenters": True})
    size = draw.constant(size) if draw.chance() else draw.indices(size)
    return draw.operator("RESIZE_" + op, [x, size], draw.like(x), "Resize" + options, **grid)


def sparse_weights(draw):
    """Compressed rows of blocks, which DENSIFY fills in."""
    block, rows, blocks = draw.pick(1, 4), draw.integer(2, 9), draw.integer(1, 6)
    kept = draw.values([rows, blocks], "bool") | (np.arange(blocks) == 0)
    w = draw.constant(draw.values([kept.sum(), block], "float32"), shape=[rows, blocks * block])
    vector = draw.pick("Int32Vector", "Uint16Vector", "Uint8Vector")
    compressed = table("DimensionMetadata", format=schema.DimensionType.SPARSE_CSR)
    compressed.arraySegmentsType = compressed.arrayIndicesType = getattr(schema.SparseIndexVector, vector)
    compressed.arraySegments = table(vector, values=[0, *np.cumsum(kept.sum(1)).tolist()])
    compressed.arrayIndices = table(vector, values=np.nonzero(kept)[1].tolist())
    levels = [table("DimensionMetadata", denseSize=rows), compressed]
    levels += [table("DimensionMetadata", denseSize=block)] * (block > 1)
    order = list(range(len(levels)))
    w.table.sparsity = table("SparsityParameters", traversalOrder=order, blockMap=[1] * (block > 1), dimMetadata=levels)
    inputs = [draw.input([3, blocks * block]), draw.operator("DENSIFY", [w], draw.tensor("float32", w.shape))]
    return draw.operator("FULLY_CONNECTED", inputs, draw.result("float32"), "FullyConnected")


def embedding(draw):
    rows, stored = draw.integer(2, 9), draw.kind("int8")
    inputs = [draw.indices(draw.random.randint(rows, size=5)), draw.weights([rows, draw.integer(1, 6)], stored)]
    return draw.operator("EMBEDDING_LOOKUP", inputs, draw.result("float32"))


FAMILIES = [convolution, convolution, depthwise, transposed, volumes, dense, dense, batch_product, pool, resize]
FAMILIES += [sparse_weights, embedding]
