"""A caller's own NumPy function as a node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ngcore.ir.arrays import to_array
from ngcore.ir.axes import TensorType
from ngcore.ir.containers import Several, TupleType, box, covers, type_of
from ngcore.ir.graph import Primitive, Value, constant
from ngcore.ops.tuples import unpack
from ngcore.support.dtypes import STRING, Array
from ngcore.support.errors import Error
from ngcore.support.strings import decoded

Describe = Callable[..., Sequence[TensorType]]


def _call(*arrays: Array, function: Callable[..., Any], describe: Describe) -> Array:
    # Read-only views, since the same memory may be a weight, an input or another node's operand.
    returned = function(*(decoded(x) if x.dtype == STRING else np.broadcast_to(x, x.shape) for x in arrays))
    copies = map(np.array, returned if isinstance(returned, tuple | list) else [returned])
    results = Several(tuple(to_array(each, None) if each.dtype.kind in "OSU" else each for each in copies))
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
