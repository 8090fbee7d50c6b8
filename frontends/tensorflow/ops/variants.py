"""Ragged and sparse tensors as elements of a variant tensor, which is how `tf.map_fn` hands rows through a loop.

A variant is text here, so that lists and slices carry it as they do any tensor. Its last axis holds its cells, whose
number tells its rank. Those of a ragged one are the row lengths of each ragged axis, the flat values, and each length
of those.
"""

from __future__ import annotations

from frontends.tensorflow.ops.ragged import nested_sizes, nested_splits
from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.ops.sparse_operands import Sparse, as_indices, unflattened
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.ragged import longest
from ngcore.ops.segments import lengths_to_ids, segment_reduce
from ngcore.ops.text.serializing import deserialize_segments, serialize_segments
from ngcore.support.dtypes import INT64, DType
from ngcore.support.errors import ShapeError, Unsupported


@translator("RaggedTensorToVariant", ignore=["RAGGED_RANK", "Tvalues", "Tsplits"])
def to_variant(*operands: Value, batched_input: bool) -> Value:
    *splits, values = operands
    levels = nested_sizes(splits, values) if splits else []
    if batched_input:
        return _encoded(levels, values)
    # As the only row of a batch.
    return (_encoded([ops.shape_of(levels[0]), *levels], values) if levels else _encoded([], values[None]))[0]


def _encoded(levels: list[Value], values: Value) -> Value:
    """A row of cells for each row of a ragged tensor, or without `levels` of a dense one."""
    count, inner = ops.length(levels[0] if levels else values, 0), ops.lengths(values)[1:]
    # For each row, how many entries it has on the current axis.
    owned, cells = levels[0] if levels else ops.full([count], 1, INT64), []
    for counts in levels[1:]:
        cells.append(serialize_segments(counts, owned))
        owned = segment_reduce(counts, lengths_to_ids(owned), "sum", count)
    cells.append(serialize_segments(ops.merge_axes(values, 0, values.rank), owned * ops.product(inner)))
    lengths = [*([owned] if levels else []), *(ops.full([count], each, INT64) for each in inner)]
    return ops.stack([*cells, *(serialize_segments(each, ops.full_like(each, 1)) for each in lengths)], 1)


@translator("RaggedTensorFromVariant")
def from_variant(
    encoded: Value, *, input_ragged_rank: int, output_ragged_rank: int, Tvalues: DType, Tsplits: DType = INT64
) -> list[Value]:
    outer = ops.lengths(encoded)[:-1]
    ragged_rank = output_ragged_rank - len(outer)
    if input_ragged_rank not in (-1, ragged_rank) or not 0 <= ragged_rank < ops.known_length(encoded, -1):
        raise ShapeError(f"variants of rank {len(outer)} do not give {output_ragged_rank} ragged axes")
    rows = ops.as_matrix(encoded, encoded.rank - 1)
    cells = [rows[:, place] for place in ops.known_indices(rows, 1)]
    own = [deserialize_segments(each, INT64) for each in cells[:ragged_rank]]
    lengths = [deserialize_segments(each, INT64)[0] for each in cells[ragged_rank + 1 :]]
    flat = deserialize_segments(cells[ragged_rank], Tvalues)[0]
    if not lengths:
        if outer:
            raise ShapeError("scalars cannot be the rows of a ragged tensor")
        return [ops.reshape(flat, [])]
    inner = [longest(each) for each in lengths[1:]]
    alike = [
        ops.check(a == b, "the rows differ in their inner lengths") for a, b in zip(lengths[1:], inner, strict=True)
    ]
    values = ops.reshape(ops.after(flat, *alike), [ops.sum(lengths[0]), *inner])
    levels = [ops.full([ops.product(outer[:axis])], outer[axis], INT64) for axis in range(1, len(outer))]
    levels += [own[0][1] if own else lengths[0]] if outer else []
    return [*nested_splits([*levels, *(counts for counts, _ in own)], Tsplits), values]


def _require_variant(stated: object) -> None:
    if str(stated) != "DT_VARIANT":
        raise Unsupported("sparse tensors can be serialised as variants, but not as strings")


def _sparse_cells(x: Sparse) -> Value:
    """For each row of a sparse tensor: its values, its shape, and then its indices on each axis."""
    values, counts = x.rows()
    shapes = ops.tile(ops.int_vector(x.shape[1:]), ops.shape_of(counts))
    cells = [serialize_segments(values, counts), serialize_segments(shapes, ops.full_like(counts, len(x.shape) - 1))]
    return ops.stack([*cells, *(serialize_segments(column, counts) for column in x.columns()[1:])], 1)


@translator("SerializeManySparse")
def sparse_rows_to_variants(indices: Value, values: Value, shape: Value, *, out_type: object = None) -> Value:
    _require_variant(out_type)
    return _sparse_cells(Sparse.of(indices, values, shape))


@translator("SerializeSparse")
def sparse_to_variant(indices: Value, values: Value, shape: Value, *, out_type: object = None) -> Value:
    _require_variant(out_type)
    x = Sparse.of(indices, values, shape)
    return _sparse_cells(Sparse(ops.pad(x.indices, [1], [0], axes=[1]), x.values, [1, *x.shape]))[0]


@translator("DeserializeSparse")
def sparse_from_variants(encoded: Value, *, dtype: DType, Tserialized: object = None) -> list[Value]:
    _require_variant(Tserialized)
    outer, rows = ops.lengths(encoded)[:-1], ops.as_matrix(encoded, encoded.rank - 1)
    values, counts = deserialize_segments(rows[:, 0], dtype)
    shapes, *columns = (deserialize_segments(rows[:, place], INT64)[0] for place in ops.known_indices(rows, 1)[1:])
    shapes = ops.reshape(shapes, [ops.length(rows, 0), len(columns)])
    indices = as_indices([*unflattened(lengths_to_ids(counts), outer), *columns], ops.length(values, 0))
    return Sparse(indices, values, [*outer, *(longest(shapes[:, axis]) for axis in range(len(columns)))]).results()
