"""Element-wise operators, broadcasting, reductions and losses."""

import numpy as np

UNARY = (
    "Abs Acos Asin Atan Cbrt Ceil Cos Cosh Cube Elu Erf Exp Floor Gelu HardSigmoid IsNaN LeakyRelu Log Log1p Logit "
    "Mish Negative Reciprocal Relu ReluN Rsqrt Scale Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqr Sqrt Swish Tan "
    "Tanh ThresholdedRelu Clip ReplaceNaN Copy StopGradient FloatToHalf"
)
EDGE_VALUES = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, 6.0, 1e-8, -1e-8, 1e-3]
DATA_TYPES = {"float": 1, "int32": 2, "bool": 5, "uint8": 6, "int8": 7, "int16": 9, "int64": 10, "double": 13}


def unary(case):
    x = case.input(np.float32([*EDGE_VALUES, *3 * case.normal([12])]))
    for _ in range(6):
        settings = case.some(alpha=0.7, beta=0.3, scale=1.2, n=2.0, eps=0.01, fast_gelu=1, value=4.0)
        bounds = case.some(min=case.choice(-0.5, 1.0), max=0.8)
        case.result(case.choice(*UNARY.split()), [x], **settings, **bounds)


def numbers(case, shape, dtype):
    """Small, never zero, and often equal to each other."""
    values = case.random.choice([-7, -2, -1, 1, 2, 3, 9], shape)
    return np.asarray(values > 0 if dtype == "bool" else values, dtype)


def binary_operator(case):
    return case.choice(
        (case.choice("Add", "Sub", "Mul", "Div"), case.choice("float32", "float32", "int32", "int64")),
        (case.choice("EQ", "NE", "LT", "LE", "GT", "GE"), case.choice("float32", "int32")),
        (case.choice("And", "Or", "Xor"), "bool"),
        (case.choice("BitwiseAnd", "BitwiseOr", "BitwiseXor"), "int32"),
        ("Pow", "float32"),
    )


def legacy_broadcasting(case):
    (kind, dtype), shape = binary_operator(case), case.shape()
    start = case.integer(0, len(shape) - 1)
    part = [case.choice(size, size, size, 1) for size in shape[start : case.integer(start, len(shape))]]
    part += [1] * case.choice(0, 0, 1, 2)
    placement = case.choice({}, {"axis": start}, {"axis": start}, {"axis_str": "NHWC"[start], "order": "NHWC"})
    operands = [case.input(numbers(case, shape, dtype)), case.operand(numbers(case, part, dtype))]
    case.result(kind, operands, broadcast=1, **placement)


def numpy_broadcasting(case):
    (kind, dtype), shape = binary_operator(case), case.shape(0)
    a, b = ([case.choice(size, size, 1) for size in shape[case.integer(0, len(shape)) :]] for _ in range(2))
    case.result(kind, [case.input(numbers(case, a, dtype)), case.operand(numbers(case, b, dtype))])


def combinations(case):
    case.hardship.avoid("nan")  # Max and Min see one only in their first input.
    case.hardship.avoid("infinity")  # The distance is x² + y² - 2xy.
    case.hardship.empty_only_first_axes()
    shape = case.shape()
    xs = [case.data(shape) for _ in range(case.integer(2, 4))]
    case.result(case.choice("Sum", "SumRelu", "Mean", "Max", "Min"), xs[case.integer(0, 1) :])
    case.result("WeightedSum", [name for x in xs for name in (x, case.weight([1]))])
    case.result(case.choice("DotProduct", "SquaredL2Distance", "L1Distance", "CosineSimilarity"), xs[:2])
    case.result("RowMul", [xs[0], case.weight(shape[:1])])
    case.result("Pow", xs[:1], exponent=case.choice(0.0, 0.5, 2.0, -1.0, 3.0, 1.7))
    rows = case.operand(numbers(case, shape[:1], "bool"))
    case.result(case.choice("Where", "Conditional"), [rows, *xs[:2]], broadcast_on_rows=1)
    case.result("Glu", [case.data([2, 4, 6])], **case.some(dim=case.integer(0, 2)))


