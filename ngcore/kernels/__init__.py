"""Native float32 kernels on channels-last data. See docs/kernels.md."""

from ngcore.kernels.filters import PackedFilter, pack_filter
from ngcore.kernels.machine import default_threads, instruction_sets
from ngcore.kernels.operands import Epilogue, Geometry, Region
from ngcore.kernels.program import Program

__all__ = [
    "Epilogue",
    "Geometry",
    "PackedFilter",
    "Program",
    "Region",
    "default_threads",
    "instruction_sets",
    "pack_filter",
]
