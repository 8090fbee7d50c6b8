"""Which of a folder's CNTK files are models."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from frontends.cntk.recognition import Kind, kind_of
from frontends.common.folders import contents
from frontends.common.frontend import Finder, FoundModel
from ngcore.support.errors import Error

_SCRIPT = re.compile(rb"[^\x00-\x08=]*=[^\x00-\x08]*\Z")


def _models_among(files: Sequence[Path]) -> Iterator[FoundModel]:
    return (FoundModel(file) for file in files if not _is_for_training(file))


def _is_for_training(file: Path) -> bool:
    with suppress(Error):
        data = contents(file)
        kind = kind_of(data)
        # BrainScript shares the extension .cntk with models, and need not name its network builder.
        is_script = kind is None and file.suffix.lower() == ".cntk" and _SCRIPT.match(data) is not None
        return is_script or kind in (Kind.TRAINER_STATE, Kind.CONFIGURATION) or file.suffix == ".ckp"
    return False


FINDER = Finder(r"\.(cntk|cntkmodel|dnn|cmf)$", _models_among)
