"""Element-wise operators and reductions, on floats and on codes."""

import numpy as np
from drawing import CODES

# The encodings that the kernels insist on, by the kind of codes.
PROBABILITIES = {"int8": ([1 / 256], [-128]), "uint8": ([1 / 256], [0]), "int16": ([1 / 32768], [0])}
SIGNED_UNIT = {"int8": ([1 / 128], [0]), "uint8": ([1 / 128], [128]), "int16": ([1 / 32768], [0])}
LOGARITHMS = {"int8": ([1 / 16], [127]), "uint8": ([1 / 16], [255])}
FIXED = {"LOGISTIC": PROBABILITIES, "TANH": SIGNED_UNIT, "LOG_SOFTMAX": LOGARITHMS, "L2_NORMALIZATION": SIGNED_UNIT}


def pair(draw, kind):
    shape = draw.shape(longest=9)
    other = [draw.pick(1, n, n) for n in shape[draw.pick(0, 0, 1) :]]
    return [draw.input(each, kind) for each in (shape, other)][:: draw.pick(1, -1)]


def binary(draw):
    op, kind = draw.pick("ADD", "SUB", "MUL", "DIV"), draw.kind(*CODES, "int8", "int32")
    operands, options = pair(draw, kind), {"fusedActivationFunction": draw.activation()}
    y = draw.result(kind)
    if kind == "int16" and op in ("ADD", "SUB"):
        options["potScaleInt16"] = draw.chance()
        for tensor, power in zip([*operands, y], (-12, draw.integer(-15, -12), -12)) if draw.chance() else ():
            tensor.table.quantization.scale = [2.0**power]
    if op == "DIV" and kind != "float32":
        draw.hardship.avoid("stray", "overflow")
    return draw.operator(op, operands, y, op.title(), **options)


def other_binary(draw):
    op, kind = draw.pick("SQUARED_DIFFERENCE", "PRELU", "MAXIMUM", "MINIMUM"), draw.kind()
    x, y = pair(draw, kind)
    if op[0] == "M":
        y.table.quantization = x.table.quantization
    return draw.operator(op, [x, y], draw.like(x) if op[0] == "M" else draw.result(kind, 10))


