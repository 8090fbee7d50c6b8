"""Special functions, random numbers, ranks and bins, bits, and small operators on indices."""

import numpy as np
import tensorflow.compat.v1 as tf
from drawing import IS_VERSION_2

SPECIAL = """
    BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1
    Dawsn Digamma Digamma Erfinv Expint FresnelCos FresnelSin Lgamma Lgamma Ndtri Spence"""


def special_of_one(draw):
    operator, dtype = draw.choice(SPECIAL), draw.choice("float32 float64")
    draw.hardship.avoid("overflow", "infinity")  # Eigen's series lose the phase of a huge number, or give NaN.
    x = draw.array(draw.shape(0, 2), dtype) * (0.5 if operator in ("Erfinv", "Ndtri") else 3)
    # At digamma's poles TensorFlow 1.15 gives other values than 2.
    has_poles = draw.chance(0.3) and (IS_VERSION_2 or operator != "Digamma")
    return draw.op(operator, x=draw.fed(np.asarray(np.round(x * 2) / 2 if has_poles else x, dtype)))


def special_of_several(draw):
    operator, dtype = draw.choice("Zeta Polygamma Igamma Igammac Betainc NextAfter"), draw.choice("float32 float64")
    draw.hardship.avoid("overflow", "infinity")
    shape = draw.shape(0, 2)

    def uniform(low, high, whole=False):
        own = draw.choice([shape, []]) if operator == "Betainc" else draw.broadcastable(shape)
        x = draw.random.uniform(low, high, own)
        return draw.fed(np.asarray(np.round(x) if whole or draw.chance(0.2) else x, dtype))

    if operator == "Zeta":
        return draw.op(operator, x=uniform(0.5, 6), q=uniform(0.1, 5))
    if operator == "Polygamma":
        return draw.op(operator, a=uniform(0, 4, whole=True), x=uniform(0.6, 6))
    if operator == "Betainc":
        return draw.op(operator, a=uniform(0.6, 5), b=uniform(0.6, 5), x=uniform(-0.1, 1.1))
    if operator == "NextAfter":
        x = uniform(1, 3)
        return (draw.op(operator, x1=x, x2=uniform(1, 3)) - x) / np.finfo(dtype).eps
    a = uniform(0.6, 8)
    draw.held.add(a.op.name)  # A derivative by it is refused.
    return draw.op(operator, a=a, x=uniform(-0.4, 9))


def seed_of(draw):
    dtype = draw.choice("int32 int64")
    return draw.fed(draw.random.randint(np.iinfo(dtype).min, np.iinfo(dtype).max, 2, dtype))


def stateless(draw):
    kind = draw.choice("RandomUniform RandomNormal TruncatedNormal RandomUniformInt RandomUniformFullInt")
    arguments, version = {"shape": draw.setting(draw.shape(0, 3, 7))}, draw.choice(["", "V2"])
    if not version:
        arguments["seed"] = seed_of(draw)
    elif draw.chance():
        arguments["key"], arguments["counter"] = draw.op("StatelessRandomGetKeyCounter", seed=seed_of(draw))
        arguments["alg"] = draw.choice([3, draw.op("StatelessRandomGetAlg")])
    else:
        # The counter is about to carry.
        arguments.update(key=tf.constant([2**63 + 5], "uint64"), counter=tf.constant([2**64 - 2, 7], "uint64"), alg=1)
    if kind == "RandomUniformInt":
        dtype = draw.choice("int32 int64")
        low, high = draw.choice([(-3, 8), (0, 1), (np.iinfo(dtype).min, np.iinfo(dtype).max)])
        arguments.update(minval=draw.setting(low, dtype), maxval=draw.setting(high, dtype))
    else:
        arguments["dtype"] = draw.choice("int32 int64 uint32 uint64" if "Int" in kind else "float16 float32 float64")
    drawn = draw.op("Stateless" + kind + version, **arguments)
    # The bits, lest a tolerance hide a difference.
    return tf.bitcast(drawn, "int%d" % (8 * drawn.dtype.size)) if kind == "RandomUniform" else drawn


def stateless_choices(draw):
    draw.hardship.avoid("overflow")
    if draw.chance():
        logits, count = draw.input(draw.integers(2, 1, 4)), draw.setting(draw.integer(0, 5), "int32")
        return draw.op("StatelessMultinomial", logits=logits, num_samples=count, seed=seed_of(draw))
    key, counter = draw.op("StatelessRandomGetKeyCounter", seed=seed_of(draw))
    return draw.op("StatelessShuffle", value=draw.input(draw.shape(1, 2, 9)), key=key, counter=counter, alg=1)


