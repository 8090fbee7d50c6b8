"""The layers that compute."""

import numpy as np


def _window(case, rank, transposed=False):
    """A convolution's settings in any of their spellings, and an image that they fit."""
    kernel, stride, pad, dilation = (case.shape(rank, *bounds) for bounds in ((1, 4), (1, 3), (0, 2), (1, 2)))
    settings = {}
    for name, listed, values in (("kernel", "kernel_size", kernel), ("stride", "stride", stride), ("pad", "pad", pad)):
        spelling = case.pick("once", "listed", "sides" if rank == 2 else "listed")
        values[:] = values[:1] * rank if spelling == "once" else values
        settings.update(
            {f"{name}_h": values[0], f"{name}_w": values[1]}
            if spelling == "sides"
            else {listed: values[: 1 if spelling == "once" else rank]}
        )
    settings["dilation"] = dilation = case.maybe(dilation, 0.3) or []
    extents = [(size - 1) * step + 1 for size, step in zip(kernel, dilation or [1] * rank)]
    least = [2 * cells + 1 for cells in pad] if transposed else [max(e - 2 * p, 1) for e, p in zip(extents, pad)]
    return settings, [length + case.integer(0, 4) for length in least]


def _convolution(case, type):
    case.hardship.avoid("misfit")  # An image that is too small gives Caffe a negative length.
    rank, groups, leading = case.pick(1, 2, 2, 2, 3), case.pick(1, 1, 2, 3), case.shape(case.pick(1, 1, 1, 0, 2), 1, 2)
    settings, image = _window(case, rank, type == "Deconvolution")
    settings.update(axis=None if len(leading) == 1 else len(leading))
    if type != "Im2col":
        settings.update(num_output=groups * case.integer(1, 3), group=groups, bias_term=case.maybe(case.chance()))
    shape, count = [*leading, groups * case.integer(1, 3), *image], 1 if type == "Im2col" else case.pick(1, 1, 1, 2)
    case.layer(type, [case.input(shape) for _ in range(count)], count, convolution_param=settings)


def convolution(case):
    _convolution(case, "Convolution")


def deconvolution(case):
    _convolution(case, "Deconvolution")


def im2col(case):
    _convolution(case, "Im2col")


def pool_settings(case, widest_stride=3):
    kernel, stride = case.shape(2, 1, 4), case.shape(2, 1, widest_stride)
    pad = [case.integer(0, size - 1) * case.chance() for size in kernel]
    if case.chance():
        return {"kernel_size": kernel[0], "stride": stride[0], "pad": pad[0] or None}
    sides = zip(("kernel", "stride", "pad"), (kernel, stride, pad))
    return {f"{name}_{side}": value for name, values in sides for side, value in zip("hw", values)}


def max_pooling(case):
    x, tops = case.input([*case.shape(2, 1, 3), *case.shape(2, 4, 11)]), case.pick(1, 1, 2)
    if tops == 2:
        case.hardship.avoid("nan")
    settings = pool_settings(case)
    # Caffe's derivative writes out of bounds for a window that lies beyond the input.
    case.has_gradients = tops == 1 and max(v for k, v in settings.items() if k.startswith("stride")) == 1
    case.layer("Pooling", x, tops, pooling_param=dict(settings, pool=case.maybe("MAX")))


def average_pooling(case):
    x = case.input([*case.shape(2, 1, 3), *case.shape(2, 4, 11)])
    case.layer("Pooling", x, pooling_param=dict(pool_settings(case, widest_stride=2), pool="AVE"))


def global_pooling(case):
    case.hardship.avoid("nan")
    case.layer(
        "Pooling", case.input(case.shape(4)), pooling_param={"global_pooling": True, "pool": case.pick("MAX", "AVE")}
    )


def pyramid_pooling(case):
    x = case.input([*case.shape(2, 1, 3), *case.shape(2, 7, 14)])
    case.layer("SPP", x, spp_param={"pyramid_height": case.integer(1, 3), "pool": case.pick(None, "MAX", "AVE")})


def inner_product(case):
    shape = case.shape(case.integer(2, 4))
    settings = {
        "axis": case.maybe(case.axis(len(shape))),
        "transpose": case.maybe(True),
        "bias_term": case.maybe(False),
    }
    case.layer("InnerProduct", case.input(shape), inner_product_param=dict(settings, num_output=case.integer(1, 6)))


def embed(case):
    shape, words = case.shape(case.integer(1, 3)), case.integer(1, 7)
    case.has_gradients = False
    x = case.input(shape, case.random.randint(words, size=shape), is_setting=True)
    case.layer(
        "Embed", x, embed_param={"input_dim": words, "num_output": case.integer(1, 5), "bias_term": case.maybe(False)}
    )


