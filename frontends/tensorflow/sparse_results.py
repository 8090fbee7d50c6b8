"""The results of the operators on strings and on sparse and ragged tensors, in the notation of `result_lists`."""

from __future__ import annotations

_SPARSE = "output_indices output_values output_shape"
_FILLED = "output_values empty_row_indicator reverse_index_map"
_SETS = "result_indices result_values result_shape"

_BY_OPERATORS = {
    "DenseCountSparseOutput RaggedCountSparseOutput SparseCountSparseOutput": (
        "output_indices output_values output_dense_shape"
    ),
    "DenseToDenseSetOperation DenseToSparseSetOperation SparseToSparseSetOperation": _SETS,
    "DeserializeSparse": "sparse_indices sparse_values sparse_shape",
    "RaggedCross": "output_values output_row_splits",
    "RaggedFillEmptyRows": f"output_value_rowids {_FILLED}",
    "RaggedGather": "output_nested_splits:OUTPUT_RAGGED_RANK output_dense_values",
    "RaggedRange": "rt_nested_splits rt_dense_values",
    "RaggedTensorFromVariant": "output_nested_splits:output_ragged_rank output_dense_values",
    "RaggedTensorToSparse": "sparse_indices sparse_values sparse_dense_shape",
    "SparseAdd": "sum_indices sum_values sum_shape",
    "SparseConcat SparseCross SparseCrossHashed SparseCrossV2 SparseSlice": _SPARSE,
    "SparseFillEmptyRows": f"output_indices {_FILLED}",
    "SparseReduceMaxSparse SparseReduceSumSparse": _SPARSE,
    "SparseReorder SparseSparseMaximum SparseSparseMinimum": "output_indices output_values",
    "SparseReshape": "output_indices output_shape",
    "SparseSplit": "output_indices:num_split output_values:num_split output_shape:num_split",
    "StringNGrams": "ngrams ngrams_splits",
    "StringSplit StringSplitV2": "indices values shape",
    "UnicodeDecode": "row_splits char_values",
    "UnicodeDecodeWithOffsets": "row_splits char_values char_to_byte_starts",
}
SPARSE_RESULTS = {op: results for operators, results in _BY_OPERATORS.items() for op in operators.split()}
