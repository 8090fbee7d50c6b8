"""Counting the n-grams of a vocabulary in rows of tokens, which are strings or integers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Literal, NamedTuple

import numpy as np

from ngcore.ir.axes import Axis, TensorType
from ngcore.ir.graph import Primitive, Value
from ngcore.ops.text.primitives import NO_DERIVATIVE
from ngcore.support.caching import cached_property
from ngcore.support.dtypes import FLOAT32, INT64, STRING, Array
from ngcore.support.errors import Error, ShapeError


class _Level(NamedTuple):
    """The prefixes of one length in a trie."""

    # Ascending, each `place of the shorter prefix * number of tokens + token`.
    keys: Array
    # For each, the n-gram that ends there, or -1.
    ngrams: Array


@dataclass(frozen=True, eq=False, repr=False)
class Vocabulary:
    # The n-grams of each length from 1 on, as rows of tokens. They are numbered through in this order.
    ngrams: Sequence[Array]
    # For each n-gram.
    columns: Array
    weights: Array | None
    # A column holds its count, its count times its weight, or its weight if it occurs at all.
    mode: Literal["count", "weighted", "presence"]
    # The lengths that count.
    lengths: range
    # Up to so many tokens may lie between each two of an n-gram's, the same number throughout.
    skips: int

    @cached_property
    def tokens(self) -> dict[bytes | int, int]:
        distinct = dict.fromkeys(token for rows in self.ngrams for token in rows.ravel().tolist())
        return {token: number for number, token in enumerate(distinct)}

    def numbered(self, tokens: Array) -> Array:
        """-1 for one that no n-gram has."""
        numbers = map(self.tokens.get, tokens.ravel().tolist(), repeat(-1))
        return np.fromiter(numbers, INT64, tokens.size).reshape(tokens.shape)

    @cached_property
    def trie(self) -> list[_Level]:
        firsts = np.cumsum([0, *map(len, self.ngrams)])
        rows = {n: self.numbered(self.ngrams[n - 1]) for n in self.lengths if len(self.ngrams[n - 1])}
        places, levels = {n: np.zeros(len(each), INT64) for n, each in rows.items()}, []
        for depth in range(max(rows, default=0)):
            keys = {n: places[n] * len(self.tokens) + rows[n][:, depth] for n in rows if n > depth}
            level = _Level(distinct := np.unique(np.concatenate(list(keys.values()))), np.full(len(distinct), -1))
            places = {n: np.searchsorted(distinct, each) for n, each in keys.items()}
            if (ends := places.get(depth + 1)) is not None:
                if len(np.unique(ends)) < len(ends):
                    raise Error(f"its vocabulary lists one of its {depth + 1}-grams twice")
                level.ngrams[ends] = firsts[depth] + np.arange(len(ends))
            levels.append(level)
        return levels

    def __repr__(self) -> str:
        return f"{len(self.columns)} n-grams"


def _occurrences(tokens: Array, vocabulary: Vocabulary) -> Iterator[tuple[Array, Array]]:
    """Rows, and an n-gram that occurs in each."""
    width = tokens.shape[1]
    for stride in range(1, min(vocabulary.skips + 1, width if len(vocabulary.trie) > 1 else 1) + 1):
        rows, ends = np.nonzero(tokens >= 0)
        places = np.zeros(len(rows), INT64)
        for depth, (keys, ngrams) in enumerate(vocabulary.trie):
            last = tokens[rows, np.minimum(ends, width - 1)]
            wanted = places * len(vocabulary.tokens) + last
            places = np.searchsorted(keys, wanted) % len(keys)
            goes_on = (ends < width) & (last >= 0) & (keys[places] == wanted)
            rows, ends, places = rows[goes_on], ends[goes_on] + stride, places[goes_on]
            if depth or stride == 1:
                yield rows[ngrams[places] >= 0], ngrams[places][ngrams[places] >= 0]
            if not rows.size:
                break


def _count(x: Array, *, vocabulary: Vocabulary) -> Array:
    result = np.zeros((len(x), vocabulary.columns.max() + 1), FLOAT32)
    for rows, ngrams in _occurrences(vocabulary.numbered(x), vocabulary):
        amounts = 1 if vocabulary.weights is None or vocabulary.mode == "count" else vocabulary.weights[ngrams]
        if vocabulary.mode == "presence":
            result[rows, vocabulary.columns[ngrams]] = amounts
        else:
            np.add.at(result, (rows, vocabulary.columns[ngrams]), amounts)
    return result


def _count_type(x: Value, *, vocabulary: Vocabulary) -> TensorType:
    kind = "O" if vocabulary.ngrams[0].dtype == STRING else "i"
    if x.rank != 2 or x.dtype.kind != kind:
        raise ShapeError(f"its vocabulary is for rows of {'strings' if kind == 'O' else 'integers'}, not {x.type}")
    return TensorType(FLOAT32, (x.axes[0], Axis(length=int(vocabulary.columns.max()) + 1)))


# From [rows, tokens] to [rows, columns].
COUNT_NGRAMS = Primitive("count_ngrams", _count_type, _count, derivative=NO_DERIVATIVE)
