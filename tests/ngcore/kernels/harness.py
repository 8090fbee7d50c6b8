"""Random operands, and buffers that notice any access outside an operand."""

import ctypes
import itertools
import math
import mmap
import sys

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st

from ngcore.kernels import Constant, Epilogue, Geometry, Operation, Program, Region, Strided, instruction_sets

every_instruction_set = pytest.mark.parametrize("isa", instruction_sets())
examples = settings(derandomize=True, deadline=None, database=None, max_examples=150)
few_examples = settings(examples, max_examples=50)

# A NaN, so that it spoils any result that it is read into, with a payload that no arithmetic produces.
GUARD = np.uint32(0x7FC0BEEF)
PROT_NONE, PAGE_NOACCESS = 0, 1


def forbid_page(address):
    page = ctypes.c_void_p(address), ctypes.c_size_t(mmap.PAGESIZE)
    if sys.platform == "win32":
        assert ctypes.windll.kernel32.VirtualProtect(*page, PAGE_NOACCESS, ctypes.byref(ctypes.c_ulong()))
    else:
        assert ctypes.CDLL(None).mprotect(*page, PROT_NONE) == 0


def fenced(count, at_end, dtype=np.float32):
    """An array of guard values that ends or starts at a page which cannot be touched."""
    page = mmap.PAGESIZE
    inside = math.ceil(np.dtype(dtype).itemsize * count / page) * page
    memory = np.frombuffer(mmap.mmap(-1, inside + 2 * page), np.uint8)
    for fence in (0, page + inside):
        forbid_page(memory.ctypes.data + fence)
    words = memory[page:-page].view(np.uint32)
    words[:] = GUARD
    return words.view(dtype)[-count:] if at_end else words.view(dtype)[:count]


