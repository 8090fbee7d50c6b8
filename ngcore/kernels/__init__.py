"""Native float32 kernels on channels-last data. See docs/kernels.md."""

from ngcore.kernels._native import LINKS, MAX_STAGES, BestLabel, ClassScores
from ngcore.kernels.filters import DIRECT, WINOGRAD_TILES, PackedFilter, Slabs, filter_layout, pack_filter
from ngcore.kernels.forests import Nodes, pack_forest
from ngcore.kernels.formulas import Operation
from ngcore.kernels.machine import default_threads, instruction_sets, measure_peak, vector_widths
from ngcore.kernels.operands import Constant, Epilogue, Geometry, Region, Strided
from ngcore.kernels.program import Convolution, Pooling, Program

__all__ = [
    "DIRECT",
    "LINKS",
    "MAX_STAGES",
    "WINOGRAD_TILES",
    "BestLabel",
    "ClassScores",
    "Constant",
    "Convolution",
    "Epilogue",
    "Geometry",
    "Nodes",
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
    "pack_forest",
    "vector_widths",
]
