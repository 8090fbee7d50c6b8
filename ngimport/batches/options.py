"""What a caller of a job needs before one starts. This imports nothing heavy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

from ngcore.dtypes import Array
from ngcore.errors import Error
from ngcore.files import PathLike

# What `read_feeds` takes, and arrays or lists of items in place of files.
Inputs: TypeAlias = PathLike | Array | Sequence[Any] | Mapping[str, Any]

DEFAULT_BATCH_SIZE = 32


class BatchOptions(TypedDict, total=False):
    # How many items run at once.
    batch_size: int | None
    # Inputs that every item gets whole, as values or files, where their shapes do not show that.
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
    # For images, as in `read_feeds`.
    mean: float | Sequence[float] | None
    scale: float | Sequence[float] | None
    channel_order: str | None
    fit: str | None
    layout: str | None


class NotRowwise(Error):
    """The model's results for a batch are not a row for each item."""


def is_csv(output: PathLike | None) -> bool:
    return output is not None and Path(output).suffix.lower() == ".csv"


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
