"""tf.Example and its relatives, lines of CSV, and other strings that hold tensors."""

import gzip
import zlib

import numpy as np
import tensorflow.compat.v1 as tf
from drawing import IS_VERSION_2
from google.protobuf import json_format

KINDS = {"string": "bytes_list", "float32": "float_list", "int64": "int64_list"}
STRINGS = [b"", b"a", b"red", b"gr\xc3\xbcn", b"\xff\x00", b"two words"]


def strings(items):
    """With an object dtype, which keeps a final NUL."""
    return np.array(items, object)


def values(draw, dtype, count):
    if dtype == "string":
        return [draw.choice(STRINGS) for _ in range(count)]
    return (draw.array([count], dtype) * (draw.choice([1, 2**40]) if dtype == "int64" else 1)).tolist()


class Spec:
    """One feature: how it is parsed, and values for it that are mostly right."""

    def __init__(self, draw, key, layout):
        self.key, self.layout, self.dtype = key, layout, draw.choice(sorted(KINDS))
        self.shape = draw.shape(0, 2, 3)
        self.size = int(np.prod(self.shape))
        self.is_optional = layout != "dense" or draw.chance()
        count = 1 if layout == "padded" else self.size * self.is_optional
        default = tf.constant(values(draw, self.dtype, count), self.dtype)
        self.default = tf.reshape(default, [] if layout == "padded" else self.shape if count else [0])

    def fill(self, draw, feature, faults):
        if draw.chance(faults):
            dtype = draw.choice([self.dtype, self.dtype, *sorted(KINDS)])
            count = draw.choice([None, 0, 1, 2, 5])
        else:
            counts = {"dense": self.size, "padded": self.size * draw.integer(0, 3)}
            dtype, count = self.dtype, counts.get(self.layout, draw.integer(0, 3))
        feature.SetInParent()
        if count is not None:
            getattr(feature, KINDS[dtype]).SetInParent()
            getattr(feature, KINDS[dtype]).value.extend(values(draw, dtype, count))


def specs(draw, prefix, *layouts):
    return [[Spec(draw, prefix + layout + str(i), layout) for i in range(draw.integer(0, 2))] for layout in layouts]


def each(attribute, group):
    return [getattr(spec, attribute) for spec in group]


def record(draw, features, lists=None, faults=0.0):
    example = tf.train.Example() if lists is None else tf.train.SequenceExample()
    stored = (example.features if lists is None else example.context).feature
    stored["unasked"].int64_list.value.append(7)
    for spec in features:
        if not draw.chance(0.25 if spec.is_optional else faults):
            spec.fill(draw, stored[spec.key], faults)
    for spec in lists or []:
        if not draw.chance(0.25 if spec.is_optional else faults):
            steps = example.feature_lists.feature_list[spec.key].feature
            for _ in range(draw.integer(0, 3)):
                spec.fill(draw, steps.add(), faults)
    return example.SerializeToString()


def fed_records(draw, is_single, *parts):
    count = 1 if is_single else draw.choice([0, 1, 2, 3, 4])
    sound, faulty = ([record(draw, *parts, faults=faults) for _ in range(count)] for faults in (0, 0.15))
    return draw.fed(*(strings(x[0] if is_single else x) for x in (sound, faulty)))


def flat(results, is_single):
    """TensorFlow leaves the row splits of a single record's ragged features uninitialised."""
    unset = ("ragged_row_splits", "context_ragged_row_splits", "feature_list_ragged_outer_splits") * is_single
    return tf.nest.flatten([part for name, part in results._asdict().items() if name not in unset])


