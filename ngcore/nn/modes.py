"""Training and inference. The mode holds while a graph is built, so each mode gives a graph of its own."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

from ngcore.ir.graph import ancestors, originating
from ngcore.named.scopes import current_scope
from ngcore.named.tensor import Tensor, derived
from ngcore.named.variables import Assignment, Variable, assign
from ngcore.ops.shapes import LABEL

_Updates = TypeVar("_Updates", list[Assignment], None)

# What the layers have asked for in the current training block; None in inference.
# Ambient, since `training` is a `with` block around users' own code.
_updates: ContextVar[list[Assignment] | None] = ContextVar("updates", default=None)


@contextmanager
def _mode(updates: _Updates) -> Iterator[_Updates]:
    token = _updates.set(updates)
    try:
        yield updates
    finally:
        _updates.reset(token)


def training() -> AbstractContextManager[list[Assignment]]:
    """Layers called inside apply dropout and normalise with the batch's statistics.

    It gives a list, which collects the changes to their running statistics and random state. Pass that to
    `ngcore.function` with the optimiser's updates.
    """
    return _mode(list[Assignment]())


def inference() -> AbstractContextManager[None]:
    """The default mode. Inside `training`, it keeps a part of the network in inference mode."""
    return _mode(None)


def is_training() -> bool:
    """Whether the layers called now are in training mode."""
    return _updates.get() is not None


class _NoModeChosen(str):
    """The scope of a layer that was called outside both `training` and `inference`."""


def marked(y: Tensor) -> Tensor:
    """The result of a layer that depends on the mode, such that `built_by_default` finds it if none was chosen."""
    if _updates in copy_context():
        return y
    with originating(_NoModeChosen(current_scope())):
        return derived(LABEL(y.value, labels=tuple((axis.name, axis.role) for axis in y.axes)), y)


def built_by_default(y: Tensor) -> list[str]:
    """The layers behind `y` that are in inference mode only because nobody chose one."""
    return list(dict.fromkeys(node.origin for node in ancestors([y.value]) if isinstance(node.origin, _NoModeChosen)))


def latest(variable: Variable) -> Tensor:
    """The variable after the changes asked for so far, so that a layer used twice goes on from its first use."""
    return next((each.value for each in _updates.get() or () if each.variable is variable), variable)


def update(variable: Variable, value: Tensor) -> None:
    """Make `value` the variable's `latest`. Only for training mode."""
    updates = _updates.get()
    assert updates is not None
    updates[:] = [*(each for each in updates if each.variable is not variable), assign(variable, value)]
