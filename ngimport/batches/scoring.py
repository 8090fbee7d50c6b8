"""Running items together, for rows that are what the model gives for each of them alone.

Nothing in a model's file promises that it keeps the items of a batch apart. So some of them, the witnesses, also run
alone. That shows which axis of each output is the batch's, and whether an item's row depends on its company.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np

from ngcore.dtypes import Array, Ints, is_float
from ngcore.errors import Error
from ngcore.files import storable
from ngimport.array_files import flattened
from ngimport.batches.items import Item, Stack
from ngimport.batches.options import NotRowwise
from ngimport.comparison.tolerances import default_tolerance
from ngimport.inputs.reading import target_of
from ngimport.runner import Runner

Row: TypeAlias = dict[str, Array]

# The witnesses of a job's first batch. Later ones have one.
_MOST_WITNESSES = 8
# Where the batch's length is fixed, a witness costs as much as a batch, so only one batch in this many has one.
_FIXED_BATCHES_PER_WITNESS = 8


class Scorer:
    def __init__(self, runner: Runner, constants: Mapping[str, Any]) -> None:
        self._runner, self._constants = runner, constants
        self._target = cache(partial(target_of, runner))

    def rows(self, items: Sequence[Item | Error], number: int, singly: bool) -> list[Row | Error]:
        """For the batch of this number. An item that the model refuses does not take the others with it."""
        rows: list[Row | Error] = list(items)
        for places, group in self._groups(items):
            together = None if singly else self._together(group, self._witnesses(group, number))
            for place, row in zip(places, together or map(self.alone, group), strict=True):
                rows[place] = row
        return rows

    def stacked(self, stack: Stack, number: int) -> Row | None:
        """What `rows` gives, stacked, at no cost for each item. None wherever it takes `rows` to tell."""
        if len(stack) == 1 or self.fixed_length(stack[0]):
            return None
        alone = {
            place: row
            for place in self._witnesses(stack, number)
            if not isinstance(row := self.alone(stack[place]), Error)
        }
        try:
            results, stacked = self._run([stack.arrays]), {}
        except Error:
            return None
        like = next(iter(alone.values()), {})
        for name, result in results.items():
            if (
                name not in like
                or isinstance(result, list)
                or (rows := _by_item(result, len(stack), like[name].shape)) is None
            ):
                return None
            stacked[name] = rows
        differs = (
            _first_difference({name: rows[place, ...] for name, rows in stacked.items()}, row)
            for place, row in alone.items()
        )
        return None if any(differs) else stacked

    def runs_together(self, items: Sequence[Item]) -> bool:
        """Whether these items, each of which runs alone, also run together and then give the same."""
        groups = (group for _, group in self._groups(items) if len(group) > 1)
        return all(self._together(group, self._witnesses(group, 0)) for group in groups)

    def stacks(self, items: Sequence[Item], rows: Sequence[Row]) -> bool:
        """Whether the items together give their `rows`, joined along a first axis that has length 1 in each."""
        results = self._run(list(items))
        if any(isinstance(result, list) or result.shape[:1] != (len(items),) for result in results.values()):
            return False
        parts = ({name: result[place : place + 1] for name, result in results.items()} for place in range(len(items)))
        return not any(map(_first_difference, parts, rows))

    def alone(self, item: Item) -> Row | Error:
        try:
            if (length := self.fixed_length(item)) in (None, 1):
                results = self._run([item])
                return {name: np.stack(x) if isinstance(x, list) else x for name, x in results.items()}
            return self._split(self._run([item] * length), length, None, length)[0]
        except NotRowwise:
            raise
        except Error as error:
            return error

    def fixed_length(self, item: Item) -> int | None:
        """How many such items the model takes at a time, unless that is free. 1 if they have no batch axis."""
        if not all(isinstance(value, np.ndarray) and value.shape[:1] == (1,) for value in item.values()):
            return 1
        lengths = ((self._target(name).spec.shape or (None,))[0] for name in item)
        return min(filter(None, lengths), default=None)

    def _groups(self, items: Sequence[Item | Error]) -> Iterator[tuple[list[int], list[Item]]]:
        """The items that can run as one batch, with their places."""
        by_form: dict[Hashable, dict[int, Item]] = defaultdict(dict)
        for place, item in enumerate(items):
            if not isinstance(item, Error):
                by_form[tuple([self._form(name, value) for name, value in item.items()])][place] = item
        for alike in by_form.values():
            places, group = list(alike), list(alike.values())
            step = self.fixed_length(group[0]) or len(group)
            for start in range(0, len(group), step):
                yield places[start : start + step], group[start : start + step]

    def _form(self, name: str, value: Any) -> Hashable:
        if not isinstance(value, np.ndarray):
            return name
        shape = (value.shape[:1], value.shape[2:]) if self._target(name).sequential else value.shape
        return name, shape, "text" if value.dtype.kind in "OU" else value.dtype

    def _witnesses(self, group: Sequence[Item], number: int) -> Sequence[int]:
        last = len(group) - 1
        if number == 0:
            return sorted({*np.linspace(0, last, _MOST_WITNESSES, dtype=int).tolist()})
        turn, rest = divmod(number, _FIXED_BATCHES_PER_WITNESS if self.fixed_length(group[0]) else 1)
        return [] if rest else [(last + 1 - turn) % len(group)]

    def _together(self, group: list[Item], witnesses: Sequence[int]) -> list[Row] | None:
        """None if the items have to run alone."""
        if len(group) == 1:
            return None
        fixed = self.fixed_length(group[0])
        length = fixed or len(group)
        alone = {place: row for place in witnesses if not isinstance(row := self.alone(group[place]), Error)}
        if len(alone) < len(witnesses):
            return None
        like = next(iter(alone.values()), None)
        try:
            # Copies of an item are valid wherever it is, which zeros need not be.
            results = self._run(group + group[-1:] * (length - len(group)))
        except Error:
            return None
        rows = self._split(results, length, like, fixed)
        for place, expected in alone.items():
            if name := _first_difference(rows[place], expected):
                # Among copies of itself, an item is rounded just as among others. If that gives the same row,
                # the cause is rounding, or the batch's length, and no other item.
                copies = None if fixed else self._split(self._run([group[place]] * length), length, expected, None)
                if copies is None or _first_difference(rows[place], copies[place]):
                    raise _not_rowwise(f"an item's {name!r} depends on the rest of its batch, or is random", fixed)
                return None
        return rows[: len(group)]

    def _run(self, items: list[Item]) -> dict[str, Any]:
        """A list among the results has an array for each item."""
        feeds = {name: _joined([item[name] for item in items]) for name in items[0]}
        results = self._runner.run({**self._constants, **feeds})
        lists_are_sequences = self._runner.source.framework == "cntk"
        return results if lists_are_sequences else flattened(results)

    def _split(self, results: dict[str, Any], length: int, like: Row | None, fixed: int | None) -> list[Row]:
        columns = {}
        for name, result in results.items():
            if isinstance(result, list):
                columns[name] = [sequence[None] for sequence in result]
                continue
            parts = _by_item(result, length, None if like is None else np.shape(like.get(name, ())))
            if parts is None:
                what = f"output {name!r} has no row for each item: for {length} of them it is {list(result.shape)}"
                raise _not_rowwise(what, fixed)
            columns[name] = [parts[place, ...] for place in range(length)]
        return [{name: parts[place] for name, parts in columns.items()} for place in range(length)]


def _joined(values: list[Any]) -> Any:
    if len(values) == 1:
        return values[0]
    # Only sequences differ within a group.
    return np.concatenate(values) if len({value.shape for value in values}) == 1 else [value[0] for value in values]


def _by_item(result: Array, length: int, alone: Ints | None) -> Array | None:
    """With the batch axis in front: that which has length 1, or is squeezed out, for an item `alone`."""
    for axis in (axis for axis, own in enumerate(result.shape) if own == length):
        before, after = result.shape[:axis], result.shape[axis + 1 :]
        if alone in (None, (*before, 1, *after), (*before, *after)):
            return np.moveaxis(result, axis, 0).reshape(length, *((*before, 1, *after) if alone is None else alone))
    return None


def _first_difference(row: Row, expected: Row) -> str | None:
    names = (name for name in row | expected if name not in row or name not in expected)
    return next(names, None) or next((name for name in row if not _agree(row[name], expected[name])), None)


def _agree(array: Array, expected: Array) -> bool:
    if array.shape != expected.shape or np.array_equal(array, expected):
        return array.shape == expected.shape
    if not (is_float(expected.dtype) or expected.dtype.kind == "c"):
        return False
    tolerance, wide = default_tolerance(expected.dtype), storable(expected)
    largest = float(np.abs(wide[np.isfinite(wide)]).max(initial=0))
    with np.errstate(all="ignore"):
        return np.allclose(storable(array), wide, tolerance.rtol, tolerance.atol * largest, equal_nan=True)


def _not_rowwise(what: str, fixed: int | None) -> NotRowwise:
    return NotRowwise(
        what,
        "Choose other outputs with --fetch (outputs=).",
        "" if fixed else "Or run each item alone, with --batch-size 1 (batch_size=).",
    )
