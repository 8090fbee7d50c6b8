"""From the files that a user names to a model's feeds. A file's format is told from its content."""

from __future__ import annotations

import ast
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, cast

import numpy as np

from frontends.common.folders import contents
from frontends.common.foreign_files import explain_lfs_pointer
from frontends.common.frontend import DataSetFormat, RecordFormat, TextFormat
from frontends.common.input_rows import Target
from frontends.common.source import Source
from frontends.registry import FRONTENDS
from ngcore.ir.arrays import padded_text
from ngcore.ir.axes import unnamed
from ngcore.support.caching import cached_property
from ngcore.support.dtypes import STRING
from ngcore.support.errors import Error, listing, located
from ngcore.support.files import PathLike, is_array_file
from ngimport.execution.interface import find_input, without_labels
from ngimport.execution.options import LoadOptions, fed_outputs, make_runner, read_source
from ngimport.execution.runner import Runner, with_text_arrays
from ngimport.feeds.contents import input_contents
from ngimport.feeds.data_sets import data_set_formats, data_sets
from ngimport.feeds.feeds import Feeds, TooManyItems
from ngimport.feeds.file_headers import is_text, read_head, refuse_foreign
from ngimport.feeds.images import is_image_item
from ngimport.feeds.media.choosing import MediaInput, is_media, is_sound_item
from ngimport.feeds.options import FileOptions, ReadOptions
from ngimport.feeds.record_files import record_format_of, record_formats
from ngimport.feeds.recordings import as_recording, names_in, read_named_arrays
from ngimport.feeds.tabular.decoding import open_text
from ngimport.feeds.tabular.options import PARQUET_MAGIC
from ngimport.support.fingerprints import unchanged

# Arrow is slow to import, and only tables need it.
if TYPE_CHECKING:
    from ngimport.feeds.tables import TableFeeder

Files: TypeAlias = PathLike | Iterable[PathLike] | Mapping[str, PathLike | Iterable[PathLike]]


class FeedOptions(FileOptions, LoadOptions, total=False):
    pass


def read_feeds(model: PathLike | Runner, files: Files, options: FeedOptions) -> Feeds:
    """For a caller in Python, who gets text as NumPy's `U` arrays."""
    own = {name: value for name, value in options.items() if name in FileOptions.__optional_keys__}
    loading = cast(LoadOptions, {name: value for name, value in options.items() if name not in own})
    feeds = read_files(model, files, loading, ReadOptions.among(own))
    feeds.update({name: padded_text(x) for name, x in feeds.items() if isinstance(x, np.ndarray) and x.dtype == STRING})
    return feeds


class Given(NamedTuple):
    # The input that it is for, if the user said.
    name: str | None
    # A path, or beside a name a literal.
    text: str


def read_files(model: PathLike | Runner, files: Files, options: LoadOptions, reading: ReadOptions) -> Feeds:
    if isinstance(model, Runner) and options:
        raise TypeError(f"a loaded model takes no {min(options)!r}")
    return Reader(model, options, reading, parse_files(files)).read()


def parse_files(files: Files) -> list[Given]:
    if isinstance(files, Mapping):
        return [Given(name, text) for name, given in files.items() for text in _texts(given)]
    return [_item(text) for text in _texts(files)]


def is_archive_name(text: str) -> bool:
    return text.lower().endswith(".npz")


def _texts(files: PathLike | Iterable[PathLike]) -> list[str]:
    paths = list(files) if isinstance(files, Iterable) and not isinstance(files, str) else [files]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise Error("only paths can be read; add arrays to the result directly")
    return [os.fspath(path) for path in paths]


def _item(text: str) -> Given:
    name, equals, value = text.partition("=")
    return Given(name, value) if equals and not os.path.exists(text) else Given(None, text)


def _literal(text: str) -> Any:
    """Raises ValueError for whatever is none."""
    if text.lstrip("+-") in ("inf", "nan"):
        return float(text)
    with suppress(SyntaxError, TypeError):
        return ast.literal_eval(text.capitalize() if text.lower() in ("true", "false") else text)
    raise ValueError(text)


