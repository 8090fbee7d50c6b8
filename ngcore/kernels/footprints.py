"""The floats of a buffer that an operand covers."""

from typing import NamedTuple

import numpy as np

from ngcore.kernels.operands import Constant, Region, Strided, integer


class Footprint(NamedTuple):
    """`rows` runs of `width` floats, `pitch` apart."""

    buffer: int | Constant
    offset: int
    pitch: int
    rows: int
    width: int

    @property
    def end(self) -> int:
        return self.offset + (self.rows - 1) * self.pitch + self.width

    def overlaps(self, other: "Footprint") -> bool:
        """Whether they share a float. Two slices of one concatenation interleave and share none."""
        if self.buffer != other.buffer or self.end <= other.offset or other.end <= self.offset:
            return False
        starts = self.offset - other.offset + self.pitch * np.arange(self.rows)
        # For each of our rows, the first of the other's that ends after it starts.
        nearest = np.maximum((starts - other.width) // other.pitch + 1, 0)
        return bool(np.any((nearest < other.rows) & (nearest * other.pitch < starts + self.width)))


def footprint(name: str, region: Region, rows: int, width: int) -> Footprint:
    """Check that `region` can hold `rows` rows of `width` floats."""
    buffer = region.buffer
    pitch = width if region.pitch is None else integer(f"the pitch of {name}", region.pitch, least=width)
    result = Footprint(
        buffer=buffer if isinstance(buffer, Constant) else integer(f"the buffer of {name}", buffer, least=0),
        offset=integer(f"the offset of {name}", region.offset, least=0),
        pitch=pitch if rows > 1 else width,
        rows=rows,
        width=width,
    )
    integer(f"the extent of {name}", result.end)
    if isinstance(buffer, Constant) and buffer.array.size < result.end:
        raise ValueError(f"{name} needs {result.end} floats, and its constant has {buffer.array.size}")
    return result


def dense_footprint(name: str, region: Region, floats: int, row: int) -> Footprint:
    """As `footprint`, for an operand that must leave no gaps between its rows of `row` floats."""
    if region.pitch not in (None, row):
        raise ValueError(f"{name} must be dense: its rows have {row} floats and its pitch is {region.pitch}")
    return footprint(name, region._replace(pitch=None), 1, floats)


def strided_footprint(name: str, operand: Strided, shape: tuple[int, ...]) -> Footprint:
    """All the floats from the operand's first to its last."""
    if len(operand.strides) != len(shape) or min(operand.strides, default=0) < 0:
        raise ValueError(f"{name} needs {len(shape)} strides that are not negative, not {operand.strides}")
    reach = sum((length - 1) * int(stride) for length, stride in zip(shape, operand.strides, strict=True))
    return footprint(name, Region(operand.buffer, operand.offset), 1, reach + 1)
