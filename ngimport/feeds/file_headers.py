"""A file's first bytes, which tell its format."""

from __future__ import annotations

import codecs
import re
from contextlib import suppress
from pathlib import Path

from ngcore.support.errors import Error

_HEAD = 4096
_TEXT_EXTENSIONS = (".csv", ".tsv", ".txt", ".jsonl")
# Files that users may take for an input, by their first bytes.
_FOREIGN = [
    (
        rb"PK\x03\x04.{26}(\[Content_Types\]|_rels/|docProps/|xl/|mimetype)|\xd0\xcf\x11\xe0",
        "a spreadsheet",
        "Save the sheet as CSV.",
    ),
    (
        rb"([\t-~]\x00){4}|(\x00[\t-~]){4}",
        "UTF-16 text without a byte-order mark",
        'Save it as UTF-8; in a spreadsheet, as "CSV UTF-8".',
    ),
    (rb"\x1f\x8b", "compressed", "Unpack it first."),
    (rb"\x80[\x02-\x05]", "a pickle, which could run any code", "Save its arrays with `numpy.savez`."),
]


def refuse_foreign(head: bytes) -> None:
    for pattern, kind, advice in _FOREIGN:
        if re.match(pattern, head, re.DOTALL):
            raise Error(f"this is {kind}", advice)


def is_text(path: Path, head: bytes) -> bool:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or path.suffix.lower() in _TEXT_EXTENSIONS:
        return True
    return not re.search(rb"[\x00-\x08\x0e-\x19]", head)


def read_head(path: Path) -> bytes:
    """Nothing, unless it is a regular file."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(_HEAD)


def head_if_nameless(path: Path) -> bytes:
    with suppress(OSError):
        return b"" if path.suffix else read_head(path)
    return b""
