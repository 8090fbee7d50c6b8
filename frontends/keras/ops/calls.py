"""One call of a layer, and the source nodes that it becomes.

A mask is a tensor like any other, with nodes of its own. Which layers get one is settled while the file is read.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeAlias

from frontends.common.nodes import Port, SourceNode
from frontends.keras.config.layers import Layer
from frontends.keras.config.values import leaves, map_leaves


@dataclass(frozen=True)
class Tensor:
    port: Port
    mask: Tensor | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class LayerNode(SourceNode):
    """Its inputs are the tensors among its arguments and keywords, then its weights, then any mask."""

    layer: Layer
    arguments: Sequence[Any]
    keywords: Mapping[str, Any]
    weights: Mapping[str, Port]

    @property
    def aliases(self) -> Sequence[str]:
        """All Lambdas have one class, so a user's translator may go by the layer's name."""
        return () if self.op.endswith(".mask") or self.op != self.layer.class_name else (self.name, self.layer.name)


class Builder(Protocol):
    def apply(self, call: Call) -> list[Tensor]:
        """A layer's results, with their masks."""

    def node(self, call: Call, op: str) -> list[Tensor]:
        """The results of a single node that takes the call's arguments, and its layer's config and weights."""

    def add(self, node: SourceNode) -> None:
        """A node of another kind, such as a constant."""

    def state(self, name: str, shape: Sequence[int], layer: Layer) -> Tensor:
        """A tensor that starts as zeros with the model's batch in front, and that `write` replaces after each run."""

    def write(self, state: Tensor, value: Tensor) -> None: ...


@dataclass(frozen=True)
class Call:
    """Its arguments and keywords hold `Tensor`s, nested in any way among plain values."""

    builder: Builder
    name: str
    layer: Layer
    arguments: Sequence[Any]
    keywords: Mapping[str, Any] = field(default_factory=dict)
    # How many of its results the model reads.
    count: int = 1

    @property
    def first(self) -> Any:
        return self.arguments[0] if self.arguments else next(iter(self.keywords.values()), None)

    @property
    def mask(self) -> Any:
        """The mask that was passed, or else the first argument's, nested as that is. None if there is none at all."""
        for mask in (self.keywords.get("mask"), masks_of(self.first)):
            if tensors_in(mask):
                return mask
        return None

    @property
    def given_mask(self) -> Any:
        """What the layer's `mask` parameter gets. Keras 3 fills it in only if a single argument holds tensors."""
        holders = [each for each in (*self.arguments, *self.keywords.values()) if tensors_in(each)]
        is_left_out = self.layer.release.major >= 3 and len(holders) > 1 and not tensors_in(self.keywords.get("mask"))
        return None if is_left_out else self.mask

    def step(self, op: str, *arguments: Any, **keywords: Any) -> Tensor:
        """The result of a node that does a part of the layer's work. It gets no config and no weights."""
        bare = Layer(op, self.layer.name, {"dtype": self.layer.config.get("dtype")}, self.layer.release)
        call = replace(self, name=f"{self.name}/{op.rpartition('.')[2]}", layer=bare, count=1)
        return self.builder.node(replace(call, arguments=arguments, keywords=keywords), op)[0]


def tensors_in(nested: Any) -> list[Tensor]:
    return [leaf for leaf in leaves(nested) if isinstance(leaf, Tensor)]


def masks_of(nested: Any) -> Any:
    return map_leaves(lambda leaf: leaf.mask if isinstance(leaf, Tensor) else None, nested)


# The mask of a call's first result, or a list with one for each result.
MaskRule: TypeAlias = Callable[[Call], Tensor | list[Tensor | None] | None]


def drop_mask(call: Call) -> None:
    return None


def keep_mask(call: Call) -> Tensor | None:
    return next(leaves(call.mask), None)
