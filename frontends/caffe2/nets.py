"""Nets and their operators, and which blobs each reads and writes, subnets included."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from frontends.caffe2.messages import text
from ngcore.support.caching import cached_property
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error

# The outputs that hold no tensor: a mask that stays empty at test time, and workspaces.
_HOLLOW_OUTPUTS = {"Dropout": slice(1, None), "CreateScope": slice(None), "RecurrentNetwork": slice(-1, None)}


@dataclass(frozen=True)
class Floats:
    """A long list of floats, decoded when it is needed."""

    decode: Callable[[], Array]

    def __repr__(self) -> str:
        return "[...]"


class Use(NamedTuple):
    """One reading of a blob that its net has not written for certain."""

    blob: str
    operator: Operator
    place: int
    # Whether a branch or a loop before it writes the blob, if it runs.
    may_be_set: bool = False


@dataclass(repr=False)
class Operator:
    type: str
    inputs: list[str]
    outputs: list[str]
    # A number, bytes, a tuple of one of those, `Floats` or a `Net`.
    arguments: dict[str, Any] = field(default_factory=dict)
    name: str = ""
    engine: str = ""

    @property
    def label(self) -> str:
        """Few operators have a name, so most go by a blob."""
        return self.name or next(iter(self.outputs or self.inputs), self.type)

    @property
    def uses(self) -> list[Use]:
        return [Use(blob, self, place) for place, blob in enumerate(self.inputs)]

    @property
    def reads(self) -> list[str]:
        return [use.blob for use in self.uses]

    @property
    def writes(self) -> list[str]:
        """The blobs that it may write."""
        return self.outputs

    @property
    def listed_writes(self) -> set[str]:
        """The blobs that the file lists as written by it. A recorder counts writes by these."""
        return set(self.outputs)

    @property
    def sure_writes(self) -> set[str]:
        return set(self.writes)

    @property
    def hollow_outputs(self) -> list[str]:
        return self.outputs[_HOLLOW_OUTPUTS.get(self.type, slice(0))]

    @property
    def results(self) -> list[str]:
        """The tensors that it writes and does not go on to read itself."""
        return [blob for blob in self.writes if blob not in self.hollow_outputs]

    def subnet(self, name: str, required: bool = True) -> Net:
        net = self.arguments.get(name, None if required else Net())
        if not isinstance(net, Net):
            raise Error(f"{self} has no net in its argument {name!r}")
        return net

    def columns(self, **kinds: builtins.type) -> list[tuple[Any, ...]]:
        """The rows of several lists of integers or strings, which must be equally long."""
        lists = []
        for name, kind in kinds.items():
            items = self.arguments.get(name, ())
            if not isinstance(items, tuple) or not all(isinstance(x, bytes if kind is str else kind) for x in items):
                raise Error(f"{self}: its argument {name!r} must be a list of {kind.__name__}")
            lists.append([text(item) for item in items] if kind is str else list(items))
        if len(set(map(len, lists))) > 1:
            raise Error(f"{self}: its arguments {', '.join(kinds)} differ in length")
        return list(zip(*lists, strict=True))

    def __repr__(self) -> str:
        return f"node {self.label!r} ({self.type})"


@dataclass
class Net:
    operators: list[Operator] = field(default_factory=list)
    external_inputs: list[str] = field(default_factory=list)
    external_outputs: list[str] = field(default_factory=list)

    @cached_property
    def writes(self) -> dict[str, Operator]:
        """Each blob that may be written, with its last writer."""
        return {blob: operator for operator in self.operators for blob in operator.writes}

    @cached_property
    def sure_writes(self) -> set[str]:
        return {blob for operator in self.operators for blob in operator.sure_writes}

    @cached_property
    def hollow_blobs(self) -> set[str]:
        return {blob for blob, writer in self.writes.items() if blob in writer.hollow_outputs}

    @cached_property
    def uses(self) -> list[Use]:
        """The readings that may see a value from outside."""
        found: list[Use] = []
        surely: set[str] = set()
        possibly: set[str] = set()
        for operator in self.operators:
            exposed = (use for use in operator.uses if use.blob not in surely)
            found += (use._replace(may_be_set=True) if use.blob in possibly else use for use in exposed)
            surely.update(operator.sure_writes)
            possibly.update(operator.writes)
        return found

    @cached_property
    def outside_reads(self) -> dict[str, list[Use]]:
        found: dict[str, list[Use]] = {}
        for use in self.uses:
            found.setdefault(use.blob, []).append(use)
        return found

    @cached_property
    def unread(self) -> list[str]:
        """The tensors that nothing reads after they are written."""
        unread: set[str] = set()
        for operator in self.operators:
            unread.difference_update(operator.reads, operator.writes)
            unread.update(operator.results)
        return [blob for blob in self.writes if blob in unread]

    @property
    def results(self) -> list[str]:
        """The outputs of a net that lists none: the unread tensors that have a value whichever branches run."""
        return [blob for blob in self.unread if blob in self.sure_writes or blob in self.outside_reads]

    def with_live_writes(self, wanted: Iterable[str]) -> list[tuple[Operator, set[str]]]:
        """Each operator, with those of its writes that a later one may read or that are `wanted` at the end."""
        live, found = set(wanted), []
        for operator in reversed(self.operators):
            found.append((operator, live.intersection(operator.writes)))
            live.difference_update(operator.sure_writes)
            live.update(operator.reads)
        return found[::-1]
