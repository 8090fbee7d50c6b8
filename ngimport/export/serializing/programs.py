"""A graph of operators as ONNX lays it out: named steps in nested scopes, with equal ones merged."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ngcore.ir.axes import TensorType
from ngcore.ir.containers import TupleType
from ngcore.ir.graph import CONSTANT, Graph, Node, Value
from ngcore.ops.tuples import ITEM
from ngcore.support.dtypes import Array

# Shape inference inside a body sees only the body's own initialisers, so it gets copies of those up to this size.
_LOCAL_SIZE = 32


@dataclass(eq=False)
class Tensor:
    name: str


@dataclass(frozen=True)
class Step:
    name: str
    operator: str
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    attributes: Mapping[str, Any]
    source: str


@dataclass
class Program:
    name: str
    inputs: list[tuple[Tensor, TensorType]] = field(default_factory=list)
    outputs: list[tuple[Tensor, TensorType]] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    initializers: dict[Tensor, Array] = field(default_factory=dict)

    def operators(self) -> set[str]:
        """Also those inside its branches and loops."""
        bodies = [each for step in self.steps for each in step.attributes.values() if isinstance(each, Program)]
        return {step.operator for step in self.steps}.union(*map(Program.operators, bodies))


class _Names:
    def __init__(self, reserved: Sequence[str] = ()) -> None:
        self._taken, self._tries = set(reserved), Counter[str]()

    def claim(self, *wishes: str) -> str:
        """The first wish that is free, or else the last with a number."""
        name = next((wish for wish in wishes if wish and wish not in self._taken), wishes[-1])
        while name in self._taken:
            self._tries[wishes[-1]] += 1
            name = f"{wishes[-1]}_{self._tries[wishes[-1]]}"
        self._taken.add(name)
        return name


def main_program(graph: Graph, input_names: Sequence[str], output_names: Sequence[str], name: str) -> Program:
    scope = _Scope(name, _Names([*input_names, *output_names]), _Names(), None)
    return scope.write(graph, list(map(Tensor, input_names)), [], output_names)


class _Scope:
    def __init__(self, name: str, tensors: _Names, steps: _Names, main: _Scope | None) -> None:
        self._program, self._tensor_names, self._step_names = Program(name), tensors, steps
        self._main: _Scope = main or self
        self._merged: dict[Hashable, Sequence[Tensor]] = {}

    def write(
        self, graph: Graph, parameters: Sequence[Tensor], captured: Sequence[Tensor], output_names: Sequence[str] = ()
    ) -> Program:
        program = self._program
        program.inputs = [(own, x.type) for own, x in zip(parameters, graph.inputs, strict=False)]
        held: dict[Value, Sequence[Tensor]] = {
            x: [own] for x, own in zip(graph.inputs, [*parameters, *captured], strict=True)
        }
        # The last node of a source node gives its result, and so has the first claim to its name.
        last = {node.origin: node for node in graph.nodes if node.primitive not in (CONSTANT, ITEM)}
        for node in graph.nodes:
            (value,) = node.outputs
            if node.primitive is CONSTANT:
                is_local = node.attributes["array"].size <= _LOCAL_SIZE
                held[value] = (self if is_local else self._main)._initializer(node.attributes["array"], value.name)
            elif node.primitive is ITEM:
                held[value] = [held[node.inputs[0]][node.attributes["index"]]]
            else:
                held[value] = self._step(node, [held[x][0] for x in node.inputs], last[node.origin] is node)
        self._deliver([(held[x][0], x.type) for x in graph.outputs], output_names)
        return program

    def _deliver(self, outputs: Sequence[tuple[Tensor, TensorType]], names: Sequence[str]) -> None:
        """Each output must be made by a step of this scope, and be no other output."""
        available = {tensor for step in self._program.steps for tensor in step.outputs}
        for place, (tensor, type) in enumerate(outputs):
            if tensor not in available:
                source, tensor = tensor, Tensor(self._tensor_names.claim(f"{tensor.name}/copy"))
                name = self._step_names.claim(names[place] if names else tensor.name)
                self._program.steps.append(Step(name, "Identity", [source], [tensor], {}, ""))
            available.discard(tensor)
            tensor.name = names[place] if names else tensor.name
            self._program.outputs.append((tensor, type))

    def _initializer(self, array: Array, name: str) -> Sequence[Tensor]:
        if array.dtype.hasobject:
            contents: Hashable = tuple(array.flat)
        else:
            contents = hashlib.sha256(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data).digest()
        key = (name, array.dtype, array.shape, contents)
        if key not in self._merged:
            self._merged[key] = [tensor := Tensor(self._tensor_names.claim(name or "constant"))]
            self._program.initializers[tensor] = array
        return self._merged[key]

    def _step(self, node: Node, operands: Sequence[Tensor], is_last: bool) -> Sequence[Tensor]:
        operator, (value,) = node.attributes["operator"], node.outputs
        is_unique = operator.bodies or operator.name.startswith("Random")
        key = node if is_unique else (operator.name, operator.given, *operands, repr(operator.attributes))
        if key in self._merged:
            return self._merged[key]
        source = getattr(node.origin, "name", None) or str(node.origin or value.name)
        name = self._step_names.claim(source * is_last, f"{source}/{operator.name}" if source else operator.name)
        remaining = iter(operands)
        inputs = [next(remaining) if given else None for given in operator.given]
        captured = list(remaining)
        bodies = {role: self._body(f"{name}/{role}", body, captured) for role, body in operator.bodies.items()}
        # Only a value that is the source's own tensor has its name, which in TensorFlow is also the node's.
        own = f"{source}/{operator.name}/result"
        wishes = [f"{own}_{i}" for i in range(len(value.type.items))] if isinstance(value.type, TupleType) else [own]
        outputs = self._merged[key] = [Tensor(self._tensor_names.claim(value.name, wish)) for wish in wishes]
        attributes = {**operator.attributes, **bodies}
        self._program.steps.append(Step(name, operator.name, inputs, outputs, attributes, str(node.origin or "")))
        return outputs

    def _body(self, name: str, graph: Graph, captured: Sequence[Tensor]) -> Program:
        own = graph.inputs[: len(graph.inputs) - len(captured)]
        parameters = [Tensor(self._tensor_names.claim(x.name, f"{name}/input")) for x in own]
        return _Scope(name, self._tensor_names, self._step_names, self._main).write(graph, parameters, captured)
