"""Which init net belongs to which predict net, by their names."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path

from frontends.common.file_names import share_in_common, words_of

_FILLS, _PREDICTS = "init|exec", "predict|deploy"
_ROLE = re.compile(rf"{_FILLS}|{_PREDICTS}|weights?|params?|model|net")


def likeness(one: Path, other: Path) -> float:
    return share_in_common(_words(one), _words(other))


def is_partner(predict: Path, file: Path) -> bool:
    """As `cats_init_net.pb` is to `cats_predict_net.pb`, or `model_init.pb` to `model.pb`."""
    return _has(file, _FILLS) and likeness(predict, file) == 1


def is_another_models(predict: Path, file: Path) -> bool:
    """As `dogs_init_net.pb` is to `cats_predict_net.pb`, and `cats_init_net_epoch_5.pb` is not."""
    ours, theirs = _words(predict), _words(file)
    return _has(predict, _PREDICTS) and _has(file, _FILLS) and bool(ours - theirs) and bool(theirs - ours)


def _has(path: Path, pattern: str) -> bool:
    return bool(re.search(pattern, path.name.lower()))


def _words(path: Path) -> Counter[str]:
    """Each counts once."""
    return Counter(words_of(re.sub(r"\.[a-z]\w*$", "", path.name.lower()), _ROLE).keys())
