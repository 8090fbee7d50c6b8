"""The file that holds a trainer's state: an .npz with an array for each variable, and the format's version."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from ngcore.named.variables import Variable
from ngcore.support.dtypes import Array, is_integer, short_name
from ngcore.support.errors import Error, listing, located
from ngcore.support.files import PathLike, load_arrays, save_arrays, storable

VERSION = 1
_VERSION_KEY = "training_state_version"
_DIFFERENCES_SHOWN = 8


def write_state(path: PathLike, state: Mapping[str, Variable]) -> None:
    save_arrays(path, {_VERSION_KEY: np.array(VERSION)} | {name: each.array for name, each in state.items()})


def read_state(path: PathLike, state: Mapping[str, Variable]) -> dict[str, Array]:
    """An array for each variable in `state`, of its dtype and shape, from a file that holds just those."""
    with located(path):
        arrays = load_arrays(path)
        version = arrays.pop(_VERSION_KEY, None) if isinstance(arrays, dict) else None
        if not isinstance(arrays, dict) or version is None or version.shape or not is_integer(version.dtype):
            raise Error("this is not a training state", "`Trainer.save` writes one.")
        if version != VERSION:
            raise Error(f"this training state has version {version}, and this release reads version {VERSION}")
        if differences := list(_differences(arrays, state)):
            rest = len(differences) - _DIFFERENCES_SHOWN
            raise Error(
                "this training state does not fit the network and its optimiser",
                *differences[:_DIFFERENCES_SHOWN],
                f"And {rest} more." if rest > 0 else "",
            )
        return {name: arrays[name].astype(each.dtype) for name, each in state.items()}


def _differences(arrays: Mapping[str, Array], state: Mapping[str, Variable]) -> Iterator[str]:
    if lacking := [name for name in state if name not in arrays]:
        yield f"The file lacks {listing(lacking, limit=6)}."
    if extra := [name for name in arrays if name not in state]:
        yield f"The trainer lacks {listing(extra, limit=6)}."
    for name, variable in state.items():
        if name in arrays and (found := _type(arrays[name])) != (wanted := _type(storable(variable.array))):
            yield f"{name!r} is {found} in the file and {wanted} in the trainer."


def _type(array: Array) -> str:
    return f"{short_name(array.dtype)}{list(array.shape)}"
