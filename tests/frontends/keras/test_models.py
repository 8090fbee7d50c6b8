"""How layers are connected, and what a user supplies."""

import numpy as np
import onnxruntime
import pytest

import ngimport
from tests.frontends.keras.builders import Layer, dense, functional, input_layer, layer, sequential, write_h5

X = {"x": np.float32([[1, 2]])}
DOUBLE = dense("double", 2 * np.eye(2))


def test_a_shared_layer_and_outputs_in_the_files_order(tmp_path):
    first, second, minus = input_layer(2, name="z"), input_layer(2, name="a"), layer("Subtract", "minus")
    calls = [(first, []), (second, []), (DOUBLE, [["z"], ["a"]]), (minus, [["double", "a"]])]
    config = functional(calls, ["z", "a"], [["minus", 0, 0], ["double", 1, 0]])
    model = ngimport.load(write_h5(tmp_path / "m.h5", first, second, DOUBLE, minus, config=config))
    assert (list(model.inputs), list(model.weights)) == (["z", "a"], ["double/kernel"])
    results = model.run({"z": np.float32([[1, 2]]), "a": np.float32([[10, 0]])})
    assert [(name, y.tolist()) for name, y in results.items()] == [("minus", [[-8, 4]]), ("double@1", [[20, 0]])]


@pytest.mark.parametrize(("frozen", "stored"), [(False, [2, 1, 10, 3, 4]), (True, [10, 2, 1, 3, 4])])
def test_a_nested_model_lists_its_trained_weights_first(tmp_path, frozen, stored):
    norm = layer("BatchNormalization", "norm", epsilon=0.0, trainable=not frozen)
    weights = [np.full((1, 1) if n == 10 else 1, n, np.float32) for n in stored]
    inner = Layer("Sequential", sequential(norm, dense("times", [[0]]), name="inner")["config"], weights)
    model = ngimport.load(write_h5(tmp_path / "m.h5", input_layer(1), inner), outputs=["inner/norm", "inner"])
    # 2 * (7 - 3) / sqrt(4) + 1
    assert [y.item() for y in model.run({"x": np.float32([[7]])}).values()] == [5, 50]


def test_a_cycle_is_an_error(tmp_path):
    x, a = input_layer(2), layer("Add", "a")
    config = functional([(x, []), (a, [["x", "a"]])], ["x"], [["a", 0, 0]])
    with pytest.raises(ngimport.Error, match="on a cycle"):
        ngimport.load(write_h5(tmp_path / "m.h5", x, a, config=config))


def test_an_unknown_option_is_refused(tmp_path):
    with pytest.raises(ngimport.Error, match="Dense with attribute 'gain'"):
        ngimport.load(write_h5(tmp_path / "m.h5", input_layer(2), dense("d", np.eye(2), gain=2)))


def test_lambdas_are_refused_and_supplied_by_class_or_by_name(tmp_path):
    code = {"function": ["not even bytecode", None, None], "function_type": "lambda"}
    lambdas = [layer("Lambda", "shift", arguments={"by": 3}, **code), layer("Lambda", "negate", **code)]
    path = write_h5(tmp_path / "m.h5", input_layer(2), *lambdas)
    with pytest.raises(ngimport.Error, match=r"(?s)Lambda: 'shift', 'negate'.*never run.*operators="):
        ngimport.load(path)
    model = ngimport.load(path, operators={"shift": lambda x, *, by: x + by, "Lambda": lambda x: -x})
    assert model.run(X)["negate"].tolist() == [[-4, -5]]


def test_a_custom_layer_gets_its_weights_and_its_config(tmp_path):
    path = write_h5(tmp_path / "m.h5", input_layer(2), layer("Affine", "own", [2, 3], [1, 1], power=2), DOUBLE)
    with pytest.raises(ngimport.Error, match="unsupported operator: Affine"):
        ngimport.load(path)
    affine = ngimport.numpy_operator(lambda x, scale, shift, *, power: (x * scale + shift) ** power)
    assert ngimport.load(path, operators={"Affine": affine}).run(X)["double"].tolist() == [[18, 98]]


def test_a_custom_class_with_a_built_in_name_is_not_taken_for_it(tmp_path):
    path = write_h5(tmp_path / "m.h5", input_layer(2), layer("ELU", "own", [2, 3]))
    with pytest.raises(ngimport.Error, match="the file has 1 weights for it"):
        ngimport.load(path)
    assert ngimport.load(path, operators={"ELU": lambda x, w: x * w}).run(X)["own"].tolist() == [[2, 6]]


def test_a_custom_activation_is_supplied_by_its_name(tmp_path):
    path = write_h5(tmp_path / "m.h5", input_layer(2), dense("d", np.eye(2), activation="cube"))
    assert ngimport.load(path, operators={"cube": lambda x: x * x * x}).run(X)["d"].tolist() == [[1, 8]]


def test_only_the_user_can_say_what_a_custom_layer_does_with_a_mask(tmp_path):
    layers = [layer("Masking", "m"), layer("Own", "own"), layer("GlobalAveragePooling1D", "mean")]
    path, own = write_h5(tmp_path / "m.h5", input_layer(3, 1), *layers), {"Own": lambda x, mask: x + 1}
    with pytest.raises(ngimport.Error, match=r"Supply 'Own\.mask' too"):
        ngimport.load(path, operators=own)
    model = ngimport.load(path, operators=own | {"Own.mask": lambda mask: mask})
    assert model.run({"x": np.float32([[[1], [0], [3]]])})["mean"].tolist() == [[3]]


def summing(name, **config):
    """Its state is the sum of the steps so far."""
    return layer("SimpleRNN", name, [[1]], [[1]], units=1, activation="linear", use_bias=False, **config)


def test_state_lasts_from_run_to_run_and_is_converted(tmp_path):
    path = write_h5(tmp_path / "m.h5", input_layer(2, 1, batch=1), summing("sum", stateful=True))
    model, feeds = ngimport.load(path), {"x": np.float32([[[1], [2]]])}
    assert [model.run(feeds)["sum"].item() for _ in range(3)] == [3, 6, 9]
    model.reset()
    assert model.run(feeds)["sum"].item() == 3
    ngimport.convert(path, tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    assert [y.item() for y in session.run(None, feeds | {"sum/state_0": np.float32([[10]])})] == [13, 13]


def test_gradients_skip_masked_steps(tmp_path):
    path = write_h5(tmp_path / "m.h5", input_layer(3, 1), layer("Masking", "m"), summing("sum"))
    found = ngimport.load(path).gradients(
        {"x": np.float32([[[2], [0], [5]]])}, wrt=["x", "sum/kernel", "sum/recurrent_kernel"]
    )
    # The sum is k * (r * 2 + 5).
    assert [each.ravel().tolist() for each in found.values()] == [[1, 0, 1], [7], [2]]
