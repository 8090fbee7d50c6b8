"""Lookup tables. The reader has replaced each handle by the node that filled the table, which yields its entries."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn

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
def find(table: Value, queries: Value, default: Value) -> Value:
    keys, values = ops.unpack(table)
    return sets.lookup(queries, keys, values, default)


@translator("LookupTableSize", "LookupTableSizeV2")
def table_size(table: Value) -> Value:
    return ops.cast(ops.length(sets.unique(ops.unpack(table)[0]).values, 0), INT64)
