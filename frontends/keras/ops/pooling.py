"""Pooling: in windows, over whole axes, and to a stated size."""

from __future__ import annotations

from typing import Literal

from frontends.keras.config.layers import Layer
from frontends.keras.ops.registry import translator
from frontends.keras.ops.windows import DataFormat, layout_of, named, per_axis, rank_of, window_of
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import Ints, is_float, limits
from ngcore.support.limits import require_parts


@translator(*named("MaxPooling{}", "AveragePooling{}"))
def pool(
    x: Value,
    *,
    pool_size: Ints,
    strides: Ints = (),
    padding: Literal["valid", "same"] = "valid",
    data_format: DataFormat = "channels_last",
    layer: Layer,
) -> Value:
    window = window_of(layer, pool_size, strides or pool_size, padding, pools=True)
    axes = layout_of(x, window.rank, data_format).spatial
    if layer.class_name.startswith("Average"):
        return ops.average_pool(x, window, axes, counted="input")
    return ops.max_pool(x, window, axes, floor=float(limits(x.dtype).min) if is_float(x.dtype) else None)


@translator(*named("GlobalMaxPooling{}"), *named("GlobalAveragePooling{}", ranks=["2D", "3D"]))
def global_pool(x: Value, *, data_format: DataFormat = "channels_last", keepdims: bool = False, layer: Layer) -> Value:
    axes = layout_of(x, rank_of(layer), data_format).spatial
    return (ops.max if "Max" in layer.class_name else ops.mean)(x, axes, keepdims)


@translator("GlobalAveragePooling1D")
def average_over_steps(
    x: Value, *, mask: Value | None = None, data_format: DataFormat = "channels_last", keepdims: bool = False
) -> Value:
    layout = layout_of(x, 1, data_format)
    if mask is None:
        return ops.mean(x, layout.spatial, keepdims)
    kept = ops.expand_dims(ops.cast(mask, bool), layout.channel)
    count = ops.sum(ops.cast(kept, x.dtype), layout.spatial, keepdims)
    return ops.sum(ops.where(kept, x, 0), layout.spatial, keepdims) / count


@translator(*named("AdaptiveMaxPooling{}", "AdaptiveAveragePooling{}"), since=300)
def adaptive_pool(x: Value, *, output_size: Ints, data_format: DataFormat = "channels_last", layer: Layer) -> Value:
    """Cell i of n covers the input from i / n of its length, rounded down, to (i + 1) / n, rounded up."""
    reduce, rank = ops.max if "Max" in layer.class_name else ops.mean, rank_of(layer)
    for axis, count in zip(layout_of(x, rank, data_format).spatial, per_axis(output_size, rank), strict=True):
        require_parts(count)
        length = ops.known_length(x, axis)
        # Keras has windows of two sizes only, so a shorter one grows to the smaller of those.
        smallest = -(-length // count)
        starts = [i * length // count for i in range(count)]
        stops = [max(-(-(i + 1) * length // count), start + smallest) for i, start in enumerate(starts)]
        cells = [reduce(ops.slice_axis(x, axis, *span), axis, True) for span in zip(starts, stops, strict=True)]
        x = ops.concatenate(cells, axis)
    return x
