"""What is known of a tensor's type, which may be less than a graph needs."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal, TypeAlias

from ngcore.ir.axes import Axis, TensorType, unnamed
from ngcore.ir.containers import BOX, ListType, OptionalType
from ngcore.support.dtypes import STRING, DType, short_name
from ngcore.support.records import value_record

Kind: TypeAlias = Literal["tensor", "list", "optional tensor", "optional list"]


@value_record
class TensorSpec:
    """A tensor's dtype and axes, each None where it is not known; for a list, those of its elements."""

    dtype: DType | None = None
    axes: tuple[Axis, ...] | None = None
    kind: Kind = "tensor"

    @staticmethod
    def of(type: TensorType) -> TensorSpec:
        if isinstance(type, OptionalType):
            item = TensorSpec.of(type.item)
            return replace(item, kind="optional list" if item.kind == "list" else "optional tensor")
        if isinstance(type, ListType):
            shapes = type.element_shapes
            return TensorSpec(type.element_dtype, unnamed(shapes[0]) if len(shapes) == 1 else None, "list")
        return TensorSpec() if type.dtype == BOX else TensorSpec(type.dtype, type.axes)

    @property
    def shape(self) -> tuple[int | None, ...] | None:
        """The lengths, with None for a free one."""
        if self.axes is None:
            return None
        return tuple(axis.length if isinstance(axis.length, int) else None for axis in self.axes)

    def differs_in_lengths(self, shape: tuple[int, ...]) -> bool:
        """Whether `shape` has this rank, and yet does not fit."""
        own = self.shape or ()
        return len(own) == len(shape) and any(n not in (None, m) for n, m in zip(own, shape, strict=True))

    def as_data(self) -> dict[str, object]:
        """As JSON has it."""
        return {
            "dtype": None if self.dtype is None else "str" if self.dtype == STRING else self.dtype.name,
            "shape": self.shape,
            "axes": None if self.axes is None else [axis.name for axis in self.axes],
            "kind": self.kind,
        }

    def __repr__(self) -> str:
        dtype = "?" if self.dtype is None else short_name(self.dtype)
        prefix = self.kind.replace("tensor", "").replace("list", "list of ")
        return f"{prefix}{dtype}{'[...]' if self.axes is None else list(self.axes)}"


def declared_type(spec: TensorSpec) -> TensorType | None:
    """The graph's type for an input, if the spec leaves nothing open."""
    if spec.dtype is None or spec.axes is None:
        return None
    type = TensorType(spec.dtype, spec.axes)
    type = ListType(spec.dtype).holding(type.shape) if "list" in spec.kind else type
    return OptionalType(type) if "optional" in spec.kind else type
