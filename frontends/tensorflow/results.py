"""What a node yields. Files do not say: they rely on TensorFlow's own definitions of its operators."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from frontends.common.nodes import SourceNode
from frontends.tensorflow.result_lists import RESULT_LISTS, result_places
from ngcore.support.dtypes import BOOL, FLOAT32, INT64, STRING, DType

# A higher count can only come from a damaged file, and naming that many tensors would exhaust memory.
MOST_RESULTS = 2**20

_INT32 = np.dtype(np.int32)
_BATCH_NORM = ("y", "batch_mean", "batch_variance", "reserve_space_1", "reserve_space_2")
_LSTM = ("i", "cs", "f", "o", "ci", "co", "h")

# Inside a function, an operator's results go by name.
RESULT_NAMES: dict[str, tuple[str, ...]] = {
    "ApproxTopK": ("values", "indices"),
    "BatchSelfAdjointEigV2": ("e", "v"),
    "BatchSvd": ("s", "u", "v"),
    "BlockLSTM": _LSTM,
    "BlockLSTMV2": _LSTM,
    "CTCGreedyDecoder": ("decoded_indices", "decoded_values", "decoded_shape", "log_probability"),
    "CTCLoss": ("loss", "gradient"),
    "CTCLossV2": ("loss", "gradient"),
    "CombinedNonMaxSuppression": ("nmsed_boxes", "nmsed_scores", "nmsed_classes", "valid_detections"),
    "Eig": ("e", "v"),
    "FusedBatchNorm": _BATCH_NORM,
    "FusedBatchNormV2": _BATCH_NORM,
    "FusedBatchNormV3": (*_BATCH_NORM, "reserve_space_3"),
    "GRUBlockCell": ("r", "u", "c", "h"),
    "LSTMBlockCell": _LSTM,
    "ListDiff": ("out", "idx"),
    "LogMatrixDeterminant": ("sign", "log_abs_determinant"),
    "Lu": ("lu", "p"),
    "MaxPoolWithArgmax": ("output", "argmax"),
    "Merge": ("output", "value_index"),
    "NonMaxSuppressionV4": ("selected_indices", "valid_outputs"),
    "NonMaxSuppressionV5": ("selected_indices", "selected_scores", "valid_outputs"),
    "Qr": ("q", "r"),
    "SelfAdjointEigV2": ("e", "v"),
    "SoftmaxCrossEntropyWithLogits": ("loss", "backprop"),
    "SparseSoftmaxCrossEntropyWithLogits": ("loss", "backprop"),
    "StatelessRandomGetKeyCounter": ("key", "counter"),
    "StatelessRandomGetKeyCounterAlg": ("key", "counter", "alg"),
    "Svd": ("s", "u", "v"),
    "Switch": ("output_false", "output_true"),
    "TensorArrayConcat": ("value", "lengths"),
    "TensorArrayConcatV2": ("value", "lengths"),
    "TensorArrayConcatV3": ("value", "lengths"),
    "TensorArrayV3": ("handle", "flow"),
    "TensorListConcat": ("tensor", "lengths"),
    "TensorListConcatV2": ("tensor", "lengths"),
    "TensorListPopBack": ("output_handle", "tensor"),
    "TopK": ("values", "indices"),
    "TopKV2": ("values", "indices"),
    "Unique": ("y", "idx"),
    "UniqueV2": ("y", "idx"),
    "UniqueWithCounts": ("y", "idx", "count"),
    "UniqueWithCountsV2": ("y", "idx", "count"),
    "_FusedBatchNormEx": (*_BATCH_NORM, "reserve_space_3"),
}

_COUNT_ATTRIBUTES = {
    "ConcatOffset": "N",
    "DynamicPartition": "num_partitions",
    "ShapeN": "N",
    "Split": "num_split",
    "SplitV": "num_split",
    "Unpack": "num",
    "_SwitchN": "num_outs",
}
_WITHOUT_RESULTS = re.compile(
    r"NoOp|Assert|PrintV2|ControlTrigger|DisableCopyOnRead|DestroyResourceOp|Save(V2|Slices)?|MergeV2Checkpoints"
    r"|Assign\w*VariableOp|Resource(\w*Apply|Scatter|StridedSliceAssign)\w*|MakeIterator|Queue(Enqueue|Close)\w*"
    r"|InitializeTable\w*|LookupTable(Import|Insert|Remove)\w*|(TensorArray|Stack)Close\w*"
)
# These yield one handle or number, and list the types of what they hold.
_CONTAINER = re.compile(r"(Dataset|Iterator|Handle|Queue|QueueSize)(V\d)?$")
# The attributes that give a node's result type, the most telling first.
_TYPE_ATTRIBUTES = [
    "DstT",
    "out_type",
    "output_type",
    "output_dtype",
    "Tout",
    "dtype",
    "type",
    "element_dtype",
    "Tparams",
    "T",
]
_TYPE_LIST_ATTRIBUTES = ("Tout", "output_types", "component_types", "dtypes")
# The operators whose result does not have their operand's type, with the type that it has by default.
_OTHER_TYPES = {
    op: dtype
    for dtype, ops in (
        (BOOL, "Equal NotEqual Less LessEqual Greater GreaterEqual ApproximateEqual IsNan IsInf IsFinite"),
        (BOOL, "InTopK InTopKV2 LogicalAnd LogicalOr LogicalNot All Any"),
        (_INT32, "Shape ShapeN VariableShape Size Rank Bucketize TensorListLength TensorArraySizeV3"),
        (_INT32, "NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5"),
        (INT64, "ArgMax ArgMin Where CTCGreedyDecoder"),
        (FLOAT32, "ResizeBilinear ResizeBicubic ResizeArea ScaleAndTranslate Real Imag Angle ComplexAbs"),
        (FLOAT32, "CropAndResize Dequantize"),
        (np.dtype(np.complex64), "Complex"),
        (STRING, "AsString StringFormat StringJoin StringLower StringUpper StringStrip Substr ReduceJoin"),
        (STRING, "RegexReplace StaticRegexReplace EncodeBase64 DecodeBase64 UnicodeEncode UnicodeTranscode"),
        (STRING, "RaggedTensorToVariant"),
        (BOOL, "RegexFullMatch StaticRegexFullMatch"),
        (_INT32, "StringLength UnicodeScript SetSize"),
        (INT64, "StringToHashBucket StringToHashBucketFast StringToHashBucketStrong"),
        (np.dtype(np.uint8), "Fingerprint"),
        (_INT32, "HistogramFixedWidth LowerBound UpperBound"),
        (INT64, "Multinomial StatelessMultinomial"),
        (FLOAT32, "AdjustContrast EditDistance StatelessRandomUniform StatelessRandomNormal StatelessTruncatedNormal"),
        (np.dtype(np.uint8), "PopulationCount"),
        (np.dtype(np.uint64), "StatelessRandomUniformFullInt"),
    )
    for op in ops.split()
}


def _type_list(node: SourceNode) -> list[Any] | None:
    if _CONTAINER.search(node.op):
        return None
    names = ("T",) if node.op == "IdentityN" else _TYPE_LIST_ATTRIBUTES
    return next((types for name in names if isinstance(types := node.attributes.get(name), list)), None)


def result_count(node: SourceNode) -> int:
    """Exact for the operators that have translators. Any other may have more."""
    if _WITHOUT_RESULTS.fullmatch(node.op):
        return 0
    if node.op in RESULT_NAMES:
        return len(RESULT_NAMES[node.op])
    if node.op in RESULT_LISTS:
        return min(sum(map(len, result_places(node).values())), MOST_RESULTS)
    if (types := _type_list(node)) is not None:
        return len(types)
    count = node.attributes.get(_COUNT_ATTRIBUTES.get(node.op, ""), 1)
    return count if isinstance(count, int) and 0 <= count < MOST_RESULTS else 1


def result_dtype(node: SourceNode, output: int, has_translator: bool) -> DType | None:
    """The dtype that the node's attributes imply, if they can be trusted to."""
    if (types := _type_list(node)) is not None:
        found = types[output] if output < len(types) else None
    elif not has_translator or node.op in RESULT_LISTS or (output and node.op in RESULT_NAMES):
        found = None
    else:
        stated = node.attributes | ({"T": _OTHER_TYPES[node.op]} if node.op in _OTHER_TYPES else {})
        found = next((stated[name] for name in _TYPE_ATTRIBUTES if name in stated), None)
    return found if isinstance(found, np.dtype) else None
