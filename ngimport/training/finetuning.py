"""An imported model as a layer of a new network, with chosen weights as its variables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from frontends.common.cut import Cut, stored_array
from frontends.common.driver import needed_nodes, with_bodies
from frontends.common.nodes import Port
from frontends.common.source import Effects
from frontends.common.specs import TensorSpec
from frontends.common.state import effects_of
from ngcore.ir.axes import Axis, Role, differ, unnamed
from ngcore.ir.containers import BOX
from ngcore.ir.facts import MissingFact
from ngcore.ir.graph import Graph, Value
from ngcore.ir.rewriting import copy, replay
from ngcore.named.scopes import unused_name
from ngcore.named.tensor import Tensor, relabelled
from ngcore.nn.layer import Layer
from ngcore.runtime.executable import REFERENCE
from ngcore.support.errors import Error, ShapeError, listing, located
from ngimport.execution.interface import as_names, find_output
from ngimport.execution.runner import Runner
from ngimport.training.gradients import for_gradients
from ngimport.training.trainable import Trainable, choose_weights, nothing_to_train, statistics


class Imported(Layer):
    """Made by `Model.as_layer`. It takes a tensor for each input that its outputs need, in the model's order."""

    def __init__(self, path: str, runner: Runner, outputs: str | Iterable[str] | None, trainable: Trainable) -> None:
        super().__init__()
        self._path, self._source, interface = path, for_gradients(runner.source), runner.interface
        with located(path):
            self._outputs = {name: find_output(self._source, name) for name in as_names(outputs)} or interface.outputs
            fed = set(interface.inputs.values())
            nodes = needed_nodes(self._outputs.values(), fed)
            foreign = self._source.of_other_signatures(fed)
            for name, port in self._outputs.items():
                if signature := foreign.get(port):
                    raise Error(
                        f"{name!r} belongs to the signature {signature!r}",
                        f"Load the model with signature={signature!r}, or choose one of `model.tensors`.",
                    )
            read = {*self._outputs.values(), *(port for node in nodes for port in node.inputs if port)}
            self._inputs = {name: port for name, port in interface.inputs.items() if port in read}
            self._declared = interface.specs
            self._checks = effects_of(self._source, self._outputs.values(), fed & read).checks
            used = (read | {Port(node) for node in with_bodies(nodes) if node.load}) - set(self._inputs.values())
            state = set(runner.state.values())
            self._named, self._matched = choose_weights(self._source, trainable, used, state, self._outputs)
            chosen = self._named.union(*self._matched.values())
            # In the file's order, so that a state file does not depend on how the caller listed them.
            self._weights = {name: port for name, port in self._source.weights.items() if port in chosen}

    def forward(self, *inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        with located(self._path):
            if inputs and not self._inputs:
                raise Error(
                    f"this layer takes no tensors, since {listing(self._outputs)} reads none of the model's inputs"
                )
            if len(inputs) != len(self._inputs) or not all(isinstance(x, Tensor) for x in inputs):
                raise Error(f"this layer takes one named tensor for each input: {listing(self._inputs)}")
            given = dict(zip(self._inputs.values(), inputs, strict=True))
            for name, port in self._inputs.items():
                with located(f"input {name!r}"):
                    _check_input(given[port], self._declared.get(port, TensorSpec()))
            values = {port: x.value for port, x in given.items()}
            specs = self._declared | {port: TensorSpec(x.dtype, _bare(x.axes)) for port, x in values.items()}
            graph = self._graph(specs)
            values |= {port: self._variable_for(name, port) for name, port in self._weights.items()}
            results = [_named(y, inputs) for y in replay(graph, copy, list(values.values()))]
        return results[0] if len(results) == 1 else tuple(results)

    def _graph(self, specs: Mapping[Port, TensorSpec]) -> Graph:
        """The model with the weights as further inputs. The caller's tensors settle whatever the file leaves open.

        Only a translation shows which of a pattern's weights are constants or statistics, so this drops those.
        """

        def translated(weights: Iterable[str]) -> Graph:
            ports = {name: self._weights[name] for name in weights}
            arrays = {port: stored_array(self._source, port) for port in ports.values()}
            types = {**specs, **{port: TensorSpec(x.dtype, unnamed(x.shape)) for port, x in arrays.items()}}
            cut = Cut(self._source, REFERENCE, self._inputs | ports, self._outputs, types, Effects(self._checks))
            return cut.general().graph

        def constants_among(names: list[str]) -> list[str]:
            with suppress(MissingFact):
                translated(names)
                return []
            half = len(names) // 2
            return constants_among(names[:half]) + constants_among(names[half:]) if half else names

        try:
            graph = translated(self._weights)
        except MissingFact:
            # This fails too, and says why, unless a weight is the cause.
            translated([])
            constants = constants_among(list(self._weights))
            if name := next((name for name in constants if self._weights[name] in self._named), None):
                raise Error(f"weight {name!r} cannot be trained, since an operator needs it to be a constant") from None
            self._freeze({self._weights[name] for name in constants})
            graph = translated(self._weights)
        weights = dict(zip(graph.inputs[len(self._inputs) :], self._weights.values(), strict=True))
        if self._matched and (stored := statistics(graph, weights) - self._named):
            self._freeze(stored)
            graph = translated(self._weights)
        return graph

    def _freeze(self, ports: set[Port]) -> None:
        for pattern, matched in self._matched.items():
            if not (left := matched - ports):
                raise nothing_to_train(pattern)
            self._matched[pattern] = left
        self._weights = {name: port for name, port in self._weights.items() if port not in ports}

    def _variable_for(self, name: str, port: Port) -> Value:
        """Without its axes' names, which would otherwise find their way into the results."""
        array = stored_array(self._source, port)
        axes = [Axis(f"axis{i}", length=n) for i, n in enumerate(array.shape)]
        return relabelled(self.variable(name, array, axes, array.dtype).value, _bare(axes))


def _bare(axes: Sequence[Axis]) -> tuple[Axis, ...]:
    return tuple(Axis(length=axis.length) for axis in axes)


def _check_input(x: Tensor, spec: TensorSpec) -> None:
    """A model takes its axes by position, whatever they are called."""
    if spec.kind != "tensor":
        raise Error(f"it is {spec}, and a layer takes only tensors")
    axes = x.axes if spec.axes is None else spec.axes
    if spec.dtype not in (None, x.dtype) or len(axes) != len(x.axes) or any(map(_clash, axes, x.axes)):
        raise ShapeError(
            f"the model expects {spec}, but was given {x.value.type}",
            "`axes_with_order` reorders a tensor's axes, and `load(input_shapes=)` changes what the model expects.",
        )


def _clash(declared: Axis, given: Axis) -> bool:
    return differ(declared.length, given.length) or len({declared.role, given.role} - {Role.NONE}) > 1


def _named(y: Value, inputs: Sequence[Tensor]) -> Tensor:
    """`y` with distinct axis names, and with the inputs' batch and sequence axes where it has those."""
    if y.dtype == BOX:
        raise Error(f"an output is {y.type}, and a layer returns only tensors")
    dynamic = [axis for x in inputs for axis in x.axes if axis.role in (Role.BATCH, Role.SEQUENCE)]
    axes = [next((known for known in dynamic if _is_same(known, axis)), axis) for axis in y.axes]
    # A reshape forgets which axis was the batch, but hardly ever moves it from the front. A loop over time does.
    unplaced = [axis for axis in dynamic if axis.role is Role.SEQUENCE and axis not in axes]
    batch = next((x.axes[0] for x in inputs if x.axes and x.axes[0].role is Role.BATCH), None)
    if batch and batch not in axes:
        places = [at for at, axis in enumerate(axes) if axis.role is Role.NONE and _may_be_same(batch, axis)]
        if places == [0] or (0 in places and not unplaced):
            axes[0] = batch
    labels: list[Axis] = []
    for at, axis in enumerate(axes):
        labels.append(replace(axis, name=unused_name(axis.name or f"axis{at}", [each.name for each in labels], "_")))
    return Tensor(relabelled(y, labels))


def _is_same(known: Axis, axis: Axis) -> bool:
    if not isinstance(axis.length, int) and axis.length is known.length:
        return True
    return axis.role is known.role and not differ(known.length, axis.length)


def _may_be_same(known: Axis, axis: Axis) -> bool:
    return not isinstance(axis.length, int) or axis.length == known.length