def conversions(case):
    case.hardship.avoid("nan")  # FloatToHalf clips one to either end, by its place in a vector.
    name = case.choice(*DATA_TYPES)
    case.result("Cast", [case.input(9 * case.positive([7]))], to=case.choice(name, name.upper(), DATA_TYPES[name]))
    integers = case.input(numbers(case, [7], case.choice("int32", "int64")))
    case.result("Cast", [integers], to=DATA_TYPES[name])
    case.result("Mod", [integers], divisor=case.choice(-3, 2, 5), **case.some(sign_follow_divisor=1))
    case.result("HalfToFloat", case.step("FloatToHalf", [case.input(1e5 * case.normal([7]))], **case.some(clip=1)))


def reductions(case):
    case.hardship.avoid("nan", "infinity", "overflow")  # As for the pools' maxima and the norms' variances.
    shape = case.shape()
    rank, x = len(shape), case.data(shape)
    axes = [axis - case.choice(0, rank) for axis in case.random.permutation(rank)[: case.integer(1, rank)].tolist()]
    kind = case.choice("Sum", "Mean", "Max", "Min", "L1", "L2")
    case.result("Reduce" + kind, [x], **case.some(axes=case.choice(axes, axes, axes[0]), keepdims=0))
    case.result("Moments", [x], 2, **case.some(axes=[axis % rank for axis in axes], keepdims=0))
    kind = case.choice("Front", "Back") + case.choice("Sum", "Mean", "Max")
    case.result("Reduce" + kind, [x], **case.some(num_reduce_dim=case.integer(0, rank)))
    kind = case.choice("SumElements", "SumSqrElements", "LpNorm", "ReduceTailSum", "RowwiseMax", "ColwiseMax")
    case.result(kind, [x], **case.some(average=1, p=1))


def extremes(case):
    shape = case.shape()
    axis = case.integer(0, len(shape) - 1)
    x, k = case.input(numbers(case, shape, "float32")), case.integer(1, shape[axis] + 1)
    case.hardship.avoid("empty")  # Caffe2 finds the extreme of nothing at index 0.
    case.result(case.choice("ArgMax", "ArgMin"), [x], **case.some(axis=axis, keepdims=0))
    if case.hardship.kind == "nan":
        return  # Where the sort leaves one depends on the order of its comparisons.
    case.result("TopK", [x], case.integer(2, 3), k=k, axis=axis)
    case.result("TopK", [x, case.operand(np.int64([k]))], 2, axis=axis)


def losses(case):
    case.hardship.avoid("infinity")  # Caffe2 multiplies it by a mask.
    count, classes = case.integer(1, 5), case.integer(2, 4)
    logits, labels = case.data([count, classes]), case.input(np.int32(case.integers(0, classes - 1, count)))
    targets = case.input(np.float32(case.random.dirichlet([1] * classes, count)))
    weights = [case.input(case.positive([count]))][: case.integer(0, 1)]
    settings = case.some(scale=0.5, average_by_batch_size=1)
    probabilities = case.step("Softmax", [logits])[0]
    case.result("SoftmaxWithLoss", [logits, labels, *weights], 2, **settings)
    case.result("SoftmaxWithLoss", [logits, targets, *weights], 2, label_prob=1, **settings)
    case.result("AveragedLoss", case.result("LabelCrossEntropy", [probabilities, labels]))
    case.result("CrossEntropy", [probabilities, targets])
    case.result("SigmoidCrossEntropyWithLogits", [logits, targets])
    case.result("WeightedSigmoidCrossEntropyWithLogits", [logits, targets, probabilities])
    case.result("MakeTwoClass", [probabilities])
    case.result("Accuracy", [*case.step("Ceil", [logits]), labels], **case.some(top_k=2))


FAMILIES = [
    *[unary, legacy_broadcasting] * 2,
    numpy_broadcasting,
    combinations,
    conversions,
    reductions,
    extremes,
    losses,
]
