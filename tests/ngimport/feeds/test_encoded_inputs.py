"""Tables, record files, images and sounds for models that parse or decode their inputs."""

import gzip
import struct
import wave
import zlib

import google_crc32c
import numpy as np
import pytest
from PIL import Image

import ngimport
from ngimport.feeds.seeding import seeded_feeds
from tests.frontends.tensorflow.builders import FLOAT, Raw, const, f32, i32, node, placeholder

TEXT, INT64 = Raw("type: DT_STRING"), np.dtype("int64")
PARSER = (
    placeholder("x", [None], TEXT)
    + "".join(const(name, name) for name in ("names", "tags", "age", "pair"))
    + const("none", f32([]))
    + const("usual", np.array([7, 8]))
    + node(
        "y",
        "ParseExample",
        *("x", "names", "tags", "age", "pair", "none", "usual"),
        sparse_types=[TEXT],
        Tdense=[FLOAT, INT64],
        dense_shapes=[(), (2,)],
    )
)
# Places, tags and their shape; ages; pairs.
PARSED = [[[0, 0], [0, 1]], ["a", "b"], [2, 2], [1.5, 30], [[1, 2], [7, 8]]]


def field(number, *parts):
    return bytes([number << 3 | 2, len(body := b"".join(parts))]) + body


def example(**features):
    return field(1, *(field(1, field(1, key.encode()), field(2, value)) for key, value in features.items()))


def floats(*values):
    return field(2, field(1, f32(values).tobytes()))


EXAMPLES = [
    example(age=floats(1.5), pair=field(3, field(1, b"\1\2")), tags=field(1, field(1, b"a"), field(1, b"b"))),
    example(age=floats(30)),
]


def record_file(records):
    def checked(data):
        crc = google_crc32c.value(data)
        return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)

    return b"".join(checked(struct.pack("<Q", len(each))) + checked(each) for each in records)


@pytest.fixture
def load(saved):
    return lambda graph, **options: ngimport.load(saved(graph, "model.pbtxt"), **options)


def results(model, files, **options):
    return [y.tolist() for y in model.run(ngimport.read_feeds(model, files, **options)).values()]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain", record_file(EXAMPLES)),
        ("a.gz", gzip.compress(record_file(EXAMPLES))),
        ("a.z", zlib.compress(record_file(EXAMPLES))),
        ("a.csv", "id,Age,pair_1,pair_0,tags\nx,1.5,2,1,\"['a', 'b']\"\ny,30,,,\n"),
        ("a.csv", "age;pair;tags\n1,5;[1, 2];['a', 'b']\n30;;\n"),
        ("a.jsonl", '{"age": 1.5, "pair": [1, 2], "tags": ["a", "b"]}\n{"age": 30}\n'),
    ],
    ids=range(6),
)
def test_files_that_hold_the_same_examples(load, saved, name, content):
    assert results(load(PARSER), saved(content, name)) == PARSED


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("a.csv", "agee,tags\n1,a\n", r"no column for the tf\.Example field 'age'"),
        ("a.csv", "age,tags\n1,a\n,b\n", "line 3: field 'age' has 0 values"),
        ("a.csv", "age,pair\n1,[1.5]\n", "field 'pair'"),
        ("a.tfrecord", record_file(EXAMPLES)[:-1], "truncated in record 2"),
        ("a.tfrecord", record_file(EXAMPLES).replace(b"pair", b"pear"), "record 1: it is damaged"),
        ("a.tfrecord", gzip.compress(record_file(EXAMPLES))[:-9], "truncated"),
        ("a.tfrecord", record_file([example(age=floats(1, 2))]), "has 2 values for it, and 1 is expected"),
        ("a.tfrecord", record_file([example(age=field(1))]), "stored as bytes_list"),
        ("a.tfrecord", record_file([example()]), "it is required, and record 0 lacks it"),
        ("a.tfrecord", record_file([b"\n\x7f"]), "truncated or damaged"),
    ],
    ids=range(10),
)
def test_bad_examples(load, saved, name, content, complaint):
    with pytest.raises(ngimport.Error, match=complaint):
        results(load(PARSER), saved(content, name))


def test_any_damage_to_a_record_gives_an_error_or_a_result(load):
    model, record, refusals = load(PARSER), EXAMPLES[0], []
    for place in range(len(record)):
        for byte in (b"", b"\0", b"\xff"):
            try:
                model.run({"x": [record[:place] + byte + record[place + 1 :]]})
            except ngimport.Error as error:
                refusals.append(error.message)
    assert refusals
    assert not [message for message in refusals if " failed on " in message]


def test_records_are_a_table_for_any_other_model(onnx_model, saved):
    model = ngimport.load(onnx_model("float[N] age", "y = Neg(age)"))
    assert results(model, saved(record_file(EXAMPLES), "a.tfrecord")) == [[-1.5, -30]]


def test_inspect_lists_the_features(saved):
    found = ngimport.inspect(saved(PARSER, "model.pbtxt"))
    fields = [(each.name, each.type, each.required) for each in found.fields["x"]]
    assert fields == [("tags", "str[any]", False), ("age", "f32[]", True), ("pair", "i64[2]", False)]
    assert found.contents == {"x": "tf.Example records"}
    assert not [note for note in found.notes if "fails" in note]


def test_a_table_becomes_the_lines_that_a_model_parses(load, saved):
    graph = placeholder("x", [None], TEXT) + const("a", f32([9])) + const("b", [""])
    graph += node("y", "DecodeCSV", "x", "a", "b", OUT_TYPE=[FLOAT, TEXT], field_delim="|")
    assert results(load(graph), saved("size,name\n1.5,a|b\n,c\n2,d\n", "a.csv")) == [[1.5, 9, 2], ["a|b", "c", "d"]]


