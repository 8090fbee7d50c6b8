"""The members of a .keras file, zipped or as a folder."""

from __future__ import annotations

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from frontends.common.folders import ModelFolder
from ngcore.support.errors import Error, located
from ngcore.support.limits import require_bytes, require_within

_LOCAL_HEADER = struct.Struct("<26xHH")
# Weights hardly shrink, and a configuration to about a fiftieth. Deflate itself can reach a thousandth.
_MOST_SHRUNK, _ALWAYS_UNPACKED = 200, 2**26


class Archive(Protocol):
    def names(self) -> list[str]: ...

    def read(self, name: str) -> memoryview: ...


class Folder:
    def __init__(self, path: Path) -> None:
        self._folder = ModelFolder(path)

    def names(self) -> list[str]:
        root = self._folder.path
        found = (*root.glob("*"), *root.glob("assets/**/*"))
        return [path.relative_to(root).as_posix() for path in found if not path.is_dir()]

    def read(self, name: str) -> memoryview:
        with located(name):
            return self._folder.keep(name)


class _View(io.RawIOBase):
    """`io.BytesIO` would copy the whole file."""

    def __init__(self, data: memoryview) -> None:
        self._data, self._position = data, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(offset + (0, self._position, len(self._data))[whence], 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        part = self._data[self._position : self._position + len(buffer)]
        buffer[: len(part)] = part
        self._position += len(part)
        return len(part)


@contextmanager
def _unzipping() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise Error(f"the zip archive is damaged or cut short: {error!s:.200}") from None


class Zip:
    def __init__(self, data: memoryview) -> None:
        self._data, self._unpacked = data, 0
        with _unzipping():
            self._zip = zipfile.ZipFile(_View(data))
        self._members = {each.filename.replace("\\", "/"): each for each in self._zip.infolist()}

    def names(self) -> list[str]:
        return [name for name in self._members if not name.endswith("/")]

    def read(self, name: str) -> memoryview:
        with located(name), _unzipping():
            if (member := self._members.get(name)) is None:
                raise Error("the archive has no such file")
            # This checks the member's own header, and refuses encryption.
            with self._zip.open(member) as file:
                if member.compress_type == zipfile.ZIP_STORED:
                    return self._stored(member)
                self._make_room(member)
                return memoryview(file.read(member.file_size))

    def _stored(self, member: zipfile.ZipInfo) -> memoryview:
        start = member.header_offset + _LOCAL_HEADER.size
        start += sum(_LOCAL_HEADER.unpack_from(self._data, member.header_offset))
        if zlib.crc32(data := self._data[start : start + member.file_size]) != member.CRC:
            raise zipfile.BadZipFile("its checksum is wrong")
        return data

    def _make_room(self, member: zipfile.ZipInfo) -> None:
        # zipfile bounds what comes out of deflate alone.
        if member.compress_type != zipfile.ZIP_DEFLATED:
            raise Error("it is compressed by another method than deflate", "Unpack the archive, and pass its folder.")
        self._unpacked += member.file_size
        require_within("tensor", "unpacking it needs", member.file_size)
        require_bytes(self._unpacked)
        if self._unpacked > max(_MOST_SHRUNK * len(self._data), _ALWAYS_UNPACKED):
            raise Error(
                f"it would unpack to {member.file_size:,} bytes from {member.compress_size:,}, which no model does",
                "If you trust the archive, unpack it, and pass its folder.",
            )
