"""From subgraphs whose operators run in order, and write to variables, to nodes that only read each other.

A variable or a table is a `Resource`, which is followed while linking and is no tensor in a run. Each scope knows
the port that holds a resource's present value. A body takes those that it uses as further inputs, and gives back
those that it writes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from frontends.common.driver import Body, Driver
from frontends.common.inlining_limits import require_inlinable
from frontends.common.nodes import Port, SourceNode, input_port, weight_port
from frontends.tflite.flatbuffer import damaged
from frontends.tflite.model_file import ModelFile, Operator, Subgraph, entry
from frontends.tflite.nodes import node_for
from frontends.tflite.tensors import Tensor
from ngcore.support.errors import Error, Unsupported, located
from ngcore.support.limits import require_within


class Resource(NamedTuple):
    kind: str
    name: str


# That the model's checks have passed so far. As a resource, it finds its way out of branches and loops.
CHECKS = Resource("checks", "")
_Bound: TypeAlias = Port | Resource

# The operands that an operator overwrites. Its translator returns their new values after its results.
_STATE_OPERANDS = {
    "BIDIRECTIONAL_SEQUENCE_LSTM": (35, 36, 37, 38),
    "BIDIRECTIONAL_SEQUENCE_RNN": (4, 8),
    "LSTM": (18, 19),
    "RNN": (4,),
    "SVDF": (4,),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (18, 19),
    "UNIDIRECTIONAL_SEQUENCE_RNN": (4,),
}
_WITHOUT_EFFECT = ("FlexNoOp", "FlexPrintV2")


class Linker:
    """What all the scopes of a model share."""

    def __init__(self, file: ModelFile, driver: Driver, main: int) -> None:
        self.file, self.driver = file, driver
        self.nodes: list[SourceNode] = []
        self.weights: dict[Tensor, Port] = {}
        # Each resource before the first run.
        self.initial: dict[Resource, Port] = {}
        self.variable_tensors: dict[Tensor, Resource] = {}
        if require_inlinable([main], self._size_and_callees):
            raise Unsupported("one of its subgraphs calls itself")

    def _size_and_callees(self, index: int) -> tuple[int, list[int]]:
        subgraph = entry(self.file.subgraphs, index, "subgraph")
        callees = [x for each in subgraph.operators for name, x in each.options.items() if name.endswith("_subgraph")]
        return len(subgraph.operators) + len(subgraph.inputs) + len(subgraph.outputs), callees

    def add(self, node: SourceNode) -> Port:
        self.nodes.append(node)
        return Port(node)

    def weight(self, tensor: Tensor, prefix: str) -> Port:
        if tensor not in self.weights:
            port = weight_port(prefix + tensor.name, cache(tensor.array), tensor.unstored_bytes)
            self.weights[tensor] = self.add(port.node)
        return self.weights[tensor]

    def variable_of(self, tensor: Tensor, prefix: str) -> Resource:
        if tensor not in self.variable_tensors:
            self.variable_tensors[tensor] = resource = Resource("variable", prefix + tensor.name)
            self.initial[resource] = self.weight(tensor, prefix)
        return self.variable_tensors[tensor]

    def first_value(self, resource: Resource) -> Port:
        if resource not in self.initial:
            passed = weight_port("checks", lambda: np.array(True)).node
            unset = SourceNode(resource.name, "<unset>", [], {"is_variable": resource.kind == "variable"})
            self.initial[resource] = self.add(passed if resource == CHECKS else unset)
        return self.initial[resource]


class Scope:
    """One call of a subgraph. Without `outer`, its resources start from their values before the first run."""

    def __init__(self, linker: Linker, index: Any, prefix: str = "", depth: int = 0) -> None:
        require_within("nesting", "its subgraphs nest to a depth of at least", depth)
        self._linker, self._prefix, self._depth = linker, prefix, depth
        self.subgraph: Subgraph = entry(linker.file.subgraphs, index, "subgraph")
        self.bound: dict[Tensor, _Bound] = {}
        self.written: dict[Resource, Port] = {}
        # The value of a resource on entering.
        self.entering: Callable[[Resource], Port] = linker.first_value

    def link(self, arguments: Sequence[_Bound]) -> list[_Bound]:
        if len(arguments) != len(self.subgraph.inputs):
            raise damaged(f"a subgraph that takes {len(self.subgraph.inputs)} inputs is given {len(arguments)}")
        self.bound |= zip(self.subgraph.inputs, arguments, strict=True)
        for number, operator in enumerate(self.subgraph.operators):
            name = self._prefix + (operator.outputs[0].name if operator.outputs else f"{operator.op}#{number}")
            with located(SourceNode(name, operator.op)):
                results = _STRUCTURAL.get(operator.op, Scope._plain)(self, name, operator)
                if len(results) < len(operator.outputs):
                    raise damaged(f"it lists {len(operator.outputs)} outputs, and has {len(results)}")
            self.bound |= zip(operator.outputs, results, strict=False)
        return list(map(self._find, self.subgraph.outputs))

    def value_of(self, resource: Resource) -> Port:
        return self.written.get(resource) or self.entering(resource)

    def _find(self, tensor: Tensor | None) -> _Bound:
        if tensor is None:
            raise Error("one of its inputs is missing")
        if tensor in self.bound:
            return self.bound[tensor]
        if tensor.table.is_variable:
            return self.value_of(self._linker.variable_of(tensor, self._prefix))
        if tensor.is_stored or not math.prod(tensor.shape):
            return self._linker.weight(tensor, self._prefix)
        return self._linker.add(SourceNode(self._prefix + tensor.name, "<unset>"))

    def _operands(self, operator: Operator, start: int = 0) -> list[Port | None]:
        return [tensor_port(self._find(tensor)) if tensor else None for tensor in operator.inputs[start:]]

    def _resource(self, operator: Operator) -> Resource:
        if not operator.inputs or not isinstance(resource := self._find(operator.inputs[0]), Resource):
            raise Unsupported("its variable or table is not known until the model runs")
        return resource

    def _add(self, name: str, op: str, *inputs: Port | None, count: int = 1, **attributes: Any) -> list[Port]:
        node = self._linker.add(SourceNode(name, op, list(inputs), attributes, count)).node
        return [Port(node, output) for output in range(count)]

    def _plain(self, name: str, operator: Operator) -> Sequence[_Bound]:
        if operator.op in _WITHOUT_EFFECT:
            return []
        # Any operator may be a user's, so one that is given a resource gets its value.
        found = [self._find(tensor) if tensor else None for tensor in operator.inputs]
        operands = [self.value_of(each) if isinstance(each, Resource) else each for each in found]
        node, count = self._linker.add(node_for(name, operator, operands)).node, len(operator.outputs)
        for output, position in enumerate(_STATE_OPERANDS.get(operator.op, ()), count):
            tensor = operator.inputs[position] if position < len(operator.inputs) else None
            if tensor in self._linker.variable_tensors:
                self.written[self._linker.variable_tensors[tensor]] = Port(node, output)
        if not count:
            (self.written[CHECKS],) = self._add(name, "<checks>", self.value_of(CHECKS), Port(node))
        return [Port(node, output) for output in range(count)]

    def _handle(self, name: str, operator: Operator) -> Sequence[_Bound]:
        options = operator.options
        if operator.op == "HASHTABLE":
            return [Resource("table", f"table {options.get('table_id')}")]
        return [Resource("variable", "/".join(filter(None, map(options.get, ("container", "shared_name")))))]

    def _read(self, name: str, operator: Operator) -> Sequence[_Bound]:
        return self._add(name, operator.op, self.value_of(self._resource(operator)), *self._operands(operator, 1))

    def _write(self, name: str, operator: Operator) -> Sequence[_Bound]:
        resource = self._resource(operator)
        # A table is filled once, and later imports do nothing.
        if resource.kind == "variable" or self.value_of(resource).node.op != "HASHTABLE_IMPORT":
            (self.written[resource],) = self._add(name, operator.op, *self._operands(operator, 1))
        return []

    def _inner(self, name: str, index: Any) -> Scope:
        return Scope(self._linker, index, f"{name}/", self._depth + 1)

    def _call_once(self, name: str, operator: Operator) -> Sequence[_Bound]:
        scope = self._inner(name, operator.options.get("init_subgraph"))
        scope.link([])
        for resource, port in scope.written.items():
            stored = port.node.inputs[0] if port.node.op == "ASSIGN_VARIABLE" and port.node.inputs else None
            if stored and stored.node.load:
                # A weight of its own, since variables may share the constant that they start from.
                port = self._linker.add(weight_port(resource.name, stored.node.load, stored.node.unstored_bytes).node)
            self._linker.initial[resource] = port
        return []

    def _composite(self, name: str, operator: Operator) -> Sequence[_Bound]:
        scope = self._inner(name, operator.options.get("decomposition_subgraph"))
        scope.entering = self.value_of
        results = scope.link(list(map(self._find, operator.inputs)))
        self.written |= scope.written
        return results

    def _bodies(self, name: str, indices: Sequence[Any], arguments: list[_Bound]) -> _Bodies:
        return _Bodies([self._inner(name, index) for index in indices], arguments)

    def _if(self, name: str, operator: Operator) -> Sequence[_Bound]:
        condition, *arguments = map(self._find, operator.inputs or [None])
        bodies = self._bodies(name, [operator.options.get(f"{each}_subgraph") for each in ("then", "else")], arguments)
        if _handles(bodies.results[0]) != _handles(bodies.results[1]):
            raise Unsupported("its branches give different numbers of results, or different variables")
        branches = [bodies.body(self._linker.driver, number) for number in (0, 1)]
        operands = [tensor_port(condition), *_ports(arguments), *map(self.value_of, bodies.resources)]
        outputs = self._add(name, "IF", *operands, count=len(branches[0].outputs), branches=branches)
        return self._leave(bodies, bodies.results[0], outputs)

    def _while(self, name: str, operator: Operator) -> Sequence[_Bound]:
        arguments = list(map(self._find, operator.inputs))
        bodies = self._bodies(name, [operator.options.get(f"{each}_subgraph") for each in ("cond", "body")], arguments)
        if _handles(bodies.results[1]) != _handles(arguments) or bodies.scopes[0].written:
            raise Unsupported("its body changes which values the loop carries, or its condition writes to a variable")
        test, step = (bodies.body(self._linker.driver, number) for number in (0, 1))
        operands = [*_ports(arguments), *map(self.value_of, bodies.resources)]
        return self._leave(
            bodies, arguments, self._add(name, "WHILE", *operands, count=len(step.outputs), test=test, step=step)
        )

    def _leave(self, bodies: _Bodies, pattern: list[_Bound], outputs: list[Port]) -> list[_Bound]:
        remaining = iter(outputs)
        results = [each if isinstance(each, Resource) else next(remaining) for each in pattern]
        self.written |= zip(bodies.written, remaining, strict=True)
        return results


class _Bodies:
    """The subgraphs of one branch or loop. All take the same tensors, then what any writes, then what any reads."""

    def __init__(self, scopes: list[Scope], arguments: list[_Bound]) -> None:
        self.scopes, self._entering = scopes, dict[Resource, Port]()
        parameters = [each if isinstance(each, Resource) else input_port(each.node.name) for each in arguments]
        self._parameters, self.results = _ports(parameters), []
        for scope in scopes:
            scope.entering = self._on_entering
            self.results.append(scope.link(parameters))
        self.written = list(dict.fromkeys(resource for scope in scopes for resource in scope.written))
        self.resources = list(dict.fromkeys([*self.written, *self._entering]))

    def _on_entering(self, resource: Resource) -> Port:
        return self._entering.setdefault(resource, input_port(resource.name))

    def body(self, driver: Driver, number: int) -> Body:
        outputs = [*_ports(self.results[number]), *map(self.scopes[number].value_of, self.written)]
        return Body(driver, [*self._parameters, *map(self._on_entering, self.resources)], outputs)


def tensor_port(bound: _Bound) -> Port:
    if isinstance(bound, Resource):
        raise Unsupported(f"the handle of {bound.name!r} is used as a tensor")
    return bound


def _ports(bound: Sequence[_Bound]) -> list[Port]:
    return [each for each in bound if isinstance(each, Port)]


def _handles(bound: Sequence[_Bound]) -> list[Resource | None]:
    return [each if isinstance(each, Resource) else None for each in bound]


_STRUCTURAL: dict[str, Callable[[Scope, str, Operator], Sequence[_Bound]]] = {
    "ASSIGN_VARIABLE": Scope._write,
    "CALL_ONCE": Scope._call_once,
    "HASHTABLE": Scope._handle,
    "HASHTABLE_FIND": Scope._read,
    "HASHTABLE_IMPORT": Scope._write,
    "HASHTABLE_SIZE": Scope._read,
    "IF": Scope._if,
    "READ_VARIABLE": Scope._read,
    "STABLEHLO_COMPOSITE": Scope._composite,
    "VAR_HANDLE": Scope._handle,
    "WHILE": Scope._while,
}
