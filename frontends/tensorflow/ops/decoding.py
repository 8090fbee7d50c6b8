"""Strings that hold lines of CSV, packed numbers, whole tensors or compressed bytes."""

from __future__ import annotations

import math
import zlib
from functools import partial
from typing import Any, Literal

import numpy as np

from frontends.tensorflow.ops.registry import translator
from frontends.tensorflow.records.csv_lines import CsvCodec
from frontends.tensorflow.records.examples import from_json
from frontends.tensorflow.schema import SCHEMA, TYPE_NAMES
from frontends.tensorflow.tensors import dtype_of, dtype_or_name, stored_shape, to_array
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.decoding.packed import decode_raw, transcode
from ngcore.ops.decoding.records import Field, parse_records
from ngcore.support import limits
from ngcore.support.dtypes import INT64, STRING, Array, DType, Ints
from ngcore.support.errors import Error, ShapeError
from ngcore.support.strings import mapped


@translator("DecodeCSV", ignore=["OUT_TYPE"])
def decode_csv(
    lines: Value,
    *defaults: Value,
    field_delim: bytes = b",",
    use_quote_delim: bool = True,
    na_value: bytes = b"",
    select_cols: Ints = (),
) -> list[Value]:
    columns = list(select_cols or range(len(defaults)))
    if len(field_delim) != 1 or columns != sorted(set(columns)) or columns[0] < 0:
        raise ShapeError(f"it cannot read the columns {columns} apart by {field_delim!r}")
    limits.require_parts(columns[-1])
    fills = [ops.reshape(x, []) if math.prod(ops.known_shape(x)) else None for x in defaults]
    typed = zip(columns, defaults, fills, strict=True)
    fields = [Field(str(column + 1), x.dtype, (), required=fill is None) for column, x, fill in typed]
    codec = CsvCodec(field_delim, use_quote_delim, na_value, columns[-1] + 1, bool(select_cols))
    parsed = parse_records(ops.merge_axes(lines, 0, lines.rank), codec, fields, fills)
    return [ops.reshape(each.values, ops.lengths(lines)) for each in parsed]


@translator("DecodeRaw", "DecodePaddedRaw")
def raw_numbers(texts: Value, width: int | None = None, *, out_type: DType, little_endian: bool = True) -> Value:
    return decode_raw(texts, out_type, not little_endian, width)


def _tensor_rank(data: Array) -> int:
    return len(stored_shape(SCHEMA.parse("TensorProto", data.item()).tensor_shape))


def _tensor(data: Array, dtype: DType, rank: int) -> Array:
    proto = SCHEMA.parse("TensorProto", data.item())
    if (found := dtype_of(proto.dtype), _tensor_rank(data)) != (dtype, rank):
        raise Error(f"it holds {found} of shape {list(stored_shape(proto.tensor_shape))}, not {dtype} of rank {rank}")
    return to_array(proto)


@translator("ParseTensor")
def parse_tensor(data: Value, *, out_type: DType) -> Value:
    data = ops.with_rank(data, "the serialised tensor", 0)
    rank = int(ops.known(transcode(_tensor_rank, data, dtype=INT64)))
    return transcode(partial(_tensor, dtype=out_type, rank=rank), data, dtype=out_type, rank=rank)


def _serialised(x: Array) -> Any:
    proto = SCHEMA.new("TensorProto")
    proto.dtype = next(number for number in TYPE_NAMES if str(dtype_or_name(number)) == str(x.dtype))
    proto.tensor_shape.SetInParent()
    for length in x.shape:
        proto.tensor_shape.dim.add(**({"size": length} if length else {}))
    if x.dtype == STRING:
        proto.string_val.extend(x.flat)
    elif x.size:
        proto.tensor_content = x.tobytes()
    return np.array(proto.SerializeToString(), STRING)


@translator("SerializeTensor")
def serialize_tensor(x: Value) -> Value:
    return transcode(_serialised, x)


def _inflated(data: bytes, window_bits: int) -> bytes:
    inflater = zlib.decompressobj(window_bits)
    try:
        text = inflater.decompress(data, limits.current().tensor + 1)
    except zlib.error as error:
        raise Error(f"its compressed bytes are damaged: {error}") from None
    limits.require_within("tensor", "decompressing it needs at least", len(text))
    return text


@translator("DecodeCompressed")
def decode_compressed(texts: Value, *, compression_type: Literal["", "ZLIB", "GZIP"] = "") -> Value:
    inflate = partial(_inflated, window_bits=zlib.MAX_WBITS + 16 * (compression_type == "GZIP"))
    return transcode(partial(mapped, inflate), texts, rank=None) if compression_type else texts


@translator("DecodeJSONExample")
def decode_json_example(texts: Value) -> Value:
    return transcode(partial(mapped, from_json), texts, rank=None)
