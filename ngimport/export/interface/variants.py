"""One graph for a model whose structure depends on a condition that is known only at run time.

A `Squeeze` without axes asks whether a free length is 1, and an `If` whose branches differ in rank asks which is taken.
The rest of the model is then translated once for each answer, and those variants become the branches of a choice.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from frontends.common.driver import Driver
from frontends.common.nodes import Port, SourceNode
from ngcore import ops
from ngcore.ir.containers import BOX
from ngcore.ir.facts import MissingFact, consulting, guessing, known
from ngcore.ir.graph import Node, Value, ancestors, next_serial, originating
from ngcore.ir.rewriting import copy, rebuild, replay_nodes, substitute
from ngcore.ops.elementwise import CAST
from ngcore.passes.simplification import identity
from ngcore.support.dtypes import BOOL, Array
from ngcore.support.errors import Error, Unsupported
from ngimport.export.interface import gaps
from ngimport.export.rules.any_rank import ANY_RANK, elements_and_shape

# Each adds a copy of the rest of the model.
_MOST_CHOICES = 32


def _condition_behind(asked: Value) -> Value | None:
    while asked.dtype != BOOL and (asked.node.primitive is CAST or asked.node.primitive.reshapes):
        asked = asked.node.inputs[0]
    return asked if asked.dtype == BOOL and set(asked.shape) <= {1} else None


@dataclass
class _Path:
    """The answers that lead to one variant. It is the witness while that is translated."""

    answers: Mapping[Value, bool] = field(default_factory=dict)
    # A node that is translated again asks the same question in new values, which this tells from other questions.
    computed: ChainMap[Hashable, Value] = field(default_factory=ChainMap)

    def further(self, answers: Mapping[Value, bool]) -> _Path:
        return _Path({**self.answers, **answers}, self.computed.new_child())

    def merged(self, values: Sequence[Value]) -> list[Value]:
        """The same values, made from what has been computed on the way."""

        def rule(node: Node, operands: list[Value]) -> Value:
            if (key := identity(node, map(id, operands))) not in self.computed:
                self.computed[key] = rebuild(node, operands)
            return self.computed[key]

        new = substitute(values, {}, rule)
        return [new[x] for x in values]

    def __call__(self, asked: Value) -> Array:
        condition = _condition_behind(asked) if self.answers else None
        with guessing():
            answer = None if condition is None else self.answers.get(*self.further({}).merged([condition]))
            return known(asked) if answer is None else np.full([1] * asked.rank, answer, asked.dtype)


@dataclass
class Variants:
    driver: Driver
    # From the translated tensors to the graph's outputs.
    finish: Callable[[Mapping[Port, Any]], list[Value]]
    # All the graph's inputs, and by name those that a user can be asked about.
    inputs: Sequence[Value]
    own_inputs: Mapping[str, Value]
    _choices: int = 0

    def outputs(self, nodes: Sequence[SourceNode], values: dict[Port, Any], path: _Path | None = None) -> list[Value]:
        """`values` starts with what is fed."""
        lacking: list[MissingFact] = []
        path = path or _Path()
        with consulting(path):
            self.driver.translate(nodes, values, lacking)
        if not lacking:
            return path.merged(self.finish(values)) if path.answers else self.finish(values)
        conditions = [condition for fact in lacking if (condition := self._condition(fact)) is not None]
        self._choices += 1
        if len(conditions) < len(lacking) or self._choices > _MOST_CHOICES:
            gaps.require_facts(lacking, self.own_inputs)
        condition, *_ = path.merged([conditions[0], *_graph_values(values.values())])
        rest = [node for node in nodes if not all(Port(node, i) in values for i in range(node.output_count or 1))]
        with originating(condition.node.origin):
            return _chosen(
                condition, lambda answer: self.outputs(rest, dict(values), path.further({condition: answer}))
            )

    def _condition(self, fact: MissingFact) -> Value | None:
        """What was asked, if that is a condition which can be worked out before any loop."""
        condition = None if fact.value is None else _condition_behind(fact.value)
        if condition is None or not all(x.is_pure for x in ancestors([condition], stop=set(self.inputs).__contains__)):
            return None
        return condition


def _graph_values(translated: Iterable[Any]) -> list[Value]:
    return [value for each in translated if isinstance(value := getattr(each, "value", None), Value)]


def _chosen(condition: Value, variant: Callable[[bool], list[Value]]) -> list[Value]:
    """A variant that is faulty leaves only the other, and a check."""
    start, sound, faults = next_serial(), {}, []
    for answer in (False, True):
        try:
            sound[answer] = variant(answer)
        except (Unsupported, MissingFact):
            raise
        except Error as fault:
            faults.append(fault)
    if not sound:
        raise faults[0]
    if faults:
        ((answer, outputs),) = sound.items()
        holds = ops.check(condition if answer else ~condition, ops.verbatim(str(faults[0])))
        return [_after(y, holds) for y in outputs]
    pairs = list(zip(sound[False], sound[True], strict=True))
    is_loose = [a.rank != b.rank or ANY_RANK in (a.node.primitive, b.node.primitive) for a, b in pairs]

    def branch(outputs: list[Value]) -> list[Value]:
        ends = [
            x for y, loose in zip(outputs, is_loose, strict=True) for x in (elements_and_shape(y) if loose else [y])
        ]
        own = ancestors(ends, stop=lambda x: x.node.serial < start)
        earlier = {x: x for x in (*ends, *(x for node in own for x in node.inputs)) if x.node.serial < start}
        copies = replay_nodes(own, copy, earlier)
        return [copies[y] for y in ends]

    results = iter(ops.cond(condition, partial(branch, sound[True]), partial(branch, sound[False])))
    return [
        ANY_RANK(next(results), next(results), type=usual.type) if loose else next(results)
        for usual, loose in zip(sound[False], is_loose, strict=True)
    ]


def _after(y: Value, check: Value) -> Value:
    if y.node.primitive is ANY_RANK:
        elements, shape = y.node.inputs
        return ANY_RANK(ops.after(elements, check), shape, type=y.type)
    return y if y.dtype == BOX else ops.after(y, check)
