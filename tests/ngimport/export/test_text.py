"""Text in ONNX, and what `convert` says where ONNX has no operator."""

import numpy as np
import onnx
import pytest

import ngimport
from ngcore import ops
from ngcore.ops import text
from ngcore.ops.sets import lookup
from ngcore.support.errors import Unsupported
from tests.frontends.tensorflow import builders as tf
from tests.ngimport.export.agreeing import agree, session
from tests.platforms import words_of

TEXT = tf.Raw("type: DT_STRING")
FEEDS = [[np.array(each, object)] for each in ([" The CAT,\tÉ!", "", "a<br>b\0,,"], [""], [])]


@pytest.mark.parametrize(
    "function",
    [
        text.change_case,
        text.split,
        lambda x: text.split(x, b",", 1),
        lambda x: text.split_on_any(x, b", ", keep_empty=True),
        lambda x: text.replace(x, b"[,!]", b""),
        lambda x: text.replace(x, b"<br>", b" "),
        lambda x: text.full_match(x, rb"\s.*"),
        lambda x: text.ngrams(*text.split(x, b","), [1, 2], padding=1),
        lambda x: text.parse_numbers(text.format_numbers(text.split(x)[1]), np.dtype("int32")),
    ],
)
def test_onnxruntime_agrees(function):
    agree(function, *FEEDS, opset=20)


def test_a_vocabulary_is_one_operator():
    operators = agree(lambda x: lookup(x, ops.constant(["", "b", ""]), ops.constant([4, 5, 6]), -1), *FEEDS)
    assert (operators["LabelEncoder"], operators["Unique"]) == (1, 0)


@pytest.mark.parametrize(
    "function", [lambda x: text.replace(x, b"a+", b""), lambda x: text.change_case(x, unicode=True)]
)
def test_what_only_looks_alike_is_refused(function):
    with pytest.raises(Unsupported):
        agree(function, *FEEDS, opset=20)


def test_the_opset_rises_for_text_unless_it_is_stated(tmp_path):
    graph = tf.placeholder("x", [None], TEXT) + tf.node("y", "StringJoin", "x", "x")
    tf.load_graph(tmp_path, graph).export_onnx(tmp_path / "y.onnx")
    assert onnx.load(tmp_path / "y.onnx").opset_import[0].version == 20
    with pytest.raises(Unsupported, match="needs opset 20"):
        tf.load_graph(tmp_path, graph).export_onnx(tmp_path / "y.onnx", opset=17)


def test_the_suggested_commands_make_two_parts_that_give_the_whole(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    graph = tf.placeholder("words", [None], TEXT) + tf.node("ids", "StringToHashBucketFast", "words", num_buckets=3)
    graph += tf.const("table", tf.f32([1, 2, 4])) + tf.node("found", "Gather", "table", "ids")
    path = tf.write(tmp_path / "m.pbtxt", graph + tf.placeholder("x", [None]) + tf.node("y", "Mul", "found", "x"))
    with pytest.raises(Unsupported, match="no FarmHash") as raised:
        ngimport.convert(path, "rest.onnx")
    convert, run = (line for line in map(str.strip, raised.value.hints) if line.startswith("ngimport"))
    np.save(tmp_path / "words.npy", ["Hello", "TensorFlow", "2.x"])
    for line in (convert, run.replace("--seed 0", "-i words=words.npy")):
        status, printed = command(*words_of(line)[1:])
        assert not status, printed
    (y,) = session(onnx.load(tmp_path / "rest.onnx")).run(
        None, {**np.load(tmp_path / "front.npz"), "x": tf.f32([1, 1, 2])}
    )
    # TensorFlow's manual gives these words the buckets 0, 2 and 2.
    assert y.tolist() == [1, 4, 8]
