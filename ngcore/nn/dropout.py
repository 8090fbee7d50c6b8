"""Dropout, with its random state in a persistent tensor, so that a saved run resumes with the same masks."""

from __future__ import annotations

import numpy as np

from ngcore.named.arithmetic import cast
from ngcore.named.tensor import Tensor
from ngcore.nn import modes
from ngcore.nn.layer import Layer
from ngcore.nn.randomness import generator, random_bits
from ngcore.support.dtypes import Array, Ints
from ngcore.support.errors import Error


class Dropout(Layer):
    """In training, zero each element with probability `rate` and scale the rest up. In inference, do nothing."""

    def __init__(self, rate: float = 0.5, *, name: str = "") -> None:
        super().__init__(name)
        if not isinstance(rate, int | float | np.floating) or not 0 <= rate < 1:
            raise Error(f"a dropout rate is at least 0 and below 1, not {rate!r}")
        self._rate = float(rate)

    def forward(self, x: Tensor) -> Tensor:
        # Made in either mode, so that a seed gives later layers the same weights whichever is built first.
        state = self.variable("state", _first_state, dtype=np.uint64, trainable=False)
        if not self._rate:
            return x
        if not modes.is_training():
            return modes.marked(x)
        bits, following = random_bits(modes.latest(state), x)
        modes.update(state, following)
        return x * cast(bits >= int(self._rate * 2**64), x.dtype) * (1 / (1 - self._rate))


def _first_state(shape: Ints) -> Array:
    return generator().integers(2**64, size=shape, dtype=np.uint64)
