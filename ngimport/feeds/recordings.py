"""Recordings: what a framework computed, as an .npz file. docs/comparing.md describes the format."""

from __future__ import annotations

import json
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from itertools import count, takewhile
from typing import Any

import numpy as np

from frontends.common.source import Source
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error, located
from ngcore.support.files import PathLike
from ngimport.feeds.array_files import read_arrays, with_text_packed, write_arrays

# The second adds the outputs of later calls, and text of any length.
FORMATS = (1, 2)
_HEADER = "recording"


@dataclass(frozen=True)
class Recording:
    inputs: dict[str, Any]  # arrays, or lists of them
    outputs: dict[str, Any]
    # The framework and its version; None for a plain file of arrays.
    maker: str | None = None
    # The inner tensors, by the keys that the model's frontend understands.
    tensors: dict[str, Any] = field(default_factory=dict)
    # As the recorder wrote it.
    header: str = ""
    # For a model with state: the outputs of further calls, and those of their inputs that are not the first call's.
    later: list[dict[str, Any]] = field(default_factory=list)
    later_inputs: list[dict[str, Any]] = field(default_factory=list)


def names_in(source: Source) -> set[str]:
    return {*source.inputs, *source.outputs, *source.tensors}


def read_named_arrays(path: PathLike, names: Container[str]) -> Array | dict[str, Any]:
    """A model's own `names` may end in [0], as BrainScript's often do, and are then no items of a list."""
    return read_arrays(path, lambda key: key in names or key.partition("/")[2] in names)


def read_recording(path: PathLike, names: Container[str] = ()) -> Recording:
    arrays = read_named_arrays(path, names)
    with located(path):
        if not isinstance(arrays, dict):
            raise Error("an .npy file does not say which output it holds", "Save outputs by name with `numpy.savez`.")
        return as_recording(arrays)


def as_recording(arrays: dict[str, Any]) -> Recording:
    """A plain file's arrays count as outputs."""
    header = arrays.get(_HEADER)
    if not isinstance(header, np.ndarray) or header.dtype.kind != "U" or header.ndim:
        return Recording({}, arrays)
    try:
        stated = json.loads(header.item())
        format, maker = stated["format"], f"{stated['framework']} {stated['version']}"
    except (ValueError, KeyError, TypeError, RecursionError):
        raise Error("the recording's header is damaged") from None
    if format not in FORMATS:
        raise Error(
            f"this recording has format {format!r}, and this ngimport reads up to format {FORMATS[-1]}",
            "Upgrade ngimport.",
        )

    def under(prefix: str) -> dict[str, Any]:
        return {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}

    later = list(takewhile(bool, (under(f"output{call}/") for call in count(2))))
    later_inputs = [under(f"input{call}/") for call, _ in enumerate(later, 2)]
    return Recording(under("input/"), under("output/"), maker, under("tensor/"), header.item(), later, later_inputs)


def write_recording(path: PathLike, recording: Recording, protected: Iterable[PathLike] = ()) -> None:
    groups = {"input": recording.inputs, "output": recording.outputs, "tensor": recording.tensors}
    groups |= {f"output{call}": outputs for call, outputs in enumerate(recording.later, 2)}
    groups |= {f"input{call}": inputs for call, inputs in enumerate(recording.later_inputs, 2)}
    arrays = {f"{prefix}/{name}": array for prefix, group in groups.items() for name, array in group.items()}
    write_arrays(path, {_HEADER: np.array(recording.header), **with_text_packed(arrays)}, protected)
