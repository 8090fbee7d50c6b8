"""The command line that runs an example."""

from __future__ import annotations

import os
from collections.abc import Mapping

from frontends.common.nodes import Port
from ngcore.support.dtypes import FLOAT32, STRING
from ngcore.support.files import PathLike
from ngimport.execution.interface import as_names
from ngimport.execution.options import LoadOptions
from ngimport.feeds.shapes.open_axes import is_open
from ngimport.inspection.example import SEED, Example
from ngimport.support.shell import as_operand, shell_line


def run_command(path: PathLike, options: LoadOptions, example: Example, own_outputs: Mapping[str, Port]) -> str:
    """It needs no file but the model's if the example works; otherwise it has a FILE to fill in for each input."""
    weights, signature, part = options.get("weights"), options.get("signature"), example.part
    flags = [("--weights", os.fspath(weights))] if weights else []
    flags += [("--signature", signature)] if signature else []
    flags += [("--feed", name) for name in (*as_names(options.get("inputs")), *part.fed)]
    flags += [("--fetch", name) for name in part.fetched if part.fetched != own_outputs]
    if not example.works:
        flags += [("--input", f"{name}=FILE.npy") for name in example.inputs]
    else:
        for name, spec in example.inputs.items():
            declared = example.declared[name]
            # `run` makes up a batch of one.
            lengths = zip(declared.shape or (), spec.shape or (), strict=False)
            is_batched = any(stated is None and chosen != 1 for stated, chosen in lengths)
            if is_open(declared) or is_batched or name in (options.get("input_shapes") or {}):
                flags.append(("--shape", f"{name}={','.join(map(str, spec.shape or ()))}"))
            if (declared.dtype is None and spec.dtype != FLOAT32) or name in (options.get("input_dtypes") or {}):
                flags.append(("--dtype", f"{name}={'str' if spec.dtype == STRING else spec.dtype}"))
        flags += [("--seed", str(SEED))] if example.inputs else []
    # After a space, a value that starts with a dash would look like a flag.
    words = ([f"{flag}={value}"] if value.startswith("-") else [flag, value] for flag, value in flags)
    return shell_line(["ngimport", "run", as_operand(path), *(word for pair in words for word in pair)])
