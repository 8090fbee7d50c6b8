"""The node types of a version 1 file: what each stores, and which primitive of version 2 it is.

A node's fields follow its name with nothing to say how long they are, and later versions add to them.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from frontends.cntk.dictionary import (
    ALL_AXES,
    ALL_STATIC_AXES,
    BATCH_AXIS,
    DOUBLE,
    INFERRED,
    StoredArray,
    StoredAxis,
    sequence_axis,
)
from frontends.cntk.version1.stream import Stream
from ngcore.support.dtypes import Ints
from ngcore.support.errors import Error, Unsupported


@dataclass
class Node:
    type: str
    name: str
    data_type: int
    # The version of the file's layout.
    version: int
    inputs: list[str] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)
    # Of an input, a delay or a convolution's kernel.
    shape: Ints = ()
    # A parameter's values, or a delay's initial one.
    value: StoredArray | None = None


_SAME_NAMES = (
    *("Abs", "Acos", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Exp", "Floor", "Log", "Negate", "Reciprocal"),
    *("Sigmoid", "Sin", "Sinh", "Sqrt", "StableSigmoid", "StraightThrough", "Tan", "Tanh", "Pass", "StopGradient"),
    *("Plus", "Minus", "ElementTimes", "LogPlus", "Pow", "Clip", "Softmax", "LogSoftmax", "Hardmax", "CosDistance"),
    *("Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual"),
    *("CrossEntropyWithSoftmax", "ClassificationError", "Logistic"),
    *("PackedIndex", "GatherPacked", "ScatterPacked", "ReconcileDynamicAxis", "Where", "PastValue", "FutureValue"),
    *("Times", "TransposeTimes", "Convolution", "Pooling", "ROIPooling", "BatchNormalization", "OptimizedRNNStack"),
    *("Reshape", "Slice", "Crop", "ReduceElements", "Dropout"),
)
PRIMITIVES = {name: name for name in _SAME_NAMES} | {
    "AveragePooling": "Pooling",
    "ColumnElementTimes": "ElementTimes",
    "Cosine": "Cos",
    "ErrorPrediction": "ClassificationError",
    "ExponentialLinearUnit": "ELU",
    "If": "Select",
    "MaxPooling": "Pooling",
    "MaxUnpooling": "Unpooling",
    "ReconcileMBLayout": "ReconcileDynamicAxis",
    "RectifiedLinear": "ReLU",
    "RowElementTimes": "ElementTimes",
    "RowSlice": "Slice",
    "RowStack": "Splice",
    "Scale": "ElementTimes",
    "SquareError": "SquaredError",
    "SumElements": "SumAll",
    "TransposeDimensions": "TransposeAxes",
}

_Reader = Callable[[Stream, Node], None]
FIELD_READERS: dict[str, _Reader] = {}

_CHANNELS_FIRST = 1
_SPECIAL_AXES = {0: ALL_STATIC_AXES, -1: ALL_AXES, -2: sequence_axis("the sequence axis"), -3: BATCH_AXIS}


def _reads(*types: str) -> Callable[[_Reader], _Reader]:
    def register(reader: _Reader) -> _Reader:
        FIELD_READERS.update(dict.fromkeys(types, reader))
        return reader

    return register


def is_between_nodes(stream: Stream) -> bool:
    return stream.is_at("float", "double", "ENodeList")


def _axis(number: int) -> StoredAxis:
    """Static axes count from 1."""
    if number < min(_SPECIAL_AXES):
        raise Error(f"it is damaged: there is no axis {number}")
    return _SPECIAL_AXES.get(number) or StoredAxis(number - 1, ordered=True)


def _dynamic_axes(name: str) -> list[StoredAxis]:
    if name.startswith("__noSequenceAxis"):
        return [BATCH_AXIS]
    return [sequence_axis("defaultDynamicAxis" if name in ("", "*") else name), BATCH_AXIS]


def _require_channels_first(layout: int) -> None:
    if layout != _CHANNELS_FIRST:
        raise Unsupported("its images have the legacy layout (HWC), which CNTK 2 does not load either")


@_reads("InputValue", "SparseInputValue")
def _input(stream: Stream, node: Node) -> None:
    rows, _ = stream.numbers("QQ")
    node.shape = stream.shape()
    if rows and rows != math.prod(node.shape):
        node.shape = (rows,)
    node.attributes["dynamic_axis"] = _dynamic_axes(stream.text() if stream.number("I") else "")
    if node.version >= 10:
        stream.number("f")  # a learning rate


@_reads("LearnableParameter")
def _parameter(stream: Stream, node: Node) -> None:
    stream.number("f")  # a learning rate
    shape = stream.shape()
    node.value = replace(stream.matrix(), shape=shape)


@_reads("Mean", "InvStdDev")
def _statistic(stream: Stream, node: Node) -> None:
    """Worked out over the training data before training, and a constant from then on."""
    computed, matrix = stream.number("?"), stream.matrix()
    if not computed:
        raise Error("the model was saved before this statistic was computed")
    node.value = replace(matrix, shape=(math.prod(matrix.shape),))


@_reads("Times", "TransposeTimes")
def _times(stream: Stream, node: Node) -> None:
    node.attributes["outputRank"] = stream.number("Q")
    rank_to_map = stream.number("i") if node.version >= 12 else -1
    if node.type == "Times":
        node.attributes["inferInputRankToMap"] = rank_to_map


def _window(stream: Stream, node: Node) -> dict[str, Any]:
    """The fields that convolution and pooling share, under the names of version 2's attributes."""
    fields: dict[str, Any] = {key: stream.shape() for key in ("kernel", "maps", "strides")}
    fields |= {key: stream.flags() for key in ("sharing", "autoPadding")}
    fields |= {key: stream.shape() for key in ("lowerPad", "upperPad")}
    kind, layout, _ = stream.numbers("iiQ")
    _require_channels_first(layout)
    node.attributes |= {key: fields[key] for key in ("strides", "autoPadding", "lowerPad", "upperPad")}
    return fields | {
        "poolingType": kind - 1,
        "transpose": node.version >= 9 and stream.number("?"),
        "outputShape": stream.shape() if node.version >= 20 else (0,),
        "ceilOutDim": node.version >= 21 and stream.number("?"),
        "includePad": node.version >= 23 and stream.number("?"),
    }


