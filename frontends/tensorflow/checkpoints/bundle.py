"""The checkpoints of TensorFlow 0.12 and later: an index, and shards of raw bytes."""

from __future__ import annotations

import math
from itertools import pairwise
from pathlib import PurePath
from typing import Any

import numpy as np

from frontends.common.folders import ModelFolder
from frontends.common.wire import varint
from frontends.tensorflow.checkpoints.pieces import Region, assemble, stored_region
from frontends.tensorflow.checkpoints.table import checksum, read_table
from frontends.tensorflow.schema import SCHEMA
from frontends.tensorflow.tensors import dtype_of, from_bytes, stored_shape, strings
from ngcore.support.dtypes import STRING, Array
from ngcore.support.errors import Error, Unsupported, located
from ngcore.support.mapped_files import require_unchanged


class Bundle:
    def __init__(self, folder: ModelFolder, prefix: str) -> None:
        self._entries = read_table(folder, folder.spelling_of(f"{prefix}.index"))
        header = SCHEMA.parse("BundleHeaderProto", self._entries.pop(b"", b""))
        if header.endianness:
            raise Unsupported("it was written on a big-endian machine, which is not supported")
        count = header.num_shards
        self._shards = [_open_shard(folder, prefix, number, count) for number in range(count)]
        # The keys of pieces start with a zero byte.
        self.keys = {key.decode(errors="surrogateescape") for key in self._entries if key[0]}

    def read(self, key: str) -> Array:
        name = key.encode(errors="surrogateescape")
        entry = self._entry(name)
        if not entry.slices:
            return self._contents(entry)
        regions = map(stored_region, entry.slices)
        pieces = [(region, self._contents(self._entry(_piece_key(name, region)))) for region in regions]
        return assemble(stored_shape(entry.shape), pieces)

    def _entry(self, key: bytes) -> Any:
        if key not in self._entries:
            raise Error("the index is damaged: it lacks a piece that it lists")
        return SCHEMA.parse("BundleEntryProto", self._entries[key])

    def _contents(self, entry: Any) -> Array:
        dtype, shape = dtype_of(entry.dtype), stored_shape(entry.shape)
        if not 0 <= entry.shard_id < len(self._shards):
            raise Error(f"the index is damaged: it points to shard {entry.shard_id} of {len(self._shards)}")
        name, shard = self._shards[entry.shard_id]
        require_unchanged(shard)
        end = entry.offset + entry.size
        if min(entry.offset, entry.size) < 0:
            raise Error("the index is damaged: it gives the tensor a negative place or size")
        if end > len(shard):
            raise Error(
                f"{name!r} is truncated: it has {len(shard)} bytes, and this tensor ends at byte {end}",
                "Copy the checkpoint again.",
            )
        data = shard[entry.offset : end]
        if dtype == STRING:
            array, found = _read_strings(data, math.prod(shape))
        else:
            array, found = from_bytes(data, dtype, shape), checksum(data)
        if found != entry.crc32c:
            raise Error(
                f"its bytes in {name!r} fail their checksum",
                "The file is damaged, or is not the one that was saved with this index. Copy the checkpoint again.",
            )
        return array.reshape(shape)


def _open_shard(folder: ModelFolder, prefix: str, number: int, count: int) -> tuple[str, memoryview]:
    shard = folder.spelling_of(f"{prefix}.data-{number:05d}-of-{count:05d}")
    name = PurePath(shard).name
    if not folder.has(shard):
        raise Error(f"its shard {name!r} is missing", f"Copy every {PurePath(prefix).name}.data-* beside the index.")
    with located(f"its shard {name!r}"):
        return name, folder.keep(shard)


def _read_strings(data: memoryview, count: int) -> tuple[Array, int]:
    """The strings and their checksum. They are stored as their lengths, four bytes that check those, and the text."""
    lengths, at = [], 0
    for _ in range(count):
        length, at = varint(data, at)
        lengths.append(length)
    sizes = np.array(lengths, np.uint64)
    bounds = [at + 4, *(at + 4 + np.cumsum(sizes)).tolist()]
    texts = strings(bytes(data[start:end]) for start, end in pairwise(bounds))
    return texts, checksum(sizes.astype("<u4").tobytes(), data[at:])


def _piece_key(name: bytes, region: Region) -> bytes:
    bounds = [(0, -1) if axis.stop is None else (axis.start, axis.stop - axis.start) for axis in region]
    return b"\0%s\0\1\1%c%s" % (name, len(region), b"".join(_ordered(number) for pair in bounds for number in pair))


def _ordered(number: int) -> bytes:
    """A signed number in bytes that sort as the numbers do: a leading 1 bit for each byte, then two's complement."""
    size = max(number, ~number).bit_length() // 7 + 1
    marks = ((1 << size) - 1) << 7 * size
    return (number % (1 << 8 * size) ^ marks).to_bytes(size, "big")
