"""Checks. ONNX has no operator that raises, but a Gather beyond a tensor's end must."""

from __future__ import annotations

from functools import reduce

import numpy as np

from ngcore import ops
from ngcore.ir.containers import BOX
from ngcore.ir.graph import Value
from ngcore.ops.checks import AFTER, CHECK
from ngcore.support.dtypes import INT64
from ngcore.support.errors import Unsupported
from ngimport.export.selection.operators import operator
from ngimport.export.selection.sites import Rules, Site

rule = Rules()


@rule(CHECK)
def check(site: Site, condition: Value, *shown: Value, complaint: str) -> Value:
    return operator("Gather", [ops.constant(np.ones(1, bool)), ops.cast(~condition, INT64)], site.type)


@rule(AFTER)
def after(site: Site, *operands: Value) -> Value:
    """A choice between `x` and itself, lest a tool prune the checks as nodes that nothing reads."""
    *checks, x = operands
    if x.dtype == BOX:
        raise Unsupported("ONNX cannot make a sequence depend on an assertion")
    return ops.where(reduce(ops.bitwise_and, checks), x, x)
