"""Names, signatures, stored weights, and files that are damaged or beyond what is supported."""

import io
import zipfile

import numpy as np
import pytest

import ngimport
from tests.frontends.tflite.builders import Model, Subgraph, counter

X = np.float32([[1, -2, 3]])


def times(weights):
    """`weights` adds a stored tensor to the subgraph, and returns the floats for it."""
    model = Model()
    graph = model.main
    graph.operator("MUL", [graph.input("x", shape=[-1, 3]), weights(graph)], graph.output("y"))
    return model


def doubling():
    return times(lambda graph: graph.constant(np.float32(2), "two"))


def test_tensors_without_a_name_of_their_own_get_their_index(tmp_path):
    model = Model()
    graph = model.main
    graph.operator("ADD", [graph.input("", shape=[1]), graph.input("a", shape=[1])], graph.output("a"))
    loaded = model.loaded(tmp_path)
    assert (list(loaded.inputs), list(loaded.outputs)) == (["#0", "a"], ["a#2"])


def test_a_session_gives_an_output_as_often_as_the_file_lists_it(tmp_path):
    model = doubling()
    model.main.outputs *= 2
    session = ngimport.InferenceSession(model.saved(tmp_path))
    np.testing.assert_array_equal(session.run(None, {"x": X}), [2 * X, 2 * X])


def test_a_signature_chooses_a_subgraph_and_its_names(tmp_path):
    model = doubling()
    other = Subgraph(model)
    x = other.input("inner", shape=[1, 3])
    model.sign("first", model.main, {"features": 0}, {"doubled": 2})
    model.sign("second", other, {"angle": x}, {"sine": other.operator("SIN", [x], other.output("result"))})
    assert model.loaded(tmp_path).run({"features": X})["y"].tolist() == [[2, -4, 6]]
    np.testing.assert_allclose(model.loaded(tmp_path, signature="second").run({"angle": X})["sine"], np.sin(X), 1e-6)
    with pytest.raises(ngimport.Error, match=r"no signature 'secnd'.*\n.*did you mean 'second'"):
        model.loaded(tmp_path, signature="secnd")


def test_files_that_metadata_appends_are_passed_over(tmp_path):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("labels.txt", "cat")
    (tmp_path / "model.tflite").write_bytes(bytes(doubling()) + buffer.getvalue())
    assert ngimport.load(tmp_path / "model.tflite").run({"x": X})["y"].tolist() == [[2, -4, 6]]


def test_a_buffer_may_follow_the_flatbuffer(tmp_path):
    model, start = doubling(), 2048
    model.buffers[1] = {1: np.uint64(start), 2: np.uint64(4)}
    (path := tmp_path / "model.tflite").write_bytes(bytes(model).ljust(start, b"\0") + np.float32(5).tobytes())
    assert ngimport.load(path).run({"x": X})["y"].tolist() == [[5, -10, 15]]
    with pytest.raises(ngimport.Error, match="beyond its end"):
        model.loaded(tmp_path)


def sparse(graph, columns=(2, 0)):
    rows = {0: np.int8(1), 2: np.uint8(1), 3: {0: np.int32([0, 1, 2])}, 4: np.uint8(3), 5: {0: np.uint8(columns)}}
    sparsity = {0: np.int32([0, 1]), 2: [{1: 2}, rows]}
    stored = graph.stored("w", np.float32([4, 5]).tobytes(), "float32", [2, 3], {6: sparsity})
    return graph.operator("DENSIFY", [stored], graph.tensor())


def dequantised(make):
    return lambda graph: graph.operator("DEQUANTIZE", [make(graph)], graph.tensor())


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        (sparse, [[0, 0, 4], [5, 0, 0]]),
        (dequantised(lambda graph: graph.constant(np.float16([0.5, 2, 3]))), [0.5, 2, 3]),
        (dequantised(lambda graph: graph.constant(np.int8([1, 2, 3]), scale=[1, 2, 4], zero=1)), [0, 2, 8]),
        (dequantised(lambda graph: graph.stored("", b"\x7f\x08", "int4", [3], scale=0.5)), [-0.5, 3.5, -4]),
    ],
)
def test_stored_weights(tmp_path, weights, expected):
    np.testing.assert_array_equal(times(weights).loaded(tmp_path).run({"x": X})["y"], X * expected)


