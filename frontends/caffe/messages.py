"""Caffe's protobuf messages, as far as they bear on a result.

Every fork of Caffe has a schema of its own, so no generated class could read them all. Both forms of a file are read
into plain dictionaries instead, which keep the fields that no table here knows, so that those can be refused.
"""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple, TypeAlias

from ngcore.support.errors import Error

# Each field's values, in the file's order.
Message: TypeAlias = dict[str, list[Any]]

_WINDOW = "9 pad_h int, 10 pad_w int"
_SHIFTED = "2 scale float, 3 shift float"
_OLD_TRANSFORM = "5 crop_size int"

# By the prefix of their field in a layer, such as `pooling_param`: that field's number in a layer and in a V1 layer,
# and their own fields. "skip" marks those that only steer training or speed. The forks disagree on their numbers.
PARAMETERS: dict[str, tuple[int | None, int | None, str]] = {
    "transform": (100, 36, "3 crop_size int, 6 force_color bool, 7 force_gray bool"),
    "loss": (101, 42, "1 ignore_label int, 2 normalize bool, 3 normalization Normalization"),
    "accuracy": (102, 27, "1 top_k int, 2 axis int, 3 ignore_label int"),
    "argmax": (103, 23, "1 out_max_val bool, 2 top_k int, 3 axis int"),
    "concat": (104, 9, "1 concat_dim int, 2 axis int"),
    "contrastive_loss": (105, 40, "1 margin float, 2 legacy_version bool"),
    "convolution": (
        106,
        10,
        "1 num_output int, 2 bias_term bool, 3 pad int, 4 kernel_size int, 5 group int, 6 stride int,"
        f"7 weight_filler Filler, 8 bias_filler Filler, {_WINDOW}, 11 kernel_h int, 12 kernel_w int, 13 stride_h int,"
        "14 stride_w int, 15 engine skip, 16 axis int, 17 force_nd_im2col skip, 18 dilation int",
    ),
    "data": (107, 11, f"4 batch_size int, {_OLD_TRANSFORM}"),
    "dropout": (108, 12, "1 dropout_ratio float"),
    "dummy_data": (
        109,
        26,
        "1 data_filler Filler, 2 num int, 3 channels int, 4 height int, 5 width int, 6 shape Shape",
    ),
    "eltwise": (110, 24, "1 operation Combination, 2 coeff float, 3 stable_prod_grad skip"),
    "exp": (111, 41, f"1 base float, {_SHIFTED}"),
    "hdf5_data": (112, 13, "2 batch_size int"),
    "hdf5_output": (113, 14, ""),
    "hinge_loss": (114, 29, "1 norm Norm"),
    "image_data": (
        115,
        15,
        f"4 batch_size int, {_OLD_TRANSFORM}, 9 new_height int, 10 new_width int, 11 is_color bool",
    ),
    "infogain_loss": (116, 16, "1 source text, 2 axis int"),
    "inner_product": (
        117,
        17,
        "1 num_output int, 2 bias_term bool, 3 weight_filler Filler, 4 bias_filler Filler, 5 axis int,6 transpose bool",
    ),
    "lrn": (118, 18, "1 local_size int, 2 alpha float, 3 beta float, 4 norm_region Region, 5 k float, 6 engine skip"),
    "memory_data": (119, 22, "1 batch_size int, 2 channels int, 3 height int, 4 width int"),
    "mvn": (120, 34, "1 normalize_variance bool, 2 across_channels bool, 3 eps float"),
    # Field 13 is left unknown: it is `round_mode` or `ceil_mode`, whose 0 and 1 mean the opposite.
    "pooling": (
        121,
        19,
        "1 pool Pool, 2 kernel_size int, 3 stride int, 4 pad int, 5 kernel_h int, 6 kernel_w int, 7 stride_h int,"
        f"8 stride_w int, {_WINDOW}, 11 engine skip, 12 global_pooling bool",
    ),
    "power": (122, 21, f"1 power float, {_SHIFTED}"),
    "relu": (123, 30, "1 negative_slope float, 2 engine skip"),
    "sigmoid": (124, 38, "1 engine skip"),
    "softmax": (125, 39, "1 engine skip, 2 axis int"),
    "slice": (126, 31, "1 slice_dim int, 2 slice_point int, 3 axis int"),
    "tanh": (127, 37, "1 engine skip"),
    "threshold": (128, 25, "1 threshold float"),
    "window_data": (129, 20, "4 batch_size int, 5 crop_size int"),
    "python": (130, None, "1 module text, 2 layer text, 3 param_str text, 4 share_in_parallel skip"),
    "prelu": (131, None, "1 filler Filler, 2 channel_shared bool"),
    "spp": (132, None, "1 pyramid_height int, 2 pool Pool, 6 engine skip"),
    "reshape": (133, None, "1 shape Shape, 2 axis int, 3 num_axes int"),
    "log": (134, None, f"1 base float, {_SHIFTED}"),
    "flatten": (135, None, "1 axis int, 2 end_axis int"),
    "reduction": (136, None, "1 operation Reduction, 2 axis int, 3 coeff float"),
    "embed": (
        137,
        None,
        "1 num_output int, 2 input_dim int, 3 bias_term bool, 4 weight_filler Filler, 5 bias_filler Filler",
    ),
    "tile": (138, None, "1 axis int, 2 tiles int"),
    "batch_norm": (139, None, "1 use_global_stats bool, 2 moving_average_fraction skip, 3 eps float"),
    "elu": (140, None, "1 alpha float"),
    "bias": (141, None, "1 axis int, 2 num_axes int, 3 filler Filler"),
    "scale": (142, None, "1 axis int, 2 num_axes int, 3 filler Filler, 4 bias_term bool, 5 bias_filler Filler"),
    "input": (143, None, "1 shape Shape"),
    "crop": (144, None, "1 axis int, 2 offset int"),
    "parameter": (145, None, "1 shape Shape"),
    "recurrent": (
        146,
        None,
        "1 num_output int, 2 weight_filler Filler, 3 bias_filler Filler, 4 debug_info skip, 5 expose_hidden bool",
    ),
    "swish": (147, None, "1 beta float"),
    "clip": (148, None, "1 min float, 2 max float"),
    "bn": (None, None, "1 scale_filler Filler, 2 shift_filler Filler, 3 bn_mode Mode"),
    "detection_output": (
        None,
        None,
        "1 num_classes int, 2 share_location bool, 3 background_label_id int, 4 nms_param Suppression,"
        "5 save_output_param skip, 6 code_type Code, 7 keep_top_k int, 8 variance_encoded_in_target bool,"
        "9 confidence_threshold float",
    ),
    "interp": (
        None,
        None,
        "1 height int, 2 width int, 3 zoom_factor int, 4 shrink_factor int, 5 pad_beg int, 6 pad_end int",
    ),
    "norm": (None, None, "1 across_spatial bool, 2 scale_filler Filler, 3 channel_shared bool, 4 eps float"),
    "permute": (None, None, "1 order int"),
    "prior_box": (
        None,
        None,
        "1 min_size float, 2 max_size float, 3 aspect_ratio float, 4 flip bool, 5 clip bool, 6 variance float,"
        "7 img_size int, 8 img_h int, 9 img_w int, 10 step float, 11 step_h float, 12 step_w float, 13 offset float",
    ),
    "relu6": (None, None, "1 negative_slope float, 2 engine skip"),
    "roi_pooling": (None, None, "1 pooled_h int, 2 pooled_w int, 3 spatial_scale float"),
    "shuffle_channel": (None, None, "1 group int"),
    "upsample": (
        None,
        None,
        "1 scale int, 2 scale_h int, 3 scale_w int, 4 pad_out_h bool, 5 pad_out_w bool, 6 upsample_h int,"
        "7 upsample_w int",
    ),
}

