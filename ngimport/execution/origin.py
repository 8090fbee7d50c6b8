"""Where a model came from: enough to load it again in another process, and to be sure that it is the same."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any, NamedTuple

from frontends.common.source import Source
from frontends.registry import model_files
from ngcore.support.caching import cached_property
from ngcore.support.errors import Error, listing, located
from ngcore.support.files import Stamp
from ngimport.support.fingerprints import require_same, sha256, stamp

_CHANGED = "the file {} has changed or gone since the model was loaded"
_LOAD_AGAIN = "Pickles and jobs refer to the model's files. Load the model again."


class PickledModel(NamedTuple):
    """What a pickle holds in place of a model."""

    path: str
    options: dict[str, Any]
    digests: dict[str, str]  # of each file, by its absolute path

    @contextmanager
    def same_files(self) -> Iterator[None]:
        """Around the opening of the model."""
        with located(self.path), located("it cannot be unpickled"):
            stamps = {}
            for name, digest in self.digests.items():
                if not Path(name).is_file():
                    raise Error(
                        f"the file {name!r} is missing",
                        "A pickle holds no weights. Put a copy of the model's files at the same absolute paths.",
                    )
                stamps[Path(name)] = stamp(Path(name))
                if sha256(Path(name)) != digest:
                    raise Error(_CHANGED.format(repr(name)), _LOAD_AGAIN)
            yield
            _require_unchanged(stamps)


class Origin:
    """Made just after `source` is read from `path`, with the arguments that `load` was given."""

    def __init__(self, path: Path, options: Mapping[str, Any], source: Source) -> None:
        # A later change of folder, or to the caller's own dictionaries, must not make this another model.
        self.path, self._source = (source.found_path or path).absolute(), source
        self._found = [file.absolute() for file in source.weight_files]
        self.options = {name: dict(x) if isinstance(x, Mapping) else copy(x) for name, x in options.items()}
        if weights := options["weights"] or (source.found_path and source.weights_path):
            self.options["weights"] = str(Path(weights).absolute())
        self._stamps = self._present_stamps()

    def pickled(self) -> PickledModel:
        require_picklable(self.options["operators"] or {})
        with located("it cannot be pickled"):
            return PickledModel(str(self.path), self.options, self.digests)

    @cached_property
    def digests(self) -> dict[str, str]:
        """Of each file as it was loaded. They are worked out when first needed, since that reads every byte."""
        return {str(file): sha256(file) for file in self.unchanged_files()}

    def unchanged_files(self) -> Iterator[Path]:
        """All that the model has read so far. It raises in the end if one has changed meanwhile."""
        stamps = self._present_stamps() | self._stamps
        _require_unchanged(stamps)
        yield from stamps
        _require_unchanged(stamps)

    @property
    def loaded_files(self) -> Collection[Path]:
        """Without those that are read only when a run needs them."""
        return self._stamps.keys()

    @property
    def paths(self) -> list[Path]:
        return list(dict.fromkeys([self.path, *self._found, *filter(Path.is_absolute, self._source.weight_files)]))

    def _present_stamps(self) -> dict[Path, Stamp]:
        return {file: stamp(file) for path in self.paths for file in model_files(path)}


def _require_unchanged(stamps: Mapping[Path, Stamp]) -> None:
    require_same(stamps, _CHANGED, _LOAD_AGAIN)


def require_picklable(operators: Mapping[str, Callable[..., Any]]) -> None:
    def pickles(translator: object) -> bool:
        try:
            return bool(pickle.dumps(translator))
        except (pickle.PicklingError, AttributeError, TypeError):
            return False

    if refused := [name for name, translator in operators.items() if not pickles(translator)]:
        raise Error(
            f"it cannot be pickled, because the translator given for {listing(refused)} cannot",
            "Define its functions at the top level of a module: pickle refuses lambdas and nested functions.",
        )
