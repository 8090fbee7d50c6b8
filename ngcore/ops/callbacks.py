"""A caller's own NumPy function as a node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ngcore.ir.axes import TensorType
from ngcore.ir.containers import Several, TupleType, box, covers, type_of
from ngcore.ir.graph import Primitive, Value, constant
from ngcore.ops.tuples import unpack
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error

Describe = Callable[..., Sequence[TensorType]]


def _call(*arrays: Array, function: Callable[..., Any], describe: Describe) -> Array:
    # Read-only views, since the same memory may be a weight, an input or another node's operand.
    returned = function(*(np.broadcast_to(array, array.shape) for array in arrays))
    results = Several(
        tuple(np.array(each) for each in (returned if isinstance(returned, tuple | list) else [returned]))
    )
    promised = TupleType(tuple(describe(*map(constant, arrays))))
    # Kernels trust types, so a function is held to its word.
    if not covers(promised, results.type):
        raise Error(f"the NumPy function returned {tuple(map(type_of, results.items))}, and should return {promised}")
    return box(results)


CALL = Primitive(
    "numpy_function",
    lambda *x, function, describe: TupleType(tuple(describe(*x))),
    _call,
    derivative="a NumPy function cannot be differentiated",
)


def call_numpy(function: Callable[..., Any], describe: Describe, *operands: Value) -> list[Value]:
    """The results of `function` on the operands' arrays. `describe` gives their types from the operands'."""
    return unpack(CALL(*operands, function=function, describe=describe))
