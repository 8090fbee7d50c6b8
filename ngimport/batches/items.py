"""Reading a job's items. An item is the feeds that would run it alone, mostly with a batch axis of length 1."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from frontends.common.input_rows import Target
from frontends.common.sparse_rows import are_ids, as_entries, is_matrix
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error, last_resort, listing
from ngimport.batches.find_inputs import SELF_NAMED, Found
from ngimport.batches.folders import FileItems
from ngimport.batches.portions import Portion, Values, as_array
from ngimport.execution.runner import Runner
from ngimport.feeds.concrete import concrete_trace
from ngimport.feeds.feeds import Feeds, notes_of, steps_of
from ngimport.feeds.media.choosing import MediaInput
from ngimport.feeds.options import ReadOptions
from ngimport.feeds.reading import read_files, target_of

Item: TypeAlias = dict[str, Any]


class Stack(Sequence[Item]):
    """Items that are the rows of the same arrays, and so can run together without being taken apart."""

    def __init__(self, arrays: dict[str, Array], faults: dict[int, Error]) -> None:
        self.arrays, self.faults = arrays, faults

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def __getitem__(self, place: Any) -> Any:
        return {name: array[place : place + 1] for name, array in self.arrays.items()}

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, range(len(self)))


class Items:
    def __init__(self, runner: Runner, found: Found) -> None:
        self._runner, self._found = runner, found
        self._target = cache(partial(target_of, self._runner))
        self._least_rank = cache(self._find_least_rank)
        self._media = cache(partial(MediaInput, runner, options=found.reading.images))

    def read(self, portion: Portion) -> list[Item | Error]:
        """Each item, or why it cannot be read."""
        parts = [self._part(name, values) for name, values in portion.values.items()]
        is_plain = len(parts) == 1 and SELF_NAMED not in portion.values
        items = parts[0] if is_plain else [self._merged(each) for each in zip(*parts, strict=True)]
        for place, fault in portion.faults.items():
            items[place] = fault
        return items

    def stack(self, portion: Portion) -> Stack | None:
        """A row that cannot be read is replaced by one that can, so that the batch keeps its length."""
        items, values, faults = portion
        arrays = {name: x for name, x in values.items() if isinstance(x, np.ndarray) and not self._has_feeds(name, x)}
        if len(arrays) < len(values) or len(faults) == len(items):
            return None
        if faults:
            places = np.arange(len(items))
            places[list(faults)] = next(place for place in range(len(items)) if place not in faults)
            arrays = {name: array[places] for name, array in arrays.items()}
        return Stack(arrays, faults)

    def _merged(self, parts: tuple[Item | Error, ...]) -> Item | Error:
        merged = Feeds()
        for part in parts:
            if isinstance(part, Error):
                return part
            if twice := part.keys() & {*merged, *self._found.constants}:
                return Error(f"input {listing(sorted(twice))} is given twice")
            merged |= part
            merged.notes += notes_of(part)
            merged.steps += steps_of(part)
        return merged

    def _part(self, name: str, values: Values) -> list[Item | Error]:
        if isinstance(values, FileItems):
            media = self._media(name) if values.are_media else None
            return [self._file(name, path, media) for path in values.paths()]
        if isinstance(values, list):
            return [self._listed(name, each) for each in values]
        whole = self._has_feeds(name, values)
        return [{name: values[i, ...] if whole else values[i : i + 1]} for i in range(len(values))]

    def _has_feeds(self, name: str, rows: Array) -> bool:
        """With an axis more than the input has, each row is a whole feed."""
        shape = self._target(name).spec.shape
        return shape is not None and rows.ndim > len(shape)

    def _listed(self, name: str, value: Any) -> Item | Error:
        try:
            return {name: self._with_batch_axis(name, value)}
        except Error as error:
            return error

    def _file(self, name: str, path: Path, media: MediaInput | None) -> Item | Error:
        try:
            # Whatever one file does, the job goes on.
            with last_resort("reading it"):
                return self._arrays(name, path) if media is None else _media_item(name, path, media)
        except Error as error:
            # The report names the item.
            error.places = [place for place in error.places if place != str(path)]
            error.message = error.message.removeprefix(f"{path}: ")
            return error

    def _arrays(self, name: str, path: Path) -> Item:
        feeds = read_files(
            self._runner, {name: path} if name else path, {}, ReadOptions(tables=self._found.reading.tables)
        )
        arrays = {each: self._with_batch_axis(each, value) for each, value in feeds.items()}
        return Feeds(arrays, feeds.notes, steps=feeds.steps)

    def _with_batch_axis(self, name: str, value: Any) -> Any:
        target = self._target(name)
        if target.spec.kind != "tensor":
            return value
        try:
            array = self._as_sparse(target, value) if target.sparse else as_array(value)
        except ValueError:
            raise Error(f"input {name!r}: it holds several sequences, or rows that differ in length") from None
        lacks_it = array.ndim + 1 == self._least_rank(name) or (target.spec.shape is None and array.shape[:1] != (1,))
        return array[None] if lacks_it else array

    @staticmethod
    def _as_sparse(target: Target, value: Any) -> Array:
        if not (width := target.width) or target.sample_shape != (width,):
            return as_array(value)
        if is_matrix(value):
            return as_entries(value, width, target.spec.dtype)
        may_be_dense = (array := as_array(value)).ndim > 1 or not target.sequential
        return as_entries(array, width, target.spec.dtype) if are_ids(array, width, may_be_dense) else array

    def _find_least_rank(self, name: str) -> int | None:
        target = self._target(name)
        if target.spec.shape is not None:
            return len(target.spec.shape) - (target.has_steps and not target.sequential)
        with suppress(Error, KeyError):
            return len(concrete_trace(self._runner, self._found.constants, 1).types[name].shape)
        return None


def _media_item(name: str, path: Path, media: MediaInput) -> Item:
    if not path.is_file():
        raise Error("it is missing, or is not a regular file")
    array, steps = media.reader_for(path).read_one(path)
    note = f"input {name!r} is {list(array.shape)} for {path.name!r}: {'; '.join(steps)}"
    return Feeds({name: array}, [note], steps=(f"input {name!r}: {step}" for step in steps))
