"""Strings, as any bytes."""

import re

import numpy as np
import tensorflow.compat.v1 as tf
from drawing import IS_VERSION_2

PLAIN = [*"aaabbBZ019   ,.-_|\t\n\r\v\0éÉßΣİ語😀\xa0", "ab", "the ", "<br />"]
MALFORMED = [b"\xff", b"\x80", b"\xc3", b"\xe8\xaa", b"\xed\xa0\x80", b"\xf0\x9f\x98"]
PATTERNS = re.findall(r"\S+", r"a ab a* b+ \s+ . ^ $ \b (a)|(b) (\w)(\w) [^a-z] \pL+ (?i)b [[:punct:]] \d x? a|ab \. é")
PATTERNS += ["[ab,]", "<br />", r'[!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']']
FRACTIONS = re.findall(r"\S+", "1.5 -.25 3. 0.1 1e-3 1E+10 1e60 -inf NaN 0x1F 1e-45 16777217 16777217.0000000001")
NUMBERS = ["0", "-0", "7", " 12 ", "-345", "007", "2147483647", "-2147483648", "\t9\n"]


def texts(draw, shape, most=8):
    pieces = [each.encode() for each in PLAIN] + MALFORMED * draw.chance(0.3)
    count = int(np.prod(shape))
    made = [b"".join(draw.choice(pieces) for _ in range(draw.integer(0, most))) for _ in range(count)]
    return np.array(made, object).reshape(shape)


def fed_texts(draw, lowest_rank=0, highest_rank=3, most=8):
    return draw.fed(texts(draw, draw.shape(lowest_rank, highest_rank, 4), most))


def splits_for(draw, rows, dtype="int64", longest=4):
    return np.cumsum([0, *draw.integers(rows, 0, longest)]).astype(dtype)


def editing(draw):
    x, unit = fed_texts(draw), draw.choice("BYTE UTF8_CHAR")
    operator = draw.choice("StringLower StringUpper StringStrip StringLength EncodeBase64")
    if operator == "EncodeBase64":
        encoded = draw.op(operator, input=x, pad=draw.chance())
        return [encoded, draw.op("DecodeBase64", input=encoded)]
    settings = {"StringLength": {"unit": unit}, "StringStrip": {}}.get(
        operator, {"encoding": draw.choice(["", "utf-8"])}
    )
    return draw.op(operator, input=x, **settings)


def substrings(draw):
    shape = draw.shape(0, 2, 3)
    own = draw.choice([[], shape, shape[-1:]])
    start, count = (draw.setting(draw.random.randint(low, 4, own), "int32") for low in (-3, -1))
    x = draw.fed(np.array(texts(draw, shape) + draw.choice([b"", b"xyz"]), object))
    draw.hardship.avoid("misfit")  # TensorFlow broadcasts for ranks 1 and 2 only.
    return draw.op("Substr", input=x, pos=start, len=count, unit=draw.choice("BYTE UTF8_CHAR"))


def patterns(draw):
    x, pattern, kind = fed_texts(draw, most=draw.choice([2, 8])), draw.choice(PATTERNS), draw.choice(["", "Static"])
    if draw.chance(0.25):
        return draw.op(kind + "RegexFullMatch", input=x, pattern=draw.choice([pattern, ".*%s.*" % pattern]))
    rewrite = draw.choice(["", "", " ", "-", r"<\0>", r"\1", r"\2\\\1"])
    return draw.op(kind + "RegexReplace", input=x, pattern=pattern, rewrite=rewrite, replace_global=draw.chance(0.8))


def splitting(draw):
    x = fed_texts(draw, 1, 1, 12)
    if draw.chance():
        delimiter = draw.choice(["", " ", " ", ", ", "]^-a", "é"])
        return draw.op("StringSplit", input=x, delimiter=delimiter, skip_empty=draw.chance())
    separator = draw.choice(["", "", " ", "a", "ab", "é"])
    return draw.op("StringSplitV2", input=x, sep=separator, maxsplit=draw.choice([-1, -1, -1, 0, 1, 2]))


def joining(draw):
    shape, separator = draw.shape(0, 3, 3), draw.choice(["", " ", "--"])
    if draw.chance(0.4):
        parts = [draw.fed(texts(draw, draw.choice([shape, shape, []]))) for _ in range(draw.integer(1, 3))]
        return draw.op("StringJoin", inputs=parts, separator=separator)
    x, axes = draw.fed(texts(draw, shape)), draw.setting(draw.axes(len(shape)), "int32")
    return draw.op("ReduceJoin", inputs=x, reduction_indices=axes, keep_dims=draw.chance(), separator=separator)


def ngrams(draw):
    splits = splits_for(draw, draw.integer(1, 4), draw.choice("int32 int64"), draw.choice([1, 5]))
    if not IS_VERSION_2:
        splits += np.arange(len(splits), dtype=splits.dtype)  # For an empty row, TensorFlow 1.15 reads stray memory.
    return draw.op(
        "StringNGrams",
        data=draw.fed(texts(draw, [splits[-1]], 2)),
        data_splits=draw.setting(splits, splits.dtype.name),
        separator=draw.choice(["", " ", "|"]),
        ngram_widths=tuple(draw.integers(draw.integer(1, 3), 1, 4)),
        left_pad="<",
        right_pad=draw.choice([">", ""]),
        pad_width=draw.choice([0, 0, -1, 1, 2]),
        preserve_short_sequences=draw.chance(),
    )


