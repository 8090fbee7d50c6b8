"""A tensor as the file declares it, and its stored contents."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from frontends.common.specs import TensorSpec
from frontends.tflite.flatbuffer import FlatBuffer, damaged
from frontends.tflite.sparsity import densified
from ngcore.ir.axes import unnamed
from ngcore.ir.graph import Value, constant
from ngcore.ops.quantization import Encoding, StaticEncoding
from ngcore.support.caching import cached_property
from ngcore.support.dtypes import STRING, Array, DType, Ints, as_dtype, extremes
from ngcore.support.errors import Error, Unsupported
from ngcore.support.limits import declared_bytes, require_tensor

_CODES = ("int4", "int8", "uint8", "int16")
_MOST_AXES = 32


@dataclass(eq=False)
class Tensor:
    name: str
    # The file's table, and the bytes of its buffer.
    table: Any
    data: Array
    file: FlatBuffer

    @cached_property
    def shape(self) -> Ints:
        """For a dynamic dimension it holds a sample, usually 1."""
        if len(self.table.shape) > _MOST_AXES:
            raise damaged(f"the tensor {self.name!r} has {len(self.table.shape)} axes")
        return tuple(self.table.shape.tolist())

    @property
    def has_dtype(self) -> bool:
        return isinstance(self.table.type, str) and self.table.type not in ("resource", "variant")

    @property
    def dtype(self) -> DType:
        if not self.has_dtype:
            raise Unsupported(f"the tensor {self.name!r} has type {self.table.type}, which is not supported here")
        return {"string": STRING, "int4": np.dtype(np.int8)}.get(self.table.type) or as_dtype(self.table.type)

    @property
    def spec(self) -> TensorSpec:
        """With dynamic dimensions left free."""
        signature = self.table.shape_signature.tolist()
        lengths = signature if len(signature) == len(self.shape) else self.shape
        axes = unnamed([None if length < 0 else length for length in lengths])
        return TensorSpec(self.dtype, axes) if self.has_dtype else TensorSpec()

    @property
    def is_stored(self) -> bool:
        return bool(self.data.size or self.table.external_buffer)

    @property
    def has_scale(self) -> bool:
        quantization = self.table.quantization
        return bool(quantization and (quantization.scales.any() or quantization.details_type))

    @property
    def holds_codes(self) -> bool:
        """Whether the interpreter takes it for quantised. It does so for any bytes, even those without a scale."""
        return self.table.type in _CODES and (self.table.type != "int16" or self.has_scale)

    @cached_property
    def _parameters(self) -> tuple[Array, Array]:
        if not self.has_scale:
            raise Error(f"the tensor {self.name!r} has no scale, and this operator takes {self.dtype} as quantised")
        if self.table.type not in (*_CODES, "int32"):
            raise Error(f"the tensor {self.name!r} is of {self.dtype}, and this operator takes it as quantised")
        quantization = self.table.quantization
        if quantization.details_type:
            raise Unsupported(f"the tensor {self.name!r} is quantised in blocks or in a custom way")
        scales, zeros, (lowest, highest) = quantization.scales, quantization.zero_points, extremes(self.dtype)
        are_sound = np.isfinite(scales).all() and scales.min() >= 0 and len(zeros) in (1, len(scales))
        if not are_sound or zeros.min() < lowest or zeros.max() > highest:
            raise damaged(f"the tensor {self.name!r} has impossible scales or zero points")
        return scales, zeros.astype(self.dtype)

    @property
    def encoding(self) -> StaticEncoding:
        scales, zeros = self._parameters
        if len(scales) > 1:
            raise Unsupported(f"the tensor {self.name!r} has a scale for each channel, and this operator takes one")
        return StaticEncoding(scales[0], int(zeros[0]), self.dtype)

    @property
    def scales(self) -> Array:
        return self._parameters[0]

    @property
    def quantized_axis(self) -> int:
        return int(self.table.quantization.axis)

    def encoding_along(self, axis: int) -> Encoding:
        """For an operator that takes one scale, or one for each cell of this axis."""
        scales, zeros = self._parameters
        if len(scales) > 1 and self.shape[axis:][:1] != (len(scales),):
            raise damaged(f"the tensor {self.name!r} of shape {list(self.shape)} has {len(scales)} scales")
        return Encoding(_briefest(scales, len(scales) == 1), _briefest(zeros, (zeros == zeros[0]).all()))

    @property
    def unstored_bytes(self) -> int:
        is_filled = self.has_dtype and (self.table.sparsity or not self.is_stored)
        return declared_bytes(self.shape, self.dtype.itemsize) if is_filled else 0

    def array(self) -> Array:
        """What it holds before the first run. State starts from its zero point if it is int8, and else from zeros."""
        if self.table.external_buffer:
            raise Unsupported(f"the tensor {self.name!r} is stored in another file")
        if min(self.shape, default=0) < 0:
            raise damaged(f"a stored tensor cannot have shape {list(self.shape)}")
        if self.table.sparsity or not self.is_stored or 0 in self.shape:
            require_tensor(self.shape, self.dtype.itemsize)
        if not self.is_stored:
            zero = self.encoding.zero_point if self.table.type == "int8" and self.has_scale else 0
            return np.full(self.shape, b"" if self.dtype == STRING else zero, self.dtype)
        elements, size = self._elements(), math.prod(self.shape)
        if self.table.sparsity:
            return densified(elements, self.shape, self.table.sparsity, self.file)
        if len(elements) < size:
            raise damaged(f"{len(self.data)} bytes are not a {self.table.type} tensor of shape {list(self.shape)}")
        return elements[:size].reshape(self.shape)

    def _elements(self) -> Array:
        if self.dtype == STRING:
            return _strings(self.data)
        if self.table.type == "int4":
            pairs = self.data.view(np.int8)
            return np.stack([pairs << 4 >> 4, pairs >> 4], -1).reshape(-1)
        if self.table.type == "bool":
            return self.data != 0  # type: ignore[no-any-return]
        elements = np.frombuffer(self.data, self.dtype, len(self.data) // self.dtype.itemsize)
        return np.require(elements, requirements="A")


def _briefest(parameters: Array, is_one: bool) -> Value:
    return constant(np.array(parameters[0] if is_one else parameters))


def _strings(data: Array) -> Array:
    """Their number, then where each starts and the last ends, then the bytes."""
    count = int.from_bytes(data[:4].tobytes(), "little")
    if 4 * (count + 2) > len(data):
        raise damaged("a tensor of strings ends too soon")
    bounds, text = np.frombuffer(data, "<u4", count + 1, 4).tolist(), data.tobytes()
    if bounds != sorted(bounds) or bounds[-1] > len(text):
        raise damaged("the strings of a tensor overlap, or lie outside it")
    return np.array([text[bounds[i] : bounds[i + 1]] for i in range(count)], STRING)
