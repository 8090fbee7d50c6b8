"""Feeds and results in NumPy's files, where a list is several arrays."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from frontends.common.folders import contents
from frontends.common.foreign_files import explain_lfs_pointer
from ngcore.ir.arrays import padded_text, suits_one_width, to_array
from ngcore.support.dtypes import STRING, Array
from ngcore.support.errors import Error, listing, located
from ngcore.support.files import PathLike, drafted, load_arrays, reading_arrays, save_arrays, write_array
from ngcore.support.strings import decoded

# What a job's archive says about its rows, beside the outputs. Neither is a tensor of any model.
NAMES_KEY = "ngimport/names"
FAILED_KEY = "ngimport/failed"
# In front of the key of text that is stored as JSON, since one width would not suit it.
_UNEVEN_TEXT = "ngimport/text/"


def read_arrays(path: PathLike, is_name: Callable[[str], bool] = lambda key: False) -> Array | dict[str, Any]:
    """The array of an .npy file, or those of an .npz file by name.

    NAME[0], NAME[1], ... become one list, but for a key that `is_name` as it stands.
    """
    with located(path):
        explain_lfs_pointer(contents(Path(path)))
        arrays = load_arrays(path)
        return gather_lists(arrays, is_name) if isinstance(arrays, dict) else arrays


def gather_lists(arrays: Mapping[str, Any], is_name: Callable[[str], bool]) -> dict[str, Any]:
    arrays = dict(_unpacked(key, array) for key, array in arrays.items() if key not in (NAMES_KEY, FAILED_KEY))
    gathered: dict[str, Any] = {}
    for key, array in arrays.items():
        name = re.sub(r"\[\d+\]\Z", "", key)
        if name == key or name in arrays or f"{name}[0]" not in arrays or is_name(key):
            gathered[key] = array
        elif name not in gathered:
            keys = takewhile(arrays.__contains__, (f"{name}[{index}]" for index in count()))
            gathered[name] = [arrays[each] for each in keys]
    if lost := arrays.keys() - flattened(gathered).keys():
        raise Error(f"it has {min(lost)!r}, but not all the arrays numbered before that")
    return gathered


def _unpacked(key: str, array: Any) -> tuple[str, Any]:
    if not key.startswith(_UNEVEN_TEXT):
        return key, array
    with reading_arrays():
        texts = np.array(json.loads(np.asarray(array).tobytes()), object)
        return key.removeprefix(_UNEVEN_TEXT), padded_text(to_array(texts, STRING))


def with_text_packed(values: Mapping[str, Any]) -> dict[str, Array]:
    """For a file that only ngimport and its recorders read. One long text would otherwise set the size of all."""
    arrays = {}
    for key, array in flattened(values).items():
        if array.dtype == STRING and not suits_one_width(array):
            arrays[_UNEVEN_TEXT + key] = np.frombuffer(json.dumps(decoded(array).tolist()).encode(), np.uint8)
        else:
            arrays[key] = array
    return arrays


def flattened(values: Mapping[str, Any]) -> dict[str, Array]:
    """A list of arrays as NAME[0], NAME[1], ..., and an absent optional value as nothing."""
    arrays: dict[str, Array] = {}
    for name, value in values.items():
        if isinstance(value, list):
            arrays |= {f"{name}[{index}]": item for index, item in enumerate(value)}
        elif value is not None:
            arrays[name] = value
    return arrays


def write_arrays(path: PathLike, arrays: Mapping[str, Any], protected: Iterable[PathLike] = ()) -> None:
    save_arrays(path, flattened(arrays), protected)


def write_only_array(path: PathLike, arrays: Mapping[str, Any], protected: Iterable[PathLike] = ()) -> None:
    """As an .npy file."""
    if len(flat := flattened(arrays)) != 1:
        raise Error(
            f"{path} can hold only one array, but the results are {listing(flat)}",
            "Write .npz, or choose with --fetch.",
        )
    with drafted(path, protected) as draft, draft.open("wb") as file:
        write_array(file, *flat.values())
