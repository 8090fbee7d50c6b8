"""Element-wise operators at their edge values, reductions and products."""

import numpy as np
import tensorflow.compat.v1 as tf

# Where TensorFlow 2 has corrected a result, ngimport follows it, so those cases are left out under 1.15.
VERSION_1 = tf.VERSION.startswith("1.")

UNARY = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Erfc Exp Expm1 Floor Inv IsFinite IsInf IsNan Log Log1p "
    "Neg Reciprocal Rint Round Rsqrt Sigmoid Sign Sin Sinh Sqrt Square Tan Tanh"
)
ACTIVATIONS = "Elu LeakyRelu Relu Relu6 Selu Softplus Softsign"
FOR_ANY_NUMBERS = (
    "Add AddV2 Div Equal FloorDiv FloorMod Greater GreaterEqual Less LessEqual Maximum Minimum Mod Mul NotEqual Pow "
    "SquaredDifference Sub TruncateMod"
)
FOR_FLOATS = " Atan2 DivNoNan MulNoNan RealDiv Xdivy Xlog1py Xlogy" + " TruncateDiv" * (not VERSION_1)
FOR_INTEGERS = " BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift TruncateDiv"


def unary(draw):
    array = draw.array([40], draw.choice("float32 float32 float64"), edges=True)
    if VERSION_1 or array.dtype == "float64":
        # These miscompute the error function, the reciprocal root or the sign of infinities, NaN or -0.
        array = np.where(np.isfinite(array), array + 0.0, 20).astype(array.dtype)
    x = draw.fed(array)
    operators = [draw.choice(UNARY) for _ in range(4)]
    if VERSION_1 and "Sign" in operators:
        draw.hardship.avoid("nan")  # Its sign is 0 in 1.15 and NaN in TensorFlow 2, for the same file.
    return [draw.op(operator, x=x) for operator in operators] + [draw.op(draw.choice(ACTIVATIONS), features=x)]


def integer_unary(draw):
    x = draw.input(draw.shape(), draw.choice("int8 int32 int64"))
    return draw.op(draw.choice("Abs Invert Neg Round Sign Square OnesLike ZerosLike"), x=x)


def binary(draw):
    dtype, shape = draw.choice("float32 float32 float64 int32 int64 uint8"), draw.shape()
    operator = draw.choice(FOR_ANY_NUMBERS + (FOR_INTEGERS if "int" in dtype else FOR_FLOATS))
    x, y = draw.array(shape, dtype, edges=True), draw.array(draw.broadcastable(shape), dtype, edges=True)
    if "int" in dtype:
        y = np.abs(y) if operator == "Pow" else np.where(y == 0, 3, y).astype(dtype)
    elif VERSION_1 and operator in ("Maximum", "Minimum"):
        draw.hardship.avoid("nan")
        x, y = np.nan_to_num(x), np.nan_to_num(y)
    if operator in ("Xdivy", "Xlogy") and not x.all():
        draw.held.add("x0")  # At 0, some versions of TensorFlow give it no slope.
    return draw.op(operator, x=draw.fed(x), y=draw.fed(y))


def cast(draw):
    source, target = (draw.choice("float16 float32 float64 int8 int32 int64 uint8 bool") for _ in range(2))
    # TensorFlow 2 saturates whole vectors of small integers. It wraps round in the rest, as 1.15 does everywhere.
    saturates = not VERSION_1 and draw.chance()
    array = draw.array([2, 64] if saturates else draw.shape(), source)
    if "float" in source and saturates:
        array = array * array.dtype.type(200)
        if (source, target) == ("float64", "uint8"):
            draw.hardship.avoid("overflow")  # TensorFlow makes 255 of 32767 and 0 of 32768, and defines neither.
    elif "float" in source:
        array = (np.abs(array) if target == "uint8" else array) * array.dtype.type(9)
        draw.hardship.avoid("nan", "infinity", "overflow")
    draw.hardship.avoid("misfit")
    return draw.op("Cast", x=draw.fed(array), DstT=tf.as_dtype(target))


