"""Random numbers. The stateless operators draw TensorFlow's own, and the others draw new ones in each run."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, TypeAlias

from frontends.tensorflow.ops.operands import INT32, not_negative, size, sizes
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.philox import UINT32, UINT64, Stream, from_words, philox, to_words
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64, DType

# Philox, or the device's choice, which on a CPU is Philox too. Only XLA has the remaining one, ThreeFry.
Algorithm: TypeAlias = Literal[1, 3]
Distribution: TypeAlias = Callable[[Stream, ops.Size, DType], Value]

_PHILOX = 1
_SCRAMBLING_KEY = (0x3EC8F720, 0x02461E29)
# What a stateful operator draws also depends on how often it has run in the process, so these settle nothing.
_SEEDS = ("seed", "seed2")


def _seeded(seed: Value) -> Stream:
    seed = ops.with_length(ops.with_rank(seed, "the seed", 1), 0, 2, "the seed has {} numbers, not {}")
    mixed = from_words(philox(to_words(ops.cast(seed, UINT64)), ops.constant(_SCRAMBLING_KEY, UINT32)))
    return Stream(mixed[:1], ops.pad(mixed[1:], [1], [0]))


def _keyed(key: Value, counter: Value) -> Stream:
    key = ops.with_length(ops.with_rank(key, "the key", 1), 0, 1, "the key has {} numbers, not {}")
    return Stream(
        key, ops.with_length(ops.with_rank(counter, "the counter", 1)[:2], 0, 2, "the counter has {} numbers, not {}")
    )


def _fresh() -> Stream:
    return _seeded(ops.cast(ops.random_uniform([2], FLOAT64) * 2.0**53, INT64))


def _shaped(shape: Value, draw: Callable[[ops.Size], Value]) -> Value:
    lengths = sizes(not_negative(shape, "a dimension"))
    return ops.reshape(draw(ops.product(lengths)), lengths)


@translator("StatelessRandomGetKeyCounter", ignore=["Tseed"])
def key_and_counter(seed: Value) -> list[Value]:
    return [*_seeded(seed)]


@translator("StatelessRandomGetAlg")
def algorithm() -> Value:
    return ops.constant(_PHILOX, INT32)


@translator("StatelessRandomGetKeyCounterAlg", ignore=["Tseed"])
def key_counter_and_algorithm(seed: Value) -> list[Value]:
    return [*_seeded(seed), algorithm()]


def _register_stateless(op: str, distribution: Distribution, default: DType) -> None:
    @translator(op, ignore=["Tseed"])
    def from_seed(shape: Value, seed: Value, *, dtype: DType = default) -> Value:
        return _shaped(shape, lambda count: distribution(_seeded(seed), count, dtype))

    @translator(f"{op}V2")
    def from_key(shape: Value, key: Value, counter: Value, alg: Algorithm, *, dtype: DType = default) -> Value:
        return _shaped(shape, lambda count: distribution(_keyed(key, counter), count, dtype))


_register_stateless("StatelessRandomUniform", Stream.uniform, FLOAT32)
_register_stateless("StatelessRandomNormal", Stream.normal, FLOAT32)
_register_stateless("StatelessTruncatedNormal", Stream.truncated_normal, FLOAT32)
_register_stateless("StatelessRandomUniformFullInt", Stream.bits, UINT64)


def _integers(stream: Stream, shape: Value, low: Value, high: Value) -> Value:
    low, high = (ops.with_rank(bound, "a bound", 0) for bound in (low, high))
    drawn = _shaped(shape, lambda count: stream.integers(count, low, high))
    is_empty = ops.cast(ops.product(ops.lengths(drawn)), INT64) == 0
    return ops.after(drawn, ops.check((low < high) | is_empty, "there is no integer from {} to below {}", low, high))


@translator("StatelessRandomUniformInt", ignore=["Tseed", "dtype"])
def integers_from_seed(shape: Value, seed: Value, low: Value, high: Value) -> Value:
    return _integers(_seeded(seed), shape, low, high)


@translator("StatelessRandomUniformIntV2", ignore=["dtype"])
def integers_from_key(shape: Value, key: Value, counter: Value, alg: Algorithm, low: Value, high: Value) -> Value:
    return _integers(_keyed(key, counter), shape, low, high)


def _classes(stream: Stream, logits: Value, count: Value) -> Value:
    has_classes = ops.at_least(
        ops.length(ops.with_rank(logits, "the logits", 2), 1), 1, "it has {} classes, and needs {}"
    )
    return ops.after(stream.categorical(logits, size(not_negative(count, "the number of samples"))), has_classes)


@translator("StatelessMultinomial", ignore=["Tseed"])
def classes_from_seed(logits: Value, count: Value, seed: Value, *, output_dtype: DType = INT64) -> Value:
    """As on one thread. Where TensorFlow shares a large batch out, its draws depend on the number of threads."""
    # With no samples nothing reads the seed, and it must still be sound.
    is_pair = ops.check(ops.cast(ops.length(seed, 0), INT64) == 2, "the seed must have 2 numbers")
    return ops.after(ops.cast(_classes(_seeded(seed), logits, count), output_dtype), is_pair)


@translator("StatelessShuffle")
def shuffle_from_key(x: Value, key: Value, counter: Value, alg: Algorithm) -> Value:
    return ops.take(x, _keyed(key, counter).permutation(ops.length(x, 0))) if x.rank else x


@translator("RngReadAndSkip")
def advance_generator(state: Value, alg: Algorithm, count: Value) -> tuple[Value, Value]:
    """The next state of a `tf.random.Generator`, and the present one: a counter and then a key (see writes.py)."""
    present = ops.with_length(ops.with_rank(state, "the state", 1)[:3], 0, 3, "the state has {} numbers, not {}")
    words = ops.cast(present, UINT64)
    counter = Stream(words[2:], words[:2]).counter_after(count)
    return ops.reshape(ops.concatenate([ops.cast(counter, state.dtype), state[2:]]), ops.lengths(state)), present


@translator("RandomUniform", ignore=_SEEDS)
def random_uniform(shape: Value, *, dtype: DType) -> Value:
    return ops.random_uniform(shape, dtype)


@translator("RandomStandardNormal", ignore=_SEEDS)
def random_normal(shape: Value, *, dtype: DType) -> Value:
    return ops.random_normal(shape, dtype)


@translator("TruncatedNormal", ignore=_SEEDS)
def truncated_normal(shape: Value, *, dtype: DType) -> Value:
    return _shaped(shape, lambda count: _fresh().truncated_normal(count, dtype))


@translator("RandomUniformInt", ignore=[*_SEEDS, "Tout"])
def random_integers(shape: Value, low: Value, high: Value) -> Value:
    return _integers(_fresh(), shape, low, high)


@translator("Multinomial", ignore=_SEEDS)
def random_classes(logits: Value, count: Value, *, output_dtype: DType = INT64) -> Value:
    return ops.cast(_classes(_fresh(), logits, count), output_dtype)


@translator("RandomShuffle", ignore=_SEEDS)
def random_shuffle(x: Value) -> Value:
    return ops.take(x, ops.argsort(ops.random_uniform([ops.length(x, 0)], FLOAT64))) if x.rank else x
