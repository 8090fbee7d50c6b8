"""Partitioned variables, which are saved and restored as rectangular pieces of one tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ngcore.support.dtypes import Array, Ints
from ngcore.support.errors import Error
from ngcore.support.limits import require_within

Region = tuple[slice, ...]


def stored_region(proto: Any) -> Region:
    return tuple(
        slice(extent.start, extent.start + extent.length) if extent.HasField("length") else slice(None)
        for extent in proto.extent
    )


def assemble(shape: Ints, pieces: Sequence[tuple[Region, Array]]) -> Array:
    """One tensor from its pieces' elements."""
    if not pieces or sum(piece.size for _, piece in pieces) != np.prod(shape):
        raise Error(f"its pieces do not add up to shape {list(shape)}", "Is a file of the checkpoint missing?")
    # Pieces may all point to the same bytes.
    require_within("memory", "joining its pieces needs", sum(piece.nbytes for _, piece in pieces))
    whole = np.zeros(shape, pieces[0][1].dtype)
    for region, piece in pieces:
        # The ellipsis keeps even a scalar a view.
        key: Any = (*region[: len(shape)], ...)
        target = whole[key]
        if target.size != piece.size:
            raise Error(f"it is damaged: a piece of {piece.size} elements does not fit its place in {list(shape)}")
        target[...] = piece.reshape(target.shape)
    return whole


def cut(whole: Array, specification: str) -> Array:
    """The piece that a saver asks for: "11 4 4,4:-" is rows 4 to 7 of a whole that must be 11 by 4."""
    if not specification:
        return whole
    *shape, extents = specification.split(" ")
    if shape != [str(length) for length in whole.shape]:
        raise Error(f"it has shape {list(whole.shape)}, and the graph expects [{', '.join(shape)}]")
    try:
        return whole[tuple(map(_requested_range, extents.split(":")))]
    except (ValueError, IndexError):
        raise Error(f"{specification!r} does not describe a piece of it") from None


def _requested_range(extent: str) -> slice:
    if extent == "-":
        return slice(None)
    start, length = map(int, extent.split(","))
    return slice(start, start + length)
