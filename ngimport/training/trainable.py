"""Which of a model's weights `trainable=` means."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import TypeAlias

from frontends.common.cut import stored_array
from frontends.common.nodes import Port
from frontends.common.source import Source
from ngcore.ir.graph import PLACEHOLDER, Graph, Value, ancestors
from ngcore.ops.normalization import BATCH_NORM
from ngcore.support.dtypes import is_float
from ngcore.support.errors import Error, listing, near_matches

Trainable: TypeAlias = bool | str | Iterable[str] | None

# For a batch norm that a file spells out in arithmetic, where only the names tell.
_STATISTIC = re.compile(r"(moving|running)_?(mean|var)", re.IGNORECASE)


def choose_weights(
    source: Source, trainable: Trainable, used: Collection[Port], state: Collection[Port], outputs: Collection[str]
) -> tuple[set[Port], dict[str, set[Port]]]:
    """The weights that are named, and for each pattern those that it matches and that look like parameters."""
    weights, named, matched = source.weights, set(), {}
    for entry in _entries(trainable):
        if not isinstance(entry, str):
            raise Error(f"`trainable` takes True, or weights' names and patterns such as 'conv2*', not {entry!r:.80}")
        if port := weights.get(entry):
            if port not in used:
                raise Error(f"weight {entry!r} cannot be trained, since {listing(outputs)} is computed without it")
            if not is_float(dtype := stored_array(source, port).dtype):
                raise Error(f"weight {entry!r} cannot be trained, since it has dtype {dtype}")
            named.add(port)
        elif names := [name for name in weights if fnmatchcase(name, entry)]:
            read = [name for name in names if weights[name] in used and weights[name] not in state]
            matched[entry] = {weights[name] for name in read if _is_parameter(source, name)}
            if not matched[entry]:
                raise nothing_to_train(entry)
        else:
            raise Error(
                f"the model has no weight {entry!r}; its weights are {listing(weights)}",
                near_matches(entry, weights) or "A pattern, such as 'conv2*', must match a whole name.",
            )
    return named, matched


def _entries(trainable: Trainable) -> Iterable[object]:
    if trainable is None or isinstance(trainable, bool):
        return ["*"] if trainable else []
    return trainable if isinstance(trainable, Iterable) and not isinstance(trainable, str) else [trainable]


def nothing_to_train(pattern: str) -> Error:
    return Error(
        f"no weight that matches {pattern!r} can be trained",
        "A pattern leaves out integers, scalars, state, batch norms' statistics and whatever the outputs do not read.",
    )


def _is_parameter(source: Source, name: str) -> bool:
    """A scalar is nearly always a constant of a formula, such as an exponent or an epsilon."""
    array = stored_array(source, source.weights[name])
    return is_float(array.dtype) and array.ndim > 0 and not _STATISTIC.search(name)


def statistics(graph: Graph, weights: Mapping[Value, Port]) -> set[Port]:
    """Of these inputs of the graph, the batch norms' stored means and variances. A step could make one negative."""
    found = set()
    for node in graph.nodes:
        for statistic in node.inputs[3:] if node.primitive is BATCH_NORM else ():
            leaves = [each.outputs[0] for each in ancestors([statistic]) if each.primitive is PLACEHOLDER]
            if all(leaf in weights for leaf in leaves):
                found |= {weights[leaf] for leaf in leaves}
    return found
