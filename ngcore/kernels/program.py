"""A list of kernel steps. Everything that the C code takes on trust about a step is checked here."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngcore.ir.assumptions import at_least, estimate, pinned
from ngcore.ir.lengths import Expression, Length
from ngcore.kernels import _native as native
from ngcore.kernels._native import MAX_INDICES, MAX_STAGES, Step, Steps
from ngcore.kernels.filters import PackedFilter
from ngcore.kernels.footprints import (
    DTYPES,
    Footprint,
    checked_epilogue,
    dense_footprint,
    footprint,
    image_footprints,
    strided_footprint,
)
from ngcore.kernels.formulas import assemble
from ngcore.kernels.instructions import Operation
from ngcore.kernels.integer_layers import IntegerLayer, integer_step
from ngcore.kernels.length_table import LengthTable
from ngcore.kernels.machine import check_instruction_set
from ngcore.kernels.narrow_weights import NarrowWeights
from ngcore.kernels.operands import (
    Constant,
    Epilogue,
    Geometry,
    Lengths,
    Region,
    Strided,
    constant,
    in_three_axes,
    integer,
)
from ngcore.kernels.permutations import as_transposition
from ngcore.kernels.stacks import as_stacks
from ngcore.kernels.wiring import Wiring, wired
from ngcore.support.dtypes import BOOL, FLOAT32, Ints, NamedDtypes

INDICES = NamedDtypes(*(name for name in native.ELEMENTS if "int" in name))
NO_EPILOGUE = Epilogue()
# Stands for the images between the stages of a chain, which lie in no buffer.
_BETWEEN_STAGES = Region(0)


class Convolution(NamedTuple):
    """Dense, grouped or depthwise. Padding cells are zeros."""

    geometry: Geometry
    filter: PackedFilter
    epilogue: Epilogue = NO_EPILOGUE


class Pooling(NamedTuple):
    """The maximum of each window's real cells, or else their sum over `divisors`: one, or one for each target."""

    geometry: Geometry
    channels: Length
    divisors: NDArray[Any] | Length | None = None
    # Where the search for the maximum starts, if it is to pass NaN over.
    floor: float | None = None


class AttentionSizes(NamedTuple):
    """Queries are [rows, depth], keys [length, depth], values [length, width] and a mask [rows, length]."""

    rows: Length
    length: Length
    depth: Length
    width: Length


class Scoring(NamedTuple):
    """A mask of floats is added to the scaled scores. One of truths chooses between them and the `fill`."""

    scale: float = 1
    fill: float = -math.inf
    fills_true: bool = False
    # Whether a query whose weights are NaN, as when all its keys are masked, gives zeros.
    clears_nan: bool = False


class _Stage(NamedTuple):
    step: Step
    source: Footprint
    target: Footprint
    residual: Footprint | None = None
    panels: Footprint | None = None


