"""The shapes that are found for inputs whose file leaves them open."""

import numpy as np
import onnx
import onnxruntime
import pytest

import ngimport
from ngimport.feeds.seeding import seeded_feeds
from ngimport.feeds.shapes import lengths, search
from ngimport.feeds.shapes.attempts import attempt
from tests.frontends.caffe2 import builders as caffe2
from tests.frontends.tensorflow.builders import (
    FLOAT,
    Raw,
    const,
    counted_loop,
    dims,
    enter,
    i32,
    node,
    placeholder,
    write,
)
from tests.ngimport.export.running import DIGITS


def ones(name, *shape):
    return const(name, np.ones(shape, np.float32))


def lenet(channels):
    """28 x 28 after the convolution, and 7 x 7 after the pooling, of a 32 x 32 image."""
    graph = ones("w", 5, 5, channels, 6) + node("a", "Conv2D", "x", "w", strides=[1, 1, 1, 1], padding="VALID")
    graph += node("b", "MaxPool", "a", ksize=[1, 4, 4, 1], strides=[1, 4, 4, 1], padding="VALID")
    graph += const("shape", i32([-1, 7 * 7 * 6])) + node("c", "Reshape", "b", "shape")
    return graph + ones("v", 7 * 7 * 6, 2) + node("y", "MatMul", "c", "v")


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_an_image_has_its_filters_channels_and_gives_one_row(tmp_path, channels):
    inspection = ngimport.inspect(write(tmp_path / "net.pbtxt", placeholder("x") + lenet(channels)))
    assert (inspection.example_inputs["x"].shape, inspection.tried) == ((1, 32, 32, channels), [])
    assert inspection.example_outputs["y"].shape == (1, 2)


def test_made_up_images_do_not_spill_into_the_batch(tmp_path):
    # At the usual 64 x 64 each would give four rows.
    graph = placeholder("x", [None, None, None, 2]) + const("shape", i32([-1, 32 * 32 * 2]))
    model = ngimport.load(write(tmp_path / "net.pbtxt", graph + node("y", "Reshape", "x", "shape")))
    assert model.run(seeded_feeds(model._runner, {}, 3))["y"].shape == (3, 32 * 32 * 2)


def test_a_signals_length_follows_from_the_dense_layer(tmp_path):
    graph = placeholder("x", [None, None, 3]) + const("shape", i32([-1, 9000])) + node("a", "Reshape", "x", "shape")
    path = write(tmp_path / "net.pbtxt", graph + ones("v", 9000, 1) + node("y", "MatMul", "a", "v"))
    assert ngimport.inspect(path).example_inputs["x"].shape == (1, 3000, 3)


def test_a_traced_pixel_shuffle_has_the_image_size_built_in(tmp_path):
    caffe2.write(tmp_path, "init_net.pb", caffe2.net(caffe2.fill("w", np.ones((4, 1, 1, 1)))))
    operators = caffe2.op("Conv", "x w", "a", kernel=1), caffe2.op("Reshape", "a", "y old", shape=[-1, 1, 2, 2, 7, 9])
    path = caffe2.write(tmp_path, "predict_net.pb", caffe2.net(*operators, outputs="y"))
    assert ngimport.inspect(path).example_inputs["x"].shape == (1, 1, 7, 9)


def test_a_batch_size_that_is_built_in_is_found(tmp_path):
    graph = placeholder("x", [None, 2]) + ones("state", 50, 3) + const("axis", i32(1))
    path = write(tmp_path / "net.pbtxt", graph + node("y", "ConcatV2", "x", "state", "axis"))
    assert ngimport.inspect(path).example_inputs["x"].shape == (50, 2)


def test_a_loops_first_state_gives_the_batch_size(tmp_path):
    graph = placeholder("x", [None, 3]) + ones("first", 50, 3) + const("n", i32(2)) + enter("loop/x", "loop", "x")
    graph += node("loop/sum", "Add", "loop/h", "loop/x") + counted_loop("loop", "n", h=("first", "loop/sum"))
    inspection = ngimport.inspect(write(tmp_path / "net.pbtxt", graph), outputs=["loop/h/Exit"])
    assert inspection.example_inputs["x"].shape == (50, 3)


def test_an_old_placeholder_has_its_cached_shape(tmp_path):
    cached = Raw(f"list {{ shape {{ {dims([None, 33, 33, 1])} }} }}")
    old = node("x", "Placeholder", dtype=FLOAT, shape=(), _output_shapes=cached) + "versions { producer: 21 }"
    assert ngimport.load(write(tmp_path / "net.pbtxt", old + lenet(1))).inputs["x"].shape == (None, 33, 33, 1)


def test_convert_takes_the_shape_that_the_weights_dictate(tmp_path):
    conversion = ngimport.convert(DIGITS["caffe2"], tmp_path / "net.onnx")
    assert (conversion.verified, conversion.inputs["image"].shape) == (True, (None, 1, 8, 8))
    assert "the source has no shape for 'image'; it runs on [1, 1, 8, 8]" in conversion.notes[0]


