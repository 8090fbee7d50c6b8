"""From what a user gives to a job's inputs: those that differ by item, which are not read yet, and the constants."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from frontends.common.input_rows import Target, counted
from frontends.common.specs import TensorSpec
from ngcore.support.caching import cached_property
from ngcore.support.errors import Error, listing, located
from ngcore.support.files import PathLike, Stamp, is_array_file
from ngimport.batches.folders import FileItems, list_folder
from ngimport.batches.options import BatchOptions, Inputs
from ngimport.batches.stored_arrays import StoredArray, open_arrays
from ngimport.execution.options import LoadOptions
from ngimport.execution.runner import Runner
from ngimport.feeds.array_files import gather_lists
from ngimport.feeds.data_sets import is_data_set
from ngimport.feeds.feeds import Feeds
from ngimport.feeds.file_headers import read_head, refuse_foreign
from ngimport.feeds.media.choosing import is_media
from ngimport.feeds.options import ReadOptions
from ngimport.feeds.reading import Given, Reader, is_archive_name, parse_files
from ngimport.feeds.recordings import names_in
from ngimport.support.fingerprints import stamp

if TYPE_CHECKING:
    from ngimport.batches.table_items import StoredTable
    from ngimport.feeds.tables import TableFeeder

# In place of an input's name, for files that name their inputs themselves.
SELF_NAMED = ""


@dataclass(frozen=True)
class Found:
    # By input: files, a stored array, a table's columns, an array or a list. All have the same length.
    varying: dict[str, Any]
    constants: dict[str, Any]
    reading: ReadOptions
    # What was read, besides the files that are items.
    files: list[str]
    notes: list[str]
    # The tables whose rows are the items.
    tables: list[StoredTable]
    # Of the files that are read as the job goes.
    stamps: dict[Path, Stamp]

    @property
    def count(self) -> int:
        return _length(next(iter(self.varying.values()))) or 0

    @property
    def names(self) -> Sequence[str] | None:
        return next((each.names for each in self.varying.values() if isinstance(each, FileItems)), None)

    def kept(self, items: range, taken: Collection[str]) -> dict[str, Any]:
        """The columns that go to the output, under titles that are not `taken`."""
        columns: dict[str, Any] = {}
        for table in self.tables:
            for title, column in table.kept(items).items():
                while title in taken or title in columns:
                    title = f"input_{title}"
                columns[title] = column
        return columns

    def paths(self) -> Iterator[PathLike]:
        yield from self.files
        for each in self.varying.values():
            if isinstance(each, FileItems):
                yield from each.paths()


def find_inputs(
    model: PathLike | Runner, loading: LoadOptions, inputs: Inputs, reading: ReadOptions, options: BatchOptions
) -> Found:
    constants = options.get("constants") or {}
    given, values = _files_and_values(inputs)
    constant_files, constant_values = _files_and_values(constants)
    if twice := values.keys() & constant_values.keys():
        raise Error(f"input {listing(sorted(twice))} is given twice")
    finder = _Finder(model, loading, reading, given + constant_files, constants, options.get("recursive", False))
    return finder.find(values | constant_values)


def _files_and_values(inputs: Inputs) -> tuple[list[Given], dict[str, Any]]:
    if isinstance(inputs, Mapping):
        files = {name: each for name, each in inputs.items() if _names_files(each)}
        return parse_files(files), {name: each for name, each in inputs.items() if name not in files}
    return (parse_files(inputs), {}) if _names_files(inputs) else ([], {SELF_NAMED: inputs})


def _names_files(given: object) -> bool:
    parts = given if isinstance(given, list | tuple) else [given]
    return all(isinstance(part, str | os.PathLike) for part in parts)


class _Finder(Reader):
    """Reads as `-i` does, except that folders, images and array files are only opened."""

    def __init__(
        self,
        model: PathLike | Runner,
        options: LoadOptions,
        reading: ReadOptions,
        given: list[Given],
        constants: Collection[str],
        recursive: bool,
    ) -> None:
        super().__init__(model, options, reading, given)
        self._constants, self._recursive = set(constants), recursive
        self._listed: dict[str, list[str]] = {}
        self._tables: list[StoredTable] = []
        self._stamps: dict[Path, Stamp] = {}

    def find(self, values: Mapping[str, Any]) -> Found:
        for name, value in values.items():
            self._add({name or self._only_input(Path("the array")): value})
            if isinstance(value, np.memmap) and value.filename and os.path.isfile(value.filename):
                self._watch(Path(value.filename))
        self._name_listed_files()
        feeds = self.read()
        for name, names in self._listed.items():
            self._add({name: FileItems(Path.cwd(), names, all(is_media(Path(each)) for each in names))})
        open_to_vary = {name: value for name, value in feeds.items() if name not in self._constants}
        varying = {name: value for name, value in open_to_vary.items() if self._varies(name, value)}
        # A job may also be of one item, or of exactly the number that the model takes at a time.
        if not varying and (lengths := {name: n for name, value in open_to_vary.items() if (n := _length(value))}):
            varying = {name: feeds[name] for name, n in lengths.items() if n == next(iter(lengths.values()))}
        _require_aligned(varying)
        constants = {name: _loaded(value) for name, value in feeds.items() if name not in varying}
        if constants:
            feeds.notes.append(f"the same for every item: {listing(constants)}")
        tables = [table for table in self._tables if any(name in varying for name in table.feeder.shapes)]
        self._require_kept(tables)
        return Found(varying, constants, self._reading, feeds.files, feeds.notes, tables, self._stamps)

    def _require_kept(self, tables: list[StoredTable]) -> None:
        for asked in self._reading.tables.kept:
            if not tables:
                raise Error("--keep (keep=) copies a table's columns, and the items are not the rows of a table")
            if all(asked in table.feeder.lacking for table in tables):
                with located(tables[0].feeder.path):
                    raise tables[0].feeder.lacking[asked]

    def _watch(self, path: Path) -> None:
        self._stamps.setdefault(path.absolute(), stamp(path))

    def _table_feeds(self, feeder: TableFeeder) -> Feeds:
        from ngimport.batches.table_items import StoredTable, TableInput

        self._watch(feeder.path)
        table = StoredTable(feeder)
        inputs = {name: TableInput(table, name) for name in feeder.shapes}
        # Several rows may make one item, or a constant.
        by_row = {name for name, each in inputs.items() if each.shape[:1] == (feeder.count,)}
        self._tables += [table] * bool(by_row)
        return feeder.described({name: each if name in by_row else each.whole() for name, each in inputs.items()})

    def _has_tables(self) -> bool:
        folders = (not each.are_media for each in self._feeds.values() if isinstance(each, FileItems))
        return super()._has_tables() or bool(self._listed) or any(folders)

    def _name_listed_files(self) -> None:
        """Several files without a name are the items of the one open input. Archives name their inputs themselves."""
        unnamed = [each.text for each in self._items if not each.name]
        if len(unnamed) > 1 and not any(map(is_archive_name, unnamed)) and len(inputs := self._open_inputs()) == 1:
            self._items = [Given(each.name or inputs[0], each.text) for each in self._items]

    @cached_property
    def _repeated(self) -> set[str]:
        return {name for name, count in Counter(each.name for each in self._items).items() if name and count > 1}

    def _target(self, name: str) -> Target:
        return replace(super()._target(name), any_rows=name not in self._constants)

    def _varies(self, name: str, value: Any) -> bool:
        """Whether it is more than the input takes at once, or has a length where the input's is free."""
        if isinstance(value, FileItems):
            return True
        spec: TensorSpec = self._target(name).spec
        if (length := _length(value)) is None or spec.kind != "tensor":
            return False
        if spec.shape is None:
            return length != 1
        return not spec.shape or length != (spec.shape[0] or 1) or getattr(value, "ndim", 0) > len(spec.shape)

    def _has_images(self) -> bool:
        listed = (is_media(Path(name)) for names in self._listed.values() for name in names)
        folders = (each.are_media for each in self._feeds.values() if isinstance(each, FileItems))
        return super()._has_images() or any(listed) or any(folders)

    def _read_item(self, name: str | None, text: str) -> None:
        if name in self._repeated - self._constants and not os.path.isdir(text):
            self._listed.setdefault(name, []).append(text)
            return
        super()._read_item(name, text)
        if name and not (os.path.exists(text) or os.path.exists(text.rpartition("#")[0])):
            self._constants.add(name)  # a literal

    def _read_folder(self, name: str | None, folder: Path) -> None:
        if name in self._constants or is_data_set(folder):
            return super()._read_folder(name, folder)
        items, notes = list_folder(folder, self._recursive)
        self._feeds.notes += notes
        if name in self._repeated:
            self._listed.setdefault(name, []).extend(str(folder / each) for each in items.names)
        elif name or items.are_media or len(self._open_inputs()) == 1:
            self._add({name or self._only_input(folder): items})
        else:
            self._add({SELF_NAMED: items})
        return None

    def _read_file(self, name: str | None, path: Path, stream: str | None) -> None:
        if stream is not None or not is_array_file(head := read_head(path)):
            return super()._read_file(name, path, stream)
        with located(path):
            refuse_foreign(head)
        self._feeds.files.append(str(path))
        self._watch(path)
        arrays = open_arrays(path)
        if isinstance(arrays, StoredArray):
            return self._add_arrays(name, path, arrays)
        # A recording is known by its header, which is text without axes.
        members = {key: array if array.ndim else np.asarray(array) for key, array in arrays.items()}
        names = names_in(self._source)
        with located(path):
            gathered = gather_lists(members, lambda key: key in names or key.partition("/")[2] in names)
        return self._add_arrays(name, path, gathered)

    def _read_media(self, name: str, paths: list[Path]) -> None:
        others_vary = any(self._varies(*feed) for feed in self._feeds.items() if feed[0] not in self._constants)
        if name in self._constants or (len(paths) == 1 and (others_vary or self._listed)):
            self._constants.add(name)
            return super()._read_media(name, paths)
        return self._add({name: FileItems(Path.cwd(), list(map(str, paths)), are_media=True)})


