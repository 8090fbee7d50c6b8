"""Opening a model's file, here or again in another process."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple, cast

from ngcore.support.errors import Error, located
from ngcore.support.files import PathLike
from ngcore.support.gc_pause import before_opening, collector_paused
from ngimport.execution.interface import as_names
from ngimport.execution.options import DEFAULTS, LoadOptions, make_runner, read_source
from ngimport.execution.origin import Origin, PickledModel
from ngimport.execution.runner import Runner


class OpenedModel(NamedTuple):
    """All of a `Model` but its state."""

    # For messages.
    path: str
    runner: Runner
    # None for a model in memory.
    origin: Origin | None = None

    def pickled(self) -> PickledModel:
        with located(self.path):
            if self.origin is None:
                raise Error("only a model that was loaded from a file can be pickled")
            return self.origin.pickled()


def open_model(path: PathLike, options: LoadOptions) -> OpenedModel:
    options = DEFAULTS | options
    # Either may be an iterator, which can be read only once.
    options |= {"inputs": as_names(options["inputs"]), "outputs": as_names(options["outputs"])}
    before_opening()
    with collector_paused(), located(path):
        source = read_source(path, options)
        return OpenedModel(str(path), make_runner(source, options), Origin(Path(path), options, source))


def reopen(pickled: PickledModel) -> OpenedModel:
    with pickled.same_files():
        return open_model(pickled.path, cast(LoadOptions, pickled.options))
