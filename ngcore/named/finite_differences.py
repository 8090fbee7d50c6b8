"""Derivatives from finite differences, and the check of `deriv` against them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ngcore.autodiff.substitution import substitute_everywhere
from ngcore.ir.arrays import to_array
from ngcore.ir.graph import Graph, Value, placeholder
from ngcore.named.derivatives import Built, as_list, check_floats, deriv
from ngcore.named.functions import function
from ngcore.named.variables import variables_between
from ngcore.runtime.executable import compile
from ngcore.support.dtypes import FLOAT64, Array, limits
from ngcore.support.errors import Error

Feeds = Mapping[Any, Any]


def numeric_derivative(
    cost: Built, wrt: Built | Sequence[Built], feeds: Feeds | None = None, *, step: float | None = None
) -> Any:
    """What `deriv` should give, from central differences: a float64 array, or a list of them as `wrt` is a list.

    `feeds` maps placeholders to arrays, and variables that it leaves out have their stored values. Each element of
    `wrt` takes two runs. `step` is by default the cube root of the dtype's precision, relative to the element.
    """
    several, fed = as_list(wrt), _with_stored(cost, as_list(wrt), feeds or {})
    check_floats(cost, several)
    if step is not None and not step > 0:
        raise Error(f"the step must be positive, not {step!r}")
    results = [_differences(cost.value, x.value, fed, step) for x in several]
    return results[0] if isinstance(wrt, Built) else results


def _with_stored(cost: Built, wrt: Iterable[Built], feeds: Feeds) -> dict[Value, Any]:
    if not isinstance(feeds, Mapping) or not all(isinstance(key, Built) for key in feeds):
        raise Error("feeds must map placeholders to arrays")
    stored = variables_between(list(feeds), [x for x in (cost, *wrt) if isinstance(x, Built)])
    return {x.value: x.array for x in stored} | {x.value: array for x, array in feeds.items()}


def _differences(cost: Value, x: Value, fed: Mapping[Value, Any], step: float | None) -> Array:
    (point,) = compile(Graph(list(fed), [x]), "numpy")(*fed.values())
    moved = placeholder(x.type, x.name)
    run = compile(Graph([*fed, moved], [substitute_everywhere([cost], {x: moved})[cost]]), "numpy")
    coarsest = max(float(limits(each.dtype).eps) for each in (x, cost))
    slopes = np.zeros(point.shape)
    for index in np.ndindex(point.shape):
        reach = step or coarsest ** (1 / 3) * max(abs(float(point[index])), 1)
        low, high = point.copy(), point.copy()
        low[index], high[index] = float(point[index]) - reach, float(point[index]) + reach
        below, above = (run(*fed.values(), end)[0].astype(FLOAT64) for end in (low, high))
        # The two ends have been rounded, so they are not quite two steps apart.
        if not (distance := float(high[index]) - float(low[index])):
            raise Error(f"a step of {reach} is lost in rounding {point[index]} to {x.dtype}")
        slopes[index] = (above - below).sum() / distance
    return slopes


def check_derivative(
    cost: Built,
    wrt: Built | Sequence[Built],
    feeds: Feeds | None = None,
    *,
    step: float | None = None,
    tolerance: float | None = None,
    backend: str = "native",
) -> None:
    """Raise an `Error` that names the worst element, unless `deriv` agrees with `numeric_derivative`.

    `tolerance` is relative to the derivative's largest element, or to 1. It is 1e-6 in float64, and else 1e-2.
    """
    several = as_list(wrt)
    expected, fed = numeric_derivative(cost, several, feeds, step=step), _with_stored(cost, several, feeds or {})
    found = function(list(fed), deriv(cost, [x.value for x in several]), backend=backend)(*fed.values())
    for x, got, want in zip(several, found, expected, strict=True):
        allowed = tolerance if tolerance is not None else 1e-6 if x.dtype == cost.dtype == FLOAT64 else 1e-2
        with np.errstate(invalid="ignore"):
            errors = np.abs(to_array(got, FLOAT64) - want) / np.abs(want).max(initial=1)
        if not (errors <= allowed).all():
            worst = np.unravel_index(errors.argmax(), errors.shape)
            raise Error(
                f"the derivative with respect to {x} is {got[worst]:.6g} at {list(map(int, worst))}, "
                f"and finite differences give {want[worst]:.6g}",
                "They also differ within a step of a kink, and across `stop_gradient`.",
            )
