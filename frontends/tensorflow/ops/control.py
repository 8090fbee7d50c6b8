"""Branches and loops, as the reader has structured them. The operators that marked their edges only pass values on."""

from __future__ import annotations

from functools import partial

from frontends.common.driver import Body
from frontends.common.nodes import SourceNode
from frontends.tensorflow.ops.operands import INT32
from frontends.tensorflow.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import BOOL, INT64, STRING, Ints


@translator("ToBool")
def _truth(x: Value) -> Value:
    """A scalar is true unless it is zero or the empty string, and any other tensor unless it has no elements."""
    if x.rank:
        return ops.cast(ops.product(ops.lengths(x)), BOOL)
    return x != ops.constant("") if x.dtype == STRING else ops.cast(x, BOOL)


def _choose(number: Value, captured: tuple[Value, ...], branches: list[Body]) -> list[Value]:
    """The results of one branch, and then its number."""
    return [*ops.switch(number, [partial(branch, *captured) for branch in branches]), number]


@translator("If", "StatelessIf")
def if_(condition: Value, *captured: Value, branches: list[Body]) -> list[Value]:
    return _choose(ops.cast(_truth(condition), INT64), captured, branches)


@translator("Case", "StatelessCase")
def case(index: Value, *captured: Value, branches: list[Body]) -> list[Value]:
    """An index out of range takes the last branch."""
    return _choose(ops.where((index >= 0) & (index < len(branches)), index, len(branches) - 1), captured, branches)


@translator("While", "StatelessWhile")
def while_(*operands: Value, test: Body, step: Body, finish: Body) -> list[Value]:
    initial, captured = operands[: len(step.outputs)], operands[len(step.outputs) :]
    final = ops.while_loop(lambda *x: _truth(test(*x, *captured)[0]), lambda *x: step(*x, *captured), initial)
    return finish(*final, *captured)


@translator("Merge", "RefMerge")
def merge(x: Value, branch: Value | None = None, *, positions: Ints = (0,)) -> tuple[Value, Value]:
    """The live operand, and its position among the operands that the file lists."""
    return x, ops.take(ops.constant(positions, INT32), ops.constant(0) if branch is None else branch)


@translator("Switch", "RefSwitch", "_SwitchN", ignore=["num_outs"])
def switch(x: Value, *, node: SourceNode) -> list[Value]:
    return [x] * node.output_count


@translator("Enter", "RefEnter", ignore=["frame_name", "is_constant", "parallel_iterations"])
@translator("Exit", "RefExit", "NextIteration", "RefNextIteration", "LoopCond")
def cross_edge(x: Value) -> Value:
    return x
