"""Special functions. ONNX has none, so the common ones are series and quadratures in float64."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Primitive, Value
from ngcore.ops import special_functions as special
from ngcore.support.dtypes import FLOAT64
from ngcore.support.errors import Unsupported
from ngimport.export.selection.sites import Rules, Site

rule = Rules()

# An argument is moved up by this much, to where six terms of the asymptotic series reach float64's precision.
_SHIFT = 12
_STEPS = np.arange(_SHIFT)
_BERNOULLI = np.array([1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730])
_ORDERS = 2.0 * np.arange(1, len(_BERNOULLI) + 1)


def _is_pole(x: Value) -> Value:
    return (x <= 0) & (x == ops.floor(x))


def _turns(x: Value) -> Value:
    """πx, less a multiple of π."""
    return math.pi * (x - ops.rint(x))


def _log_gamma(x: Value) -> Value:
    positive = ops.where(x > 0, x, 1 - x)
    z = positive + _SHIFT
    series = ops.sum(z[..., None] ** (1 - _ORDERS) * (_BERNOULLI / (_ORDERS * (_ORDERS - 1))), -1)
    stirling = (z - 0.5) * ops.log(z) - z + math.log(2 * math.pi) / 2 + series
    y = stirling - ops.sum(ops.log(positive[..., None] + _STEPS), -1)
    reflected = ops.log(math.pi / abs(ops.sin(_turns(x)))) - y
    return ops.where(ops.is_inf(x), np.inf, ops.where(x > 0, y, reflected))


def _digamma(x: Value) -> Value:
    positive = ops.where(x > 0, x, 1 - x)
    z = positive + _SHIFT
    y = ops.log(z) - 0.5 / z - ops.sum(z[..., None] ** -_ORDERS * (_BERNOULLI / _ORDERS), -1)
    y -= ops.sum(1 / (positive[..., None] + _STEPS), -1)
    reflected = ops.where(_is_pole(x), np.nan, y - math.pi / ops.tan(_turns(x)))
    return ops.where(x > 0, y, ops.where(x == 0, -1 / x, reflected))


def _zeta(x: Value, q: Value) -> Value:
    """By Euler and Maclaurin's formula, after as many terms of the sum as the lowest `q` needs."""
    lowest = ops.min(ops.where(_is_pole(q) | ops.is_nan(q), 0, q))
    count = _SHIFT + ops.ceil(ops.maximum(-lowest, 0))
    z = q + count
    y = ops.sum((q[..., None] + ops.arange(0, count)) ** -x[..., None], -1) + z ** (1 - x) / (x - 1) + z**-x / 2
    term = x * z ** (-x - 1)
    for order, bernoulli in zip(_ORDERS.tolist(), _BERNOULLI.tolist(), strict=True):
        y += term * (bernoulli / math.gamma(order + 1))
        term *= (x + order - 1) * (x + order) / (z * z)
    at_pole = ops.where(x % 2 == 0, ops.constant(np.inf), np.nan)
    return ops.where(x == 1, np.inf, ops.where(x < 1, np.nan, ops.where(_is_pole(q), at_pole, y)))


def _polygamma(n: Value, x: Value) -> Value:
    higher = (n % 2 * 2 - 1) * ops.exp(_log_gamma(n + 1)) * _zeta(n + 1, x)
    return ops.where((n < 0) | (n != ops.floor(n)), np.nan, ops.where(n == 0, _digamma(x), higher))


def _quadrature(integrand: Callable[[Value], Value], end: Value) -> Value:
    """The integral from 0 to `end`. The integrand's argument has one more axis, at the end."""
    places, weights = np.polynomial.legendre.leggauss(48)
    return end * ops.sum(integrand(end[..., None] * ((places + 1) / 2)) * (weights / 2), -1)


def _mills_ratio(y: Value) -> Value:
    """The normal distribution's tail beyond `y`, over its density there."""
    return _quadrature(lambda t: ops.exp(-t * (y[..., None] + t / 2)), ops.sqrt(y * y + 80) - y)


def _ndtri_of_tail(tail: Value) -> Value:
    """How many deviations out the tail has this probability, at most 1/2: Newton's method on the tail's logarithm."""
    logarithm = ops.log(tail)
    y = ops.sqrt(-2 * (logarithm + math.log(2)))
    for _ in range(5):
        ratio = _mills_ratio(y)
        y += ratio * (ops.log(ratio / math.sqrt(2 * math.pi)) - y * y / 2 - logarithm)
    return ops.where(tail == 0, np.inf, y)


def _scaled_bessel(x: Value, order: int) -> Value:
    """The integral over angles, up to where its integrand vanishes."""
    size = abs(x)[..., None]
    end = ops.minimum(math.pi * ops.sqrt(20 / abs(x)), math.pi)
    y = _quadrature(lambda t: ops.exp(-2 * size * ops.square(ops.sin(t / 2))) * ops.cos(order * t), end) / math.pi
    return ops.where(ops.is_inf(x), 0, y * ops.sign(x) if order else y)


_FORMULAS: dict[Primitive, Callable[..., Value]] = {
    special.digamma: _digamma,
    special.erfinv: lambda x: ops.sign(x) * _ndtri_of_tail((1 - abs(x)) / 2) / math.sqrt(2),
    special.i0e: lambda x: _scaled_bessel(x, 0),
    special.i1e: lambda x: _scaled_bessel(x, 1),
    special.log_gamma: _log_gamma,
    special.ndtri: lambda p: ops.sign(p - 0.5) * _ndtri_of_tail(ops.minimum(p, 1 - p)),
    special.POLYGAMMA: _polygamma,
    special.ZETA: _zeta,
}


@rule(*_FORMULAS)
def formula(site: Site, *operands: Value) -> Value:
    return ops.cast(_FORMULAS[site.node.primitive](*(ops.cast(x, FLOAT64) for x in operands)), site.type.dtype)


@rule(special.LOWER_GAMMA, special.UPPER_GAMMA, special.INCOMPLETE_BETA, special.next_after)
@rule(special.j0, special.j1, special.k0e, special.k1e, special.y0, special.y1)
@rule(special.dawson, special.exponential_integral, special.fresnel_cos, special.fresnel_sin, special.spence)
def without_formula(site: Site, *operands: Value) -> Value:
    raise Unsupported(f"ONNX has no operator for the special function {site.node.primitive.name}")
