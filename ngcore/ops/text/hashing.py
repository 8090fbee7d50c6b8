"""The 64-bit hashes that trained models depend on bit for bit. All give uint64."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ngcore import ops
from ngcore.ir.axes import TensorType
from ngcore.ir.graph import Primitive, Value
from ngcore.ops.text.primitives import NO_DERIVATIVE, on_arrays, per_string
from ngcore.support.dtypes import INT64, STRING, Array
from ngcore.support.errors import Error
from ngcore.support.strings import mapped

UINT64 = np.dtype(np.uint64)
_MURMUR_FACTOR, _MURMUR_SHIFT = 0xC6A4A7935BD1E995, 47
_SIP_START = np.frombuffer(b"somepseudorandomlygeneratedbytes", ">u8").tolist()


def _farmhash() -> Callable[[bytes], int]:
    import farmhash  # of the package cityhash

    function: Callable[[bytes], int] = farmhash.Fingerprint64
    return function


def _as_words(x: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Strings with the same number of whole words: where they are, their lengths, and a row for each word.

    The last row has the bytes that are left over, if any.
    """
    lengths = mapped(len, x, UINT64)
    for count in np.unique(lengths // 8).tolist():
        alike = lengths // 8 == count
        yield alike, lengths[alike], x[alike].astype(f"S{8 * count + 8}").view("<u8").reshape(-1, count + 1).T


def _murmur(x: Array, *, seed: int) -> Array:
    result, factor = np.empty(x.shape, UINT64), np.uint64(_MURMUR_FACTOR)
    for places, lengths, (*words, rest) in _as_words(x):
        state = np.uint64(seed) ^ (lengths * factor)
        for word in words:
            scaled = word * factor
            state = (state ^ ((scaled ^ (scaled >> _MURMUR_SHIFT)) * factor)) * factor
        state = np.where(lengths % 8, (state ^ rest) * factor, state)
        state = (state ^ (state >> _MURMUR_SHIFT)) * factor
        result[places] = state ^ (state >> _MURMUR_SHIFT)
    return result


def _sip_rounds(state: list[Array], count: int) -> None:
    def rotated(word: Array, bits: int) -> Array:
        return (word << bits) | (word >> (64 - bits))

    a, b, c, d = state
    for first, second in [(13, 16), (17, 21)] * count:
        a, c = a + b, c + d
        a, b, c, d = c, rotated(b, first) ^ a, rotated(a, 32), rotated(d, second) ^ c
    state[:] = a, b, c, d


def _sip(x: Array, *, key: tuple[int, int]) -> Array:
    result = np.empty(x.shape, UINT64)
    for places, lengths, (*words, rest) in _as_words(x):
        state = [np.full_like(lengths, start ^ half % 2**64) for start, half in zip(_SIP_START, key * 2, strict=True)]
        for word in (*words, rest | (lengths << 56)):
            state[3] = state[3] ^ word
            _sip_rounds(state, 2)
            state[0] = state[0] ^ word
        state[2] = state[2] ^ 0xFF
        _sip_rounds(state, 4)
        result[places] = np.bitwise_xor.reduce(state)
    return result


FINGERPRINT = per_string("fingerprint", _farmhash, UINT64)
MURMUR_HASH = on_arrays("murmur_hash", _murmur, UINT64)
SIP_HASH = on_arrays("sip_hash", _sip, UINT64)
HASH_INPUT = Primitive(
    "hash_input",
    lambda rows: TensorType(STRING, rows.axes[:1]),
    lambda rows: np.fromiter((row.tobytes() for row in rows), STRING, len(rows)),
    derivative=NO_DERIVATIVE,
)


def fingerprint(x: Value) -> Value:
    """FarmHash's Fingerprint64."""
    return FINGERPRINT(x)


def murmur_hash(x: Value, seed: int) -> Value:
    """MurmurHash64A."""
    return MURMUR_HASH(x, seed=seed)


def sip_hash(x: Value, key: tuple[int, ...]) -> Value:
    """SipHash-2-4, with a key of two 64-bit integers."""
    if len(key) != 2:
        raise Error(f"the key of a hash must be 2 integers, not {len(key)}")
    return SIP_HASH(x, key=key)


def hash_input(rows: Value) -> Value:
    """For each row of numbers, the string of its bytes in memory."""
    return HASH_INPUT(ops.as_matrix(rows, 1))


def combine_hashes(first: Value, second: Value) -> Value:
    """TensorFlow's FingerprintCat64, which crosses two features."""
    factor = ops.constant(_MURMUR_FACTOR, UINT64)

    def mixed(x: Value) -> Value:
        return ops.bitwise_xor(x, ops.right_shift(x, _MURMUR_SHIFT))

    state = ops.bitwise_xor(ops.bitwise_xor(first, factor), mixed(second * factor) * factor)
    return mixed(mixed(state * factor) * factor)


def bucket(hashes: Value, count: int) -> Value:
    """As int64, from 0 to `count - 1`."""
    if count < 1:
        raise Error(f"it must have at least one bucket, not {count}")
    return ops.cast(ops.mod(hashes, ops.constant(count, UINT64)), INT64)
