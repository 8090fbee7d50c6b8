"""Element-wise operators, products, reductions and criteria."""

import cntk as C
import numpy as np
from cntk import layers

EDGES = [0, -0.0, 1, -1, 2, -2, 3, 0.5, -0.5, 2.5, -2.5, 1e-20, -1e-20, 30, -30]
UNARY = """abs acos asin asinh atan atanh ceil cos cosh element_not elu exp floor leaky_relu log negate ones_like
    reciprocal relu round selu sigmoid sin sinh softplus softsign sqrt square stop_gradient tan tanh zeros_like"""
BINARY = """element_and element_divide element_max element_min element_or element_times element_xor equal greater
    greater_equal less less_equal log_add_exp minus not_equal param_relu plus pow"""
REDUCTIONS = """reduce_sum reduce_mean reduce_max reduce_min reduce_prod reduce_log_sum_exp reduce_l1 reduce_l2
    reduce_sum_square"""
# Op codes.
NEGATE, SUM_ALL, MINUS, LOG_SOFTMAX = 0, 18, 20, 51
CRITERIA = {"SquaredError": 34, "CrossEntropyWithSoftmax": 35, "ClassificationError": 36, "Logistic": 48}


def _one_of(draw, names):
    return getattr(C, draw.choice(names.split()))


def _values(draw):
    return draw.choice([draw.normal, draw.among(EDGES)])


def unary(draw):
    function, x = _one_of(draw, UNARY), draw.input(draw.shape(0, 3), _values(draw))
    if function is C.relu:
        draw.hardship.avoid("nan", "infinity")  # As for any ReLU.
    # CNTK's gradients of these disagree with finite differences.
    draw.differentiable = function is not C.tan and not (function is C.log and draw.feeds[x.name].min() < 1e-37)
    return draw.call(function, x)


def binary(draw):
    shape, values = draw.shape(), _values(draw)
    operands = [draw.input(draw.broadcastable(shape), values), draw.operand(draw.broadcastable(shape), values)]
    return draw.call(_one_of(draw, BINARY), *operands[:: draw.choice([1, -1])])


def ternary(draw):
    shape, values = draw.shape(), _values(draw)
    others = [draw.operand(draw.broadcastable(shape), values) for _ in range(2)]
    function = draw.choice([C.clip, C.element_select])
    if function is C.clip and draw.chance(0.5):
        others = [draw.constant(x.shape, values) for x in others]
    # CNTK gives a clip's bounds no gradient.
    draw.differentiable = function is C.element_select or others[0].is_constant
    return draw.call(function, draw.input(draw.broadcastable(shape), values), *others)


def times(draw):
    rows, inner, columns = draw.shape(0, 2), draw.shape(0, 3), draw.shape(1, 2)
    first, second = (draw.input, draw.operand)[:: draw.choice([1, 1, -1])]
    if not rows and len(inner) == 1 and columns == (1,):
        second = draw.parameter  # CNTK mixes up the samples of a vector and a column that both have a batch axis.
    return draw.call(C.times, first(rows + inner), second(inner + columns), output_rank=len(columns))


def times_transpose(draw):
    inner = draw.shape(1, 1)
    first, second = (draw.input, draw.operand)[:: draw.choice([1, -1])]
    return draw.call(C.times_transpose, first(draw.shape(0, 2) + inner), second(draw.shape(0, 1) + inner))


def dense_layer(draw):
    shape = draw.shape()
    layer = draw.call(
        layers.Dense, shape=draw.shape(1, 2), map_rank=draw.between(0, len(shape) - 1), init=C.normal(1, seed=1)
    )
    return layer(draw.input(shape))