def test_convert_keeps_free_what_can_be_free(tmp_path):
    caffe2.write(tmp_path, "init_net.pb", caffe2.net(caffe2.fill("w", np.ones((1, 2, 3, 3)))))
    path = caffe2.write(tmp_path, "predict_net.pb", caffe2.net(caffe2.op("Conv", "x w", "y", kernel=3)))
    assert "is a guess that runs" in str(ngimport.inspect(path))
    assert ngimport.convert(path, tmp_path / "net.onnx").inputs["x"].shape == (None, 2, None, None)
    (y,) = onnxruntime.InferenceSession(tmp_path / "net.onnx").run(None, {"x": np.ones((2, 2, 3, 4), np.float32)})
    assert y.tolist() == [[[[18, 18]]]] * 2


def shape_found(tmp_path, graph):
    return ngimport.inspect(write(tmp_path / "net.pbtxt", graph)).example_inputs["x"].shape


def pool(name, x, size):
    return node(name, "MaxPool", x, ksize=[1, size, size, 1], strides=[1, size, size, 1], padding="VALID")


def dense(x, features):
    flat = const("shape", i32([-1, features])) + node("flat", "Reshape", x, "shape")
    return flat + ones("v", features, 2) + node("y", "MatMul", "flat", "v")


def test_lengths_are_solved_for_and_not_tried(tmp_path, monkeypatch):
    attempts = []
    for module in (lengths, search):
        monkeypatch.setattr(module, "attempt", lambda *given: attempts.append(attempt(*given)) or attempts[-1])
    # 17 x 19 cells after the pooling, which no square image gives.
    graph = placeholder("x", [None, None, None, 5]) + pool("a", "x", 4) + dense("a", 17 * 19 * 5)
    assert shape_found(tmp_path, graph) == (1, 68, 76, 5)
    tried = [shape for each in attempts for spec in each.specs.values() if None not in (shape := spec.shape)]
    assert tried == [(1, 68, 76, 5)]


def test_a_skip_connection_needs_sides_that_halve_evenly(tmp_path):
    graph = placeholder("x", [1, None, None, 1]) + pool("a", "x", 5) + const("repeats", i32([1, 5, 5, 1]))
    graph += node("b", "Tile", "a", "repeats") + const("axis", i32(3)) + node("y", "ConcatV2", "x", "b", "axis")
    _, height, width, _ = shape_found(tmp_path, graph)
    assert (height % 5, width % 5) == (0, 0)


def test_constraints_are_found_behind_an_operator_that_needs_the_lengths(tmp_path):
    graph = placeholder("x", [None, None]) + const("axis", i32(1)) + node("a", "ExpandDims", "x", "axis")
    graph += node("b", "Squeeze", "a")
    graph += ones("w", 37) + node("y", "Add", "b", "w")
    assert shape_found(tmp_path, graph) == (1, 37)


def test_a_sequence_is_no_longer_than_the_table_of_positions(tmp_path):
    graph = placeholder("x", [1, None]) + node("shape", "Shape", "x") + const("zero", i32(0)) + const("one", i32(1))
    graph += node("count", "GatherV2", "shape", "one", "zero") + node("positions", "Range", "zero", "count", "one")
    graph += ones("table", 10) + node("rows", "GatherV2", "table", "positions", "zero") + node("y", "Add", "x", "rows")
    model = ngimport.load(write(tmp_path / "net.pbtxt", graph))
    assert 1 < model.run(seeded_feeds(model._runner, {}, 1))["y"].shape[1] <= 10


SIDES = "s = Shape<start=2>(c)"


@pytest.mark.parametrize(
    ("piece", "side"),
    [
        ('t = Resize(c, "", half)', 13),
        ('t = Resize(c, "", most)', 18),
        ('s = Shape(c) f = Cast<to=1>(s) g = Mul(f, half) n = Cast<to=7>(g) t = Resize(c, "", "", n)', 13),
        (f"{SIDES} e = Sub(s, twos) t = Slice(c, twos, e, axes)", 22),
        (f"{SIDES} e = Div(s, twos) t = Slice(c, twos, e, axes)", 11),
        ("t = Slice(c, back, front, axes, back)", 26),
    ],
)
def test_sizes_are_found_through_a_resize_or_a_crop(tmp_path, piece, side):
    # The sides are those of a 28 x 28 image, which the convolution makes 26 x 26.
    constants = f"""float[4] half = {{1, 1, 0.5, 0.5}}, float[4] most = {{1, 1, 0.7, 0.7}}, int64[2] twos = {{2, 2}},
        int64[2] axes = {{2, 3}}, int64[2] back = {{-1, -1}}, int64[2] front = {{{1 - 2**63}, {1 - 2**63}}},
        int64[4] filters = {{1, 3, 3, 3}}, int64[2] weights = {{{side * side}, 2}}"""
    layers = f"w = ConstantOfShape(filters) c = Conv(x, w) {piece} u = ConstantOfShape(weights) v = Flatten(t)"
    graph = f"net (float[N, C, H, W] x) => (y) <{constants}> {{ {layers} y = MatMul(v, u) }}"
    onnx.save(
        onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}'), path := tmp_path / "net.onnx"
    )
    assert ngimport.inspect(path).example_inputs["x"].shape == (1, 3, 28, 28)
