"""minidb files: named blobs, among which an exported predictor keeps its nets."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np

from frontends.caffe2.messages import SCHEMA, dtype_of, repeated_numbers, split_fields, text
from frontends.caffe2.netdefs import parse_binary
from frontends.caffe2.nets import Net, Operator
from frontends.caffe2.recognition import RECORD_HEADER
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64, STRING, Array
from ngcore.support.errors import Error, Unsupported, listing
from ngcore.support.mapped_files import require_unchanged, snapshot

_META_NET_DEF = "!!META_NET_DEF"
_CHUNK_MARK = "#%"
# BlobProto's fields.
_TYPE, _TENSOR, _CONTENT, _QTENSOR = 2, 3, 4, 5
# TensorProto's fields that are read in bulk.
_FLOAT_DATA, _BYTE_DATA, _DOUBLE_DATA, _RAW_DATA = 3, 5, 9, 13
_BFLOAT16_FORMAT = 1


class NotBlobs(Error):
    """The file holds a data set."""


@dataclass
class Database:
    tensors: dict[str, Callable[[], Array]] = field(default_factory=dict)
    # The type of each blob that is no tensor.
    others: dict[str, str] = field(default_factory=dict)
    init: Net = field(default_factory=Net)
    # These two are there if the file is an exported predictor.
    predict: Net | None = None
    inputs: list[str] = field(default_factory=list)


def read_minidb(data: memoryview) -> Database:
    database = Database()
    chunks: dict[str, list[memoryview]] = {}
    for key, value in _records(snapshot(data)):
        parts = {number: contents for number, contents, _ in split_fields(value)}
        if _TYPE not in parts:
            raise NotBlobs(
                f"this minidb file is a data set, not a model: its record {key!r} is not a saved blob",
                "Pass the minidb file that `predictor_exporter.save_to_db` wrote, or a predict net and its init net.",
            )
        name = key.partition(_CHUNK_MARK)[0]
        if name == _META_NET_DEF:
            _read_predictor(parts.get(_CONTENT, memoryview(b"")), database)
        elif _TENSOR in parts:
            chunks.setdefault(name, []).append(parts[_TENSOR])
        elif _QTENSOR in parts and text(parts[_TYPE]).endswith("Int8TensorCPU"):
            database.init.operators.insert(0, _quantized_fill(name, parts[_QTENSOR]))
        else:
            database.others[name] = text(parts[_TYPE])
    database.tensors = {name: cache(partial(_join, pieces)) for name, pieces in chunks.items()}
    _drop_loads(database)
    return database


def _records(data: memoryview) -> Iterator[tuple[str, memoryview]]:
    at = 0
    while at < len(data):
        key_at = at + RECORD_HEADER.size
        key_length, value_length = RECORD_HEADER.unpack_from(data, at) if key_at <= len(data) else (0, 0)
        at = key_at + key_length + value_length
        if min(key_length, value_length) < 0 or at > len(data):
            raise Error("it is truncated or damaged: a record of the minidb file does not end")
        yield text(data[key_at : key_at + key_length]), data[key_at + key_length : at]


def _read_predictor(content: memoryview, database: Database) -> None:
    meta = SCHEMA.parse("MetaNetDef", content)
    lists = {entry.key: list(map(text, entry.value)) for entry in meta.blobs}
    nets = {entry.key: parse_binary(memoryview(entry.value)) for entry in meta.nets}
    if "PREDICT_NET_TYPE" not in nets:
        raise Unsupported(f"this minidb file has no net PREDICT_NET_TYPE; its nets are {listing(nets)}")
    database.predict = nets["PREDICT_NET_TYPE"]
    database.predict.external_outputs = lists.get("OUTPUTS_BLOB_TYPE") or database.predict.external_outputs
    database.inputs = lists.get("INPUTS_BLOB_TYPE", [])
    for key in ("GLOBAL_INIT_NET_TYPE", "PREDICT_INIT_NET_TYPE"):
        database.init.operators += nets.get(key, Net()).operators


def _drop_loads(database: Database) -> None:
    """The init net loads the parameters from this same file, which is done by now."""
    loaded = [blob for operator in database.init.operators if operator.type == "Load" for blob in operator.outputs]
    database.init.operators = [operator for operator in database.init.operators if operator.type != "Load"]
    saved = {*database.tensors, *database.others, *database.init.writes}
    if absent := [blob for blob in loaded if blob not in saved]:
        raise Error(f"it is truncated or damaged: the parameters {listing(absent, limit=4)} are not in it")


def _quantized_fill(name: str, data: memoryview) -> Operator:
    """A saved int8 tensor, as the operator that would make it."""
    tensor = SCHEMA.parse("QTensorProto", data)
    arguments = {"shape": tuple(tensor.dims), "Y_scale": tensor.scale, "Y_zero_point": tensor.bias}
    codes = np.array(tensor.data, np.int32)
    if tensor.HasField("data_type") and dtype_of(tensor.data_type) == np.uint8:
        return Operator("Int8GivenTensorFill", [], [name], {**arguments, "values": codes.astype(np.uint8).tobytes()})
    return Operator("Int8GivenIntTensorFill", [], [name], {**arguments, "values": tuple(codes.tolist())})


def _join(chunks: list[memoryview]) -> Array:
    """A tensor from its chunks, which come in any order and each state the whole shape."""
    require_unchanged(*chunks)
    decoded = sorted(map(_chunk, chunks), key=lambda chunk: chunk[0])
    shape, filled = decoded[0][1], 0
    for begin, _, elements in decoded:
        filled = filled + len(elements) if begin == filled else -1
    if filled != math.prod(shape) or min(shape, default=0) < 0:
        raise Error(f"the file is truncated or damaged: its chunks do not fill the shape {shape}")
    return np.concatenate([elements for _, _, elements in decoded]).reshape(shape)


def _chunk(data: memoryview) -> tuple[int, list[int], Array]:
    tensor = SCHEMA.parse("TensorProto", data)
    dtype = dtype_of(tensor.data_type or 1)
    if tensor.data_format == _BFLOAT16_FORMAT:
        halves = repeated_numbers(data, _RAW_DATA, np.dtype(np.uint16))
        elements = (halves.astype(np.uint32) << 16).view(FLOAT32)
    elif tensor.data_format:
        raise Unsupported(f"it is stored in the unknown format {tensor.data_format}")
    elif dtype in (FLOAT32, FLOAT64):
        elements = repeated_numbers(data, _FLOAT_DATA if dtype == FLOAT32 else _DOUBLE_DATA, dtype)
    elif dtype == STRING:
        elements = np.array(list(tensor.string_data), STRING)
    elif tensor.HasField("byte_data"):
        elements = repeated_numbers(data, _BYTE_DATA, dtype)
    elif dtype == np.float16:
        elements = np.array(tensor.int32_data, np.int32).astype(np.uint16).view(dtype)
    else:
        elements = np.array(tensor.int64_data if dtype == INT64 else tensor.int32_data, INT64).astype(dtype)
    return tensor.segment.begin, list(tensor.dims), elements