@_reads("Convolution")
def _convolution(stream: Stream, node: Node) -> None:
    fields = _window(stream, node)
    if sum(count != 1 for count in fields["maps"]) > 1:
        raise Unsupported("its filter has more than one axis of output channels")
    stream.number("?")  # whether it was written in the notation for two dimensions
    node.shape = fields["kernel"]
    node.attributes |= {key: fields[key] for key in ("sharing", "transpose", "outputShape")}
    if node.version >= 18:
        node.attributes["dilation"] = stream.shape()


@_reads("Pooling")
def _pooling(stream: Stream, node: Node) -> None:
    fields = _window(stream, node)
    node.attributes |= {key: fields[key] for key in ("poolingType", "ceilOutDim", "includePad")}
    node.attributes["poolingWindowShape"] = fields["kernel"]


@_reads("MaxUnpooling")
def _unpooling(stream: Stream, node: Node) -> None:
    fields = _window(stream, node)
    node.attributes |= {"poolingType": 0, "unpoolingWindowShape": fields["kernel"]}


@_reads("MaxPooling", "AveragePooling")
def _pooling_in_two_dimensions(stream: Stream, node: Node) -> None:
    width, layout, height, across, down = stream.numbers("IIQQQ")
    _require_channels_first(layout)
    node.attributes = {
        "poolingType": int(node.type == "AveragePooling"),
        "poolingWindowShape": (height, width),
        "strides": (down, across),
        "autoPadding": [False],
    }


@_reads("ROIPooling")
def _roi_pooling(stream: Stream, node: Node) -> None:
    if node.version < 26:
        raise Unsupported("it takes boxes relative to the image, as CNTK did before revision 26 of this format")
    shape, (kind, scale) = stream.shape(), stream.numbers("id")
    node.attributes = {"roiOutputShape": shape, "poolingType": kind - 1, "spatialScale": scale}


