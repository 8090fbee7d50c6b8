"""The gamma, zeta and Bessel functions and their relatives, element by element. SciPy computes them, in float64.

Where libraries differ, at a pole or at the edge of a domain, the value is TensorFlow 2's.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ngcore.ir.composites import composite
from ngcore.ir.graph import DerivativeRule, Value
from ngcore.ops.elementwise import Elementwise, cos, elementwise, exp, log, log1p, sign, sin, where
from ngcore.support.dtypes import FLOAT64, Array


def _special(name: str, derivative: DerivativeRule, formula: Callable[..., Any] | None = None) -> Elementwise:
    """SciPy's function of that name, or a `formula` of the module `scipy.special` and the operands."""

    def evaluate(*operands: Array) -> Any:
        from scipy import special

        wide = [x.astype(FLOAT64, casting="same_kind") for x in operands]
        return formula(special, *wide) if formula else getattr(special, name)(*wide)

    return elementwise(name, evaluate, "floating-point", derivative=derivative)


def _of_one(
    name: str, slope: Callable[[Value, Value], Value], formula: Callable[..., Any] | None = None
) -> Elementwise:
    """`slope` takes the operand and the result."""
    return _special(name, lambda grad, y, x: [grad * slope(x, y)], formula)


def _over(y: Value, x: Value, at_zero: float) -> Value:
    """y / x, with its limit at 0."""
    return where(x == 0, at_zero, y / where(x == 0, 1, x))


def _shape_parameter(x: Value) -> Value:
    return x


# The rules below have no derivative by some operands, and only hand theirs on to this, which makes it an error.
SHAPE_PARAMETER = composite(_shape_parameter, "none is implemented by this parameter of a special function")


def _is_pole(x: Array) -> Any:
    return (x <= 0) & (x == np.floor(x))


def _polygamma(special: Any, n: Array, x: Array) -> Any:
    higher = (-1) ** (n + 1) * special.gamma(n + 1) * _zeta(special, n + 1, x)
    return np.where((n < 0) | (n != np.floor(n)), np.nan, np.where(n == 0, special.digamma(x), higher))


def _zeta(special: Any, x: Array, q: Array) -> Any:
    # At a pole, only an even power has the same limit from both sides.
    return np.where(_is_pole(q) & (x != 1) & (x % 2 != 0), np.nan, special.zeta(x, q))


def _gamma_density(a: Value, x: Value) -> Value:
    return exp((a - 1) * log(x) - x - log_gamma(a))


def _beta_density(a: Value, b: Value, x: Value) -> Value:
    logarithm = where(a == 1, 0, (a - 1) * log(x)) + where(b == 1, 0, (b - 1) * log1p(-x))
    return exp(logarithm + log_gamma(a + b) - log_gamma(a) - log_gamma(b))


def _lower_gamma(special: Any, a: Array, x: Array) -> Any:
    return np.where(x == 0, 0, np.where(a > 0, special.gammainc(a, x), np.nan))


def _upper_gamma(special: Any, a: Array, x: Array) -> Any:
    return np.where(a > 0, special.gammaincc(a, x), np.nan)


def _incomplete_beta(special: Any, a: Array, b: Array, x: Array) -> Any:
    return np.where((a == 0) & (b > 0) & (x == 0), 1, special.betainc(a, b, x))


def _infinite_below_zero(name: str, infinity: float = np.inf) -> Callable[..., Any]:
    return lambda special, x: np.where(x < 0, infinity, getattr(special, name)(x))


