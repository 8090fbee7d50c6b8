"""Finding the keys of a model's maps, in the operators that make and read them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from frontends.common.maps import MapColumns
from frontends.common.nodes import Port, SourceNode
from frontends.common.source import Source
from frontends.common.specs import TensorSpec
from frontends.onnx.element_types import dtype_of
from frontends.onnx.schema import Message
from frontends.onnx.tabular import numbers, one_list, texts
from ngcore.ir.axes import unnamed
from ngcore.support.dtypes import INT64, STRING
from ngcore.support.errors import Error, Unsupported, located
from ngcore.support.limits import require_parts

ZIP_MAP, DICT_VECTORIZER, CAST_MAP = (f"ai.onnx.ml.{name}" for name in ("ZipMap", "DictVectorizer", "CastMap"))
# What onnxruntime writes for a key that CastMap's input lacks, which also reads as the number 0.
ABSENT_TEXT = "0.f"


def _keys(integers: object, strings: object) -> tuple[Any, ...]:
    keys = one_list("keys", numbers(INT64, keys=integers), texts(keys=strings)).tolist()
    return tuple(key.decode(errors="surrogateescape") if isinstance(key, bytes) else key for key in keys)


def zipped_keys(node: SourceNode) -> tuple[Any, ...]:
    """One for each column of a ZipMap's input."""
    return _keys(node.attributes.get("classlabels_int64s"), node.attributes.get("classlabels_strings"))


def _columns_read(node: SourceNode, is_text: bool) -> MapColumns:
    attributes = node.attributes
    if node.op == DICT_VECTORIZER:
        keys = _keys(attributes.get("int64_vocabulary"), attributes.get("string_vocabulary"))
        return MapColumns(keys, "" if is_text else 0)
    if attributes.get("map_form", b"DENSE") == b"DENSE":
        return MapColumns(None, "" if is_text else 0)
    if not isinstance(count := attributes.get("max_map", 1), int) or count < 1:
        raise Error("'max_map' must be a positive integer")
    require_parts(count)
    return MapColumns(tuple(range(count)), ABSENT_TEXT if is_text else 0)


def declare_maps(source: Source, inputs: Sequence[Message]) -> None:
    maps = {}
    for node in (each for each in source.nodes if each.op == ZIP_MAP):
        with suppress(Error):  # its translator reports that
            maps[Port(node)] = MapColumns(tuple(sorted(set(zipped_keys(node)))))
    for info in inputs:
        if info.type.HasField("map_type") and (port := source.inputs.get(info.name)):
            readers = [node for node in source.nodes if port in node.inputs]
            if any(node.op not in (DICT_VECTORIZER, CAST_MAP) for node in readers):
                # As a node that has no translator, it is refused only if it is needed.
                source.inputs.pop(info.name).node.op = "map input"
                continue
            with located(f"input {info.name!r}"):
                dtype = dtype_of(info.type.map_type.value_type.tensor_type.elem_type)
                ways = {_columns_read(node, dtype == STRING) for node in readers}
                if len(ways) > 1:
                    raise Unsupported("a map whose readers take different keys from it is not supported")
            maps[port] = columns = ways.pop() if ways else MapColumns(None)
            source.declared[port] = TensorSpec(dtype, unnamed([1, len(columns.keys) if columns.keys else None]))
    source.packing.maps = maps
