"""Holding a run's outputs to the recorded ones, with what the graph can add to a diagnosis."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from frontends.common.nodes import Port
from ngcore.ir.axes import Role
from ngcore.ir.graph import Graph, Value
from ngcore.ops.checks import unchecked
from ngcore.runtime.executable import REFERENCE, Compiler, Executable
from ngcore.support.dtypes import Array, is_integer
from ngcore.support.errors import Error
from ngimport.comparison.diagnosis import Context
from ngimport.comparison.lineage import context_of, ranked_by, rankings_behind
from ngimport.comparison.rounding import jittered, noise_of
from ngimport.execution.runner import PreparedRun
from ngimport.feeds.array_files import flattened

# One further run may draw the same by chance, where an output has few values.
_REDRAWS = 3


def expected_for(results: Mapping[str, Any], recorded: Mapping[str, Any]) -> dict[str, Array]:
    return flattened({name: in_kind(recorded.get(name), result) for name, result in results.items()})


def in_kind(expected: Any, result: Any) -> Any:
    """A file may hold sequences of one length as a single array."""
    return (
        list(expected) if isinstance(result, list) and isinstance(expected, np.ndarray) and expected.ndim else expected
    )


def output_contexts(
    call: PreparedRun, compiler: Compiler, results: Mapping[str, Any], expected: Mapping[str, Array]
) -> dict[str, Context]:
    """By the names that `flattened` gives."""
    graph = call.translation.graph
    contexts: dict[str, Context] = {}

    @cache
    def noise() -> dict[str, Array]:
        shaken = call._replace(executable=Executable(jittered(graph, call.arrays), compiler))
        return noise_of(flattened(call()), lambda: flattened(shaken()))

    for name, value in zip(call.cut.outputs, map(unchecked, graph.outputs), strict=False):
        context = context_of(value)
        if context.random and not varies(call, name, results[name]):
            context = replace(context, random=None)
        if is_integer(value.dtype) and name in expected and not np.array_equal(results[name], expected[name]):
            context = replace(context, operands=_scores(value, graph, call.arrays))
        context = replace(context, ties=cache(partial(_ties_behind, value, graph, call.arrays)))
        for key in flattened({name: results[name]}):
            contexts[key] = replace(context, noise=partial(lambda key: noise().get(key), key))
    return contexts


def varies(call: PreparedRun, name: str, result: Any) -> bool:
    """A random operator may have no effect, as in a dropout that keeps everything."""

    def bits(tensor: Any) -> list[bytes]:
        return [array.tobytes() for array in flattened({name: tensor}).values()]

    return any(bits(call()[name]) != bits(result) for _ in range(_REDRAWS))


def _scores(indices: Value, graph: Graph, arrays: list[Array]) -> tuple[Array, ...]:
    scores = ranked_by(indices)
    return () if scores is None else Executable(Graph(graph.inputs, [scores]), REFERENCE)(*arrays)


def _ties_behind(value: Value, graph: Graph, arrays: list[Array]) -> tuple[str, int] | None:
    """The lowest score is left out, since it is the background's."""
    if not (rankings := rankings_behind(value)):
        return None
    results = Executable(Graph(graph.inputs, [scores for _, scores in rankings]), REFERENCE)(*arrays)
    counts = [int(np.unique(scores, return_counts=True)[1][1:].max(initial=0)) for scores in results]
    return (rankings[np.argmax(counts)][0], max(counts)) if max(counts) > 1 else None


def axis_roles(call: PreparedRun) -> dict[Port, tuple[Role, ...]]:
    """For each tensor of the model that was run."""
    roles = {}
    for port, result in call.translation.values.items():
        with suppress(Error):  # a frontend's own object that is no tensor
            roles[port] = tuple(axis.role for axis in call.cut.source.driver.leave(result).axes)
    return roles
