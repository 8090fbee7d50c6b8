"""A finished job's results as arrays: in memory, or written a piece at a time to an .npy or .npz file."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from ngcore.dtypes import INT64, Array, DType, Ints
from ngcore.errors import Error
from ngimport.array_files import FAILED_KEY, NAMES_KEY
from ngimport.batches.folders import PROGRESS_SUFFIX
from ngimport.batches.journal import Column, Journal


class _Output:
    """One output's rows. A batch axis of length 1 that every item's result has in front is left out."""

    def __init__(self, journal: Journal, name: str, column: Column) -> None:
        self._journal, self._name, self._dtype = journal, name, column.dtype
        self._skipped = int(all(shape[:1] == (1,) for shape in column.shapes))
        self._row = column.shapes[0][self._skipped :]
        self.is_one_array = len(column.shapes) == 1 and column.items + len(journal.failures()) == journal.done

    def write(self, file: IO[bytes]) -> None:
        header = {"descr": npy.dtype_to_descr(self._dtype), "fortran_order": False, "shape": self._shape}
        npy.write_array_header_1_0(file, header)
        for piece in self._pieces():
            file.write(piece.tobytes())

    def in_memory(self) -> Array | list[Array]:
        if not self.is_one_array:
            return list(self.rows())
        array, start = np.empty(self._shape, self._dtype), 0
        for piece in self._pieces():
            array[start : (start := start + len(piece))] = piece
        return array

    def rows(self) -> Iterator[Array]:
        """An item without a result has an empty one."""
        for result in self._journal.results(self._name):
            yield np.empty(0, self._dtype) if result is None else result.reshape(result.shape[self._skipped :]).copy()

    @property
    def _shape(self) -> Ints:
        return (self._journal.done, *self._row)

    def _pieces(self) -> Iterator[Array]:
        missing, next_item = np.full((1, *self._row), _placeholder(self._dtype), self._dtype), 0
        for _, start, results in self._journal.runs(self._name):
            yield from (missing for _ in range(next_item, start))
            yield results.astype(self._dtype, copy=False).reshape(len(results), *self._row)
            next_item = start + len(results)
        yield from (missing for _ in range(next_item, self._journal.done))


def _placeholder(dtype: DType) -> Any:
    """For the row of an item that failed: what is least like a result."""
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if dtype.kind == "i" else np.iinfo(dtype).max
    return np.nan if dtype.kind in "fc" else dtype.type()


def _outputs(journal: Journal) -> dict[str, _Output]:
    return {name: _Output(journal, name, column) for name, column in journal.columns().items()}


def arrays_in_memory(journal: Journal) -> dict[str, Array | list[Array]]:
    return {name: output.in_memory() for name, output in _outputs(journal).items()}


def write_npy(path: Path, journal: Journal, progress: Path) -> None:
    outputs = list(_outputs(journal).values())
    if len(outputs) != 1 or not outputs[0].is_one_array:
        raise Error(
            "the items' results differ in shape, so they are not one array",
            f"Write OUT.npz instead. To keep the work, first rename {progress} to OUT.npz{PROGRESS_SUFFIX}.",
        )
    with path.open("wb") as file:
        outputs[0].write(file)


def write_npz(path: Path, journal: Journal, names: Sequence[str] | None) -> None:
    """Results that differ in shape are a list, as `ngimport run` saves any: NAME[0], NAME[1], ..."""
    with zipfile.ZipFile(path, "w") as archive:

        def member(key: str) -> IO[bytes]:
            # Its date is fixed, so the same results are the same bytes.
            return archive.open(zipfile.ZipInfo(f"{key}.npy"), "w", force_zip64=True)

        def save(key: str, array: Array) -> None:
            with member(key) as file:
                np.save(file, array, allow_pickle=False)

        for name, output in _outputs(journal).items():
            if output.is_one_array:
                with member(name) as file:
                    output.write(file)
            else:
                for item, row in enumerate(output.rows()):
                    save(f"{name}[{item}]", row)
        if names is not None:
            save(NAMES_KEY, np.array(names, str))
        if failures := journal.failures():
            save(FAILED_KEY, np.array(list(failures), INT64))
