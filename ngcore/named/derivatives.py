"""`deriv`, for the values of both builders."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias, overload

from ngcore import ops
from ngcore.autodiff.cotangents import as_value, is_continuous
from ngcore.autodiff.masked_steps import skips_steps
from ngcore.autodiff.substitution import substitute_everywhere
from ngcore.autodiff.sweep import no_derivative, pull_back
from ngcore.ir.containers import BOX
from ngcore.ir.graph import Cotangent, Node, Value, ancestors, placeholder
from ngcore.named.tensor import Tensor, derived
from ngcore.ops.elementwise import CAST
from ngcore.ops.shapes import LENGTH
from ngcore.ops.surrogates import STOP_GRADIENT
from ngcore.support.dtypes import is_float, is_integer
from ngcore.support.errors import Error

Built: TypeAlias = Tensor | Value


@overload
def deriv(cost: Built, wrt: Tensor) -> Tensor: ...
@overload
def deriv(cost: Built, wrt: Value) -> Value: ...
@overload
def deriv(cost: Built, wrt: Sequence[Tensor]) -> list[Tensor]: ...
@overload
def deriv(cost: Built, wrt: Sequence[Value]) -> list[Value]: ...
def deriv(cost: Built, wrt: Built | Sequence[Built]) -> Built | Sequence[Built]:
    """The derivative of the sum of `cost`'s elements with respect to `wrt`, with the axes of `wrt` in their order.

    `wrt` is a placeholder, a variable, a constant or any value in between. A list of them gives a list,
    from one walk over the graph. The derivative is a graph like any other, and zero where `cost` does not need `wrt`.
    """
    several = as_list(wrt)
    check_floats(cost, several)
    grads = derivatives(cost.value, [x.value for x in several])
    results = [
        derived(ops.label(grad, x.axes), x) if isinstance(x, Tensor) else ops.label(grad, x.axes)
        for grad, x in zip(grads, several, strict=True)
    ]
    return results[0] if isinstance(wrt, Built) else results


def stop_gradient(x: Tensor) -> Tensor:
    """`x`, treated as a constant by derivatives. It costs nothing at run time."""
    return derived(ops.stop_gradient(x.value), x)


def as_list(wrt: Built | Iterable[Built]) -> list[Built]:
    return [wrt] if isinstance(wrt, Built) or not isinstance(wrt, Iterable) else list(wrt)


def check_floats(cost: Built, variables: Sequence[Built]) -> None:
    for each in (cost, *variables):
        if not isinstance(each, Built):
            raise Error(
                f"a derivative is taken of a graph value with respect to a graph value, not {type(each).__name__}"
            )
    if not is_float(cost.dtype):
        raise no_derivative(cost.value.node, f"it returns {cost.value.type}, not floats")
    for x in variables:
        if not is_float(x.dtype):
            raise Error(f"there is no derivative with respect to {x}, which is not a tensor of floats")


def derivatives(cost: Value, variables: Sequence[Value]) -> list[Value]:
    """As `deriv`, without its checks. A variable may be a list or a tuple."""
    if any(x.is_static for x in variables):
        return _by_constants(cost, variables)
    grads: list[Cotangent] = pull_back([cost], [ops.full_like(cost, 1)], variables, padded=skips_steps(cost))
    # Zeros would pass for an answer, and so would the part of one that goes round a quantised layer.
    _refuse_integer_paths(cost, variables, lambda node: node.primitive.quantizes)
    _refuse_integer_paths(cost, [x for x, grad in zip(variables, grads, strict=True) if grad is None], lambda _: True)
    return list(map(as_value, grads, variables))


def _by_constants(cost: Value, variables: Sequence[Value]) -> list[Value]:
    """A branch or a loop takes its constants in, out of the sweep's sight, so placeholders stand in for them."""
    constants = [x for x in dict.fromkeys(variables) if x.is_static]
    behind = {node.outputs[0] for node in ancestors(operand for x in constants for operand in x.node.inputs)}
    if not behind.isdisjoint(constants):
        # A stand-in would cut off the constants that it is made from.
        return [derivatives(cost, [x])[0] for x in variables]
    new = substitute_everywhere([cost, *variables], {x: placeholder(x.type, x.name) for x in constants})
    grads = derivatives(new[cost], [new[x] for x in variables])
    restored = substitute_everywhere(grads, {value: old for old, value in new.items() if not value.is_static})
    return [restored[grad] for grad in grads]


def _refuse_integer_paths(cost: Value, variables: Sequence[Value], counts: Callable[[Node], bool]) -> None:
    """Fail if a node that `counts` makes integers of a variable, and those reach the cost as numbers.

    Integers that serve as indices, and booleans, only choose among floats, so they are no such path.
    """
    # For each value that the variables reach, the node that made integers of them on the way, if one did.
    reached: dict[Value, Node | None] = dict.fromkeys(variables)
    for node in ancestors([cost]) if variables else ():
        (result,), operands = node.outputs, [x for x in node.inputs if x in reached]
        if node.primitive in (LENGTH, STOP_GRADIENT):
            continue
        if is_continuous(result.type) and not (node.primitive is CAST or node.primitive.quantizes):
            operands = [x for x in operands if is_continuous(x.type)]
        gives_integers = is_integer(result.dtype) and all(x.dtype != BOX for x in operands)
        if operands and (gives_integers or is_continuous(result.type)):
            own = node if gives_integers and counts(node) else None
            reached[result] = next(filter(None, map(reached.get, operands)), own)
    if culprit := reached.get(cost):
        behind = {node.outputs[0] for node in ancestors(culprit.inputs)}
        variable = next(x for x in variables if x in behind)
        raise no_derivative(culprit, f"it converts a value that depends on {variable} to {culprit.outputs[0].dtype}")