def comparison(draw):
    op = draw.pick("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
    return draw.operator(op, pair(draw, draw.kind("int8", "uint8", "int32")), draw.result("bool"))


def function(draw):
    op = draw.pick(
        "ABS", "ELU", "EXP", "HARD_SWISH", "LOGISTIC", "TANH", "RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"
    )
    kind = draw.kind()
    x = draw.input([draw.integer(1, 3), 300], kind, draw.pick(1, 4, 12))
    return draw.operator(op, [x], draw.tensor(kind, (), FIXED.get(op, {}).get(kind) or draw.encoding(kind)))


def function_with_options(draw):
    kind = draw.kind()
    x, y = draw.input([draw.integer(1, 3), 300], kind), draw.result(kind)
    if draw.chance():
        return draw.operator("GELU", [x], y, "Gelu", approximate=draw.chance())
    return draw.operator("LEAKY_RELU", [x], y, "LeakyRelu", alpha=draw.random.uniform(-0.2, 1.2))


def positive_function(draw):
    op, kind = draw.pick("LOG", "SQRT", "RSQRT", "RSQRT"), draw.kind("int8", "int16")
    values, encoding = draw.values([200], kind), draw.encoding(kind)
    x = draw.feed(abs(values) if kind == "float32" else np.maximum(values, encoding[1][0]), encoding)
    return draw.operator(op, [x], draw.result(kind))


def rows(draw):
    op, kind = draw.pick("SOFTMAX", "SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION"), draw.kind()
    x = draw.input([*draw.shape(draw.integer(0, 2), 9), draw.integer(1, 40)], kind, draw.pick(1, 5, 30))
    y = draw.tensor(kind, (), FIXED.get(op, PROBABILITIES).get(kind))
    if op == "SOFTMAX":
        return draw.operator(op, [x], y, "Softmax", beta=draw.pick(1.0, 1.0, 0.3, 2.5))
    return draw.operator(op, [x], y, "L2Norm" if op[1] == "2" else None)


def conversion(draw):
    # What C makes of a float that no integer holds is undefined.
    draw.hardship.avoid("nan", "infinity", "overflow")
    first, second = draw.kind(), draw.kind()
    x, y = draw.input([3, 200], first), draw.result(second)
    if first == "float32" and second != first and draw.chance():
        draw.feeds[x.table.name] = (draw.random.randint(-200, 200, x.shape) / 2 * y.scale).astype(first)
    return draw.operator("DEQUANTIZE" if second == "float32" else "QUANTIZE", [x], y)


def cast(draw):
    draw.hardship.avoid("nan", "infinity", "overflow")
    first, second = (draw.kind("int32", "int64", "bool", "uint8") for _ in range(2))
    values = draw.values(draw.shape(), first, 5)
    return draw.operator("CAST", [draw.feed(abs(values) if second == "uint8" else values)], draw.tensor(second))


def reduction(draw):
    op = draw.pick("MEAN", "MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")
    kind = draw.kind("int32") if op == "REDUCE_PROD" else draw.kind()
    x = draw.input(draw.shape(longest=3 if op == "REDUCE_PROD" else 9), kind)
    axes = [draw.integer(-len(x.shape), len(x.shape) - 1) for _ in range(draw.integer(1, 2))]
    y = draw.result(kind) if op in ("MEAN", "SUM") and draw.chance(0.7) else draw.like(x)
    return draw.operator(op, [x, draw.constant(axes)], y, "Reducer", keepDims=draw.chance())


def plain_unary(draw):
    op = draw.pick("CEIL", "FLOOR", "ROUND", "SIN", "COS", "NEG", "SIGN", "SQUARE", "ZEROS_LIKE")
    return draw.operator(
        op, [draw.feed(np.float32(draw.random.randint(-9, 9, draw.shape()) / 4))], draw.result("float32")
    )


def plain_binary(draw):
    op, kind = draw.pick(
        *((op, kind) for op in ("FLOOR_DIV", "FLOOR_MOD", "POW", "ADD_N") for kind in ("float32", "int32")),
        *(("ATAN2", "float32"), ("LOGICAL_AND", "bool"), ("LOGICAL_OR", "bool"), ("BITWISE_XOR", "int32")),
    )
    draw.hardship.avoid("overflow", "misfit")
    shape = draw.shape(longest=3)
    return draw.operator(op, [draw.input(shape, kind), draw.input(shape, kind)], draw.result(kind))


def with_options(draw):
    x, y = draw.input(draw.shape(4)), draw.result("float32")
    axis, which = draw.constant(draw.integer(-4, 3)), draw.integer(0, 3)
    if which == 0:
        return draw.operator("CUMSUM", [x, axis], y, "Cumsum", exclusive=draw.chance(), reverse=draw.chance())
    if which == 1:
        # Its running sum carries these on to channels that the window has left.
        draw.hardship.avoid("nan", "infinity", "overflow")
        settings = {"radius": draw.integer(0, 3), "bias": 1.5, "alpha": 0.3, "beta": 0.7}
        return draw.operator("LOCAL_RESPONSE_NORMALIZATION", [x], y, "LocalResponseNormalization", **settings)
    if which == 2:
        return draw.operator("FAKE_QUANT", [x], y, "FakeQuant", min=-1.3, max=2.1, numBits=draw.pick(4, 8))
    return draw.operator("BUCKETIZE", [x], draw.result("int32"), "Bucketize", boundaries=[-1.0, 0.0, 0.4])


FAMILIES = [binary, binary, binary, other_binary, comparison, function, function, function, function_with_options]
FAMILIES += [positive_function, rows, rows, conversion, cast, reduction, reduction, plain_unary, plain_binary]
FAMILIES += [with_options]
