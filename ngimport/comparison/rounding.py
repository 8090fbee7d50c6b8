"""Measuring how far rounding alone moves each element of a model's results.

A result near zero may be exact, or what is left of large terms that cancel. Only the computation can tell, so it is
repeated with the last bits of every operand changed at random.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Literal, TypeVar

import numpy as np

from ngcore import ops
from ngcore.ir.graph import Graph, Node, Primitive, Value
from ngcore.ir.rewriting import rebuild, rewrite
from ngcore.ir.subgraphs import with_bodies_changed
from ngcore.ops.fourier import FOURIER
from ngcore.passes.simplification import bind_symbols, expand_composites, lengths_of, specialize
from ngcore.support.dtypes import FLOAT32, Array, is_float, limits
from ngcore.support.errors import Error
from ngimport.comparison.lineage import rounds

_Key = TypeVar("_Key")
# What an error is in proportion to.
_Scale = Literal["element", "one", "spectrum"]

_RUNS = 4
# So few runs find only part of the range that a result has.
_MARGIN = 8
# In units in the last place. They stand for the roundings along a sum, which 16-bit floats take in float32.
_ULPS, _NARROW_ULPS = 4, 1
# Frameworks compute these as a difference from 1, so their error does not shrink with a small result.
_FROM_DIFFERENCES = {ops.sigmoid, ops.tanh, ops.expm1, ops.log1p, ops.erfc, ops.logaddexp}
# Where all of such a result is that small, the error would excuse any values at all.
_MOST_OF_LARGEST = 0.02
_LEAST_SHARE = 0.4


def _jitter(x: Array, *, generator: np.random.Generator, scale: _Scale) -> Array:
    wide = np.promote_types(x.dtype, FLOAT32) if x.dtype.itemsize > 2 else FLOAT32
    step = (2 * generator.random(x.shape, FLOAT32) - 1) * float(limits(x.dtype).eps)
    exact = x.astype(wide, copy=False)
    if scale == "one":
        # Frameworks take that difference in float32 or better.
        unit = min(float(limits(wide).eps), _MOST_OF_LARGEST / _MARGIN * float(np.abs(exact).max(initial=0)))
        # Among millions of elements, some would draw next to nothing on every run.
        shares = np.copysign(np.maximum(np.abs(step) / float(limits(x.dtype).eps), _LEAST_SHARE), step)
        return np.asarray(exact + shares * unit / 2)
    size = np.nan_to_num(exact, posinf=0, neginf=0)
    if scale == "spectrum":
        size = np.abs(size).max((-2, -1), keepdims=True)
    return np.asarray(exact + size * step * (_ULPS, _NARROW_ULPS)[wide != x.dtype])


JITTER = Primitive("jitter", lambda x, **_: x.type, _jitter, pure=False, derivative="it stands for rounding")


def jittered(graph: Graph, arrays: Sequence[Array]) -> Graph:
    """For these arrays, so that arithmetic on their lengths is settled and stays exact."""
    generator = np.random.default_rng(0)

    def moved(x: Value, scale: _Scale = "element") -> Value:
        return JITTER(x, generator=generator, scale=scale) if is_float(x.dtype) and not x.is_static else x

    def rule(node: Node, operands: list[Value]) -> Value:
        if node.subgraphs:
            return with_bodies_changed(node, operands, shaken)
        if node.is_static or not rounds(node):
            return rebuild(node, operands)
        result = rebuild(node, list(map(moved, operands)))
        if node.primitive is FOURIER:
            # Its algorithms mix all of a signal, and leave a residue where ours may give an exact 0.
            return moved(result, "spectrum")
        return moved(result, "one") if node.primitive in _FROM_DIFFERENCES else result

    def shaken(graph: Graph) -> Graph:
        return rewrite(expand_composites(graph), rule)

    return shaken(specialize(bind_symbols(graph), list(map(lengths_of, arrays))))


def noise_of(exact: Mapping[_Key, Array], run_jittered: Callable[[], Mapping[_Key, Array]]) -> dict[_Key, Array]:
    """For each element of the `exact` results, the error that rounding can account for."""
    floats = {key: array.astype(np.complex128) for key, array in exact.items() if array.dtype.kind not in "biuSUO"}
    spreads = {key: np.zeros(array.shape) for key, array in floats.items()}
    for _ in range(_RUNS):
        # The change may take a value out of an operator's domain, or alter a length that follows from data.
        with suppress(Error), np.errstate(all="ignore"):
            for key, array in run_jittered().items():
                if key in floats and array.shape == floats[key].shape:
                    spreads[key] = np.fmax(spreads[key], np.abs(array.astype(np.complex128) - floats[key]))
    return {key: _MARGIN * spread for key, spread in spreads.items()}
