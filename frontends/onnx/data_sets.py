"""ONNX's test data: folders of `input_N.pb` and `output_N.pb`, each a serialised tensor, list or optional value."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from google.protobuf.message import DecodeError

from frontends.common.folders import contents
from frontends.common.foreign_files import explain_lfs_pointer
from frontends.common.nodes import Port
from frontends.common.source import Source
from frontends.common.specs import Kind, TensorSpec
from ngcore.support.errors import Error, listing, located


def _numbered(folder: Path, pattern: str) -> dict[int, Path]:
    matches = ((re.fullmatch(pattern, path.name, re.IGNORECASE), path) for path in folder.glob("*"))
    return dict(sorted((int(match[1]), path) for match, path in matches if match))


def data_sets(path: Path) -> list[Path]:
    """The folder itself if it is a set of test data, or else the sets inside it."""
    if _numbered(path, r"(?:in|out)put_(\d+)\.pb"):
        return [path]
    return list(_numbered(path, r"test_data_set_(\d+)").values())


def companions(folder: Path) -> list[Path]:
    return [*folder.glob("*.pb"), *folder.glob("test_data_set_*/*.pb")]


def read_data_set(folder: Path, source: Source, side: Literal["input", "output"]) -> tuple[dict[str, Any], list[Path]]:
    """One side of a set, by the model's names. Files go by their numbers, unless all carry names of the model's."""
    ports = source.inputs if side == "input" else source.outputs
    known = source.optional_inputs | ports if side == "input" else ports
    files = _numbered(folder, rf"{side}_(\d+)\.pb")
    by_number = dict(enumerate(ports))
    read = [_named_value(path, _kind(source, ports, by_number.get(number))) for number, path in files.items()]
    names = [name for name, _ in read]
    if len(known.keys() & names) < len(names):
        if extra := [path for number, path in files.items() if number not in by_number]:
            raise Error(f"{extra[0]} has no place in the model, whose {side}s are {listing(ports)}")
        names = [by_number[number] for number in files]
    return {name: value for name, (_, value) in zip(names, read, strict=True)}, list(files.values())


def _kind(source: Source, ports: Mapping[str, Port], name: str | None) -> Kind:
    return "tensor" if name is None else source.declared.get(ports[name], TensorSpec()).kind


def read_value(path: Path, kind: Kind) -> Any:
    return _named_value(path, kind)[1]


def _named_value(path: Path, kind: Kind) -> tuple[str, Any]:
    """The name and the value in a .pb file, which does not say what kind of message it is."""
    # Importing `onnx` is slow, and other files do without it.
    import onnx
    from onnx import numpy_helper

    with located(path):
        explain_lfs_pointer(mapped := contents(path))
        data = bytes(mapped)
        try:
            if "optional" in kind:
                optional = onnx.OptionalProto.FromString(data)
                present = optional.HasField("tensor_value") or optional.HasField("sequence_value")
                return optional.name, numpy_helper.to_optional(optional) if present else None
            if kind == "list":
                sequence = onnx.SequenceProto.FromString(data)
                return sequence.name, [numpy_helper.to_array(x) for x in sequence.tensor_values]
            tensor = onnx.TensorProto.FromString(data)
            if tensor.data_location == tensor.EXTERNAL:
                raise Error("its contents are in another file", "Save the tensor with its data inside.")
            return tensor.name, numpy_helper.to_array(tensor)
        except (DecodeError, ValueError, TypeError, KeyError) as error:
            raise Error(f"this is not a serialised ONNX {kind}, or it is damaged: {error}") from None
