"""Layers that move, repeat, pad or crop cells."""

from __future__ import annotations

from typing import Any

import numpy as np

from frontends.keras.config.layers import Layer
from frontends.keras.ops.registry import translator
from frontends.keras.ops.windows import DataFormat, layout_of, named, per_axis, rank_of
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.image_resizing import bilinear, resize_image
from ngcore.support.dtypes import Ints
from ngcore.support.errors import ShapeError, Unsupported

_SIDES = {1: ("left_pad", "right_pad"), 2: ("top_pad", "bottom_pad", "left_pad", "right_pad")}


@translator("Flatten")
def flatten(x: Value, *, data_format: DataFormat = "channels_last") -> Value:
    return ops.as_matrix(ops.moveaxis(x, 1, -1) if data_format == "channels_first" and x.rank > 1 else x, 1)


@translator("Reshape")
def reshape(x: Value, *, target_shape: Ints = ()) -> Value:
    return ops.split_axis(ops.as_matrix(x, 1), 1, target_shape)


@translator("Permute")
def permute(x: Value, *, dims: Ints) -> Value:
    return ops.transpose(x, (0, *dims))


@translator("RepeatVector")
def repeat_vector(x: Value, *, n: int) -> Value:
    batch, features = ops.lengths(ops.with_rank(x, "its input", 2))
    return ops.broadcast_to(x[:, None], [batch, n, features])


def _ends(amounts: Any, rank: int) -> tuple[list[int], list[int]]:
    """Before and after, from one number, one for each axis, or one for each end."""
    if isinstance(amounts, dict):
        amounts = [amounts.get(side, 0) for side in _SIDES[rank]]
    if isinstance(amounts, list | tuple) and len(amounts) == rank:
        amounts = [np.broadcast_to(each, 2) for each in amounts]
    pairs = np.full((rank, 2), amounts) if np.ndim(amounts) == 0 else np.reshape(amounts, (rank, 2))
    if pairs.dtype.kind != "i" or pairs.min() < 0:
        raise ShapeError(f"it cannot pad or crop by {pairs.tolist()}")
    return pairs[:, 0].tolist(), pairs[:, 1].tolist()


@translator(*named("ZeroPadding{}"))
def zero_padding(x: Value, *, padding: Any, data_format: DataFormat = "channels_last", layer: Layer) -> Value:
    return ops.pad(x, *_ends(padding, rank_of(layer)), axes=layout_of(x, rank_of(layer), data_format).spatial)


@translator(*named("Cropping{}"))
def crop(x: Value, *, cropping: Any, data_format: DataFormat = "channels_last", layer: Layer) -> Value:
    before, after = _ends(cropping, rank_of(layer))
    axes = layout_of(x, rank_of(layer), data_format).spatial
    for axis, cropped in zip(axes, np.add(before, after).tolist(), strict=True):
        if cropped and (layer.release.major >= 3 or (layer.release.version >= (2, 7) and x.rank < 5)):
            x = ops.after(x, ops.at_least(ops.length(x, axis), cropped + 1, "an axis has {} cells, and needs {}"))
    return ops.strided_slice(x, before, [-each or ops.END for each in after], axes=axes)


@translator(*named("UpSampling{}"))
def up_sampling(
    x: Value, *, size: Ints, data_format: DataFormat = "channels_last", interpolation: str = "nearest", layer: Layer
) -> Value:
    rank = rank_of(layer)
    factors = dict(zip(layout_of(x, rank, data_format).spatial, per_axis(size, rank), strict=True))
    if min(factors.values()) < 1:
        raise ShapeError(f"it cannot enlarge by {list(size)}")
    targets = {axis: ops.length(x, axis) * factor for axis, factor in factors.items()}
    if interpolation == "nearest":
        centres = {axis: (ops.cell_numbers(targets[axis]) + 0.5) / factor for axis, factor in factors.items()}
        return ops.resize(x, centres, ops.Interpolation("nearest", grid=ops.Grid("asymmetric")))
    if layer.release.backend != "tensorflow" and (layer.release.major < 3 or interpolation != "bilinear"):
        raise Unsupported(f"the interpolation {interpolation!r:.40} is not supported on {layer.release.backend}")
    # The `keras` package calls TensorFlow 1's resizing, which lines up the cells' corners and not their centres.
    y = bilinear(x, targets) if layer.release.is_multi_backend else resize_image(x, targets, interpolation)
    return ops.cast(y, x.dtype)
