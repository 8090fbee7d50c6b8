"""Asking, by name, for what a file leaves open and a single ONNX graph must state."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from frontends.common.specs import TensorSpec
from ngcore.ir.facts import MissingFact
from ngcore.ir.graph import Value, ancestors
from ngcore.ops.shapes import LENGTH
from ngcore.support.errors import listing
from ngimport.support.shell import shell_line


def require_types(specs: Mapping[str, TensorSpec]) -> None:
    gaps = {
        "shape": [name for name, spec in specs.items() if spec.axes is None],
        "dtype": [name for name, spec in specs.items() if spec.dtype is None],
    }
    hints = {
        "shape": f"Pass {_flags('--shape', gaps['shape'], 'SHAPE')} (input_shapes=), such as ?,3,224,224 with ? for "
        "a dynamic dimension, or nothing for a scalar. `ngimport inspect` looks for a shape that fits.",
        "dtype": f"Pass {_flags('--dtype', gaps['dtype'], 'float32')} (input_dtypes=), or another dtype.",
    }
    if lacking := {what: names for what, names in gaps.items() if names}:
        wanted = " and ".join(f"the {what} of input {listing(names)}" for what, names in lacking.items())
        raise MissingFact(f"the export needs {wanted}, which the file does not give", *map(hints.__getitem__, lacking))


def require_facts(lacking: list[MissingFact], inputs: Mapping[str, Value]) -> None:
    """Trace what the translators could not know back to the inputs' contents, or else to their free lengths."""
    if not lacking:
        return
    asked = [fact.value for fact in lacking if fact.value is not None]
    read = {node.outputs[0] for node in ancestors(asked, stop=lambda value: value.node.primitive is LENGTH)}
    reached = {node.outputs[0] for node in ancestors(asked)}
    where = [fact.places[-1] for fact in lacking if fact.places]
    needs = f"{', '.join(dict.fromkeys(where[:3]))} cannot be exported without" if where else "the export needs"
    if fed := [name for name, value in inputs.items() if value in read]:
        raise MissingFact(
            f"{needs} the value of input {listing(fed)}",
            f"Pass {_flags('--constant', fed, 'VALUE')} (constants=), which makes it a constant in the file.",
        )
    free = {name: value for name, value in inputs.items() if value.type.fixed_shape is None}
    if free := {name: value for name, value in free.items() if value in reached} or free:
        raise MissingFact(f"{needs} the shape of input {listing(free)}", fixing_lengths(free))
    lacking[0].hints.append("No input determines that. --fetch (outputs=) exports the part of the model before it.")
    raise lacking[0]


def fixing_lengths(inputs: Mapping[str, Value]) -> str:
    flags = (
        _flags("--shape", [name], ",".join(str(n) if isinstance(n, int) else "?" for n in value.shape))
        for name, value in inputs.items()
    )
    return (
        f"Pass {' '.join(flags)} (input_shapes=) with fixed sizes for the dynamic dimensions; "
        "the batch can often stay dynamic."
    )


def _flags(flag: str, names: Iterable[str], example: str) -> str:
    return " ".join(shell_line([flag, f"{name}={example}"]) for name in names)
