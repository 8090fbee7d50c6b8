"""Tensors whose axes all have names, and arithmetic that lines them up by those names."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ngcore import ops
from ngcore.ir import graph as ir
from ngcore.ir.axes import Axis, Role, TensorType
from ngcore.ir.graph import Value
from ngcore.ir.lengths import Length, Symbol
from ngcore.ir.operators import Operators
from ngcore.named.scopes import scoped
from ngcore.support.dtypes import FLOAT32, DType, as_dtype
from ngcore.support.errors import ShapeError, near_matches

AxisKey: TypeAlias = Axis | str | Role
AxisKeys: TypeAlias = AxisKey | Iterable[AxisKey]
# The axes that `flatten_at` merged into one, each with its length.
Parts: TypeAlias = tuple[tuple[Axis, ops.Size], ...]


def axis(name: str, length: int | None = None, role: Role = Role.NONE) -> Axis:
    """An axis. Without a length, each run takes it from the inputs, where it must be the same everywhere."""
    return Axis(name, role, Symbol(name) if length is None else int(length))


class Tensor(Operators):
    """A value whose axes have distinct names. `value` is the same thing for the positional builder."""

    __slots__ = ("_flattened", "value")

    def __init__(self, value: Value, _flattened: Mapping[str, Parts] | None = None) -> None:
        names = [axis.name for axis in value.axes]
        if not all(names) or len(set(names)) < len(names):
            raise ShapeError(f"the axes {list(value.axes)} need distinct names", "`cast_axes` gives them new ones.")
        self.value = value
        self._flattened = {name: parts for name, parts in (_flattened or {}).items() if name in names}

    @property
    def dtype(self) -> DType:
        return self.value.dtype

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self.value.axes

    @property
    def shape(self) -> tuple[Length, ...]:
        return self.value.shape

    @property
    def name(self) -> str:
        return self.value.name

    def named(self, name: str) -> Self:
        """Give the tensor a name, which printed graphs and errors use, and return it."""
        self.value.named(scoped(name))
        return self

    def axis(self, key: AxisKey) -> Axis:
        """The one axis with this name or role."""
        return self.axes[place(self, key)]

    def __getitem__(self, key: Any) -> Tensor:
        """Index by position, as NumPy does, or with a mapping from axes to integers and slices."""
        if isinstance(key, Mapping):
            by_place = dict(zip(places(self, key), key.values(), strict=True))
            key = tuple(by_place.get(i, slice(None)) for i in range(len(self.axes)))
        items = key if isinstance(key, tuple) else (key,)
        return derived(self.value[tuple(item.value if isinstance(item, Tensor) else item for item in items)], self)

    def _apply(self, operation: str, *operands: Any) -> Any:
        return by_name(getattr(ops, operation), *operands)

    def __repr__(self) -> str:
        return repr(self.value)


def derived(value: Value, *sources: Tensor) -> Tensor:
    """Wrap a result, which remembers how those of its axes that are still whole were flattened."""
    flattened = {name: parts for source in sources for name, parts in source._flattened.items()}
    whole = {(axis.name, axis.length) for source in sources for axis in source.axes if axis.name in source._flattened}
    return Tensor(value, {axis.name: flattened[axis.name] for axis in value.axes if (axis.name, axis.length) in whole})


def place(x: Tensor, key: AxisKey) -> int:
    wanted = key.name if isinstance(key, Axis) else key
    found = [i for i, axis in enumerate(x.axes) if wanted in (axis.name, axis.role)]
    if len(found) != 1:
        what = f"with the role {wanted.name}" if isinstance(wanted, Role) else f"named {wanted!r}"
        hint = near_matches(wanted, (axis.name for axis in x.axes)) if isinstance(wanted, str) else ""
        raise ShapeError(f"{list(x.axes)} has {len(found) or 'no'} axes {what}", hint)
    return found[0]


def places(x: Tensor, keys: AxisKeys) -> list[int]:
    return [place(x, key) for key in ([keys] if isinstance(keys, Axis | str | Role) else keys)]


def lined_up(x: Tensor, names: Sequence[str]) -> Value:
    """`x` with its axes in the order of `names`, ready to broadcast by position."""
    own = [axis.name for axis in x.axes]
    ordered = ops.transpose(x.value, [own.index(name) for name in names if name in own])
    start = min((names.index(name) for name in own), default=len(names))
    return ops.expand_dims(ordered, [i for i, name in enumerate(names[start:]) if name not in own])


def check_shared_axes(*tensors: Tensor, stretch: bool) -> None:
    """Axes of one name must have one length, or if they may `stretch`, length 1."""
    check_lengths(axis for x in tensors for axis in x.axes if not (stretch and axis.length == 1))


def check_lengths(axes: Iterable[Axis], hint: str = "") -> None:
    seen: dict[str, int] = {}
    for each in axes:
        if isinstance(each.length, int) and seen.setdefault(each.name, each.length) != each.length:
            raise ShapeError(f"axis {each.name!r} has length {seen[each.name]} and length {each.length}", hint)


def check_has_axes(whole: Sequence[Axis], part: Tensor, what: str) -> None:
    """Every axis of `part` must be one of `whole`, where arithmetic would quietly add it or stretch it."""
    names = [axis.name for axis in whole]
    if strays := [axis for axis in part.axes if axis.name not in names]:
        raise ShapeError(f"{what} has the axes {strays}, which {list(whole)} lacks")
    check_lengths([*whole, *part.axes])


def by_name(operation: Callable[..., Value], *operands: Any) -> Tensor:
    """Apply an element-wise operation. The result has the first operand's axes, then those that others add."""
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    if any(isinstance(x, Value) or (not isinstance(x, Tensor) and np.ndim(x)) for x in operands):
        raise ShapeError("an operand has no axis names", "Name its axes with `constant` or `cast_axes`.")
    check_shared_axes(*tensors, stretch=True)
    axes: dict[str, Axis] = {}
    for each in (axis for x in tensors for axis in x.axes):
        axes.setdefault(each.name, each)
    result = operation(*(lined_up(x, list(axes)) if isinstance(x, Tensor) else x for x in operands))
    return derived(relabelled(result, axes.values()), *tensors)


