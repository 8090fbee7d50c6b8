"""Kernels that are called one at a time, from array to array, since they also take and give other than float32."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias
from weakref import WeakKeyDictionary

from ngcore.ir.graph import Node, Primitive, depends_on_data, static_value
from ngcore.kernels import LINKS, BestLabel, ClassScores, Nodes, pack_forest
from ngcore.ops.classical.forests import FOREST, Forest
from ngcore.ops.classical.scores import BEST_LABEL, CLASS_SCORES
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
    raw, labels = node.inputs
    is_taken = raw.dtype in (FLOAT32, FLOAT64) and labels.is_static
    return BestLabel(static_value(labels), raw.dtype, **node.attributes) if is_taken else None


# Each gives the function of its node's first operand, if it takes the node.
ROUTINES: dict[Primitive, Callable[[Node, int], Routine | None]] = {
    FOREST: _forest,
    CLASS_SCORES: _class_scores,
    BEST_LABEL: _best_label,
}


def routine_step(node: Node, threads: int, builder: PlanBuilder) -> RoutineStep | None:
    rule, (y,) = ROUTINES.get(node.primitive), node.outputs
    if rule is None or depends_on_data(node) or not (routine := rule(node, threads)):
        return None
    return RoutineStep(routine, [builder.slot(node.inputs[0])], builder.slot(y), [Task.of(node.primitive.name, y)])
