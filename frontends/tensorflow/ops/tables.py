"""Lookup tables. The reader has replaced each handle by the node that filled the table, which yields its entries."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, NoReturn

import numpy as np

from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.tensors import strings
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import sets
from ngcore.support.dtypes import INT64, STRING, Array, DType
from ngcore.support.errors import Error, located
from ngcore.support.strings import decoded

# In place of a column's number.
_LINE_NUMBER, _WHOLE_LINE = -1, -2


class Table(NamedTuple):
    # Both have a row for each entry. Only a dense table may have keys that are vectors.
    keys: Value
    values: Value
    # The keys that such a table keeps for itself.
    reserved: Value | None = None

    @staticmethod
    def of(packed: Value) -> Table:
        return Table(*ops.unpack(packed))

    def packed(self) -> Value:
        return ops.pack(*(each for each in self if each is not None))

    def listed(self, keys: Value) -> Value:
        """Any tensor of keys, with a row for each."""
        keys = ops.merge_axes(keys, 0, keys.rank - self.keys.rank + 1)
        if self.reserved is None:
            return keys
        is_free = key_places(self.reserved, keys) < 0
        return ops.after(keys, ops.check(is_free, "a key is one that the table reserves for its empty buckets"))


def key_places(keys: Value, queries: Value) -> Value:
    """For each row of `queries`, the last equal row of `keys`, or -1."""
    if keys.rank > 1:
        ranks, cut = sets.DENSE_RANKS(ops.concatenate([keys, queries])), ops.length(keys, 0)
        keys, queries = ranks[:cut], ranks[cut:]
    return sets.lookup(queries, keys, ops.indices_along(keys, 0), -1)


@translator(
    "HashTable", "HashTableV2", ignore=["container", "shared_name", "use_node_name_sharing", "key_dtype", "value_dtype"]
)
def unfilled_table() -> NoReturn:
    raise Error("nothing in the file fills this table", "If the graph was frozen, keep its table initialisers in it.")


@translator("InitializeTable", "InitializeTableV2", "LookupTableImport", "LookupTableImportV2", ignore=["Tout"])
def fill(keys: Value, values: Value) -> Value:
    return ops.pack(keys, values)


@translator("InitializeTableFromTextFile", "InitializeTableFromTextFileV2")
def fill_from_text(
    filename: str,
    *,
    read_asset: Callable[[str], memoryview],
    key_dtype: DType,
    value_dtype: DType,
    key_index: int,
    value_index: int,
    vocab_size: int = -1,
    delimiter: str = "\t",
    offset: int = 0,
) -> Value:
    with located(f"the file {filename!r}"):
        lines = _lines(read_asset(filename), vocab_size)

    def column(index: int, dtype: DType) -> Array:
        if index == _LINE_NUMBER:
            return np.arange(len(lines)) + offset
        try:
            texts = strings(line if index == _WHOLE_LINE else line.split(delimiter.encode())[index] for line in lines)
            return texts if dtype == STRING else texts.astype(dtype)
        except (IndexError, ValueError, OverflowError):
            raise Error(f"not every line of {filename!r} has a column {index} of type {dtype}") from None

    keys, values = column(key_index, key_dtype), column(value_index, value_dtype)
    _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
    if (clashes := keys[values != values[firsts[numbers]]]).size:
        key = (decoded(clashes) if key_dtype == STRING else clashes).item(0)
        raise Error(f"{filename!r} gives the key {key!r} different values")
    return ops.pack(ops.constant(keys), ops.constant(values))


def _lines(data: memoryview, count: int) -> list[bytes]:
    """The first `count`, or for -1 all of them."""
    lines = bytes(data).replace(b"\r", b"").removesuffix(b"\n").split(b"\n")
    if len(lines) < count:
        raise Error(f"it has {len(lines)} lines, but the table must have {count} entries")
    lines = lines if count == -1 else lines[:count]
    if b"" in lines:
        raise Error(f"line {lines.index(b'') + 1} is empty")
    return lines


@translator("LookupTableFind", "LookupTableFindV2", ignore=["Tout"])
def find(packed: Value, queries: Value, default: Value) -> Value:
    """`default` is one value, or one for each query."""
    table = Table.of(packed)
    if table.reserved is None and default.rank < table.values.rank:
        return sets.lookup(queries, table.keys, table.values, default)
    batch, row = ops.lengths(queries)[: queries.rank - table.keys.rank + 1], ops.lengths(table.values)[1:]
    places = key_places(table.keys, table.listed(queries))
    defaults = ops.merge_axes(ops.broadcast_to(default, [*batch, *row]), 0, len(batch))
    places = ops.where(places < 0, ops.indices_along(places, 0) + ops.length(table.keys, 0), places)
    return ops.reshape(ops.take(ops.concatenate([table.values, defaults]), places), [*batch, *row])


@translator("LookupTableSize", "LookupTableSizeV2")
def table_size(table: Value) -> Value:
    return ops.cast(ops.length(sets.unique(Table.of(table).keys, 0).values, 0), INT64)
