"""Random numbers that follow from a key and a counter: Philox 4x32-10, and TensorFlow's distributions over it.

All of it is integer arithmetic in the graph, so an exported file draws the same numbers.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ngcore import ops
from ngcore.ir.composites import composite
from ngcore.ir.graph import Value
from ngcore.ops.searching import insertion_points
from ngcore.support.dtypes import FLOAT64, INT64, DType, as_dtype, is_float, limits, working_dtype
from ngcore.support.errors import ShapeError

UINT32, UINT64 = as_dtype("uint32"), as_dtype("uint64")
_WORD = 2**32
_ROUNDS = 10
_MULTIPLIERS = np.array([0xD2511F53, 0xCD9E8D57], UINT64)
_KEY_STEPS = np.array([0x9E3779B9, 0xBB67AE85], UINT32)
# The words that are set aside for each result of a rejection sampler.
_WORDS_PER_SAMPLE = 256
# Fewer than four of this many normal numbers lie within two deviations about once in 10^25 times.
_CANDIDATES = 24


@composite
def philox(counters: Value, key: Value) -> Value:
    """Four random words for each counter of four words. The key has two, and all are uint32."""
    even, odd = counters[..., 0::2], counters[..., 1::2]
    for _ in range(_ROUNDS):
        products = ops.flip(ops.cast(even, UINT64) * _MULTIPLIERS, -1)
        even, odd = ops.cast(products // _WORD, UINT32) ^ odd ^ key, ops.cast(products, UINT32)
        key = key + _KEY_STEPS
    return ops.reshape(ops.stack([even, odd], -1), ops.lengths(counters))


def to_words(numbers: Value) -> Value:
    """Two words for each uint64 along the last axis, the low one first."""
    halves = ops.cast(ops.stack([numbers, numbers // _WORD], -1), UINT32)
    return ops.merge_axes(halves, numbers.rank - 1, numbers.rank + 1)


def from_words(words: Value) -> Value:
    wide = ops.cast(words, UINT64)
    return wide[..., 0::2] + wide[..., 1::2] * _WORD


def _fractions(words: Value, dtype: DType) -> Value:
    """Numbers from 0 to below 1, along the last axis. A float64 takes two words, the high one first."""
    bits = ops.cast(words, UINT64)
    if dtype == FLOAT64:
        bits = bits[..., 0::2] * _WORD + bits[..., 1::2]
    scale = 2 ** int(limits(dtype).nmant)
    return ops.cast(ops.cast(bits % scale, FLOAT64) / scale, dtype)


def _normals(words: Value, dtype: DType) -> Value:
    """Box and Muller's transform of each pair of fractions along the last axis."""
    fractions = _fractions(words, dtype)
    radius = ops.sqrt(-2 * ops.log(ops.maximum(fractions[..., 0::2], 1e-7)))
    angle = ops.cast(ops.cast(fractions[..., 1::2], FLOAT64) * (2 * math.pi), dtype)
    return ops.reshape(ops.stack([ops.sin(angle) * radius, ops.cos(angle) * radius], -1), ops.lengths(fractions))


def _words_in(dtype: DType) -> int:
    return 2 if dtype.itemsize == 8 else 1


def _require_kind(dtype: DType, is_fit: bool) -> None:
    if not is_fit:
        raise ShapeError(f"this distribution has no numbers of dtype {dtype}")


class Stream(NamedTuple):
    """Each method draws a vector of `count` numbers from the start of the stream."""

    # One uint64, and two with the low one first.
    key: Value
    counter: Value

    def _counters(self, offsets: Value) -> Value:
        low = self.counter[0] + ops.cast(offsets, UINT64)
        return ops.stack([low, self.counter[1] + ops.cast(low < self.counter[0], UINT64)], -1)

    def counter_after(self, count: Value) -> Value:
        """Beyond all that `count` numbers of any distribution use."""
        return self._counters(count * _WORDS_PER_SAMPLE)

    def _blocks(self, offsets: Value) -> Value:
        """The four words at each of these distances from the counter."""
        return philox(to_words(self._counters(offsets)), to_words(self.key))

    def _words(self, count: ops.Size) -> Value:
        """At least that many."""
        return ops.merge_axes(self._blocks(ops.arange(0, (count + 3) // 4)), 0, 2)

    def bits(self, count: ops.Size, dtype: DType) -> Value:
        _require_kind(dtype, dtype.kind in "iu" and dtype.itemsize >= 4)
        words = self._words(count * _words_in(dtype))
        return ops.cast(from_words(words) if dtype.itemsize == 8 else words, dtype)[:count]

    def integers(self, count: ops.Size, low: Value, high: Value) -> Value:
        """From `low` to below `high`. As a remainder, it slightly favours the lower ones."""
        unsigned = as_dtype(f"u{low.dtype.itemsize}")
        span = ops.maximum(ops.cast(high, unsigned) - ops.cast(low, unsigned), 1)
        return low + ops.cast(self.bits(count, unsigned) % span, low.dtype)

    def uniform(self, count: ops.Size, dtype: DType) -> Value:
        _require_kind(dtype, is_float(dtype))
        return _fractions(self._words(count * _words_in(dtype)), dtype)[:count]

    def normal(self, count: ops.Size, dtype: DType) -> Value:
        _require_kind(dtype, is_float(dtype))
        return ops.cast(_normals(self._words(count * _words_in(dtype)), working_dtype(dtype))[:count], dtype)

    def truncated_normal(self, count: ops.Size, dtype: DType) -> Value:
        """Within two deviations. Each group of results takes the first that are, from its own part of the stream."""
        _require_kind(dtype, is_float(dtype))
        group = 4 // _words_in(dtype)
        starts = ops.arange(0, (count + group - 1) // group) * (group * _WORDS_PER_SAMPLE // 4)
        words = ops.merge_axes(self._blocks(starts[:, None] + ops.arange(0, _CANDIDATES // group)), 1, 3)
        candidates = _normals(words, working_dtype(dtype))
        accepted = ops.argsort(ops.cast(abs(candidates) >= 2, INT64))[:, :group]
        return ops.cast(ops.merge_axes(ops.take_along_axis(candidates, accepted, 1), 0, 2)[:count], dtype)

    def permutation(self, count: ops.Size) -> Value:
        """Fisher and Yates's shuffle of the numbers below `count`, from the front."""
        places = ops.arange(0, count)
        partners = places + ops.cast(self.bits(count, UINT32), INT64) % (count - places)

        def swap(order: Value, pair: Value) -> list[Value]:
            return [ops.scatter(order, [pair], ops.take(order, ops.flip(pair)))]

        return ops.scan(swap, [places], [ops.stack([places, partners], -1)])[0]

    def categorical(self, logits: Value, count: ops.Size) -> Value:
        """`count` classes for each row of `logits`. A class whose logit is not finite is never drawn."""
        rows, wide = ops.length(logits, 0), ops.cast(logits, FLOAT64)
        wide = ops.where(ops.is_nan(wide) | ops.is_inf(wide), -np.inf, wide)
        weights = ops.where(ops.is_inf(wide), 0, ops.exp(wide - ops.max(wide, 1, keepdims=True)))
        totals = ops.accumulate(weights, 1)
        drawn = ops.reshape(self.uniform(rows * count, FLOAT64), [rows, count]) * totals[:, -1:]
        return insertion_points(totals, drawn, after_equals=True)
