"""Protobuf's text form, read without a schema."""

from __future__ import annotations

import re
from typing import Any

from frontends.caffe.messages import Message
from ngcore.support.errors import Error
from ngcore.support.limits import require_parts

# Caffe's own messages nest four deep.
_DEEPEST = 32
_TOKEN = re.compile(r"""(?:\s|#[^\n]*)*+("(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|[\w.+-]++|\S|\Z)""", re.ASCII)
_WORD = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_INTEGER = re.compile(r"-?(?:(0[xX][\da-fA-F]{1,16})|(0[0-7]{0,22})|[1-9]\d{0,19})")
_FLOAT = re.compile(r"(?i)-?(?:(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d+)?(?=f?$)|inf(?:inity)?$|nan$)")
_ESCAPE = re.compile(rb"\\(?:([0-3]?[0-7]{1,2})|x([\da-fA-F]{1,2})|(.))")
_LETTERS = bytes.maketrans(b"abfnrtv", b"\a\b\f\n\r\t\v")
_WORDS = {"true": True, "True": True, "false": False, "False": False}
_CLOSING = {"{": "}", "<": ">"}


def parse_text(data: memoryview) -> Message:
    return _Parser(bytes(data).decode("utf-8-sig", "surrogateescape")).message("", depth=0)


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._tokens = text, _TOKEN.finditer(text)
        self._advance()

    def message(self, closing: str, depth: int) -> Message:
        if depth > _DEEPEST:
            raise self._expected("a value that is less deeply nested")
        message: Message = {}
        while not self._accept(closing):
            if not _WORD.fullmatch(name := self._token):
                raise self._expected(f"a field's name or {closing!r}" if closing else "a field's name")
            self._advance()
            if not self._accept(":") and self._token not in (*_CLOSING, "["):
                raise self._expected("':' or '{'")
            values = message.setdefault(name, [])
            values += self._list(depth) if self._accept("[") else [self._value(depth)]
            require_parts(len(values))
            if self._token in (",", ";"):
                self._advance()
        return message

    def _list(self, depth: int) -> list[Any]:
        values: list[Any] = []
        while not self._accept("]"):
            if values and not self._accept(","):
                raise self._expected("',' or ']'")
            values.append(self._value(depth))
        return values

    def _value(self, depth: int) -> Any:
        token = self._token
        if token in _CLOSING:
            self._advance()
            return self.message(_CLOSING[token], depth + 1)
        if _is_quoted(token):
            pieces = []
            while _is_quoted(self._token):
                pieces.append(_ESCAPE.sub(_unescaped, self._token[1:-1].encode(errors="surrogateescape")))
                self._advance()
            return b"".join(pieces).decode(errors="surrogateescape")
        if (value := _scalar(token)) is None:
            raise self._expected("a value")
        self._advance()
        return value

    def _advance(self) -> None:
        match = next(self._tokens, None)
        self._token, self._place = (match[1], match.start(1)) if match else ("", len(self._text))

    def _accept(self, token: str) -> bool:
        if is_next := self._token == token:
            self._advance()
        return is_next

    def _expected(self, what: str) -> Error:
        line = self._text.count("\n", 0, self._place) + 1
        found = f"{self._token!r:.40}" if self._token else "the end of the file"
        return Error(f"it is truncated or damaged: line {line} has {found} in place of {what}")


def _is_quoted(token: str) -> bool:
    return len(token) > 1 and token[0] in "\"'"


def _unescaped(escape: re.Match[bytes]) -> bytes:
    octal, hexadecimal, other = escape.groups()
    return other.translate(_LETTERS) if other else bytes([int(octal, 8) if octal else int(hexadecimal, 16)])


def _scalar(token: str) -> bool | int | float | str | None:
    """An enum's member is its name."""
    if integer := _INTEGER.fullmatch(token):
        return int(token, 16 if integer[1] else 8 if integer[2] else 10)
    if number := _FLOAT.match(token):
        return float(number[0])
    return _WORDS.get(token, token) if _WORD.fullmatch(token) else None
