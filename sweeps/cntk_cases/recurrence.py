"""Cycles through PastValue and FutureValue: the layers library's, and those written by hand."""

import cntk as C
from sequences import initial_state, spoilt

L, S = C.layers, C.sequence


def cell(draw, units):
    draw.hardship.avoid("nan", "infinity")  # CNTK's ReLU makes NaN of -inf in float32, and 0 of NaN in float64.
    kind = draw.choice([L.LSTM, L.GRU, L.RNNStep])
    options = {"enable_self_stabilization": draw.chance(0.3), "activation": draw.choice([C.tanh, C.relu])}
    if kind is L.LSTM:
        options.update(use_peepholes=draw.chance(0.4), cell_shape=draw.choice([None, units + 2]))
    return draw.call(kind, units, init_bias=0.1, **options)


def layers(draw):
    y = spoilt(draw.sequences((draw.between(1, 4),)))
    for _ in range(draw.between(1, 2)):
        directions = draw.choice([[False], [True], [False, True]])
        layer = [draw.call(L.Recurrence, cell(draw, 3), go_backwards=back, initial_state=0.2) for back in directions]
        y = C.splice(*(each(y) for each in layer))
    return y


def fold(draw):
    step = draw.choice([C.plus, C.element_max, C.element_times, None])
    x = spoilt(draw.sequences(draw.shape(1, 3) if step else (3,), free=step and draw.chance(0.4)))
    options = {"go_backwards": draw.chance(0.5), "initial_state": 0.5, "return_full_state": draw.chance(0.5)}
    return draw.call(L.Fold, step or cell(draw, 4), **options)(x)


def by_hand(draw):
    """Several delays with their own offsets and initial values, in a row or side by side."""
    shape, delay = draw.shape(1, 2), draw.choice([S.past_value, S.future_value])
    x = spoilt(draw.sequences(shape))
    state = C.placeholder(shape, x.dynamic_axes)
    delayed, total = state, x
    for _ in range(draw.between(1, 3)):
        offset = draw.choice([1, 1, 2, 3, 9])
        delayed = draw.call(delay, draw.choice([state, delayed]), initial_state(draw, shape), time_step=offset)
        mixed = [C.times(delayed, draw.parameter(shape[-1:] * 2)), C.reduce_sum(delayed, -1), C.softmax(delayed)]
        total = total + draw.choice(mixed)
    y = C.tanh(total)
    y.replace_placeholders({state: y.output})
    return C.combine(draw.choice([[y], [total, y], [delayed]]))


def encoder_and_decoder(draw):
    source, target = draw.sequences((3,), axis="source"), spoilt(draw.sequences((2,)))
    return draw.call(L.RecurrenceFrom, L.GRU(4), go_backwards=draw.chance(0.5))(L.Fold(L.GRU(4))(source), target)


def attention(draw):
    memory, target = L.Recurrence(L.GRU(4))(draw.sequences((3,), axis="source")), spoilt(draw.sequences((2,)))
    attend, step = L.AttentionModel(3), L.GRU(4)

    @C.Function
    def decode(encoded, inputs):
        @C.Function
        def attending(h, x):
            return step(h, C.splice(x, attend(encoded, h)))

        return L.Recurrence(attending, go_backwards=draw.chance(0.3))(inputs)

    return decode(memory, target)


def unfolding(draw):
    """A loop that feeds itself, for longer than another sequence or until a condition holds."""
    dense = L.Dense(3, C.tanh)
    until = (lambda s: C.greater(s[0], 0.3)) if draw.chance(0.5) else None
    unfold = draw.call(L.UnfoldFrom, lambda s: dense(s), until, length_increase=draw.choice([1, 1.5, 2]))
    return unfold(draw.input((3,), dynamic=1), draw.sequences((1,)))


def convolutional(draw):
    """A state that is an image, whose size the file may leave free."""
    maps, height = draw.between(1, 3), draw.between(3, 6)
    x = spoilt(draw.sequences((maps, height, 4), free=draw.chance(0.3)))
    kernels = draw.parameter((maps, maps, 3, 3))

    def step(h, x):
        mixed = C.convolution(kernels, h + x, auto_padding=[False, True, True])
        return C.tanh(C.pooling(mixed, C.AVG_POOLING, (3, 3), auto_padding=[True]) + x)

    return draw.call(L.Recurrence, step, go_backwards=draw.chance(0.5), initial_state=0.3)(x)


def greedy_decoder(draw):
    """The state marks the best word, which picks the next step's embedding."""
    table = draw.parameter((5, 5))

    def step(word, x):
        return C.hardmax(C.times(word, table) + x)

    return draw.call(L.Recurrence, step, go_backwards=draw.chance(0.5))(spoilt(draw.sequences((5,))))


def optimized_stack(draw):
    draw.hardship.avoid("nan", "infinity")  # As for any ReLU.
    x = spoilt(draw.sequences((draw.between(1, 4),)))
    weights = C.parameter((C.InferredDimension, x.shape[0]), init=0)
    options = {"hidden_size": draw.between(1, 4), "num_layers": draw.between(1, 3), "bidirectional": draw.chance(0.5)}
    y = draw.call(C.optimized_rnnstack, x, weights, recurrent_op=draw.choice(["lstm", "rnnTanh", "rnnReLU"]), **options)
    weights.value = (draw.normal(weights.shape) * 0.4).astype(draw.dtype)
    draw.stand_in = C.misc.convert_optimized_rnnstack(y)
    return y


FAMILIES = [
    *(layers, layers, fold, by_hand, by_hand, encoder_and_decoder),
    *(attention, unfolding, convolutional, greedy_decoder, optimized_stack),
]
