"""The operators that yield several lists. A file counts within each list, and a graph counts across them all."""

from __future__ import annotations

from frontends.common.nodes import SourceNode
from frontends.tensorflow.sparse_results import SPARSE_RESULTS

_FEATURES = "sparse_indices:sparse_types sparse_values:sparse_types sparse_shapes:sparse_types dense_values:Tdense"
_CONTEXT = """
    context_sparse_indices:context_sparse_types context_sparse_values:context_sparse_types
    context_sparse_shapes:context_sparse_types context_dense_values:Tcontext_dense"""
_LISTS = """
    feature_list_sparse_indices:feature_list_sparse_types feature_list_sparse_values:feature_list_sparse_types
    feature_list_sparse_shapes:feature_list_sparse_types feature_list_dense_values:feature_list_dense_types"""
_LENGTHS = "feature_list_dense_lengths:feature_list_dense_types"
_RECURRENT = "output output_h output_c reserve_space"

# Each result's name. For a list, a colon and then the attribute that is its length or has an item for each member.
RESULT_LISTS = SPARSE_RESULTS | {
    "CudnnRNN": _RECURRENT,
    "CudnnRNNV2": f"{_RECURRENT} host_reserved",
    "CudnnRNNV3": f"{_RECURRENT} host_reserved",
    "CudnnRNNParamsToCanonical": "weights:num_params biases:num_params",
    "CudnnRNNParamsToCanonicalV2": "weights:num_params_weights biases:num_params_biases",
    "CTCBeamSearchDecoder": """
        decoded_indices:top_paths decoded_values:top_paths decoded_shape:top_paths log_probability""",
    "DecodeCSV": "output:OUT_TYPE",
    "DecodeWav": "audio sample_rate",
    "ParseExample": _FEATURES,
    "ParseExampleV2": f"{_FEATURES} ragged_values:ragged_value_types ragged_row_splits:ragged_value_types",
    "ParseSequenceExample": f"{_CONTEXT} {_LISTS} {_LENGTHS}",
    "ParseSequenceExampleV2": f"""
        {_CONTEXT} context_ragged_values:context_ragged_value_types context_ragged_row_splits:context_ragged_value_types
        {_LISTS} {_LENGTHS} feature_list_ragged_values:feature_list_ragged_value_types
        feature_list_ragged_outer_splits:feature_list_ragged_value_types
        feature_list_ragged_inner_splits:feature_list_ragged_value_types""",
    "ParseSingleExample": _FEATURES,
    "ParseSingleSequenceExample": f"{_CONTEXT} {_LISTS}",
    "ReaderRead": "key value",
    "ReaderReadV2": "key value",
    "ReaderReadUpTo": "keys values",
    "ReaderReadUpToV2": "keys values",
}


def result_places(node: SourceNode) -> dict[str, range]:
    """By name, the numbers of a node's results. Empty for any other operator."""
    places, start = {}, 0
    for name, _, attribute in (each.partition(":") for each in RESULT_LISTS.get(node.op, "").split()):
        stated = node.attributes.get(attribute, 0) if attribute else 1
        count = len(stated) if isinstance(stated, list) else max(stated, 0) if isinstance(stated, int) else 0
        places[name] = range(start, start := start + count)
    return places
