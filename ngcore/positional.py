"""The positional builder: axes by number and broadcasting by position, as in NumPy.

It makes the same nodes as the named builder. `tensor.value` brings a named tensor here, and
`ngcore.cast_axes` takes a value back.
"""

from __future__ import annotations

from collections.abc import Sequence

from numpy.typing import ArrayLike, DTypeLike

from ngcore.ir import graph as ir
from ngcore.ir.axes import TensorType, unnamed
from ngcore.ir.graph import Value
from ngcore.named.tensor import owned_array
from ngcore.ops import (
    argmax,
    argmin,
    broadcast_to,
    cast,
    concatenate,
    cond,
    einsum,
    exp,
    expand_dims,
    flip,
    length,
    log,
    matmul,
    max,
    maximum,
    mean,
    min,
    minimum,
    moveaxis,
    prod,
    relu,
    reshape,
    scan,
    sigmoid,
    softmax,
    split,
    sqrt,
    squeeze,
    stack,
    stop_gradient,
    sum,
    swapaxes,
    take,
    tanh,
    tile,
    transpose,
    where,
    while_loop,
)
from ngcore.support.dtypes import FLOAT32, as_dtype

__all__ = [
    "argmax",
    "argmin",
    "broadcast_to",
    "cast",
    "concatenate",
    "cond",
    "constant",
    "einsum",
    "exp",
    "expand_dims",
    "flip",
    "length",
    "log",
    "matmul",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "moveaxis",
    "placeholder",
    "prod",
    "relu",
    "reshape",
    "scan",
    "sigmoid",
    "softmax",
    "split",
    "sqrt",
    "squeeze",
    "stack",
    "stop_gradient",
    "sum",
    "swapaxes",
    "take",
    "tanh",
    "tile",
    "transpose",
    "where",
    "while_loop",
]


def placeholder(shape: Sequence[int | None], dtype: DTypeLike = FLOAT32, name: str = "") -> Value:
    """An input of a graph. None is a length that each run sets."""
    return ir.placeholder(TensorType(as_dtype(dtype), unnamed(shape)), name)


def constant(value: ArrayLike, dtype: DTypeLike | None = None, name: str = "") -> Value:
    """A copy of an array. Python's floats become float32."""
    return ir.constant(owned_array(value, dtype), name=name)