def example(draw):
    operator = draw.choice(["ParseExample", "ParseSingleExample"] + ["ParseExampleV2"] * 2 * IS_VERSION_2)
    sparse, dense, padded, ragged = specs(draw, "", "sparse", "dense", "padded", "ragged")
    dense += padded or [Spec(draw, "x", "dense")]
    is_single = operator == "ParseSingleExample" or (operator == "ParseExampleV2" and draw.chance(0.3))
    arguments = {
        "serialized": fed_records(draw, is_single, sparse + dense + ragged),
        "sparse_keys": each("key", sparse),
        "dense_keys": each("key", dense),
        "dense_defaults": each("default", dense),
        "sparse_types": each("dtype", sparse),
        "dense_shapes": [[None] * (spec.layout == "padded") + spec.shape for spec in dense],
    }
    if operator != "ParseExample":
        arguments.update(num_sparse=len(sparse))
    if operator != "ParseSingleExample":
        arguments.update(names=[])
    if operator == "ParseExampleV2":
        splits = [draw.choice("int32 int64") for _ in ragged]
        arguments.update(ragged_keys=each("key", ragged), ragged_value_types=each("dtype", ragged))
        arguments.update(ragged_split_types=splits)
    return flat(draw.op(operator, **arguments), is_single)


def sequence_example(draw):
    operator = draw.choice(["ParseSingleSequenceExample", "ParseSequenceExample"] + ["V2"] * 2 * IS_VERSION_2)
    sides = {side: specs(draw, side, "sparse", "dense", "ragged") for side in ("context", "feature_list")}
    sides["feature_list"][1].append(Spec(draw, "x", "dense"))
    is_single = "Single" in operator or (operator == "V2" and draw.chance(0.3))
    lists = sides["feature_list"][1]
    arguments = {
        "serialized": fed_records(
            draw, is_single, *([spec for group in groups for spec in group] for groups in sides.values())
        ),
        "debug_name": "" if is_single else [],
        "context_dense_defaults": each("default", sides["context"][1]),
        "feature_list_dense_types": each("dtype", lists),
        "feature_list_dense_missing_assumed_empty": [spec.key for spec in lists if spec.is_optional],
    }
    for side, (sparse, dense, ragged) in sides.items():
        arguments[side + "_sparse_keys"], arguments[side + "_dense_keys"] = each("key", sparse), each("key", dense)
        arguments[side + "_sparse_types"] = each("dtype", sparse)
        arguments[side + "_dense_shapes"] = each("shape", dense)
        if "Single" not in operator:
            arguments["N%s_sparse" % side], arguments["N%s_dense" % side] = len(sparse), len(dense)
        if operator == "V2":
            arguments[side + "_ragged_keys"] = each("key", ragged)
            arguments[side + "_ragged_value_types"] = each("dtype", ragged)
            arguments[side + "_ragged_split_types"] = [draw.choice("int32 int64") for _ in ragged]
    if operator == "V2":
        operator = "ParseSequenceExampleV2"
        arguments.pop("Ncontext_dense")
        arguments["feature_list_dense_missing_assumed_empty"] = each("is_optional", lists)
    return flat(draw.op(operator, **arguments), is_single)


CELLS = {
    "int32": ["0", "-7", " 12 ", "2147483647", '"3"'],
    "int64": ["5", "-9000000000", "007"],
    "float32": ["1.5", "-2e3", " .5", "7", "inf", "+1.25", "1e50", "0x1A"],
    "float64": ["0.1", "1E-300", "-Infinity", "3."],
    "string": ["red", " sky blue ", '"a,b"', '"say ""hi"""', "grün"],
}
FAULTY_CELLS = ["", "x", "1.5", '"open', 'a"b', '"a"b', "1,2", "3000000000", "+4", "1_0", "2\r", "\n3", " ", "1e", "\n"]


