"""Tables that a graph may change. A write gives the table's new entries."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.ops.tables import Table, key_places
from frontends.tensorflow.tensors import Shape
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.sets import unique
from ngcore.support.dtypes import Array, DType

_NAMING = ("container", "shared_name", "use_node_name_sharing")
_SIZING = ("initial_num_buckets", "max_load_factor")
Saved = Callable[[], tuple[Array, Array]]


@translator(
    *(
        f"Mutable{kind}{version}"
        for kind in ("HashTable", "HashTableOfTensors", "DenseHashTable")
        for version in ("", "V2")
    ),
    ignore=[*_NAMING, *_SIZING],
)
def mutable_table(
    *reserved: Value, key_dtype: DType, value_dtype: DType, value_shape: Shape = (), saved: Saved | None = None
) -> Value:
    """With the entries that the checkpoint has. A dense table marks its free buckets with the `reserved` keys."""
    key_shape = ops.known_shape(reserved[0]) if reserved else ()
    stored = saved() if saved else (np.empty(0, key_dtype), np.empty(0, value_dtype))
    count, row = len(stored[0]), [length or 0 for length in value_shape]
    keys = ops.constant(stored[0].reshape(count, *key_shape), key_dtype)
    values = ops.constant(stored[1].reshape(count, *row), value_dtype)
    if not reserved:
        return Table(keys, values).packed()
    return _without(Table(keys, values, ops.stack(reserved)), ops.stack(reserved)).packed()


def _without(table: Table, keys: Value) -> Table:
    is_kept = key_places(keys, table.keys) < 0
    return Table(ops.compress(table.keys, is_kept), ops.compress(table.values, is_kept), table.reserved)


@translator("LookupTableInsert", "LookupTableInsertV2", ignore=["Tout"])
def insert(packed: Value, keys: Value, values: Value) -> Value:
    table = Table.of(packed)
    batch = ops.lengths(keys)[: keys.rank - table.keys.rank + 1]
    for axis, length in enumerate(batch):
        values = ops.with_length(values, axis, length, "there are {} values for {} keys")
    # Backwards, so that the first of equal keys is the one that was written last.
    keys = ops.flip(ops.concatenate([table.keys, table.listed(keys)]), 0)
    values = ops.flip(ops.concatenate([table.values, ops.merge_axes(values, 0, len(batch))]), 0)
    latest = unique(keys, 0)
    return Table(latest.values, ops.take(values, latest.first), table.reserved).packed()


@translator("LookupTableRemoveV2")
def remove(packed: Value, keys: Value) -> Value:
    table = Table.of(packed)
    return _without(table, table.listed(keys)).packed()