@pytest.mark.parametrize(
    "source",
    [
        placeholder("x", None, TEXT),
        placeholder("path", [], TEXT) + node("x", "ReadFile", "path"),
        const("x", "a stored sample"),
        placeholder("text", [], TEXT) + node("x", "DecodeBase64", "text"),
    ],
    ids=["input", "file", "constant", "base64"],
)
def test_an_image_feeds_its_bytes(load, tmp_path, source):
    Image.new("RGB", (2, 1), (5, 6, 7)).save(tmp_path / "a.png")
    model = load(source + node("y", "DecodePng", "x"))
    assert results(model, tmp_path / "a.png") == [[[[5, 6, 7], [5, 6, 7]]]]
    assert model.run(seeded_feeds(model._runner, {}, 1))["y"].shape == (300, 332, 3)
    with pytest.raises(ngimport.Error, match="decodes its files itself"):
        results(model, tmp_path / "a.png", scale=2)


def test_onnx_decodes_an_image(onnx_model, tmp_path):
    Image.new("RGB", (1, 1), (5, 6, 7)).save(tmp_path / "a.bmp")
    model = ngimport.load(onnx_model("uint8[N] x", 'y = ImageDecoder<pixel_format = "BGR">(x)'))
    assert results(model, tmp_path / "a.bmp") == [[[[7, 6, 5]]]]


def test_a_sound_feeds_its_samples_or_its_bytes(load, onnx_model, tmp_path):
    with wave.open(str(path := tmp_path / "a.wav"), "wb") as writer:
        writer.setparams((2, 2, 8000, 0, "NONE", ""))
        writer.writeframes(struct.pack("<4h", 16384, 0, -8192, -8192))
    assert results(ngimport.load(onnx_model("float[N, 64] x")), path) == [[[0.25, -0.25, *[0] * 62]]]
    assert results(ngimport.load(onnx_model("float[1, 2, T] x")), path) == [[[[0.5, -0.25], [0, -0.25]]]]
    decoder = load(placeholder("x", [], TEXT) + node("y", "DecodeWav", "x"))
    assert results(decoder, path) == [[[0.5, 0], [-0.25, -0.25]], 8000]
    graph = placeholder("x", [None, 1]) + node("s", "AudioSpectrogram", "x", window_size=8, stride=4)
    with pytest.raises(ngimport.Error, match="8,000 Hz, and the model's is 16,000"):
        results(load(graph + const("rate", i32(16000)) + node("y", "Mfcc", "s", "rate")), path)


@pytest.mark.parametrize(("rows", "shape"), [(-1, (None, 2)), (5, (5, 2))])
def test_a_queue_is_cut_off_and_keeps_its_batch_size_only_where_that_is_built_in(load, rows, shape):
    types = {"component_types": [FLOAT, INT64]}
    graph = node("queue", "FIFOQueueV2", shapes=[(2,), ()], **types) + node("size", "QueueSizeV2", "queue")
    graph += const("count", i32(5)) + node("batch", "QueueDequeueManyV2", "queue", "count", **types)
    model = load(graph + const("shape", i32([rows, 1, 2])) + node("y", "Reshape", "batch", "shape"))
    assert {name: spec.shape for name, spec in model.inputs.items()} == {"batch": shape}
    assert {name: y.shape for name, y in model.run({"batch": np.ones((5, 2))}).items()} == {"y": (5, 1, 2)}


def test_random_sentences_are_made_of_the_vocabulary(onnx_model):
    counting = 'mode = "TF", min_gram_length = 1, max_gram_length = 1, max_skip_count = 0, ngram_counts = [0]'
    body = f"""words, n = StringSplit<delimiter = "/">(x)
        y = TfIdfVectorizer<{counting}, ngram_indexes = [0, 1], pool_strings = ["red", "blue"]>(words)"""
    feeds = seeded_feeds(ngimport.load(onnx_model("string[N] x", body))._runner, {}, 4)
    assert {word for line in feeds["x"] for word in line.split("/")} == {"red", "blue"}


def test_a_job_goes_on_past_a_bad_record(load, saved):
    records = record_file([EXAMPLES[0], example(), *EXAMPLES]).replace(b"tags", b"tugs", 1)
    with pytest.warns(UserWarning, match="checksum is wrong"):
        found = load(PARSER, outputs=["y:3"]).run_batches(saved(records, "a.tfrecord"))
    assert sorted(found.failures) == [0, 1]
    assert found["y:3"][2:].tolist() == [1.5, 30]


def test_a_job_does_not_take_a_sparse_shape_for_two_rows(load, saved):
    found = load(PARSER, outputs=["y:2"]).run_batches(saved(record_file(EXAMPLES), "a.tfrecord"), batch_size=2)
    assert np.reshape(found["y:2"], (2, 2)).tolist() == [[1, 2], [1, 0]]


def test_any_damage_to_a_file_of_records_gives_an_error(onnx_model, saved):
    model, data = ngimport.load(onnx_model("float[N] age", "y = Neg(age)")), record_file(EXAMPLES)
    for place in range(0, len(data), 3):
        with pytest.raises(ngimport.Error, match=r"damaged|truncated"):
            ngimport.read_feeds(
                model, saved(data[:place] + bytes([data[place] ^ 64]) + data[place + 1 :], "a.tfrecord")
            )
