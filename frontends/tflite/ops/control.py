"""Branches, loops, variables and tables, as linking has left them."""

from __future__ import annotations

from functools import partial
from typing import NoReturn

from frontends.common.driver import Body
from frontends.tflite.ops.activations import identity
from frontends.tflite.ops.registry import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops import sets
from ngcore.support.dtypes import INT64
from ngcore.support.errors import Error


@translator("IF")
def if_(condition: Value, *operands: Value, branches: list[Body]) -> list[Value]:
    then, otherwise = (partial(branch, *operands) for branch in branches)
    return ops.cond(ops.reshape(condition, []), then, otherwise)


@translator("WHILE")
def while_(*operands: Value, test: Body, step: Body) -> list[Value]:
    initial, captured = operands[: len(step.outputs)], operands[len(step.outputs) :]
    return ops.while_loop(lambda *x: test(*x, *captured)[0], lambda *x: step(*x, *captured), initial)


translator("READ_VARIABLE", "ASSIGN_VARIABLE")(identity)


@translator("<unset>")
def unset(*, is_variable: bool = False) -> NoReturn:
    hint = "Unless another signature assigns it, the converter left the weights out. Convert it from a SavedModel."
    raise Error("nothing in the file gives it a value", hint * is_variable)


@translator("<checks>")
def checks(earlier: Value, latest: Value) -> Value:
    return ops.after(earlier, latest)


@translator("HASHTABLE_IMPORT")
def fill_table(keys: Value, values: Value) -> Value:
    """Reversed, since of equal keys the first counts."""
    return ops.pack(*(ops.flip(ops.reshape(each, [-1])) for each in (keys, values)))


@translator("HASHTABLE_FIND")
def find(table: Value, queries: Value, default: Value) -> Value:
    keys, values = ops.unpack(table)
    return sets.lookup(queries, keys, values, ops.reshape(default, [-1])[0])


@translator("HASHTABLE_SIZE")
def table_size(table: Value) -> Value:
    return ops.cast(ops.length(sets.unique(ops.unpack(table)[0]).values, 0), INT64)[None]
