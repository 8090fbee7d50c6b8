"""Which caffemodel belongs to which prototxt, by their names."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from frontends.common.file_names import share_in_common, words_of

CAFFEMODEL = re.compile(r"(?i)caffe_?model|\.(model|weights|bin|binaryproto|pb)$|_iter_\d+$")
PROTOTXT = re.compile(r"(?i)proto_?te?xt|\.(pt|proto|pbtxt)$")
_ROLE = re.compile(r"caffe|proto_?te?xt|deploy|train|test|val|weights?|model|net|snapshot|solver|final|iter_?\d+")


def are_namesakes(one: str, other: str) -> bool:
    return _stem(one) == _stem(other)


def by_likeness(name: str, candidates: Sequence[str]) -> list[list[str]]:
    """The candidates in groups that are equally like `name`, the likeliest first."""
    ranked = sorted(candidates, key=lambda each: -_likeness(name, each))
    return [list(group) for _, group in groupby(ranked, lambda each: _likeness(name, each))]


def is_another_models(name: str, candidate: str, rivals: Sequence[str]) -> bool:
    """As `det2.caffemodel` is to `det1.prototxt`, and `dogs.caffemodel` to `cats.prototxt` beside `dogs.prototxt`."""
    ours, theirs = _words(name), _words(candidate)
    if ours <= theirs:
        return False
    is_renumbered = not theirs <= ours and all(map(str.isdigit, (ours - theirs) + (theirs - ours)))
    return is_renumbered or any(_likeness(rival, candidate) > _likeness(name, candidate) for rival in rivals if theirs)


def _likeness(one: str, other: str) -> float:
    """The share of their words that two names have in common, or 2 for namesakes."""
    return 2 if are_namesakes(one, other) else share_in_common(_words(one), _words(other))


def _stem(name: str) -> str:
    return re.sub(r"(\.[a-z]+)+$", "", name.lower())


def _words(name: str) -> Counter[str]:
    return words_of(_stem(name), _ROLE)
