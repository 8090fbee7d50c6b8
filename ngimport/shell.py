"""Commands for a user to paste into a shell."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable

from frontends.formats import PathLike


def shell_line(words: Iterable[str]) -> str:
    """One printable line from which a shell reads exactly these words, whatever they hold."""
    return " ".join(map(_quoted, words))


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
