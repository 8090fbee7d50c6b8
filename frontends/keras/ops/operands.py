"""Registering functions, and reading their arguments, any of which may be a tensor, a number or a nested list."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from frontends.keras.config.layers import dtype_named
from frontends.keras.config.releases import Release
from frontends.keras.config.values import leaves
from frontends.keras.ops.calls import Call, Tensor
from frontends.keras.ops.operator_names import operator_of
from frontends.keras.ops.registry import expansion, translator
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.support.dtypes import FLOAT32, FLOAT64, INT64, STRING, DType, is_float

_Function = TypeVar("_Function", bound=Callable[..., Any])

INT32 = np.dtype(np.int32)
_DTYPE_ALIASES = {"float": "float32", "half": "float16", "double": "float64", "int": "int32", "str": "string"}


def function(*names: str, ignore: Collection[str] = ()) -> Callable[[_Function], _Function]:
    """A name with a capital is one of `keras.ops`. Any other is TensorFlow's, as `tf.NAME` or `tf.compat.v1.NAME`."""
    prefixes = {True: ["ops."], False: ["tf.", "tf.compat.v1."]}
    operators = [prefix + name for name in names for prefix in prefixes[name[0].isupper()]]
    return translator(*operators, autocast=False, ignore=["function", *ignore])


def rename_keywords(*operators: str, **new_names: str) -> None:
    """For a function's keywords that mean something else to a layer's translator, as `mask` and `weights` do."""

    @expansion(*operators)
    def renamed(call: Call) -> list[Tensor]:
        keywords = {new_names.get(name, name): given for name, given in call.keywords.items()}
        return call.builder.node(replace(call, keywords=keywords), operator_of(call.layer))


def dtype_of(name: Any) -> DType:
    return dtype_named(_DTYPE_ALIASES.get(name, name))


def _own_dtype(given: Any) -> DType:
    if isinstance(given, Value | np.ndarray):
        return given.dtype
    if values := [leaf for leaf in leaves(given) if isinstance(leaf, Value)]:
        return values[0].dtype
    kind = np.asarray(given).dtype
    return {"f": FLOAT32, "i": INT32, "U": STRING, "S": STRING}.get(kind.kind, kind)


def tensor(given: Any, dtype: DType | None = None) -> Value:
    """Python's numbers are 32 bits wide. A list that holds tensors is stacked."""
    dtype = dtype or _own_dtype(given)
    if isinstance(given, Value):
        return ops.cast(given, dtype)
    if any(isinstance(leaf, Value) for leaf in leaves(given)):
        return ops.stack([tensor(item, dtype) for item in given])
    return ops.constant(np.array(given, object) if dtype == STRING else np.asarray(given).astype(dtype))


def floating(x: Value) -> Value:
    return x if is_float(x.dtype) or x.dtype.kind == "c" else ops.cast(x, FLOAT32)


def _level(dtype: DType) -> int:
    return 2 if is_float(dtype) else {"b": 0, "i": 1, "u": 1}.get(dtype.kind, 3)


def _wider(first: DType, second: DType) -> DType:
    if _level(first) != _level(second):
        return max(first, second, key=_level)
    are_halves = first != second and is_float(first) and first.itemsize == second.itemsize
    return FLOAT32 if are_halves else np.promote_types(first, second)


def promoted(release: Release, *operands: Any) -> list[Value]:
    """In one dtype. Python's numbers take that of the tensors, if it is of their kind or a higher one."""
    typed = [each.dtype for each in operands if isinstance(each, Value | np.ndarray)]
    dtype = reduce(_wider, typed or [_own_dtype(operands[0])])
    dtype = max(dtype, *map(_own_dtype, operands), key=_level)
    # Keras 3 narrows as JAX does.
    dtype = FLOAT32 if dtype == FLOAT64 and release.major >= 3 else dtype
    return [tensor(each, dtype) for each in operands]


def size(given: Any) -> ops.Size:
    """An integer where it is known, and otherwise a run-time operand."""
    scalar = ops.reshape(tensor(given, INT64), [])
    return int(ops.known(scalar)) if scalar.is_static else scalar


def sizes(given: Any) -> list[ops.Size]:
    if isinstance(given, list | tuple):
        return [size(item) for item in given]
    vector = ops.reshape(tensor(given, INT64), [-1])
    return [size(vector[i]) for i in ops.known_indices(vector, 0)]


def along(x: Value, axis: int | None) -> tuple[Value, int]:
    """Without an axis, NumPy's functions work on the flattened array."""
    return (ops.reshape(x, [-1]), 0) if axis is None else (x, axis)