def choosing(draw):
    shape = draw.shape(1)
    x, y = draw.input(shape), draw.weight(shape)
    return [
        draw.op("Select", condition=draw.input(draw.choice([[], shape[:1], shape]), "bool"), x=x, y=y),
        draw.op("SelectV2", condition=draw.input(draw.broadcastable(shape), "bool"), t=x, e=draw.input(shape[-1:])),
        draw.op("ClipByValue", t=x, clip_value_min=-0.5, clip_value_max=0.25),
        draw.op("Bucketize", input=tf.round(x), boundaries=(-1.0, 0.0, 0.5)),
        draw.op("ApproximateEqual", x=x, y=y, tolerance=0.5),
        draw.op("AddN", inputs=[x, y, x]),
    ]


def reduction(draw):
    operator = draw.choice("All Any Max Mean Mean Min Prod Sum" + " EuclideanNorm" * (not VERSION_1))
    dtype = "bool" if operator in ("All", "Any") else draw.choice("float32 float32 float64 int32")
    shape = draw.shape(longest=4)
    if shape and "int" not in dtype and draw.chance(0.15):
        shape[draw.axis(len(shape))] = 0
    # TensorFlow 2 refuses an axis that is named twice, and files of 1.15 have them.
    draw.hardship.avoid("stray", "misfit")
    if VERSION_1 and operator in ("Max", "Min"):
        draw.hardship.avoid("nan")
    axes = draw.setting(draw.axes(len(shape)), "int32")
    return draw.op(operator, input=draw.input(shape, dtype), axis=axes, keep_dims=draw.chance())


def along_an_axis(draw):
    shape = draw.shape(1)
    x, axis = draw.input(shape, draw.choice("float32 int32")), draw.setting(draw.axis(len(shape)), "int32")
    return [
        draw.op(draw.choice("ArgMax ArgMin"), input=x, dimension=axis, output_type=draw.choice([tf.int32, tf.int64])),
        draw.op(draw.choice("Cumsum Cumprod"), x=x, axis=axis, exclusive=draw.chance(), reverse=draw.chance()),
        # Where its sort leaves a NaN depends on the order of the comparisons.
        *draw.op(
            "TopKV2",
            input=tf.where(tf.equal(x, x), x, tf.zeros_like(x)) if draw.hardship.kind == "nan" else x,
            k=draw.setting(draw.integer(0, shape[-1]), "int32"),
        ),
    ]


def classification(draw):
    if not VERSION_1:
        draw.hardship.avoid("nan")  # oneDNN's softmax makes zeros of the rest of some rows.
    batch, classes = draw.integers(2, 1, 6)
    logits = draw.fed(draw.array([batch, classes]) * draw.choice([1, 50]))
    labels = draw.setting(draw.integers(batch, 0, classes - 1), "int32")
    draw.differentiated = [0, 1, 3, 6]  # The losses' second results are gradients themselves.
    return [
        draw.op(draw.choice("Softmax LogSoftmax"), logits=draw.input(draw.shape(2))),
        *draw.op("SparseSoftmaxCrossEntropyWithLogits", features=logits, labels=labels),
        *draw.op("SoftmaxCrossEntropyWithLogits", features=logits, labels=tf.nn.softmax(draw.input([batch, classes]))),
        draw.op("InTopKV2", predictions=tf.round(logits), targets=labels, k=draw.integer(1, classes)),
        draw.op("L2Loss", t=logits),
    ]


def product(draw):
    (rows, inner, columns), flips = draw.integers(3, 1, 20), (draw.chance(), draw.chance())
    left, right = [rows, inner][:: -1 if flips[0] else 1], [inner, columns][:: -1 if flips[1] else 1]
    dtype = draw.choice("float32 float32 float64 int32")
    if draw.chance():
        a, b = draw.input(left, dtype), draw.weight(right, dtype)
        return draw.op("MatMul", a=a, b=b, transpose_a=flips[0], transpose_b=flips[1])
    batch = draw.shape(0, 2, 3)
    x, y = draw.input(batch + left, dtype), draw.input(draw.broadcastable(batch) + right, dtype)
    return draw.op("BatchMatMulV2", x=x, y=y, adj_x=flips[0], adj_y=flips[1])


