"""Gathering element-wise nodes, and reductions along the last axis, into formulas.

No pattern is matched. Softmax, a layer norm, GELU or a cell's gates become one step because their nodes work on the
same rows, whether a file has one operator for them or spells them out.
"""

from __future__ import annotations

from ngcore import ops
from ngcore.ir.graph import Node, Primitive, Value, static_value
from ngcore.kernels import Operation
from ngcore.ops.elementwise import CAST, WHERE
from ngcore.runtime.native.kernel_calls import Assembler, KernelCall
from ngcore.runtime.native.schedule import Schedule
from ngcore.runtime.native.views import STRIDED_RANK, View, fixed, is_dense
from ngcore.runtime.plan import Task
from ngcore.support.dtypes import BOOL, Ints

# The kernel has these under the same names.
_ARITHMETIC = {
    *(ops.negative, ops.absolute, ops.sqrt, ops.exp, ops.tanh, ops.sigmoid, ops.erf),
    *(ops.add, ops.subtract, ops.multiply, ops.divide, ops.maximum, ops.minimum),
}
_COMPARISONS = {ops.less, ops.less_equal, ops.equal}
_MIRRORED: dict[Primitive, str] = {ops.greater: "less", ops.greater_equal: "less_equal"}
_REDUCTIONS: dict[Primitive, str] = {ops.sum: "row_sum", ops.mean: "row_mean", ops.max: "row_max"}

# Each thread holds a whole row for every temporary.
_LONGEST_ROW = 2**18
_MOST_NODES = 128


def join_formula(node: Node, schedule: Schedule) -> bool:
    """Add the node to the formula that its operands come from, or start one."""
    if not _is_taken(node, schedule):
        return False
    (y,), is_reduction = node.outputs, node.primitive in _REDUCTIONS
    shape = fixed(node.inputs[0] if is_reduction else y)
    feeding = [formula for x in node.inputs if isinstance(formula := schedule.pending.get(x), _Formula)]
    if not is_reduction:
        # Arithmetic on a row's statistics stays with the rows.
        shape = next((each.shape for each in feeding if each.reduces and shape == (*each.shape[:-1], 1)), shape)
    for x in node.inputs:
        formula = schedule.pending.get(x)
        if isinstance(formula, _Formula) and not formula.can_take_reader(x, shape):
            formula.finish()
    formula, *others = dict.fromkeys(each for each in feeding if each.nodes) or [_Formula(schedule, shape)]
    for joining in (*(each for other in others for each in other.nodes), node):
        formula.add(joining)
    return True


def _is_taken(node: Node, schedule: Schedule) -> bool:
    primitive, (y,) = node.primitive, node.outputs
    if primitive in _COMPARISONS or primitive in _MIRRORED:
        # Its result will be floats, which only another formula can read as truth.
        readers = schedule.consumers[y]
        return _fits(y, *node.inputs) and all(each and _reads_truth(each) for each in readers)
    if primitive in _REDUCTIONS:
        (x,) = node.inputs
        return _fits(x, x) and node.attributes["axes"] == (x.rank - 1,) and fixed(x)[-1] <= _LONGEST_ROW
    if primitive is ops.power:
        return _fits(y, *node.inputs) and _small_exponent(node) is not None
    return _reads_truth(node) or (primitive in _ARITHMETIC and _fits(y, *node.inputs))


def _fits(result: Value, *operands: Value) -> bool:
    return result.rank <= STRIDED_RANK and all(map(is_dense, operands))


def _reads_truth(node: Node) -> bool:
    if node.primitive not in (WHERE, CAST) or node.inputs[0].dtype != BOOL:
        return False
    return node.inputs[0].type.fixed_shape is not None and _fits(node.outputs[0], *node.outputs, *node.inputs[1:])


def _small_exponent(power: Node) -> int | None:
    exponent = power.inputs[1]
    if not exponent.is_static or set(exponent.shape) - {1} or (value := static_value(exponent).item()) not in (2, 3):
        return None
    return int(value)


class _Formula:
    """Nodes whose results all have one shape, or one value for each of its rows."""

    def __init__(self, schedule: Schedule, shape: Ints) -> None:
        self.schedule, self.shape = schedule, shape
        self.nodes: list[Node] = []
        self.reduces = False

    def can_take_reader(self, value: Value, shape: Ints) -> bool:
        """Not if a reduction has dropped the last axis of `value`, which then broadcasts otherwise."""
        return shape == self.shape and value.rank == len(shape) and len(self.nodes) < _MOST_NODES

    def add(self, node: Node) -> None:
        self.nodes.append(node)
        self.reduces |= node.primitive in _REDUCTIONS
        self.schedule.pending[node.outputs[0]] = self

    def finish(self) -> None:
        schedule, shape, nodes, self.nodes = self.schedule, self.shape, self.nodes, []
        results, inside = [node.outputs[0] for node in nodes], set(nodes)
        for result in results:
            del schedule.pending[result]
        outside = list(dict.fromkeys(x for node in nodes for x in _read_by(node) if x.node not in inside))
        inputs = [schedule.operand(x, _has_plain_rows).broadcast(shape) for x in outside]
        numbers = {x: number for number, x in enumerate(outside)}
        operations: list[Operation] = []
        for node in nodes:
            operations += _operations(node, [numbers[x] for x in _read_by(node)], len(inputs) + len(operations))
            numbers[node.outputs[0]] = len(inputs) + len(operations) - 1
        outputs = {numbers[y]: self._target(y) for y in results if not inside.issuperset(schedule.consumers[y])}

        def emit(assembler: Assembler) -> None:
            targets = {number: assembler.strided(view) for number, view in outputs.items()}
            assembler.program.formula(shape, list(map(assembler.strided, inputs)), operations, targets)

        task = Task.of("formula", results[-1], ", ".join(node.primitive.name for node in nodes))
        schedule.work.append(KernelCall(task, nodes[0].origin, inputs, list(outputs.values()), emit))

    def _target(self, result: Value) -> View:
        view = self.schedule.target(result, View.has_dense_rows)
        if result.rank < len(self.shape):
            view = view._replace(shape=(*view.shape, 1), strides=(*view.strides, 0))
        return view.broadcast(self.shape)


def _has_plain_rows(view: View) -> bool:
    return view.has_dense_rows() or view.strides[-1] == 0


def _read_by(node: Node) -> tuple[Value, ...]:
    return node.inputs[:1] if node.primitive is ops.power else node.inputs


def _operations(node: Node, sources: list[int], number: int) -> list[Operation]:
    """`number` is the one that the first operation's result gets."""
    primitive, x = node.primitive, sources[0]
    if primitive is ops.power:
        return [Operation("multiply", (x, x)), Operation("multiply", (number, x))][: (_small_exponent(node) or 0) - 1]
    if primitive in _MIRRORED:
        return [Operation(_MIRRORED[primitive], tuple(reversed(sources)))]
    return [Operation("copy" if primitive is CAST else _REDUCTIONS.get(primitive, primitive.name), tuple(sources))]
