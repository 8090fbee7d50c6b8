"""Which of an input's free lengths need choosing."""

from __future__ import annotations

from frontends.common.specs import TensorSpec
from ngcore.ir.axes import Role


def open_positions(spec: TensorSpec) -> list[int]:
    """The free axes, but for those that count samples or steps: a model is described at one of each."""
    free = ((i, axis.role) for i, axis in enumerate(spec.axes or ()) if not isinstance(axis.length, int))
    return [i for i, role in free if role not in (Role.BATCH, Role.SEQUENCE) and (i or role is not Role.NONE)]


def is_open(spec: TensorSpec) -> bool:
    return spec.axes is None or bool(open_positions(spec))
