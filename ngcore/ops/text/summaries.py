"""A whole tensor as one string, as TensorFlow prints it."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from ngcore.ir.axes import TensorType
from ngcore.ir.graph import Primitive, Value
from ngcore.ops.text.primitives import NO_DERIVATIVE
from ngcore.support.dtypes import FLOAT64, STRING, Array, is_float
from ngcore.support.limits import require_parts

_SPECIAL = re.compile(rb"""[\x00-\x1f\x7f"'\\]""")
_ESCAPES = {b"\n": b"\\n", b"\r": b"\\r", b"\t": b"\\t", b'"': b'\\"', b"'": b"\\'", b"\\": b"\\\\"}


def _element(x: Any) -> bytes:
    if isinstance(x, bytes):
        return b'"%s"' % _SPECIAL.sub(lambda match: _ESCAPES.get(match[0], b"\\%03o" % ord(match[0])), x)
    if not is_float(x.dtype):
        return b"?" if x.dtype.kind == "c" else b"%d" % x
    # Few digits if they give the same number back, and else all that any number needs.
    kind, few, all_digits = (np.float64, 15, 17) if x.dtype == FLOAT64 else (np.float32, 6, 9)
    short = b"%.*g" % (few, float(x))
    return short if kind(short) == kind(x) else b"%.*g" % (all_digits, float(x))


def _nested(x: Any, depth: int, edge: int) -> bytes:
    if not isinstance(x, np.ndarray):
        return _element(x)
    gap = b" " if x.ndim == 1 else b"\n" * (x.ndim - 1) + b" " * (depth + 1)
    head = gap.join(_nested(each, depth + 1, edge) for each in x[:edge])
    tail = [gap + _nested(each, depth + 1, edge) for each in x[max(edge, len(x) - edge) :]]
    return b"".join([b"[", head, (gap + b"...") * (len(x) > 2 * edge), *tail, b"]"])


def _summary(x: Array, *, edge: int) -> bytes:
    edge = x.size if edge < 0 else min(edge, x.size)
    require_parts(int(np.prod([min(length, 2 * edge) for length in x.shape], dtype=float)))
    return _nested(x[()], 0, edge)


SUMMARY = Primitive("summary", lambda x, *, edge: TensorType(STRING, ()), _summary, derivative=NO_DERIVATIVE)


def summary(x: Value, edge: int) -> Value:
    """In nested brackets, with only the first and last `edge` entries of each axis; -1 shows all."""
    return SUMMARY(x, edge=edge)