@_reads("BatchNormalization")
def _batch_normalization(stream: Stream, node: Node) -> None:
    # Between these lie two time constants and a count of samples, all for training.
    spatial, _, _, layout, _, epsilon, _ = stream.numbers("?ddi?d?" if node.version == 19 else "?ddiQd?")
    if spatial:
        _require_channels_first(layout)
    node.attributes = {"spatial": spatial, "epsilon": epsilon}


@_reads("PastValue", "FutureValue")
def _delay(stream: Stream, node: Node) -> None:
    node.attributes["offset"], node.shape = stream.number("i"), stream.shape()
    node.value = StoredArray((), node.data_type, stream.take(8 if node.data_type == DOUBLE else 4).toreadonly)


@_reads("Where")
def _where(stream: Stream, node: Node) -> None:
    node.attributes["newDynamicAxes"] = _dynamic_axes(stream.text() if node.version >= 11 else "WhereNodeAxis")


@_reads("OptimizedRNNStack")
def _recurrent_stack(stream: Stream, node: Node) -> None:
    if node.version < 14:
        raise Unsupported("it has the layout of the first versions that had this node")
    node.attributes = dict(zip(("bidirectional", "numLayers", "hiddenSize"), stream.numbers("QQQ"), strict=True))
    node.attributes["recurrentOp"] = stream.text()
    if stream.number("i") != -1:
        raise Unsupported("it steps along a static axis")


@_reads("Slice", "RowSlice")
def _slice(stream: Stream, node: Node) -> None:
    count = stream.number("i") if node.version >= 22 else 1
    records = [(*stream.numbers("qqi"), stream.number("i") if node.version >= 27 else 1) for _ in range(count)]
    node.attributes = {
        "beginIndexVec": [begin for begin, *_ in records],
        "endIndexVec": [begin + length for begin, length, *_ in records],
        "axisVec": [_axis(axis) for *_, axis, _ in records],
        "sliceStridesVec": [stride for *_, stride in records],
    }


@_reads("Crop")
def _crop(stream: Stream, node: Node) -> None:
    offset = stream.numbers("dd")
    if not all(0 <= cells < 2**32 for cells in offset):
        raise Error(f"it is damaged: its offsets are {list(offset)}")
    node.attributes["offset"] = [int(cells) for cells in offset]


@_reads("RowStack")
def _splice(stream: Stream, node: Node) -> None:
    node.attributes["axis"] = _axis(stream.number("i"))


@_reads("TransposeDimensions")
def _transpose(stream: Stream, node: Node) -> None:
    first, second = stream.numbers("ii")
    if node.version >= 25 and first == second == 0:
        node.attributes["axisVec"] = [_axis(axis) for axis in stream.counted("Q", "Q")]
    else:
        node.attributes = {"axis1": _axis(first), "axis2": _axis(second)}


@_reads("Reshape")
def _reshape(stream: Stream, node: Node) -> None:
    """A 0 leaves an end of the range open, or a length to be inferred."""
    ends = zip(("beginAxis", "endAxis"), stream.numbers("ii"), strict=True)
    node.attributes = {key: _axis(axis) for key, axis in ends if axis}
    node.attributes["newShape"] = tuple(length or INFERRED for length in stream.shape())


@_reads("ReduceElements")
def _reduction(stream: Stream, node: Node) -> None:
    axes = stream.counted("i", "i") if node.version >= 27 else [stream.number("i")]
    node.attributes = {"axisVec": [_axis(axis) for axis in axes], "reductionOpName": stream.text()}
    keeps = stream.number("?") if node.version >= 24 else True
    # Whatever the file says, CNTK 2 leaves a 1 for each static axis when it reduces them all.
    node.attributes["reductionKeepDimensions"] = keeps or min(axes, default=0) in (0, -1)


@_reads("Dropout")
def _dropout(stream: Stream, node: Node) -> None:
    """It stores a seed and an offset. In version 16 the seed is a C `long`, whose size depends on the writer."""
    if node.version >= 16:
        stream.take(12)
        if node.version > 16 or not is_between_nodes(stream):
            stream.take(4)
