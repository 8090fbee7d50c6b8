"""A model's graph, with the inputs and outputs that its ONNX file is to have."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from frontends.common.cut import name_values
from frontends.common.driver import needed_nodes, result_at
from frontends.common.source import Port, TensorSpec, declared_type
from ngcore.arrays import check_shape
from ngcore.containers import TupleType
from ngcore.dtypes import Array
from ngcore.errors import Error, listing, located, near_matches
from ngcore.facts import MissingFact, consulting
from ngcore.graph import Graph, Value, originating
from ngcore.primitive import constant, placeholder
from ngimport.comparison.batches import fed_sequence_axis, lengths_name
from ngimport.export.interface import gaps, sequences
from ngimport.export.interface.lengths import with_batch_named
from ngimport.inputs.cntk_inputs import sequence_axis
from ngimport.runner import Runner


@dataclass(frozen=True)
class Choices:
    """`Model.export_onnx` explains them."""

    opset: int | None = None
    constants: Mapping[str, Any] = field(default_factory=dict)
    drop_sequence_axis: bool = False
    ragged: bool = False


class Boundary:
    """`inputs` and `outputs` go by their names in the file. `optional` are further tensors to make inputs of."""

    def __init__(self, runner: Runner, choices: Choices, optional: Mapping[str, TensorSpec]) -> None:
        self._runner, self._source, self._choices = runner, runner.source, choices
        self.inputs: dict[str, Value] = {}
        self.outputs: dict[str, Value] = {}
        # The outputs that cannot keep their names.
        self.renamed: dict[str, str] = {}
        self.notes: list[str] = []
        # By sequence axis: the input that holds the lengths, if there is one.
        self._lengths: dict[str, Value | None] = {}

        fixed = self._constants()
        ports = runner.interface.inputs | {name: self._source.optional_inputs[name] for name in optional}
        ports = {name: port for name, port in ports.items() if port not in fixed}
        self._nodes = needed_nodes(runner.interface.outputs.values(), {*ports.values(), *fixed})
        self._taken = {*ports, *runner.interface.outputs}
        with consulting(None):
            fed = self._add_inputs(ports, optional)
            self._add_outputs(self._translated(fed | fixed))
        self.graph = Graph(list(self.inputs.values()), list(self.outputs.values()))

    @property
    def own_inputs(self) -> dict[str, Value]:
        """Those that the source has too."""
        added = set(self._lengths.values())
        return {name: value for name, value in self.inputs.items() if value not in added}

    def _constants(self) -> dict[Port, Value]:
        feedable = self._source.optional_inputs | self._runner.interface.inputs
        fixed = {}
        for name, given in self._choices.constants.items():
            if name not in feedable:
                raise Error(
                    f"the model has no input {name!r} to make a constant; "
                    f"its inputs are {listing(self._runner.interface.inputs)}",
                    near_matches(str(name), feedable),
                )
            with located(f"input {name!r}"):
                fixed[feedable[name]] = constant(self._fitting(feedable[name], given), name=name)
        return fixed

    def _fitting(self, port: Port, given: Any) -> Array:
        spec = self._runner.spec(port)
        array = self._source.accept(port, given, spec)
        if spec.axes is not None and spec.kind == "tensor":
            check_shape(array.shape, spec.axes)
        return array

    def _add_inputs(self, ports: Mapping[str, Port], optional: Mapping[str, TensorSpec]) -> dict[Port, Value]:
        specs = {port: optional.get(name) or self._runner.spec(port) for name, port in ports.items()}
        read = {*self._runner.interface.outputs.values(), *(port for node in self._nodes for port in node.inputs)}
        gaps.require_types({name: specs[port] for name, port in ports.items() if port in read})
        specs = sequences.with_shared_lengths(self._source, self._with_chosen_axes(with_batch_named(specs)))
        fed = {}
        for name, port in ports.items():
            if type := declared_type(specs[port]):
                fed[port] = self.inputs[name] = placeholder(type, name)
            else:
                self.notes.append(f"input {name!r} is left out: nothing reads it, and it has no type")
        for name, port in ports.items():
            if port in fed and (axis := fed_sequence_axis(self._source, port, specs[port])):
                fed[port] = self._as_sequences(name, axis)
        return fed

    def _with_chosen_axes(self, specs: dict[Port, TensorSpec]) -> dict[Port, TensorSpec]:
        drop, ragged = self._choices.drop_sequence_axis, self._choices.ragged
        if drop and ragged:
            raise Error("--drop-sequence-axis and --ragged exclude each other: without the axis nothing is ragged")
        if not any(fed_sequence_axis(self._source, port, spec) for port, spec in specs.items()):
            self.notes += ["no input has a CNTK sequence axis, so the option for it changes nothing"] * (drop or ragged)
        elif drop:
            return sequences.without_sequence_axis(self._source, specs, self._nodes)
        elif not sequences.along_sequences(self._nodes):
            self.notes.append("nothing works along the sequence axis; --drop-sequence-axis leaves it out")
        elif not ragged:
            self.notes.append("the sequences of one batch must be equally long; --ragged adds an input for lengths")
        return specs

    def _as_sequences(self, name: str, axis: str) -> Value:
        padded = self.inputs[name]
        if self._lengths.setdefault(axis, None) is None and self._choices.ragged:
            own = self._new_lengths_name(name)
            self._lengths[axis] = self.inputs[own] = sequences.lengths_input(padded, own)
        lengths = self._lengths[axis]
        return padded if lengths is None else sequences.packed(padded, lengths)

    def _translated(self, given: Mapping[Port, Value]) -> dict[Port, Any]:
        values = {port: self._source.enter(port, value) for port, value in given.items()}
        lacking: list[MissingFact] = []
        self._source.translate(self._nodes, values, lacking)
        gaps.require_facts(lacking, self.own_inputs)
        name_values(self._source, self._runner.interface.outputs, values)
        return values

    def _add_outputs(self, values: Mapping[Port, Any]) -> None:
        # These come last, so that the source's own outputs keep their places.
        lengths = {}
        for name, port in self._runner.interface.outputs.items():
            name = self._output_name(name)
            with originating(port.node):
                value = self._source.deliver(result_at(port, values))
                if isinstance(value.type, TupleType):
                    value, counts = sequences.unpacked(value)
                    if sequence_axis(self._source, port) not in self._lengths:
                        lengths[self._new_lengths_name(name)] = counts
            self.outputs[name] = value
        self.outputs |= lengths

    def _output_name(self, name: str) -> str:
        if name not in self.inputs:
            return name
        new = name
        while new in self._taken:
            new += "_out"
        self._taken.add(new)
        self.renamed[name] = new
        self.notes.append(f"output {name!r} is called {new!r} in the file, since an input has its name")
        return new

    def _new_lengths_name(self, name: str) -> str:
        if (new := lengths_name(name)) in self._taken:
            raise Error(f"the lengths of {name!r} would be called {new!r}, and the model has that name already")
        self._taken.add(new)
        self.notes.append(f"{name!r} is padded, and {new!r} holds the length of each of its sequences")
        return new
