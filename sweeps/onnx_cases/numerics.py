"""Element-wise functions, reductions, products and norms."""

import numpy as np
from drawing import require
from onnx import helper

EDGES = np.array([0.0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 1e-6, 20, -20, 80, -80])
UNARY = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor HardSwish IsNaN Log Mish Neg Reciprocal "
    "Relu Round Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh"
)
ACTIVATIONS = {
    "Celu": ["alpha"],
    "Elu": ["alpha"],
    "HardSigmoid": ["alpha", "beta"],
    "LeakyRelu": ["alpha"],
    "Selu": ["alpha", "gamma"],
    "Shrink": ["bias", "lambd"],
    "ThresholdedRelu": ["alpha"],
}
BINARY = "Add Sub Mul Div Max Min Sum Mean Equal Less Greater LessOrEqual GreaterOrEqual Mod PRelu And Or Xor"
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
DTYPES = ("float32", "float32", "float64", "int32", "int64")


def _edge_values(case):
    return case.feed(np.concatenate([EDGES, case.values([10])]).astype(case.pick("float32", "float32", "float64")))


def unary(case):
    case.node(case.pick(*UNARY.split()), _edge_values(case))


def activation(case):
    op = case.pick(*ACTIVATIONS, "Gelu")
    attributes = {name: case.maybe(case.pick(0.1, 0.5, 2.0)) for name in ACTIVATIONS.get(op, [])}
    case.node(op, _edge_values(case), **attributes, approximate=case.maybe("tanh") if op == "Gelu" else None)


def clip(case):
    x = case.feed(np.array([*EDGES, np.inf, -np.inf], "float32"))
    low, high = (case.maybe(case.rng.uniform(-2, 2)) for _ in range(2))
    if case.opset < 11:
        case.node("Clip", x, min=low, max=high)
    else:
        case.node("Clip", x, case.setting(low, "float32"), case.setting(high, "float32"))


def binary(case):
    op, shape, dtype = case.pick(*BINARY.split()), case.shape(0), case.pick(*DTYPES, "uint8", "bool")
    a = case.values(shape if op == "PRelu" else case.narrowed(shape), dtype)
    b = case.values(case.narrowed(shape), dtype)
    if op in ("Div", "Mod"):
        b = np.where(b == 0, 3, b).astype(dtype)
    case.node(op, case.feed(a), case.setting(b, dtype), fmod=case.flag() if op == "Mod" else None)


def power(case):
    shape = case.shape()
    exponent = case.setting(abs(case.values(case.narrowed(shape))) * 2, case.pick(*DTYPES))
    case.node("Pow", case.feed(abs(case.values(shape, case.pick(*DTYPES)))), exponent)