def sine_of_codes(graph):
    return graph.operator("SIN", [graph.constant(np.int8([1]), scale=1)], graph.tensor())


def with_unknown_option(graph):
    return graph.operator("MUL", [graph.constant(X)] * 2, graph.tensor(), np.int8(0), 7)


def calling_itself(graph):
    return graph.operator("IF", [graph.constant(np.array(True)), 0], graph.tensor(), 0, 0)


@pytest.mark.parametrize(
    ("weights", "complaint"),
    [
        (lambda graph: 99, "refers to tensor 99"),
        (lambda graph: graph.tensor("lost", shape=[3]), "'lost'.*nothing in the file gives it a value"),
        (lambda graph: graph.stored("", bytes(8), "float32", [3]), "8 bytes are not a float32 tensor"),
        (lambda graph: sparse(graph, (3, 0)), "indices of a sparse tensor"),
        (dequantised(lambda graph: graph.constant(np.int8([1]), scale=np.nan)), "impossible scales"),
        (dequantised(lambda graph: graph.constant(np.int8([1]))), "has no scale"),
        (sine_of_codes, "unsupported operator: SIN of quantised values"),
        (with_unknown_option, "MUL with attribute 'field_1'"),
        (calling_itself, "calls itself"),
        (lambda graph: graph.operator("edgetpu-custom-op", [0], graph.tensor(), custom=b"\1"), "edgetpu-custom-op"),
    ],
)
def test_what_is_refused(tmp_path, weights, complaint):
    with pytest.raises(ngimport.Error, match=complaint):
        times(weights).loaded(tmp_path).run({"x": X})


def test_a_truncated_file_is_an_error(tmp_path):
    whole = bytes(counter())
    for size in (8, 30, len(whole) // 2, len(whole) - 9):
        (tmp_path / f"{size}.tflite").write_bytes(whole[:size])
        with pytest.raises(ngimport.Error, match="truncated"):
            ngimport.load(tmp_path / f"{size}.tflite")


def test_a_custom_operator_gets_its_options(tmp_path):
    model = times(lambda graph: graph.operator("Shift", [0], graph.tensor(), custom={"by": 2}))
    shift = ngimport.numpy_operator(lambda x, *, by: x + by)
    assert model.loaded(tmp_path, operators={"Shift": shift}).run({"x": X})["y"].tolist() == [[3, 0, 15]]


def test_a_flex_node_is_tensorflows(tmp_path):
    definition = "\x12\x03Erf"
    model = times(lambda graph: graph.operator("FlexErf", [0], graph.tensor(), custom=["Erf", definition]))
    np.testing.assert_allclose(model.loaded(tmp_path).run({"x": X})["y"], [[0.8427008, 1.9906445, 2.9999337]], 1e-6)


def test_mediapipes_unpooling_puts_each_maximum_back(tmp_path):
    model, options = Model(), np.int32([1, 2, 2, 2, 2, 0]).tobytes()
    graph = model.main
    pooled = [graph.tensor(), graph.tensor()]
    graph.operator("MaxPoolingWithArgmax2D", [graph.input("x", shape=[1, 2, 4, 1])], pooled, custom=options)
    graph.operator("MaxUnpooling2D", pooled, graph.output("y"), custom=options)
    y = model.loaded(tmp_path).run({"x": np.float32([[1, 5, 2, 0], [3, 4, 7, 6]])[None, ..., None]})["y"]
    assert y[0, ..., 0].tolist() == [[0, 5, 0, 0], [0, 0, 7, 0]]
