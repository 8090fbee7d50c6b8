"""Resizing, sampling on a grid, and Fourier transforms."""

from drawing import require

SCALES = (0.3, 0.5, 0.6, 0.75, 1, 1.1, 1.25, 1.5, 1.7, 2, 2.5, 3)
TRANSFORMATIONS = (
    None,
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "tf_half_pixel_for_nn",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
)


def _spare_interpolation(case, mode):
    if mode not in (None, "nearest"):
        case.hardship.avoid("nan", "infinity")  # onnxruntime spreads these, even from cells that have no weight.
        case.hardship.avoid("stray", "misfit")  # It interpolates along no batch or channel axis.


def upsample(case):
    case.opset = case.between(7, 10)
    shape, mode = [*case.integers(2, 1, 3), *case.integers(2, 2, 9)], case.pick(None, "nearest", "linear")
    _spare_interpolation(case, mode)
    scales = [1.0, 1.0, float(case.pick(*SCALES)), float(case.pick(*SCALES))]
    if case.opset < 9:
        case.node("Upsample", case.data(shape), mode=mode, scales=scales)
    else:
        op = "Upsample" if case.opset == 9 else "Resize"
        case.node(op, case.data(shape), case.setting(scales, "float32"), mode=mode)


def resize(case):
    require(case.opset >= 11)
    rank, mode, transformation = (
        case.pick(3, 4, 4, 4, 5),
        case.pick(None, "linear", "cubic"),
        case.pick(*TRANSFORMATIONS),
    )
    _spare_interpolation(case, mode)
    shape = [*case.integers(2, 1, 3), *case.integers(rank - 2, 1, 11)]
    axes = case.maybe(case.rng.sample(range(2, rank), rank - 2), 18)
    listed, by_sizes = axes or range(rank), case.flag()
    scales = [case.pick(*SCALES) if axis > 1 else 1 for axis in listed]
    sizes = [case.between(1, 14) if axis > 1 else shape[axis] for axis in listed]
    starts = [case.rng.uniform(-0.2, 0.4) if axis > 1 else 0 for axis in listed]
    ends = [case.rng.uniform(0.6, 1.2) if axis > 1 else 1 for axis in listed]
    crops, absent = transformation == "tf_crop_and_resize", [] if case.opset < 13 else None
    policy = case.pick(None, "not_larger", "not_smaller") if axes and by_sizes else None
    antialias = mode and case.maybe(1, 18)
    require(transformation != "tf_half_pixel_for_nn" or case.opset < 13)
    case.node(
        "Resize",
        case.data(shape),
        case.setting(starts + ends if crops else absent, "float32"),
        case.setting(absent if by_sizes else scales, "float32"),
        case.setting(sizes if by_sizes else None),
        mode=mode,
        axes=axes,
        antialias=antialias,
        coordinate_transformation_mode=transformation,
        cubic_coeff_a=case.maybe(-0.5),
        exclude_outside=case.maybe(1),
        extrapolation_value=case.maybe(7.5),
        keep_aspect_ratio_policy=policy,
        nearest_mode=case.pick(None, "round_prefer_ceil", "floor", "ceil"),
    )


def grid_sample(case):
    case.hardship.avoid("nan", "infinity", "overflow")  # onnxruntime converts such a place to an integer.
    rank, batch = case.pick(2, 2, 3), case.between(1, 2)
    modes = ("bilinear", "bicubic") if case.opset < 20 else ("linear", "cubic")
    case.node(
        "GridSample",
        case.data([batch, 3, *case.integers(rank, 2, 6)]),
        case.data([batch, *case.integers(rank, 1, 4), rank]),
        align_corners=case.maybe(1),
        mode=case.pick(None, "nearest", *modes),
        padding_mode=case.pick(None, "border", "reflection"),
    )


def affine_grid(case):
    rank, batch = case.between(2, 3), case.between(1, 2)
    size = case.setting([batch, 3, *case.integers(rank, 1, 5)])
    case.node("AffineGrid", case.data([batch, rank, rank + 1]), size, align_corners=case.maybe(1))


def fourier_transform(case):
    case.hardship.avoid("nan", "infinity", "overflow")  # Which parts these reach depends on the algorithm.
    shape, inverse, onesided = case.integers(3, 2, 9), case.flag(), case.flag()
    if inverse and onesided:
        case.hardship.avoid("stray", "misfit")  # See below.
    x = case.data([*shape, 1 + inverse if onesided else case.between(1, 2)])
    axis = case.maybe(case.pick(1, 2, -2))
    bins = shape[{None: 1 if case.opset < 20 else 2, -2: 2}.get(axis, axis)]
    # onnxruntime misreads half a spectrum unless it has just the bins that the length calls for.
    size = case.setting(case.maybe(2 * bins - case.between(1, 2) if inverse and onesided else case.between(2, 12)))
    if case.opset < 20:
        case.node("DFT", x, size, axis=axis, inverse=inverse, onesided=onesided)
    else:
        case.node("DFT", x, size, case.setting(axis), inverse=inverse, onesided=onesided)


def short_time_fourier_transform(case):
    case.hardship.avoid("nan", "infinity", "overflow")
    frame, step = case.between(2, 16), case.setting(case.between(1, 5))
    x = case.data([case.between(1, 2), case.between(16, 40), *case.pick([], [1])])
    case.node("STFT", x, step, case.optional_weight([frame]), case.setting(frame), onesided=case.flag())


FAMILIES = [upsample, *[resize] * 5, grid_sample, affine_grid, fourier_transform, short_time_fourier_transform]
