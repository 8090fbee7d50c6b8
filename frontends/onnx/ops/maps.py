"""The operators that make and read maps. A map is a row of its values, as `frontends.onnx.maps` has declared it."""

from __future__ import annotations

from typing import Literal

from frontends.common.nodes import INPUT, SourceNode
from frontends.onnx.maps import CAST_MAP, DICT_VECTORIZER, ZIP_MAP, zipped_keys
from frontends.onnx.ops.registry import translator
from frontends.onnx.tabular import as_rows
from frontends.onnx.text_casts import widest_number
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import text
from ngcore.support.dtypes import FLOAT32, INT64, STRING
from ngcore.support.errors import Unsupported


@translator(ZIP_MAP, ignore=["classlabels_int64s", "classlabels_strings"])
def zip_map(x: Value, *, node: SourceNode) -> Value:
    """The columns go in the order of their keys. Of equal keys, the last counts."""
    keys = zipped_keys(node)
    rows = ops.with_length(as_rows(x), 1, len(keys), "it has {} scores for {} labels")
    order = [place for _, place in sorted({key: place for place, key in enumerate(keys)}.items())]
    return rows if order == [*range(len(keys))] else ops.take(rows, ops.constant(order), 1)


def _require_fed(node: SourceNode) -> None:
    if not all(port and port.node.op == INPUT for port in node.inputs):
        raise Unsupported("its map must be an input of the model")


@translator(DICT_VECTORIZER, ignore=["int64_vocabulary", "string_vocabulary"])
def dict_vectorizer(x: Value, *, node: SourceNode) -> Value:
    _require_fed(node)
    return x


@translator(CAST_MAP, ignore=["max_map"])
def cast_map(
    x: Value,
    *,
    cast_to: Literal["TO_FLOAT", "TO_STRING", "TO_INT64"] = "TO_FLOAT",
    map_form: Literal["DENSE", "SPARSE"] = "DENSE",
    node: SourceNode,
) -> Value:
    _require_fed(node)
    dtype = {"TO_FLOAT": FLOAT32, "TO_STRING": STRING, "TO_INT64": INT64}[cast_to]
    if x.dtype == dtype or STRING not in (x.dtype, dtype):
        return ops.cast(x, dtype)
    if x.dtype == STRING:
        return ops.cast(widest_number(x, dtype), dtype)
    if map_form == "SPARSE":
        raise Unsupported("a sparse map of numbers cannot be cast to text, where an absent key differs from 0")
    return text.format_numbers(x, "%f")
