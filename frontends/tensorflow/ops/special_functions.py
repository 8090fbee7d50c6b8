"""The gamma, zeta and Bessel functions and their relatives."""

from __future__ import annotations

from collections.abc import Callable

from frontends.tensorflow.ops.elementwise import binary, unary
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import special_functions as special
from ngcore.support.dtypes import FLOAT64


def _unscaled(scaled: Callable[[Value], Value], exponent: Callable[[Value], Value]) -> Callable[[Value], Value]:
    def function(x: Value) -> Value:
        wide = ops.cast(x, FLOAT64)
        return ops.cast(scaled(wide) * ops.exp(exponent(wide)), x.dtype)

    return function


UNARY: dict[str, Callable[[Value], Value]] = {
    "BesselI0": _unscaled(special.i0e, ops.absolute),
    "BesselI0e": special.i0e,
    "BesselI1": _unscaled(special.i1e, ops.absolute),
    "BesselI1e": special.i1e,
    "BesselJ0": special.j0,
    "BesselJ1": special.j1,
    "BesselK0": _unscaled(special.k0e, ops.negative),
    "BesselK0e": special.k0e,
    "BesselK1": _unscaled(special.k1e, ops.negative),
    "BesselK1e": special.k1e,
    "BesselY0": special.y0,
    "BesselY1": special.y1,
    "Dawsn": special.dawson,
    "Digamma": special.digamma,
    "Erfinv": special.erfinv,
    "Expint": special.exponential_integral,
    "FresnelCos": special.fresnel_cos,
    "FresnelSin": special.fresnel_sin,
    "Lgamma": special.log_gamma,
    "Ndtri": special.ndtri,
    "Spence": special.spence,
}
BINARY: dict[str, Callable[[Value, Value], Value]] = {
    "Igamma": special.lower_gamma,
    "Igammac": special.upper_gamma,
    "NextAfter": special.next_after,
    "Polygamma": special.polygamma,
    "Zeta": special.zeta,
}
for _op, _of_one in UNARY.items():
    translator(_op)(unary(_of_one))
for _op, _of_two in BINARY.items():
    translator(_op)(binary(_of_two))


@translator("Betainc")
def betainc(a: Value, b: Value, x: Value) -> Value:
    """Only scalars broadcast."""
    shaped = [each for each in (a, b, x) if each.rank]
    checked = iter(ops.of_one_shape(shaped) if shaped else ())
    return special.incomplete_beta(*(next(checked) if each.rank else each for each in (a, b, x)))
