"""Finding why a framework failed, among the stacks and the logging that it writes."""

from __future__ import annotations

import re

_MOST_LINES = 15
_TRACEBACK = re.compile(r"^Traceback \(most recent call last\):$", re.MULTILINE)
# TensorFlow, CNTK, Caffe2 and onnxruntime each end a message with a stack of their own.
_APPENDED_STACK = re.compile(
    r"^(Original stack trace for|Caused by op|\[CALL STACK\]|frame #0|Exception raised from|Stacktrace:"
    r"|[0-9A-F]{16} ).*",
    re.MULTILINE | re.DOTALL,
)
_PYTHON_FRAME = re.compile(r'^( +)File ".*\n(\1 +.*\n)*', re.MULTILINE)
_ROUTINE = re.compile(r"\s*$|WARNING:|[IW]\d{4} |\d{4}-\d\d-\d\d [\d:.]+ [IW] |\[\w init_intrinsics|Detected at node ")
_CLUTTER = re.compile(r"\{\{function_node \S*\}\} ?|^(\w+\.)+(?=\w+: )|Graph execution error:")


def reason_in(log: str) -> list[str]:
    """The last exception's message, or else the last lines that say anything."""
    *earlier, last = _TRACEBACK.split(log + "\n")
    said = _PYTHON_FRAME.sub("", _APPENDED_STACK.sub("", last))
    lines = [_CLUTTER.sub("", line).rstrip() for line in said.splitlines() if not _ROUTINE.match(line)]
    return lines[:_MOST_LINES] if earlier else lines[-_MOST_LINES:]