def csv(draw):
    dtypes = [draw.choice(sorted(CELLS)) for _ in range(draw.integer(1, 4))]
    delimiter, missing, quotes = draw.choice(list(",,;\t|")), draw.choice(["", "NA"]), draw.chance(0.8)
    chosen = sorted(draw.random.permutation(len(dtypes))[: draw.integer(1, len(dtypes))]) if draw.chance(0.3) else []
    optional = [draw.chance() for _ in dtypes]
    shape = draw.shape(0, 2, 3)

    def cell(dtype, may_lack, faults):
        sound = [each for each in CELLS[dtype] if quotes or '"' not in each] + ["", missing] * may_lack
        return draw.choice(FAULTY_CELLS if draw.chance(faults) else sound)

    def lines(faults):
        rows = [[cell(*pair, faults) for pair in zip(dtypes, optional)] for _ in range(int(np.prod(shape)))]
        return strings([delimiter.join(row).encode() for row in rows]).reshape(shape)

    defaults = [tf.constant(["-" if x == "string" else 9] * may_lack, x) for x, may_lack in zip(dtypes, optional)]
    return draw.op(
        "DecodeCSV",
        records=draw.fed(lines(0), lines(0.15)),
        record_defaults=[defaults[i] for i in chosen] or defaults,
        field_delim=delimiter,
        use_quote_delim=quotes,
        na_value=missing,
        select_cols=[int(i) for i in chosen],
    )


def raw(draw):
    dtype = draw.choice("uint8 int8 int16 uint16 int32 int64 float16 float32 float64")
    shape, width, is_padded = draw.shape(0, 2, 3), draw.integer(0, 3), draw.chance(0.4)
    # TensorFlow 1.15 misplaces padded numbers that are wider than a byte.
    is_padded &= IS_VERSION_2 or np.dtype(dtype).itemsize == 1

    def texts(is_even):
        rows = (draw.array([width if is_even else draw.integer(0, 4)], dtype) for _ in range(int(np.prod(shape))))
        return strings([row.astype(row.dtype.newbyteorder(order)).tobytes() for row in rows]).reshape(shape)

    order = draw.choice("< >")
    settings = {"out_type": dtype, "little_endian": order == "<"}
    if is_padded:
        length = draw.setting(width * np.dtype(dtype).itemsize, "int32")
        return draw.op("DecodePaddedRaw", input_bytes=draw.fed(texts(False)), fixed_length=length, **settings)
    return draw.op("DecodeRaw", bytes=draw.fed(texts(True), texts(False)), **settings)


def tensors(draw):
    dtype = draw.choice("float32 float64 float16 int32 int64 uint8 bool string")
    shape = draw.integers(draw.integer(0, 3), 0, 3)
    is_text = dtype == "string"
    array = strings(values(draw, dtype, int(np.prod(shape)))).reshape(shape) if is_text else draw.array(shape, dtype)
    stored = strings(tf.make_tensor_proto(array, dtype).SerializeToString())
    other = strings(tf.make_tensor_proto([1], "int16").SerializeToString())
    parsed = draw.op("ParseTensor", serialized=draw.fed(stored, other), out_type=dtype)
    return [parsed, draw.op("SerializeTensor", tensor=draw.fed(array))]


def wrapped(draw):
    """Records that are compressed, or spelled as JSON."""
    spec = Spec(draw, "x", "sparse")
    records = [record(draw, [spec]) for _ in range(draw.integer(1, 3))]
    kind = draw.choice(["", "ZLIB", "GZIP", "JSON"])
    if kind == "JSON":
        texts = [json_format.MessageToJson(tf.train.Example.FromString(each)).encode() for each in records]
        faulty = [text.replace(b"value", b"values") for text in texts]
        plain = draw.op("DecodeJSONExample", json_examples=draw.fed(strings(texts), strings(faulty)))
    else:
        packed = list(map({"": bytes, "ZLIB": zlib.compress, "GZIP": gzip.compress}[kind], records))
        plain = draw.op("DecodeCompressed", bytes=draw.fed(strings(packed), strings(records)), compression_type=kind)
    parsed = tf.io.parse_example(tf.ensure_shape(plain, [None]), {"x": tf.io.VarLenFeature(spec.dtype)})["x"]
    return [parsed.indices, parsed.values, parsed.dense_shape]


FAMILIES = [example, sequence_example, csv, raw, tensors, wrapped]
