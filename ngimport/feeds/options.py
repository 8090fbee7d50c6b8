"""What a user can say about the files of inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypedDict

from ngcore.support.files import PathLike
from ngimport.feeds.images import ImageOptions
from ngimport.feeds.tabular.options import Columns, TableOptions


class FileOptions(TypedDict, total=False):
    # An image's values are (pixel - mean) × scale, for pixels of 0 to 255, with one number or one for each channel.
    # The mean may also be Caffe's .binaryproto file, which makes "bgr" the default order.
    mean: float | Sequence[float] | PathLike | None
    scale: float | Sequence[float] | None
    # "rgb" or "bgr".
    channel_order: str | None
    # "crop", "stretch" or "pad".
    fit: str | None
    # Such as "NCHW", for a model whose graph does not show it.
    layout: str | None
    # The columns of a table that feed the only input, or each input.
    columns: Columns | Mapping[str, Columns] | None
    # For what cannot be detected from a table's file.
    header: bool | None
    delimiter: str | None
    decimal: str | None
    quotes: bool | None
    totals: bool | None
    skip_blank_lines: bool | None
    encoding: str | None


@dataclass(frozen=True)
class ReadOptions:
    images: ImageOptions = field(default_factory=ImageOptions)
    tables: TableOptions = field(default_factory=TableOptions)
    # Whether the first of too many files or rows will do, as they do for a check of the model.
    may_sample: bool = False

    @staticmethod
    def among(given: Mapping[str, Any]) -> ReadOptions:
        def chosen(kind: Any) -> Any:
            return kind(**{each.name: given.get(each.name) for each in fields(kind)})

        return ReadOptions(chosen(ImageOptions), chosen(TableOptions))
