"""Sparse tensors, sets, bincounts and crosses."""

from functools import wraps

import numpy as np
import tensorflow.compat.v1 as tf
from drawing import IS_VERSION_2
from strings import splits_for, texts


def elements(draw, shape, dtype):
    return texts(draw, shape, 1) if dtype == "text" else draw.array(shape, dtype)


def sparse(draw, shape, dtype="float32", in_order=True):
    """Its indices, values and shape."""
    indices = np.argwhere(draw.random.rand(*shape) < draw.choice([0, 0.3, 0.5, 0.5, 1]))
    indices = indices if in_order else draw.random.permutation(indices)
    values = elements(draw, [len(indices)], dtype)
    return [fed_indices(draw, indices), draw.fed(values), draw.setting(shape, "int64")]


def fed_indices(draw, indices):
    placeholder = draw.fed(indices.astype("int64"))
    draw.hardship.mark_setting(placeholder)
    return placeholder


def named(prefix, parts, names=("indices", "values", "shape")):
    return {prefix + name: part for name, part in zip(names, parts)}


def any_dtype(draw):
    return draw.choice("float32 int64 text")


def by_values(family):
    """Where TensorFlow may raise, only the values count: we do not compute them to give the indices or the shape."""

    @wraps(family)
    def build(draw):
        results = tf.nest.flatten(family(draw))
        is_sparse = len(results) > 1 and results[0].op.type != "SparseReshape"
        return results[max(len(results) // 3, 1) * is_sparse] if draw.hardship.may_raise else results

    return build


@by_values
def sparse_reordering(draw):
    shape = draw.shape(1, 3, 4)
    x = named("input_", sparse(draw, shape, any_dtype(draw), in_order=False))
    if draw.chance(0.4):
        return draw.op("SparseReorder", **x)
    wanted = list(draw.choice([shape[::-1], [np.prod(shape)], [1, *shape], [shape[0], np.prod(shape[1:])]]))
    if draw.chance():
        wanted[draw.axis(len(wanted))] = -1
    del x["input_values"]
    return draw.op("SparseReshape", new_shape=draw.setting(wanted, "int64"), **x)


@by_values
def sparse_pieces(draw):
    shape, dtype, kind = draw.shape(1, 3, 4), any_dtype(draw), draw.choice("concat slice split")
    axis, x = draw.integer(0, len(shape) - 1), sparse(draw, shape, dtype)
    if kind == "concat":
        others = [[*shape[:axis], draw.integer(1, 3), *shape[axis + 1 :]] for _ in range(draw.integer(1, 2))]
        indices, values, shapes = map(list, zip(x, *(sparse(draw, each, dtype) for each in others)))
        return draw.op("SparseConcat", indices=indices, values=values, shapes=shapes, concat_dim=axis)
    if kind == "slice":
        start, size = (draw.setting(draw.integers(len(shape), 0, most), "int64") for most in (2, 5))
        return draw.op("SparseSlice", start=start, size=size, **named("", x))
    return draw.op("SparseSplit", split_dim=np.int64(axis), num_split=draw.integer(1, shape[axis]), **named("", x))


@by_values
def filling_rows(draw):
    dtype, shape = any_dtype(draw), draw.shape(1, 3, 4)
    default = draw.fed(elements(draw, [], dtype))
    if IS_VERSION_2 and draw.chance(0.3):
        rows = draw.fed(np.sort(draw.random.randint(shape[0], size=3)))
        values, count = draw.fed(elements(draw, [3], dtype)), draw.setting(shape[0], "int64")
        return draw.op("RaggedFillEmptyRows", value_rowids=rows, values=values, nrows=count, default_value=default)
    indices, values, shape = sparse(draw, shape, dtype, draw.chance())
    return draw.op("SparseFillEmptyRows", indices=indices, values=values, dense_shape=shape, default_value=default)


@by_values
def of_two_sparse(draw):
    shape, dtype = draw.shape(1, 3, 4), draw.choice("float32 int32")
    both = {**named("a_", sparse(draw, shape, dtype)), **named("b_", sparse(draw, shape, dtype))}
    if draw.chance():
        return draw.op("SparseAdd", thresh=np.asarray(draw.choice([0, 1]), dtype), **both)
    draw.hardship.avoid("nan")  # Which operand wins depends on the instruction set.
    return draw.op(draw.choice("SparseSparseMaximum SparseSparseMinimum"), **both)


def sparse_and_dense(draw):
    shape = draw.shape(1, 3, 4)
    x = sparse(draw, shape, in_order=draw.chance())
    if draw.chance(0.3):
        return draw.op("SparseTensorDenseAdd", b=draw.input(shape), **named("a_", x))
    if not IS_VERSION_2:
        draw.hardship.avoid("empty")  # TensorFlow 1.15 does not hold the values to the indices.
    dense = draw.input(draw.broadcastable(shape))
    return draw.op("SparseDenseCwise" + draw.choice("Add Mul Div"), dense=dense, **named("sp_", x))


def sparse_products(draw):
    (rows, inner, columns), a, b = draw.integers(3, 1, 5), draw.chance(), draw.chance()
    x = named("a_", sparse(draw, [inner, rows] if a else [rows, inner], in_order=draw.chance()))
    dense = draw.input([columns, inner] if b else [inner, columns])
    return draw.op("SparseTensorDenseMatMul", b=dense, adjoint_a=a, adjoint_b=b, **x)


@by_values
def sparse_reductions(draw):
    shape = draw.shape(1, 3, 4)
    x = sparse(draw, shape, in_order=draw.chance())
    draw.hardship.avoid("nan")
    if len(shape) > 1 and draw.chance(0.3):
        return draw.op("SparseSoftmax", **named("sp_", x))
    operator = "SparseReduce" + draw.choice("Sum Max SumSparse MaxSparse")
    axes = draw.setting(draw.axes(len(shape)), "int32")
    return draw.op(operator, reduction_axes=axes, keep_dims=draw.chance(), **named("input_", x))


@by_values
def sets(draw):
    groups, dtype, arguments = draw.shape(1, 2, 3), draw.choice("int32 int64 uint8 text"), {}
    if draw.chance(0.2):
        return draw.op("SetSize", **named("set_", sparse(draw, [*groups, 5], dtype)))
    kinds = draw.choice([("Dense", "Dense"), ("Dense", "Sparse"), ("Sparse", "Sparse")])
    for name, kind in zip(("set1", "set2"), kinds):
        shape = [*groups, draw.integer(1, 8)]
        is_dense = kind == "Dense"
        arguments.update(
            {name: draw.fed(elements(draw, shape, dtype))}
            if is_dense
            else named(name + "_", sparse(draw, shape, dtype))
        )
    operation = draw.choice("a-b b-a intersection union")
    return draw.op("%sTo%sSetOperation" % kinds, set_operation=operation, validate_indices=draw.chance(), **arguments)


@by_values
def bincounts(draw):
    kind, shape = draw.choice(["", "Dense", "Sparse", "Ragged"][: 4 if IS_VERSION_2 else 1]), draw.shape(1, 2)
    arguments, binary, stays_sparse = {}, bool(kind) and draw.chance(0.3), bool(kind) and draw.chance(0.3)
    if kind == "Sparse":
        indices = np.argwhere(draw.random.rand(*shape) < 0.6)
        arguments, shape = (
            {"indices": fed_indices(draw, indices), "dense_shape": draw.setting(shape, "int64")},
            [len(indices)],
        )
    elif kind == "Ragged":
        splits = splits_for(draw, shape[0])
        arguments, shape = {"splits": draw.setting(splits, "int64")}, [splits[-1]]
    integers = draw.choice("int32 int64") if kind else "int32"
    key = "values" if stays_sparse else {"": "arr", "Dense": "input"}.get(kind, "values")
    arguments[key] = draw.fed(draw.random.randint(6, size=shape).astype(integers))
    dtype = draw.choice("float32 int64")
    arguments["weights"] = draw.input(shape, dtype) if draw.chance() and not binary else np.zeros(0, dtype)
    if kind:
        arguments["binary_output"] = binary
    if stays_sparse:
        limits = {"minlength": draw.choice([-1, 9]), "maxlength": draw.choice([-1, 3, 9])}
        return draw.op(kind + "CountSparseOutput", **limits, **arguments)
    return draw.op(kind + "Bincount", size=draw.setting(draw.integer(0, 7), integers), **arguments)


@by_values
def crosses(draw):
    batch, hashed, buckets = draw.integer(1, 3), draw.chance(0.7), draw.choice([0, 7, 1000])
    operator = draw.choice("SparseCross SparseCrossV2 SparseCrossHashed RaggedCross" if IS_VERSION_2 else "SparseCross")
    order = "".join(draw.choice("S D R" if operator == "RaggedCross" else "S D") for _ in range(draw.integer(1, 3)))
    strong = draw.chance()

    def dtype(kind):
        # TensorFlow's strong hash takes a dense integer for an address.
        return "text" if (kind, operator, strong) == ("D", "SparseCrossHashed", True) else draw.choice("int64 text")

    dense = [draw.fed(elements(draw, [batch, draw.integer(1, 3)], dtype("D"))) for _ in range(order.count("D"))]
    parts = [sparse(draw, [batch, draw.integer(1, 3)], dtype("S")) for _ in range(order.count("S"))]
    indices, values, shapes = ([each[i] for each in parts] for i in range(3))
    hashing = {"hashed_output": hashed, "num_buckets": buckets, "hash_key": draw.choice([0, 956888297470])}
    result = tf.int64 if hashed else tf.string
    if operator == "RaggedCross":
        splits = [splits_for(draw, batch, longest=3) for _ in range(order.count("R"))]
        return draw.op(
            operator,
            ragged_values=[draw.fed(elements(draw, [each[-1]], dtype("R"))) for each in splits],
            ragged_row_splits=[draw.setting(each, "int64") for each in splits],
            dense_inputs=dense,
            input_order=order,
            out_values_type=result,
            out_row_splits_type=tf.int64,
            **named("sparse_", [indices, values, shapes]),
            **hashing,
        )
    settings = {
        "SparseCross": dict(hashing, out_type=result, internal_type=result),
        "SparseCrossV2": {"sep": draw.choice(["", "-"])},
        "SparseCrossHashed": {"num_buckets": buckets, "strong_hash": strong, "salt": [133, 137]},
    }
    return draw.op(operator, indices=indices, values=values, shapes=shapes, dense_inputs=dense, **settings[operator])


def sparse_embeddings(draw):
    shape = draw.shape(2, 3, 3)
    indices = np.argwhere(draw.random.rand(*shape) < 0.5)
    places, lengths = tf.ensure_shape(fed_indices(draw, indices), [None, len(shape)]), tf.constant(shape, tf.int64)
    ids = tf.SparseTensor(places, draw.ranked(draw.random.randint(-1, 6, len(indices))), lengths)
    weights = tf.SparseTensor(places, draw.ranked(draw.array([len(indices)])), lengths) if draw.chance() else None
    table, combiner = draw.weight([6, 3]), draw.choice("sum mean sqrtn")
    return tf.nn.safe_embedding_lookup_sparse([table], ids, weights, combiner, draw.choice([None, 2]))


FAMILIES = [
    *(sparse_reordering, sparse_pieces, filling_rows, of_two_sparse, sparse_and_dense, sparse_products),
    *(sparse_reductions, sets, bincounts, crosses, sparse_embeddings),
]
