"""Native kernels on channels-last data. See docs/kernels.md."""

from ngcore.kernels._native import LINKS, MAX_INDICES, MAX_STAGES, BestLabel, ClassScores, Ending, Trips
from ngcore.kernels.filters import DIRECT, WINOGRAD_TILES, PackedFilter, Slabs, filter_layout, pack_filter
from ngcore.kernels.footprints import DTYPES
from ngcore.kernels.forests import Nodes, pack_forest
from ngcore.kernels.instructions import Operation
from ngcore.kernels.integer_layers import (
    CODES,
    MOST_DEPTHWISE_CELLS,
    IntegerFilter,
    IntegerLayer,
    Requantization,
    Scaling,
    pack_integer_filter,
)
from ngcore.kernels.length_table import LengthTable
from ngcore.kernels.machine import default_threads, instruction_sets, measure_peak, vector_widths
from ngcore.kernels.narrow_weights import BLOCK_SIZES, CODE_BITS, NarrowWeights, pack_blocks, pack_halves
from ngcore.kernels.operands import Constant, Epilogue, Geometry, Lengths, Region, Strided
from ngcore.kernels.program import INDICES, AttentionSizes, Convolution, Pooling, Program, Scoring
from ngcore.kernels.wiring import FILLED_DTYPES, Fill, Wiring

__all__ = [
    "BLOCK_SIZES",
    "CODES",
    "CODE_BITS",
    "DIRECT",
    "DTYPES",
    "FILLED_DTYPES",
    "INDICES",
    "LINKS",
    "MAX_INDICES",
    "MAX_STAGES",
    "MOST_DEPTHWISE_CELLS",
    "WINOGRAD_TILES",
    "AttentionSizes",
    "BestLabel",
    "ClassScores",
    "Constant",
    "Convolution",
    "Ending",
    "Epilogue",
    "Fill",
    "Geometry",
    "IntegerFilter",
    "IntegerLayer",
    "LengthTable",
    "Lengths",
    "NarrowWeights",
    "Nodes",
    "Operation",
    "PackedFilter",
    "Pooling",
    "Program",
    "Region",
    "Requantization",
    "Scaling",
    "Scoring",
    "Slabs",
    "Strided",
    "Trips",
    "Wiring",
    "default_threads",
    "filter_layout",
    "instruction_sets",
    "measure_peak",
    "pack_blocks",
    "pack_filter",
    "pack_forest",
    "pack_halves",
    "pack_integer_filter",
    "vector_widths",
]
