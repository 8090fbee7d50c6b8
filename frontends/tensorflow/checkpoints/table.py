"""The sorted table, in LevelDB's format, that both generations of checkpoint are built on."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from pathlib import PurePath

import cramjam
import google_crc32c
import numpy as np

from frontends.common.folders import ModelFolder
from frontends.common.wire import varint
from frontends.tensorflow.recognition import TABLE_MAGIC
from ngcore.support.errors import Error, located
from ngcore.support.mapped_files import pieces

_FOOTER_SIZE = 48
_UNCOMPRESSED, _SNAPPY = 0, 1
# Three bytes copy at most 64.
_SNAPPY_BEST_RATIO = 22
# Keys share their prefixes, so without a bound a table's keys could grow as the square of its size.
_LONGEST_KEY = 4096


def checksum(*parts: bytes | memoryview) -> int:
    """CRC32C, rotated and offset as TensorFlow stores it."""
    crc = 0
    for part in parts:
        # The library takes an array without a copy, but no memoryview.
        array = np.frombuffer(part, np.uint8)
        for key in pieces(array):
            crc = google_crc32c.extend(crc, array[key])
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def read_table(folder: ModelFolder, name: str) -> dict[bytes, memoryview]:
    with located(PurePath(name).name):
        return table_entries(folder.keep(name))


def table_entries(data: memoryview) -> dict[bytes, memoryview]:
    footer = data[-_FOOTER_SIZE:]
    if len(footer) < _FOOTER_SIZE or footer[-len(TABLE_MAGIC) :] != TABLE_MAGIC:
        raise Error("it is truncated, or is not a TensorFlow checkpoint: it does not end with a table's magic number")
    # The footer first locates a block of metadata, which checkpoints leave empty.
    _, at = varint(footer, varint(footer, 0)[1])
    spans = [_span(handle) for _, handle in _entries(_block(data, *_span(footer[at:])))]
    # Otherwise a small file could have one block read any number of times.
    if any(earlier[1] > later[0] for earlier, later in pairwise(spans)):
        raise Error("it is damaged: its blocks overlap")
    return {key: value for span in spans for key, value in _entries(_block(data, *span))}


def _span(handle: memoryview) -> tuple[int, int]:
    start, at = varint(handle, 0)
    return start, start + varint(handle, at)[0]


def _block(data: memoryview, start: int, end: int) -> memoryview:
    # A block is followed by a byte that names its compression, and by the checksum of both.
    if end + 5 > len(data) or checksum(data[start : end + 1]) != int.from_bytes(data[end + 1 : end + 5], "little"):
        raise Error(f"it is damaged: the block at byte {start} fails its checksum", "Copy the checkpoint again.")
    if data[end] == _UNCOMPRESSED:
        return data[start:end]
    if data[end] != _SNAPPY:
        raise Error(f"the block at byte {start} has the unknown compression {data[end]}")
    # The library allocates whatever length the block claims.
    if varint(data, start)[0] > _SNAPPY_BEST_RATIO * (end - start):
        raise Error(f"it is damaged: the block at byte {start} does not decompress to the length that it states")
    try:
        return memoryview(bytes(cramjam.snappy.decompress_raw(bytes(data[start:end]))))
    except cramjam.DecompressionError as error:
        raise Error(f"it is damaged: the block at byte {start} does not decompress: {error}") from None


def _entries(block: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    # The block ends with offsets for binary search, and their count.
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)
    key, at = b"", 0
    while at < end:
        shared, at = varint(block, at)
        unshared, at = varint(block, at)
        size, at = varint(block, at)
        if shared > len(key) or shared + unshared > _LONGEST_KEY or at + unshared + size > end:
            raise Error("it is damaged: an entry does not fit its block")
        key = key[:shared] + bytes(block[at : at + unshared])
        at += unshared + size
        yield key, block[at - size : at]
