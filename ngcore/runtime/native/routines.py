"""Kernels that are called one at a time, from array to array, since they also take and give float64 and text."""

from __future__ import annotations

from collections.abc import Callable
from operator import methodcaller
from typing import TypeAlias
from weakref import WeakKeyDictionary

from ngcore.ir.graph import PLACEHOLDER, Node, Primitive, depends_on_data, static_value
from ngcore.kernels import LINKS, BestLabel, ClassScores, Nodes, pack_forest
from ngcore.ops.classical.forests import FOREST, Forest
from ngcore.ops.classical.scores import BEST_LABEL, CLASS_SCORES
from ngcore.ops.elementwise import CAST
from ngcore.runtime.plan import PlanBuilder, RoutineStep, Task
from ngcore.support.dtypes import FLOAT32, FLOAT64, Array

Routine: TypeAlias = Callable[[Array], Array]

# By the number of threads. The plans for all batch sizes share one.
_packed: WeakKeyDictionary[Forest, dict[int, Routine]] = WeakKeyDictionary()


def _forest(node: Node, threads: int) -> Routine:
    forest: Forest = node.attributes["forest"]
    if threads not in (known := _packed.setdefault(forest, {})):
        nodes, (_, targets, weights) = Nodes(forest.nodes.feature, *forest.intervals, forest.first_votes), forest.votes
        known[threads] = pack_forest(forest.roots, nodes, targets, weights, forest.base, forest.aggregate, threads)
    return known[threads]


def _class_scores(node: Node, threads: int) -> Routine | None:
    is_taken = node.inputs[0].dtype == FLOAT32 and node.attributes["link"] in LINKS
    return ClassScores(**node.attributes) if is_taken else None


def _best_label(node: Node, threads: int) -> Routine | None:
    (raw, labels), threshold = node.inputs, node.attributes["threshold"]
    if raw.dtype not in (FLOAT32, FLOAT64) or not labels.is_static:
        return None
    choose = BestLabel(static_value(labels), raw.dtype, threshold or 0)
    return choose if threshold is None or raw.shape[1] == 1 else lambda scores: choose(scores[:, -1:])


def _cast(node: Node, threads: int) -> Routine | None:
    """Those before and after a forest, so that its plan still has nothing but routines."""
    (x,) = node.inputs
    is_taken = x.node.primitive is FOREST or (x.node.primitive is PLACEHOLDER and x.dtype.kind == "i")
    return methodcaller("astype", FLOAT32, "C") if is_taken and node.outputs[0].dtype == FLOAT32 else None


# Each gives the function of its node's first operand, if it takes the node.
ROUTINES: dict[Primitive, Callable[[Node, int], Routine | None]] = {
    FOREST: _forest,
    CLASS_SCORES: _class_scores,
    BEST_LABEL: _best_label,
    CAST: _cast,
}


def routine_step(node: Node, threads: int, builder: PlanBuilder) -> RoutineStep | None:
    rule, (y,) = ROUTINES.get(node.primitive), node.outputs
    if rule is None or depends_on_data(node) or not (routine := rule(node, threads)):
        return None
    task = Task.of(node.primitive.name, y, native=node.primitive is not CAST)
    return RoutineStep(routine, [builder.slot(node.inputs[0])], builder.slot(y), [task])
