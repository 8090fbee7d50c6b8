"""The dtypes in which an operator can run: those that ONNX allows and onnxruntime's CPU provider has a kernel for."""

from __future__ import annotations

from ngcore.support.dtypes import DType, as_dtype, is_float
from ngcore.support.errors import Unsupported

# onnxruntime runs float16 through its float32 kernels.
_SINGLE = "float16 float32"
_FLOATS = f"{_SINGLE} float64"
_COMMON = f"{_FLOATS} int32 int64"

_ROWS = {
    "Acos Acosh Asin Asinh Atan Atanh Cosh Erf Sinh Tan": _SINGLE,
    "Elu Gelu HardSigmoid LeakyRelu PRelu Selu Softplus Softsign ThresholdedRelu": _SINGLE,
    "AveragePool Conv ConvTranspose Det GlobalAveragePool GlobalMaxPool InstanceNormalization LRN Resize": _SINGLE,
    "GRU LSTM MaxRoiPool RNN": _SINGLE,
    "Ceil Cos Exp Floor IsNaN Log Pow Relu Round Sigmoid Sin Sqrt Tanh": _FLOATS,
    "BatchNormalization Gemm LayerNormalization LogSoftmax ReduceL1 ReduceMean Softmax": _FLOATS,
    "Abs MatMul Neg ReduceProd ReduceSum Sign TopK": _COMMON,
    "Add Div Mul Sub Clip Max Min": f"{_COMMON} uint32 uint64",
    "Greater GreaterOrEqual Less LessOrEqual": f"{_COMMON} uint32 uint64",
    "Equal": f"{_COMMON} bool uint32 uint64 object",
    "Mod": f"{_COMMON} int8 int16 uint8 uint16 uint32 uint64",
    "ArgMax ArgMin ReduceMax ReduceMin": f"{_COMMON} int8 uint8",
    "MaxPool": f"{_FLOATS} int8 uint8",
    "Pad": f"{_COMMON} bool int8 uint8 uint32 uint64",
    "Where": f"{_COMMON} uint8 object",
    "CumSum Range ScatterElements": "float32 float64 int32 int64",
    "DFT IsInf RandomNormalLike RandomUniformLike RoiAlign": "float32 float64",
    "BitShift": "uint8 uint32 uint64",
    "Unique": "float32 float64 int64 object",
}
_KERNELS = {name: dtypes.split() for names, dtypes in _ROWS.items() for name in names.split()}

# These give the same bits whether they take 64-bit integers as signed or not.
_SIGN_BLIND = ("CumSum", "MatMul", "Neg", "ReduceProd", "ReduceSum", "Where")


def runs_in(operator: str, dtype: DType) -> DType | None:
    """`dtype`, or the narrowest that holds all its values and that the operator has a kernel for."""
    kernels = _KERNELS.get(operator)
    if kernels is None or dtype.name in kernels:
        return dtype
    if is_float(dtype):
        wider = ["float32"] if dtype.itemsize < 4 else []
    elif dtype.name == "uint64":
        wider = ["int64"] if operator in _SIGN_BLIND else []
    elif dtype.kind in "cO":
        wider = []
    else:
        wider = ["int64"] if dtype.itemsize >= 4 else ["int32", "int64"]
    return next((as_dtype(name) for name in wider if name in kernels), None)


def working(operator: str, dtype: DType) -> DType:
    if (found := runs_in(operator, dtype)) is None:
        raise Unsupported(f"it needs {operator} on {'strings' if dtype.hasobject else dtype}, which onnxruntime lacks")
    return found
