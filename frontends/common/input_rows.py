"""What the text formats share: how rows of values fill an input."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from frontends.common.specs import TensorSpec
from ngcore.ir.axes import Role
from ngcore.support.dtypes import BOOL, FLOAT32, STRING, Array, DType, Ints, is_integer
from ngcore.support.errors import Error

if TYPE_CHECKING:
    from ngcore.ops.decoding.records import Codec, Field

ValueKind: TypeAlias = Literal["text", "float", "integer", "boolean"]

_SHAPE_HINT = "--shape (input_shapes=) fixes its dynamic dimensions."


class RecordType(NamedTuple):
    """The records that a model parses."""

    codec: Codec
    fields: tuple[Field, ...]


def kind_of(dtype: DType) -> ValueKind:
    return "text" if dtype == STRING else "boolean" if dtype == BOOL else "integer" if is_integer(dtype) else "float"


@dataclass(frozen=True)
class Target:
    """An input, as far as a reader of text needs to know it."""

    spec: TensorSpec
    # Whether it takes sequences that the model steps along, and whether its file marks it as sparse.
    sequential: bool = False
    sparse: bool = False
    # Whether the rows are a job's items, which may be more than the input takes at a time.
    any_rows: bool = False
    records: RecordType | None = None

    @property
    def kind(self) -> ValueKind:
        return kind_of(self.spec.dtype or FLOAT32)

    @property
    def has_steps(self) -> bool:
        return any(axis.role is Role.SEQUENCE for axis in (self.spec.axes or ())[1:2])

    @property
    def sample_shape(self) -> tuple[int | None, ...] | None:
        """The shape of one sample, or of one step of a sequence."""
        shape = self.spec.shape
        if shape is None or not (self.has_steps or shape[:1] in ((None,), (1,))):
            return shape
        return shape[1 + self.has_steps :]

    @property
    def width(self) -> int | None:
        shape = self.sample_shape
        return None if shape is None or None in shape else math.prod(length or 0 for length in shape)


def shaped(table: Array, target: Target) -> Array:
    return table.reshape(shape_for(len(table), table.shape[1], target))


def shape_for(rows: int, columns: int, target: Target) -> Ints:
    """A table's rows fill the input's leading axes, and its columns the others, in row-major order."""
    if (shape := target.spec.shape) is None:
        return rows, columns
    if target.has_steps and shape[:2] == (None, None):
        # One sequence, or else a plain batch.
        shape = (1, *shape[1:]) if target.sequential else (None, *shape[2:])
    for split in range(1, len(shape)):
        leading, trailing = _filled(shape[:split], rows), _filled(shape[split:], columns)
        if leading and trailing:
            if rows > 1 and shape[:2] == (None, None) and len(shape) > 2 and trailing[0] == 1:
                raise Error(f"its {rows} rows could be samples or steps of the input, {target.spec}", _SHAPE_HINT)
            return leading + trailing
    # A single row or column is also a vector, or one whole sample.
    flat = _filled(shape, rows * columns) if 1 in (rows, columns) else None
    if flat is not None and (len(flat) < 2 or flat[0] == 1):
        return flat
    if target.any_rows and shape and (sample := _filled(shape[1:], columns)) is not None:
        return rows, *sample
    if target.any_rows and not shape and columns == 1:
        return (rows,)
    raise Error(
        f"it has {counted(rows, 'row')} of {counted(columns, 'value')}, and the input is {target.spec}",
        _SHAPE_HINT if target.width is None else "Each row is one sample.",
    )


def _filled(shape: tuple[int | None, ...], count: int) -> tuple[int, ...] | None:
    """`shape` with `count` cells, if at most one free length makes it so."""
    fixed = math.prod(length for length in shape if length is not None)
    if shape.count(None) == 1 and fixed and count % fixed == 0:
        return tuple(count // fixed if length is None else length for length in shape)
    return tuple(length or 0 for length in shape) if None not in shape and fixed == count else None


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
