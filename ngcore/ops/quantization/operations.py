"""Any operation from codes to codes that a framework computes in integers of its own, such as a sum or a softmax."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ngcore.ir.axes import TensorType
from ngcore.ir.composites import composite
from ngcore.ir.graph import Value, constant
from ngcore.ops.quantization.layers import Encoding
from ngcore.ops.quantization.linear import dequantize
from ngcore.support.dtypes import DType
from ngcore.support.errors import ShapeError
from ngcore.support.records import value_record


class StaticEncoding(NamedTuple):
    """One scale and zero point for a whole tensor, known when the graph is built."""

    scale: np.float32
    zero_point: int
    dtype: DType

    @property
    def values(self) -> Encoding:
        return Encoding(constant(self.scale), constant(self.zero_point, self.dtype))

    def __repr__(self) -> str:
        return f"{self.scale:.4g}*(q{-self.zero_point:+})"


@value_record
class Operation:
    """Both functions take the operands and then the `settings`. In between, `exact` takes each one's encoding."""

    # What it means, on floats.
    real: Callable[..., Value]
    # How the framework computes it, on codes. The last encoding is the result's.
    exact: Callable[..., Value]
    settings: tuple[Hashable, ...] = ()
    # Whether an export should spell `exact` out in any case: it is cheap, and rounding `real` would often differ.
    stays_exact: bool = False

    def __repr__(self) -> str:
        return getattr(self.real, "name", None) or self.real.__name__.strip("_")


def _type(
    *operands: Value, operation: Operation, encodings: tuple[StaticEncoding | None, ...], result: StaticEncoding
) -> TensorType:
    floats = [dequantize(x, *own.values) if own else x for x, own in zip(operands, encodings, strict=True)]
    return TensorType(result.dtype, operation.real(*floats, *operation.settings).axes)


def _quantized(
    *operands: Value, operation: Operation, encodings: tuple[StaticEncoding | None, ...], result: StaticEncoding
) -> Value:
    # A ratio of extreme scales may overflow, as it does in the framework.
    with np.errstate(all="ignore"):
        return operation.exact(*operands, *filter(None, encodings), result, *operation.settings)


QUANTIZED_OPERATION = composite(_quantized, infer=_type, quantizes=True)


def quantized_operation(
    operation: Operation, operands: Sequence[Value], encodings: Sequence[StaticEncoding | None], result: StaticEncoding
) -> Value:
    """An operand that holds no codes has None among the `encodings`, which `exact` is not given."""
    for x, encoding in zip(operands, encodings, strict=True):
        if encoding and encoding.dtype != x.dtype:
            raise ShapeError(f"expected quantised values of {encoding.dtype}, not {x.type}")
    return QUANTIZED_OPERATION(*operands, operation=operation, encodings=tuple(encodings), result=result)
