"""Tensors that keep a value between runs. To a graph, which stays pure, each is one more input."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from inspect import isclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ngcore import ops
from ngcore.ir.arrays import check_shape, to_array
from ngcore.ir.axes import Axis, TensorType
from ngcore.ir.graph import PLACEHOLDER, Node, Value, ancestors
from ngcore.named.scopes import scoped, unused_name
from ngcore.named.structure import broadcast
from ngcore.named.tensor import Tensor, check_has_axes
from ngcore.support.dtypes import FLOAT32, Array, Ints, as_dtype, is_float
from ngcore.support.errors import Error, ShapeError, located

# An array, a number that fills the axes, or a function from a shape to an array.
Initial: TypeAlias = ArrayLike | Callable[[Ints], ArrayLike]


class Variable(Tensor):
    """A tensor with a stored value, made by `variable` or `persistent`. Optimisers change the `trainable` ones."""

    __slots__ = ("_array", "_serial", "trainable")
    _array: Array

    def __init__(self, type: TensorType, name: str, initial: Initial, trainable: bool) -> None:
        node = Node(PLACEHOLDER, (), {"type": type, "variable": self}, type)
        # It counts as older than every subgraph, so a loop's body captures even a variable that it made itself.
        self._serial, node.serial = node.serial, -1
        super().__init__(node.outputs[0].named(name))
        self.trainable = trainable
        with located(_place(self)):
            if (shape := type.fixed_shape) is None:
                raise ShapeError(f"its axes {list(type.axes)} need fixed lengths")
            if trainable and not is_float(type.dtype):
                raise ShapeError(f"{type.dtype} cannot be trained", "`persistent` stores any dtype.")
            if isclass(initial):
                raise Error(f"{initial.__name__} is a class; call it to make an initialiser")
        self.array = initial(shape) if callable(initial) else initial

    @property
    def array(self) -> Array:
        """The stored value. It is read-only and is replaced whole, so an array taken from here never changes."""
        return self._array

    @array.setter
    def array(self, value: ArrayLike) -> None:
        with located(_place(self)):
            array = to_array(value, self.dtype)
            if array.ndim:
                check_shape(array.shape, self.axes)
        store(self, np.array(np.broadcast_to(array, self.value.type.fixed_shape or ()), order="C"))

    def __deepcopy__(self, memo: dict[int, Any]) -> Variable:
        return Variable(self.value.type, self.name, self.array, self.trainable)


def _place(variable: Variable) -> str:
    return f"variable {variable.name!r}" if variable.name else "a variable"


def store(variable: Variable, array: Array) -> None:
    """Keep an array that has the variable's type and that nobody else will write to."""
    array.flags.writeable = False
    variable._array = array


def variable(initial: Initial, axes: Iterable[Axis] = (), dtype: DTypeLike = FLOAT32, name: str = "") -> Variable:
    """A weight, which training changes. `initial` is an array, a number, or a function of the shape."""
    return Variable(TensorType(as_dtype(dtype), tuple(axes)), scoped(name), initial, trainable=True)


def persistent(initial: Initial, axes: Iterable[Axis] = (), dtype: DTypeLike = FLOAT32, name: str = "") -> Variable:
    """A variable that is not trained, such as a counter or a running mean."""
    return Variable(TensorType(as_dtype(dtype), tuple(axes)), scoped(name), initial, trainable=False)


def variables(*tensors: Tensor | Value) -> list[Variable]:
    """The variables and persistent tensors that these depend on, oldest first."""
    return variables_between([], tensors)


def variables_between(inputs: Iterable[Tensor | Value], outputs: Iterable[Tensor | Value]) -> list[Variable]:
    """Those that `outputs` need when `inputs` are given. An input may be a variable, or any tensor further on."""
    nodes = ancestors((x.value for x in outputs), stop={x.value for x in inputs}.__contains__)
    leaves = (node.attributes for node in nodes if node.primitive is PLACEHOLDER)
    return oldest_first(attributes["variable"] for attributes in leaves if "variable" in attributes)


def oldest_first(found: Iterable[Variable]) -> list[Variable]:
    """Each once, in the order of their making, which is the same on every run of a script."""
    return sorted(set(found), key=lambda each: each._serial)


def by_unique_name(found: Iterable[Variable]) -> dict[str, Variable]:
    """Oldest first. A name that is taken gets a number, as in "weights#1"."""
    named: dict[str, Variable] = {}
    for each in oldest_first(found):
        named[unused_name(each.name or "variable", named, "#")] = each
    return named


@dataclass(frozen=True, eq=False)
class Assignment:
    """A variable's next value, which has its dtype and its axes in its order."""

    variable: Variable
    value: Tensor


def assign(variable: Variable, value: Tensor | float) -> Assignment:
    """Describe a change, which a `function` that has it among its `updates` makes on each call.

    `value` lines up by axis name, and is repeated along the axes that it lacks.
    """
    if not isinstance(variable, Variable):
        raise Error(f"only a variable can be assigned to, not {variable!r}")
    with located(_place(variable)):
        if not isinstance(value, Tensor):
            if isinstance(value, Value) or np.ndim(value):
                raise ShapeError("the value has no axis names", "Name its axes with `constant` or `cast_axes`.")
            value = Tensor(ops.as_value(value, variable.dtype))
        if value.dtype != variable.dtype:
            raise ShapeError(f"it has dtype {variable.dtype} and the value {value.dtype}")
        check_has_axes(variable.axes, value, "the value")
        return Assignment(variable, broadcast(value, variable.axes))
