"""The axis graph. These names are the named builder; `ngcore.positional` is the positional one."""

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
