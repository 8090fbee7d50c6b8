"""Ragged tensors, and tables that change."""

import numpy as np
import tensorflow.compat.v1 as tf
from drawing import IS_VERSION_2
from sparse import any_dtype, elements
from strings import splits_for
from tensorflow.python.ops import lookup_ops


def ragged(draw, dtype, ragged_rank=None, inner=None):
    """A ragged tensor of placeholders, and its number of rows."""
    rows, nested, integers = draw.integer(1, 4), [], draw.choice("int32 int64 int64")
    for _ in range(ragged_rank or draw.integer(1, 2)):
        nested.append(splits_for(draw, nested[-1][-1] if nested else rows, integers, 3))
    inner = draw.shape(0, 1, 3) if inner is None else inner
    values = tf.ensure_shape(draw.fed(elements(draw, [nested[-1][-1], *inner], dtype)), [None, *inner])
    splits = [tf.ensure_shape(draw.setting(each, integers), [None]) for each in nested]
    return tf.RaggedTensor.from_nested_row_splits(values, splits, validate=draw.chance(0.3)), rows


def parts(x):
    return tf.nest.flatten(x, expand_composites=True)


def ragged_ranges(draw):
    count, dtype = draw.integer(1, 4), draw.choice("int32 int64 float32")
    starts, limits = (draw.setting(draw.random.randint(-5, 6, draw.choice([[], [count]])), dtype) for _ in range(2))
    deltas = draw.setting(draw.random.choice([1, 1, 2, -1, -3, 1.5], draw.choice([[], [count]])), dtype)
    return draw.op("RaggedRange", starts=starts, limits=limits, deltas=deltas)


def ragged_gathering(draw):
    x, rows = ragged(draw, any_dtype(draw))
    shape = draw.shape(1, 2, 3)
    return parts(
        tf.gather(x, tf.ensure_shape(draw.setting(draw.random.randint(rows, size=shape)), [None] * len(shape)))
    )


def ragged_conversions(draw):
    dtype = any_dtype(draw)
    x, _ = ragged(draw, dtype)
    if draw.chance(0.3):
        return parts(x.to_sparse())
    if draw.chance(0.3):
        x = tf.RaggedTensor.from_nested_value_rowids(x.flat_values, x.nested_value_rowids(), validate=False)
    default = draw.choice([None, tf.constant(elements(draw, [], dtype))])
    if not IS_VERSION_2 or draw.chance(0.3):
        return x.to_tensor(default)
    shape = [draw.choice([None, draw.integer(0, 4)]) for _ in range(x.ragged_rank + 1)]
    return x.to_tensor(default, shape=shape + x.flat_values.shape[1:].as_list())


def ragged_functions(draw):
    x, _ = ragged(draw, "float32")
    functions = {
        "sum": lambda: tf.reduce_sum(x, draw.integer(0, 1)),
        "mean": lambda: tf.reduce_mean(x, 1),
        "concat": lambda: tf.concat([x, x * 2], draw.integer(0, 1)),
        "slice": lambda: x[:, draw.choice([None, 1, -2]) : draw.choice([None, 2, -1])],
        "tile": lambda: tf.tile(x, [2, 2] + [1] * (x.shape.rank - 2)),
        "broadcast": lambda: x + tf.reduce_sum(x, 1)[:, None] if x.ragged_rank == 1 else x + 1,
    }
    draw.notes.append(draw.choice(sorted(functions)))
    return parts(functions[draw.notes[-1]]())


def ragged_variants(draw):
    dtype = any_dtype(draw)
    x, _ = ragged(draw, dtype)
    draw.hardship.avoid("empty")  # TensorFlow 1.15 does not hold the splits to the values.
    batched, encode = draw.chance(), {"rt_nested_splits": x.nested_row_splits, "rt_dense_values": x.flat_values}
    encoded = draw.op("RaggedTensorToVariant", batched_input=batched, **encode)
    stacked = not batched and draw.chance()
    decoded = draw.op(
        "RaggedTensorFromVariant",
        encoded_ragged=tf.stack([encoded, encoded]) if stacked else encoded,
        input_ragged_rank=draw.choice([-1, x.ragged_rank - batched]),
        output_ragged_rank=x.ragged_rank + stacked,
        Tvalues=x.dtype,
        Tsplits=x.row_splits.dtype,
    )
    return parts(decoded)


def mapping_rows(draw):
    x, _ = ragged(draw, "float32")
    x = x.with_row_splits_dtype(tf.int64)
    if draw.chance(0.3):
        return tf.map_fn(tf.reduce_sum, x, fn_output_signature=tf.float32)
    spec = tf.RaggedTensorSpec([None, *x.shape[2:]], tf.float32, x.ragged_rank - 1)
    return parts(tf.map_fn(lambda row: tf.concat([row, row[1:] + 1], 0), x, fn_output_signature=spec))


def mapping_sparse_rows(draw):
    dense = draw.array(draw.shape(2, 3, 3))
    x = tf.sparse.from_dense(tf.maximum(draw.ranked(dense), 0))
    spec = tf.SparseTensorSpec([None] * (dense.ndim - 1), tf.float32)
    draw.hardship.avoid("empty")  # TensorFlow cannot tell the rank of no rows.
    return parts(tf.map_fn(lambda row: tf.sparse.concat(0, [row, row * 2]), x, fn_output_signature=spec))


def changing_tables(draw):
    key_dtype, is_dense, row = draw.choice("int64 text"), draw.chance(), draw.shape(0, 1, 3)
    key_shape = draw.choice([[], [2]]) if is_dense and key_dtype == "int64" else []
    default, dtypes = draw.array(row), (tf.int64 if key_dtype == "int64" else tf.string, tf.float32)

    def keys(count):
        shape = [count, *key_shape]
        return elements(draw, shape, "text") if key_dtype == "text" else draw.random.randint(3, size=shape)

    # Each run that the sweep makes has the same table.
    draw.hardship.avoid("empty", "nan", "infinity", "overflow", "stray", "misfit")
    with draw.graph.as_default():
        name = "table%d" % len(draw.feeds)
        if is_dense:
            reserved = [np.full(key_shape, n) for n in (-1, -2)] if key_dtype == "int64" else ["<empty>", "<deleted>"]
            table = tf.lookup.experimental.DenseHashTable(*dtypes, default, *reserved, 8, name=name)
        else:
            table = lookup_ops.MutableHashTable(*dtypes, default, name=name)
        if draw.has_checkpoint:
            draw.weight([])
            tf.get_default_session().run(table.insert(tf.constant(keys(4)), draw.array([4, *row])))
    # Made first, since TensorFlow does not wait for what a fed placeholder waits for.
    inserted, removed, queries = (draw.fed(keys(count)) for count in (3, 1, 6))
    writes = [table.insert(inserted, draw.input([3, *row]))] if draw.chance() else []
    with tf.control_dependencies(writes):
        writes = writes + ([table.remove(removed)] if draw.chance() else [])
    with tf.control_dependencies(writes):
        return [table.lookup(queries), table.size()]


FAMILIES = [ragged_ranges, ragged_gathering, ragged_conversions, ragged_functions, ragged_variants, changing_tables]
FAMILIES += [mapping_rows, mapping_sparse_rows] * IS_VERSION_2
