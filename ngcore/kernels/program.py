"""A list of kernel steps. Everything that the C code takes on trust about a step is checked here."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ngcore.kernels._native import (
    MAX_STAGES,
    STACK_AXES,
    Step,
    Steps,
    chain,
    convolution,
    filter_gradient,
    formula,
    matmul,
    packing,
    pool,
    spread,
    transpose,
)
from ngcore.kernels.filters import PackedFilter
from ngcore.kernels.footprints import Footprint, dense_footprint, footprint, strided_footprint
from ngcore.kernels.formulas import Operation, assemble
from ngcore.kernels.machine import check_instruction_set
from ngcore.kernels.operands import Constant, Epilogue, Geometry, Region, Strided, constant, in_three_axes, integer
from ngcore.kernels.permutations import as_transposition
from ngcore.kernels.stacks import Ints, filled_up, merge_axes

NO_EPILOGUE = Epilogue()
# Stands for the images between the stages of a chain, which lie in no buffer.
_BETWEEN_STAGES = Region(0)


class Convolution(NamedTuple):
    """Dense, grouped or depthwise. Padding cells are zeros."""

    geometry: Geometry
    filter: PackedFilter
    epilogue: Epilogue = NO_EPILOGUE


class Pooling(NamedTuple):
    """The maximum of each window's real cells, or else their sum over `divisors[target position]`."""

    geometry: Geometry
    channels: int
    divisors: NDArray[Any] | None = None
    # Where the search for the maximum starts, if it is to pass NaN over.
    floor: float | None = None


class _Stage(NamedTuple):
    step: Step
    source: Footprint
    target: Footprint
    residual: Footprint | None = None
    panels: Footprint | None = None