class Reader:
    """It opens the model only for a file that cannot be read without."""

    def __init__(
        self, model: PathLike | Runner, options: LoadOptions, reading: ReadOptions, items: list[Given]
    ) -> None:
        self._model, self._options, self._reading, self._items = model, options, reading, items
        self._feeds = Feeds(files=reading.images.files)
        # Images and sounds are read last, since all those for one input make one batch.
        self._media: dict[str, list[Path]] = {}
        self._feeders: list[TableFeeder] = []

    def read(self) -> Feeds:
        # Archives come first: they may cut the graph, and what they feed leaves fewer inputs to choose from.
        for item in sorted(self._items, key=lambda item: not is_archive_name(item.text)):
            self._read_item(*item)
        if self._reading.images and not self._has_images():
            raise Error("--mean, --scale, --channel-order, --fit and --layout apply to images, and no input is one")
        if (tables := self._reading.tables).columns and not self._has_tables():
            raise Error("--columns applies to tables, and no input is one")
        types = [target.records for feeder in self._feeders for target in feeder.targets.values() if target.records]
        fields = [field.key for type in types for field in type.fields]
        if self._feeders and (unused := tables.columns_by_input.keys() - {"", *self._feeds, *fields}):
            raise Error(f"--columns names {listing(sorted(unused))}, and no table feeds such an input")
        for name, paths in self._media.items():
            self._read_media(name, paths)
        return self._feeds

    def _has_images(self) -> bool:
        return bool(self._media)

    def _has_tables(self) -> bool:
        return bool(self._feeders)

    @cached_property
    def _source(self) -> Source:
        model = self._model
        return model.source if isinstance(model, Runner) else read_source(model, self._options)

    @cached_property
    def _runner(self) -> Runner:
        if isinstance(self._model, Runner):
            return self._model
        source, names = self._source, {**self._feeds, **{item.name: None for item in self._items if item.name}}
        with located(self._model):
            outputs = fed_outputs(source, self._options, names)
            return make_runner(source, self._options, [name for name in names if name not in outputs])

    def _target(self, name: str) -> Target:
        return target_of(self._runner, name)

    def _targets(self, name: str | None) -> dict[str, Target]:
        return {each: self._target(each) for each in ([name] if name else self._open_inputs())}

    def _open_inputs(self) -> list[str]:
        """Those that a file without a name may be for."""
        inputs = self._runner.interface.inputs
        if len(inputs) == 1:
            return list(inputs)
        taken = {find_input(self._source, name) for name in [*self._feeds, *(x.name for x in self._items)] if name}
        return [name for name, port in self._runner.needed_inputs().items() if port not in taken]

    def _only_input(self, path: Path) -> str:
        names = list(
            without_labels(self._source, {name: find_input(self._source, name) for name in self._open_inputs()})
        )
        if len(names) != 1:
            inputs = listing(self._runner.interface.inputs)
            raise Error(f"say which input {str(path)!r} is for, as in -i NAME=FILE; the inputs are {inputs}")
        return names[0]

    def _add(self, arrays: Mapping[str, Any]) -> None:
        if twice := arrays.keys() & self._feeds.keys():
            raise Error(f"input {listing(sorted(twice))} is given twice")
        self._feeds.update(arrays)

    def _read_item(self, name: str | None, text: str) -> None:
        if not text:
            raise Error(f"-i {name + '=' if name else ''} is not followed by a file or a value")
        stream = None
        if name is not None and not os.path.exists(text):
            # Whatever is no literal was meant as a file, and reading it says what is wrong.
            with suppress(ValueError):
                return self._add({name: _literal(text)})
            if os.path.isfile(text.rpartition("#")[0]):
                text, _, stream = text.rpartition("#")
        path = Path(text)
        try:
            return self._read_folder(name, path) if path.is_dir() else self._read_file(name, path, stream)
        except OSError as error:
            raise Error(f"cannot read {text!r}: {error.strerror}") from None

    def _read_folder(self, name: str | None, folder: Path) -> None:
        if len(sets := data_sets(folder)) > 1:
            raise Error(f"{folder} holds {len(sets)} sets of test data", f"Choose one, such as {sets[0].folder}.")
        if sets:
            read = sets[0].read(self._source, "input")
            self._add(_chosen(name, read, folder))
            self._feeds.files += read.files
        elif paths := _files_in(folder, is_image_item) or _files_in(folder, is_sound_item):
            self._media.setdefault(name or self._only_input(folder), []).extend(paths)
        else:
            raise Error(f"{folder}: this folder holds neither images, sounds nor {_titles(data_set_formats())}")

    def _read_file(self, name: str | None, path: Path, stream: str | None) -> None:
        with located(path):
            explain_lfs_pointer(contents(path))
            kind = _kind_of(path, read_head(path))
            if stream is not None and not isinstance(kind, TextFormat):
                raise Error(f"#{stream} names a stream, and only {_titles(_text_formats())} has those")
        if kind == "media":
            self._media.setdefault(name or self._only_input(path), []).append(path)
            return
        self._feeds.files.append(str(path))
        with unchanged(path):
            if kind == "arrays":
                arrays = read_named_arrays(path, names_in(self._source))
                self._add_arrays(name, path, arrays if name or isinstance(arrays, dict) else self._batch(path, arrays))
            elif isinstance(kind, DataSetFormat):
                name = name or self._only_input(path)
                self._add({name: with_text_arrays(kind.read_value(path, self._target(name).spec.kind))})
            elif isinstance(kind, TextFormat):
                self._read_streams(name, path, kind, stream)
            else:
                self._read_table(name, path)

    def _batch(self, path: Path, array: Any) -> Any:
        """For a model that keeps the batch size of its training."""
        name = self._only_input(path)
        room, *sample = (spec := self._target(name).spec).shape or (None,)
        if not room or room == 1 or not sample or array.shape[1:] != tuple(sample) or len(array) == room:
            return array
        error = TooManyItems(f"{path}: it has {len(array)} items, and input {name!r} is {spec}", room=room)
        return array[: self._sample_size(error, len(array), f"items of {path}")]

    def _sample_size(self, error: TooManyItems, count: int, items: str) -> int:
        if not self._reading.may_sample or error.room > count:
            raise error
        self._feeds.notes.append(f"of the {count:,} {items}, only the first {error.room} can be used in one run")
        return error.room

    def _add_arrays(self, name: str | None, path: Path, arrays: Any) -> None:
        if not isinstance(arrays, dict):
            return self._add({name or self._only_input(path): arrays})
        with located(path):
            recording = as_recording(arrays)
        return self._add(_chosen(name, recording.inputs if recording.maker and name not in arrays else arrays, path))

    def _read_streams(self, name: str | None, path: Path, format: TextFormat, stream: str | None) -> None:
        targets = self._targets(name)
        with located(path), open_text(path, self._reading.tables.encoding) as file:
            arrays, notes = format.read(path, file.read(), targets, stream)
            self._add(arrays)
        self._feeds.notes += notes

    def _read_table(self, name: str | None, path: Path) -> None:
        from ngimport.feeds.tables import TableFeeder

        self._feeders.append(TableFeeder(path, self._targets(name), self._reading.tables))
        feeds = self._table_feeds(self._feeders[-1])
        self._add(feeds)
        self._feeds.notes += feeds.notes
        self._feeds.steps += feeds.steps

    def _table_feeds(self, feeder: TableFeeder) -> Feeds:
        try:
            return feeder.read()
        except TooManyItems as error:
            return replace(feeder, most_rows=self._sample_size(error, feeder.count, f"rows of {feeder.path}")).read()

    def _read_media(self, name: str, paths: list[Path]) -> None:
        with located(f"input {name!r}"):
            reader = MediaInput(self._runner, name, self._reading.images).reader_for(paths[0])
            try:
                array, steps = reader.read(paths)
            except TooManyItems as error:
                paths = paths[: self._sample_size(error, len(paths), "files")]
                array, steps = reader.read(paths)
        self._add({name: array})
        self._feeds.files += map(str, paths)
        self._feeds.notes.append(
            f"input {name!r} {list(array.shape)} is {listing(map(str, paths), 4)}: {'; '.join(steps)}"
        )


