"""Sparse weights: a tree with a level for each axis and each block's axis, which is either dense or compressed."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from frontends.tflite.flatbuffer import FlatBuffer, damaged
from frontends.tflite.schema import INDEX_VECTORS
from ngcore.support.dtypes import INT64, Array, Ints


def _indices(file: FlatBuffer, kind: int, position: int | None) -> Array:
    if kind not in INDEX_VECTORS or position is None:
        raise damaged("a sparse tensor lacks its indices")
    return np.asarray(file.table(position, INDEX_VECTORS[kind])["values"], INT64)


def _level_axes(shape: Ints, sparsity: Any) -> list[tuple[int, int]]:
    """For each level: its length, and how far one step along it moves in the dense tensor."""
    order, blocked, rank = sparsity.traversal_order.tolist(), sparsity.block_map.tolist(), len(shape)
    count = rank + len(blocked)
    is_sound = sorted(order) == list(range(count)) and len(sparsity.levels) == count
    if not is_sound or len(set(blocked) & set(range(rank))) != len(blocked):
        raise damaged("the levels of a sparse tensor do not fit its shape")
    axes = [(length, math.prod(shape[axis + 1 :])) for axis, length in enumerate(shape)]
    for number, axis in enumerate(blocked):
        block, (length, step) = sparsity.levels[order.index(rank + number)].dense_size, axes[axis]
        if block < 1 or length % block:
            raise damaged(f"an axis of length {length} is not made of blocks of {block}")
        axes[axis] = length // block, step * block
        axes.append((block, step))
    return [axes[axis] for axis in order]


def densified(values: Array, shape: Ints, sparsity: Any, file: FlatBuffer) -> Array:
    dense, places = np.zeros(math.prod(shape), values.dtype), np.zeros(1, INT64)
    for level, (length, step) in zip(sparsity.levels, _level_axes(shape, sparsity), strict=True):
        if not level.is_sparse:
            # Each place has at least one value below it, or one segment of a compressed level.
            if len(places) * length > min(dense.size, len(file.data)):
                raise damaged("a sparse tensor has fewer values than places")
            places = (places[:, None] + np.arange(length) * step).reshape(-1)
            continue
        segments = _indices(file, level.segments_type, level.segments)
        indices, counts = _indices(file, level.indices_type, level.indices), np.diff(segments)
        fits = len(segments) == len(places) + 1 and segments[0] == 0 and segments[-1] == len(indices)
        if not fits or (counts < 0).any() or ((indices < 0) | (indices >= length)).any():
            raise damaged("the indices of a sparse tensor do not fit its shape")
        places = np.repeat(places, counts) + indices * step
    if len(values) < len(places):
        raise damaged("a sparse tensor has fewer values than places")
    dense[places] = values[: len(places)]
    return dense.reshape(shape)
