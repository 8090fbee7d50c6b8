"""The formats: telling a file's from its content, and reading it."""

from __future__ import annotations

import os
from collections import UserDict
from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from frontends.common.borrowing import Lender, lend
from frontends.common.folders import contents
from frontends.common.foreign_files import explain_by_magic
from frontends.common.frontend import Frontend
from frontends.common.prediction.choosing import set_losses_apart
from frontends.common.source import Source
from ngcore.support.errors import Error, last_resort, located
from ngcore.support.files import PathLike
from ngcore.support.limits import require_within
from ngcore.support.mapped_files import require_unchanged

# Each is a folder whose `frontend.py` holds its record.
_FORMATS = (
    "onnx",
    "tensorflow",
    "keras",
    "tflite",
    "caffe2",
    "caffe",
    "cntk",
)


class _Frontends(UserDict[str, Any]):
    """A format's record is imported when it is first asked for."""

    def __getitem__(self, name: str) -> Frontend:
        frontend: Frontend = self.data[name] or import_module(f"frontends.{name}.frontend").FRONTEND
        return frontend


FRONTENDS: Mapping[str, Frontend] = _Frontends(dict.fromkeys(_FORMATS))


def read(path: PathLike, weights: PathLike | None = None, signature: str | None = None) -> Source:
    with located(path):
        path, weights = Path(path), None if weights is None else Path(weights)
        try:
            if path.is_dir() and not _is_a_model(path) and (inner := _read_only_model(path, weights, signature)):
                return inner
            data = contents(path)
            if weights and weights.is_file():
                with located(weights):
                    _explain_foreign(weights, contents(weights))
            _explain_foreign(path, data)
            if frontend := frontend_for(path, data):
                with last_resort("reading it"):
                    source = frontend.read(path, weights, signature)
                    require_within("nodes", "the number of its nodes is", len(source.nodes))
                    lend(source, _lender)
                    set_losses_apart(source)
                require_unchanged(data)
                source.other_files += [weights] if weights else []
                return source
        except OSError as error:
            raise Error(f"cannot read {error.filename or str(path)!r}: {error.strerror}") from None
        raise Error(
            "this is not a model file that ngimport reads",
            f"The formats are those of {', '.join(frontend.title for frontend in FRONTENDS.values())}.",
        )


def _is_a_model(folder: Path) -> bool:
    recognising = (frontend for frontend in FRONTENDS.values() if frontend.recognises(folder, memoryview(b"")))
    return any(frontend.finder is None or frontend.finder().members_of(folder) for frontend in recognising)


def _read_only_model(folder: Path, weights: Path | None, signature: str | None) -> Source | None:
    # It brings every format's readers, which a model that is named has no use for.
    from frontends.common.search import only_model

    if not (found := only_model(folder, FRONTENDS.values(), has_weights=weights is not None)):
        return None
    source = read(found.path, weights or found.weights, signature)
    source.found_path = found.path
    source.weights_path = os.fspath(found.weights) if found.weights else source.weights_path
    return source


def _lender(name: str) -> Lender:
    lender = FRONTENDS[name].lender
    assert lender, f"{name} lends no operators"
    return lender()


def _explain_foreign(path: Path, data: memoryview) -> None:
    try:
        explain_by_magic(data)
    except Error:
        if not any(frontend.is_archive and frontend.recognises(path, data) for frontend in FRONTENDS.values()):
            raise


def frontend_for(path: Path, data: memoryview) -> Frontend | None:
    return next((frontend for frontend in FRONTENDS.values() if frontend.recognises(path, data)), None)


def model_files(path: Path) -> list[Path]:
    """A file, or those that a model reads through its folder or its prefix."""
    return [path] if path.is_file() else [file for frontend in FRONTENDS.values() for file in frontend.parts(path)]


def protected_files(paths: Iterable[PathLike | None]) -> Iterator[Path]:
    """What no output may replace. Each path is a file, a model's folder or a checkpoint's prefix."""
    for path in map(Path, filter(None, paths)):
        yield from model_files(path)
        yield from (file for frontend in FRONTENDS.values() for file in frontend.companions(path))
