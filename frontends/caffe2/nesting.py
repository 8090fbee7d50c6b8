"""The operators that hold nets. What they read and write follows from those, whatever their own lists say."""

from __future__ import annotations

from typing import NamedTuple

from frontends.caffe2.messages import text
from frontends.caffe2.nets import Net, Operator, Use
from ngcore.support.caching import cached_property
from ngcore.support.errors import Error


class _Conditional(Operator):
    """Its nets run among the parent's blobs, as its first input decides."""

    @property
    def condition(self) -> str:
        if not self.inputs:
            raise Error(f"{self} has no condition")
        return self.inputs[0]

    @property
    def listed_writes(self) -> set[str]:
        nets = (net for net in self.arguments.values() if isinstance(net, Net))
        return {blob for net in nets for operator in net.operators for blob in operator.listed_writes}


class If(_Conditional):
    @cached_property
    def branches(self) -> tuple[Net, Net]:
        return self.subnet("then_net"), self.subnet("else_net", required=False)

    @property
    def uses(self) -> list[Use]:
        return [Use(self.condition, self, 0), *(use for net in self.branches for use in net.uses)]

    @property
    def writes(self) -> list[str]:
        return list(dict.fromkeys(blob for net in self.branches for blob in net.writes))

    @property
    def sure_writes(self) -> set[str]:
        return self.branches[0].sure_writes & self.branches[1].sure_writes

    @property
    def results(self) -> list[str]:
        return [blob for net in self.branches for blob in net.unread]


class While(_Conditional):
    @cached_property
    def test(self) -> Net:
        """It runs before each look at the condition."""
        return self.subnet("cond_net", required=False)

    @cached_property
    def round(self) -> Net:
        """What runs between one look at the condition and the next."""
        return Net([*self.subnet("loop_net").operators, *self.test.operators])

    @property
    def uses(self) -> list[Use]:
        later = [Use(self.condition, self, 0), *self.round.uses]
        return [*self.test.uses, *(use for use in later if use.blob not in self.test.sure_writes)]

    @property
    def writes(self) -> list[str]:
        return list(self.round.writes)

    @property
    def sure_writes(self) -> set[str]:
        return self.test.sure_writes

    @property
    def results(self) -> list[str]:
        return [blob for blob in self.round.unread if blob != self.condition]


class Do(Operator):
    """Its net has a scope of its own, in which some names stand for the parent's blobs."""

    @property
    def net(self) -> Net:
        return self.subnet("net")

    @cached_property
    def bindings(self) -> dict[str, str]:
        """From inner names to outer ones. The last input and the last output are the scope itself."""
        outer = [*self.inputs[:-1], *self.outputs[:-1]]
        pairs = self.columns(inner_blobs=str, outer_blobs_idx=int)
        if not all(0 <= index < len(outer) for _, index in pairs):
            raise Error(f"{self}: its outer_blobs_idx must be below {len(outer)}, the number of its blobs")
        bindings = {inner: outer[index] for inner, index in pairs}
        if len(set(bindings.values())) < len(pairs):
            raise Error(f"{self} binds a blob twice")
        return bindings

    def _outer(self, blobs: list[str]) -> list[str]:
        return [self.bindings[blob] for blob in blobs if blob in self.bindings]

    @property
    def uses(self) -> list[Use]:
        return [use._replace(blob=self.bindings[use.blob]) for use in self.net.uses if use.blob in self.bindings]

    @property
    def writes(self) -> list[str]:
        return self._outer(list(self.net.writes))

    @property
    def sure_writes(self) -> set[str]:
        return set(self._outer(list(self.net.sure_writes)))

    @property
    def results(self) -> list[str]:
        return self._outer(self.net.unread)


class Link(NamedTuple):
    """At step t, the step net's blob `inner` is `window` rows of `buffer`, from row t + `offset` on."""

    inner: str
    buffer: str
    offset: int
    window: int


class Alias(NamedTuple):
    """After the last step, `blob` is the rows of `buffer` from `offset` on."""

    blob: str
    buffer: str
    offset: int


class RecurrentNetwork(Operator):
    """Its step net sees the parent's blobs, and rows of buffers: the states, and sequences from outside."""

    @property
    def step(self) -> Net:
        return self.subnet("step_net")

    @property
    def timestep(self) -> str:
        name = self.arguments.get("timestep")
        return text(name) if isinstance(name, bytes) else "timestep"

    @cached_property
    def states(self) -> dict[str, str]:
        """Each state's buffer, and the blob that has its first rows."""
        pairs = self.columns(recurrent_states=str, initial_recurrent_state_ids=int)
        if not self.inputs or not all(0 <= index < len(self.inputs) for _, index in pairs):
            raise Error(f"{self} has too few inputs for a sequence and its initial_recurrent_state_ids")
        return {state: self.inputs[index] for state, index in pairs}

    @cached_property
    def links(self) -> list[Link]:
        kinds = {"link_internal": str, "link_external": str, "link_offset": int}
        if self.arguments.get("link_window"):
            return [Link(*row) for row in self.columns(**kinds, link_window=int)]
        return [Link(inner, buffer, offset, 1) for inner, buffer, offset in self.columns(**kinds)]

    @cached_property
    def aliases(self) -> list[Alias]:
        return [Alias(*row) for row in self.columns(alias_dst=str, alias_src=str, alias_offset=int)]

    @cached_property
    def shared_uses(self) -> list[Use]:
        """The step net's readings of the parent's blobs."""
        own = {self.timestep, *(link.inner for link in self.links)}
        return [use for use in self.step.uses if use.blob not in own]

    @property
    def uses(self) -> list[Use]:
        buffers = [link.buffer for link in self.links] + [alias.buffer for alias in self.aliases]
        direct = [*self.inputs[:1], *self.states.values(), *(blob for blob in buffers if blob not in self.states)]
        return [*(Use(blob, self, place) for place, blob in enumerate(direct)), *self.shared_uses]

    @property
    def writes(self) -> list[str]:
        return [*(alias.blob for alias in self.aliases), *self.hollow_outputs]


NESTING: dict[str, type[Operator]] = {each.__name__: each for each in (If, While, Do, RecurrentNetwork)}