def _files_in(folder: Path, is_item: Callable[[Path], bool]) -> list[Path]:
    """In one order on every system: Windows' paths compare without regard to case."""
    return [path for path in sorted(folder.glob("[!.]*"), key=str) if is_item(path) and not path.is_dir()]


def _text_formats() -> list[TextFormat]:
    return [frontend.text_format for frontend in FRONTENDS.values() if frontend.text_format]


def _titles(formats: Iterable[TextFormat | DataSetFormat | RecordFormat]) -> str:
    return " or ".join(format.title for format in formats)


def _kind_of(path: Path, head: bytes) -> Literal["arrays", "media", "table"] | DataSetFormat | TextFormat:
    if record_format_of(path, head):
        return "table"
    refuse_foreign(head)
    if is_array_file(head):
        return "arrays"
    if is_media(path, head):
        return "media"
    for format in data_set_formats():
        if path.suffix.lower() == format.suffix:
            return format
    if head.startswith(PARQUET_MAGIC):
        return "table"
    if not is_text(path, head):
        others = _titles([*record_formats(), *_text_formats()])
        raise Error(f"this is not a NumPy .npy or .npz file, an image, a WAV file, a table, {others}")
    # A format's marks are ASCII, in any encoding but for the zero bytes of UTF-16.
    start = head.replace(b"\0", b"").decode("ascii", "ignore")
    return next((format for format in _text_formats() if format.recognises(start)), None) or "table"


def target_of(runner: Runner, name: str) -> Target:
    port = find_input(runner.source, name)
    spec, packing, contents = runner.spec(port), runner.source.packing, input_contents(runner, name)
    if contents and spec.axes is None:
        spec = replace(spec, axes=unnamed([None] * contents.value.rank))
    records = contents.records if contents else None
    return Target(spec, packing.takes_sequences(port), port in packing.sparse, records=records)


def _chosen(name: str | None, arrays: Mapping[str, Any], path: Path) -> Mapping[str, Any]:
    """All of a file's arrays, or for one input the array of its name, or else the only one."""
    if name is None:
        return arrays
    if name not in arrays and len(arrays) != 1:
        raise Error(f"{path}: it has no array {name!r}, only {listing(arrays)}")
    return {name: arrays[name] if name in arrays else next(iter(arrays.values()))}
