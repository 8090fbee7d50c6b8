import numpy as np
import pytest

import ngcore
import ngimport


def test_runs(classifier, feeds, expected, backend):
    results = ngimport.load(classifier, backend=backend).run(feeds)
    assert list(results) == ["scores", "loss"]
    for name, want in expected.items():
        np.testing.assert_array_equal(results[name], want, strict=True)


def test_describes_itself(classifier):
    model = ngimport.load(str(classifier))
    assert repr(model).endswith("('x': f32[N, 2], 'labels': f32[N, 3]) -> ('scores': f32[N, 3], 'loss': f32[])>")
    assert (model.inputs["x"].dtype, model.inputs["x"].shape) == (np.float32, (None, 2))
    assert model.tensors["hidden"].shape == (None, 3)
    assert model.weights["w"].tolist() == [[1, 0, -1], [0, 2, 1]]
    assert not model.weights["w"].flags.writeable
    assert "hidden: f32[N, 3] = matmul(x, w)" in str(model.graph)


def test_its_graph_compiles_by_hand(classifier, feeds):
    assert ngcore.compile(ngimport.load(classifier).graph)(*feeds.values())[1] == 6


def test_any_tensor_can_be_fed_or_fetched(classifier):
    assert ngimport.load(classifier, outputs=["hidden"])([[3, 1]]).tolist() == [[3, 2, -2]]
    assert ngimport.load(classifier, inputs=["hidden"], outputs="scores")([[-1, 5]]).tolist() == [[0, 5]]
    assert list(ngimport.load(classifier, inputs=["hidden"]).inputs) == ["hidden", "labels"]
    assert ngimport.load(classifier).run({"x": [[3, 1]]}, outputs=["hidden"])["hidden"].tolist() == [[3, 2, -2]]


def test_an_input_that_is_not_needed_may_still_be_fed(classifier, feeds):
    assert list(ngimport.load(classifier, outputs=["scores"]).run(feeds)) == ["scores"]


def test_an_optional_input_replaces_its_weight_for_that_run_only(classifier, feeds):
    model = ngimport.load(classifier)
    assert model.run(feeds | {"w": np.ones((2, 3))})["scores"].tolist() == [[4, 4, 4]]
    assert model.run(feeds)["scores"].tolist() == [[3, 2, 0]]


def test_input_shapes_replace_the_files(classifier):
    model = ngimport.load(classifier, outputs=["scores"], input_shapes={"x": (None, 1, 2)})
    assert model([[[3, 1]]]).tolist() == [[[3, 2, 0]]]


def read_only(x):
    x.flags.writeable = False
    return x


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        lambda x: x.astype(np.float64),
        lambda x: x.astype(np.int64),
        lambda x: x.astype(">f4"),
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: x[::-1].copy()[::-1],
        read_only,
        lambda x: np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(x.shape),
    ],
)
def test_arrays_in_any_form_just_work(classifier, form, backend):
    model = ngimport.load(classifier, outputs=["scores"], backend=backend)
    assert model(form(np.float32([[3, 1], [0, 1]]))).tolist() == [[3, 2, 0], [0, 2, 1]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lables": 0}, "no input 'lables'; its inputs are 'x', 'labels'\n  did you mean 'labels'"),
        ({"hidden": 0}, r"load the model with inputs=\['hidden'\]"),
        ({"x": [1, 2]}, "input 'x': it has rank 1"),
        ({"x": [[1, 2, 3]]}, r"input 'x': it has shape \[1, 3\], and \[N, 2\] is expected"),
        ({"x": [[1e300, 0]]}, "input 'x': converting it from float64 to float32 would change its value"),
        ({"x": np.ones((2, 2)), "labels": np.ones((3, 3))}, r"(?s)\(Sub\): .*do not broadcast.*'x' as f32\[2, 2\]"),
    ],
)
def test_bad_feeds(classifier, feeds, change, message, backend):
    with pytest.raises(ngimport.Error, match=message) as caught:
        ngimport.load(classifier, backend=backend).run(feeds | change)
    assert str(caught.value).startswith(f"{classifier}: ")


def test_a_missing_input_says_what_can_be_had_without_it(classifier):
    with pytest.raises(ngimport.Error, match=r"input 'labels' was not fed\n.*without: 'scores'.*--fetch scores"):
        ngimport.load(classifier, outputs=["loss"]).run({"x": [[1, 2]]})


def test_without_labels_a_model_gives_its_prediction(classifier, feeds, expected):
    model = ngimport.load(classifier)
    assert list(model.run({"x": feeds["x"]})) == ["scores"]
    assert model(feeds["x"]).tolist() == expected["scores"].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outputs": ["score"]}, "no output or other tensor 'score'.*\n  did you mean 'scores'"),
        ({"inputs": ["hiden"]}, "did you mean 'hidden'"),
        ({"input_shapes": {"y": [1]}}, "no input 'y'"),
        ({"input_shapes": {"x": [-2, 2]}}, "must be a list of sizes"),
        ({"input_dtypes": {"x": "flaot"}}, "is not a dtype"),
        ({"backend": "gpu"}, "no backend 'gpu'"),
    ],
)
def test_bad_options(classifier, options, message):
    with pytest.raises(ngimport.Error, match=message):
        ngimport.load(classifier, **options)


def test_calling_needs_one_input_and_one_output(classifier):
    with pytest.raises(ngimport.Error, match="use `run`"):
        ngimport.load(classifier, outputs=["scores", "hidden"])([[1, 2]])