def activation(case):
    # Caffe multiplies the side that a rectifier does not use by its slope, which makes NaN of an infinity.
    case.hardship.avoid("infinity")
    type, fields = case.pick(
        *((type, {}) for type in ("AbsVal", "BNLL", "Sigmoid", "TanH", "ReLU", "ELU", "Dropout")),
        ("ReLU", {"relu_param": {"negative_slope": case.number(-1, 2)}}),
        ("ELU", {"elu_param": {"alpha": case.number(0, 2)}}),
        ("PReLU", {"prelu_param": {"channel_shared": case.maybe(case.chance())}}),
        ("Threshold", {"threshold_param": {"threshold": case.maybe(case.number(-1, 1))}}),
    )
    case.has_gradients = type != "Threshold"
    case.layer(type, case.input(case.shape(case.integer(2, 5))), **fields)


def exponents(case):
    case.hardship.avoid("overflow")
    type, shape = case.pick("Exp", "Log", "Power"), case.shape(case.integer(1, 4))
    settings = {"scale": case.maybe(case.number(0.2, 2)), "shift": case.maybe(case.number(0, 2))}
    if type == "Power":
        settings.update(power=case.pick(None, 0, 2, 3, -1, 0.5, 1.7), scale=case.pick(None, 0, 0.5, 2), shift=0.5)
    else:
        settings.update(base=case.pick(None, -1, 2, 0.3, 10))
    case.layer(type, case.input(shape, case.random.uniform(0.1, 3, shape)), **{f"{type.lower()}_param": settings})


def softmax(case):
    case.hardship.avoid("infinity")
    shape = case.shape(case.integer(2, 4))
    case.layer("Softmax", case.input(shape), softmax_param={"axis": case.maybe(case.axis(len(shape)))})


def batch_norm(case):
    settings = {"use_global_stats": case.pick(None, True, False), "eps": case.pick(None, 1e-3, 0.1)}
    if settings["use_global_stats"] is False:
        case.hardship.avoid("overflow")
    x = case.layer("BatchNorm", case.input(case.shape(case.integer(2, 5), 2)), batch_norm_param=settings)
    case.layer("Scale", x, in_place=case.chance(), scale_param={"bias_term": case.maybe(True, 0.8)})


def local_response(case):
    # Caffe keeps a running sum along the channels, which never recovers from these.
    case.hardship.avoid("nan", "infinity", "overflow")
    settings = {"local_size": case.pick(None, 1, 3, 7), "k": case.maybe(case.number(1, 3))}
    settings.update(alpha=case.maybe(case.number(0, 2)), beta=case.maybe(case.number(0.2, 1)))
    case.layer(
        "LRN", case.input(case.shape(4, 1, 7)), lrn_param=dict(settings, norm_region=case.maybe("WITHIN_CHANNEL"))
    )


def mean_variance(case):
    case.hardship.avoid("overflow")
    settings = {
        "normalize_variance": case.maybe(False),
        "across_channels": case.maybe(True),
        "eps": case.pick(None, 0.01),
    }
    case.has_gradients = settings["eps"] is None  # Caffe's derivative leaves it out.
    case.layer("MVN", case.input(case.shape(case.pick(3, 4, 4), 3, 6)), mvn_param=settings)


def scale_and_bias(case):
    type, shape = case.pick("Scale", "Bias"), case.shape(case.integer(2, 4))
    axis = case.axis(len(shape))
    count = case.integer(0, len(shape[axis:]))
    settings = {"axis": axis, "bias_term": case.maybe(True) if type == "Scale" else None}
    bottoms = [case.input(shape)]
    if case.chance():
        bottoms.append(case.input(shape[axis:][:count]))
    else:
        settings.update(num_axes=case.pick(None, -1, count))
    case.layer(type, bottoms, **{f"{type.lower()}_param": settings})


def eltwise(case):
    shape, count, operation = case.shape(case.integer(1, 4)), case.integer(2, 4), case.pick(None, "SUM", "PROD", "MAX")
    if operation == "MAX":
        case.hardship.avoid("nan")
    factors = [case.number(0.1, 2) * case.pick(1, -1) for _ in range(count)] if operation == "SUM" else None
    case.layer(
        "Eltwise", [case.input(shape) for _ in range(count)], eltwise_param={"operation": operation, "coeff": factors}
    )


