"""Segments, distinct values and tables of keys."""

from __future__ import annotations

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.segments import CHECKED_LENGTHS, LENGTHS_TO_IDS, SEGMENT_REDUCE, SegmentReduction
from ngcore.ops.sets import DENSE_RANKS, FIND_SORTED
from ngcore.support.dtypes import INT64, STRING, extremes, is_float, is_integer
from ngimport.export.rules.indexing import scatter_rows
from ngimport.export.rules.reductions import dense_ranks
from ngimport.export.selection.operators import operator, results, tensor
from ngimport.export.selection.schemas import ML
from ngimport.export.selection.sites import Rules, Site

rule = Rules()


@rule(SEGMENT_REDUCE)
def segment_reduce(
    site: Site, rows: Value, ids: Value, count: Value, empty: Value, *, reduction: SegmentReduction
) -> Value:
    wide = ops.cast(rows, INT64) if reduction == "mean" and is_integer(rows.dtype) else ops.widened(rows)
    lowest, highest = extremes(wide.dtype)
    ways: dict[str, tuple[ops.Combine, float]] = {
        "prod": ("multiply", 1),
        "max": ("maximum", lowest),
        "min": ("minimum", highest),
    }
    combine, neutral = ways.get(reduction, ("add", 0))
    # Rows with a negative id go to a spare segment in front.
    places, slots = ops.maximum(ops.cast(ids, INT64), -1) + 1, count[0] + 1
    start = ops.full([slots, *ops.lengths(rows)[1:]], neutral, wide.dtype)
    totals = scatter_rows(start, places, wide, combine, site.opset)[1:]
    sizes = scatter_rows(ops.full([slots], 0, INT64), places, ops.full_like(places, 1), "add", site.opset)[1:]
    sizes = ops.align(sizes, 0, rows.rank)
    if reduction == "mean":
        totals = ops.divide(totals, ops.cast(ops.maximum(sizes, 1), wide.dtype))
    return ops.where(sizes > 0, ops.cast(totals, rows.dtype), empty)


@rule(LENGTHS_TO_IDS)
def lengths_to_ids(site: Site, sizes: Value) -> Value:
    """A row's id is the number of segments that end at or before it."""
    sizes = ops.cast(sizes, INT64)
    ends, zeros = ops.accumulate(sizes, 0), ops.full([ops.sum(sizes) + 1], 0, INT64)
    return ops.accumulate(scatter_rows(zeros, ends, ops.full_like(ends, 1), "add", site.opset), 0)[:-1]


@rule(CHECKED_LENGTHS)
def checked_lengths(site: Site, sizes: Value, longest: Value) -> Value:
    return ops.cast(sizes, INT64)


def _ranks(vector: Value, nan_is_one_value: bool) -> Value:
    """Dense ranks with NaN last. Unique cannot order NaN, so those are ranked apart."""
    if not is_float(vector.dtype):
        return dense_ranks(vector)
    is_nan = ops.is_nan(vector)
    ranks = dense_ranks(ops.where(is_nan, float("inf"), vector))
    beyond = ops.length(vector, 0) + (ops.constant(0) if nan_is_one_value else ops.indices_along(vector, 0))
    return dense_ranks(ops.where(is_nan, beyond, ranks))


@rule(DENSE_RANKS)
def ranks_of_rows(site: Site, rows: Value) -> Value:
    ranks = _ranks(ops.merge_axes(rows, 0, 2), nan_is_one_value=False)
    if rows.shape[1] == 1:
        return ranks
    types = [tensor(INT64, None, rows.shape[1]), tensor(INT64, None), site.type]
    return results("Unique", [ops.reshape(ranks, ops.lengths(rows))], types, axis=0)[2]


@rule(FIND_SORTED)
def find_in_vocabulary(site: Site, keys: Value, queries: Value) -> Value | None:
    """The runtime hashes the stored keys once."""
    is_text = keys.dtype == STRING
    if not keys.is_static or not (is_text or keys.dtype.kind == "i"):
        return None
    if not (places := {key: place for place, key in enumerate(ops.known(keys).tolist())}):
        return ops.full_like(queries, -1, INT64)
    table = {"keys_strings" if is_text else "keys_int64s": list(places), "values_int64s": list(places.values())}
    return operator(f"{ML}.LabelEncoder", [queries if is_text else ops.cast(queries, INT64)], site.type, **table)


@rule(FIND_SORTED)
def find_sorted(site: Site, keys: Value, queries: Value) -> Value:
    """Keys and queries are ranked together, and a table gives the last key of each rank."""
    both, count = ops.concatenate([keys, ops.merge_axes(queries, 0, queries.rank)]), ops.length(keys, 0)
    ranks = _ranks(ops.cast(both, INT64) if is_integer(both.dtype) else both, nan_is_one_value=True)
    own = ranks[:count]
    last = ops.argwhere(own != ops.concatenate([own, ops.int_vector([-1])])[1:])[:, 0]
    table = scatter_rows(ops.full_like(ranks, -1), ops.take(own, last), last, "replace", site.opset)
    return ops.reshape(ops.take(table, ranks[count:]), ops.lengths(queries))
