"""What all layers share: a name, variables made on first use, and the layers that they call."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from ngcore.ir.axes import Axis
from ngcore.ir.graph import Value
from ngcore.named.scopes import name_scope, unused_name
from ngcore.named.tensor import Tensor, check_lengths
from ngcore.named.variables import Initial, Variable, oldest_first, persistent, variable
from ngcore.support.dtypes import FLOAT32, as_dtype, is_float
from ngcore.support.errors import Error, ShapeError

# Wherever a layer is taken, a plain function will do.
Transform: TypeAlias = Callable[[Tensor], Tensor]

# Ambient, since a layer finds its children by their being called from its `forward`, which users write.
_caller: ContextVar[Layer | None] = ContextVar("caller", default=None)


def checked_step(step: Transform) -> Transform:
    if isinstance(step, type):
        raise Error(f"{step.__name__} is a class; call it to make a layer")
    if not callable(step):
        is_list = isinstance(step, list | tuple)
        hint = "Pass the layers one by one, or unpack the list with *." if is_list else "Pass one such as `nn.ReLU()`."
        raise Error(f"{step!r} is neither a layer nor a function", hint)
    return step


class Layer:
    """A function of tensors that owns variables. Calling it again shares them.

    A subclass defines `forward`, in which it asks for its weights with `variable` and calls other layers.
    """

    name: str = ""

    def __init__(self, name: str = "") -> None:
        self.name = name

    def forward(self, *inputs: Any, **options: Any) -> Any:
        """Build the layer's result. Call the layer itself, which runs this in the layer's name scope."""
        raise NotImplementedError(f"{type(self).__name__} defines no `forward`")

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        if inputs and isinstance(inputs[0], np.ndarray | Value):
            raise Error(
                f"{type(self).__name__} takes a tensor with named axes, not {type(inputs[0]).__name__}",
                "Call it on a `placeholder`, and pass arrays to a `function` of the result.",
                "`cast_axes` names the axes of a positional value.",
            )
        caller = _caller.get()
        token = _caller.set(self)
        try:
            with name_scope(self._stem if caller is None else caller._adopt(self)):
                return self.forward(*inputs, **options)
        finally:
            _caller.reset(token)

    def variable(
        self, name: str, initial: Initial, axes: Iterable[Axis] = (), dtype: DTypeLike = FLOAT32, trainable: bool = True
    ) -> Variable:
        """The layer's variable of this name. The first use makes it, and later ones must ask for the same axes."""
        axes, dtype = tuple(axes), as_dtype(dtype)
        if trainable and not is_float(dtype):
            raise ShapeError(f"a layer's weights cannot be {dtype}", "`cast` its input to a floating-point dtype.")
        if name not in self._own:
            self._own[name] = (variable if trainable else persistent)(initial, axes, dtype, name)
        found = self._own[name]
        if {axis.name for axis in found.axes} != {axis.name for axis in axes} or found.dtype != dtype:
            raise ShapeError(f"its first call created {found}, but this one needs {dtype} on {list(axes)}")
        check_lengths([*found.axes, *axes], "A layer's weights keep the shape of its first call.")
        return found

    @property
    def variables(self) -> list[Variable]:
        """Its own and those of the layers that it has called, oldest first. There are none before its first use."""
        inner = [each for child, _ in self._children for each in child.variables]
        return oldest_first([*self._own.values(), *inner])

    # Made when first read, so that a subclass with a constructor of its own need not call this one.
    @cached_property
    def _own(self) -> dict[str, Variable]:
        return {}

    @cached_property
    def _children(self) -> list[tuple[Layer, str]]:
        """Each with its name. Not a dict, since a layer that is a dataclass has no hash."""
        return []

    @property
    def _stem(self) -> str:
        return self.name or re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", "_", type(self).__name__).lower()

    def _adopt(self, child: Layer) -> str:
        """The child's name here. Siblings are numbered, so no name depends on what else the process has built."""
        for known, name in [(self, self._stem), *self._children]:
            if known is child:
                return name
        name = unused_name(child._stem, [taken for _, taken in self._children], "_")
        self._children.append((child, name))
        return name

    def __repr__(self) -> str:
        return f"<{type(self).__name__}{f' {self.name!r}' if self.name else ''}: {len(self.variables)} variables>"
