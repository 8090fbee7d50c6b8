"""The parts of TensorFlow Lite's schema that bear on a model's results."""

from __future__ import annotations

from typing import Any

TABLES = {
    "Model": """
        version uint32, operator_codes OperatorCode*, subgraphs SubGraph*, description string, buffers Buffer*,
        metadata_buffer skip, metadata skip, signatures Signature*""",
    "OperatorCode": "small_code int8, custom_code string, version skip, code int32",
    "SubGraph": "tensors Tensor*, inputs int32*, outputs int32*, operators Operator*, name string",
    "Buffer": "data uint8*, offset uint64, size uint64",
    "Signature": "inputs NamedTensor*, outputs NamedTensor*, key string, tag skip, subgraph uint32",
    "NamedTensor": "name string, tensor uint32",
    "Tensor": """
        shape int32*, type Type, buffer uint32, name string, quantization Quantization, is_variable bool,
        sparsity Sparsity, shape_signature int32*, has_rank bool, variant_tensors skip, external_buffer uint32""",
    "Quantization": """
        min skip, max skip, scales float32*, zero_points int64*, details_type uint8, details skip, axis int32""",
    "Sparsity": "traversal_order int32*, block_map int32*, levels Level*",
    "Level": "is_sparse bool, dense_size int32, segments_type uint8, segments table, indices_type uint8, indices table",
    "Operator": """
        opcode uint32, inputs int32*, outputs int32*, options_type uint8, options table, custom_options uint8*,
        custom_options_format skip, mutating_variable_inputs skip, intermediates int32*, custom_options_offset uint64,
        custom_options_size uint64, later_options_type uint8, later_options table""",
}

_ENUMS = {
    "Type": """
        float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128 uint64 resource variant
        uint32 uint16 int4 bfloat16""",
    "Padding": "SAME VALID",
    "Activation": "NONE RELU RELU_N1_TO_1 RELU6 TANH SIGN_BIT",
    "Kernel": "FULL BASIC",
    "Mirror": "REFLECT SYMMETRIC",
}
ENUMS: dict[str, dict[int, Any]] = {name: dict(enumerate(members.split())) for name, members in _ENUMS.items()}

# By their numbers in the union that a sparse tensor's indices are in.
INDEX_VECTORS = {1: "values int32*", 2: "values uint16*", 3: "values uint8*"}

_ACTIVATION = "activation Activation"
_SLIDING = "padding Padding, stride_w int32, stride_h int32"
_DILATIONS = "dilation_w int32=1, dilation_h int32=1"
_HYBRID = "asymmetric_quantize_inputs bool"
_LSTM = f"{_ACTIVATION}, cell_clip float32, proj_clip float32"
_GRID = "align_corners bool, half_pixel_centers bool"
_MASKS = "begin_mask int32, end_mask int32, ellipsis_mask int32, new_axis_mask int32, shrink_axis_mask int32"

