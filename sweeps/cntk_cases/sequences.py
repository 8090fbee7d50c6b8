"""Operators along sequences of unequal length, outside any loop."""

import cntk as C
import numpy as np
from arithmetic import CRITERIA, MINUS

S = C.sequence


def initial_state(draw, shape):
    """A number, a tensor, a value for each sequence, or the end of other sequences."""
    kind = draw.between(0, 3)
    if kind == 0:
        return draw.constant(())
    if kind == 1:
        return draw.parameter(draw.broadcastable(shape))
    return draw.input(shape, dynamic=1) if kind == 2 else draw.sequences(shape, axis="earlier")


def spoilt(x):
    """`x` itself, except that padding of zeros would turn into NaN."""
    return x + C.pow(C.equal(x, 0) * -1, 0.5)


def delay(draw):
    shape = draw.shape(0, 3)
    x, function = spoilt(draw.sequences(shape)), draw.choice([S.past_value, S.future_value])
    return draw.call(function, x, initial_state(draw, shape), time_step=draw.choice([1, 1, 2, 3, 7]))


def ends(draw):
    draw.hardship.avoid("nan")  # As for any maximum.
    x = spoilt(draw.sequences(draw.shape(0, 3)))
    return draw.call(draw.choice([S.first, S.last, S.is_first, S.is_last, S.reduce_sum, S.reduce_max, S.softmax]), x)


def sequence_slice(draw):
    x = spoilt(draw.sequences(draw.shape(0, 2), shortest=3))
    return draw.call(S.slice, x, begin_index=draw.between(-3, 2), end_index=draw.between(-2, 4))


def selection(draw):
    counts = draw.among(draw.choice([[0, 1, 1], [0, 1, 2, 3], [0.5, 1 / 3, 0.2, 1.5], [-1, 1, 2]]))
    condition, x = draw.sequences(draw.choice([(), (1,)]), counts), spoilt(draw.sequences(draw.shape(0, 2)))
    kept = S.gather(x, draw.indices(condition))
    built = [S.where(condition), kept, S.scatter(kept * 2, condition), S.last(kept), C.layers.Recurrence(C.plus)(kept)]
    chosen = draw.between(0, len(built) - 1)
    draw.differentiable = chosen > 0
    return built[chosen]


def unpacking(draw):
    x = spoilt(draw.sequences(draw.shape(0, 2)))
    unpacked = draw.call(S.unpack, x, padding_value=draw.choice([0, -1.5, -np.inf]), no_mask_output=draw.chance(0.5))
    return unpacked if draw.chance(0.6) else C.to_sequence_like(C.tanh(unpacked.outputs[0]), x)


def packing(draw):
    steps = draw.between(1, 5)
    x = draw.input((steps, *draw.shape(0, 2)), dynamic=1, free=[0] * draw.between(0, 1))
    # The longest must fill the axis. Where all are equally short, CNTK ignores the lengths.
    drawn = draw.random.permutation([steps, *draw.several(draw.batch - 1, 1, steps)])
    lengths = [draw.indices(draw.input((), lambda _: drawn, dynamic=1))] if draw.chance(0.8) else []
    return draw.choice([C.negate, S.last, S.reduce_sum, S.future_value])(C.to_sequence(x, *lengths))


def reconciling(draw):
    shape = draw.shape(0, 2)
    x = draw.sequences(shape)
    draw.lengths["other"] = draw.choice([draw.lengths["steps"], (1,) * draw.batch])
    other = draw.choice([draw.parameter, lambda s: draw.input(s, dynamic=1), lambda s: draw.sequences(s, axis="other")])
    return S.reduce_sum(C.reconcile_dynamic_axes(other(shape), x) * x)


def whole_batch(draw):
    draw.hardship.avoid("nan")  # As for any maximum.
    x = spoilt(draw.sequences(draw.shape(1, 2), draw.uniform(0.5, 1.5)))
    names = ["sum", "mean", "max", "min", "prod", "log_sum_exp"]
    return draw.call(getattr(C, "reduce_" + draw.choice(names)), x, axis=C.Axis.all_axes())


def ragged_criterion(draw):
    classes = draw.between(3, 5)
    x = spoilt(draw.sequences((classes,), draw.uniform(0.1, 0.9)))
    labels = draw.sequences((classes,), lambda shape: np.eye(classes)[draw.random.randint(classes, size=shape[0])])
    # CNTK's Logistic lets the padding into its sum.
    draw.change_op(MINUS, CRITERIA[draw.choice(sorted(CRITERIA.keys() - {"Logistic"}))])
    return C.minus(x, labels)


def ragged_lookup(draw):
    rows = draw.between(2, 6)
    numbers = draw.indices(draw.sequences(draw.shape(0, 1), draw.among(range(1, rows + 1))))
    return C.gather(draw.parameter((rows, 3)), numbers - 1)


def summed_product(draw):
    inner, columns = draw.between(1, 4), draw.between(1, 4)
    left, right = spoilt(draw.sequences((inner,))), draw.sequences((inner, columns))
    return draw.call(
        C.times, left, right, infer_input_rank_to_map=C.TIMES_REDUCE_SEQUENCE_AXIS_WITHOUT_INFERRED_INPUT_RANK
    )


def sequential_convolution(draw):
    rank, reduction_rank = draw.between(1, 2), draw.choice([1, 1, 0])
    x = spoilt(draw.sequences(draw.several(reduction_rank, 1, 3) + draw.several(rank - 1, 3, 6), shortest=3))
    options = {"filter_shape": draw.several(rank, 1, 3), "num_filters": draw.between(1, 3), "pad": draw.chance(0.5)}
    options.update(strides=draw.several(rank, 1, 3), reduction_rank=reduction_rank)
    if draw.chance(0.7):
        return draw.call(C.layers.SequentialConvolution, **options)(x)
    return draw.call(C.layers.Convolution, sequential=True, **options)(x)


def past_window(draw):
    options = {"window_size": draw.between(1, 4), "axis": -2, "go_backwards": draw.chance(0.5)}
    return draw.call(C.layers.PastValueWindow, **options)(spoilt(draw.sequences((3,))))


def roi_pooling(draw):
    scale, count = draw.choice([1, 0.5, 0.25, 0.3]), draw.between(1, 4)
    # CNTK's gradient misses some regions that reach beyond the image.
    image, draw.differentiable = draw.several(2, 3, 10), draw.chance(0.5)
    reach = min(image) - 2 if draw.differentiable else 12

    def boxes(shape):
        corners = draw.random.uniform(0, reach / scale, (*shape[:-1], 2, 2))
        return np.sort(corners.round() if draw.chance(0.5) else corners, -2).reshape(shape)

    make = draw.sequences if draw.chance(0.3) else lambda shape, values=None: draw.input(shape, values, dynamic=1)
    x, regions = make((draw.between(1, 3), *image)), make((count, 4), boxes)
    draw.hardship.mark_setting(regions.name)  # CNTK converts their corners to unsigned integers.
    options = {"pooling_type": C.MAX_POOLING, "roi_output_shape": draw.several(2, 1, 4), "spatial_scale": scale}
    return draw.call(C.roipooling, x, regions, **options)


FAMILIES = [
    *(delay, ends, sequence_slice, selection, unpacking, packing, reconciling, whole_batch, ragged_criterion),
    *(ragged_lookup, summed_product, sequential_convolution, past_window, roi_pooling),
]
