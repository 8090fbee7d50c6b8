"""What a blob can hold besides a plain tensor, and how that reaches translators and users."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, repeat
from typing import Any, TypeAlias

import numpy as np

from frontends.common.driver import Driver
from frontends.common.nodes import Port, SourceNode
from frontends.common.source import Effects, Source, SourceLayer
from frontends.common.translators import Registry, Translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.caching import cached_property
from ngcore.support.errors import Error
from ngcore.support.records import record

# The operator of a node that stands for a blob before anything has written it.
UNSET = "<unset>"
# That of a node that hands its first operand on once the others, which are checks, have passed.
CHECKED = "<checked>"
_SCALES = np.finfo(np.float32)


@dataclass(frozen=True)
class Grid:
    """A code stands for the real number (code - zero_point) * scale."""

    scale: np.float32
    zero_point: int

    @staticmethod
    def of(node: SourceNode) -> Grid:
        """That of an Int8 operator's result."""
        scale, zero_point = node.attributes.get("Y_scale", 1), node.attributes.get("Y_zero_point", 0)
        if not isinstance(scale, int | float) or not float(_SCALES.smallest_subnormal) <= scale <= float(_SCALES.max):
            raise Error(f"its Y_scale must be a positive number, not {scale!r}")
        if zero_point not in range(256):
            raise Error(f"its Y_zero_point must be an integer from 0 to 255, not {zero_point!r}")
        return Grid(np.float32(scale), int(zero_point))

    def multiplier(self, *factors: Grid) -> np.float32:
        """From steps of the product of `factors` to steps of this grid, worked out in float32 as Caffe2 does."""
        with np.errstate(over="ignore"):
            multiplier = np.float32(math.prod(each.scale for each in factors)) / self.scale
        if np.isinf(multiplier):
            raise Error(f"its Y_scale, {self.scale:g}, is too small beside its inputs' scales")
        return multiplier

    def __repr__(self) -> str:
        return f"scale {self.scale:g} and zero point {self.zero_point}"


@dataclass(frozen=True, eq=False)
class Quantized:
    """An int8 tensor. Its codes are uint8, or int32 for a bias."""

    value: Value
    grid: Grid


@dataclass(frozen=True)
class Unset:
    """A blob that holds no tensor. That is a fault only where something reads it."""

    what: str = field(compare=False)

    def error(self) -> Error:
        return Error(f"{self.what} holds no tensor: nothing that has run has put one there")


Blob: TypeAlias = Value | Quantized | Unset


def tensor_in(blob: Blob) -> Value:
    if isinstance(blob, Unset):
        raise blob.error()
    return blob.value


@record
class _CheckingTranslator(Translator):
    """An operand must be a plain tensor, unless its parameter is annotated `Quantized` or `Blob`."""

    @cached_property
    def _annotations(self) -> list[Any]:
        return [p.annotation for p in self._parameters.values() if p.takes_operands]

    def __call__(self, node: SourceNode, operands: Sequence[Any]) -> list[Any]:
        annotations = chain(self._annotations, repeat(self._annotations[-1] if self._annotations else Value))
        for place, (operand, annotation) in enumerate(zip(operands, annotations, strict=False)):
            if annotation == Blob:
                continue
            tensor_in(operand)
            if annotation is Quantized and not isinstance(operand, Quantized):
                raise Error(f"its input {place} must be an int8 tensor with a scale, as Int8Quantize makes")
            if annotation is not Quantized and isinstance(operand, Quantized):
                raise Error(f"its input {place} is an int8 tensor, which Int8Dequantize must turn into floats first")
        return super().__call__(node, operands)


@cache
def _checking(translator: Translator) -> Translator:
    return _CheckingTranslator(translator.function, translator.since, translator.ignored)


def _unset(*, node: SourceNode) -> Unset:
    return Unset(f"blob {node.name!r}")


def _checked(x: Value, *checks: Value) -> Value:
    return ops.after(x, *checks)


_OWN_TRANSLATORS: dict[str, Callable[..., Blob]] = {UNSET: _unset, CHECKED: _checked}


class BlobRegistry(Registry):
    def find(self, node: SourceNode) -> Translator | None:
        if node.op in _OWN_TRANSLATORS:
            return Translator(_OWN_TRANSLATORS[node.op], 0, self.ignores)
        translator = super().find(node)
        return translator and _checking(translator)


@dataclass(eq=False, repr=False)
class Caffe2Source(Source):
    # The predict net's operators, and each of their writes by its key in a recording.
    operators: list[SourceLayer] = field(default_factory=list)
    writes: dict[str, Port] = field(default_factory=dict)
    checks: list[Port] = field(default_factory=list)
    # The last value of each of the `variables`.
    updates: dict[str, Port] = field(default_factory=dict)

    def effects(self, outputs: Collection[Port], fed: Collection[Port]) -> Effects:
        """A net runs whole. A user who fetches only its first part is spared the checks of the rest."""
        checks = self.checks
        if checks and not {*outputs} >= {*self.outputs.values()}:
            places = {node: place for place, node in enumerate(self.nodes)}
            last = max((places.get(port.node, 0) for port in outputs), default=0)
            checks = [port for port in checks if places[port.node] <= last]
        return Effects(checks, writes=self.updates)

    def layers(self, nodes: Sequence[SourceNode]) -> list[SourceLayer]:
        """An operator's other nodes come along: those for the blobs that a subnet only works in."""
        needed = set(nodes)
        return [layer for layer in self.operators if not needed.isdisjoint(layer.nodes)]

    def recorded_port(self, key: str) -> Port | None:
        return self.writes.get(key)


class Caffe2Driver(Driver):
    """To a user an int8 tensor is its codes, on the grid that its operator states."""

    def enter(self, port: Port, value: Value) -> Blob:
        if port.output or not port.node.op.startswith("Int8") or port.node.op == "Int8Dequantize":
            return value
        codes = np.dtype(np.int32 if port.node.op == "Int8GivenIntTensorFill" else np.uint8)
        if value.dtype != codes:
            raise Error(
                f"{port.node} makes an int8 tensor, so it is fed as quantised {codes} values, not as {value.dtype}"
            )
        return Quantized(value, Grid.of(port.node))

    def leave(self, result: Blob) -> Value:
        return tensor_in(result)
