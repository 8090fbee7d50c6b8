"""From tensors that depend on variables to something that runs: a function with state, or a graph without."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from ngcore.ir.graph import Graph, Value, constant
from ngcore.ir.rewriting import rebuild, replay
from ngcore.named.tensor import Tensor
from ngcore.named.variables import Assignment, Variable, by_unique_name, oldest_first, store, variables_between
from ngcore.runtime.executable import compile
from ngcore.support.errors import Error

_Built: TypeAlias = Tensor | Value
Outputs: TypeAlias = _Built | Sequence[_Built] | Mapping[str, _Built]


def _listed(given: Outputs, what: str) -> list[_Built]:
    tensors = list(given.values() if isinstance(given, Mapping) else given if isinstance(given, Sequence) else [given])
    for each in tensors:
        if not isinstance(each, Tensor | Value):
            hint = "An assignment goes in `updates`." if isinstance(each, Assignment) else ""
            raise Error(f"the {what} must be tensors, not {type(each).__name__}", hint)
    return tensors


def _assignments(updates: Iterable[Assignment]) -> dict[Variable, Tensor]:
    assigned: dict[Variable, Tensor] = {}
    for update in updates:
        if not isinstance(update, Assignment):
            raise Error(f"an update is made by `assign`, and {update!r} is not")
        if update.variable in assigned:
            raise Error(f"{update.variable} is assigned twice", "A function makes all its updates at once.")
        assigned[update.variable] = update.value
    return assigned


class Function:
    """Made by `function`. Call it with an array for each input, in order."""

    def __init__(
        self, inputs: Sequence[_Built], outputs: Outputs, updates: Iterable[Assignment], **options: Any
    ) -> None:
        self._inputs, self._outputs = _listed(inputs, "inputs"), _listed(outputs, "outputs")
        self._keys = list(outputs) if isinstance(outputs, Mapping) else None
        self._is_single = isinstance(outputs, Tensor | Value)
        self._assigned = _assignments(updates)
        results = [*self._outputs, *self._assigned.values()]
        self._read = variables_between(self._inputs, results)
        # Stored values follow the inputs, and new values the outputs.
        self.graph = Graph([*self._inputs, *self._read], results)
        self._executable = compile(self.graph, **options)

    @property
    def variables(self) -> list[Variable]:
        """Those whose stored values it reads or changes, oldest first."""
        return oldest_first([*self._read, *self._assigned])

    def __call__(self, *arrays: Any) -> Any:
        if len(arrays) != len(self._inputs):
            raise Error(f"the function takes {len(self._inputs)} inputs, {self._inputs}, and got {len(arrays)}")
        results = self._executable(*arrays, *(each.array for each in self._read))
        count = len(self._outputs)
        for variable, array in zip(self._assigned, results[count:], strict=True):
            store(variable, array)
        if self._keys is not None:
            return dict(zip(self._keys, results[:count], strict=True))
        return results[0] if self._is_single else results[:count]

    def __repr__(self) -> str:
        return f"<function: {self._inputs} -> {self._outputs}, {len(self._assigned)} updates>"


def function(
    inputs: Sequence[_Built],
    outputs: Outputs = (),
    updates: Iterable[Assignment] = (),
    *,
    backend: str = "native",
    threads: int | None = None,
) -> Function:
    """Compile tensors that may depend on variables. A call returns an array, a tuple or a dict, as `outputs` is.

    Each call reads the variables' stored values, except those of variables among the `inputs`, which the
    caller passes. Outputs and updates all see the old values, and a call that fails changes nothing.
    """
    return Function(inputs, outputs, updates, backend=backend, threads=threads)


def freeze(inputs: Sequence[_Built], outputs: Outputs) -> Graph:
    """A graph with the variables' present values as constants, for `compile` to fold and pack, or for export."""
    fed, results = _listed(inputs, "inputs"), _listed(outputs, "outputs")
    stored = by_unique_name(variables_between(fed, results))
    weights = [constant(each.array, axes=each.axes, name=name) for name, each in stored.items()]
    graph = Graph([*fed, *stored.values()], results)
    return Graph(fed, replay(graph, rebuild, [*graph.inputs[: len(fed)], *weights]))
