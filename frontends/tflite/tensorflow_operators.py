"""The operators that mean what one of TensorFlow's does, and so borrow its translator."""

from __future__ import annotations

from typing import Any


def _named(alike: str, **others: str) -> dict[str, str]:
    """Most names differ only in their spelling, as EXPAND_DIMS does from ExpandDims."""
    return {op: op.title().replace("_", "") for op in alike.split()} | others


# These move, choose or rank their operands' elements, so they serve for codes too.
ANY_VALUES = _named(
    """
    ARG_MAX ARG_MIN BITCAST BROADCAST_TO DEPTH_TO_SPACE EXPAND_DIMS FILL GATHER_ND MATRIX_DIAG MATRIX_SET_DIAG MAXIMUM
    MINIMUM MIRROR_PAD ONE_HOT PACK RANK RESIZE_NEAREST_NEIGHBOR REVERSE_SEQUENCE REVERSE_V2 SCATTER_ND SELECT
    SELECT_V2 SHAPE SLICE SPACE_TO_DEPTH SPARSE_TO_DENSE SPLIT SPLIT_V SQUEEZE STRIDED_SLICE TILE TRANSPOSE UNIQUE
    UNPACK WHERE ZEROS_LIKE""",
    BATCH_TO_SPACE_ND="BatchToSpaceND",
    GATHER="GatherV2",
    REDUCE_MAX="Max",
    REDUCE_MIN="Min",
    TOPK_V2="TopKV2",
)

PLAIN_VALUES = _named(
    """
    ADD_N ATAN2 BITWISE_XOR BROADCAST_ARGS BUCKETIZE CEIL COMPLEX_ABS COS CUMSUM FLOOR FLOOR_DIV FLOOR_MOD IMAG
    LOGICAL_AND LOGICAL_NOT LOGICAL_OR MULTINOMIAL NEG POW
    RANDOM_STANDARD_NORMAL RANDOM_UNIFORM RANGE REAL RIGHT_SHIFT ROUND SEGMENT_SUM SIGN SIN SQUARE
    UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM""",
    FAKE_QUANT="FakeQuantWithMinMaxArgs",
    LOCAL_RESPONSE_NORMALIZATION="LRN",
    REDUCE_ALL="All",
    REDUCE_ANY="Any",
    REDUCE_PROD="Prod",
)

# What TensorFlow leaves to an attribute, and TensorFlow Lite does one way.
FIXED_ATTRIBUTES: dict[str, dict[str, Any]] = {"SPARSE_TO_DENSE": {"validate_indices": False}}

# The attribute that is to hold the dtype of the last result.
RESULT_TYPES = {
    "ARG_MAX": "output_type",
    "ARG_MIN": "output_type",
    "BITCAST": "type",
    "MULTINOMIAL": "output_dtype",
    "RANDOM_STANDARD_NORMAL": "dtype",
    "RANDOM_UNIFORM": "dtype",
    "SHAPE": "out_type",
    "TOPK_V2": "index_type",
    "UNIQUE": "out_idx",
}
