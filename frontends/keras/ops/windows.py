"""Keras's way of describing a sliding window, whose "same" depends on the backend."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypeAlias

from frontends.keras.config.layers import Layer
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import Ints
from ngcore.support.errors import ShapeError, Unsupported

DataFormat: TypeAlias = Literal["channels_last", "channels_first"]
Padding: TypeAlias = Literal["valid", "same", "causal", "full"]
RANKS = ("1D", "2D", "3D")


def named(*patterns: str, ranks: Sequence[str] = RANKS) -> list[str]:
    """The classes of a family, from patterns such as "Conv{}Transpose"."""
    return [pattern.format(rank) for pattern in patterns for rank in ranks]


def rank_of(layer: Layer) -> int:
    return next(number for number, rank in enumerate(RANKS, 1) if rank in layer.class_name)


def layout_of(x: Value, rank: int, data_format: DataFormat) -> ops.Layout:
    if x.rank != rank + 2:
        raise ShapeError(f"a {rank}-D layer takes an input of rank {rank + 2}, not {list(x.axes)}")
    return (ops.Layout.channels_last if data_format == "channels_last" else ops.Layout.channels_first)(x.rank)


def per_axis(numbers: Ints, rank: int) -> Ints:
    if len(numbers) not in (1, rank):
        raise ShapeError(f"a {rank}-D layer cannot have the sizes {list(numbers)}")
    return numbers * (rank // len(numbers))


def window_of(
    layer: Layer, size: Ints, strides: Ints, padding: Padding, dilation: Ints = (1,), pools: bool = False
) -> ops.Window:
    plain = ops.window(*(per_axis(each, rank_of(layer)) for each in (size, strides, dilation)))
    backend = layer.release.backend
    if padding == "same" and backend == "cntk" and (max(plain.stride) > 1 or any(n % 2 == 0 for n in plain.extent)):
        raise Unsupported("CNTK's 'same' padding is supported only for odd windows without a stride")
    pads = [_pads(padding, extent, backend == "theano", pools) for extent in plain.extent]
    return ops.window(plain.size, plain.stride, plain.dilation, pads)


def _pads(padding: Padding, extent: int, is_theano: bool, pools: bool) -> ops.Padding:
    if padding != "same":
        return {"valid": (0, 0), "causal": (extent - 1, 0), "full": (extent - 1, extent - 1)}[padding]
    if not is_theano:
        return ops.Same()
    # Keras has Theano pad both ends by this much, and crops the result's far end.
    before = max(extent - 1 - extent % 2, 0) if pools else extent // 2
    return before, extent - 1 - before
