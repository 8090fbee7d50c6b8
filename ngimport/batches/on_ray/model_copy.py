"""A model's own files on their way to a worker, and the opening of them there."""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, cast

from ngcore.support.errors import Error, listing, located
from ngimport.batches.on_ray.parcels import PIECE_BYTES, Piece, pieces_of
from ngimport.execution.opening import OpenedModel, open_model
from ngimport.execution.options import LoadOptions
from ngimport.execution.origin import require_picklable
from ngimport.execution.runner import Runner


class ModelCopy(NamedTuple):
    """Its paths start from the worker's own folder."""

    path: str
    weights: str | None
    # The files that opening it must read. A reader that does not find one may go on without it.
    needed: list[str]
    options: dict[str, Any]
    # Pickled apart, so that a worker that lacks their modules can say so.
    operators: bytes

    def opened_in(self, folder: Path) -> Runner:
        try:
            operators = pickle.loads(self.operators)
        except (ImportError, AttributeError) as error:
            raise Error(
                f"a translator in `operators` cannot be imported: {error}",
                "Define translators in a module that is installed on every node, and not in the main script.",
            ) from None
        options = self.options | {"weights": self.weights and folder / self.weights, "operators": operators}
        with located("its copy of the model does not open"):
            model = open_model(folder / self.path, cast(LoadOptions, options))
            assert model.origin
            if unread := [Path(name).name for name in self.needed if folder / name not in model.origin.loaded_files]:
                raise Error(f"{listing(unread)} was not found again", "Name it with --weights (weights=).")
        return model.runner


def copy_of(model: OpenedModel, threads: int) -> tuple[ModelCopy, Iterator[Piece]]:
    options, pieces = model.options, iter(list[Piece]())
    if origin := model.origin:
        path = _name_of(origin.path)
    elif model.given_bytes:
        path, (data, origin) = "bytes/model", model.given_bytes
        pieces = (Piece(path, bytes(data[at : at + PIECE_BYTES])) for at in range(0, len(data), PIECE_BYTES))
    else:
        raise Error("a job on Ray needs a model from `ngimport.load`")
    needed = list(map(_name_of, origin.loaded_files if origin else ()))
    files = (pieces_of(file, _name_of(file)) for file in (origin.unchanged_files() if origin else ()))
    with located(model.path):
        require_picklable(options["operators"] or {})
    weights = options["weights"] and _name_of(Path(options["weights"]))
    plain = {**options, "threads": threads, "weights": None, "operators": None}
    copy = ModelCopy(path, weights, needed, plain, pickle.dumps(options["operators"]))
    return copy, chain(pieces, chain.from_iterable(files))


def _name_of(path: Path) -> str:
    """The whole of an absolute path, so that the files lie as they do here, but never a way out of the folder."""
    return "/".join(["files", *("(parent)" if part == ".." else part for part in path.parts[1:])])
