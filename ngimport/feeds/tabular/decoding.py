"""From a user's text file to its text."""

from __future__ import annotations

import codecs
from functools import partial
from pathlib import Path
from typing import TextIO

from ngcore.support.errors import Error

ENCODING_HINT = 'Name its encoding with --encoding (encoding=), or save it as UTF-8; in a spreadsheet, as "CSV UTF-8".'
# Among more code pages than one, a few accents in a short file are as often misjudged as not.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
_SAMPLE_BYTES = 1 << 16
# For a byte that makes no sense. Unlike the usual replacement, it is in no real text.
_UNDECODED = "\uffff"

codecs.register_error(__name__, lambda error: (_UNDECODED, getattr(error, "end", 0)))


def open_text(path: Path, encoding: str | None = None) -> TextIO:
    """With any line ends. Wrong bytes do no harm until their text is needed: see `garbled`."""
    try:
        return path.open(encoding=encoding or _encoding_of(path), errors=__name__)
    except LookupError:
        raise Error(f"there is no encoding {encoding!r}", "Examples are utf-8, cp1250, cp1251 and shift_jis.") from None


def _encoding_of(path: Path) -> str:
    with path.open("rb") as file:
        sample = next((part for part in iter(partial(file.read, _SAMPLE_BYTES), b"") if not part.isascii()), b"")
    if not sample:
        return "utf-8"
    import chardet

    return chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "utf-8"


def is_taken_for_western(file: TextIO, stated: str | None) -> bool:
    return stated is None and file.encoding.endswith("1252")


def garbled(is_western: bool) -> str:
    """A pattern for text that was decoded wrongly. Other scripts, and UTF-8, become runs of accented letters."""
    return _UNDECODED + r"|[^\x00-\x7f]{3}|[ÂÃ][^\x00-\x7f]" * is_western
