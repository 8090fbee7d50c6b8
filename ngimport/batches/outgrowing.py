"""Whether inputs call for a job though none was asked for, as far as that shows without the model."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ngcore.errors import Error
from ngcore.files import is_array_file
from ngimport.batches.folders import list_folder
from ngimport.batches.options import DEFAULT_BATCH_SIZE
from ngimport.inputs.onnx_data import data_sets
from ngimport.inputs.reading import parse_files, read_head

_LARGEST_ARRAY_FILE = 1 << 30


def outgrow_one_run(inputs: Iterable[str], most_images: int = DEFAULT_BATCH_SIZE) -> bool:
    return any(_outgrows(Path(text), most_images) for _, text in parse_files(inputs) if text)


def _outgrows(path: Path, most_images: int) -> bool:
    # Reading it will say what is wrong.
    with suppress(Error, OSError, ValueError):
        if path.is_dir():
            items, _ = list_folder(path)
            return len(items) > most_images if items.are_images else not data_sets(path)
        return path.stat().st_size > _LARGEST_ARRAY_FILE and is_array_file(read_head(path))
    return False
