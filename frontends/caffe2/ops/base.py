"""The registry, and the conventions that several families share."""

from __future__ import annotations

from typing import Literal, TypeAlias

from frontends.caffe2.blobs import BlobRegistry
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import INT64, is_integer
from ngcore.support.errors import ShapeError

# A Caffe2 operator asks for its arguments by name and never sees the others, of which real files are full.
# So a translator names each argument that its operator asks for, unless that one only tunes speed or training.
REGISTRY = BlobRegistry(ignored=lambda argument: True)
translator = REGISTRY.translator

Order: TypeAlias = Literal["NCHW", "NHWC"]


def layout_of(x: Value, order: Order, least_rank: int = 2) -> ops.Layout:
    """The order's meaning at the rank of `x`."""
    if x.rank < least_rank:
        raise ShapeError(f"it takes an input in {order} order, and {list(x.axes)} has too few axes")
    return ops.Layout.channels_first(x.rank) if order == "NCHW" else ops.Layout.channels_last(x.rank)


def not_negative(indices: Value) -> Value:
    """The indices as int64, for the operators that take a negative one for a mistake."""
    if not is_integer(indices.dtype):
        raise ShapeError(f"indices must be integers, not {indices.dtype}")
    return ops.not_negative(ops.cast(indices, INT64), "index {} is out of range: it is negative")


def flat(x: Value) -> Value:
    """Caffe2 checks how many elements a parameter has, and not its shape."""
    return ops.merge_axes(x, 0, x.rank)
