"""A finished job's results as arrays: in memory, or written a piece at a time to an .npy or .npz file."""

from __future__ import annotations

import zipfile
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from ngcore.support.dtypes import INT64, STRING, Array, DType, Ints
from ngcore.support.errors import Error
from ngcore.support.files import archive_member, write_array, write_in_pieces
from ngimport.batches.find_inputs import Found
from ngimport.batches.folders import PROGRESS_SUFFIX
from ngimport.batches.journal import Column, Journal
from ngimport.execution.runner import with_text_arrays
from ngimport.feeds.array_files import FAILED_KEY, NAMES_KEY

_KEPT_AT_ONCE = 1 << 16


class _Output:
    """One output's rows. A batch axis of length 1 that every item's result has in front is left out."""

    def __init__(self, journal: Journal, name: str, column: Column) -> None:
        self._journal, self._name, self.dtype, self._skipped = journal, name, column.dtype, column.batch_axes
        self._row = column.shapes[0][self._skipped :]
        self.is_one_array = len(column.shapes) == 1 and column.items + len(journal.failures()) == journal.done

    def write(self, file: IO[bytes]) -> None:
        write_in_pieces(file, self._shape, self.dtype, self._pieces)

    def in_memory(self) -> Array | list[Array]:
        if not self.is_one_array:
            return list(self.rows())
        array, start = np.empty(self._shape, self.dtype), 0
        for piece in self._pieces():
            array[start : (start := start + len(piece))] = piece
        return array

    def rows(self) -> Iterator[Array]:
        """An item without a result has an empty one."""
        for result in self._journal.results(self._name):
            yield np.empty(0, self.dtype) if result is None else result.reshape(result.shape[self._skipped :]).copy()

    @property
    def _shape(self) -> Ints:
        return (self._journal.done, *self._row)

    def _pieces(self) -> Iterator[Array]:
        missing, next_item = np.full((1, *self._row), _placeholder(self.dtype), self.dtype), 0
        for _, start, results in self._journal.runs(self._name):
            yield from (missing for _ in range(next_item, start))
            yield results.astype(self.dtype, copy=False).reshape(len(results), *self._row)
            next_item = start + len(results)
        yield from (missing for _ in range(next_item, self._journal.done))


def _placeholder(dtype: DType) -> Any:
    """For the row of an item that failed: what is least like a result."""
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if dtype.kind == "i" else np.iinfo(dtype).max
    return np.nan if dtype.kind in "fc" else "" if dtype == STRING else dtype.type()


def _outputs(journal: Journal) -> dict[str, _Output]:
    return {name: _Output(journal, name, column) for name, column in journal.columns().items()}


def _kept(found: Found, count: int, taken: Collection[str]) -> dict[str, tuple[DType, Callable[[], Iterator[Array]]]]:
    """Each column's dtype and pieces. NumPy has no missing values, so one with gaps is text."""
    spans = [range(start, min(start + _KEPT_AT_ONCE, count)) for start in range(0, count, _KEPT_AT_ONCE)]

    def pieces(title: str, as_text: bool) -> Iterator[Array]:
        from ngimport.feeds.tabular.arrow import to_array, to_texts  # which brings Arrow

        return ((to_texts if as_text else to_array)(found.kept(span, taken)[title]) for span in spans)

    dtypes = {title: np.result_type(*{x.dtype for x in pieces(title, False)}) for title in found.kept(spans[0], taken)}
    return {title: (dtype, partial(pieces, title, dtype == STRING)) for title, dtype in dtypes.items()}


def arrays_in_memory(journal: Journal, found: Found) -> dict[str, Array | list[Array]]:
    arrays = {name: output.in_memory() for name, output in _outputs(journal).items()}
    arrays |= {
        title: np.concatenate(list(pieces())) for title, (_, pieces) in _kept(found, journal.done, arrays).items()
    }
    return {name: with_text_arrays(each) for name, each in arrays.items()}


def write_npy(path: Path, journal: Journal, progress: Path) -> None:
    outputs = list(_outputs(journal).values())
    if len(outputs) != 1 or not outputs[0].is_one_array:
        raise Error(
            "the items' results differ in shape, so they are not one array",
            f"Write OUT.npz instead. To keep the work, first rename {progress} to OUT.npz{PROGRESS_SUFFIX}.",
        )
    with path.open("wb") as file:
        outputs[0].write(file)


def write_npz(path: Path, journal: Journal, found: Found) -> None:
    """Results that differ in shape are a list, as `ngimport run` saves any: NAME[0], NAME[1], ..."""
    with zipfile.ZipFile(path, "w") as archive:

        def save(key: str, array: Array) -> None:
            with archive_member(archive, key, array.dtype) as file:
                write_array(file, array)

        for name, output in (outputs := _outputs(journal)).items():
            if output.is_one_array:
                with archive_member(archive, name, output.dtype) as file:
                    output.write(file)
            else:
                for item, row in enumerate(output.rows()):
                    save(f"{name}[{item}]", row)
        for title, (dtype, pieces) in _kept(found, journal.done, outputs).items():
            with archive_member(archive, title, dtype) as file:
                write_in_pieces(file, (journal.done,), dtype, pieces)
        if found.names is not None:
            save(NAMES_KEY, np.array(found.names[: journal.done], STRING))
        if failures := journal.failures():
            save(FAILED_KEY, np.array(list(failures), INT64))