class Program:
    """Steps that run in order, in one call, on buffers that are given later.

    A step's target may share no float with its sources, except that it may be exactly the residual.
    Once it is built, several threads may run a program at once, on different buffers.
    """

    def __init__(self, instruction_set: str, threads: int) -> None:
        check_instruction_set(instruction_set)
        self._instruction_set = instruction_set
        self._steps = Steps(instruction_set, integer("threads", threads))

    def windows(self, x: Region, y: Region, *stages: Convolution | Pooling, alarm: Region | None = None) -> None:
        """Add a convolution or a pool; or several in a row, on 2-D images that are then never held whole.

        Winograd's convolution stands alone. It sets the float at `alarm` to 1 if it meets a number whose square
        is not finite, since its results may then be wrong.
        """
        if not 1 <= len(stages) <= MAX_STAGES:
            raise ValueError(f"a step has 1 to {MAX_STAGES} stages, not {len(stages)}")
        flag = None if alarm is None else footprint("alarm", alarm, 1, 1)
        between = [_BETWEEN_STAGES] * (len(stages) - 1)
        built = [
            self._stage(source, target, stage, None if between else flag)
            for source, target, stage in zip([x, *between], [*between, y], stages, strict=True)
        ]
        for (first, made), (second, read) in pairwise(zip(stages, built, strict=True)):
            image = (first.geometry.batch, *first.geometry.target, made.target.width)
            if len(image) != 4 or image != (second.geometry.batch, *second.geometry.source, read.source.width):
                raise ValueError(f"each stage must read the 2-D images that the one before makes, {list(image)}")
        target = built[-1].target
        sources = [("x", built[0].source), *(("residual", each.residual) for each in built if each.residual)]
        if built[-1].residual == target:
            sources.pop()
        sources += [("the filter", each.panels) for each in built if each.panels]
        step = chain([each.step for each in built]) if between else built[0].step
        self._append(step, [target, flag] if flag else [target], sources)

    def pack(self, weights: Strided, filter: PackedFilter) -> None:
        """Add the packing of weights [out, cells, in // groups] that only a run has, to the filter's `panels`."""
        if filter.instruction_set != self._instruction_set or filter.panels is None:
            raise ValueError(f"the filter needs a place for its panels, and a layout for {self._instruction_set}")
        shape = (filter.out_channels, math.prod(filter.size), filter.in_channels // filter.groups)
        source, target = strided_footprint("weights", weights, shape), footprint("y", filter.panels, 1, filter.floats)
        byte_strides = tuple(4 * stride for stride in weights.strides)
        self._append(packing(source, byte_strides, target, filter, None), [target], [("weights", source)])

    def filter_gradient(
        self, x: Region, gradient: Region, y: Region, geometry: Geometry, inputs: int, outputs: int, groups: int
    ) -> None:
        """Add a convolution's derivative by its filter, as [*size, inputs // groups, outputs]. `x` comes padded."""
        full, groups = in_three_axes(geometry), integer("groups", groups)
        if integer("inputs", inputs) % groups or integer("outputs", outputs) % groups:
            raise ValueError(f"{inputs} inputs and {outputs} outputs do not divide into {groups} groups")
        axes = zip(full.source, full.target, full.size, full.stride, full.dilation, strict=True)
        if any(full.before) or any((m - 1) * stride + (k - 1) * step >= n for n, m, k, stride, step in axes):
            raise ValueError("the windows must lie inside x")
        source, given = _images(x, gradient, full, inputs, outputs)
        target = footprint("y", y, math.prod(full.size) * inputs // groups, outputs)
        step = filter_gradient(source, given, target, full, groups)
        self._append(step, [target], [("x", source), ("the gradient", given)])

    def spread(
        self,
        x: Region,
        y: Region,
        geometry: Geometry,
        channels: int,
        by_cell: bool = False,
        image: Region | None = None,
    ) -> None:
        """Add the reverse of pooling: `y`, of the geometry's source, is the sum of what each window gives its cells.

        A window's row of `x` is one value for all its cells; or one for each, if `by_cell`; or one for the cell where
        `image` has its first maximum. `y` and `image` are dense.
        """
        full, channels = in_three_axes(geometry), integer("channels", channels)
        pixels, width = full.batch * math.prod(full.source), channels * (math.prod(full.size) if by_cell else 1)
        source = footprint("x", x, full.batch * math.prod(full.target), width)
        target, seen = (
            footprint("y", y, pixels, channels),
            None if image is None else footprint("image", image, pixels, channels),
        )
        if any(each and each.pitch != channels for each in (target, seen)) or (by_cell and seen):
            raise ValueError("y and the image must be dense, and a maximum gets only one value")
        step = spread(source, target, full, channels * by_cell, seen)
        self._append(step, [target], [("x", source), *([("the image", seen)] if seen else [])])

    def matmul(self, a: Strided, b: Strided, y: Strided, stack: Ints, rows: int, inner: int, columns: int) -> None:
        """Add `y = a @ b` for a stack of matrices. Rows are dense; in `b`, either rows or columns."""
        stack = tuple(integer("a length", length) for length in stack)
        rows, inner, columns = integer("rows", rows), integer("inner", inner), integer("columns", columns)
        operands, shapes = (a, b, y), [(rows, inner), (inner, columns), (rows, columns)]
        left, right, target = map(strided_footprint, "aby", operands, [(*stack, *shape) for shape in shapes])
        # The stride of an axis of length 1 is never taken.
        ends = [
            (x.strides[-2] if m > 1 else 1, x.strides[-1] if n > 1 else 1)
            for x, (m, n) in zip(operands, shapes, strict=True)
        ]
        if ends[0][1] != 1 or ends[2][1] != 1 or 1 not in ends[1]:
            raise ValueError("the rows of a and y, and the rows or the columns of b, must be dense")
        stack, fronts = filled_up(*merge_axes(stack, [x.strides[:-2] for x in operands]), STACK_AXES)
        a, b, y = (x._replace(strides=front + end) for x, front, end in zip(operands, fronts, ends, strict=True))
        self._append(matmul(a, b, y, stack, rows, inner, columns), [target], [("a", left), ("b", right)])

    def transpose(self, x: Region, y: Region, shape: Ints, order: Ints) -> None:
        """Add `y = np.transpose(x.reshape(shape), order)`, both dense."""
        shape = tuple(integer("a length", length) for length in shape)
        order = tuple(integer("an axis", axis, least=0) for axis in order)
        if sorted(order) != list(range(len(shape))):
            raise ValueError(f"{order} is not an order of the axes of shape {shape}")
        source = dense_footprint("x", x, math.prod(shape), shape[-1] if shape else 1)
        target = dense_footprint("y", y, math.prod(shape), shape[order[-1]] if shape else 1)
        self._append(transpose(source, target, as_transposition(shape, order)), [target], [("x", source)])

    def formula(
        self, shape: Ints, inputs: Sequence[Strided], operations: Sequence[Operation], outputs: Mapping[int, Strided]
    ) -> None:
        """Add element-wise operations, and reductions along the last axis. `outputs` says which values go where."""
        shape = tuple(integer("a length", length) for length in shape)
        sources = [("an input", strided_footprint("an input", x, shape)) for x in inputs]
        targets = [strided_footprint("an output", y, shape) for y in outputs.values()]
        self._append(formula(*assemble(shape, inputs, operations, outputs)), targets, sources)

    def run(self, buffers: Sequence[NDArray[Any]], timed: bool = False) -> list[float]:
        """Run all the steps, without the GIL. If `timed`, give the seconds that each took."""
        return self._steps.run(tuple(buffers), timed)

    def loop(self, buffers: Sequence[NDArray[Any]], rounds: int, advances: Sequence[int]) -> None:
        """Run all the steps so many times, moving each buffer on by so many floats after each round.

        A buffer that moves backwards starts from its last place.
        """
        self._steps.run(tuple(buffers), False, integer("rounds", rounds), advances)

    def _stage(self, x: Region, y: Region, stage: Convolution | Pooling, alarm: Footprint | None) -> _Stage:
        geometry = in_three_axes(stage.geometry)
        if isinstance(stage, Pooling):
            channels = integer("channels", stage.channels)
            source, target = _images(x, y, geometry, channels, channels)
            divisors = constant("divisors", stage.divisors, tuple(stage.geometry.target))
            return _Stage(pool(source, target, geometry, channels, divisors, stage.floor), source, target)
        _, filter, (bias, added, low, high, slope) = stage
        self._check_filter(filter, stage.geometry, alarm)
        if math.isnan(low) or math.isnan(high):
            raise ValueError(f"the bounds of a clamp must be numbers, not {low} and {high}")
        source, target = _images(x, y, geometry, filter.in_channels, filter.out_channels)
        bias = constant("bias", bias, (target.width,))
        residual = None if added is None else footprint("residual", added, target.rows, target.width)
        if filter.panels is None:
            raise ValueError("the filter is not packed")
        panels = footprint("the filter", filter.panels, 1, filter.floats)
        step = convolution(source, target, geometry, filter, panels, bias, residual, slope, low, high, alarm)
        return _Stage(step, source, target, residual, panels)

    def _check_filter(self, filter: PackedFilter, geometry: Geometry, alarm: Footprint | None) -> None:
        if filter.instruction_set != self._instruction_set:
            raise ValueError(
                f"the filter is packed for {filter.instruction_set} and the program uses {self._instruction_set}"
            )
        if filter.size != tuple(geometry.size):
            raise ValueError(f"the filter has size {filter.size} and the geometry has size {geometry.size}")
        if filter.tile and (alarm is None or {*geometry.stride, *geometry.dilation} != {1}):
            raise ValueError("Winograd's convolution has no stride or dilation, stands alone, and needs an alarm")

    def _append(self, step: Step, targets: Sequence[Footprint], sources: Iterable[tuple[str, Footprint]]) -> None:
        uses = []
        for target in targets:
            if isinstance(target.buffer, Constant):
                raise ValueError("a constant cannot be written")
            uses.append((target.buffer, target.end, True))
        for name, source in sources:
            if isinstance(source.buffer, Constant):
                continue
            if any(map(source.overlaps, targets)):
                raise ValueError(f"y overlaps {name} in buffer {source.buffer}")
            uses.append((source.buffer, source.end, False))
        self._steps.append(step, uses)


def _images(x: Region, y: Region, geometry: Geometry, inputs: int, outputs: int) -> tuple[Footprint, Footprint]:
    return (
        footprint("x", x, geometry.batch * math.prod(geometry.source), inputs),
        footprint("y", y, geometry.batch * math.prod(geometry.target), outputs),
    )
