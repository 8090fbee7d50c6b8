"""What an operator says about whether a network or a loss uses it, under the names that any framework gives it."""

from __future__ import annotations

import re
from enum import Enum
from functools import lru_cache

from frontends.common.nodes import SourceNode


class Use(Enum):
    """Each value is a list of patterns. An operator has the first use that matches."""

    CROSS_ENTROPY = r"\w*CrossEntropy\w* SoftmaxWithLoss NegativeLogLikelihoodLoss Logistic CTCLoss\w*"
    CRITERION = r"(?!L2Loss)\w*Loss SquaredError SquaredL2Distance L1Distance ClassificationError Accuracy InTopK(V2)?"
    DISTANCE = "SquaredDifference"
    DIFFERENCE = "Sub Minus"
    PENALTY = "Square Sqr Abs Pow L2Loss"
    LOGARITHM = "Log Log1p LogSoftmax Xlogy Xlog1py"
    SOFTMAX = "Softmax"
    SIGMOID = "(Stable)?Sigmoid"
    CLIP = "Maximum Minimum Clip(ByValue)?"
    REDUCTION = r"Sum Mean Max Min Prod SumAll SumElements SumSqrElements Reduce\w+"
    ADDITION = "Add(V2|N)? BiasAdd(V1)? Plus"
    CONCATENATION = "Concat(V2)? Splice"
    DIVISION = "(Real)?Div DivNoNan Reciprocal"
    PRODUCT = r"""
        (Batch|Sparse|SparseTensorDense)?MatMul(V\d)? Einsum Gemm (Transpose)?Times (Int8)?FC(Transposed)?
        (Int8|Depthwise)?Conv(\d[Dd](Native|BackpropInput(V2)?)?|Transpose|Relu|olution)? LC(\dD)?
        LSTM GRU RNN BlockLSTM(V2)? (LSTM|GRU)BlockCell CudnnRNN(V\d)? OptimizedRNNStack RecurrentNetwork"""
    LOOKUP = r"(Resource)?Gather(V2)? SparseLengths\w+ SparseSegment\w+"
    SCALING = "Mul ElementTimes"
    STOP_GRADIENT = "StopGradient"
    REARRANGEMENT = "Reshape Transpose(Axes)? Squeeze Unsqueeze ExpandDims Flatten Cast Identity Copy NoOp Pass"
    SHAPE = r"ShapeN? Size Rank (Zeros|Ones)Like ConstantFill ConstantOp TensorArraySizeV\d"
    RANDOM = r"Random\w+ TruncatedNormal Multinomial Bernoulli (Uniform|Gaussian)\w*Fill"
    PIPELINE = r"""
        IteratorGetNext(Sync)? QueueDequeue\w* ReadFile ReaderRead\w* TensorProtosDBInput (Image|Video)Input
        DequeueBlobs"""
    OTHER = r"[\s\S]*"


LOSSES = (Use.CROSS_ENTROPY, Use.CRITERION)
PROBABILITIES = (Use.SOFTMAX, Use.SIGMOID)
# The operators that apply weights, from the most telling to the least.
LAYERS = (Use.PRODUCT, Use.LOOKUP, Use.SCALING, Use.ADDITION)


def use_of(node: SourceNode) -> Use:
    return use_by_name(node.op)


@lru_cache(maxsize=1024)
def use_by_name(op: str) -> Use:
    return next(use for use in Use if _fits(op, use))


def is_loss(op: str) -> bool:
    """Every model that is opened is asked, and most need no other pattern compiled."""
    return any(_fits(op, use) for use in LOSSES) and use_by_name(op) in LOSSES


def _fits(op: str, use: Use) -> bool:
    return bool(re.fullmatch("|".join(use.value.split()), op))


def reads_values(node: SourceNode) -> bool:
    return use_of(node) is not Use.SHAPE
