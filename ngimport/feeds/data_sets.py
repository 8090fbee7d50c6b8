"""Folders of test data: inputs with their expected outputs, in a format that some frontend reads."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, NamedTuple

from frontends.common.frontend import DataSetFormat
from frontends.common.source import Source
from frontends.registry import FRONTENDS
from ngcore.support.files import PathLike
from ngimport.execution.runner import with_text_arrays
from ngimport.feeds.feeds import Feeds


class DataSet(NamedTuple):
    format: DataSetFormat
    folder: Path

    def read(self, source: Source, side: Literal["input", "output"]) -> Feeds:
        values, files = self.format.read(self.folder, source, side)
        return Feeds({name: with_text_arrays(value) for name, value in values.items()}, files=files)


def data_set_formats() -> list[DataSetFormat]:
    return [frontend.data_set_format for frontend in FRONTENDS.values() if frontend.data_set_format]


def data_sets(path: PathLike) -> list[DataSet]:
    """The folder itself if it is a set of test data, or else the sets inside it."""
    return [DataSet(format, folder) for format in data_set_formats() for folder in format.find(Path(path))]


def is_data_set(folder: Path) -> bool:
    return any(each.folder == folder for each in data_sets(folder))
