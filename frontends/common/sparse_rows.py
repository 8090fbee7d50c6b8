"""Feeds whose last axis is mostly zeros, such as words of a large vocabulary.

They are held as *entries*: a NumPy array of (index, value) records, with the shape of the dense tensor but for the last
axis, which lists a row's nonzeros and is filled out with (0, 0). So they are sliced, joined and saved like any array.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ngcore.ir.arrays import to_array
from ngcore.support.dtypes import FLOAT32, INT64, Array, DType
from ngcore.support.errors import ShapeError
from ngcore.support.limits import require_tensor


def is_entries(given: Any) -> bool:
    return isinstance(given, np.ndarray) and given.dtype.names == ("index", "value") and given.ndim > 0


def is_matrix(given: Any) -> bool:
    """One of SciPy's sparse matrices, told without importing SciPy."""
    return hasattr(given, "tocsr")


def densified(given: Any) -> Any:
    """Any library's sparse matrix as an array, and anything else as it is."""
    return given.toarray() if hasattr(given, "toarray") else given


def entries(indices: Array, values: Any, dtype: DTypeLike) -> Array:
    joined = np.empty(indices.shape, [("index", INT64), ("value", dtype)])
    joined["index"], joined["value"] = indices, values
    return joined


def from_rows(counts: Array, indices: Array, values: Array) -> Array:
    """From the nonzeros of all rows, end to end, and how many each row has."""
    widest = max(counts.max(initial=0), 1)
    require_tensor((len(counts), widest), INT64.itemsize + values.itemsize, "a sparse table")
    table = entries(np.zeros((len(counts), widest), INT64), 0, values.dtype)
    table[np.arange(widest) < counts[:, None]] = entries(indices, values, values.dtype)
    return table


def as_entries(given: Any, width: int, dtype: DType | None) -> Array:
    """From entries, a SciPy matrix, or the id of each row's single 1."""
    dtype = dtype or FLOAT32
    if is_matrix(given):
        if given.ndim != 2 or given.shape[1] != width:
            raise ShapeError(f"it is a sparse matrix of shape {list(given.shape)}, and rows of {width} are expected")
        matrix = given.tocsr()
        return from_rows(
            np.diff(matrix.indptr), matrix.indices[: matrix.nnz], to_array(matrix.data[: matrix.nnz], dtype)
        )
    indices, values = (given["index"], given["value"]) if is_entries(given) else (np.asarray(given)[..., None], 1)
    indices = to_array(indices, INT64)
    if (strays := indices[(indices < 0) | (indices >= width)]).size:
        raise ShapeError(f"it holds the id {strays[0]}, and the ids of this input are 0 to {width - 1}")
    return entries(indices, to_array(values, dtype), dtype)


def are_ids(given: Any, width: int, may_be_dense: bool) -> bool:
    """Integers are ids, unless they `may_be_dense` rows and are as wide as those."""
    return (
        isinstance(given, np.ndarray)
        and given.dtype.kind in "iu"
        and not (may_be_dense and given.shape[-1:] == (width,))
    )


def widened(table: Array, width: int) -> Array:
    """The same entries, in rows with room for so many."""
    return np.concatenate([table, np.zeros((*table.shape[:-1], width - table.shape[-1]), table.dtype)], -1)


def to_dense(table: Array, width: int) -> Array:
    table = as_entries(table, width, table["value"].dtype)
    require_tensor((*table.shape[:-1], width), table["value"].itemsize, "a sparse input as a dense one")
    dense = np.zeros((*table.shape[:-1], width), table["value"].dtype)
    np.add.at(dense, (*np.indices(table.shape, sparse=True)[:-1], table["index"]), table["value"])
    return dense


def to_ids(rows: Array) -> Array:
    """For entries or dense rows. A row of zeros, as in padding, gives 0."""
    values = rows["value"] if is_entries(rows) else rows
    if ((values != 0) & (values != 1)).any() or (np.count_nonzero(values, -1) > 1).any():
        raise ShapeError("its rows are not one-hot, so they cannot be given as ids")
    places: Array = values.argmax(-1)
    return np.take_along_axis(rows["index"], places[..., None], -1)[..., 0] if is_entries(rows) else places
