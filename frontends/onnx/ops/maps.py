"""The operators that make and read maps. A map is a row of its values, as `frontends.onnx.maps` has declared it."""

from __future__ import annotations

from typing import Literal

from frontends.common.nodes import INPUT, SourceNode
from frontends.onnx.maps import CAST_MAP, DICT_VECTORIZER, ZIP_MAP, zipped_keys
from frontends.onnx.ops.registry import translator
from frontends.onnx.tabular import as_rows
from ngcore import ops
from ngcore.ir.graph import Value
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
    return ops.cast(x, {"TO_FLOAT": FLOAT32, "TO_STRING": STRING, "TO_INT64": INT64}[cast_to])
