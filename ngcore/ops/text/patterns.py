"""Regular expressions in RE2's syntax. Its library matches in linear time, whatever pattern a model holds."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from ngcore.ir.graph import Value
from ngcore.ops.text.primitives import per_string, pieces_per_string, quoted, require_room
from ngcore.ops.tuples import unpack
from ngcore.support.dtypes import BOOL
from ngcore.support.errors import Error
from ngcore.support.strings import to_str

_ESCAPE = re.compile(rb"(\\.?)", re.DOTALL)
# One of ASCII's characters: plain, escaped, or any from a list without negation or named classes.
_LITERAL = rb"(?:[^\\.+*?()|\[\]{}^$\x80-\xff]|\\[!-/:-@\[-`{-~ ])"
_CLASS = rb"\[(?!\^)(?:(?!\[:)[^\\\]\x80-\xff]|\\[!-/:-@\[-`{-~ dswtnr])+\]|\\[dsw]"
_CHARACTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}|.", re.DOTALL)


@lru_cache(256)
def compiled(pattern: bytes) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise Error(f"{quoted(pattern)} is not a regular expression: {to_str(error.args[0]):.200}") from None


def literals_of(pattern: bytes) -> list[bytes] | None:
    """All that a pattern matches, if that is one fixed string or any of some single characters of ASCII."""
    if re.fullmatch(_LITERAL + b"+", pattern):
        return [re.sub(rb"\\(.)", rb"\1", pattern)]
    if re.fullmatch(_CLASS, pattern):
        return [each for code in range(128) if compiled(pattern).fullmatch(each := bytes([code]))]
    return None


def _matches(pattern: Any, text: bytes) -> Iterator[Any]:
    """As RE2's own replacement finds them. Its Python binding would also match nothing right after a match."""
    place, last_end = 0, -1
    while place <= len(text) and (match := pattern.search(text, place)):
        if match.end() == last_end:
            character = _CHARACTER.match(text, place)
            place = character.end() if character else place + 1
        else:
            yield match
            place = last_end = match.end()


def _replacer(*, pattern: bytes, rewrite: bytes, everywhere: bool) -> Callable[[bytes], bytes]:
    expression = compiled(pattern)
    parts: list[bytes | int] = []
    for part in filter(None, _ESCAPE.split(rewrite)):
        if part[:1] == b"\\" and not (part[1:].isdigit() or part[1:] == b"\\"):
            raise Error(f"the replacement {quoted(rewrite)} has a backslash before neither a digit nor a backslash")
        parts.append(part if part[:1] != b"\\" else int(part[1:]) if part[1:].isdigit() else b"\\")
    # RE2 replaces nothing if the replacement names a group that the pattern lacks.
    if any(isinstance(part, int) and part > expression.groups for part in parts):
        return lambda text: text
    if everywhere and not rewrite and (literals := literals_of(pattern)) and len(literals[0]) == 1:
        unwanted = b"".join(literals)
        return lambda text: text.translate(None, unwanted)
    total = 0

    def replace_in(text: bytes) -> bytes:
        nonlocal total
        pieces, end = [], 0
        for match in _matches(expression, text):
            new = [part if isinstance(part, bytes) else match[part] or b"" for part in parts]
            require_room(total := total + sum(map(len, new)))
            pieces += [text[end : match.start()], *new]
            end = match.end()
            if not everywhere:
                break
        return b"".join([*pieces, text[end:]])

    return replace_in


def _full_matcher(*, pattern: bytes) -> Callable[[bytes], bool]:
    match = compiled(pattern).fullmatch
    return lambda text: match(text) is not None


def _finder(*, pattern: bytes) -> Callable[[bytes], list[bytes]]:
    expression = compiled(pattern)
    return lambda text: [match[0] for match in _matches(expression, text)]


REPLACE = per_string("replace_pattern", _replacer)
FULL_MATCH = per_string("full_match", _full_matcher, BOOL)
FIND_ALL = pieces_per_string("find_all", _finder)


def replace(x: Value, pattern: bytes, rewrite: bytes, everywhere: bool = True) -> Value:
    r"""In `rewrite`, \0 is the match and \1 to \9 are its groups."""
    _replacer(pattern=pattern, rewrite=rewrite, everywhere=everywhere)
    return REPLACE(x, pattern=pattern, rewrite=rewrite, everywhere=everywhere)


def full_match(x: Value, pattern: bytes) -> Value:
    compiled(pattern)
    return FULL_MATCH(x, pattern=pattern)


def find_all(x: Value, pattern: bytes) -> list[Value]:
    """The matches of all strings in one vector, and a count for each string."""
    compiled(pattern)
    return unpack(FIND_ALL(x, pattern=pattern))