def reduction(draw):
    shape = draw.shape()
    x = draw.input(shape, draw.uniform(-1.5, 1.5), free=[0] if draw.chance(0.15) else ())
    some = [int(axis) - len(shape) * draw.between(0, 1) for axis in draw.random.permutation(len(shape))]
    some = some[: draw.between(1, len(shape))]
    batch = C.Axis.default_batch_axis()
    axis = draw.choice([some, some, some[0], None, C.Axis.all_static_axes(), C.Axis.all_axes(), batch, [batch, *some]])
    function = _one_of(draw, REDUCTIONS)
    if function in (C.reduce_max, C.reduce_min):
        draw.hardship.avoid("nan")  # CNTK forgets one at the next element, and with it those before.
    return draw.call(function, x, axis=axis, keepdims=draw.chance(0.7))


def reduction_from_an_old_file(draw):
    """Early files have no attribute for keeping the axes."""
    draw.drop_flag("reductionKeepDimensions")
    shape = draw.shape()
    axis = draw.choice([draw.axis(len(shape)), C.Axis.all_static_axes()])
    return draw.call(C.reduce_sum, draw.input(shape), axis=axis)


def extreme_index(draw):
    draw.differentiable = False
    shape = draw.shape()
    axis = draw.choice([None, draw.axis(len(shape)), draw.axis(len(shape))])
    return draw.call(draw.choice([C.argmax, C.argmin]), draw.input(shape, draw.among([0, 1, 2])), axis=axis)


def softmax(draw):
    shape = draw.shape()
    x = draw.input(shape, _values(draw))
    if draw.chance(0.3):
        return draw.call(C.hardmax, x)
    axis = draw.choice([None, C.Axis.all_static_axes(), draw.axis(len(shape))])
    return draw.call(draw.choice([C.softmax, C.log_softmax]), x, axis=axis)


def normalization(draw):
    x = draw.input(draw.several(3, 2, 4))
    if draw.chance(0.5):
        return draw.call(layers.LayerNormalization, initial_scale=1.5, initial_bias=0.5)(x)
    options = {"use_stats_across_channels": draw.chance(0.5), "do_variance_scaling": draw.chance(0.5)}
    return draw.call(C.mean_variance_normalization, x, **options)


def loss(draw):
    shape = draw.shape(1, 3)
    x, y = draw.input(shape, draw.uniform(0, 1)), draw.input(shape, draw.uniform(0, 1))
    function = _one_of(draw, "squared_error binary_cross_entropy cosine_distance")
    if draw.chance(0.5):
        return draw.call(function, x, y)
    if draw.chance(0.3):
        return draw.call(C.classification_error, x, y, topN=draw.between(2, 3))
    function = draw.choice([C.cross_entropy_with_softmax, C.classification_error])
    return draw.call(function, x, y, axis=draw.axis(len(shape)))


def weighted_loss(draw):
    return draw.call(C.weighted_binary_cross_entropy, *(draw.input((1,), draw.uniform(0, 1)) for _ in range(3)))


def primitive_criterion(draw):
    shape, name = draw.shape(1, 3), draw.choice(sorted(CRITERIA))
    draw.change_op(MINUS, CRITERIA[name])
    labels = draw.among([0, 1]) if name == "Logistic" else draw.uniform(0, 1)
    return C.minus(draw.input(shape, draw.uniform(0, 1)), draw.input(shape, labels))


def primitive_of_one_operand(draw):
    draw.change_op(NEGATE, draw.choice([SUM_ALL, LOG_SOFTMAX]))
    return C.negate(draw.input(draw.shape()))


def mixed_precision(draw):
    """A float32 constant takes the dtype of the other operand."""
    draw.differentiable = False  # Where CNTK's logarithm is clipped and so flat, its gradient is 1e37.
    x = draw.call(C.cast, draw.input(draw.shape()), dtype=np.float64)
    return C.log(x * C.constant(np.float32([0.3])))


FAMILIES = [
    *[unary, binary, reduction, times] * 3,
    *[loss, softmax] * 2,
    ternary,
    times_transpose,
    dense_layer,
    reduction_from_an_old_file,
    extreme_index,
    normalization,
    weighted_loss,
    primitive_criterion,
    primitive_of_one_operand,
    mixed_precision,
]
