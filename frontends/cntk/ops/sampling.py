"""Random numbers, as in a variational autoencoder. The distributions are CNTK's; the draws cannot be."""

from __future__ import annotations

from collections.abc import Callable

from frontends.cntk.dictionary import dtype_of
from frontends.cntk.ops.registry import translator
from frontends.cntk.variable import Variable
from frontends.common.translators import Floats
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import Sizes
from ngcore.support.dtypes import DType, Ints
from ngcore.support.errors import Unsupported, listing


def _uniform(shape: Sizes, dtype: DType, low: float, high: float) -> Value:
    return low + (high - low) * ops.random_uniform(shape, dtype)


def _normal(shape: Sizes, dtype: DType, mean: float, deviation: float) -> Value:
    return mean + deviation * ops.random_normal(shape, dtype)


def _gumbel(shape: Sizes, dtype: DType, location: float, scale: float) -> Value:
    return location - scale * ops.log(-ops.log(ops.random_uniform(shape, dtype)))


def _bernoulli(shape: Sizes, dtype: DType, mean: float) -> Value:
    return ops.cast(ops.random_uniform(shape, dtype) < mean, dtype)


DISTRIBUTIONS: dict[str, Callable[..., Value]] = {
    "uniform": _uniform,
    "normal": _normal,
    "gumbel": _gumbel,
    "bernoulli": _bernoulli,
}


@translator("RandomDistribution", ignore=["rngSeed", "rngOffset"])
def random_distribution(
    like: Variable | None = None,
    *,
    randomDistributionType: str,
    randomDistributionArgs: Floats,
    newShape: Ints = (),
    newDataType: int = 1,
) -> Variable:
    if (draw := DISTRIBUTIONS.get(randomDistributionType)) is None:
        raise Unsupported(
            f"the distribution is {randomDistributionType!r}; the supported ones are {listing(DISTRIBUTIONS)}"
        )
    if like:
        return like.holding(draw(ops.lengths(like.value), like.value.dtype, *randomDistributionArgs))
    return Variable(draw(newShape, dtype_of(newDataType), *randomDistributionArgs))
