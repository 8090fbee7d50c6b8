"""Another model, called by the source's names and in the source's layout."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from frontends.common.sparse_rows import is_entries, to_dense, to_ids
from frontends.common.specs import TensorSpec
from ngcore.support.dtypes import FLOAT32, is_integer
from ngcore.support.errors import Error, listing, located, near_matches
from ngimport.comparison.ragged_batches import Arrays, Batch, lengths_name
from ngimport.comparison.tolerances import OTHERS
from ngimport.execution.interface import find_input
from ngimport.execution.runner import Runner

# "NHWC:NCHW" is the source's order of axes, and then the other model's. One for all tensors of that rank, or by name.
Layouts: TypeAlias = str | Mapping[str, str] | None

_MAP = "Pair them with --map NAME=OTHER_NAME (names=)."


@dataclass(frozen=True)
class Other:
    """The other model, by its own names."""

    inputs: Mapping[str, TensorSpec]
    outputs: Collection[str]
    # From the names of outputs to those of the inputs that they cannot do without.
    needed: Callable[[list[str]], Collection[str]]
    # From each call's feeds, and the names of outputs, to those outputs for one call after another.
    calls: Callable[[Iterable[Arrays], list[str]], Iterator[Arrays]]
    takes_lists: bool = False
    # From the names of outputs to whether a run for them leaves state.
    keeps_state: Callable[[list[str]], bool] = lambda outputs: False


class Counterpart:
    def __init__(
        self, runner: Runner, other: Other, fed: Collection[str], names: Mapping[str, str], layouts: Layouts = None
    ) -> None:
        self._runner, self._other = runner, other
        self.notes: list[str] = []
        inputs, outputs = dict.fromkeys([*runner.needed_inputs(), *fed]), runner.interface.outputs
        known = {**runner.interface.inputs, **inputs, **outputs}
        self._layouts = _parsed(layouts)
        if strays := [name for name in (*names, *self._layouts) if name not in known and name != OTHERS]:
            raise Error(f"it has no input or output {listing(strays)}", near_matches(strays[0], known))
        if strays := [name for name in names.values() if name not in other.inputs and name not in other.outputs]:
            theirs = [*other.inputs, *other.outputs]
            raise Error(f"the other model has no {listing(strays)}; its inputs and outputs are {listing(theirs)}")
        self._used_layouts: set[str] = set()

        specs = {name: runner.spec(port) for name, port in runner.interface.inputs.items() if name in inputs}
        ports = runner.interface.inputs
        self.sequential = [name for name in specs if runner.source.packing.sequence_axis(ports[name], specs[name])]
        self.outputs = self._paired("output", outputs, other.outputs, other.outputs, names)
        self._require_outputs(outputs)
        self._fetched = self.outputs | _lengths_among(other.outputs, self.outputs, outputs, taken=outputs)
        self.needed = other.needed(list(self.fetched))
        lengths = {lengths_name(name) for name in other.inputs} if self.sequential else set()
        self.inputs = self._paired("input", inputs, other.inputs, {*self.needed} - lengths, names)
        self.inputs |= _lengths_among(other.inputs, self.inputs, self.sequential)
        if unfed := [name for name in self.needed if name not in self.inputs.values()]:
            raise Error(f"the other model takes {listing(unfed)}, and this one's inputs are {listing(inputs)}", _MAP)
        # The sparse inputs that the other model takes as ids, and so without their last axis.
        self._as_ids = {
            name
            for name, port in ports.items()
            if runner.source.packing.sparse.get(port) and name in self.inputs
            if is_integer(other.inputs[self.inputs[name]].dtype or FLOAT32)
        }
        self._lacks_sequence_axis = any(
            len(other.inputs[self.inputs[name]].axes or ()) + (name in self._as_ids) == len(specs[name].axes or ()) - 1
            for name in self.sequential
            if name in self.inputs
        )

    @property
    def fetched(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._fetched.values()))

    @property
    def pads(self) -> bool:
        return any(lengths_name(name) in self.inputs for name in self.sequential)

    @property
    def takes_ragged_batches(self) -> bool:
        return self._other.takes_lists or self.pads

    @property
    def keeps_state(self) -> bool:
        return self._other.keeps_state(list(self.fetched))

    def calls(self, feeds_by_call: Iterable[Arrays]) -> Iterator[Arrays]:
        """The results of one call after another."""
        if self._other.takes_lists or not self._runner.source.packing.takes_ragged_batches:
            return self._calls(feeds_by_call)
        return (self._on_sequences(Batch(self._runner, feeds)) for feeds in feeds_by_call)

    def _on_sequences(self, batch: Batch) -> Arrays:
        if self._lacks_sequence_axis:
            return batch.stepwise(self._run)
        if self.pads or not batch.is_ragged:
            return batch.padded(self._run)
        self.notes.append("the sequences differ in length, so the other model ran on one at a time")
        return batch.singly(self._run)

    def _run(self, feeds: Arrays) -> Arrays:
        return next(self._calls([feeds]))

    def _calls(self, feeds_by_call: Iterable[Arrays]) -> Iterator[Arrays]:
        given = map(self._by_their_names, feeds_by_call)
        return map(self._by_our_names, self._other.calls(given, list(self.fetched)))

    def _by_their_names(self, feeds: Arrays) -> Arrays:
        given = {name: self._in_their_form(name, feeds[name]) for name in self.inputs if name in feeds}
        return {self.inputs[name]: self._moved(name, value) for name, value in given.items()}

    def _in_their_form(self, name: str, value: Any) -> Any:
        with located(f"input {name!r}"):
            if name in self._as_ids:
                return to_ids(value)
            if is_entries(value) and not self._other.takes_lists:
                *_, width = self._runner.spec(find_input(self._runner.source, name)).shape or ()
                return to_dense(value, width or 0)
        return value

    def _by_our_names(self, results: Arrays) -> Arrays:
        moved = {name: self._moved(name, results.get(theirs), back=True) for name, theirs in self._fetched.items()}
        if unused := self._layouts.keys() - self._used_layouts:
            raise Error(f"no input or output has the rank of the layout {':'.join(self._layouts[min(unused)])}")
        return moved

    def _paired(
        self,
        side: str,
        ours: Collection[str],
        theirs: Collection[str],
        spare: Collection[str],
        names: Mapping[str, str],
    ) -> dict[str, str]:
        """By `names`, else by name as converters write it, and a last one with the last of those that are `spare`."""
        pairs = paired_by_name(ours, theirs, names)
        left = [name for name in ours if name not in pairs], [name for name in spare if name not in pairs.values()]
        if list(map(len, left)) == [1, 1]:
            (name,), (last,) = left
            pairs[name] = last
            self.notes.append(f"{side} {name!r} was paired with {last!r}, the only one left in the other model")
        return pairs

    def _require_outputs(self, outputs: Collection[str]) -> None:
        if not self.outputs:
            theirs = listing(self._other.outputs)
            raise Error(f"its outputs are {listing(outputs)}, and the other model's are {theirs}", _MAP)
        if unpaired := [name for name in outputs if name not in self.outputs]:
            self.notes.append(f"not compared, since the other model has no such output: {listing(unpaired)}")

    def _moved(self, name: str, value: Any, back: bool = False) -> Any:
        key = name if name in self._layouts else OTHERS
        if key not in self._layouts or not isinstance(value, np.ndarray):
            return value
        old, new = self._layouts[key][:: -1 if back else 1]
        if value.ndim != len(old):
            if key == OTHERS:
                return value
            raise Error(f"{name!r} has the shape {list(value.shape)}, which cannot be {old}")
        self._used_layouts.add(key)
        return np.ascontiguousarray(value.transpose([old.index(letter) for letter in new]))


def paired_by_name(ours: Collection[str], theirs: Collection[str], names: Mapping[str, str]) -> dict[str, str]:
    def bare(name: str) -> str:
        return name.removeprefix("serving_default_").removesuffix(":0").removesuffix("_out")

    pairs = {name: names[name] for name in ours if names.get(name) in theirs}
    for name in (name for name in ours if name not in pairs):
        spellings = [name, *(each for each in theirs if bare(each) == bare(name) and each not in ours)]
        if found := [each for each in spellings if each in theirs and each not in pairs.values()]:
            pairs[name] = found[0]
    return pairs


def _lengths_among(
    theirs: Collection[str], pairs: Mapping[str, str], names: Collection[str], taken: Collection[str] = ()
) -> dict[str, str]:
    found = {lengths_name(name): lengths_name(pairs[name]) for name in names if name in pairs}
    return {ours: name for ours, name in found.items() if name in theirs and ours not in (*pairs, *taken)}


def _parsed(layouts: Layouts) -> dict[str, tuple[str, str]]:
    parsed = {}
    for name, text in ({OTHERS: layouts} if isinstance(layouts, str) else layouts or {}).items():
        ours, _, theirs = str(text).upper().partition(":")
        if not ours or sorted(ours) != sorted(theirs) or len(set(ours)) < len(ours):
            raise Error(f"a change of layout is two orders of the same letters, such as NHWC:NCHW, not {text!r}")
        parsed[name] = ours, theirs
    return parsed
