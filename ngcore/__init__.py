"""The axis graph. These names are the named builder; `ngcore.positional` is the positional one."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ngcore import positional
    from ngcore.ir.axes import Axis, Role
    from ngcore.ir.graph import Graph, Value
    from ngcore.named.arithmetic import (
        argmax,
        argmin,
        cast,
        dot,
        exp,
        log,
        max,
        maximum,
        mean,
        min,
        minimum,
        prod,
        relu,
        sigmoid,
        softmax,
        sqrt,
        sum,
        tanh,
        where,
    )
    from ngcore.named.derivatives import deriv, stop_gradient
    from ngcore.named.finite_differences import check_derivative, numeric_derivative
    from ngcore.named.functions import Function, freeze, function
    from ngcore.named.scopes import name_scope
    from ngcore.named.structure import (
        axes_with_order,
        broadcast,
        cast_axes,
        concatenate,
        expand_dims,
        flatten_at,
        slice_along_axis,
        squeeze,
        tensor_slice,
        unflatten,
    )
    from ngcore.named.tensor import Tensor, axis, constant, placeholder
    from ngcore.named.variables import Assignment, Variable, assign, persistent, variable, variables
    from ngcore.named.windows import average_pool, convolution, convolution_transpose, lp_pool, max_pool
    from ngcore.runtime.executable import compile
    from ngcore.support.errors import Error

__all__ = [
    "Assignment",
    "Axis",
    "Error",
    "Function",
    "Graph",
    "Role",
    "Tensor",
    "Value",
    "Variable",
    "argmax",
    "argmin",
    "assign",
    "average_pool",
    "axes_with_order",
    "axis",
    "broadcast",
    "cast",
    "cast_axes",
    "check_derivative",
    "compile",
    "concatenate",
    "constant",
    "convolution",
    "convolution_transpose",
    "deriv",
    "dot",
    "exp",
    "expand_dims",
    "flatten_at",
    "freeze",
    "function",
    "log",
    "lp_pool",
    "max",
    "max_pool",
    "maximum",
    "mean",
    "min",
    "minimum",
    "name_scope",
    "numeric_derivative",
    "persistent",
    "placeholder",
    "positional",
    "prod",
    "relu",
    "sigmoid",
    "slice_along_axis",
    "softmax",
    "sqrt",
    "squeeze",
    "stop_gradient",
    "sum",
    "tanh",
    "tensor_slice",
    "unflatten",
    "variable",
    "variables",
    "where",
]

# Each is imported when it is first used, so that running a model waits for neither the builders nor derivatives.
_NAMES_BY_HOME = {
    "ir.axes": "Axis Role",
    "ir.graph": "Graph Value",
    "named.arithmetic": "argmax argmin cast dot exp log max maximum mean min minimum prod relu sigmoid softmax "
    "sqrt sum tanh where",
    "named.derivatives": "deriv stop_gradient",
    "named.finite_differences": "check_derivative numeric_derivative",
    "named.functions": "Function freeze function",
    "named.scopes": "name_scope",
    "named.structure": "axes_with_order broadcast cast_axes concatenate expand_dims flatten_at slice_along_axis "
    "squeeze tensor_slice unflatten",
    "named.tensor": "Tensor axis constant placeholder",
    "named.variables": "Assignment Variable assign persistent variable variables",
    "named.windows": "average_pool convolution convolution_transpose lp_pool max_pool",
    "runtime.executable": "compile",
    "support.errors": "Error",
}
_HOMES = {name: home for home, names in _NAMES_BY_HOME.items() for name in names.split()}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # a type checker would take any misspelt name for an attribute

    def __getattr__(name: str) -> Any:
        if name in ("ops", "positional"):
            return import_module(f"ngcore.{name}")
        if name in _HOMES:
            return globals().setdefault(name, getattr(import_module(f"ngcore.{_HOMES[name]}"), name))
        raise AttributeError(f"module 'ngcore' has no attribute {name!r}")
