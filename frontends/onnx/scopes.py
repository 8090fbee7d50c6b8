"""What a tensor's name means in a graph, in a subgraph, or in one call of a function."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import NamedTuple, TypeAlias

from frontends.common.nodes import Port
from frontends.onnx.schema import Message
from ngcore.support.errors import Error, Unsupported

# What the oldest release of the onnx package that ngimport allows knows. About a later opset, the package is asked.
_KNOWN_OPSET = 29

# A function's domain, name and overload.
FunctionKey: TypeAlias = tuple[str, str, str]


class Argument(NamedTuple):
    """An attribute, and where it was written: a graph reads the names of that place, wherever it is passed."""

    attribute: Message
    scope: Scope


@dataclass(eq=False, repr=False)
class Scope:
    """A body of nodes with tensor names of its own."""

    body: Iterable[Message]
    opsets: Mapping[str, int]
    # What each name stands for: a tensor, a name in another scope, or None for an argument that is left out.
    names: dict[str, Port | tuple[Scope, str] | None]
    # The attributes of the call that this is, or is inside.
    arguments: Mapping[str, Argument] = field(default_factory=dict)
    prefix: str = ""
    callers: tuple[FunctionKey, ...] = ()
    # The name and operator of the outermost of those calls.
    call: tuple[str, str] | None = None
    # Where a subgraph finds the names that it does not define.
    outer: Scope | None = None

    def define(self, name: str, meaning: Port | tuple[Scope, str]) -> None:
        if name in self.names:
            raise Error(f"the tensor {name!r} is written twice")
        self.names[name] = meaning

    def find(self, name: str) -> Port | None:
        if isinstance(own := self.names.get(name), Port):
            return own
        place, passed = (self, name), set()
        while place not in passed:
            passed.add(place)
            scope, name = place
            if name not in scope.names:
                if scope.outer is None:
                    raise Error(f"nothing in the model produces the tensor {name!r}")
                place = scope.outer, name
            elif isinstance(meaning := scope.names[name], Port) or meaning is None:
                return meaning
            else:
                place = meaning
        raise Error(f"the tensor {name!r} is defined as itself")


def domain_of(name: str) -> str:
    return "" if name == "ai.onnx" else name


def opsets_of(imports: Iterable[Message]) -> dict[str, int]:
    opsets = {domain_of(each.domain): each.version for each in imports}
    version = opsets.get("", 1)
    newest = _KNOWN_OPSET if version <= _KNOWN_OPSET else import_module("onnx.defs").onnx_opset_version()
    if version < 1:
        raise Error(f"the file is damaged: it states opset {version}")
    if version > newest:
        raise Unsupported(
            f"it uses opset {version}, and the newest that is supported is {newest}",
            "A newer release of the onnx package may know it. Otherwise export the model at an older opset.",
        )
    return opsets


def require_text(*names: object) -> None:
    """Protobuf hands out bytes for a string that is not UTF-8."""
    for name in names:
        if not isinstance(name, str):
            raise Error(f"the file is damaged: the name {name!r} is not text")
