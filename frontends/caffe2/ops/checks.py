"""The operators that stop a net."""

from __future__ import annotations

from frontends.caffe2.ops.base import translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import BOOL

# Which result of each translator is its check. Caffe2 itself has no such results.
CHECK_RESULTS = {"Assert": 0, "EnforceFinite": 0, "NanCheck": 1, "Fail": 0, "ThrowException": 0, "LogFatal": 0}


@translator("Assert")
def assert_(condition: Value, *, error_msg: str = "") -> Value:
    return ops.check(ops.cast(condition, BOOL), f"assertion failed: {ops.verbatim(error_msg)}")


@translator("EnforceFinite")
def enforce_finite(x: Value) -> Value:
    return ops.check_finite(x, "its input has NaN or infinite values")


@translator("NanCheck")
def nan_check(x: Value, *printed: Value) -> tuple[Value, Value]:
    return x, enforce_finite(x)


@translator("Fail", "ThrowException", "LogFatal")
def fail(*, message: str = "the net stops here") -> Value:
    return ops.check(ops.constant(False), ops.verbatim(message))