def cast(case):
    source, target = (case.pick(*DTYPES, "float16", "int8", "int16", "bool") for _ in range(2))
    x = case.feed((case.values([12]) * 20).astype(source))
    case.node("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(target)))


def ranges(case):
    """Decimal bounds, where the last step falls on the limit but for rounding."""
    dtype, step, start = case.pick(*DTYPES), case.pick(1, 7, 11, -30), case.between(-300, 300)
    unit = 0.01 if "float" in dtype else 1
    bounds = (start, start + step * case.pick(-2, 0, 3, 10, 100, 5000), step)
    case.node("Range", *(case.setting(bound * unit, dtype) for bound in bounds))


def half_precision_chain(case):
    """Its squares pass float16's largest number."""
    require(case.opset >= 11)
    x = case.feed((case.values([3, 8]) * 400).astype("float16"))
    move = case.pick("Identity(s)", "Flatten(s)", "Concat<axis = 1>(s, s)", "Relu(s)", "Cast<to = 10>(s)")
    ones = case.setting(np.ones([16 if "Concat" in move else 8, 1]), "float16")
    case.program(f"s = Mul({x}, {x}) t = {move} w = MatMul(t, {ones}) r = Sqrt(w) y = Div({x}, r)")


def reduction(case):
    op, shape = "Reduce" + case.pick(*REDUCTIONS.split()), case.shape()
    axes, keepdims = case.maybe(case.axes(len(shape), case.between(0, len(shape)))), case.maybe(case.flag())
    x = case.values(shape, "float32" if "Log" in op else case.pick(*DTYPES))
    if op in ("ReduceMax", "ReduceMin"):
        case.hardship.avoid("nan")  # onnxruntime sees a NaN only in the first place.
    elif x.dtype.kind == "i":
        case.hardship.avoid("overflow")  # It adds integers up in float64.
    # A long product of integers overflows, and what it then gives is open.
    x = case.feed(abs(x) if op == "ReduceLogSum" else x.clip(-1, 1) if op == "ReduceProd" else x)
    if case.opset < (13 if op == "ReduceSum" else 18):
        case.node(op, x, axes=axes, keepdims=keepdims)
    else:
        case.node(op, x, case.setting(axes), keepdims=keepdims, noop_with_empty_axes=case.maybe(1))


def ordering(case):
    shape, op = case.shape(), case.pick("ArgMax", "ArgMin", "TopK", "CumSum")
    x, axis = case.feed(case.values(shape).round()), case.axis(len(shape))
    k = case.between(1, shape[axis])
    if op == "CumSum":
        case.node(op, x, case.setting(axis), exclusive=case.maybe(1), reverse=case.maybe(1))
    elif op != "TopK":
        case.node(op, x, axis=case.maybe(axis), keepdims=case.maybe(0), select_last_index=case.maybe(1, 12))
    elif case.opset < 10:
        case.node(op, x, outputs=2, k=k, axis=axis)
    else:
        case.node(op, x, case.setting([k]), outputs=2, axis=axis, largest=case.maybe(0, 11))


def softmax(case):
    shape = case.shape(2)
    x = case.feed(case.values(shape) * case.pick(1, 100))
    op = case.pick("Softmax", "LogSoftmax", "Hardmax")
    if op == "Hardmax":
        case.hardship.avoid("nan")  # Which elements a NaN hides from onnxruntime depends on its place in a vector.
    case.node(op, x, axis=case.maybe(case.axis(len(shape))))


def gemm(case):
    (rows, inner, columns), flip_a, flip_b = case.integers(3, 1, 20), case.flag(), case.flag()
    a = case.data([inner, rows] if flip_a else [rows, inner])
    b = case.weight([columns, inner] if flip_b else [inner, columns])
    c = case.optional_weight(case.narrowed([rows, columns]))
    case.node(
        "Gemm", a, b, c, transA=flip_a, transB=flip_b, alpha=case.maybe(0.5), beta=case.maybe(case.pick(0.0, 2.0))
    )


def matmul(case):
    stack, (rows, inner, columns) = case.shape(0, 2), case.integers(3, 1, 9)
    a = [*case.narrowed(stack), rows, inner] if case.between(0, 3) else [inner]
    b = [*case.narrowed(stack), inner, columns] if case.between(0, 3) else [inner]
    case.node("MatMul", case.data(a), case.weight(b))


def einsum(case):
    sizes = dict(zip("abcD", case.integers(4, 1, 4)))
    terms = ["".join(case.rng.choices("abcD", k=case.between(1, 3))) for _ in range(case.between(1, 3))]
    used = sorted(set("".join(terms)))
    result = case.maybe("->" + "".join(case.rng.sample(used, case.between(0, len(used))))) or ""
    operands = (case.data([sizes[letter] for letter in term]) for term in terms)
    case.node("Einsum", *operands, equation=",".join(terms) + result)


def batch_normalization(case):
    shape, spatial = case.shape(2, 5), case.maybe(0) if case.opset < 9 else None
    each, training = shape[1:] if spatial == 0 else shape[1:2], case.maybe(1, 14)
    operands = case.data(shape), *(case.weight(each) for _ in range(3))
    variance = case.setting(abs(case.values(each)), "float32")
    attributes = {"spatial": spatial, "training_mode": training, "momentum": case.maybe(0.7)}
    case.node("BatchNormalization", *operands, variance, outputs=3 if training else 1, epsilon=0.01, **attributes)


def normalization(case):
    shape, kind = case.shape(3), case.pick("Instance", "Group", "Layer", "RMS", "Lp", "MeanVariance")
    axis, groups, op = case.axis(len(shape)), case.between(1, 3), f"{kind}Normalization"
    shape[1] *= groups
    case.hardship.empty_only_first_axes()
    if kind in ("Group", "Lp"):
        case.hardship.avoid("overflow")  # onnxruntime lets the squares overflow, where the reference does not.
    if kind in ("Layer", "RMS") and axis % len(shape) == 0:
        case.hardship.avoid("empty")
    x = case.data(shape)
    if kind == "Instance":
        case.node(op, x, case.weight(shape[1:2]), case.weight(shape[1:2]), epsilon=0.01)
    elif kind == "Group":
        each = [groups] if case.opset < 21 else shape[1:2]
        case.node(op, x, case.weight(each), case.weight(each), num_groups=groups, epsilon=0.01)
    elif kind == "Layer":
        require(case.opset >= 17)
        case.node(
            op, x, case.weight(shape[axis:]), case.optional_weight(shape[axis:]), outputs=3, axis=axis, epsilon=0.01
        )
    elif kind == "RMS":
        case.node(op, x, case.weight(shape[axis:]), axis=axis, epsilon=case.maybe(0.01))
    elif kind == "Lp":
        case.node(op, x, axis=case.maybe(axis), p=case.maybe(1))
    else:
        # onnxruntime takes the variance as E[x²] - E[x]², which is imprecise for a handful of cells.
        case.node(op, case.data([4, 3, 5, 4]), axes=case.maybe([0, 1, 2, 3]))


def local_response(case):
    case.hardship.avoid("nan", "infinity", "overflow")  # onnxruntime's running sum spreads these beyond their windows.
    attributes = {"alpha": case.maybe(0.3), "beta": case.maybe(0.6), "bias": case.maybe(2.0)}
    case.node("LRN", case.data([2, case.between(1, 9), 3, 2]), size=case.between(1, 7), **attributes)


def loss(case):
    shape = case.shape(2)
    case.hardship.avoid("empty")  # onnxruntime cannot reshape an empty batch.
    labels = case.feed(case.numbers.integers(0, shape[1], [shape[0], *shape[2:]]))
    op, weights = case.pick("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"), abs(case.values(shape[1:2]))
    attributes = {"reduction": case.pick(None, "sum", "none"), "ignore_index": case.maybe(1)}
    case.node(op, case.data(shape), labels, case.setting(case.maybe(weights), "float32"), **attributes)


def dropout(case):
    case.node("Dropout", case.data(case.shape()), outputs=case.between(1, 2))


def attention(case):
    (batch, heads, per_head), queries, keys = case.integers(3, 1, 2), case.between(1, 4), case.between(4, 6)
    q = case.data([batch, heads * per_head, queries, 4])
    k, v = case.data([batch, heads, keys, 4]), case.data([batch, heads, keys, 3])
    attributes = {"is_causal": case.maybe(1), "scale": case.maybe(0.3), "softcap": case.maybe(2.0)}
    case.node("Attention", q, k, v, case.optional_weight([queries, keys]), **attributes)


FAMILIES = [
    *[unary, binary, reduction, normalization] * 2,
    activation,
    clip,
    power,
    cast,
    ranges,
    half_precision_chain,
    ordering,
    softmax,
    gemm,
    matmul,
    einsum,
    batch_normalization,
    local_response,
    loss,
    dropout,
    attention,
]