def generator(draw):
    with draw.graph.as_default():
        state = tf.Variable(draw.random.randint(-(2**63), 2**63 - 1, 3, "int64"), use_resource=True)
    draws = tf.random.Generator(state=state, alg="philox")
    with tf.control_dependencies([draws.normal([3])]):
        return draws.uniform(draw.setting(draw.shape(0, 2)))


def ranks_and_bins(draw):
    operator = draw.choice("NthElement LowerBound UpperBound HistogramFixedWidth UniqueWithCounts UniqueV2")
    dtype, shape = draw.choice("float32 float64 int32 int64"), draw.shape(1, 3, 7)
    draw.hardship.avoid("nan")  # It has no place in an order.
    if operator == "NthElement":
        n = draw.setting(draw.integer(0, shape[-1] - 1), "int32")
        return draw.op(operator, input=draw.input(shape, dtype), n=n, reverse=draw.chance())
    if operator.endswith("Bound"):
        rows = draw.fed(np.sort(draw.array([shape[0], draw.integer(1, 9)], dtype)))
        return draw.op(operator, sorted_inputs=rows, values=draw.input([shape[0], 4], dtype))
    if operator == "HistogramFixedWidth":
        draw.hardship.avoid("overflow", "infinity")
        ends, count = draw.setting([draw.integer(-3, 0), draw.integer(1, 6)], dtype), draw.integer(1, 7)
        return draw.op(operator, values=draw.input(shape, dtype), value_range=ends, nbins=draw.setting(count, "int32"))
    x = (draw.array(shape, "int32") % 2).astype(dtype)
    if operator == "UniqueWithCounts":
        return draw.op(operator, x=draw.fed(x.ravel()), out_idx=draw.choice("int32 int64"))
    axis = draw.setting([draw.axis(x.ndim)] if x.ndim > 1 or draw.chance() else [])
    return draw.op(draw.choice("UniqueV2 UniqueWithCountsV2"), x=draw.fed(x), axis=axis)


def bits(draw):
    kinds = "uint8 int8 int16 uint16 int32 int64 float16 float32 float64 complex64"
    source, target, shape = np.dtype(draw.choice(kinds)), np.dtype(draw.choice(kinds)), draw.shape(0, 2)
    shape += [target.itemsize // source.itemsize] * (target.itemsize > source.itemsize)
    # Without the bit 0x40, no float is NaN or infinite.
    data = draw.random.randint(0, 256, [*shape, source.itemsize], np.uint8) & 0xBF
    x = draw.fed(data.view(source).reshape(shape))
    if source.kind in "iu" and draw.chance(0.3):
        return draw.op("PopulationCount", x=x)
    return draw.op("Bitcast", input=x, type=target.name)


def index_arithmetic(draw):
    kind, shape = draw.choice("unravel inplace format offset logsumexp"), draw.shape(1, 3)
    if kind == "unravel":
        indices = draw.random.randint(0, np.prod(shape), draw.shape(0, 1))
        return draw.op("UnravelIndex", indices=draw.setting(indices, "int32"), dims=draw.setting(shape, "int32"))
    if kind == "inplace":
        draw.hardship.avoid("empty")
        rows = draw.setting(draw.integers(3, 0, shape[0] - 1), "int32")
        x = draw.op("Empty", shape=draw.setting(shape, "int32"), dtype="float32", init=True) + draw.input(shape)
        return draw.op(draw.choice("InplaceUpdate InplaceAdd InplaceSub"), x=x, i=rows, v=draw.input([3, *shape[1:]]))
    if kind == "format":
        formats = dict(zip(("src_format", "dst_format"), draw.random.permutation(["NHWC", "NCHW"]).tolist()))
        if draw.chance():
            return draw.op("DataFormatDimMap", x=draw.setting(draw.integers(3, -4, 3)), **formats)
        entries = draw.input(draw.choice([[4], [4, 2]] + [[2]] * IS_VERSION_2), "int32")
        return draw.op("DataFormatVecPermute", x=entries, **formats)
    if kind == "offset":
        shapes = [draw.setting([length, *shape], "int32") for length in draw.integers(3, 1, 5)]
        return draw.op("ConcatOffset", concat_dim=draw.choice([0, -1 - len(shape)]), shape=shapes)
    draw.hardship.avoid("nan", "infinity")
    x, axis = draw.input(shape), draw.setting(draw.axis(len(shape)))
    # TensorFlow 1.15 starts an exclusive one from the lowest finite number.
    return draw.op(
        "CumulativeLogsumexp", x=x, axis=axis, exclusive=IS_VERSION_2 and draw.chance(), reverse=draw.chance()
    )


FAMILIES = [special_of_one, special_of_one, special_of_several, stateless, stateless, stateless_choices]
FAMILIES += [ranks_and_bins, ranks_and_bins, bits, index_arithmetic] + [generator] * IS_VERSION_2
