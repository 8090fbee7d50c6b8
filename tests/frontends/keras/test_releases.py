"""What a layer means in each release, worked out by hand."""

import numpy as np
import pytest

import ngimport
from tests.frontends.keras.builders import dense, functional, input_layer, layer, write_h5
from tests.frontends.keras.test_models import summing


@pytest.fixture
def run(tmp_path, backend):
    def run(x, *layers, **options):
        x = np.float32(x)
        path = write_h5(tmp_path / "m.h5", input_layer(*x.shape[1:]), *layers, **options)
        (y,) = ngimport.load(path, backend=backend).run({"x": x}).values()
        return y

    return run


@pytest.mark.parametrize(("version", "expected"), [("2.15.0", 0.8), ("3.0.0", 0.75)])
def test_hard_sigmoid(run, version, expected):
    assert run([[1.5]], layer("Activation", "a", activation="hard_sigmoid"), version=version) == pytest.approx(expected)


@pytest.mark.parametrize(("written_on", "expected"), [("tensorflow", [21, 32, 3]), ("theano", [10, 21, 32])])
def test_theano_flips_kernels_and_pads_in_front(run, written_on, expected):
    taps = [1, 10] if written_on == "tensorflow" else [10, 1]
    conv = layer("Conv1D", "c", np.reshape(taps, (2, 1, 1)), filters=1, kernel_size=[2], padding="same", use_bias=False)
    assert run([[[1], [2], [3]]], conv, version="2.1.0", backend=written_on).ravel().tolist() == expected


def test_keras_1_shows_theano_by_its_weights_names(run):
    options = {"nb_filter": 1, "nb_row": 1, "nb_col": 2, "dim_ordering": "th", "bias": False, "init": "uniform"}
    conv = layer("Convolution2D", "c", [[[[1, 10]]]], **options)
    found = [run([[[[1, 2]]]], conv, version="1.2.2", backend=each).item() for each in ("tensorflow", "theano")]
    assert found == [21, 12]


def test_keras_1_takes_an_unstated_layout_from_the_other_layers(run):
    up, pool = layer("UpSampling2D", "up", size=[1, 2]), layer("MaxPooling2D", "p", pool_size=[1, 1], dim_ordering="th")
    assert run([[[[1, 2]]]], pool, up, version="1.2.2").tolist() == [[[[1, 1, 2, 2]]]]
    with pytest.raises(ngimport.Error, match="whether its channels are first or last"):
        run([[[[1, 2]]]], up, version="1.2.2")


@pytest.mark.parametrize(("version", "batch"), [("2.2.4", 32), ("3.4.0", None)])
def test_a_stated_batch_binds_only_old_releases(tmp_path, version, batch):
    path = write_h5(tmp_path / "m.h5", input_layer(1, batch=32), dense("d", [[1]]), version=version)
    assert ngimport.load(path).inputs["x"].shape == (batch, 1)


def test_keras_1_stores_an_lstms_gates_as_i_c_f_o(run):
    gates = {"i": 2, "c": 3, "f": 5, "o": 7}
    weights = [part for bias in gates.values() for part in ([[0]], [[0]], [bias])]
    lstm = layer("LSTM", "l", *weights, output_dim=1, activation="linear", inner_activation="linear")
    assert run([[[0], [0]]], lstm, version="1.2.2").item() == 7 * (5 * (2 * 3) + 2 * 3)


@pytest.mark.parametrize(("version", "expected"), [("2.15.0", 2.5), ("3.15.1", 2.5), ("3.16.0", 2)])
def test_a_mask_ends_at_a_recurrent_layer_from_keras_3_16(run, version, expected):
    """The sums are 1, 1 and 4, of which the second is masked."""
    layers = [layer("Masking", "m"), summing("sum", return_sequences=True), layer("GlobalAveragePooling1D", "mean")]
    assert run([[[1], [0], [3]]], *layers, version=version).item() == expected


