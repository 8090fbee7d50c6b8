"""Stored tensors: their element types, and their contents wherever a model keeps them."""

from __future__ import annotations

import math
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from frontends.common.folders import ModelFolder
from frontends.onnx.element_types import dtype_of
from frontends.onnx.recognition import is_external_data
from frontends.onnx.schema import EXTERNAL_LOCATION, Message
from ngcore.support.caching import cached_property
from ngcore.support.dtypes import STRING, Array, DType, is_float, is_integer, limits
from ngcore.support.errors import Error, Unsupported, located
from ngcore.support.limits import declared_bytes, require_tensor
from ngcore.support.mapped_files import require_unchanged
from ngcore.support.records import record
from ngcore.support.strings import zero_of

# Where a tensor lists its elements if it has no raw bytes, and as what. The rest are in `int32_data`.
_LISTS = {
    **dict.fromkeys(["float32", "complex64"], ("float_data", np.float32)),
    **dict.fromkeys(["float64", "complex128"], ("double_data", np.float64)),
    "int64": ("int64_data", np.int64),
    "uint64": ("uint64_data", np.uint64),
    "uint32": ("uint64_data", np.uint32),
}


@cache
def _bits(dtype: DType) -> int:
    """How much room an element takes in a file. In an array, each has at least a byte."""
    if dtype.itemsize == 1 and (is_float(dtype) or is_integer(dtype)):
        return int(limits(dtype).bits)
    return 8 * dtype.itemsize


def _unpacked(code: int, shape: list[int], **data: Any) -> Array:
    """For the types that have several elements in a byte."""
    from onnx import TensorProto, numpy_helper

    return numpy_helper.to_array(TensorProto(data_type=code, dims=shape, **data))


def _external_entries(tensor: Message) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}


class ExternalData:
    """The files beside a model that hold its tensors. A model that is in memory has none."""

    def __init__(self, model: Path | None = None) -> None:
        self._folder = ModelFolder(model) if model else None
        self._files: dict[str, memoryview] = {}
        self.opened: list[Path] = []

    def keep(self, tensor: Message) -> None:
        """Open its file while that is still the model's. A fault there counts only if the tensor is needed."""
        if tensor.data_location == EXTERNAL_LOCATION:
            with suppress(Error):
                self._file(_external_entries(tensor).get("location", ""))

    def bytes_of(self, tensor: Message, size: int) -> memoryview:
        entries = _external_entries(tensor)
        location = entries.get("location", "")
        with located(f"external data {location!r}"):
            offset, length = int(entries.get("offset", 0)), int(entries.get("length", 0)) or size
            if offset < 0 or length != size:
                raise Error(f"{length} bytes at offset {offset} cannot hold a tensor of {size} bytes")
            require_unchanged(data := self._file(location))
            if len(data) < offset + size:
                raise Error(f"the file is truncated: it has {len(data)} bytes, and the tensor ends at {offset + size}")
            return data[offset : offset + size]

    def _file(self, location: str) -> memoryview:
        if location not in self._files:
            self._files[location] = self._open(location)
        return self._files[location]

    def _open(self, location: str) -> memoryview:
        if self._folder is None:
            raise Error("a model in memory has no folder to find it in", "Open the model with `onnx.load`.")
        # Not where each tensor has a file of its name: "w" must never stand in for a missing "W".
        if isinstance(location, str) and is_external_data(Path(location)):
            location = self._folder.spelling_of(location)
        data = self._folder.keep(location, "The model keeps its weights there. Put that file beside the model.")
        self.opened.append(self._folder.path / location)
        return data


@record
class StoredTensor:
    """An initialiser or a tensor attribute, decoded when it is asked for."""

    proto: Message
    external: ExternalData
    # The elements, where they were left in the mapped file instead of being parsed into `proto`.
    raw: memoryview | None = None

    def __post_init__(self) -> None:
        for tensor in (self.proto.values, self.proto.indices) if self._is_sparse else [self.proto]:
            self.external.keep(tensor)

    @property
    def name(self) -> str:
        return str(self.proto.values.name if self._is_sparse else self.proto.name)

    @cached_property
    def _is_sparse(self) -> bool:
        return bool(self.proto.DESCRIPTOR.name == "SparseTensorProto")

    @property
    def unstored_bytes(self) -> int:
        if not self._is_sparse:
            return 0
        try:
            return declared_bytes(self.proto.dims, dtype_of(self.proto.values.data_type).itemsize)
        except Error:  # which reading it reports, if it is needed
            return 0

    def array(self) -> Array:
        try:
            return self._scattered(self.proto) if self._is_sparse else self._dense(self.proto)
        except (ValueError, TypeError, IndexError, MemoryError) as error:
            raise Error(f"the stored tensor is damaged: {error}") from None

    def _dense(self, tensor: Message) -> Array:
        dtype, shape = dtype_of(tensor.data_type), tensor.dims[:]
        if min(shape, default=0) < 0:
            raise ValueError(f"{shape} is not a shape")
        if tensor.HasField("segment"):
            raise Unsupported("tensors that are stored in segments are not supported")
        if dtype == STRING:
            return np.array(list(tensor.string_data), STRING).reshape(shape)
        size = (math.prod(shape) * _bits(dtype) + 7) // 8
        if tensor.data_location == EXTERNAL_LOCATION:
            raw = self.external.bytes_of(tensor, size)
        elif self.raw is not None:
            raw = self.raw
        elif tensor.HasField("raw_data"):
            raw = memoryview(tensor.raw_data)
        elif _bits(dtype) < 8:
            return _unpacked(tensor.data_type, shape, int32_data=tensor.int32_data)
        else:
            field, stored = _LISTS.get(dtype.name, ("int32_data", np.dtype(f"u{min(dtype.itemsize, 4)}")))
            raw = np.array(getattr(tensor, field)).astype(stored).view(np.uint8).data
        if len(raw) != size:
            raise ValueError(f"it has {len(raw)} bytes, and {dtype}{shape} needs {size}")
        if _bits(dtype) < 8:
            return _unpacked(tensor.data_type, shape, raw_data=bytes(raw))
        return np.frombuffer(raw, dtype).reshape(shape)

    def _scattered(self, tensor: Message) -> Array:
        values, indices = self._dense(tensor.values), self._dense(tensor.indices)
        if (indices < 0).any() or indices.shape[:1] != values.shape:
            raise ValueError("its indices do not fit its values")
        require_tensor(tensor.dims, values.itemsize, "a sparse tensor")
        dense = np.full(tensor.dims, zero_of(values.dtype))
        dense.put(indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), dense.shape), values)
        return dense

    def __repr__(self) -> str:
        return f"<tensor {list(self.proto.dims)}>"


def initializers_of(graph: Message, external: ExternalData) -> list[StoredTensor]:
    dense = [StoredTensor(tensor, external) for tensor in graph.initializer]
    return dense + [StoredTensor(tensor, external) for tensor in graph.sparse_initializer]