def parsing_numbers(draw):
    dtype = draw.choice("float32 float32 float64 int32 int64")
    words = np.array([each.encode() for each in NUMBERS + FRACTIONS * ("float" in dtype)], object)
    x = draw.fed(words[draw.random.randint(len(words), size=draw.shape(1, 2))])
    return draw.op("StringToNumber", string_tensor=x, out_type=tf.as_dtype(dtype))


def printing_numbers(draw):
    dtype = draw.choice(
        "float32 float32 float64 int32 int64 int64 int8 bool complex64" + " uint8 float16" * IS_VERSION_2
    )
    x, notation = draw.input(draw.shape(0, 2), dtype, edges=dtype != "complex64"), draw.integer(0, 2)
    settings = (
        {"width": draw.choice([-1, 3, 12]), "fill": draw.choice(["", "0", " ", "+", "-"])} if draw.chance() else {}
    )
    if "float" in dtype or "complex" in dtype:
        settings.update(precision=draw.choice([-1, 0, 3]), scientific=notation == 1, shortest=notation == 2)
    if dtype == "bool" and not IS_VERSION_2:
        settings = {}
    return draw.op("AsString", input=x, **settings)


def formatting(draw):
    def tensor():
        dtype, shape = draw.choice("float32 float64 int32 bool text"), draw.shape(0, 3)
        if dtype == "bool":
            draw.hardship.avoid("empty")  # TensorFlow 2 prints no brackets for that one dtype.
        # TensorFlow 1.15 also escapes what is not ASCII.
        is_text = dtype == "text" and IS_VERSION_2
        return draw.fed(texts(draw, shape, 3)) if is_text else draw.input(shape, dtype.replace("text", "int64"), True)

    inputs = [tensor() for _ in range(draw.integer(1, 2))]
    # With 0, TensorFlow 1.15 hides a scalar too.
    template, shown = "is {};" * len(inputs), draw.choice([-1, 1, 2, 3] + [0] * IS_VERSION_2)
    return draw.op("StringFormat", inputs=inputs, template=template, placeholder="{}", summarize=shown)


def hashing(draw):
    x, buckets = fed_texts(draw, most=draw.choice([4, 20, 90])), draw.choice([1, 10, 1000, 2**63 - 1])
    key = tuple(draw.choice([0, 133, 137, 2**62 + 5, -3]) for _ in range(2))
    return [
        draw.op("StringToHashBucket", string_tensor=x, num_buckets=buckets),
        draw.op("StringToHashBucketFast", input=x, num_buckets=buckets),
        draw.op("StringToHashBucketStrong", input=x, num_buckets=buckets, key=key),
    ]


def fingerprints(draw):
    x = fed_texts(draw, 1) if draw.chance() else draw.input(draw.shape(1, 3), draw.choice("float32 int64 uint8 bool"))
    return draw.op("Fingerprint", data=x, method="farmhash64")


def error_handling(draw):
    return {"errors": draw.choice("replace replace ignore strict"), "replacement_char": draw.choice([0xFFFD, 63])}


def decoding_unicode(draw):
    encoding = draw.choice("UTF-8 UTF-8 utf8 latin1 US-ASCII UTF-16-BE UTF-16LE UTF-32-BE")
    x = texts(draw, draw.shape(1, 2))
    if "16" in encoding or "32" in encoding:
        x = np.frompyfunc(lambda each: each.decode(errors="replace").encode(encoding), 1, 1)(x)
    settings = dict(error_handling(draw), input=draw.fed(x), input_encoding=encoding)
    settings["replace_control_characters"] = draw.chance(0.3)
    if draw.chance(0.3):
        return draw.op("UnicodeTranscode", output_encoding=draw.choice("UTF-8 UTF-16-BE UTF-32-BE"), **settings)
    results = draw.op(draw.choice("UnicodeDecode UnicodeDecodeWithOffsets"), **settings)
    return [*results, draw.op("UnicodeScript", input=results[1])]


def encoding_unicode(draw):
    splits = splits_for(draw, draw.integer(1, 4))
    # TensorFlow 1.15 lets surrogates through where it should ignore them.
    points = draw.random.choice(
        [0, 65, 233, 0x8A9E, 0x1F600, -1, 0x110000] + [0xD800, 0xFFFE] * IS_VERSION_2, splits[-1]
    )
    return draw.op(
        "UnicodeEncode",
        input_values=draw.fed(points.astype("int32")),
        input_splits=draw.setting(splits, "int64"),
        output_encoding=draw.choice("UTF-8 UTF-16-BE UTF-32-BE"),
        **error_handling(draw),
    )


FAMILIES = [
    *(editing, substrings, patterns, splitting, joining, ngrams, parsing_numbers, printing_numbers, formatting),
    *(hashing, fingerprints, decoding_unicode, encoding_unicode),
]
