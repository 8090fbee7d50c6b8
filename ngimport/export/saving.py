"""Putting an exported model on disk: checked, whole or not at all, and with its weights beside it if they are large."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from frontends.registry import protected_files
from ngcore.support.errors import Error
from ngcore.support.files import PathLike, drafted
from ngcore.support.mapped_files import require_unchanged
from ngimport.export.graphs import Exported

# Protocol buffers end at 2 GiB. The margin is for the weights' headers.
LARGEST_FILE = 2**31 - 2**24
# Runtimes can map a weight that starts at a multiple of this, on Windows too.
_ALIGNMENT = 2**16


def write_model(exported: Exported, path: PathLike, protected: Iterable[PathLike | None] = ()) -> None:
    with drafted_model(exported, path, protected):
        pass


def data_path(path: PathLike) -> Path:
    """Where the weights go that are too large for the model's own file."""
    return Path(f"{os.path.realpath(path)}.data")


def needs_data_file(exported: Exported) -> bool:
    return exported.model.ByteSize() + sum(array.nbytes for array in exported.large.values()) > LARGEST_FILE


def require_utf8(path: PathLike) -> None:
    try:
        os.path.realpath(path).encode()
    except UnicodeEncodeError:
        raise Error(f"{path}: onnx opens only paths that are UTF-8", "Choose another output.") from None


@contextmanager
def drafted_model(exported: Exported, path: PathLike, protected: Iterable[PathLike | None] = ()) -> Iterator[Path]:
    """The model in a folder of its own, from which it moves to `path` once the block has ended well."""
    require_utf8(path)
    guarded = list(protected_files(protected))
    with drafted(path, guarded) as draft, ExitStack() as beside:
        weights = beside.enter_context(drafted(data_path(path), guarded)) if needs_data_file(exported) else None
        require_unchanged(*exported.large.values())
        # It is checked and verified where it finds its weights.
        model = _with_data_file(exported, weights) if weights else exported.whole()
        require_unchanged(*exported.large.values())
        whole = weights.with_name(draft.name) if weights else draft
        whole.write_bytes(model.SerializeToString())
        del model  # a second copy of the weights, which verifying has no use for
        _check(whole)
        yield whole
        if weights:
            whole.replace(draft)
        if weights and os.path.exists(path):
            # A first file of weights is as private as the earlier model.
            weights.chmod(os.stat(path).st_mode | stat.S_IWUSR)
            # Two files cannot move at once, and an earlier model must never be seen with these weights.
            with drafted(path) as empty:
                empty.touch()


def _with_data_file(exported: Exported, path: Path) -> onnx.ModelProto:
    """Write the large weights to `path`, one at a time, and return a model that refers to them."""
    model = onnx.ModelProto()
    model.CopyFrom(exported.model)
    with open(path, "wb") as file:
        for tensor in model.graph.initializer:
            if (array := exported.large.get(tensor.name)) is None:
                continue
            offset = file.seek(-file.tell() % _ALIGNMENT, os.SEEK_CUR)
            length = file.write(_stored(array))
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {"location": path.name, "offset": offset, "length": length}.items():
                tensor.external_data.add(key=key, value=str(value))
    return model


def _stored(array: np.ndarray) -> bytes | memoryview:
    """ONNX packs the dtypes of fewer than eight bits. The usual ones need no copy, which could be gigabytes."""
    if array.dtype.type in np.ScalarType:
        return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    return numpy_helper.from_array(array).raw_data


def _check(path: Path) -> None:
    try:
        onnx.checker.check_model(path, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise Error(
            f"the ONNX checker rejects the exported model: {' '.join(str(error).split())}",
            "If an operator does not take that dtype, a later --opset (opset=) may.",
        ) from None
