"""Reading the arrays in a pickle without Python's unpickler, so that nothing which it names is imported or called."""

from __future__ import annotations

import io
import math
import pickletools
from dataclasses import dataclass
from typing import Any

import numpy as np

from ngcore.support.dtypes import Array
from ngcore.support.errors import Error

_SIZED_TUPLES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}


@dataclass(eq=False)
class Pickled:
    """An object as the pickle describes it: a class or function, or the result of calling one."""

    name: str
    arguments: Any = ()
    state: Any = None


def read_pickle(data: memoryview) -> Any:
    """Dicts, lists, numbers and strings come as they are, tuples as lists, and all else as `Pickled`."""
    frames: list[list[Any]] = [[]]
    memo: dict[int, Any] = {}
    try:
        for opcode, argument, _ in pickletools.genops(io.BytesIO(data)):
            _step(opcode, argument, frames, memo)
        return frames[-1].pop()
    except (ValueError, LookupError, AttributeError, TypeError) as error:
        raise Error(f"this pickle is truncated or damaged: {error}") from None


def _step(opcode: pickletools.OpcodeInfo, argument: Any, frames: list[list[Any]], memo: dict[int, Any]) -> None:
    name = opcode.name
    marked = frames.pop() if pickletools.markobject in opcode.stack_before else []
    stack = frames[-1]
    match name:
        case "PROTO" | "FRAME" | "STOP" | "READONLY_BUFFER":
            pass
        case "MARK":
            frames.append([])
        case "PUT" | "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
            memo[len(memo) if argument is None else argument] = stack[-1]
        case "GET" | "BINGET" | "LONG_BINGET":
            stack.append(memo[argument])
        case "EMPTY_DICT":
            stack.append({})
        case "EMPTY_LIST" | "TUPLE":
            stack.append(marked)
        case "APPEND" | "APPENDS":
            items = marked if name == "APPENDS" else [stack.pop()]
            stack[-1].extend(items)
        case "SETITEM" | "SETITEMS":
            items = marked if name == "SETITEMS" else [stack.pop(-2), stack.pop()]
            if isinstance(stack[-1], Pickled):  # an OrderedDict or the like
                stack[-1].state = stack[-1].state or {}
            target = stack[-1].state if isinstance(stack[-1], Pickled) else stack[-1]
            target.update((key, value) for key, value in zip(items[::2], items[1::2], strict=True) if type(key) is str)
        case "GLOBAL" | "STACK_GLOBAL":
            stack.append(Pickled(argument or " ".join([stack.pop(-2), stack.pop()])))
        case "REDUCE" | "NEWOBJ":
            stack.append(Pickled(stack.pop(-2).name, stack.pop()))
        case "BUILD":
            state = stack.pop()
            stack[-1].state = state
        case _ if name in _SIZED_TUPLES:
            stack.append([stack.pop() for _ in range(_SIZED_TUPLES[name])][::-1])
        case _ if name in _CONSTANTS or (opcode.arg and opcode.stack_after and name[:3] not in ("EXT", "INS", "PER")):
            stack.append(_CONSTANTS.get(name, argument))
        case _:
            raise Error(f"this pickle holds more than dicts and arrays: it has the instruction {name}")


def entries(item: Any) -> dict[str, Any]:
    """Those of a dict of any class. Anything else has none."""
    found = item.state if isinstance(item, Pickled) else item
    return found if isinstance(found, dict) else {}


def is_array(item: Any) -> bool:
    return isinstance(item, Pickled) and item.name.endswith(("multiarray _reconstruct", "numeric _frombuffer"))


def to_array(item: Pickled) -> Array:
    try:
        if item.state is None:
            contents, described, shape, order = item.arguments
        else:
            _, shape, described, by_columns, contents = item.state
            order = "F" if by_columns else "C"
        if isinstance(contents, Pickled):  # Python 3's way to write bytes that Python 2 can read
            contents = contents.arguments[0] if contents.arguments else b""
        # Python 2's byte strings arrive as Latin-1 too.
        contents = contents.encode("latin-1") if isinstance(contents, str) else contents
        dtype = np.dtype("".join([described.state[1], described.arguments[0]]))
        if dtype.kind not in "biuf" or len(contents) != math.prod(map(int, shape)) * dtype.itemsize:
            raise ValueError("it is not an array of numbers of the stated shape")
        return np.frombuffer(contents, dtype).reshape(shape, order=order).astype(dtype.newbyteorder("="), order="C")
    except (ValueError, LookupError, AttributeError, TypeError, OverflowError, SyntaxError) as error:
        raise Error(f"its pickled array is damaged: {error}") from None
