"""The descriptions that steps are built from, and their checks."""

import math
import operator
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from ngcore.ir.assumptions import LENGTH_LIMIT, at_least
from ngcore.ir.lengths import Expression, Length
from ngcore.support.dtypes import FLOAT32, DType

SPATIAL_AXES = 3

Lengths: TypeAlias = tuple[Length, ...]
_Length = TypeVar("_Length", bound=Length)


class Constant:
    """An array that is known when a step is added, and that the program keeps. It stands in for a buffer's index."""

    def __init__(self, array: NDArray[Any]) -> None:
        if not (array.flags.c_contiguous and array.flags.aligned):
            raise ValueError("a constant must be C-contiguous and aligned")
        self.array = array


class Strided(NamedTuple):
    """Where an operand of any rank lies, counted in its elements. A stride of 0 broadcasts."""

    buffer: int | Constant
    offset: Length
    strides: Lengths
    dtype: DType = FLOAT32


class Region(NamedTuple):
    """Where an image or a matrix lies. `buffer` indexes the list given to `Program.run`; the rest counts elements."""

    buffer: int | Constant
    offset: Length = 0
    pitch: Length | None = None
    """From one pixel or row to the next. None means dense."""
    dtype: DType = FLOAT32


class Geometry(NamedTuple):
    """Windows over one to three spatial axes.

    Cell `k` of the window at target index `i` is source index `i * stride + k * dilation - before`.
    Whatever lies outside the source is padding, and `before` may be negative.
    """

    batch: Length
    source: Lengths
    target: Lengths
    size: Lengths
    stride: Lengths
    dilation: Lengths
    before: Lengths

    @property
    def source_pixels(self) -> Length:
        return self.batch * math.prod(self.source)

    @property
    def target_pixels(self) -> Length:
        return self.batch * math.prod(self.target)


class Epilogue(NamedTuple):
    """`y = clamp(leaky_relu(result + bias[channel] + residual, slope), low, high)`. NaN passes through the clamp."""

    bias: NDArray[Any] | None = None
    residual: Region | None = None
    low: float = -math.inf
    high: float = math.inf
    slope: float = 1


def integer(name: str, value: _Length, least: int = 1) -> _Length:
    """`value` as a Python integer, whose arithmetic cannot wrap around as NumPy's can.

    An expression is checked on its sample, and assumed to pass on every run.
    """
    if type(value) is int and least <= cast(int, value) < LENGTH_LIMIT:
        return value
    if isinstance(value, Expression):
        if not at_least(value, least):
            raise ValueError(f"{name} must be at least {least}, not {value}")
        return value
    try:
        number = operator.index(cast(int, value))
    except TypeError:
        raise ValueError(f"{name} must be an integer, not {value!r}") from None
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    if number >= LENGTH_LIMIT:
        raise ValueError(f"{name} is too large: {number}")
    return cast(_Length, number)


def check_float32(name: str, array: NDArray[Any]) -> None:
    if not isinstance(array, np.ndarray):
        raise ValueError(f"{name} must be a float32 array, not {type(array).__name__}")
    if array.dtype != np.float32:
        raise ValueError(f"{name} must be float32 in native byte order, not {array.dtype}")


def constant(name: str, array: NDArray[Any] | None, shape: tuple[int, ...]) -> NDArray[np.float32] | None:
    """A dense, aligned copy of an optional array, which its owner can then neither change nor resize."""
    if array is None:
        return None
    check_float32(name, array)
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    return np.array(array, order="C")


def in_three_axes(geometry: Geometry) -> Geometry:
    """Check a geometry and give it the leading axes that the kernels expect."""
    rank = len(geometry.source)
    if not 1 <= rank <= SPATIAL_AXES:
        raise ValueError(f"a geometry has 1 to {SPATIAL_AXES} spatial axes, not {rank}")

    def extended(name: str, least: int = 1, neutral: int = 1) -> Lengths:
        values = getattr(geometry, name)
        if len(values) != rank:
            raise ValueError(f"the geometry's source has {rank} axes and its {name} has {len(values)}")
        return (neutral,) * (SPATIAL_AXES - rank) + tuple([integer(name, value, least) for value in values])

    full = Geometry(
        batch=integer("batch", geometry.batch),
        source=extended("source"),
        target=extended("target"),
        size=extended("size"),
        stride=extended("stride"),
        dilation=extended("dilation"),
        before=extended("before", least=-LENGTH_LIMIT, neutral=0),
    )
    integer("the window's number of elements", math.prod(full.size))
    for target, size, stride, dilation in zip(full.target, full.size, full.stride, full.dilation, strict=True):
        integer("the reach of the windows", (target - 1) * stride + (size - 1) * dilation, least=0)
    return full
