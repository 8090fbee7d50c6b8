"""The checkpoints from before TensorFlow 0.12: a table, or one for each device, that holds the values itself."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from frontends.common.folders import ModelFolder
from frontends.tensorflow.checkpoints.pieces import assemble, stored_region
from frontends.tensorflow.checkpoints.table import read_table
from frontends.tensorflow.schema import SCHEMA
from frontends.tensorflow.tensors import listed_values, stored_shape
from ngcore.support.dtypes import Array
from ngcore.support.mapped_files import require_unchanged


class SingleFile:
    def __init__(self, folder: ModelFolder, names: Iterable[str]) -> None:
        self._descriptions: dict[str, Any] = {}
        self._pieces: dict[bytes, memoryview] = {}
        for name in names:
            entries = read_table(folder, name)
            contents = SCHEMA.parse("SavedTensorSlices", entries.pop(b"", b"")).meta
            self._descriptions |= {tensor.name: tensor for tensor in contents.tensor}
            self._pieces |= entries
        self.keys = set(self._descriptions)

    def read(self, key: str) -> Array:
        require_unchanged(*self._pieces.values())
        description, start = self._descriptions[key], b"\0%s\0\1" % key.encode()
        stored = [
            SCHEMA.parse("SavedTensorSlices", data).data for at, data in self._pieces.items() if at.startswith(start)
        ]
        pieces = [(stored_region(piece.slice), listed_values(piece.data, description.type)) for piece in stored]
        return assemble(stored_shape(description.shape), pieces)
