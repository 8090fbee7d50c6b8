"""Fake quantisation, and weights stored as codes."""

import numpy as np
import tensorflow.compat.v1 as tf


def range_of(draw, shape=()):
    low = draw.random.uniform(-3, 0.5, shape)
    return np.float32(low), np.float32(low + draw.random.uniform(0.2, 5, shape))


def fake_quant(draw):
    form, shape = draw.choice("Args Vars VarsPerChannel"), draw.shape(1)
    low, high = range_of(draw, shape[-1:] if form == "VarsPerChannel" else ())
    low, high = (float(each) if form == "Args" else draw.setting(each, "float32") for each in (low, high))
    options = {"num_bits": draw.choice([2, 4, 8, 8, 16]), "narrow_range": draw.chance()}
    return draw.op("FakeQuantWithMinMax" + form, inputs=draw.input(shape), min=low, max=high, **options)


def dequantizing(draw):
    dtype, shape = draw.choice([tf.quint8, tf.qint8, tf.quint16, tf.qint16, tf.qint32]), draw.shape(1, 3)
    limits = np.iinfo(dtype.name[1:])
    codes = draw.random.randint(limits.min, limits.max, shape).astype(limits.dtype)
    options = {"mode": draw.choice("MIN_COMBINED MIN_FIRST SCALED")}
    if draw.chance(0.3):
        options.update(axis=draw.integer(0, len(shape) - 1), narrow_range=draw.chance())
    low, high = (
        draw.setting(x, "float32") for x in range_of(draw, [shape[options["axis"]]] if "axis" in options else ())
    )
    draw.notes.append(dtype.name)
    return draw.op("Dequantize", input=tf.constant(codes, dtype), min_range=low, max_range=high, **options)


def round_trip(draw):
    draw.hardship.avoid("nan")  # Whether one reaches the range depends on its place in a vector.
    version, shape = draw.integer(2, 4), draw.shape(1, 3)
    options = {name: draw.chance() for name in ("signed_input", "range_given", "narrow_range")}
    if version != 3:
        options["round_mode"] = draw.choice("HALF_TO_EVEN HALF_UP")
    if draw.chance(0.3):
        options["axis"] = draw.integer(0, len(shape) - 1)
    low, high = range_of(draw, [shape[options["axis"]]] if "axis" in options else ())
    options.update(input_min=low, input_max=high, num_bits=draw.choice([3, 8]))
    return draw.op("QuantizeAndDequantizeV%d" % version, input=draw.input(shape), **options)


FAMILIES = [fake_quant, dequantizing, round_trip]
