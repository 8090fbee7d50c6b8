"""Convolutions with a kernel of its own at each place. Keras 3 has none."""

from __future__ import annotations

from typing import Literal

import numpy as np

from frontends.keras.config.layers import Layer
from frontends.keras.ops.core import BIAS
from frontends.keras.ops.functions import Activation, linear
from frontends.keras.ops.registry import require_shapes, translator
from frontends.keras.ops.windows import DataFormat, layout_of, named, window_of
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import Array, Ints
from ngcore.support.errors import ShapeError
from ngcore.support.limits import require_tensor


def _by_patches(x: Value, kernel: Value, window: ops.Window, layout: ops.Layout, filters: int) -> Value:
    """The kernel is [places, a patch's elements in the order of the data, filters]."""
    patches = ops.patches(ops.transpose(x, layout.order), window, range(1, window.rank + 1))
    if layout.channel != 1:
        patches = ops.moveaxis(patches, window.rank + 1, -1)
    places = ops.lengths(patches)[1 : window.rank + 1]
    rows = ops.merge_axes(ops.merge_axes(patches, window.rank + 1, patches.rank), 1, window.rank + 1)
    require_shapes({"kernel": kernel}, kernel=[*ops.lengths(rows)[1:], filters])
    y = ops.split_axis(ops.einsum("npe,pef->npf", rows, kernel), 1, places)
    return ops.transpose(y, ops.inverse(layout.order))


def _connections(shape: Ints, window: ops.Window, layout: ops.Layout, padding: str, filters: int) -> Array:
    """[an item's input axes..., its output axes...]: whether the two cells are connected."""
    counts = [window.count_on(i, shape[axis]) for i, axis in enumerate(layout.spatial)]
    sizes = {layout.channel: filters, **dict(zip(layout.spatial, counts, strict=True))}
    whole = [*shape[1:], *(sizes[axis] for axis in sorted(sizes))]
    require_tensor(whole, 8)
    connected = np.ones(whole, bool)
    for axis, size, stride, count in zip(layout.spatial, window.size, window.stride, counts, strict=True):
        offsets = np.arange(shape[axis])[:, None] - (np.arange(count) * stride - size // 2 * (padding == "same"))
        others = [each for each in range(len(whole)) if each not in (axis - 1, axis + len(shape) - 2)]
        connected &= np.expand_dims((offsets >= 0) & (offsets < size), others)
    return connected


def _by_matrix(x: Value, kernel: Value, connected: Array, is_sparse: bool) -> Value:
    """The kernel is a whole matrix, or its connected entries in the order of outputs and then inputs."""
    outputs = connected.shape[x.rank - 1 :]
    pairs = connected.reshape(-1, int(np.prod(outputs)))
    require_shapes({"kernel": kernel}, kernel=[int(pairs.sum())] if is_sparse else connected.shape)
    if is_sparse:
        kernel = ops.take(kernel, ops.constant(np.maximum(pairs.T.cumsum() - 1, 0).reshape(pairs.T.shape).T))
    matrix = ops.where(ops.constant(pairs), ops.reshape(kernel, pairs.shape), 0)
    return ops.split_axis(ops.matmul(ops.as_matrix(x, 1), matrix), 1, outputs)


@translator(*named("LocallyConnected{}", ranks=["1D", "2D"]), weights=["kernel", BIAS])
def locally_connected(
    x: Value,
    *,
    kernel: Value,
    bias: Value | None = None,
    filters: int,
    kernel_size: Ints,
    strides: Ints = (1,),
    padding: Literal["valid", "same"] = "valid",
    data_format: DataFormat = "channels_last",
    implementation: Literal[1, 2, 3] = 1,
    activation: Activation = linear,
    layer: Layer,
) -> Value:
    window = window_of(layer, kernel_size, strides, padding)
    layout = layout_of(x, window.rank, data_format)
    if implementation != 1:
        shape = (1, *(ops.known_length(x, axis) for axis in range(1, x.rank)))
        y = _by_matrix(x, kernel, _connections(shape, window, layout, padding, filters), implementation == 3)
    elif padding == "valid":
        y = _by_patches(x, kernel, window, layout, filters)
    else:
        raise ShapeError("its first implementation has no 'same' padding")
    # The bias has its channels last, and Keras reshapes it where it would have to be transposed.
    return activation(y if bias is None else y + ops.reshape(bias, ops.lengths(y)[1:]))
