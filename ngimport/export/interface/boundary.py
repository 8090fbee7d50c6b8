"""A model's graph, with the inputs and outputs that its ONNX file is to have."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from frontends.common.cut import delivered, name_values, stored_array
from frontends.common.driver import needed_nodes
from frontends.common.nodes import Port
from frontends.common.source import Effects, Source
from frontends.common.specs import TensorSpec, declared_type
from frontends.common.state import StateSearch, effects_of
from ngcore.ir.arrays import check_shape
from ngcore.ir.axes import TensorType
from ngcore.ir.containers import TupleType, covers, type_of
from ngcore.ir.facts import consulting
from ngcore.ir.graph import Graph, Value, constant, originating, placeholder
from ngcore.named.scopes import unused_name
from ngcore.support.dtypes import INT64, Array
from ngcore.support.errors import Error, Unsupported, listing, located, near_matches
from ngimport.comparison.calls import next_value_name
from ngimport.comparison.ragged_batches import lengths_name
from ngimport.execution.runner import Runner
from ngimport.export.interface import gaps, sequences
from ngimport.export.interface.lengths import with_batch_named
from ngimport.export.interface.variants import Variants
from ngimport.export.rules.any_rank import ANY_RANK


@dataclass(frozen=True)
class Choices:
    """`Model.export_onnx` explains them."""

    opset: int | None = None
    constants: Mapping[str, Any] = field(default_factory=dict)
    drop_sequence_axis: bool = False
    ragged: bool = False
    ids: bool = False
    # For quantised layers, in place of the source's own rounding.
    onnx_rounding: bool = False


def boundary_of(runner: Runner, choices: Choices, optional: Mapping[str, TensorSpec]) -> Boundary:
    """`optional` are further tensors to make inputs of."""
    boundary = Boundary(runner, choices, optional)
    while (refined := boundary.refined_state()) != boundary.state_search:
        boundary = Boundary(runner, choices, optional, refined)
    return boundary


class Boundary:
    """`inputs` and `outputs` go by their names in the file."""

    def __init__(
        self, runner: Runner, choices: Choices, optional: Mapping[str, TensorSpec], search: StateSearch | None = None
    ) -> None:
        self._runner, self._source, self._choices = runner, runner.source, choices
        self.inputs: dict[str, Value] = {}
        self.outputs: dict[str, Value] = {}
        # The outputs that cannot keep their names.
        self.renamed: dict[str, str] = {}
        # For each input that is state, the output that holds its next value.
        self.state: dict[str, str] = {}
        self.notes: list[str] = []
        # By sequence axis: the input that holds the lengths, if there is one.
        self._lengths: dict[str, Value | None] = {}

        fixed = self._constants()
        ports = runner.interface.inputs | {name: self._source.optional_inputs[name] for name in optional}
        ports = {name: port for name, port in ports.items() if port not in fixed}
        outputs, given = runner.interface.outputs.values(), {*ports.values(), *fixed}
        self.state_search = search or StateSearch.start(self._source, _carried(self._source, outputs, given))
        checks, reads, writes = self.state_search.effects
        self._ends = [*checks, *outputs, *writes.values()]
        self._nodes = needed_nodes(self._ends, {*given, *reads.values()})
        self._taken = {*ports, *runner.interface.outputs}
        with consulting(None):
            fed = self._add_inputs(ports, optional)
            self._held = self._add_state_inputs()
            results = iter(self._translated(fed | fixed | {reads[name]: x for name, x in self._held.items()}))
            self._add_outputs(results)
            self._add_state_outputs(results)
        self.graph = Graph(list(self.inputs.values()), list(self.outputs.values()))

    @property
    def stored_state(self) -> dict[str, Array]:
        reads = self.state_search.effects.reads
        return {x.name: stored_array(self._source, reads[name]) for name, x in self._held.items()}

    @property
    def stored_samples(self) -> dict[str, Array]:
        """The defaults of the source's own inputs, where they have the types that those are given."""
        ports = {name: port for name, port in self._runner.interface.inputs.items() if name in self.inputs}
        stored = {
            name: stored_array(self._source, port) for name, port in ports.items() if port in self._source.samples
        }
        return {name: array for name, array in stored.items() if covers(self.inputs[name].type, type_of(array))}

    def refined_state(self) -> StateSearch:
        after = {name: self.outputs[self.state[x.name]] for name, x in self._held.items()}
        own = list(self.outputs.values())[: len(self._runner.interface.outputs)]
        return self.state_search.refined(own, self._held, after)

    @property
    def own_inputs(self) -> dict[str, Value]:
        """Those that the source has too."""
        added = {*self._lengths.values(), *self._held.values()}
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
        array = self._source.packing.accept(port, given, spec)
        if spec.axes is not None and spec.kind == "tensor":
            check_shape(array.shape, spec.axes)
        return array

    def _add_inputs(self, ports: Mapping[str, Port], optional: Mapping[str, TensorSpec]) -> dict[Port, Value]:
        specs = {port: optional.get(name) or self._runner.spec(port) for name, port in ports.items()}
        read = {*self._ends, *(port for node in self._nodes for port in node.inputs)}
        gaps.require_types({name: specs[port] for name, port in ports.items() if port in read})
        specs = sequences.with_shared_lengths(self._source, self._with_chosen_axes(with_batch_named(specs)))
        fed = {}
        as_ids = self._taken_as_ids(ports)
        for name, port in ports.items():
            if (type := declared_type(specs[port])) and port in as_ids:
                self.inputs[name] = placeholder(TensorType(INT64, type.axes[:-1]), name)
                fed[port] = sequences.one_hot_entries(self.inputs[name], type)
            elif type:
                fed[port] = self.inputs[name] = placeholder(type, name)
            else:
                self.notes.append(f"input {name!r} is left out: nothing reads it, and it has no type")
        for name, port in ports.items():
            if port in fed and (axis := self._source.packing.sequence_axis(port, specs[port])):
                fed[port] = self._as_sequences(name, axis, fed[port])
        return fed

    def _taken_as_ids(self, ports: Mapping[str, Port]) -> Collection[Port]:
        sparse = {name: port for name, port in ports.items() if self._source.packing.sparse.get(port)}
        if self._choices.ids and not sparse:
            raise Error("--ids (ids=) is for inputs that the file marks as sparse vectors, and it has none")
        if sparse and not self._choices.ids:
            self.notes.append(
                f"the sparse input {listing(sparse)} is dense in the file; --ids takes one-hot rows as ids"
            )
        return sparse.values() if self._choices.ids else ()

    def _add_state_inputs(self) -> dict[str, Value]:
        held = {}
        for name, port in self.state_search.effects.reads.items():
            stored = stored_array(self._source, port)  # which says why, if the file has no value for it
            if isinstance(type_of(stored), TupleType):
                raise Unsupported(
                    f"its state {name!r} is a table that a run changes, which ONNX cannot express",
                    "To convert the part of the model before or after it, use --fetch or --feed (outputs= or inputs=).",
                )
            if not (type := declared_type(self.state_search.specs[port])):
                raise Unsupported(
                    f"its state {name!r} changes in rank or dtype, which ONNX cannot express",
                    "If that follows from the shape of an input, pass another with --shape (input_shapes=).",
                )
            own = unused_name(name, self.inputs, "_")
            held[name] = self.inputs[own] = placeholder(type, own)
        self._taken.update(self.inputs)
        return held

    def _add_state_outputs(self, results: Iterator[Value]) -> None:
        writes = self.state_search.effects.writes
        for name, x in self._held.items():
            is_output = self._runner.interface.outputs.get(x.name) == writes[name]
            self.state[x.name] = new = self.renamed[x.name] if is_output else self._unused_output(x.name)
            self.outputs.setdefault(new, next(results))
        if self.state:
            pairs = ", ".join(f"{new!r} to {old!r}" for old, new in self.state.items())
            self.notes.append(f"the model has state: to continue from a run, feed back its {pairs}")

    def _with_chosen_axes(self, specs: dict[Port, TensorSpec]) -> dict[Port, TensorSpec]:
        drop, ragged = self._choices.drop_sequence_axis, self._choices.ragged
        if drop and ragged:
            raise Error("--drop-sequence-axis and --ragged exclude each other: without the axis nothing is ragged")
        if not any(self._source.packing.sequence_axis(port, spec) for port, spec in specs.items()):
            self.notes += ["no input has a CNTK sequence axis, so the option for it changes nothing"] * (drop or ragged)
        elif drop:
            return sequences.without_sequence_axis(self._source, specs, self._nodes)
        elif not sequences.along_sequences(self._source, self._nodes):
            self.notes.append("no operator uses the sequence axis; --drop-sequence-axis removes it")
        elif not ragged:
            self.notes.append("the sequences of one batch must be equally long; --ragged adds an input for lengths")
        return specs

    def _as_sequences(self, name: str, axis: str, padded: Value) -> Value:
        if self._lengths.setdefault(axis, None) is None and self._choices.ragged:
            own = self._new_lengths_name(name)
            self._lengths[axis] = self.inputs[own] = sequences.lengths_input(self.inputs[name], own)
        lengths = self._lengths[axis]
        return padded if lengths is None else sequences.packed(padded, lengths)

    def _translated(self, given: Mapping[Port, Value]) -> list[Value]:
        """The source's outputs, and then the next values of its state."""
        driver, outputs = self._source.driver, self._runner.interface.outputs
        checks, _, writes = self.state_search.effects

        def finish(values: Mapping[Port, Any]) -> list[Value]:
            name_values(self._source, outputs, values)
            return delivered(self._source, [*outputs.values(), *(writes[name] for name in self._held)], checks, values)

        variants = Variants(driver, finish, list(self.inputs.values()), self.own_inputs)
        return variants.outputs(self._nodes, {port: driver.enter(port, value) for port, value in given.items()})

    def _add_outputs(self, results: Iterator[Value]) -> None:
        # These come last, so that the source's own outputs keep their places.
        lengths = {}
        for name, port in self._runner.interface.outputs.items():
            name = self._output_name(name)
            with originating(port.node):
                value = next(results)
                if value.node.primitive is ANY_RANK:
                    self.notes.append(
                        f"the rank of output {name!r} depends on the inputs; it is declared as {value.rank}"
                    )
                if isinstance(value.type, TupleType):
                    value, counts = sequences.unpacked(value)
                    if self._source.packing.sequence_axis(port) not in self._lengths:
                        lengths[self._new_lengths_name(name)] = counts
            self.outputs[name] = value
        self.outputs |= lengths

    def _output_name(self, name: str) -> str:
        if name not in self.inputs:
            return name
        new = self.renamed[name] = self._unused_output(name)
        self.notes.append(f"output {name!r} is called {new!r} in the file, since an input has its name")
        return new

    def _unused_output(self, name: str) -> str:
        while name in self._taken:
            name = next_value_name(name)
        self._taken.add(name)
        return name

    def _new_lengths_name(self, name: str) -> str:
        if (new := lengths_name(name)) in self._taken:
            raise Error(f"the lengths of {name!r} would be called {new!r}, and the model has that name already")
        self._taken.add(new)
        self.notes.append(f"{name!r} is padded, and {new!r} holds the length of each of its sequences")
        return new


def _carried(source: Source, outputs: Collection[Port], given: Collection[Port]) -> Effects:
    """A variable that is fed or built in starts every run from that value, so what a run writes to it is lost."""
    checks, reads, writes = effects_of(source, outputs, given)
    return Effects(checks, reads, {name: writes[name] for name in reads})
