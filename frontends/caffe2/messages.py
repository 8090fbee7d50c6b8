"""The parts of Caffe2's protobuf messages that bear on a result."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from frontends.common.schema import Schema
from frontends.common.wire import varint
from ngcore.support.dtypes import STRING, Array, DType
from ngcore.support.errors import Error, Unsupported

# Names are read as bytes, since Caffe2 never checks that they are UTF-8.
SCHEMA = Schema(
    "ngimport.caffe2",
    {
        "NetDef": "1 name bytes, 2 op OperatorDef*, 7 external_input bytes*, 8 external_output bytes*",
        "OperatorDef": "1 input bytes*, 2 output bytes*, 3 name bytes, 4 type bytes, 5 arg Argument*, 7 engine bytes",
        # Field 1000 is no part of Caffe2: it marks where a run of floats was lifted out of a text file.
        "Argument": "1 name bytes, 2 f float, 3 i int64, 4 s bytes, 5 floats float*, 6 ints int64*, 7 strings bytes*,"
        "8 n NetDef, 1000 lifted_run uint32",
        "TensorProto": "1 dims int64*, 2 data_type int32, 4 int32_data int32*, 5 byte_data bytes,"
        "6 string_data bytes*, 10 int64_data int64*, 11 segment Segment, 15 data_format uint32",
        "QTensorProto": "1 dims int64*, 3 scale double, 4 bias double, 6 data int32*, 8 data_type int32",
        "Segment": "1 begin int64, 2 end int64",
        "MetaNetDef": "1 blobs BlobsEntry*, 2 nets NetsEntry*",
        "BlobsEntry": "1 key string, 2 value bytes*",
        "NetsEntry": "1 key string, 2 value bytes",
    },
)

_DATA_TYPES: dict[tuple[int, str], DType] = {
    (1, "FLOAT"): np.dtype(np.float32),
    (2, "INT32"): np.dtype(np.int32),
    (3, "BYTE"): np.dtype(np.uint8),
    (4, "STRING"): STRING,
    (5, "BOOL"): np.dtype(np.bool_),
    (6, "UINT8"): np.dtype(np.uint8),
    (7, "INT8"): np.dtype(np.int8),
    (8, "UINT16"): np.dtype(np.uint16),
    (9, "INT16"): np.dtype(np.int16),
    (10, "INT64"): np.dtype(np.int64),
    (12, "FLOAT16"): np.dtype(np.float16),
    (13, "DOUBLE"): np.dtype(np.float64),
}


def dtype_of(data_type: int | bytes) -> DType:
    """From a DataType's number, or its name in any case."""
    wanted = text(data_type).upper() if isinstance(data_type, bytes) else data_type
    for spellings, dtype in _DATA_TYPES.items():
        if wanted in spellings:
            return dtype
    raise Unsupported(f"{wanted!r} is not a data type that Caffe2's tensors can have")


def text(data: bytes | memoryview) -> str:
    return bytes(data).decode(errors="surrogateescape")


def split_fields(data: memoryview) -> Iterator[tuple[int, memoryview, memoryview]]:
    """Every field of a whole message, uncopied: its number, its contents, and its bytes from the tag on."""
    end = 0
    while end < len(data):
        start = end
        tag, at = varint(data, start)
        number, kind = divmod(tag, 8)
        if kind == 0:
            _, end = varint(data, at)
        elif kind == 2:
            size, at = varint(data, at)
            end = at + size
        elif kind in (1, 5):
            end = at + (8 if kind == 1 else 4)
        if not number or not start < end <= len(data):
            raise Error("it is truncated or damaged: a field of a message does not end")
        yield number, data[at:end], data[start:end]


def repeated_numbers(message: memoryview, number: int, dtype: DType) -> Array:
    """A repeated field of fixed-width numbers, packed or not."""
    pieces = [contents for found, contents, _ in split_fields(message) if found == number]
    data = pieces[0] if len(pieces) == 1 else b"".join(pieces)
    if len(data) % dtype.itemsize:
        raise Error(f"it is truncated or damaged: {len(data)} bytes are not a list of {dtype}")
    return np.require(np.frombuffer(data, dtype.newbyteorder("<")), dtype, "A")
