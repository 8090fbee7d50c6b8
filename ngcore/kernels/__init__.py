"""Native float32 kernels on channels-last data. See docs/kernels.md."""

from ngcore.kernels._native import MAX_STAGES
from ngcore.kernels.filters import DIRECT, WINOGRAD_TILES, PackedFilter, Slabs, filter_layout, pack_filter
from ngcore.kernels.formulas import Operation
from ngcore.kernels.machine import default_threads, instruction_sets, measure_peak, vector_widths
from ngcore.kernels.operands import Constant, Epilogue, Geometry, Region, Strided
from ngcore.kernels.program import Convolution, Pooling, Program

__all__ = [
    "DIRECT",
    "MAX_STAGES",
    "WINOGRAD_TILES",
    "Constant",
    "Convolution",
    "Epilogue",
    "Geometry",
    "Operation",
    "PackedFilter",
    "Pooling",
    "Program",
    "Region",
    "Slabs",
    "Strided",
    "default_threads",
    "filter_layout",
    "instruction_sets",
    "measure_peak",
    "pack_filter",
    "vector_widths",
]
