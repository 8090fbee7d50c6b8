"""The arrays that a file stores, which Caffe calls blobs as it does the tensors between layers."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from frontends.caffe.messages import Message, every, single
from ngcore.support.caching import cached_property
from ngcore.support.dtypes import FLOAT32, Array, Ints
from ngcore.support.errors import Error, Unsupported
from ngcore.support.mapped_files import copied

_OLD_AXES = ("num", "channels", "height", "width")
_RAW_TYPES = {0: "<f8", 1: "<f4", 2: "<f2"}
# Caffe's own limits.
_MOST_AXES, _LONGEST = 32, 2**31 - 1


def dimensions(shape: Message) -> Ints:
    """Those of a `BlobShape`."""
    return tuple(every(shape, "dim", int))


def checked_shape(shape: Ints) -> Ints:
    if len(shape) > _MOST_AXES or min(shape, default=0) < 0 or math.prod(filter(None, shape)) > _LONGEST:
        raise Error(f"a blob cannot have the shape {list(shape)!s:.200}")
    return shape


@dataclass(eq=False)
class StoredBlob:
    message: Message

    @cached_property
    def shape(self) -> Ints:
        """An old file gives every blob four axes."""
        if self.message.keys() & {*_OLD_AXES}:
            return checked_shape(tuple(single(self.message, axis, 0) for axis in _OLD_AXES))
        return checked_shape(dimensions(single(self.message, "shape", {})))

    def read(self) -> Array:
        numbers = self._numbers()
        if numbers.size != math.prod(self.shape):
            raise Error(f"it is truncated or damaged: it has {numbers.size} numbers for the shape {list(self.shape)}")
        # Protobuf puts the numbers at any offset.
        if numbers.dtype != FLOAT32 or not numbers.flags.aligned:
            with np.errstate(all="ignore"):
                numbers = copied(numbers, FLOAT32)
        return numbers.reshape(self.shape)

    def _numbers(self) -> Array:
        for name, dtype in (("double_data", "<f8"), ("data", "<f4"), ("raw_data", None)):
            if not (pieces := self.message.get(name)):
                continue
            if not isinstance(pieces[0], memoryview):
                return np.array(every(self.message, name, int | float), np.float64)
            if not (dtype := dtype or _RAW_TYPES.get(single(self.message, "raw_data_type", 0))):
                raise Unsupported("it holds integers, and only floating-point weights are supported")
            data = pieces[0] if len(pieces) == 1 else b"".join(pieces)
            return np.frombuffer(data, dtype, len(data) // np.dtype(dtype).itemsize)
        return np.zeros(0, FLOAT32)
