"""Preprocessing layers for numbers, images, sound, categories and text."""

import numpy as np
from drawing import VERSION, keras

EXTREMES = ("nan", "infinity", "overflow", "empty", "misfit")
MODES = "int one_hot multi_hot count"
WORDS = ["the", "The", "cat", "sat,", "on", "a", "mat!", "it's", "Über", "naïve", "42", "dog", "[UNK]", "x-ray"]
AUGMENTATIONS = {
    "": "AugMix AutoContrast CutMix Equalization MixUp Mosaic RandAugment RandomColorJitter RandomElasticTransform "
    "RandomErasing RandomFlip RandomGaussianBlur RandomGrayscale RandomInvert RandomPerspective RandomShear "
    "Solarization",
    "factor": "RandomBrightness RandomColorDegeneration RandomContrast RandomHeight RandomHue RandomRotation "
    "RandomSaturation RandomSharpness RandomWidth RandomZoom",
}


def _format(draw):
    return draw.some(data_format="channels_first") if VERSION >= (3,) else {}


def _pixels(draw, options, channels=None, dtypes="float32 float32 uint8"):
    draw.hardship.avoid(*EXTREMES, "stray")
    sizes, channels = draw.integers(2, 3, 9), channels or draw.integer(1, 3)
    shape = (draw.batch, channels, *sizes) if options.get("data_format") else (draw.batch, *sizes, channels)
    pixels = draw.random.randint(0, 256, shape).astype(draw.choice(dtypes))
    return draw.fed(pixels, free=[2, 3] if options.get("data_format") else [1, 2])


def rescaling(draw):
    scale, offset = (draw.choice([0.5, [0.1, 0.2, 0.3]]) for _ in range(2))
    return draw.layer("Rescaling", scale, **draw.some(offset=offset))(_pixels(draw, {}, 3))


def normalization(draw):
    item = draw.integers(draw.integer(1, 3), 2, 4)
    axis = draw.choice([-1, -1, None, 1, (1, 2)])
    options = draw.some(invert=True) if VERSION >= (2, 10) else {}
    if draw.chance(0.4):
        shape = () if axis is None or draw.chance(0.3) else tuple(np.take((0, *item), np.atleast_1d(axis)))
        options.update(mean=draw.normal(shape).tolist(), variance=np.abs(draw.normal(shape)).tolist())
    layer = draw.layer("Normalization", axis=axis, **options)
    if "mean" not in options:
        layer.adapt(3 * draw.normal((8, *item)) + 1)
    draw.kept.append(layer)
    return layer(draw.input(*item))


def resizing(draw):
    options = dict(_format(draw), **draw.some(**{draw.choice("crop_to_aspect_ratio pad_to_aspect_ratio"): True}))
    options.update(draw.some(antialias=True, fill_value=9.0) if VERSION >= (3,) else {})
    method = draw.choice("bilinear bilinear nearest bicubic area lanczos3 lanczos5 gaussian mitchellcubic")
    # Keras 3 rounds the result to the image's integers, and with the other methods a half may fall either way.
    is_exact = method in ("bilinear", "nearest") and "antialias" not in options
    x = _pixels(draw, options, dtypes="float32 uint8" if is_exact else "float32")
    return draw.layer("Resizing", *draw.integers(2, 2, 9), method, **options)(x)


def cropping_to_size(draw):
    options = _format(draw)
    return draw.layer(draw.choice("CenterCrop RandomCrop"), *draw.integers(2, 2, 7), **options)(_pixels(draw, options))


def augmentation(draw):
    needs, x = draw.choice(sorted(AUGMENTATIONS)), _pixels(draw, {}, 3)
    layer = draw.layer(draw.choice(AUGMENTATIONS[needs]), *[0.3] * bool(needs))
    return (keras.Sequential([layer, draw.layer("RandomTranslation", 0.1, 0.2)]) if draw.chance(0.3) else layer)(x)


def adaptive_equalization(draw):
    options = dict(_format(draw), **draw.some(clip_limit=draw.choice([0, 40.0]), value_range=(-256, 256)))
    layer = draw.layer("ContrastLimitedAdaptiveHistogramEqualization", tile_grid_size=draw.integers(2, 1, 3), **options)
    return layer(_pixels(draw, options, dtypes="float32"))


def spectrogram(draw):
    draw.hardship.avoid(*EXTREMES)
    if VERSION < (3,):
        return rescaling(draw)
    if draw.chance():
        options = draw.some(sequence_length=draw.choice([11, 12]), window="hamming", power_to_db=False, top_db=15.0)
        options.update(draw.some(mag_exp=1.0, max_freq=6000.0, ref_power=3.0))
        return draw.layer("MelSpectrogram", 16, 5, num_mel_bins=4, **options)(draw.input(40))
    # A named window needs SciPy, and the kernels that hold it are drawn anew anyway.
    options = dict(_format(draw), window=None, **draw.some(frame_step=3, padding="same", expand_dims=True))
    layer = draw.layer("STFTSpectrogram", draw.choice("log magnitude psd real imag angle stft"), 8, **options)
    return layer(draw.image(1, options.get("data_format", "channels_last"), sizes=[20]))


def _columns(draw):
    draw.hardship.avoid(*EXTREMES)
    # Called eagerly, Keras 2 takes a batch of one number for a column.
    return (draw.batch, *draw.choice([(1,), (1,), (3,), () if draw.batch > 1 else (1,), (2, 2)]))


