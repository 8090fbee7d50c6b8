"""What a caller of a job needs before one starts."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

from ngcore.support.dtypes import Array
from ngcore.support.errors import Error
from ngcore.support.files import PathLike
from ngimport.feeds.options import FileOptions
from ngimport.feeds.tabular.options import Columns

# What `read_feeds` takes, and arrays or lists of items in place of files.
Inputs: TypeAlias = PathLike | Array | Sequence[Any] | Mapping[str, Any]

DEFAULT_BATCH_SIZE = 32
_TABLES = (".csv", ".tsv", ".parquet", ".ndjson", ".jsonl")


class BatchOptions(FileOptions, total=False):
    # How many items run at once.
    batch_size: int | None
    # Inputs that are the same for every item, as values or files, where their shapes do not show that.
    constants: Mapping[str, Any] | None
    # Whether a folder's subfolders are read too.
    recursive: bool
    # Keep only this many of each item's highest scores, and name them by these labels or by a file of them.
    top: int | None
    labels: PathLike | Sequence[str] | None
    # Discard the progress that an interrupted job left for this output.
    restart: bool
    # Show a bar, the notes and each failure on standard error.
    progress: bool
    # "local", or the address of a Ray cluster, and how many workers to run there.
    ray: str | None
    workers: int | None
    # The columns of a table that go to the output as they are.
    keep: Columns | None


def extension_of(output: PathLike) -> str:
    """Which is what chooses an output's format. A name without one gets an archive."""
    if (extension := Path(output).suffix.lower() or ".npz") not in (".npz", ".npy", *_TABLES):
        raise Error(
            f"cannot write {os.fspath(output)!r}: the format follows the extension, and this one is not known",
            f"Outputs go in a .npz, .npy, {', '.join(_TABLES[:-1])} or {_TABLES[-1]} file.",
        )
    return extension


def require_known_extension(output: PathLike | None) -> None:
    """Before any input is read. A file that exists is checked later, as it may be a part of the model."""
    if output is not None and not os.path.exists(output):
        extension_of(output)


def is_table(output: PathLike | None) -> bool:
    return output is not None and Path(output).suffix.lower() in _TABLES


def is_npy(output: PathLike | None) -> bool:
    return output is not None and Path(output).suffix.lower() == ".npy"


def check_options(options: BatchOptions) -> None:
    if unknown := options.keys() - BatchOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    for name in ("batch_size", "top", "workers"):
        if (count := options.get(name)) is not None and not (isinstance(count, Integral) and int(count) > 0):
            raise Error(f"{name} must be a positive integer, not {count!r}")
    if (ray := options.get("ray")) is not None and not (isinstance(ray, str) and ray):
        raise Error(f'ray must be "local" or the address of a cluster, not {ray!r}')
    if options.get("workers") and not ray:
        raise Error("--workers (workers=) is for a job on Ray", 'Add --ray local (ray="local").')
