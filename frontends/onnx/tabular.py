"""What the operators of ai.onnx.ml have in common: long lists for attributes, rows of features, and class labels."""

from __future__ import annotations

from typing import Literal, TypeAlias

import numpy as np

from frontends.onnx.tensors import StoredTensor
from ngcore import ops
from ngcore.ir.graph import Value
from ngcore.ops.classical.scores import Link, class_scores
from ngcore.support.dtypes import FLOAT32, INT64, STRING, Array, DType
from ngcore.support.errors import Error, ShapeError, Unsupported

# An attribute as the file has it. Trees have millions of numbers, too many to check one by one.
Listed: TypeAlias = object
Transform: TypeAlias = Literal["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
LINKS: dict[Transform, Link] = {
    "NONE": "none",
    "SOFTMAX": "softmax",
    "LOGISTIC": "logistic",
    "SOFTMAX_ZERO": "softmax_zero",
    "PROBIT": "probit",
}


def numbers(dtype: DType, **forms: Listed) -> Array:
    """A vector from whichever of these attributes is given, as a list or as a tensor. It is empty if none is."""
    given = {name: each.array() if isinstance(each, StoredTensor) else each for name, each in forms.items() if each}
    if len(given) > 1:
        raise Error(f"it has both {' and '.join(map(repr, given))}")
    for name, each in given.items():
        is_list = isinstance(each, np.ndarray) or (isinstance(each, list) and isinstance(each[0], int | float))
        if not is_list or (array := np.asarray(each)).dtype.kind not in ("iu" if dtype == INT64 else "iuf"):
            raise Error(f"{name!r} must be a list of {'integers' if dtype == INT64 else 'numbers'}")
        with np.errstate(over="ignore"):
            return array.astype(dtype).ravel()
    return np.zeros(0, dtype)


def texts(**attribute: Listed) -> Array:
    ((name, given),) = attribute.items()
    if given and not (isinstance(given, list) and isinstance(given[0], bytes)):
        raise Error(f"{name!r} must be a list of strings")
    return np.array(given or [], STRING)


def one_list(what: str, *lists: Array) -> Array:
    if len(given := [each for each in lists if each.size]) != 1:
        raise Error(f"it must have one list of {what}, and has {len(given)}")
    return given[0]


def class_labels(integers: Listed, strings: Listed) -> Array:
    return one_list("class labels", numbers(INT64, classlabels=integers), texts(classlabels_strings=strings))


def numeric(x: Value) -> Value:
    if x.dtype.kind not in "iuf":
        raise ShapeError(f"it takes numbers, not {x.type}")
    return x


def as_rows(x: Value, dtype: DType = FLOAT32) -> Value:
    """A vector is one row."""
    if x.rank not in (1, 2):
        raise ShapeError(f"it takes a row of features or a matrix of them, not {x.type}")
    return ops.cast(numeric(x)[None] if x.rank == 1 else numeric(x), dtype)


def transformed(raw: Value, transform: Transform) -> Value:
    """onnxruntime applies none but the probit to a lone score."""
    return raw if raw.shape[1] == 1 and transform != "PROBIT" else class_scores(raw, LINKS[transform])


def both_classes(raw: Value, transform: Transform, total: float) -> Value:
    """The scores of two classes from that of the second. Their sum is `total`, as onnxruntime has it."""
    if transform == "PROBIT":
        raise Unsupported("PROBIT of one score for two classes is not defined: onnxruntime leaves half of it unwritten")
    return class_scores(raw, "logistic", 0) if transform == "LOGISTIC" else class_scores(raw, "none", total)
