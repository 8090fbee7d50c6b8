"""How alike two files are by name. Two models of one architecture fit each other's files, so only names tell."""

from __future__ import annotations

import re
from collections import Counter


def words_of(stem: str, roles: re.Pattern[str]) -> Counter[str]:
    """Its words and numbers, without the `roles`, which say which half of a model a file is, or nothing at all."""
    return Counter(re.findall(r"\d+|[^\W\d_]+", roles.sub(" ", stem.lower())))


def share_in_common(ours: Counter[str], theirs: Counter[str]) -> float:
    """From 0 to 1."""
    return (ours & theirs).total() / (ours | theirs).total() if ours or theirs else 1
