from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ngcore.kernels.filters import PackedFilter
from ngcore.kernels.footprints import Footprint
from ngcore.kernels.operands import Geometry, Strided
from ngcore.kernels.permutations import Transposition

_Floats: TypeAlias = NDArray[np.float32]
_Ints: TypeAlias = tuple[int, ...]

STACK_AXES: int
MAX_STAGES: int
LINKS: tuple[str, ...]

def vector_widths() -> dict[str, tuple[int, int]]: ...

class Step: ...

def convolution(
    x: Footprint,
    y: Footprint,
    geometry: Geometry,
    filter: PackedFilter,
    panels: Footprint,
    bias: _Floats | None,
    residual: Footprint | None,
    slope: float,
    low: float,
    high: float,
    alarm: Footprint | None,
) -> Step: ...
def matmul(a: Strided, b: Strided, y: Strided, stack: _Ints, rows: int, inner: int, columns: int) -> Step: ...
def pool(
    x: Footprint, y: Footprint, geometry: Geometry, channels: int, divisors: _Floats | None, floor: float | None
) -> Step: ...
def transpose(x: Footprint, y: Footprint, transposition: Transposition) -> Step: ...
def formula(shape: _Ints, operands: Sequence[Strided], instructions: Sequence[_Ints], temporaries: int) -> Step: ...
def chain(stages: list[Step]) -> Step: ...
def filter_gradient(x: Footprint, gradient: Footprint, y: Footprint, geometry: Geometry, groups: int) -> Step: ...
def spread(x: Footprint, y: Footprint, geometry: Geometry, cell_pitch: int, image: Footprint | None) -> Step: ...
def packing(
    source: Footprint | _Floats, byte_strides: _Ints, panels: Footprint, filter: PackedFilter, scale: _Floats | None
) -> Step: ...
def peak(flops: int) -> Step: ...

class Steps:
    def __init__(self, instruction_set: str, threads: int) -> None: ...
    def append(self, made: Step, uses: Iterable[tuple[int, int, bool]] = ()) -> None: ...
    def run(
        self, buffers: tuple[NDArray[Any], ...], timed: bool = False, rounds: int = 1, advances: Sequence[int] = ()
    ) -> list[float]: ...

class ForestWalk:
    def __init__(
        self,
        trees: NDArray[np.int32],
        nodes: NDArray[np.int32],
        votes: NDArray[np.int32],
        base: NDArray[Any],
        aggregate: int,
        width: int,
        threads: int,
    ) -> None: ...
    def __call__(self, features: NDArray[Any]) -> NDArray[Any]: ...

class ClassScores:
    def __init__(self, link: str, total: float | None) -> None: ...
    def __call__(self, scores: _Floats) -> _Floats: ...

class BestLabel:
    def __init__(self, labels: NDArray[Any], dtype: np.dtype[Any], threshold: float) -> None: ...
    def __call__(self, scores: NDArray[Any]) -> NDArray[Any]: ...
