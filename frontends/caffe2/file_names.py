"""What the names of a folder's files say about which belong together.

Two models of one architecture have init nets that fit either predict net, so only the names can tell them apart.
"""

from __future__ import annotations

import re
from pathlib import Path

_FILLS, _PREDICTS = "init|exec", "predict|deploy"
# The words that say which half of a model a file is, or nothing at all.
_ROLE = re.compile(rf"{_FILLS}|{_PREDICTS}|weights?|params?|model|net")


def likeness(one: Path, other: Path) -> float:
    """The share of their words that two names have in common, from 0 to 1."""
    ours, theirs = _words(one), _words(other)
    return len(ours & theirs) / len(ours | theirs) if ours or theirs else 1


def is_partner(predict: Path, file: Path) -> bool:
    """As `cats_init_net.pb` is to `cats_predict_net.pb`, or `model_init.pb` to `model.pb`."""
    return _has(file, _FILLS) and likeness(predict, file) == 1


def is_another_models(predict: Path, file: Path) -> bool:
    """As `dogs_init_net.pb` is to `cats_predict_net.pb`, and `cats_init_net_epoch_5.pb` is not."""
    ours, theirs = _words(predict), _words(file)
    return _has(predict, _PREDICTS) and _has(file, _FILLS) and bool(ours - theirs) and bool(theirs - ours)


def _has(path: Path, pattern: str) -> bool:
    return bool(re.search(pattern, path.name.lower()))


def _words(path: Path) -> set[str]:
    name = re.sub(r"\.[a-z]\w*$", "", path.name.lower())
    return set(re.findall(r"\d+|[^\W\d_]+", _ROLE.sub(" ", name)))
