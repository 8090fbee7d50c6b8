"""Commands for a user to paste into a shell."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Iterable

from ngcore.support.files import PathLike

# cmd or PowerShell acts on each of these even between double quotes, and they have no escape in common.
_ACTIVE_ON_WINDOWS = '"%!$`\u201c\u201d\u201e'


def shell_line(words: Iterable[str], platform: str = sys.platform) -> str:
    """One printable line from which a shell reads these words, and runs nothing that they hold."""
    return " ".join(map(_quoted_for_windows if platform == "win32" else _quoted, words))


def as_operand(path: PathLike) -> str:
    """A path that cannot be taken for a flag."""
    text = os.fspath(path)
    return os.path.join(os.curdir, text) if text.startswith("-") else text


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    # Plain quotes would send control characters to the terminal. bash, zsh and POSIX 2024 read $'\033'.
    escaped = (chr(byte) if 32 <= byte < 127 and byte not in b"'\\!" else f"\\{byte:03o}" for byte in os.fsencode(word))
    return f"$'{''.join(escaped)}'"


def _quoted_for_windows(word: str) -> str:
    """For cmd and PowerShell alike. What cannot be quoted for both is named, as <U+0025>, for the user to type."""
    if re.fullmatch(r"[\w./\\:=+-]+", word):
        return word
    inert = "".join(c if c.isprintable() and c not in _ACTIVE_ON_WINDOWS else f"<U+{ord(c):04X}>" for c in word)
    # A program takes backslashes before a quote in pairs.
    return '"' + re.sub(r"\\+\Z", lambda backslashes: 2 * backslashes[0], inert) + '"'