def reduction(case):
    shape, operation = case.shape(case.integer(1, 4)), case.pick(None, "SUM", "ASUM", "SUMSQ", "MEAN")
    settings = {
        "operation": operation,
        "axis": case.maybe(case.axis(len(shape))),
        "coeff": case.maybe(case.number(0.1, 2)),
    }
    case.layer("Reduction", case.input(shape), reduction_param=settings)


def arg_max(case):
    case.hardship.avoid("nan")
    case.has_gradients, shape = False, case.shape(case.integer(2, 5), 3)
    settings = {
        "top_k": case.maybe(case.integer(1, 3)),
        "out_max_val": case.maybe(True),
        "axis": case.maybe(case.axis(len(shape))),
    }
    case.layer("ArgMax", case.input(shape, case.random.randint(5, size=shape)), argmax_param=settings)


def recurrent(case):
    case.hardship.avoid("nan", "infinity", "overflow")
    type, steps, streams, units = case.pick("LSTM", "RNN"), case.integer(1, 6), case.integer(1, 3), case.integer(1, 5)
    cont = case.input([steps, streams], case.random.rand(steps, streams) < 0.7, is_setting=True)
    bottoms = [case.input([steps, streams, *case.shape(case.integer(1, 2))]), cont]
    bottoms += [case.input([streams, *case.shape(case.integer(1, 2))]) for _ in range(case.chance(0.3))]
    states = case.chance(0.4) * (2 if type == "LSTM" else 1)
    bottoms += [case.input([1, streams, units]) for _ in range(states)]
    case.has_gradients = False  # Caffe refuses to be forced through `cont`.
    case.layer(type, bottoms, 1 + states, recurrent_param={"num_output": units, "expose_hidden": bool(states) or None})


def lstm_unit(case):
    case.hardship.avoid("nan")
    case.has_gradients, streams, units = False, case.integer(1, 4), case.integer(1, 4)
    cont = case.input([1, streams], case.random.choice([0, 0.5, 1], streams), is_setting=True)
    case.layer("LSTMUnit", [case.input([1, streams, units]), case.input([1, streams, 4 * units]), cont], 2)


def class_losses(case):
    case.hardship.avoid("nan", "infinity", "misfit")
    case.has_gradients, shape = False, case.shape(case.integer(2, 4), 2)
    axis, ignored = case.integer(1, len(shape) - 1), case.maybe(1)
    others = shape[:axis] + shape[axis + 1 :]
    labels = case.random.randint(shape[axis], size=others)
    labels.flat[0] = 0
    bottoms = [case.input(shape, case.random.randint(4, size=shape)), case.input(others, labels, is_setting=True)]
    modes = case.pick(
        {}, {"normalize": case.chance()}, {"normalization": case.pick("FULL", "VALID", "BATCH_SIZE", "NONE")}
    )
    case.layer("SoftmaxWithLoss", bottoms, softmax_param={"axis": axis}, loss_param=dict(modes, ignore_label=ignored))
    accuracy = {"axis": axis, "top_k": case.integer(1, 2), "ignore_label": ignored}
    case.layer("Accuracy", bottoms, case.integer(1, 2), accuracy_param=accuracy)


def other_losses(case):
    case.hardship.avoid("nan", "infinity", "overflow", "misfit")
    case.has_gradients, shape = False, case.shape(2, 2)
    x = case.input(shape, np.abs(case.normal(*shape)))

    def labels(shape, count):
        return case.input(shape, case.random.randint(count, size=shape), is_setting=True)

    type = case.pick("Euclidean", "Hinge", "Contrastive", "MultinomialLogistic", "SigmoidCrossEntropy") + "Loss"
    if type == "ContrastiveLoss":
        settings = {"margin": case.maybe(3), "legacy_version": case.maybe(True)}
        case.layer(type, [x, case.input(shape), labels(shape[:1], 2)], contrastive_loss_param=settings)
    elif type in ("EuclideanLoss", "SigmoidCrossEntropyLoss"):
        settings = {"ignore_label": case.maybe(0), "normalization": case.pick(None, "FULL", "VALID", "NONE")}
        case.layer(type, [x, labels(shape, 2)], loss_param=settings)
    else:
        case.layer(type, [x, labels(shape[:1], shape[1])], hinge_loss_param={"norm": case.maybe("L2")})


FAMILIES = [
    *(convolution, convolution, deconvolution, im2col, inner_product, embed),
    *(max_pooling, average_pooling, global_pooling, pyramid_pooling),
    *(activation, activation, exponents, softmax, batch_norm, local_response, mean_variance),
    *(scale_and_bias, eltwise, reduction, arg_max, recurrent, lstm_unit, class_losses, other_losses),
]
