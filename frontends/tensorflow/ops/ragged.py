"""Ragged tensors, which an operator takes and gives as the row splits of each ragged axis and then the flat values."""

from __future__ import annotations

from collections.abc import Sequence

from frontends.tensorflow.ops.operands import size, sizes
from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.ops.sparse_operands import Sparse, within
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.ragged import longest, sizes_of, spans, splits_of
from ngcore.ops.segments import ids_to_lengths, lengths_to_ids, pack_segments, places_in_segments, segment_starts
from ngcore.support.dtypes import INT64, DType, is_integer
from ngcore.support.errors import Error, ShapeError, Unsupported


def nested_sizes(splits: Sequence[Value], values: Value) -> list[Value]:
    """The lengths of the rows on each ragged axis, checked to fit the next."""
    totals = [*(ops.length(each, 0) - 1 for each in splits[1:]), ops.length(values, 0)]
    return list(map(sizes_of, splits, totals))


def nested_splits(levels: Sequence[Value], dtype: DType) -> list[Value]:
    return [ops.cast(splits_of(each), dtype) for each in levels]


@translator("RaggedRange")
def ragged_range(starts: Value, limits: Value, steps: Value, *, Tsplits: DType = INT64) -> list[Value]:
    bounds = [ops.with_rank(x, "a bound", 0, 1) for x in (starts, limits, steps)]
    vectors = [x for x in bounds if x.rank]
    count = ops.length(vectors[0], 0) if vectors else 1
    starts, limits, steps = (
        ops.with_length(x, 0, count, "its inputs have the lengths {} and {}") if x.rank else ops.full([count], x)
        for x in bounds
    )
    steps = ops.after(steps, ops.check(steps != 0, "a step must not be 0"))
    if is_integer(starts.dtype):
        counts = -ops.floor_divide(ops.cast(starts, INT64) - ops.cast(limits, INT64), ops.cast(steps, INT64))
    else:
        counts = ops.cast(ops.ceil((limits - starts) / steps), INT64)
    rows = lengths_to_ids(counts := ops.maximum(counts, 0))
    values = ops.take(starts, rows) + ops.cast(places_in_segments(counts), starts.dtype) * ops.take(steps, rows)
    return [*nested_splits([counts], Tsplits), values]


@translator("RaggedGather", ignore=["Tvalues", "PARAMS_RAGGED_RANK", "OUTPUT_RAGGED_RANK"])
def gather(*operands: Value, Tsplits: DType = INT64) -> list[Value]:
    *splits, values, indices = operands
    shape, levels = ops.lengths(indices), nested_sizes(splits, values)
    # The axes of the indices after the first become ragged ones whose rows have one length.
    gathered = [ops.full([ops.product(shape[:axis])], shape[axis], INT64) for axis in range(1, indices.rank)]
    places = within(ops.cast(ops.merge_axes(indices, 0, indices.rank), INT64), ops.length(levels[0], 0))
    for counts in levels:
        gathered.append(ops.take(counts, places))
        places = spans(ops.take(segment_starts(counts), places), gathered[-1])
    return [*nested_splits(gathered, Tsplits), ops.take(values, places)]


@translator("RaggedTensorToSparse", ignore=["RAGGED_RANK", "Tsplits"])
def to_sparse(*operands: Value) -> list[Value]:
    *splits, values = operands
    levels, inner = nested_sizes(splits, values), ops.lengths(values)[1:]
    shape = [ops.length(levels[0], 0), *map(longest, levels), *inner]
    for axis, length in enumerate(inner, 1):
        levels.append(ops.full([ops.product(ops.lengths(values)[:axis])], length, INT64))
    columns = [ops.indices_along(levels[0], 0)]
    for counts in levels:
        rows = lengths_to_ids(counts)
        columns = [*(ops.take(column, rows) for column in columns), places_in_segments(counts)]
    return Sparse(ops.stack(columns, 1), ops.merge_axes(values, 0, values.rank), shape).results()


def _partitions(kinds: Sequence[str], partitions: Sequence[Value]) -> list[Value]:
    """The lengths of the rows on each ragged axis."""
    if len(kinds) != len(partitions) or not kinds:
        raise Error(f"it has {len(partitions)} row partitions, and {len(kinds)} kinds of them")
    levels: list[Value] = []
    count: ops.Size | None = None
    for kind, x in zip(kinds, partitions, strict=True):
        if kind == "FIRST_DIM_SIZE" and count is None:
            count = size(x)
        elif kind == "ROW_SPLITS":
            levels.append(sizes_of(x, count := size(x[-1])))
        elif kind == "VALUE_ROWIDS" and count is not None:
            levels.append(ids_to_lengths(ops.in_order(within(ops.cast(x, INT64), count)), count))
            count = ops.length(x, 0)
        else:
            raise Unsupported(f"the row partitions {list(kinds)} are not supported")
    return levels


def _stated_or(stated: ops.Size, own: ops.Size) -> ops.Size:
    if isinstance(stated, Value):
        return ops.where(stated < 0, ops.cast(own, INT64), stated)
    return own if stated < 0 else stated


@translator("RaggedTensorToTensor", ignore=["num_row_partition_tensors"])
def to_dense(
    shape: Value, values: Value, default: Value, *partitions: Value, row_partition_types: tuple[str, ...]
) -> Value:
    """Rows are cut or filled to the stated lengths. -1 is the longest row's, and the scalar -1 says so of all axes."""
    levels = _partitions(row_partition_types, partitions)
    rank = len(levels) + values.rank
    stated: list[ops.Size] = sizes(shape) if shape.rank else [-1] * rank
    if len(stated) != rank:
        raise ShapeError(f"its shape has {len(stated)} axes, and its input {rank}")
    for axis, length in enumerate(stated[len(levels) + 1 :], 1):
        wanted = _stated_or(length, ops.length(values, axis))
        values = ops.with_length(values, axis, wanted, "its values have an axis of length {}, and {} is stated")
    for counts, width in reversed(list(zip(levels, stated[1:], strict=False))):
        values = pack_segments(values, counts, _stated_or(width, longest(counts)), default)
    if isinstance(stated[0], int) and stated[0] < 0:
        return values
    return pack_segments(values, ops.shape_of(values)[:1], _stated_or(stated[0], ops.length(values, 0)), default)[0]