# By their numbers in an operator's union; the others have no fields. A field has the name that its translator takes.
# Those that only repeat an operand's or a result's type or shape are skipped, as the interpreter skips most of them.
OPTIONS = {
    1: f"{_SLIDING}, {_ACTIVATION}, {_DILATIONS}, bias_type Type",  # Conv2D
    2: f"{_SLIDING}, depth_multiplier skip, {_ACTIVATION}, {_DILATIONS}",  # DepthwiseConv2D
    5: f"{_SLIDING}, filter_width int32, filter_height int32, {_ACTIVATION}",  # Pool2D
    6: f"rank int32, {_ACTIVATION}, {_HYBRID}",  # SVDF
    7: f"{_ACTIVATION}, {_HYBRID}",  # RNN
    8: f"{_ACTIVATION}, weights_format uint8, keep_num_dims bool, {_HYBRID}, bias_type Type",  # FullyConnected
    9: "beta float32",  # Softmax
    10: f"axis int32, {_ACTIVATION}",  # Concatenation
    11: f"{_ACTIVATION}, pot_scale_int16 bool=1",  # Add
    12: _ACTIVATION,  # L2Norm
    13: "depth_radius int32, bias float32, alpha float32, beta float32",  # LocalResponseNormalization
    14: f"{_LSTM}, kernel_type Kernel, {_HYBRID}",  # LSTM
    15: f"new_height skip, new_width skip, {_GRID}",  # ResizeBilinear
    17: "new_shape int32*",  # Reshape
    19: "block_size int32",  # SpaceToDepth
    21: _ACTIVATION,  # Mul
    23: "axis int32, batch_dims int32",  # Gather
    27: "keep_dims bool",  # Reducer
    28: f"{_ACTIVATION}, pot_scale_int16 bool=1",  # Sub
    29: _ACTIVATION,  # Div
    30: "squeeze_dims int32*",  # Squeeze
    31: f"time_major bool, {_ACTIVATION}, {_HYBRID}",  # SequenceRNN
    32: f"{_MASKS}, offset bool",  # StridedSlice
    35: "num_split int32",  # Split
    37: "in_data_type skip, out_data_type skip",  # Cast
    40: "output_type skip",  # ArgMax
    49: f"{_SLIDING}, {_ACTIVATION}, bias_type Type",  # TransposeConv
    50: "validate_indices skip",  # SparseToDense
    55: "out_type skip",  # Shape
    57: "output_type skip",  # ArgMin
    58: "min float32, max float32, num_bits int32, narrow_range bool",  # FakeQuant
    59: "values_count skip, axis int32",  # Pack
    61: "axis int32",  # OneHot
    64: "num int32, axis int32",  # Unpack
    69: f"{_LSTM}, merge_outputs bool, time_major bool=1, {_HYBRID}",  # BidirectionalSequenceLSTM
    70: f"time_major bool, {_ACTIVATION}, merge_outputs bool, {_HYBRID}",  # BidirectionalSequenceRNN
    71: f"{_LSTM}, time_major bool, {_HYBRID}, diagonal_recurrent_tensors bool",  # UnidirectionalSequenceLSTM
    74: _GRID,  # ResizeNearestNeighbor
    75: "alpha float32",  # LeakyRelu
    77: "mode Mirror",  # MirrorPad
    79: "num_split int32",  # SplitV
    80: "idx_out_type skip",  # Unique
    87: "seq_dim int32, batch_dim int32",  # ReverseSequence
    92: "then_subgraph int32, else_subgraph int32",  # If
    93: "cond_subgraph int32, body_subgraph int32",  # While
    94: "block_size int32",  # DepthToSpace
    101: f"adj_x bool, adj_y bool, {_HYBRID}",  # BatchMatMul
    102: "exclusive bool, reverse bool",  # Cumsum
    103: "init_subgraph int32",  # CallOnce
    106: "padding Padding, stride_d int32, stride_w int32, stride_h int32, "
    f"{_ACTIVATION}, dilation_d int32=1, {_DILATIONS}",  # Conv3D
    107: "table_id int32, key_dtype skip, value_dtype skip",  # Hashtable
    111: "container string, shared_name string",  # VarHandle
    114: "seed skip, seed2 skip",  # Random
    115: "boundaries float32*",  # Bucketize
    116: "approximate bool",  # Gelu
}
# The same for its second union.
LATER_OPTIONS = {21: "name skip, decomposition_subgraph int32, attributes skip, format skip, version skip"}

_OPERATORS = """
    ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP FLOOR
    FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC
    LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH
    SVDF TANH CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER
    BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE
    BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM
    ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE
    TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK
    LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL
    FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL
    REVERSE_V2 ADD_N GATHER_ND COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND
    HARD_SWISH IF WHILE NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM
    BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS
    HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE
    ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU
    DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2
    UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT STABLEHLO_LOGISTIC STABLEHLO_ADD STABLEHLO_DIVIDE
    STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_RESHAPE STABLEHLO_CLAMP STABLEHLO_CONCATENATE
    STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVOLUTION STABLEHLO_SLICE STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE
    STABLEHLO_ABS STABLEHLO_AND STABLEHLO_COSINE STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR STABLEHLO_LOG
    STABLEHLO_MINIMUM STABLEHLO_NEGATE STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER STABLEHLO_RSQRT
    STABLEHLO_SELECT STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER STABLEHLO_COMPARE STABLEHLO_CONVERT
    STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA STABLEHLO_DOT_GENERAL
    STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE STABLEHLO_GATHER STABLEHLO_TRANSPOSE DILATE
    STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT STABLEHLO_CASE"""
OPERATORS = dict(enumerate(_OPERATORS.split()))
