"""Text that stays text when a spreadsheet opens it."""

from __future__ import annotations

import re
import unicodedata

# What starts a formula or an error value, and the mark itself, so that it can always be taken off again.
_SPECIAL_START = re.compile(r"[\s=+\-@#']")
# The only letters in a number, a date or a time: after a digit, as in 1e5, 3 pm or 4th, and as days and months.
_AFTER_A_DIGIT = re.compile(r"(?<=\d) ?([etz]|[ap]m?|st|nd|rd|th)(?![a-z])")
_DAY_OR_MONTH = re.compile(
    r"(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?"
    r"|jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?"
)


def as_text(text: str) -> str:
    """With an apostrophe in front if a spreadsheet would compute or convert it. Quoting stops neither."""
    text = spelled_out(text)
    plain = unicodedata.normalize("NFKC", text).lower()
    words = re.findall(r"[^\W\d]+", _AFTER_A_DIGIT.sub(" ", plain))
    is_value = re.search(r"\d", plain) and all(map(_DAY_OR_MONTH.fullmatch, words))
    return f"'{text}" if is_value or _SPECIAL_START.match(plain) or plain.rstrip() in ("true", "false") else text


def spelled_out(text: str) -> str:
    """The bytes of a file's name, or of a model's text, that are not UTF-8 become \\xff and the like."""
    return re.sub("[\ud800-\udfff]", lambda escaped: f"\\x{ord(escaped[0]) & 0xFF:x}", text)
