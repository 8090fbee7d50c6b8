"""Learning rates. Each builds a graph of the iteration, which is the number of steps taken before this one."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np

from ngcore.named import arithmetic
from ngcore.named.arithmetic import cast, minimum
from ngcore.named.tensor import Tensor, axis, constant
from ngcore.nn.settings import require_count, require_not_negative, require_positive
from ngcore.support.dtypes import FLOAT64, INT64

Rate: TypeAlias = Callable[[Tensor], Tensor]


def fixed_rate(rate: float) -> Rate:
    """Always `rate`. An optimiser takes a plain number for this."""
    require_not_negative(rate=rate)
    return lambda iteration: constant(rate, dtype=FLOAT64)


def step_rate(rate: float, factor: float, every: int) -> Rate:
    """`rate`, multiplied by `factor` each time that `every` more iterations are done."""
    require_not_negative(rate=rate, factor=factor)
    require_count(1, every=every)
    return lambda iteration: _decayed(rate, factor, iteration // int(every))


def boundary_rate(rate: float, factor: float, boundaries: Iterable[int]) -> Rate:
    """`rate`, multiplied by `factor` at each of the iterations in `boundaries`."""
    require_not_negative(rate=rate, factor=factor)
    listed = list(boundaries)
    for boundary in listed:
        require_count(0, boundary=boundary)
    starts = constant(np.array(listed, INT64), [axis("boundary")])
    return lambda iteration: _decayed(rate, factor, arithmetic.sum(cast(iteration >= starts, INT64), "boundary"))


def exponential_rate(rate: float, factor: float, every: int = 1) -> Rate:
    """`rate`, changing smoothly by `factor` in `every` iterations."""
    require_not_negative(rate=rate, factor=factor)
    require_count(1, every=every)
    return lambda iteration: _decayed(rate, factor, cast(iteration, FLOAT64) / float(every))


def polynomial_rate(rate: float, iterations: int, power: float = 1.0, final: float = 0.0) -> Rate:
    """From `rate` to `final` in that many `iterations`, as this `power` of the fraction remaining; then `final`."""
    require_not_negative(rate=rate, final=final)
    require_positive(power=power)
    require_count(1, iterations=iterations)

    def at(iteration: Tensor) -> Tensor:
        to_go = 1 - minimum(cast(iteration, FLOAT64) / float(iterations), 1)
        return float(final) + float(rate - final) * to_go ** float(power)

    return at


def _decayed(rate: float, factor: float, times: Tensor) -> Tensor:
    return float(rate) * float(factor) ** cast(times, FLOAT64)
