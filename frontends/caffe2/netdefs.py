"""Reading a NetDef, in binary or text.

An init net spells each weight as a field of its own. Long runs of those go around the protobuf library,
which would make a Python object of every number.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from frontends.caffe2.messages import SCHEMA, repeated_numbers, split_fields, text
from frontends.caffe2.nesting import NESTING
from frontends.caffe2.nets import Floats, Net, Operator
from ngcore.support.dtypes import FLOAT32, Array
from ngcore.support.errors import Error, listing, located
from ngcore.support.mapped_files import require_unchanged, snapshot

# Caffe2 looks for these in `ints` alone, and takes a single number for an empty list.
_INTEGER_LISTS = {b"adjs", b"axes", b"dilations", b"dims", b"kernels", b"pads", b"split", b"strides"}

_LONG_OPERATOR = 1024
_VALUES_NAME = b"\x0a\x06values"
_UNPACKED_TAG, _PACKED_TAG = 0x2D, 0x2A
_FLOAT_VALUES = [_VALUES_NAME + bytes([tag]) for tag in (_UNPACKED_TAG, _PACKED_TAG)]
_UNPACKED_FLOAT = np.dtype([("tag", "u1"), ("value", "<f4")])
# Whole lines, so that a match lies inside neither a string nor a comment. One number may be a dummy input's, and stays.
_TEXT_RUN = re.compile(
    rb'(?m)^[ \t]*+name: "values"\r?\n((?:[ \t]*+floats: -?\d++\.?\d*+(?:e[-+]?\d++)?\r?\n){2,}+)(?=\s*\})'
)


def parse_binary(data: memoryview) -> Net:
    operators, rest = [], []
    for number, contents, whole in split_fields(snapshot(data)):
        if number == 2:
            operators.append(_binary_operator(contents))
        else:
            rest.append(whole)
    return replace(_net(SCHEMA.parse("NetDef", b"".join(rest))), operators=operators)


def parse_text(data: memoryview) -> Net:
    runs: list[Floats] = []
    data = snapshot(data)

    def lift(match: re.Match[bytes]) -> bytes:
        runs.append(Floats(partial(_decode_text_run, data[match.start(1) : match.end(1)])))
        # As many lines as before, so that a syntax error further on keeps its line number.
        return b'name: "values" lifted_run: %d' % (len(runs) - 1) + b"\n" * match[0].count(b"\n")

    return _net(SCHEMA.parse_text("NetDef", _TEXT_RUN.sub(lift, data)), runs)


def _binary_operator(data: memoryview) -> Operator:
    if len(data) < _LONG_OPERATOR:
        return _operator(SCHEMA.parse("OperatorDef", data))
    lifted, rest = {}, []
    for number, contents, whole in split_fields(data):
        if number == 5 and contents[: len(_VALUES_NAME) + 1] in _FLOAT_VALUES:
            lifted["values"] = Floats(partial(_decode_binary_run, contents[len(_VALUES_NAME) :]))
        else:
            rest.append(whole)
    operator = _operator(SCHEMA.parse("OperatorDef", b"".join(rest)))
    operator.arguments |= lifted
    return operator


def _decode_binary_run(data: memoryview) -> Array:
    if len(data) % _UNPACKED_FLOAT.itemsize == 0:
        records = np.frombuffer(data, _UNPACKED_FLOAT)
        if (records["tag"] == _UNPACKED_TAG).all():
            return records["value"].astype(FLOAT32)
    return repeated_numbers(data, 5, FLOAT32)


def _decode_text_run(data: memoryview) -> Array:
    require_unchanged(data)
    return np.fromstring(bytes(data).replace(b"floats:", b""), sep=" ").astype(FLOAT32)


def _net(message: Any, runs: Sequence[Floats] = ()) -> Net:
    operators = [_operator(operator, runs) for operator in message.op]
    return Net(operators, list(map(text, message.external_input)), list(map(text, message.external_output)))


def _operator(message: Any, runs: Sequence[Floats] = ()) -> Operator:
    inputs, outputs = list(map(text, message.input)), list(map(text, message.output))
    kind = text(message.type)
    operator = NESTING.get(kind, Operator)(kind, inputs, outputs, {}, text(message.name), text(message.engine))
    if not kind:
        raise Error(f"it is truncated or damaged: the operator that writes {listing(outputs)} has no type")
    for argument in message.arg:
        name, value = text(argument.name), _argument(argument, runs)
        if operator.arguments.setdefault(name, value) is not value and operator.arguments[name] != value:
            raise Error(f"the {operator.type} that writes {listing(outputs)} has two values for {name!r}")
    # Arguments could not always hold a net, so older files spell the step net as text.
    if kind == "RecurrentNetwork" and isinstance(step := operator.arguments.get("step_net"), bytes):
        with located(f"the step net of {operator}"):
            operator.arguments["step_net"] = parse_text(memoryview(step))
    return operator


def _argument(message: Any, runs: Sequence[Floats]) -> Any:
    if message.name in _INTEGER_LISTS:
        return tuple(message.ints)
    for described, value in message.ListFields():
        match described.name:
            case "f" | "i" | "s":
                return value
            case "floats" | "ints" | "strings":
                return tuple(value)
            case "n":
                return _net(value, runs)
            case "lifted_run" if value < len(runs):
                return runs[value]
    return ()
