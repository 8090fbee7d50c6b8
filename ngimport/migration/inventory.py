"""The models below a folder, each under a name of its own, with the files that its result will rest on."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from frontends.common.frontend import FoundModel, Ignored
from frontends.common.search import distinct, search
from frontends.registry import FRONTENDS, model_files
from ngimport.migration.evidence_files import Evidence, evidence_for
from ngimport.migration.ledger import LEDGER
from ngimport.migration.output_folder import OWN_NAMES


class Item(NamedTuple):
    name: str
    model: FoundModel
    evidence: list[Evidence]
    # The path from the folder that its outputs are named for, and that name without an extension.
    namesake: tuple[PurePosixPath, str]

    def files(self) -> list[Path]:
        """Those that are known without opening it."""
        own = (file for path in (self.model.path, self.model.weights) if path for file in model_files(path))
        return [*own, *(file for each in self.evidence for file in each.files)]


class Inventory(NamedTuple):
    items: list[Item]
    ignored: dict[str, str]


def relative(path: Path, root: Path) -> str:
    return Path(os.path.relpath(path, root)).as_posix()


def take_inventory(root: Path, output: Path, written: Collection[str]) -> Inventory:
    """The output folder may be inside, and may hold models of the user's beside the files that were `written`."""
    real = cache(os.path.realpath)
    own = {os.path.join(real(output), *name.split("/")) for name in (*written, *OWN_NAMES)}
    ignored: dict[str, str] = {}

    def is_left_out(path: Path) -> bool:
        if os.path.join(real(path.parent), path.name) in own:
            return True
        if os.path.isfile(path / LEDGER) and real(path) != real(output):
            ignored[relative(path, root)] = "this is the output of another migration"
            return True
        return False

    models = []
    for found in search(root, FRONTENDS.values(), is_left_out):
        if isinstance(found, Ignored):
            ignored[relative(found.path, root)] = found.reason
        else:
            models.append(found)
    evidence, originals = evidence_for(models, root, is_left_out), distinct(models)
    for model, original in originals.items():
        # A link may have a recording of its own beside it.
        if model != original and not any(each.is_own for each in evidence[model] if each.kind != "inputs"):
            ignored[relative(model.path, root)] = f"this is the same file as {relative(original.path, root)!r}"
            evidence[original] += [each for each in evidence.pop(model) if each not in evidence[original]]
    uses = Counter(model.path for model in evidence)
    items = [_item(model, found, root, is_shared=uses[model.path] > 1) for model, found in evidence.items()]
    items.sort(key=lambda item: (item.model.path.parent.parts, item.name))
    return Inventory(items, dict(sorted(ignored.items())))


def _item(model: FoundModel, evidence: list[Evidence], root: Path, is_shared: bool) -> Item:
    name, named_for = relative(model.path, root), model.path
    if is_shared and model.weights:
        name, named_for = f"{name} + {model.weights.name}", model.weights
    path = PurePosixPath(
        Path(os.path.realpath(root)).name or "model" if named_for == root else relative(named_for, root)
    )
    # What follows the dot in a folder's name or a checkpoint's prefix is no extension.
    has_extension = os.path.lexists(named_for) and not named_for.is_dir() and not path.suffix[1:].isdigit()
    return Item(name, model, evidence, (path, path.stem if has_extension else path.name))
