"""Branches and loops. Their operands are the blobs that they read or may leave unchanged, the condition first.

The core's control flow carries plain values. What else a blob holds, its form, must be the same on every path.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from frontends.caffe2.blobs import Blob, Grid, Quantized, Unset, tensor_in
from frontends.caffe2.ops.base import translator
from frontends.common.driver import Body
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import BOOL
from ngcore.support.errors import ShapeError, Unsupported

_Forms: TypeAlias = tuple[Grid | Unset | None, ...]
_Branch: TypeAlias = Callable[[], list[Blob]]


def _forms(blobs: Sequence[Blob]) -> _Forms:
    return tuple(x.grid if isinstance(x, Quantized) else x if isinstance(x, Unset) else None for x in blobs)


def _values(blobs: Sequence[Blob]) -> list[Value]:
    return [blob.value for blob in blobs if not isinstance(blob, Unset)]


def _blobs(forms: _Forms, values: Sequence[Value]) -> list[Blob]:
    rest = iter(values)
    return [x if isinstance(x, Unset) else Quantized(next(rest), x) if x else next(rest) for x in forms]


def _truth(condition: Blob) -> Value:
    value = tensor_in(condition)
    if value.dtype != BOOL:
        raise ShapeError(f"its condition must be a bool, not {value.dtype}")
    one = ops.with_length(ops.merge_axes(value, 0, value.rank), 0, 1, "its condition has {} elements, and needs {}")
    return ops.reshape(one, [])


def _either(condition: Value, then: _Branch, otherwise: _Branch) -> list[Blob]:
    """Where the branches' forms differ, the condition becomes a fact."""
    seen: set[_Forms] = set()

    def values_of(branch: _Branch) -> list[Value]:
        blobs = branch()
        seen.add(_forms(blobs))
        return _values(blobs)

    values = ops.cond(condition, partial(values_of, then), partial(values_of, otherwise))
    if len(seen) == 1:
        return _blobs(seen.pop(), values)
    return then() if ops.known(condition) else otherwise()


@translator("If")
def if_(*operands: Blob, branches: list[Body]) -> list[Blob]:
    then, otherwise = (partial(branch, *operands) for branch in branches)
    return _either(_truth(operands[0]), then, otherwise)


@translator("While")
def while_(*operands: Blob, blobs: list[str], carried: list[str], body: Body) -> list[Blob]:
    """`blobs` names the operands. The reader has put `cond_net` before the loop and at the end of the body."""
    outer = dict(zip(blobs, operands, strict=True))

    def scope(state: Sequence[Blob]) -> list[Blob]:
        return list((outer | dict(zip(carried, state, strict=True))).values())

    def loop(initial: list[Blob]) -> list[Blob]:
        forms = _forms(initial)

        def test(*values: Value) -> Value:
            return _truth(scope(_blobs(forms, values))[0])

        def step(*values: Value) -> list[Value]:
            state = body(*scope(_blobs(forms, values)))
            for blob, old, new in zip(carried, forms, _forms(state), strict=True):
                if old != new:
                    raise Unsupported(f"blob {blob!r} is set or quantised differently from one iteration to the next")
            return _values(state)

        return _blobs(forms, ops.while_loop(test, step, _values(initial)))

    initial = [outer[blob] for blob in carried]
    try:
        return loop(initial)
    except Unsupported:
        # A blob often starts unset, or as a token of another rank, and settles in the first round.
        return _either(_truth(operands[0]), lambda: loop(body(*operands)), lambda: initial)


@translator("CreateScope")
def create_scope() -> Unset:
    """The scope is for a `Do`, whose net the reader inlines."""
    return Unset("a scope")
