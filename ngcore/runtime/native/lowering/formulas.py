"""Gathering element-wise nodes, and reductions along the last axis, into formulas.

No pattern is matched. Softmax, a layer norm, GELU or a cell's gates become one step because their nodes work on the
same rows, whether a file has one operator for them or spells them out.
"""

from __future__ import annotations

from ngcore.ir.graph import Node, Value
from ngcore.kernels import Lengths, Operation
from ngcore.ops.classical.forests import FOREST
from ngcore.ops.elementwise import CAST
from ngcore.runtime.native.kernel_calls import Assembler, KernelCall
from ngcore.runtime.native.lowering.formula_nodes import (
    REDUCTIONS,
    Kernel,
    fits_float32,
    kernels_for,
    operations,
    read_by,
)
from ngcore.runtime.native.schedule import Schedule
from ngcore.runtime.native.views import View, are_alike
from ngcore.runtime.plan import Task

_MOST_NODES = 128


def join_formula(node: Node, schedule: Schedule) -> bool:
    """Add the node to the formula that its operands come from, or start one."""
    if not (kernels := kernels_for(node)) or _feeds_routines(node, schedule):
        return False
    (y,), is_reduction = node.outputs, node.primitive in REDUCTIONS
    shape = (node.inputs[0] if is_reduction else y).shape
    feeding = [formula for x in node.inputs if isinstance(formula := schedule.pending.get(x), _Formula)]
    shape = next((each.shape for each in feeding if are_alike(each.shape, shape)), shape)
    if not is_reduction:
        # Arithmetic on a row's statistics stays with the rows.
        by_rows = (each.shape for each in feeding if each.reduces and shape == (*each.shape[:-1], 1))
        shape = next(by_rows, shape) if Kernel.FLOATS in kernels else shape
    kernel = next((each.kernel for each in feeding if each.kernel in kernels and each.shape == shape), kernels[0])
    for x in node.inputs:
        formula = schedule.pending.get(x)
        if isinstance(formula, _Formula) and not formula.can_take_reader(x, shape, kernel):
            formula.finish()
    if not (open_formulas := dict.fromkeys(each for each in feeding if each.nodes)):
        open_formulas = {_Formula(schedule, (node.inputs[0] if is_reduction else y).shape, kernel): None}
    formula, *others = open_formulas
    for joining in (*(each for other in others for each in other.nodes), node):
        formula.add(joining)
    return True


def _feeds_routines(node: Node, schedule: Schedule) -> bool:
    """A plan that has nothing but routines takes a shortcut."""
    readers = schedule.consumers[node.outputs[0]]
    return node.primitive is CAST and all(each and each.primitive is FOREST for each in readers)


class _Formula:
    """Nodes whose results all have one shape, or one value for each of its rows."""

    def __init__(self, schedule: Schedule, shape: Lengths, kernel: Kernel) -> None:
        self.schedule, self.shape, self.kernel = schedule, shape, kernel
        self.nodes: list[Node] = []
        self.reduces = False

    def can_take_reader(self, value: Value, shape: Lengths, kernel: Kernel) -> bool:
        """Not if a reduction has dropped the last axis of `value`, which then broadcasts otherwise."""
        is_exact = kernel is self.kernel and (kernel is Kernel.INTEGERS or fits_float32(value.dtype))
        return is_exact and shape == self.shape and value.rank == len(shape) and len(self.nodes) < _MOST_NODES

    def add(self, node: Node) -> None:
        self.nodes.append(node)
        self.reduces |= node.primitive in REDUCTIONS
        self.schedule.pending[node.outputs[0]] = self

    def finish(self) -> None:
        schedule, shape, nodes, self.nodes = self.schedule, self.shape, self.nodes, []
        results, inside = [node.outputs[0] for node in nodes], set(nodes)
        for result in results:
            del schedule.pending[result]
        outside = list(dict.fromkeys([x for node in nodes for x in read_by(node) if x.node not in inside]))
        inputs = [schedule.operand(x, _has_plain_rows).broadcast(shape) for x in outside]
        numbers = {x: number for number, x in enumerate(outside)}
        steps: list[Operation] = []
        for node in nodes:
            steps += operations(node, [numbers[x] for x in read_by(node)], len(inputs) + len(steps))
            numbers[node.outputs[0]] = len(inputs) + len(steps) - 1
        outputs = {numbers[y]: self._target(y) for y in results if not inside.issuperset(schedule.consumers[y])}
        of_integers = self.kernel is Kernel.INTEGERS

        def emit(assembler: Assembler) -> None:
            targets = {number: assembler.strided(view) for number, view in outputs.items()}
            assembler.program.formula(shape, list(map(assembler.strided, inputs)), steps, targets, of_integers)

        task = Task.of("formula", results[-1], ", ".join([node.primitive.name for node in nodes]))
        schedule.work.append(KernelCall(task, nodes[0].origin, inputs, list(outputs.values()), emit))

    def _target(self, result: Value) -> View:
        view = self.schedule.target(result, View.has_dense_rows)
        if result.rank < len(self.shape):
            view = view._replace(shape=(*view.shape, 1), strides=(*view.strides, 0))
        return view.broadcast(self.shape)


def _has_plain_rows(view: View) -> bool:
    return view.has_dense_rows() or view.strides[-1] == 0
