"""Working complex steps out on their real and imaginary parts, since no ONNX operator computes on complex numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ngcore import ops
from ngcore.ir.graph import Graph, Node, Primitive, Value
from ngcore.ir.rewriting import rebuild, rewrite
from ngcore.ops import gathering, shapes, slicing
from ngcore.ops.checks import AFTER
from ngcore.ops.complex_numbers import FROM_PAIRS, TO_PAIRS, from_pairs, to_pairs
from ngcore.ops.elementwise import CAST, WHERE
from ngcore.ops.products import MATMUL
from ngcore.ops.reductions import ACCUMULATE
from ngcore.ops.surrogates import SURROGATES
from ngcore.ops.window_cells import OVERLAP_ADD, PATCHES
from ngcore.support.dtypes import BOOL, DType, limits


class _Parts(NamedTuple):
    """Both have the shape of the complex tensor."""

    real: Value
    imaginary: Value


def _product(multiply: Callable[[Value, Value], Value]) -> Callable[[_Parts, _Parts], _Parts]:
    return lambda z, w: _Parts(
        multiply(z.real, w.real) - multiply(z.imaginary, w.imaginary),
        multiply(z.real, w.imaginary) + multiply(z.imaginary, w.real),
    )


def _modulus(z: _Parts) -> Value:
    return ops.cast(ops.norm(ops.cast(ops.stack(z, -1), "float64"), -1), z.real.dtype)


def _over(z: _Parts, divisor: Value) -> _Parts:
    return _Parts(z.real / divisor, z.imaginary / divisor)


def _divide(z: _Parts, w: _Parts) -> _Parts:
    size = _modulus(w)
    return _over(_product(ops.multiply)(z, _over(_Parts(w.real, -w.imaginary), size)), size)


def _polar(radius: Value, angle: Value) -> _Parts:
    return _Parts(radius * ops.cos(angle), radius * ops.sin(angle))


def _exp(z: _Parts) -> _Parts:
    return _polar(ops.exp(z.real), z.imaginary)


def _log(z: _Parts) -> _Parts:
    return _Parts(ops.log(_modulus(z)), ops.atan2(z.imaginary, z.real))


def _power(z: _Parts, w: _Parts) -> _Parts:
    power, is_flat = _exp(_product(ops.multiply)(w, _log(z))), _modulus(w) == 0
    is_zero = (_modulus(z) == 0) & (w.real > 0)
    real, imaginary = (ops.where(is_zero | is_flat, 0, part) for part in power)
    return _Parts(ops.where(is_flat, 1, real), imaginary)


def _equal(z: _Parts, w: _Parts) -> Value:
    return (z.real == w.real) & (z.imaginary == w.imaginary)


def _cast(x: _Parts | Value, *, dtype: DType) -> _Parts | Value:
    z = x if isinstance(x, _Parts) else _Parts(x, ops.full_like(x, 0))
    if dtype.kind == "c":
        return _Parts(*(ops.cast(part, limits(dtype).dtype) for part in z))
    return (z.real != 0) | (z.imaginary != 0) if dtype == BOOL else ops.cast(z.real, dtype)


# These treat the two parts alike and apart, unless they combine elements by something other than a sum.
_LINEAR = {
    *(ops.add, ops.subtract, ops.negative, ops.sum, ops.mean, ACCUMULATE, WHERE, AFTER, *SURROGATES),
    *(shapes.BROADCAST, shapes.CONCATENATE, shapes.EXPAND_DIMS, shapes.LABEL, shapes.RESHAPE, shapes.SQUEEZE),
    *(shapes.TRANSPOSE, shapes.WITH_LENGTH, slicing.PAD, slicing.SLICE, OVERLAP_ADD, PATCHES),
    *(gathering.PICK, gathering.SCATTER, gathering.TAKE),
}
_FORMULAS: dict[Primitive, Callable[..., _Parts | Value]] = {
    ops.absolute: lambda z: _Parts(_modulus(z), ops.full_like(z.real, 0)),
    CAST: _cast,
    ops.cos: lambda z: _Parts(ops.cos(z.real) * ops.cosh(z.imaginary), -ops.sin(z.real) * ops.sinh(z.imaginary)),
    ops.divide: _divide,
    ops.equal: _equal,
    ops.exp: _exp,
    shapes.LENGTH: lambda z, axis: shapes.LENGTH(z.real, axis=axis),
    ops.log: _log,
    MATMUL: _product(ops.matmul),
    ops.multiply: _product(ops.multiply),
    ops.not_equal: lambda z, w: ~_equal(z, w),
    ops.power: _power,
    ops.sign: lambda z: _over(z, ops.where(_modulus(z) == 0, 1, _modulus(z))),
    ops.sin: lambda z: _Parts(ops.sin(z.real) * ops.cosh(z.imaginary), ops.cos(z.real) * ops.sinh(z.imaginary)),
    ops.sqrt: lambda z: _polar(ops.sqrt(_modulus(z)), ops.atan2(z.imaginary, z.real) / 2),
}


def _is_complex(x: Value) -> bool:
    return x.dtype.kind == "c"


def in_real_numbers(graph: Graph) -> Graph:
    """What stays complex is what enters or leaves the graph so, and what has no formula here."""
    if not any(_is_complex(node.outputs[0]) for node in graph.nodes):
        return graph
    known: dict[Value, _Parts] = {}

    def pairs(z: Value) -> Value:
        return z.node.inputs[0] if z.node.primitive is FROM_PAIRS else to_pairs(z)

    def parts(z: Value) -> _Parts:
        if z not in known:
            known[z] = _Parts(pairs(z)[..., 0], pairs(z)[..., 1])
        return known[z]

    def rule(node: Node, operands: list[Value]) -> Value:
        primitive, attributes = node.primitive, node.attributes
        if node.is_static or not any(map(_is_complex, (*node.outputs, *operands))):
            return rebuild(node, operands)
        if primitive is TO_PAIRS:
            return pairs(operands[0])
        given = [parts(x) if _is_complex(x) else x for x in operands]
        if primitive in _FORMULAS:
            result = _FORMULAS[primitive](*given, **attributes)
        elif primitive in _LINEAR and attributes.get("combine", "add") in ("add", "replace"):
            halves = ([x[side] if isinstance(x, _Parts) else x for x in given] for side in (0, 1))
            result = _Parts(*(primitive(*half, **attributes) for half in halves))
        else:
            return rebuild(node, operands)
        if isinstance(result, Value):
            return result
        z = from_pairs(ops.stack(result, -1))
        known[z] = result
        return z

    return rewrite(graph, rule)
