"""Opening a model's file, here or again in another process."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, cast

from ngcore.support.errors import Error, located
from ngcore.support.files import PathLike
from ngcore.support.gc_pause import before_opening, collector_paused
from ngcore.support.limits import timed
from ngcore.support.mapped_files import mapped, snapshot
from ngcore.support.termination import temporary_folder
from ngimport.execution.interface import as_names
from ngimport.execution.options import DEFAULTS, LoadOptions, make_runner, read_source
from ngimport.execution.origin import Origin, PickledModel
from ngimport.execution.runner import Runner

ModelBytes: TypeAlias = bytes | bytearray | memoryview
# What messages call such a model.
_BYTES = "<bytes>"


class GivenBytes(NamedTuple):
    data: memoryview
    # Of the `weights` that were named beside them.
    weights: Origin | None


class OpenedModel(NamedTuple):
    """All of a `Model` but its state."""

    # For messages.
    path: str
    runner: Runner
    # None for a model in memory.
    origin: Origin | None = None
    # What `load` was given. A job on Ray sends both to its workers.
    options: Mapping[str, Any] = {}
    given_bytes: GivenBytes | None = None

    def pickled(self) -> PickledModel:
        with located(self.path):
            if self.origin is None:
                raise Error("only a model that was loaded from a file can be pickled")
            return self.origin.pickled()


def open_model(path: PathLike | ModelBytes, options: LoadOptions) -> OpenedModel:
    if isinstance(path, ModelBytes):
        return _open_bytes(path, options)
    if not isinstance(path, str | os.PathLike):
        raise Error(f"a model is given as a path or as the bytes of its file, not as {type(path).__name__}")
    options = DEFAULTS | options
    # Either may be an iterator, which can be read only once.
    options |= {"inputs": as_names(options["inputs"]), "outputs": as_names(options["outputs"])}
    before_opening()
    with collector_paused(), located(path), timed():
        source = read_source(path, options)
        runner, origin = make_runner(source, options), Origin(Path(path), options, source)
        return OpenedModel(str(path), runner, origin, origin.options)


def _open_bytes(data: ModelBytes, options: LoadOptions) -> OpenedModel:
    """As a file that is alone in a private folder. Readers keep their own copy, so the folder need not last."""
    with located(_BYTES), ExitStack() as stack:
        try:
            path = stack.enter_context(temporary_folder()) / "model"
            path.write_bytes(data)
        except OSError as error:
            raise Error(f"cannot write a temporary copy: {error.strerror}", "Set TMPDIR, or pass a path.") from None
        try:
            opened = open_model(path, options)
            runner, own = opened.runner, opened.options
            weights = Origin(Path(own["weights"]), own, runner.source) if own["weights"] else None
            return OpenedModel(_BYTES, runner, None, own, GivenBytes(snapshot(mapped(path)), weights))
        except Error as error:
            error.places = [x.replace(f"{path.parent}{os.sep}", "") for x in error.places if x != str(path)]
            error.hints.append("Bytes stand for one file. If the model has several, pass its path.")
            raise


def reopen(pickled: PickledModel) -> OpenedModel:
    with pickled.same_files():
        return open_model(pickled.path, cast(LoadOptions, pickled.options))
