"""The two sources of chance: a generator for building networks, and a stream inside their graphs."""

from __future__ import annotations

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.named.tensor import Tensor, relabelled
from ngcore.support.errors import Error

_generator = np.random.default_rng()

# SplitMix64 (Steele, Lea and Flood, 2014). Its nth number needs no earlier one, so it is element-wise arithmetic.
_GOLDEN_GAMMA = 0x9E3779B97F4A7C15
_MIXERS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_LAST_SHIFT = 31


def seed(number: int) -> None:
    """Seed all later random draws: the initial weights, and the dropout masks of layers not yet called."""
    global _generator
    if not isinstance(number, int | np.integer) or number < 0:
        raise Error(f"a seed is a non-negative integer, not {number!r}")
    _generator = np.random.default_rng(number)


def generator() -> np.random.Generator:
    return _generator


def random_bits(state: Tensor, like: Tensor) -> tuple[Tensor, Tensor]:
    """A uniform uint64 for each element of `like`, and the next state. The state is a uint64 scalar."""
    sizes = ops.lengths(like.value)
    count = ops.product(sizes)

    def advanced(steps: ops.Size) -> Value:
        return state.value + ops.cast(steps, np.uint64) * _GOLDEN_GAMMA

    bits = advanced(ops.arange(1, count + 1))
    for shift, factor in _MIXERS:
        bits = (bits ^ ops.right_shift(bits, shift)) * factor
    bits ^= ops.right_shift(bits, _LAST_SHIFT)
    return Tensor(relabelled(ops.reshape(bits, sizes), like.axes)), Tensor(advanced(count))
