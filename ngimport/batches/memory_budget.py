"""Whether inputs call for a job though none was asked for, as far as that shows without the model."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from ngcore.support.errors import Error
from ngcore.support.files import is_array_file
from ngimport.batches.folders import list_folder
from ngimport.feeds.data_sets import data_sets
from ngimport.feeds.file_headers import is_text, read_head
from ngimport.feeds.reading import parse_files
from ngimport.feeds.record_files import record_format_of
from ngimport.feeds.tabular.options import PARQUET_MAGIC

_LARGEST_ARRAY_FILE = 1 << 30
_LARGEST_TABLE_FILE = 16 << 20


def has_folder_of_items(inputs: Iterable[str], most_images: int) -> bool:
    """One run can take a folder of so many images, or of ONNX's test data."""

    def is_one(path: Path) -> bool:
        items, _ = list_folder(path)
        return len(items) > most_images if items.are_media else not data_sets(path)

    return _any_path(inputs, lambda path: path.is_dir() and is_one(path))


def has_large_array(inputs: Iterable[str]) -> bool:
    """A table is one too."""

    def is_large(path: Path) -> bool:
        head, size = read_head(path), path.stat().st_size
        if is_array_file(head):
            return size > _LARGEST_ARRAY_FILE
        is_table = head.startswith(PARQUET_MAGIC) or (bool(head) and is_text(path, head) and path.suffix != ".ctf")
        return bool(is_table or record_format_of(path, head)) and size > _LARGEST_TABLE_FILE

    return _any_path(inputs, is_large)


def _any_path(inputs: Iterable[str], test: Callable[[Path], bool]) -> bool:
    for _, text in parse_files(inputs):
        # Reading it will say what is wrong.
        with suppress(Error, OSError, ValueError):
            if text and test(Path(text)):
                return True
    return False