def _integers(draw, shape, highest=6):
    return draw.fed(draw.random.randint(0, highest, shape).astype(draw.choice("int32 int64")))


def _words(draw, shape, words=(*WORDS, "")):
    return draw.fed(draw.random.choice(words, shape))


def category_encoding(draw):
    shape, mode = _columns(draw), draw.choice("one_hot multi_hot count")
    x = _integers(draw, shape)
    keywords = {"count_weights": draw.fed(draw.normal(shape))} if mode == "count" and draw.chance() else {}
    return draw.layer("CategoryEncoding", 6, mode)(x, **keywords)


def discretization(draw):
    is_adapted = draw.chance()
    options = {"num_bins": draw.integer(2, 7)} if is_adapted else {"bin_boundaries": [-0.5, 0.0, 0.5]}
    layer = draw.layer("Discretization", output_mode=draw.choice(MODES), **options)
    if is_adapted:
        layer.adapt(draw.normal((50, 1)))
    draw.kept.append(layer)
    return layer(draw.fed(np.round(4 * draw.normal(_columns(draw))) / 4))


def hashing(draw):
    shape, mode = _columns(draw), draw.choice(MODES)
    if draw.chance(0.4):
        features = [draw.choice([_words, _integers])(draw, shape) for _ in range(draw.integer(2, 3))]
        return draw.layer("HashedCrossing", 7, output_mode=mode)(tuple(features))
    make, masked = draw.choice([(_words, ""), (_integers, 0)])
    options = draw.some(mask_value=masked, salt=draw.choice([7, (1, 2)]))
    return draw.layer("Hashing", draw.integer(1, 9), output_mode=mode, **options)(make(draw, shape))


def _with_vocabulary(draw, kind, tokens, samples, **options):
    """A given vocabulary is in the configuration, and an adapted one in a file of the archive."""
    if options["output_mode"] != "int" and draw.chance(0.3):
        options.update(max_tokens=12, pad_to_max_tokens=True)
    if draw.chance():
        options.update(
            {"idf_weights": [0.5 + i for i in range(len(tokens))]} if options["output_mode"] == "tf_idf" else {}
        )
        layer = draw.layer(kind, vocabulary=tokens, **options)
    else:
        layer = draw.layer(kind, **options)
        layer.adapt(samples)
        draw.containers &= {"keras", "folder"}
    draw.kept.append(layer)
    return layer


def lookup(draw):
    shape, is_text = _columns(draw), draw.chance()
    kind, tokens = ("StringLookup", WORDS[2:9]) if is_text else ("IntegerLookup", [4, 9, 2, 7, 3])
    options = draw.some(num_oov_indices=draw.choice([0, 2, 3]), mask_token="" if is_text else 0)
    options.update(draw.some(oov_method="farmhash") if VERSION >= (3,) and not is_text and draw.chance() else {})
    options.update(output_mode=draw.choice(MODES + " int tf_idf"), invert=draw.chance(0.3))
    layer = _with_vocabulary(draw, kind, tokens, draw.random.choice(tokens, (6, 2)), **options)
    return layer(_words(draw, shape) if is_text and not options["invert"] else _integers(draw, shape, 10))


def text_vectorization(draw):
    draw.hardship.avoid(*EXTREMES)

    def lines(count):
        words = (draw.random.choice(WORDS, draw.integer(0, 6)) for _ in range(count))
        return np.array([draw.choice([" ", "  ", "\t"]).join(each) for each in words])

    options = draw.some(standardize=draw.choice([None, "lower", "strip_punctuation"]), ngrams=draw.choice([2, (2, 3)]))
    options.update(output_mode=draw.choice("int int multi_hot count tf_idf"))
    options.update(split=draw.choice(["whitespace", "whitespace", "whitespace", "character", None]))
    options.update(draw.some(output_sequence_length=4) if options["output_mode"] == "int" else {})
    layer = _with_vocabulary(draw, "TextVectorization", ["the", "cat", "a", "on a", "sat", "t"], lines(9), **options)
    return layer(draw.fed(lines(draw.batch)[:, None] if draw.chance() else lines(draw.batch)))


def feature_space(draw):
    import tensorflow as tf

    draw.hardship.avoid(*EXTREMES)
    draw.containers &= {"keras", "folder"}
    kinds = {"x0": "float_normalized", "x1": "string_categorical", "x2": "integer_hashed", "x3": "float_discretized"}
    space = keras.utils.FeatureSpace(kinds, crosses=[("x1", "x2")], crossing_dim=4, num_discretization_bins=3)

    def columns(rows):
        shape = (rows, 1)
        return [
            draw.normal(shape),
            draw.random.choice(WORDS[:5], shape),
            draw.random.randint(9, size=shape, dtype=np.int64 if VERSION < (3,) else np.int32),
            draw.normal(shape),
        ]

    space.adapt(tf.data.Dataset.from_tensors(dict(zip(kinds, columns(9)))))
    draw.kept += space.preprocessors.values()
    draw.inputs, draw.feeds = [space.get_inputs()[name] for name in kinds], dict(zip(kinds, columns(draw.batch)))
    return space.get_encoded_features()


FAMILIES = [rescaling, normalization, resizing, cropping_to_size, augmentation, category_encoding, discretization]
FAMILIES += [spectrogram, hashing, lookup, text_vectorization, feature_space] if VERSION >= (2, 13) else []
FAMILIES += [adaptive_equalization] * hasattr(keras.layers, "ContrastLimitedAdaptiveHistogramEqualization")
FAMILIES = FAMILIES if VERSION >= (2, 6) else []