log_gamma = _of_one(
    "log_gamma", lambda x, y: digamma(x), lambda special, x: special.gammaln(np.where(x == -np.inf, 0, x))
)
digamma: Elementwise = _of_one("digamma", lambda x, y: POLYGAMMA(1, x))
POLYGAMMA: Elementwise = _special("polygamma", lambda grad, y, n, x: [grad, grad * POLYGAMMA(n + 1, x)], _polygamma)
ZETA: Elementwise = _special("zeta", lambda grad, y, x, q: [grad, -grad * x * ZETA(x + 1, q)], _zeta)
LOWER_GAMMA = _special("lower_gamma", lambda grad, y, a, x: [grad, grad * _gamma_density(a, x)], _lower_gamma)
UPPER_GAMMA = _special("upper_gamma", lambda grad, y, a, x: [grad, -grad * _gamma_density(a, x)], _upper_gamma)
INCOMPLETE_BETA = _special(
    "incomplete_beta", lambda grad, y, a, b, x: [grad, grad, grad * _beta_density(a, b, x)], _incomplete_beta
)

erfinv = _of_one("erfinv", lambda x, y: math.sqrt(math.pi) / 2 * exp(y * y))
# The quantiles of the standard normal distribution.
ndtri = _of_one("ndtri", lambda x, y: math.sqrt(2 * math.pi) * exp(y * y / 2))

# Bessel's functions of orders 0 and 1. An "e" marks those that are scaled by an exponential, so as to stay near 1.
i0e: Elementwise = _of_one("i0e", lambda x, y: i1e(x) - sign(x) * y)
i1e: Elementwise = _of_one("i1e", lambda x, y: i0e(x) - sign(x) * y - _over(y, x, 0.5))
k0e: Elementwise = _of_one("k0e", lambda x, y: y - k1e(x), _infinite_below_zero("k0e"))
k1e: Elementwise = _of_one("k1e", lambda x, y: y - k0e(x) - y / x, _infinite_below_zero("k1e"))
j0: Elementwise = _of_one("j0", lambda x, y: -j1(x))
j1: Elementwise = _of_one("j1", lambda x, y: j0(x) - _over(y, x, 0.5))
y0: Elementwise = _of_one("y0", lambda x, y: -y1(x), _infinite_below_zero("y0", -np.inf))
y1: Elementwise = _of_one("y1", lambda x, y: y0(x) - y / x, _infinite_below_zero("y1", -np.inf))

dawson = _of_one("dawson", lambda x, y: 1 - 2 * x * y, lambda special, x: special.dawsn(x))
exponential_integral = _of_one(
    "exponential_integral", lambda x, y: exp(x) / x, lambda special, x: np.where(x < 0, np.nan, special.expi(x))
)
fresnel_sin = _of_one("fresnel_sin", lambda x, y: sin(math.pi / 2 * x * x), lambda special, x: special.fresnel(x)[0])
fresnel_cos = _of_one("fresnel_cos", lambda x, y: cos(math.pi / 2 * x * x), lambda special, x: special.fresnel(x)[1])
spence = _of_one("spence", lambda x, y: _over(log(x), 1 - x, -1))

next_after = elementwise("next_after", np.nextafter, "floating-point", derivative=lambda grad, y, x, towards: [grad])


def polygamma(n: Value, x: Value) -> Value:
    """The nth derivative of `digamma`."""
    return POLYGAMMA(SHAPE_PARAMETER(n), x)


def zeta(x: Value, q: Value) -> Value:
    """Hurwitz's: the sum of (q + k) ** -x over k from 0."""
    return ZETA(SHAPE_PARAMETER(x), q)


def lower_gamma(a: Value, x: Value) -> Value:
    """The regularised incomplete gamma function, which rises from 0 to 1."""
    return LOWER_GAMMA(SHAPE_PARAMETER(a), x)


def upper_gamma(a: Value, x: Value) -> Value:
    """1 - `lower_gamma`."""
    return UPPER_GAMMA(SHAPE_PARAMETER(a), x)


def incomplete_beta(a: Value, b: Value, x: Value) -> Value:
    """Regularised, so that it rises from 0 to 1."""
    return INCOMPLETE_BETA(SHAPE_PARAMETER(a), SHAPE_PARAMETER(b), x)