class Program:
    """Steps that run in order, in one call, on buffers that are given later.

    A step's target may share no byte with its sources, except that it may be exactly the residual.
    Once it is built, several threads may run a program at once, on different buffers.
    With a `table`, lengths may be expressions, and each run is given what the table makes of them.
    """

    def __init__(self, instruction_set: str, threads: int, table: LengthTable | None = None) -> None:
        check_instruction_set(instruction_set)
        self._instruction_set = instruction_set
        self._steps = Steps(instruction_set, integer("threads", threads), table.index if table else None)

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
        step = native.chain([each.step for each in built]) if between else built[0].step
        self._append(step, [target, flag] if flag else [target], sources)

    def integer_layer(self, x: Region, y: Region, layer: IntegerLayer) -> None:
        self._check_packing(layer.filter.instruction_set)
        step, target, sources = integer_step(x, y, layer)
        self._append(step, [target], _apart_from(target, sources))

    def narrow_product(
        self, x: Region, y: Region, rows: Length, weights: NarrowWeights, epilogue: Epilogue = NO_EPILOGUE
    ) -> None:
        """Add `y = x @ weights`."""
        self._check_packing(weights.instruction_set)
        rows, array = integer("rows", rows), weights.panels.array
        source, target = footprint("x", x, rows, weights.inner), footprint("y", y, rows, weights.columns)
        panels = dense_footprint("the weights", Region(weights.panels, dtype=array.dtype), array.size)
        checked = checked_epilogue(epilogue, rows, weights.columns)
        step = native.narrow_product(source, target, weights, panels, checked)
        self._append(step, [target], _apart_from(target, {"x": source, "residual": checked.residual}))

    def pack(self, weights: Strided, filter: PackedFilter) -> None:
        """Add the packing of weights [out, cells, in // groups] that only a run has, to the filter's `panels`."""
        if filter.instruction_set != self._instruction_set or filter.panels is None:
            raise ValueError(f"the filter needs a place for its panels, and a layout for {self._instruction_set}")
        shape = (filter.out_channels, math.prod(filter.size), filter.in_channels // filter.groups)
        source, target = strided_footprint("weights", weights, shape), footprint("y", filter.panels, 1, filter.floats)
        byte_strides = tuple(4 * stride for stride in weights.strides)
        self._append(native.packing(source, byte_strides, target, filter, None), [target], [("weights", source)])

    def filter_gradient(
        self, x: Region, gradient: Region, y: Region, geometry: Geometry, inputs: int, outputs: int, groups: int
    ) -> None:
        """Add a convolution's derivative by its filter, as [*size, inputs // groups, outputs]. `x` comes padded."""
        full, groups = in_three_axes(geometry), integer("groups", groups)
        if integer("inputs", inputs) % groups or integer("outputs", outputs) % groups:
            raise ValueError(f"{inputs} inputs and {outputs} outputs do not divide into {groups} groups")
        axes = zip(full.source, full.target, full.size, full.stride, full.dilation, strict=True)
        if any(full.before) or any(at_least((m - 1) * stride + (k - 1) * step, n) for n, m, k, stride, step in axes):
            raise ValueError("the windows must lie inside x")
        source, given = image_footprints(x, gradient, full, inputs, outputs)
        target = footprint("y", y, math.prod(full.size) * inputs // groups, outputs)
        step = native.filter_gradient(source, given, target, full, groups)
        self._append(step, [target], [("x", source), ("the gradient", given)])

    def spread(
        self,
        x: Region,
        y: Region,
        geometry: Geometry,
        channels: Length,
        by_cell: bool = False,
        image: Region | None = None,
    ) -> None:
        """Add the reverse of pooling: `y`, of the geometry's source, is the sum of what each window gives its cells.

        A window's row of `x` is one value for all its cells; or one for each, if `by_cell`; or one for the cell where
        `image` has its first maximum. `y` and `image` are dense.
        """
        full, channels = in_three_axes(geometry), integer("channels", channels)
        pixels, width = full.source_pixels, channels * (math.prod(full.size) if by_cell else 1)
        source = footprint("x", x, full.target_pixels, width)
        target, seen = (
            footprint("y", y, pixels, channels),
            None if image is None else footprint("image", image, pixels, channels),
        )
        if any(each and each.pitch != channels for each in (target, seen)) or (by_cell and seen):
            raise ValueError("y and the image must be dense, and a maximum gets only one value")
        step = native.spread(source, target, full, channels * by_cell, seen)
        self._append(step, [target], [("x", source), *([("the image", seen)] if seen else [])])

    def matmul(
        self, a: Strided, b: Strided, y: Strided, stack: Lengths, rows: Length, inner: Length, columns: Length
    ) -> None:
        """Add `y = a @ b` for a stack of matrices. Rows are dense; in `b`, either rows or columns."""
        stack = _lengths(stack)
        rows, inner, columns = integer("rows", rows), integer("inner", inner), integer("columns", columns)
        shapes = [(rows, inner), (inner, columns), (rows, columns)]
        left, right, target = map(strided_footprint, "aby", (a, b, y), [(*stack, *shape) for shape in shapes])
        stack, (a, b, y) = as_stacks(stack, (a, b, y), shapes)
        if a.strides[-1] != 1 or y.strides[-1] != 1 or 1 not in b.strides[-2:]:
            raise ValueError("the rows of a and y, and the rows or the columns of b, must be dense")
        self._append(native.matmul(a, b, y, stack, rows, inner, columns), [target], [("a", left), ("b", right)])

    def attention(
        self, operands: Sequence[Strided], y: Strided, stack: Lengths, sizes: AttentionSizes, scoring: Scoring
    ) -> None:
        """`operands` are queries, keys, values and perhaps a mask. Rows are dense, except in the keys and the mask."""
        stack, (rows, length, depth, width) = _lengths(stack), _lengths(sizes)
        names = ["y", "the queries", "the keys", "the values", "the mask"][: max(1 + len(operands), 4)]
        shapes = [(rows, width), (rows, depth), (length, depth), (length, width), (rows, length)][: len(names)]
        target, *sources = (
            strided_footprint(name, x, (*stack, *shape), (FLOAT32, BOOL) if name == "the mask" else (FLOAT32,))
            for name, x, shape in zip(names, [y, *operands], shapes, strict=True)
        )
        stack, (y, queries, keys, values, *mask) = as_stacks(stack, [y, *operands], shapes)
        if any(x.strides[-1] != 1 for x in (y, queries, values)):
            raise ValueError("the rows of the queries, the values and y must be dense")
        step = native.attention(queries, keys, values, mask[0] if mask else None, y, stack, sizes, scoring)
        self._append(step, [target], zip(names[1:], sources, strict=True))

    def transpose(self, x: Region, y: Region, shape: Lengths, order: Ints) -> None:
        """Add `y = np.transpose(x.reshape(shape), order)`, both dense."""
        shape, order = _lengths(shape), tuple(integer("an axis", axis, least=0) for axis in order)
        if sorted(order) != list(range(len(shape))):
            raise ValueError(f"{order} is not an order of the axes of shape {shape}")
        source, target = dense_footprint("x", x, size := math.prod(shape)), dense_footprint("y", y, size, [x.dtype])
        self._append(native.transpose(source, target, as_transposition(shape, order)), [target], [("x", source)])

    def take(
        self, x: Region, indices: Sequence[Region], y: Region, shape: Lengths, rows: Length, alarm: Region
    ) -> None:
        """Add `y = x.reshape(shape)[:, *indices, :]` for vectors of so many `rows`, all dense.

        It sets the float at `alarm` to 1 if an index is out of range.
        """
        (layers, *choices, cell), rows = _lengths(shape), integer("rows", rows)
        if not 1 <= len(indices) == len(choices) <= MAX_INDICES:
            raise ValueError(f"{len(indices)} indices do not fit the shape {shape}")
        source, flag = dense_footprint("x", x, math.prod(shape)), footprint("alarm", alarm, 1, 1)
        target = dense_footprint("y", y, layers * rows * cell, [x.dtype])
        vectors = [dense_footprint("the indices", each, rows, INDICES) for each in indices]
        step = native.take(source, vectors, target, flag, layers, choices, rows, cell)
        self._append(step, [target, flag], [("x", source), *(("the indices", each) for each in vectors)])

    def formula(
        self,
        shape: Lengths,
        inputs: Sequence[Strided],
        operations: Sequence[Operation],
        outputs: Mapping[int, Strided],
        of_integers: bool = False,
    ) -> None:
        """Add element-wise operations, and reductions along the last axis. `outputs` says which values go where.

        They are computed in float32, or in int64. A free length that is 0 in the sample may be anything.
        """
        shape = tuple([integer("a length", n, int(not isinstance(n, Expression) or estimate(n) > 0)) for n in shape])
        sources = [("an input", strided_footprint("an input", x, shape, DTYPES)) for x in inputs]
        targets = [strided_footprint("an output", y, shape, DTYPES) for y in outputs.values()]
        step = native.formula(*assemble(shape, inputs, operations, outputs, of_integers), of_integers)
        self._append(step, targets, sources, may_overlap=0 in map(estimate, shape))

    def run(
        self, buffers: Sequence[NDArray[Any]], lengths: NDArray[np.int64] | None = None, timed: bool = False
    ) -> list[float]:
        """Run all the steps, without the GIL. If `timed`, give the seconds that each took."""
        return self._steps.run(tuple(buffers), lengths, timed)

    def trips(self, table: LengthTable, wiring: Wiring) -> native.Trips:
        """The finished program as the body of a loop. `table` is its own, and is finished too."""
        return wired(self._steps, table, wiring)

    def _stage(self, x: Region, y: Region, stage: Convolution | Pooling, alarm: Footprint | None) -> _Stage:
        geometry = in_three_axes(stage.geometry)
        if isinstance(stage, Pooling):
            channels, table = integer("channels", stage.channels), None
            divisor: Length = 0
            source, target = image_footprints(x, y, geometry, channels, channels)
            if isinstance(stage.divisors, np.ndarray):
                table = constant("divisors", stage.divisors, tuple(map(pinned, stage.geometry.target)))
            elif stage.divisors is not None:
                divisor = integer("the divisor", stage.divisors)
            return _Stage(native.pool(source, target, geometry, table, divisor, stage.floor), source, target)
        filter = stage.filter
        self._check_filter(filter, stage.geometry, alarm)
        source, target = image_footprints(x, y, geometry, filter.in_channels, filter.out_channels)
        epilogue = checked_epilogue(stage.epilogue, target.rows, filter.out_channels)
        if filter.panels is None:
            raise ValueError("the filter is not packed")
        panels = footprint("the filter", filter.panels, 1, filter.floats)
        step = native.convolution(source, target, geometry, filter, panels, epilogue, alarm)
        return _Stage(step, source, target, epilogue.residual, panels)

    def _check_packing(self, instruction_set: str) -> None:
        if instruction_set != self._instruction_set:
            raise ValueError(f"the filter is packed for {instruction_set} and the program uses {self._instruction_set}")

    def _check_filter(self, filter: PackedFilter, geometry: Geometry, alarm: Footprint | None) -> None:
        self._check_packing(filter.instruction_set)
        if filter.size != tuple(geometry.size):
            raise ValueError(f"the filter has size {filter.size} and the geometry has size {geometry.size}")
        if filter.tile and (alarm is None or {*geometry.stride, *geometry.dilation} != {1}):
            raise ValueError("Winograd's convolution has no stride or dilation, stands alone, and needs an alarm")

    def _append(
        self,
        step: Step,
        targets: Sequence[Footprint],
        sources: Iterable[tuple[str, Footprint]],
        may_overlap: bool = False,
    ) -> None:
        uses = []
        for target in targets:
            if isinstance(target.buffer, Constant):
                raise ValueError("a constant cannot be written")
            uses.append((target.buffer, target.dtype.itemsize, True, target.end))
        for name, source in sources:
            if isinstance(source.buffer, Constant):
                continue
            if not may_overlap and any(map(source.overlaps, targets)):
                raise ValueError(f"y overlaps {name} in buffer {source.buffer}")
            uses.append((source.buffer, source.dtype.itemsize, False, source.end))
        self._steps.append(step, uses)


def _lengths(shape: Iterable[Length]) -> Lengths:
    return tuple([integer("a length", length) for length in shape])


def _apart_from(target: Footprint, sources: Mapping[str, Footprint | None]) -> list[tuple[str, Footprint]]:
    """Those that there are, less a residual that the result replaces."""
    return [(name, each) for name, each in sources.items() if each and (name, each) != ("residual", target)]
