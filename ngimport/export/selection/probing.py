"""Working out, for sample lengths, values that follow from free lengths alone.

The graph has no solver, so this is how a rule learns that one length is always twice another.
"""

from __future__ import annotations

from collections.abc import Sequence

from ngcore import ops
from ngcore.ir.graph import Node, Value, ancestors
from ngcore.ir.primitive import static_value
from ngcore.ir.rewriting import rebuild
from ngcore.ops.shapes import LENGTH
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error

# Odd and even, small and large. The nth free length starts at the nth of these.
_SAMPLES = (2, 3, 7, 1, 12, 33, 100, 257, 4099)
_SMOOTH = {"add", "subtract", "multiply", "negative", "cast", "floor"}
_MOVING = {"concatenate", "expand_dims", "reshape", "slice", "squeeze", "take"}


def _arithmetic(values: Sequence[Value]) -> list[Node]:
    return ancestors(values, stop=lambda x: x.is_static or x.node.primitive is LENGTH)


def is_smooth(value: Value) -> bool:
    """Whether it is a sum of products of lengths: one formula for all lengths, which a few samples pin down."""
    return all(node.primitive.name in _SMOOTH | _MOVING for node in _arithmetic([value]))


def probe(values: Sequence[Value]) -> list[list[Array]] | None:
    """The values for each sample, or once if they are static. None if they depend on more than lengths."""
    nodes = _arithmetic(values)
    if not all(node.is_pure for node in nodes):
        return None
    read = [*values, *(x for node in nodes for x in node.inputs)]
    symbols = {x: x.node.inputs[0].shape[x.node.attributes["axis"]] for x in read if x.node.primitive is LENGTH}
    numbers = {symbol: number for number, symbol in enumerate(dict.fromkeys(symbols.values()))}
    samples = []
    for turn in range(len(_SAMPLES) if symbols else 1):
        new = {x: ops.constant(_SAMPLES[(turn + numbers[symbol]) % len(_SAMPLES)]) for x, symbol in symbols.items()}
        try:
            for node in nodes:
                new[node.outputs[0]] = rebuild(node, [new.get(x, x) for x in node.inputs])
            samples.append([static_value(new.get(x, x)) for x in values])
        except Error:
            return None
    return samples
