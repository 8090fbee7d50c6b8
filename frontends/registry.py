"""Telling a file's format from its content, and reading it."""

from __future__ import annotations

import os
from glob import escape, glob
from importlib import import_module
from pathlib import Path

from frontends.common.foreign_files import explain_by_magic, explain_unrecognised
from frontends.common.prediction.choosing import set_losses_apart
from frontends.common.source import Source
from frontends.common.translators import Registry
from ngcore.support.errors import Error, last_resort, listing, located, near_matches
from ngcore.support.files import PathLike as PathLike
from ngcore.support.limits import require_within
from ngcore.support.mapping import mapped, require_unchanged

# Each has `recognition.recognises(path, data)`, which imports nothing heavy, `reader.read(path, weights,
# signature)` and `ops.REGISTRY`. No two recognise the same file.
FRAMEWORKS = {"onnx": "ONNX", "tensorflow": "TensorFlow", "caffe2": "Caffe2", "cntk": "CNTK"}


def read(path: PathLike, weights: PathLike | None = None, signature: str | None = None) -> Source:
    with located(path):
        path, weights = Path(path), None if weights is None else Path(weights)
        try:
            data = contents(path)
            if weights and weights.is_file():
                with located(weights):
                    explain_by_magic(contents(weights))
            explain_by_magic(data)
            if framework := framework_of(path, data):
                with last_resort("reading it"):
                    source: Source = import_module(f"frontends.{framework}.reader").read(path, weights, signature)
                    require_within("nodes", "its nodes number", len(source.nodes))
                    set_losses_apart(source)
                require_unchanged(data)
                source.other_files += [weights] if weights else []
                return source
        except OSError as error:
            raise Error(f"cannot read {error.filename or str(path)!r}: {error.strerror}") from None
        explain_unrecognised(data)
        if path.is_dir():
            inside = listing(sorted(os.listdir(path)))
            raise Error("this folder is no TensorFlow SavedModel", f"Pass the model's own file. It holds {inside}.")
        raise Error(
            "this is not a model file that ngimport reads",
            f"The formats are those of {', '.join(FRAMEWORKS.values())}.",
        )


def framework_of(path: Path, data: memoryview) -> str | None:
    found = (name for name in FRAMEWORKS if import_module(f"frontends.{name}.recognition").recognises(path, data))
    return next(found, None)


def registry(framework: str) -> Registry:
    found: Registry = import_module(f"frontends.{framework}.ops").REGISTRY
    return found


def contents(path: Path) -> memoryview:
    """The file's bytes; none for a folder."""
    if not os.path.exists(path):
        raise Error(
            "no such file", near_matches(path.name, map(os.path.basename, glob(f"{escape(str(path.parent))}/*")))
        )
    if path.is_dir():
        return memoryview(b"")
    if not path.is_file():
        raise Error("this is a pipe or a device, and only a regular file can be read")
    if not (data := mapped(path)):
        raise Error("the file is empty")
    return data
