"""MurmurHash3 of 32 bits, which scikit-learn hashes features with."""

from __future__ import annotations

import numpy as np

from ngcore.ir.axes import TensorType
from ngcore.ir.graph import Primitive
from ngcore.ops.text.primitives import NO_DERIVATIVE
from ngcore.support.dtypes import STRING, Array
from ngcore.support.strings import mapped

UINT32 = np.dtype(np.uint32)


def _rotated(word: Array, bits: int) -> Array:
    return (word << bits) | (word >> (32 - bits))


def _scrambled(word: Array) -> Array:
    return _rotated(word * 0xCC9E2D51, 15) * 0x1B873593


def _hashed(words: Array, rest: Array, lengths: Array | int, seed: int) -> Array:
    """`words` has a row for each input's whole words, and `rest` the bytes that are left over."""
    state: Array = np.full(len(words), seed % 2**32, UINT32)
    for word in _scrambled(words.T):
        state = _rotated(state ^ word, 13) * 5 + 0xE6546B64
    state = state ^ _scrambled(rest) ^ lengths
    state = (state ^ (state >> 16)) * 0x85EBCA6B
    state = (state ^ (state >> 13)) * 0xC2B2AE35
    return np.asarray(state ^ (state >> 16))


def _murmur3(x: Array, *, seed: int) -> Array:
    flat = x.ravel()
    if x.dtype != STRING:
        words = flat.view(UINT32).reshape(-1, x.itemsize // 4)
        return _hashed(words, np.zeros(1, UINT32), x.itemsize, seed).reshape(x.shape)
    result, lengths = np.empty(x.size, UINT32), mapped(len, flat, UINT32)
    for count in np.unique(lengths // 4).tolist():
        alike = lengths // 4 == count
        words = flat[alike].astype(f"S{4 * count + 4}").view("<u4").reshape(-1, count + 1)
        result[alike] = _hashed(words[:, :-1], words[:, -1], lengths[alike], seed)
    return result.reshape(x.shape)


# Of strings, or of the bytes of numbers that have 32 or 64 bits.
MURMUR3 = Primitive(
    "murmur3", lambda x, *, seed: TensorType(UINT32, x.axes), _murmur3, derivative=NO_DERIVATIVE, elementwise=True
)
