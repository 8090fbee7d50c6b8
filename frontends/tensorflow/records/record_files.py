"""TFRecord files. Each record follows its length, and both have a checksum. The whole may be compressed."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from ngcore.support.errors import Error
from ngcore.support.limits import require_within

_HEADER = struct.Struct("<QI")
_CHECKSUM_BYTES = 4
_SUFFIXES = {".tfrecord", ".tfrecords", ".tfrec", ".record"}
# zlib then tells its own header from gzip's.
_EITHER_HEADER = zlib.MAX_WBITS + 32
_PIECE = 1 << 16


def _is_header(data: bytes) -> bool:
    from frontends.tensorflow.checkpoints.table import checksum

    return len(data) >= _HEADER.size and checksum(data[:8]) == _HEADER.unpack_from(data)[1]


def recognises(path: Path, head: bytes) -> bool:
    with suppress(zlib.error):
        if _is_header(head) or _is_header(zlib.decompressobj(_EITHER_HEADER).decompress(head, _HEADER.size)):
            return True
    return not _SUFFIXES.isdisjoint(path.suffixes[-2:]) and b"\0" in head


def _inflated(file: BinaryIO) -> Iterator[bytes]:
    inflater = zlib.decompressobj(_EITHER_HEADER)
    try:
        while data := inflater.unconsumed_tail or inflater.unused_data or file.read(_PIECE):
            # Compressed shards may be joined end to end.
            inflater = zlib.decompressobj(_EITHER_HEADER) if inflater.eof else inflater
            yield inflater.decompress(data, _PIECE)
        yield inflater.flush()
    except zlib.error:
        raise Error("it is damaged: it is no TFRecord file, plain or compressed") from None
    if not inflater.eof:
        raise Error("it is truncated: its compressed bytes do not end")


def read_records(file: BinaryIO) -> Iterator[bytes | Error]:
    """A record that fails its checksum is an error in its place. After a wrong length nothing can be read."""
    from frontends.tensorflow.checkpoints.table import checksum

    is_plain = _is_header(file.read(_HEADER.size))
    file.seek(0)
    pieces, held = iter(lambda: file.read(_PIECE), b"") if is_plain else _inflated(file), bytearray()

    def take(size: int) -> bytes:
        while len(held) < size and (piece := next(pieces, None)) is not None:
            held.extend(piece)
        taken = bytes(held[:size])
        del held[:size]
        return taken

    for number in count(1):
        if not (header := take(_HEADER.size)):
            return
        if not _is_header(header):
            raise Error(f"it is truncated or damaged at the start of record {number}")
        require_within("tensor", f"record {number} needs", size := _HEADER.unpack(header)[0])
        record, stated = take(size), take(_CHECKSUM_BYTES)
        if len(stated) < _CHECKSUM_BYTES:
            raise Error(f"it is truncated in record {number}")
        is_whole = checksum(record) == int.from_bytes(stated, "little")
        yield record if is_whole else Error("it is damaged: its checksum is wrong")