def _length(value: Any) -> int | None:
    return len(value) if isinstance(value, FileItems | list | tuple) else next(iter(getattr(value, "shape", ())), None)


def _loaded(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_loaded, value))
    if hasattr(value, "whole"):  # a table's columns
        return value.whole()
    return np.asarray(value) if isinstance(value, StoredArray) else value


def _require_aligned(varying: Mapping[str, Any]) -> None:
    if len(lengths := set(map(_length, varying.values()))) > 1:
        counts = (f"{repr(name) if name else 'the folder'} has {_length(each)}" for name, each in varying.items())
        raise Error(
            f"the inputs differ in their numbers of items: {', '.join(counts)}",
            "Pass an input that is the same for every item with --constant NAME=FILE (constants=).",
        )
    if not any(lengths):
        raise Error("there are no items to run", "Give a folder of inputs, or an array with a row for each item.")
    # Files that the user lists are paired as listed.
    folders = [each for each in varying.values() if isinstance(each, FileItems) and each.is_folder]
    for names in zip(*(each.names for each in folders), strict=True) if len(folders) > 1 else ():
        if len({PurePath(name).with_suffix("") for name in names}) > 1:
            raise Error(
                f"the files of the {counted(len(folders), 'folder')} do not pair up: "
                f"{listing(names)} are in only one folder",
                "An item's files have the same name in each folder, apart from the extension.",
            )
