from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ngcore.kernels.filters import PackedFilter
from ngcore.kernels.footprints import Footprint
from ngcore.kernels.operands import Geometry
from ngcore.kernels.permutations import Transposition

_Floats: TypeAlias = NDArray[np.float32]
_Epilogue: TypeAlias = tuple[_Floats | None, Footprint | None, float, float]

def panel_widths() -> dict[str, int]: ...

class Steps:
    def __init__(self, instruction_set: str, threads: int) -> None: ...
    def convolution(
        self, x: Footprint, y: Footprint, geometry: Geometry, filter: PackedFilter, epilogue: _Epilogue
    ) -> None: ...
    def matmul(
        self,
        a: Footprint,
        b: Footprint,
        y: Footprint,
        batch: int,
        rows: int,
        inner: int,
        columns: int,
        a_step: int,
        b_step: int,
    ) -> None: ...
    def pool(self, x: Footprint, y: Footprint, geometry: Geometry, channels: int, divisors: _Floats | None) -> None: ...
    def transpose(self, x: Footprint, y: Footprint, transposition: Transposition) -> None: ...
    def affine(self, x: Footprint, y: Footprint, scale: _Floats | None, epilogue: _Epilogue) -> None: ...
    def run(self, buffers: dict[int, _Floats], timed: bool) -> list[float]: ...