@pytest.mark.parametrize(("version", "masked"), [("2.2.4", [1, 3]), ("2.2.4-tf", [0, 0])])
def test_what_bidirectional_gives_at_a_masked_step(run, version, masked):
    both = layer("Bidirectional", "both", *[[[1]]] * 4, layer=summing("sum", return_sequences=True).entry())
    assert run([[[1], [0], [3]]], layer("Masking", "m"), both, version=version).tolist() == [[[1, 4], masked, [4, 3]]]


@pytest.mark.parametrize(("version", "expected"), [("2.2.4", [0, 2, 4, 4]), ("2.2.4-tf", [0, 1, 3, 4])])
def test_bilinear_up_sampling(run, version, expected):
    up = layer("UpSampling2D", "up", size=[1, 2], interpolation="bilinear")
    assert run([[[[0], [4]]]], up, version=version).ravel().tolist() == expected


@pytest.mark.parametrize(("version", "expected"), [("3.3.3", 5), ("3.4.0", 4)])
def test_a_merged_step_is_kept_if_all_or_if_any_input_keeps_it(tmp_path, version, expected):
    layers = [input_layer(2, 1, name=name) for name in "ab"]
    layers += [layer("Masking", "m"), layer("Masking", "n"), layer("Add", "add"), layer("GlobalAveragePooling1D", "y")]
    calls = zip(layers, [[], [], [["a"]], [["b"]], [["m", "n"]], [["add"]]], strict=True)
    path = write_h5(tmp_path / "m.h5", *layers, config=functional(calls, "ab", [["y", 0, 0]]), version=version)
    assert ngimport.load(path).run({"a": np.float32([[[1], [3]]]), "b": np.float32([[[4], [0]]])})["y"] == expected


@pytest.mark.parametrize("kind", ["Multiply", "Minimum"])
@pytest.mark.parametrize(("version", "expected"), [("3.3.3", 0), ("3.4.0", 5)])
def test_a_masked_step_leaves_a_merge_to_the_other_inputs_from_keras_3_4(tmp_path, kind, version, expected):
    layers = [*(input_layer(1, 1, name=name) for name in "ab"), layer("Masking", "m"), layer(kind, "y")]
    calls = zip(layers, [[], [], [["a"]], [["m", "b"]]], strict=True)
    path = write_h5(tmp_path / "m.h5", *layers, config=functional(calls, "ab", [["y", 0, 0]]), version=version)
    assert ngimport.load(path).run({"a": np.float32([[[0]]]), "b": np.float32([[[5]]])})["y"] == expected


@pytest.mark.parametrize(("kind", "gates"), [("LSTM", 4), ("GRU", 3)])
def test_cudnn_keeps_each_gates_matrix_as_outputs_by_inputs(run, kind, gates):
    random = np.random.default_rng(0)
    kernels, recurrent, biases = (random.normal(size=shape) for shape in [(gates, 3, 2), (gates, 2, 2), (2, gates * 2)])
    x = random.normal(size=(2, 4, 3))
    stored = [np.hstack([each.T.reshape(each.shape) for each in blocks]) for blocks in (kernels, recurrent)]
    options = {"reset_after": True} if kind == "GRU" else {}
    bias = biases if kind == "GRU" else biases.sum(0)
    plain = layer(kind, "l", np.hstack(kernels), np.hstack(recurrent), bias, units=2, **options)
    got = run(x, layer(f"CuDNN{kind}", "l", *stored, biases.ravel(), units=2))
    np.testing.assert_allclose(got, run(x, plain), atol=1e-6)


def test_mixed_precision_rounds_the_input_and_the_weights(run):
    policy = {"class_name": "Policy", "config": {"name": "mixed_float16"}}
    y = run([[2049]], dense("d", [[1.0001]], dtype=policy))
    assert (y.dtype, y.item()) == (np.float16, 2048)


@pytest.mark.parametrize(("version", "batch"), [("2.2.4", "2"), ("2.2.4-tf", "?"), ("2.15.0", "?")])
def test_a_stated_batch_is_left_free_from_tf_keras_on(tmp_path, version, batch):
    path = write_h5(tmp_path / "m.h5", input_layer(1, batch=2), dense("d", [[1]]), version=version)
    assert str(ngimport.load(path).inputs["x"]) == f"f32[{batch}, 1]"