# A layer's parameters go by its type, without case or underscores, except for these.
_PARAMETERS_OF = {
    **dict.fromkeys(["Deconvolution", "Im2col", "ConvolutionDepthwise", "DepthwiseConvolution"], ("convolution",)),
    **dict.fromkeys(["LSTM", "RNN"], ("recurrent",)),
    "InfogainLoss": ("infogain_loss", "loss"),
    "Normalize": ("norm",),
    "ReLU6": ("relu6", "relu"),
    "SigmoidCrossEntropyLoss": ("loss",),
    "SoftmaxWithLoss": ("softmax", "loss"),
} | {kind.replace("_", ""): (kind,) for kind in PARAMETERS}

_MESSAGES = {
    "Net": "2 layers V1Layer, 3 input text, 4 input_dim int, 8 input_shape Shape, 100 layer Layer",
    "Layer": "1 name text, 2 type text, 3 bottom text, 4 top text, 5 loss_weight skip, 6 param Sharing, 7 blobs Blob,"
    "8 include skip, 9 exclude skip, 10 phase skip, 11 propagate_down skip",
    "V1Layer": "1 layer V0Layer, 2 bottom text, 3 top text, 4 name text, 5 type V1Type, 6 blobs Blob, 7 blobs_lr skip,"
    "8 weight_decay skip, 32 include skip, 33 exclude skip, 35 loss_weight skip, 1001 param text,"
    "1002 blob_share_mode ShareMode",
    "V0Layer": "1 name text, 2 type text, 3 num_output int, 4 biasterm bool, 5 weight_filler Filler,"
    "6 bias_filler Filler, 7 pad int, 8 kernelsize int, 9 group int, 10 stride int, 11 pool Pool,"
    "12 dropout_ratio float, 13 local_size int, 14 alpha float, 15 beta float, 19 batchsize int, 20 cropsize int,"
    "22 k float, 50 blobs Blob, 51 blobs_lr skip, 52 weight_decay skip, 62 new_height int, 63 new_width int,"
    "65 concat_dim int",
    # Fields 10 and 12 are NVIDIA's, in which OpenCV also writes half floats.
    "Blob": "1 num int, 2 channels int, 3 height int, 4 width int, 5 data bytes, 6 diff skip, 7 shape Shape,"
    "8 double_data bytes, 9 double_diff skip, 10 raw_data_type int, 12 raw_data bytes",
    "Filler": "1 type text, 2 value float",
    "Shape": "1 dim int",
    "Sharing": "1 name text, 2 share_mode ShareMode",
    "Suppression": "1 nms_threshold float, 2 top_k int, 3 eta float",
}

