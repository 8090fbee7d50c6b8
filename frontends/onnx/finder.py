"""Which of a folder's ONNX files are models."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from frontends.common.folders import contents
from frontends.common.frontend import Finder, FoundModel
from frontends.onnx.recognition import is_external_data, is_tensor
from ngcore.support.errors import Error


def _models_among(files: Sequence[Path]) -> Iterator[FoundModel]:
    return (FoundModel(file) for file in files if not _is_data(file))


def _is_data(file: Path) -> bool:
    with suppress(Error):
        return is_external_data(file) or (file.suffix.lower() != ".onnx" and is_tensor(contents(file)))
    return False


FINDER = Finder(r"\.onnx$", _models_among)