def einsum(draw):
    lengths = dict(zip("abcd", draw.integers(4, 1, 4)))
    terms = ["".join(draw.choice("a b c d") for _ in range(draw.integer(1, 3))) for _ in range(draw.integer(1, 2))]
    result = "".join(letter for letter in draw.random.permutation(sorted(set("".join(terms)))) if draw.chance())
    dots, batch = ("...", draw.shape(0, 2, 3)) if draw.chance() else ("", [])
    operands = [draw.input(draw.broadcastable(batch) + [lengths[letter] for letter in term]) for term in terms]
    return draw.op("Einsum", inputs=operands, equation=",".join(dots + term for term in terms) + "->" + dots + result)


def diagonals(draw):
    shape = draw.shape(2)
    x, diagonal = draw.input(shape), draw.input([*shape[:-2], min(shape[-2:])])
    lower, upper = (draw.setting(draw.integer(-1, length), "int64") for length in shape[-2:])
    return [
        draw.op("MatrixBandPart", input=x, num_lower=lower, num_upper=upper),
        tf.linalg.diag(diagonal),
        tf.linalg.diag_part(x),
        tf.linalg.set_diag(x, diagonal),
        draw.op("DiagPart", input=2 * draw.op("Diag", diagonal=diagonal)),
    ]


def ranges(draw):
    dtype, step = draw.choice("int32 int64 float32"), draw.choice([1, 2, 3, -1, -2])
    start, scale = draw.integer(-5, 5), 0.25 if dtype == "float32" else 1
    bounds = [draw.setting(n * scale, dtype) for n in (start, start + np.sign(step) * draw.integer(0, 9), step)]
    draw.differentiated = [2]  # TensorFlow has no gradient of a range.
    return [
        draw.op("Range", start=bounds[0], limit=bounds[1], delta=bounds[2]),
        draw.op("LinSpace", start=draw.input([]), stop=3.0, num=draw.setting(draw.integer(1, 7), "int32")),
        draw.op("Fill", dims=draw.setting(draw.shape()), value=bounds[0]),
    ]


def segments(draw):
    count, kind = draw.integer(1, 7), draw.choice("Sum Prod Max Min")
    x, ids = draw.input([count, *draw.shape(0, 2)]), draw.setting(sorted(draw.integers(count, 0, 4)), "int32")
    any_ids, rows = draw.setting(draw.integers(count, -1, 3)), draw.setting(draw.integers(count, 0, count - 1))
    return [
        draw.op("Segment" + draw.choice([kind, "Mean"]), data=x, segment_ids=ids),
        draw.op("UnsortedSegment" + kind, data=x, segment_ids=any_ids, num_segments=draw.setting(5, "int32")),
        draw.op("SparseSegment" + draw.choice("Sum Mean SqrtN"), data=x, indices=rows, segment_ids=ids),
    ]


def spectra(draw):
    draw.hardship.avoid("nan", "infinity", "overflow")  # Which parts these reach depends on the algorithm.
    length, batch = draw.integer(2, 12), draw.shape(0, 2)
    # TensorFlow leaves the spectrum of no samples unwritten.
    draw.hardship.empty_only_first_axes()
    if not batch:
        draw.hardship.avoid("empty")
    spectrum = draw.op("RFFT", input=draw.input([*batch, draw.integer(length, 14)]), fft_length=(length,))
    mixed = draw.op(draw.choice("FFT IFFT Conj"), input=tf.complex(tf.math.imag(spectrum), tf.math.real(spectrum)))
    restored = draw.op("IRFFT", input=mixed, fft_length=(draw.integer(2, length),))
    return [tf.abs(spectrum), tf.math.angle(spectrum + 30), tf.math.real(mixed), tf.math.imag(mixed), restored]


FAMILIES = [
    *[binary] * 4,
    *[unary, reduction] * 2,
    integer_unary,
    cast,
    choosing,
    along_an_axis,
    classification,
    product,
    einsum,
    diagonals,
    ranges,
    segments,
    spectra,
]
