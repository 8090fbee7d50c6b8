"""The names of CNTK's primitive operators. Files hold only their numbers."""

# fmt: off
_NAMES = (
    "Negate", "Sigmoid", "Tanh", "ReLU", "Exp",  # 0
    "Log", "Sqrt", "Floor", "Abs", "Reciprocal",  # 5
    "Softmax", "Hardmax", "TransposeAxes", "Where", "Slice",  # 10
    "Dropout", "Reshape", "Pooling", "SumAll", "Plus",  # 15
    "Minus", "ElementTimes", "Equal", "NotEqual", "Less",  # 20
    "LessEqual", "Greater", "GreaterEqual", "PackedIndex", "GatherPacked",  # 25
    "ScatterPacked", "Times", "TransposeTimes", "Convolution", "SquaredError",  # 30
    "CrossEntropyWithSoftmax", "ClassificationError", "PastValue", "FutureValue", "ReduceElements",  # 35
    "BatchNormalization", "Clip", "Select", "Splice", "Combine",  # 40
    "RandomSample", "RandomSampleInclusionFrequency", "ROIPooling", "Logistic", "OptimizedRNNStack",  # 45
    "ReconcileDynamicAxis", "LogSoftmax", "LogPlus", "CosDistance", "Sin",  # 50
    "Cos", "Pass", "Block", "Unpooling", "LambdaRank",  # 55
    "NDCG", "EditDistanceError", "NoOp", "LabelsToGraph", "StopGradient",  # 60
    "ELU", "ForwardBackward", "CosDistanceWithNegativeSamples", "OneHot", "Pow",  # 65
    "ToSequence", "ToSequenceLike", "UnpackSequence", "Assign", "Gather",  # 70
    "StableSigmoid", "RandomDistribution", "Sinh", "Cosh", "UnpackBatch",  # 75
    "ToBatch", "Asin", "Acos", "Pad", "Crop",  # 80
    "Atanh", "Asinh", "TopK", "Squeeze", "ConstantOp",  # 85
    "LatticeSequenceWithSoftmax", "Cast", "EyeLikeOp", "CustomProxyOp", "StraightThrough",  # 90
    "Tan", "Atan", "ConvolutionSequenceShape",  # 95
)
# fmt: on

OP_NAMES = dict(enumerate(_NAMES))