def relabelled(value: Value, axes: Iterable[Axis]) -> Value:
    """`value` with the names and roles of `axes`, whatever their lengths."""
    return ops.label(value, [Axis(axis.name, axis.role) for axis in axes])


def placeholder(axes: Iterable[Axis], dtype: DTypeLike = FLOAT32, name: str = "") -> Tensor:
    """An input of a graph."""
    return Tensor(ir.placeholder(TensorType(as_dtype(dtype), tuple(axes)), scoped(name)))


def constant(value: ArrayLike, axes: Iterable[Axis] = (), dtype: DTypeLike | None = None, name: str = "") -> Tensor:
    """A copy of an array, or a number that fills `axes`. Python's floats become float32."""
    array, axes = owned_array(value, dtype), tuple(axes)
    if array.ndim == 0 and axes:
        return Tensor(ops.label(ops.full([ops.axis_length(axis) for axis in axes], array), axes)).named(name)
    if array.ndim == len(axes):
        axes = tuple(
            a.resized(n) if not isinstance(a.length, int) else a for a, n in zip(axes, array.shape, strict=True)
        )
    return Tensor(ir.constant(array, axes=axes, name=scoped(name)))


def owned_array(value: ArrayLike, dtype: DTypeLike | None) -> Any:
    """A copy, since weights are packed at the first run and a later change would reach only some plans."""
    array = np.array(value, dtype)
    from_python = dtype is None and not isinstance(value, np.ndarray | np.generic)
    return array.astype(FLOAT32) if from_python and array.dtype.kind == "f" else array
