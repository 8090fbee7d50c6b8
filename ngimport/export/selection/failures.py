"""Code that must raise an error if it runs. ONNX has no such operator, so this reads beyond a tensor's end."""

from __future__ import annotations

import numpy as np

from ngcore import ops
from ngcore.ir.axes import TensorType
from ngcore.ir.containers import ListType, OptionalType, TupleType
from ngcore.ir.graph import Value
from ngimport.export.selection.operators import operator, tensor


def failure(type: TensorType) -> Value:
    if isinstance(type, TupleType):
        return ops.pack(*map(failure, type.items))
    if isinstance(type, OptionalType):
        return ops.some(failure(type.item))
    if isinstance(type, ListType):
        shape = next(iter(type.element_shapes), ())
        return operator("SequenceConstruct", [failure(tensor(type.element_dtype, *shape))], type)
    only = ops.constant(np.full(1, "" if type.dtype.hasobject else 0, type.dtype))
    beyond = operator("Gather", [only, ops.constant(1)], tensor(type.dtype))
    return ops.broadcast_to(beyond, [size if isinstance(size, int) else 1 for size in type.shape])
