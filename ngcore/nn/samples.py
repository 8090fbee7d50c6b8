"""A training set, cut into batches along the inputs' batch axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ngcore.ir.arrays import check_shape, to_array
from ngcore.ir.axes import Axis, Role
from ngcore.ir.lengths import Symbol
from ngcore.named.tensor import Tensor
from ngcore.nn.settings import require_count
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error, ShapeError, located

_BATCH_SIZE = 32


class Samples:
    """An array for each input. One whose input lacks the batch axis goes whole into every batch."""

    def __init__(self, inputs: Sequence[Tensor], arrays: Sequence[Any], batch_size: int | None) -> None:
        if len(arrays) != len(inputs):
            raise Error(f"the trainer takes {len(inputs)} inputs, {list(inputs)}, and got {len(arrays)}")
        batch = _batch_axis(inputs)
        self._arrays: list[tuple[Array, int | None]] = []
        counts: dict[int, str] = {}
        for index, (x, given) in enumerate(zip(inputs, arrays, strict=True)):
            at = next((i for i, axis in enumerate(x.axes) if axis.name == batch.name), None)
            with located(place := f"input {x.name or index!r}"):
                array = to_array(given, x.dtype)
                check_shape(array.shape, [a.resized(Symbol()) if i == at else a for i, a in enumerate(x.axes)])
            self._arrays.append((array, at))
            if at is not None:
                counts[array.shape[at]] = place
        if len(counts) > 1:
            found = ", ".join(f"{place} has {count}" for count, place in counts.items())
            raise ShapeError(f"the inputs differ in their number of samples: {found}")
        (self.count,) = counts
        self.batch_size = _batch_size(batch, batch_size)
        # A batch axis of fixed length cannot take the shorter batch at the end.
        self.per_epoch = self.count - (self.count % self.batch_size if isinstance(batch.length, int) else 0)
        if not self.per_epoch:
            raise Error(f"{self.count} samples do not make a batch along the axis {batch}")

    def batch(self, chosen: Array) -> list[Array]:
        return [array if at is None else array.take(chosen, at) for array, at in self._arrays]


def _batch_axis(inputs: Sequence[Tensor]) -> Axis:
    found = {axis.name: axis for x in inputs for axis in x.axes if axis.role is Role.BATCH}
    if len(found) != 1:
        raise ShapeError(
            f"the inputs {list(inputs)} have {len(found) or 'no'} axes with the role BATCH, and `fit` needs one",
            'Give them one made like `axis("N", role=Role.BATCH)`, or pass your own batches to `step`.',
        )
    (axis,) = found.values()
    return axis


def _batch_size(axis: Axis, asked: int | None) -> int:
    fixed = axis.length if isinstance(axis.length, int) else None
    size = asked if asked is not None else _BATCH_SIZE if fixed is None else fixed
    require_count(1, batch_size=size)
    if fixed not in (None, size):
        raise ShapeError(f"batch_size is {size}, and the batch axis {axis} has a fixed length")
    return int(size)
