"""Ragged tensors as elements of a variant tensor, which is how `tf.map_fn` hands their rows through a loop.

A variant is text here, so that lists and slices carry it as they do any tensor. It has one more axis, for its cells:
the row lengths of each ragged axis, then the flat values, then each length of those. So its type tells its rank.
"""

from __future__ import annotations

from frontends.tensorflow.ops.ragged import nested_sizes, nested_splits
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.ragged import longest
from ngcore.ops.segments import lengths_to_ids, segment_reduce
from ngcore.ops.text.serializing import deserialize_segments, serialize_segments
from ngcore.support.dtypes import INT64, DType
from ngcore.support.errors import ShapeError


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