class Bench:
    """One program and its buffers, with layouts and values that follow from a seed."""

    def __init__(self, isa, seed=0, threads=None):
        self.random = np.random.default_rng(seed)
        drawn = self.random.choice([1, 2, 3, 7])
        self.program = Program(isa, threads or drawn)
        self.buffers = []

    def values(self, *shape, special=False):
        """Small integers. Their sums are exact in any order, so results can be compared exactly."""
        values = self.random.integers(-4, 5, shape).astype(np.float32)
        if special:
            values.flat[self.random.integers(values.size, size=3)] = [np.nan, np.inf, -np.inf]
        return values

    def integers(self, dtype, *shape, extreme=False):
        """From the whole range, or only its two ends."""
        low, high = (0, 1) if dtype == np.bool_ else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if extreme:
            return np.array([low, high], dtype)[self.random.integers(2, size=shape)]
        return self.random.integers(low, high, shape, dtype, endpoint=True)

    def source(self, values, dense=False):
        region, cells = self._place(values.shape, dense, values.dtype)
        cells[...] = values.reshape(cells.shape)
        self.buffers[-1].flags.writeable = False
        return region

    def target(self, *shape, dense=False, dtype=np.float32):
        region, cells = self._place(shape, dense, dtype)
        self._watch(cells, shape)
        return region

    def strided_source(self, shape, special=False, dense_rows=True):
        """An operand with gaps, whose leading axes lie in any order and may be broadcast; and its values."""
        return self.strided(shape, lambda *own: self.values(*own, special=special), dense_rows)

    def strided(self, shape, make, dense_rows=True):
        """The same, with what `make` gives for the lengths that are not broadcast."""
        broadcast = self.random.integers(4, size=len(shape)) == 0
        broadcast[-1] &= not dense_rows
        values = make(*np.where(broadcast, 1, shape).tolist())
        operand, cells = self._place_strided(values.shape, values.dtype)
        cells[...] = values
        self.buffers[-1].flags.writeable = False
        strides = tuple(np.where(broadcast, 0, operand.strides).tolist())
        return operand._replace(strides=strides), np.broadcast_to(cells, shape)

    def strided_target(self, shape, dtype=np.float32):
        operand, cells = self._place_strided(shape, dtype)
        self._watch(cells, shape)
        return operand

    def _watch(self, cells, shape):
        self._target, self._target_shape, self._target_buffer = cells, shape, self.buffers[-1]
        self._guards, self._untouched = cells.copy(), self._target_buffer.tobytes()

    def _place_strided(self, shape, dtype):
        order = [*self.random.permutation(len(shape) - 1), len(shape) - 1]
        stored = [shape[axis] for axis in order]
        region, cells = self._place(stored, False, dtype)
        cells = cells.reshape(stored).transpose(np.argsort(order))
        strides = (*(stride // cells.itemsize for stride in cells.strides[:-1]), 1)
        return Strided(region.buffer, region.offset, strides, cells.dtype), cells

    def epilogue(self, y, special=False):
        """A random epilogue for the target `y`, and a function that applies it."""
        bias = self.values(self._target_shape[-1], special=special) if self.random.integers(2) else None
        residual = self.values(*self._target_shape, special=special)
        low, high = self.random.choice([-np.inf, 0, -9]), self.random.choice([np.inf, 6])
        slope = self.random.choice([1, 1, 0.25, -2])
        match self.random.choice(["none", "apart", "in place"]):
            case "none":
                region, residual = None, 0
            case "apart":
                region = self.source(residual)
            case "in place":
                region, self._target[...] = y, residual.reshape(self._target.shape)

        def apply(result):
            total = result + (0 if bias is None else bias) + residual
            return np.clip(np.where(total > 0, total, total * slope), low, high)

        return Epilogue(bias, region, low, high, slope), apply

    def result(self):
        """Run, check that nothing around the target was written, and give the target."""
        self.program.run(self.buffers)
        result = self._target.copy().reshape(self._target_shape)
        self._target[...] = self._guards
        assert self._target_buffer.tobytes() == self._untouched
        return result

    def _place(self, shape, dense, dtype):
        rows, width = math.prod(shape[:-1]), math.prod(shape[-1:])
        offset = self.random.choice([0, 0, 1, 13])
        pitch = width + (0 if dense else self.random.choice([0, 0, 1, 19]))
        buffer = fenced(offset + (rows - 1) * pitch + width, self.random.integers(4) > 0, dtype)
        self.buffers.append(buffer)
        size = buffer.itemsize
        cells = np.ndarray((rows, width), dtype, buffer.view(np.uint8), size * offset, (size * pitch, size))
        return Region(len(self.buffers) - 1, offset, None if pitch == width else pitch, buffer.dtype), cells


def assert_same_for_any_threads(isa, add_step):
    """`add_step` takes a bench."""
    results = set()
    for threads in (1, 2, 3, 7):
        add_step(bench := Bench(isa, threads=threads))
        results.add(bench.result().tobytes())
    assert len(results) == 1


def add_one(program, source, target, floats):
    """Add a step that writes `source + 1` to `target`; both are buffers' indices."""
    inputs = [Strided(source, 0, (1,)), Strided(Constant(np.ones(1, np.float32)), 0, (0,))]
    program.formula((floats,), inputs, [Operation("add", (0, 1))], {2: Strided(target, 0, (1,))})


seeds = st.integers(0, 2**32)
channel_counts = st.integers(1, 40) | st.sampled_from([48, 64, 65, 100, 129])


@st.composite
def geometries(draw):
    rank = draw(st.integers(1, 3))
    longest = {1: 70, 2: 14, 3: 5}[rank]

    def axes(low, high):
        return draw(st.tuples(*[st.integers(low, high)] * rank))

    return Geometry(
        batch=draw(st.integers(1, 3)),
        source=axes(1, longest),
        target=axes(1, longest),
        size=axes(1, 7 - rank),
        stride=axes(1, 3),
        dilation=axes(1, 3) if draw(st.booleans()) else (1,) * rank,
        before=axes(-2, 5),
    )


def same_padding(source, size, stride=1, batch=1):
    rank = len(source)
    target = tuple(math.ceil(length / stride) for length in source)
    return Geometry(batch, source, target, (size,) * rank, (stride,) * rank, (1,) * rank, (size // 2,) * rank)


def window_cells(x, geometry, padding):
    """For each cell of the window, its index and what it holds at every target position."""
    padded = np.pad(x.astype(np.float64), [(0, 0), *[(0, 1)] * len(geometry.source), (0, 0)], constant_values=padding)
    for cell in itertools.product(*map(range, geometry.size)):
        values = padded
        for axis, k in enumerate(cell):
            index = np.arange(geometry.target[axis]) * geometry.stride[axis]
            index += k * geometry.dilation[axis] - geometry.before[axis]
            values = values.take(np.where((index >= 0) & (index < geometry.source[axis]), index, -1), axis + 1)
        yield cell, values


def convolved(x, weights, geometry, groups):
    total = 0
    for cell, values in window_cells(x, geometry, padding=0):
        taps = weights[:, *cell].reshape(groups, -1, weights.shape[-1])
        total += np.einsum("...gi,goi->...go", values.reshape(*values.shape[:-1], groups, -1), taps)
    return total.reshape(geometry.batch, *geometry.target, -1)
