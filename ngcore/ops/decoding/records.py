"""Records with named or numbered fields. A frontend supplies the codec that knows how they are spelled."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np

from ngcore.ir.axes import TensorType, unnamed
from ngcore.ir.containers import Several, TupleType, box
from ngcore.ir.graph import Primitive, Value, constant
from ngcore.ir.lengths import Symbol
from ngcore.ops.decoding import NO_DERIVATIVE
from ngcore.ops.tuples import unpack
from ngcore.support.dtypes import INT64, STRING, Array, DType, Ints, short_name
from ngcore.support.errors import Error, ShapeError, located
from ngcore.support.limits import require_tensor
from ngcore.support.strings import zero_of

# A field's values in one record: a list of them, or a list for each of its "listed" steps. None where it is absent.
Entry: TypeAlias = list[Any] | None


@dataclass(frozen=True, repr=False)
class Field:
    key: str
    dtype: DType
    # Of its values in one record, or in one step. None for any number of them.
    shape: Ints | None
    # Whether it is a sequence, whose steps are "packed" in one list of values or "listed" one by one.
    steps: Literal["none", "packed", "listed"] = "none"
    required: bool = False

    @property
    def size(self) -> int | None:
        return None if self.shape is None else math.prod(self.shape)

    @property
    def type_name(self) -> str:
        lengths = ["steps"] * (self.steps != "none") + (["any"] if self.shape is None else list(map(str, self.shape)))
        return f"{short_name(self.dtype)}[{', '.join(lengths)}]"

    def __repr__(self) -> str:
        return f"{self.key}: {self.type_name}"


class Codec(Protocol):
    """It is hashable, as every attribute is."""

    @property
    def title(self) -> str: ...

    @property
    def width(self) -> int | None:
        """None where fields go by name. Else the fewest that a record has, and a key is a position from 1."""

    def read(self, record: bytes, fields: Sequence[Field]) -> list[Entry]: ...

    def write(self, entries: Sequence[Entry], fields: Sequence[Field]) -> bytes: ...


class Parsed(NamedTuple):
    """One field of all the records."""

    # [record, shape...], or [record, step, shape...] filled out to the longest. Without a shape, all in one vector.
    values: Value
    # How many values each record has, or each step of all the records if steps are listed; and how many steps.
    counts: Value
    steps: Value


def _types(records: Value, field: Field) -> list[TensorType]:
    each = TensorType(INT64, records.axes)
    if field.shape is None:
        axes = unnamed([Symbol()])
    else:
        axes = (*records.axes, *unnamed([*[Symbol()] * (field.steps != "none"), *field.shape]))
    counts = TensorType(INT64, unnamed([Symbol()])) if field.steps == "listed" else each
    return [TensorType(field.dtype, axes), counts, each]


def _parse_type(records: Value, *fills: Value, codec: Codec, fields: tuple[Field, ...]) -> TensorType:
    if records.dtype != STRING or records.rank != 1:
        raise ShapeError(f"expected a vector of {codec.title} records, not {records.type}")
    for field, fill in zip(fields, fills, strict=True):
        if fill.dtype != field.dtype or min(field.shape or (0,)) < 0:
            raise ShapeError(f"field {field} cannot have a default of type {fill.type}")
    return TupleType(tuple(chain.from_iterable(_types(records, field) for field in fields)))


def _require(is_wrong: Array, counts: Array, owners: Array, expected: str) -> None:
    for row in np.flatnonzero(is_wrong)[:1]:
        raise Error(f"record {owners[row]} has {counts[row]} values for it, and {expected} expected")


def _column(entries: Sequence[Entry], field: Field, fill: Array) -> list[Array]:
    is_absent = np.array([entry is None for entry in entries], bool)
    if field.required and is_absent.any():
        raise Error(f"it is required, and record {is_absent.argmax()} lacks it")
    rows = [entry or [] for entry in entries]
    steps, owners = np.fromiter(map(len, rows), INT64, len(rows)), np.arange(len(rows))
    counts = steps
    if field.steps == "listed":
        rows, owners = list(chain.from_iterable(rows)), owners.repeat(steps)
        counts = np.fromiter(map(len, rows), INT64, len(rows))
    values = np.fromiter(chain.from_iterable(rows), field.dtype, counts.sum())
    if field.shape is None:
        return [values, counts, steps]
    size = math.prod(field.shape)
    if field.steps == "packed":
        _require((counts % size if size else counts) != 0, counts, owners, f"a multiple of {size} is")
        steps = counts // max(size, 1)
    else:
        _require((counts != size) & ~is_absent[owners], counts, owners, f"{size} {'is' if size == 1 else 'are'}")
    if field.steps == "none":
        steps = (~is_absent).astype(INT64)
    longest = 1 if field.steps == "none" else int(steps.max(initial=0))
    require_tensor(shape := (len(entries), longest, *field.shape), field.dtype.itemsize)
    dense = np.full(shape, fill)
    dense[np.arange(longest) < steps[:, None]] = values.reshape(steps.sum(), *field.shape)
    return [dense[:, 0] if field.steps == "none" else dense, counts, steps]


def _parse(records: Array, *fills: Array, codec: Codec, fields: tuple[Field, ...]) -> Array:
    rows = []
    for number, record in enumerate(records.tolist()):
        try:
            rows.append(codec.read(record, fields))
        except Error as error:
            error.within(f"record {number}")
            raise
    items = []
    for place, (field, fill) in enumerate(zip(fields, fills, strict=True)):
        with located(f"field {field.key!r}"):
            items += _column([row[place] for row in rows], field, fill)
    return box(Several(tuple(items)))


PARSE_RECORDS = Primitive("parse_records", _parse_type, _parse, derivative=NO_DERIVATIVE)


def parse_records(records: Value, codec: Codec, fields: Sequence[Field], fills: Sequence[Value | None]) -> list[Parsed]:
    """A field's fill stands for it where it is absent, or pads its steps. None is zero.

    It is one node, so that a record with a fault in any field is refused, whichever fields are used.
    """
    given = [constant(zero_of(x.dtype)) if fill is None else fill for x, fill in zip(fields, fills, strict=True)]
    items = unpack(PARSE_RECORDS(records, *given, codec=codec, fields=tuple(fields)))
    return [Parsed(*items[start : start + len(Parsed._fields)]) for start in range(0, len(items), len(Parsed._fields))]
