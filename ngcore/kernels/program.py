"""A list of kernel steps. Everything that the C code takes on trust is checked here."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ngcore.kernels._native import Steps
from ngcore.kernels.filters import PackedFilter
from ngcore.kernels.footprints import Footprint, dense_footprint, footprint
from ngcore.kernels.machine import check_instruction_set
from ngcore.kernels.operands import Epilogue, Geometry, Region, check_float32, constant, in_three_axes, integer
from ngcore.kernels.permutations import as_transposition

NO_EPILOGUE = Epilogue()


class Program:
    """Steps that run in order, in one call, on buffers that are given later.

    A step's target may share no float with its sources, except that it may be exactly the residual or
    the source of `affine`. Once it is built, several threads may run a program at once, on different buffers.
    """

    def __init__(self, instruction_set: str, threads: int) -> None:
        check_instruction_set(instruction_set)
        self._instruction_set = instruction_set
        self._steps = Steps(instruction_set, integer("threads", threads))
        self._extents: dict[int, int] = {}
        self._written: set[int] = set()

    def convolution(
        self, x: Region, y: Region, geometry: Geometry, filter: PackedFilter, epilogue: Epilogue = NO_EPILOGUE
    ) -> None:
        """Add a dense, grouped or depthwise convolution. Padding cells are zeros."""
        full = in_three_axes(geometry)
        if filter.instruction_set != self._instruction_set:
            raise ValueError(
                f"the filter is packed for {filter.instruction_set} and the program uses {self._instruction_set}"
            )
        if filter.size != tuple(geometry.size):
            raise ValueError(f"the filter has size {filter.size} and the geometry has size {geometry.size}")
        source, target = _images(x, y, full, filter.in_channels, filter.out_channels)
        bias, residual = _epilogue_operands(epilogue, target)
        self._touch(target, x=source, residual=None if residual == target else residual)
        self._steps.convolution(source, target, full, filter, (bias, residual, epilogue.low, epilogue.high))

    def matmul(
        self,
        a: Region,
        b: Region,
        y: Region,
        batch: int,
        rows: int,
        inner: int,
        columns: int,
        *,
        a_step: int,
        b_step: int,
    ) -> None:
        """Add `y[i] = a[i] @ b[i]` on dense matrices that lie `a_step` and `b_step` floats apart; 0 broadcasts."""
        batch, rows = integer("batch", batch), integer("rows", rows)
        inner, columns = integer("inner", inner), integer("columns", columns)
        a_step, b_step = integer("a_step", a_step, least=0), integer("b_step", b_step, least=0)
        left = dense_footprint("a", a, (batch - 1) * a_step + rows * inner, inner)
        right = dense_footprint("b", b, (batch - 1) * b_step + inner * columns, columns)
        target = dense_footprint("y", y, batch * rows * columns, columns)
        self._touch(target, a=left, b=right)
        if b_step == 0 and a_step == rows * inner:
            # One tall product packs `b` less often than many short ones.
            batch, rows = 1, batch * rows
        self._steps.matmul(left, right, target, batch, rows, inner, columns, a_step, b_step)

    def pool(self, x: Region, y: Region, geometry: Geometry, channels: int, divisors: NDArray[Any] | None) -> None:
        """Add the maximum of each window's real cells, or else their sum over `divisors[target position]`."""
        full = in_three_axes(geometry)
        channels = integer("channels", channels)
        source, target = _images(x, y, full, channels, channels)
        divisors = constant("divisors", divisors, tuple(geometry.target))
        self._touch(target, x=source)
        self._steps.pool(source, target, full, channels, divisors)

    def transpose(self, x: Region, y: Region, shape: tuple[int, ...], order: tuple[int, ...]) -> None:
        """Add `y = np.transpose(x.reshape(shape), order)`, both dense."""
        shape = tuple(integer("a length", length) for length in shape)
        order = tuple(integer("an axis", axis, least=0) for axis in order)
        if sorted(order) != list(range(len(shape))):
            raise ValueError(f"{order} is not an order of the axes of shape {shape}")
        source = dense_footprint("x", x, math.prod(shape), shape[-1] if shape else 1)
        target = dense_footprint("y", y, math.prod(shape), shape[order[-1]] if shape else 1)
        self._touch(target, x=source)
        self._steps.transpose(source, target, as_transposition(shape, order))

    def affine(
        self,
        x: Region,
        y: Region,
        rows: int,
        channels: int,
        scale: NDArray[Any] | None = None,
        epilogue: Epilogue = NO_EPILOGUE,
    ) -> None:
        """Add `y = epilogue(x * scale[channel])`. With the defaults that is an exact copy."""
        rows, channels = integer("rows", rows), integer("channels", channels)
        source, target = footprint("x", x, rows, channels), footprint("y", y, rows, channels)
        scale = constant("scale", scale, (channels,))
        bias, residual = _epilogue_operands(epilogue, target)
        self._touch(target, x=None if source == target else source, residual=None if residual == target else residual)
        self._steps.affine(source, target, scale, (bias, residual, epilogue.low, epilogue.high))

    def run(self, buffers: Sequence[NDArray[Any]]) -> None:
        """Run all the steps, without the GIL."""
        self._steps.run(self._checked(buffers), timed=False)

    def profile(self, buffers: Sequence[NDArray[Any]]) -> list[float]:
        """Run all the steps, and give the seconds that each took."""
        return self._steps.run(self._checked(buffers), timed=True)

    def _touch(self, target: Footprint, **sources: Footprint | None) -> None:
        """Record what a step writes and reads. A source that is absent, or is updated in place, comes as None."""
        touched = [target]
        for name, source in sources.items():
            if source is None:
                continue
            if source.overlaps(target):
                raise ValueError(f"y overlaps {name} in buffer {target.buffer}")
            touched.append(source)
        for operand in touched:
            self._extents[operand.buffer] = max(operand.end, self._extents.get(operand.buffer, 0))
        self._written.add(target.buffer)

    def _checked(self, buffers: Sequence[NDArray[Any]]) -> dict[int, NDArray[np.float32]]:
        """The buffers that the steps use, once each is known to be fit for them."""
        used = {}
        for index, extent in self._extents.items():
            if index >= len(buffers):
                raise ValueError(f"the program uses buffer {index} and was given {len(buffers)} buffers")
            used[index] = array = buffers[index]
            check_float32(f"buffer {index}", array)
            flags = array.flags
            if not (flags.c_contiguous and flags.aligned):
                raise ValueError(f"buffer {index} must be C-contiguous and aligned")
            if array.size < extent:
                raise ValueError(f"buffer {index} has {array.size} floats and the program needs {extent}")
            if index in self._written and not flags.writeable:
                raise ValueError(f"buffer {index} is read-only and the program writes to it")
        return used


def _images(x: Region, y: Region, geometry: Geometry, inputs: int, outputs: int) -> tuple[Footprint, Footprint]:
    return (
        footprint("x", x, geometry.batch * math.prod(geometry.source), inputs),
        footprint("y", y, geometry.batch * math.prod(geometry.target), outputs),
    )


def _epilogue_operands(epilogue: Epilogue, target: Footprint) -> tuple[NDArray[np.float32] | None, Footprint | None]:
    if math.isnan(epilogue.low) or math.isnan(epilogue.high):
        raise ValueError(f"the bounds of a clamp must be numbers, not {epilogue.low} and {epilogue.high}")
    bias = constant("bias", epilogue.bias, (target.width,))
    if epilogue.residual is None:
        return bias, None
    return bias, footprint("residual", epilogue.residual, target.rows, target.width)
