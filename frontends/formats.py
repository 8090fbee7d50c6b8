"""Telling a file's format from its content, and reading it."""

from __future__ import annotations

import os
from importlib import import_module
from pathlib import Path

from frontends.common.registry import Registry
from frontends.common.source import Source
from frontends.common.wire import mapped
from frontends.foreign import explain_by_magic, explain_unrecognised
from ngcore.errors import Error, located, near_matches

# Each has `recognition.recognises(path, data)`, which imports nothing heavy, `reader.read(path, weights,
# signature)` and `ops.REGISTRY`. No two recognise the same file.
FRAMEWORKS = {"onnx": "ONNX", "tensorflow": "TensorFlow", "caffe2": "Caffe2", "cntk": "CNTK"}

PathLike = str | os.PathLike[str]


def read(path: PathLike, weights: PathLike | None = None, signature: str | None = None) -> Source:
    with located(path):
        path, weights = Path(path), None if weights is None else Path(weights)
        try:
            data = contents(path)
            if weights and weights.is_file():
                with located(weights):
                    explain_by_magic(contents(weights))
            explain_by_magic(data)
            for framework in FRAMEWORKS:
                if not (Path(__file__).parent / framework / "reader.py").exists():
                    continue
                if import_module(f"frontends.{framework}.recognition").recognises(path, data):
                    source: Source = import_module(f"frontends.{framework}.reader").read(path, weights, signature)
                    return source
        except OSError as error:
            raise Error(f"cannot read {error.filename or str(path)!r}: {error.strerror}") from None
        explain_unrecognised(data)
        what = (
            "this folder is no TensorFlow SavedModel"
            if path.is_dir()
            else "this is not a model file that ngimport reads"
        )
        raise Error(what, f"The formats are those of {', '.join(FRAMEWORKS.values())}.")


def registry(framework: str) -> Registry:
    found: Registry = import_module(f"frontends.{framework}.ops").REGISTRY
    return found


def contents(path: Path) -> memoryview:
    """The file's bytes; none for a folder."""
    if not path.exists():
        siblings = os.listdir(path.parent) if path.parent.is_dir() else []
        raise Error("no such file", near_matches(path.name, siblings))
    if path.is_dir():
        return memoryview(b"")
    if not (data := mapped(path)):
        raise Error("the file is empty")
    return data
