"""The elements of a buffer that an operand covers."""

import math
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from ngcore.ir.assumptions import at_least, estimate
from ngcore.ir.lengths import Expression, Length
from ngcore.kernels._native import ELEMENTS
from ngcore.kernels.operands import Constant, Epilogue, Geometry, Lengths, Region, Strided, constant, integer
from ngcore.support.dtypes import FLOAT32, DType, NamedDtypes

DTYPES = NamedDtypes(*ELEMENTS)
FLOATS = (FLOAT32,)


class Footprint(NamedTuple):
    """`rows` runs of `width` elements, `pitch` apart. `end` is just past the last."""

    buffer: int | Constant
    offset: Length
    pitch: Length
    rows: Length
    width: Length
    end: Length
    dtype: DType

    def overlaps(self, other: "Footprint") -> bool:
        """Whether they share a byte in the sample. Two slices of one concatenation interleave and share none."""
        if self.buffer != other.buffer:
            return False
        size, other_size = self.dtype.itemsize, other.dtype.itemsize
        start, other_start = size * estimate(self.offset), other_size * estimate(other.offset)
        if size * estimate(self.end) <= other_start or other_size * estimate(other.end) <= start:
            return False
        starts = start - other_start + size * estimate(self.pitch) * np.arange(estimate(self.rows))
        width, pitch = other_size * estimate(other.width), other_size * estimate(other.pitch)
        # For each of our rows, the first of the other's that ends after it starts.
        nearest = np.maximum((starts - width) // pitch + 1, 0)
        return bool(np.any((nearest < estimate(other.rows)) & (nearest * pitch < starts + size * estimate(self.width))))


def footprint(name: str, region: Region, rows: Length, width: Length, dtypes: Container[DType] = FLOATS) -> Footprint:
    """Check that `region` can hold `rows` rows of `width` elements."""
    buffer, offset, pitch, dtype = region
    if dtype not in dtypes:
        raise ValueError(f"{name} cannot be of dtype {dtype}")
    if pitch is not None and pitch != width and not at_least(integer("a pitch", pitch), width):
        raise ValueError(f"the pitch of {name} must be at least {width}, not {pitch}")
    if pitch is None or rows == 1:
        pitch = width
    end = integer(f"the offset of {name}", offset, least=0) + (rows - 1) * pitch + width
    if not isinstance(end, Expression):
        end = integer(f"the extent of {name}", end)
    if not isinstance(buffer, Constant):
        buffer = integer(f"the buffer of {name}", buffer, least=0)
    elif buffer.array.dtype != dtype or not at_least(buffer.array.size, end):
        raise ValueError(
            f"{name} needs {end} of {dtype}, and its constant has {buffer.array.size} of {buffer.array.dtype}"
        )
    return Footprint(buffer, offset, pitch, rows, width, end, dtype)


def dense_footprint(name: str, region: Region, size: Length, dtypes: Container[DType] = DTYPES) -> Footprint:
    if region.pitch is not None:
        raise ValueError(f"{name} must be dense, and so have no pitch")
    return footprint(name, region, 1, size, dtypes)


def strided_footprint(name: str, operand: Strided, shape: Lengths, dtypes: Container[DType] = FLOATS) -> Footprint:
    """All the elements from the operand's first to its last."""
    buffer, offset, strides, dtype = operand
    if len(strides) != len(shape) or not all(at_least(stride, 0) for stride in strides):
        raise ValueError(f"{name} needs {len(shape)} strides that are not negative, not {strides}")
    reach = sum([(length - 1) * stride for length, stride in zip(shape, strides, strict=True)])
    return footprint(name, Region(buffer, offset, None, dtype), 1, reach + 1, dtypes)


def image_footprints(
    x: Region, y: Region, geometry: Geometry, inputs: Length, outputs: Length
) -> tuple[Footprint, Footprint]:
    return footprint("x", x, geometry.source_pixels, inputs), footprint("y", y, geometry.target_pixels, outputs)


class CheckedEpilogue(NamedTuple):
    bias: np.typing.NDArray[np.float32] | None
    residual: Footprint | None
    low: float
    high: float
    slope: float


def checked_epilogue(epilogue: Epilogue, rows: Length, channels: int) -> CheckedEpilogue:
    bias, added, low, high, slope = epilogue
    if math.isnan(low) or math.isnan(high):
        raise ValueError(f"the bounds of a clamp must be numbers, not {low} and {high}")
    residual = None if added is None else footprint("residual", added, rows, channels)
    return CheckedEpilogue(constant("bias", bias, (channels,)), residual, low, high, slope)
