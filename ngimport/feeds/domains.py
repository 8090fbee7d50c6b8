"""The kinds of values that an input may need, and how to draw each. Each prints as it is told to the user."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.random import Generator

from ngcore.support.dtypes import Array, Ints
from ngcore.support.errors import Error
from ngcore.support.limits import require_tensor


class Domain(Protocol):
    def draw(self, shape: Ints, generator: Generator) -> Array: ...


def _impossible(domain: Domain, shape: Ints) -> Error:
    return Error(f"no valid random values exist: its shape is {list(shape)}, and the model needs them to be {domain}")


@dataclass(frozen=True)
class Normal:
    def draw(self, shape: Ints, generator: Generator) -> Array:
        return generator.standard_normal(shape)

    def __str__(self) -> str:
        return "standard normal"


@dataclass(frozen=True)
class Uniform:
    low: float
    high: float

    def draw(self, shape: Ints, generator: Generator) -> Array:
        return generator.uniform(self.low, self.high, shape)

    def __str__(self) -> str:
        return f"from {self.low:g} to {self.high:g}" if self.low < self.high else f"set to {self.low:g}"


@dataclass(frozen=True)
class Patches:
    """Overlapping blocks of one value each. A detector that sees nothing in noise often takes some for objects."""

    low: float
    high: float
    count: int

    def draw(self, shape: Ints, generator: Generator) -> Array:
        array = np.full(shape, generator.uniform(self.low, self.high))
        # The short axes are the samples and the colours, which each get a value of their own.
        own = [length if length <= 4 else 1 for length in shape]
        for _ in range(self.count):
            ends = [sorted(generator.integers(0, n + 1, 2)) if n > 4 else (0, n) for n in shape]
            array[tuple(slice(*pair) for pair in ends)] = generator.uniform(self.low, self.high, own)
        grain = (self.high - self.low) / 20
        array += generator.uniform(-grain, grain, shape)
        return array.clip(self.low, self.high, out=array)

    def __str__(self) -> str:
        return f"{self.count} patches from {self.low:g} to {self.high:g}"


@dataclass(frozen=True)
class Probabilities:
    """Labels that weigh each class. A framework's cross-entropy may rely on their adding up to 1."""

    def draw(self, shape: Ints, generator: Generator) -> Array:
        weights = generator.uniform(0.01, 1, shape) ** 4
        return weights / weights.sum(-1, keepdims=True) if shape and shape[-1] > 1 else weights

    def __str__(self) -> str:
        return "probabilities that add up to 1"


@dataclass(frozen=True)
class ImageSize:
    """A detector's `im_info`: for each image its height, its width, and the factor by which it was resized."""

    height: int
    width: int

    def draw(self, shape: Ints, generator: Generator) -> Array:
        if shape[-1:] != (3,):
            raise _impossible(self, shape)
        return np.broadcast_to([self.height, self.width, 1], shape).copy()

    def __str__(self) -> str:
        return f"height {self.height}, width {self.width} and scale 1"


@dataclass(frozen=True)
class Integers:
    """Both ends occur, which is where an index goes wrong first.

    None repeats until all have occurred: frameworks differ on which of two writes to one cell counts.
    """

    low: int
    high: int
    what: str = "integers"

    def draw(self, shape: Ints, generator: Generator) -> Array:
        count, size = self.high - self.low + 1, math.prod(shape)
        if size and count < 1:
            raise _impossible(self, shape)
        if size >= count:
            steps = np.arange(size) % count
        elif size < 2:
            steps = generator.integers(count, size=size)
        else:
            steps = np.concatenate([[0, count - 1], 1 + generator.choice(count - 2, size - 2, replace=False)])
        return np.reshape(self.low + generator.permutation(steps), shape)

    def __str__(self) -> str:
        return f"{self.what} from {self.low} to {self.high}" if self.low < self.high else f"set to {self.low}"


@dataclass(frozen=True)
class Mask:
    """Each row starts with 1, since attention over nothing is NaN, and a sequence cannot be empty."""

    def draw(self, shape: Ints, generator: Generator) -> Array:
        mask = generator.integers(0, 2, shape)
        if long_axes := [axis for axis in range(1, len(shape)) if shape[axis] > 1]:
            np.moveaxis(mask, long_axes[-1], 0)[0] = 1
        return mask

    def __str__(self) -> str:
        return "0 or 1"


@dataclass(frozen=True)
class SequenceLengths:
    """One sequence is the longest, as some operators require."""

    longest: int

    def draw(self, shape: Ints, generator: Generator) -> Array:
        lengths = Integers(1, self.longest).draw(shape, generator)
        return lengths if lengths.size > 1 else np.full(shape, self.longest)

    def __str__(self) -> str:
        return f"lengths from 1 to {self.longest}"


@dataclass(frozen=True)
class SegmentLengths:
    total: int

    def draw(self, shape: Ints, generator: Generator) -> Array:
        count = math.prod(shape)
        if self.total < 0 or (self.total and not count):
            raise _impossible(self, shape)
        require_tensor((self.total,), 8, "generating segments")
        return np.bincount(SegmentIds(count).draw((self.total,), generator), minlength=count).reshape(shape)

    def __str__(self) -> str:
        return f"lengths that add up to {self.total}"


@dataclass(frozen=True)
class SegmentIds:
    """Sorted and without gaps, which suits every segment operator."""

    count: int

    def draw(self, shape: Ints, generator: Generator) -> Array:
        size = math.prod(shape)
        if size and not self.count:
            raise _impossible(self, shape)
        each_once = np.arange(min(self.count, size))
        rest = generator.choice(each_once, size - len(each_once))
        return np.sort(np.concatenate([each_once, rest])).reshape(shape)

    def __str__(self) -> str:
        return f"sorted segment ids below {self.count}"


@dataclass(frozen=True)
class Boxes:
    """Coordinates that ascend along the last axis put each box's first corner before its second."""

    extent: float

    def draw(self, shape: Ints, generator: Generator) -> Array:
        return np.sort(generator.uniform(0, self.extent, shape))

    def __str__(self) -> str:
        return f"boxes from 0 to {self.extent:g}"


@dataclass(frozen=True, eq=False)
class Keys:
    keys: Array

    def draw(self, shape: Ints, generator: Generator) -> Array:
        return np.asarray(self.keys[Integers(0, len(self.keys) - 1).draw(shape, generator)], self.keys.dtype)

    def __str__(self) -> str:
        return f"keys of a table of {len(self.keys)}"


@dataclass(frozen=True)
class OneHot:
    """One cell of each row is drawn from `hot`, and the others are 0."""

    hot: Domain

    def draw(self, shape: Ints, generator: Generator) -> Array:
        if not shape or not shape[-1]:
            raise _impossible(self, shape)
        cells = Integers(0, shape[-1] - 1).draw((*shape[:-1], 1), generator)
        rows = np.zeros(shape, np.float32)
        np.put_along_axis(rows, cells, self.hot.draw(cells.shape, generator), -1)
        return rows

    def __str__(self) -> str:
        return f"sparse, with one element of each row {self.hot}"