# Their members by number, with a dash for a number that has none.
ENUMS = {
    name: members.split()
    for name, members in {
        "Code": "- CORNER CENTER_SIZE CORNER_SIZE",
        "Combination": "PROD SUM MAX",
        "Mode": "LEARN INFERENCE",
        "Norm": "- L1 L2",
        "Normalization": "FULL VALID BATCH_SIZE NONE",
        "Pool": "MAX AVE STOCHASTIC",
        "Reduction": "- SUM ASUM SUMSQ MEAN",
        "Region": "ACROSS_CHANNELS WITHIN_CHANNEL",
        "ShareMode": "STRICT PERMISSIVE",
        "V1Type": """NONE ACCURACY BNLL CONCAT CONVOLUTION DATA DROPOUT EUCLIDEAN_LOSS FLATTEN HDF5_DATA HDF5_OUTPUT
            IM2COL IMAGE_DATA INFOGAIN_LOSS INNER_PRODUCT LRN MULTINOMIAL_LOGISTIC_LOSS POOLING RELU SIGMOID SOFTMAX
            SOFTMAX_LOSS SPLIT TANH WINDOW_DATA ELTWISE POWER SIGMOID_CROSS_ENTROPY_LOSS HINGE_LOSS MEMORY_DATA ARGMAX
            THRESHOLD DUMMY_DATA SLICE MVN ABSVAL SILENCE CONTRASTIVE_LOSS EXP DECONVOLUTION""",
    }.items()
}


class Field(NamedTuple):
    name: str
    # A scalar's, an enum's, a message's or that of some parameters.
    kind: str


@cache
def fields_of(kind: str) -> dict[int, Field]:
    table = _MESSAGES[kind] if kind in _MESSAGES else PARAMETERS[kind][2]
    entries = (entry.split() for entry in table.split(",") if entry)
    return {int(number): Field(name, of) for number, name, of in entries}


@cache
def kinds_in(kind: str) -> dict[str, str]:
    return dict(fields_of(kind).values())


def parameters_of(type: str) -> tuple[str, ...]:
    """The kinds of parameters that a layer of this type reads."""
    return _PARAMETERS_OF.get(type) or _PARAMETERS_OF.get(type.lower(), ())


def member(enum: str, number: int) -> str:
    members = ENUMS[enum]
    return members[number] if 0 <= number < len(members) and members[number] != "-" else f"number {number}"


def every(message: Message, name: str, kind: Any) -> list[Any]:
    """A field's values, which the text form may have given any type."""
    values = message.get(name, [])
    if wrong := [value for value in values if not isinstance(value, kind)]:
        wanted = {dict: "a message in braces", str: "text", int: "a whole number"}.get(kind, "a number")
        raise Error(f"{name!r} must be {wanted}, not {wrong[0]!r:.80}")
    return values


def single(message: Message, name: str, default: Any) -> Any:
    """A field's one value, of the type of its `default`."""
    values = every(message, name, type(default))
    if any(value != values[0] for value in values[1:]):
        raise Error(f"{name!r} is given {len(values)} times, and takes one value")
    return values[0] if values else default
