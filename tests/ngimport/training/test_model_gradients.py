"""`Model.gradients`: what it takes, what it gives and what it refuses."""

import numpy as np
import pytest

import ngimport
from tests.frontends.onnx.builders import floats, load, noise
from tests.ngimport.training.test_finetuning import BUNDLED, MODELS

AFFINE = """g (float[N, 2] x, float[N] unused, int64 count) => (float[N, 2] y, float[N, 2] z, int64 best) {
    h = Mul(x, w)  y = Mul(h, h)  z = Neg(x)  best = ArgMax<keepdims = 0>(w)  shaped = Reshape(x, sizes)
}"""
FEEDS = {"x": floats([[1, 2], [3, 4]]), "unused": floats([0, 0]), "count": 1}


@pytest.fixture
def model(tmp_path, backend):
    return load(tmp_path, AFFINE, initializers={"w": floats([5, 6]), "sizes": np.array([-1])}, backend=backend)


def as_lists(gradients):
    return {name: array.tolist() for name, array in gradients.items()}


def test_by_inputs_and_weights(model):
    found = model.gradients(FEEDS, of="y", wrt=["w", "x", "unused"])
    assert as_lists(found) == {"w": [100, 240], "x": [[50, 144], [150, 288]], "unused": [0, 0]}
    assert [(name, array.dtype) for name, array in found.items()] == [(n, np.float32) for n in ("w", "x", "unused")]


def test_by_default_it_is_by_the_inputs_that_are_read(model):
    assert as_lists(model.gradients(FEEDS, "z")) == {"x": [[-1, -1], [-1, -1]]}


def test_of_an_inner_tensor_at_another_batch_size(model):
    assert as_lists(model.gradients(FEEDS, "h", "w")) == {"w": [4, 6]}
    assert as_lists(model.gradients({"x": [[7, 8]]}, "h", "w")) == {"w": [7, 8]}
    assert as_lists(model.gradients(FEEDS, "z", "w")) == {"w": [0, 0]}


@pytest.mark.parametrize(
    ("of", "wrt", "complaint"),
    [
        (None, None, "several outputs"),
        (["y"], None, "the name of one tensor"),
        ("y", ["W"], "no input or weight 'W'"),
        ("y", ["h"], r"load the model with inputs=\['h'\]"),
        ("y", ["count"], "not floating-point"),
        ("shaped", ["sizes"], "not floating-point"),
        ("best", ["w"], r"\(ArgMax\).* has no derivative"),
    ],
)
def test_refusals(model, of, wrt, complaint):
    with pytest.raises(ngimport.Error, match=complaint):
        model.gradients(FEEDS, of, wrt)


def test_through_a_loop_and_a_branch(tmp_path, backend):
    text = """g (float[2] x, int64 count, bool flag) => (float[2] y) {
        y = Loop(count, "", x) <body = step (int64 i, bool on, float[2] h) => (bool still, float[2] next) {
            still = Identity(on)
            next = If(flag) <then_branch = a () => (float[2] p) { p = Mul(h, w) },
                             else_branch = b () => (float[2] s) { s = Add(h, w) }>
        }>
    }"""
    model = load(tmp_path, text, initializers={"w": floats([2, 3])}, backend=backend)

    def gradients(count, flag):
        return as_lists(model.gradients({"x": [1, 10], "count": count, "flag": flag}, wrt=["x", "w"]))

    assert gradients(3, True) == {"x": [8, 27], "w": [12, 270]}
    assert gradients(3, False) == {"x": [1, 1], "w": [3, 3]}
    assert gradients(0, True) == {"x": [1, 1], "w": [0, 0]}


def test_by_a_weight_that_a_branch_in_a_loop_holds(tmp_path, backend):
    text = """g (float[2] x, int64 count, bool flag) => (float[2] y) {
        y = Loop(count, "", x) <body = step (int64 i, bool on, float[2] h) => (bool still, float[2] next) {
            still = Identity(on)
            next = If(flag) <then_branch = a () => (float[2] p) <float[2] w = {2, 3}> { p = Mul(h, w) },
                             else_branch = b () => (float[2] s) { s = Neg(h) }>
        }>
    }"""
    model, feeds, name = load(tmp_path, text, backend=backend), {"x": [1, 10], "count": 3}, "y/body/next/then_branch/w"
    assert list(model.weights) == [name]
    assert [model.gradients(feeds | {"flag": flag}, wrt=name)[name].tolist() for flag in (True, False)] == [
        [12, 270],
        [0, 0],
    ]


def test_by_a_list_of_tensors(tmp_path):
    text = """g (seq(float[N]) items) => (float[N] y) {
        at = Constant<value_int = 1>()  x = SequenceAt(items, at)  y = Mul(x, x)
    }"""
    found = load(tmp_path, text).gradients({"items": [floats([1]), floats([2, 3])]})["items"]
    assert [each.tolist() for each in found] == [[0], [4, 6]]


def test_a_numpy_operator_is_named(tmp_path):
    operators = {"local.Twice": ngimport.numpy_operator(lambda x: 2 * x)}
    model = load(tmp_path, "g (float[2] x) => (float[2] y) { y = local.Twice(x) }", operators=operators)
    with pytest.raises(ngimport.Error, match=r"Twice\).* has no derivative"):
        model.gradients({"x": [1, 2]})


@pytest.mark.parametrize("framework", BUNDLED)
def test_the_bundled_models_against_finite_differences(framework):
    file, _, features, kernel = BUNDLED[framework]
    stored = ngimport.load(MODELS / framework / file)
    (image,) = stored.inputs
    images = np.load(MODELS / framework / "samples.npz")["image"][:2]
    # Noise breaks the ties that a blank background makes in the pools.
    feeds = {image: images + noise(*images.shape)}
    found = stored.gradients(feeds, features, [image, kernel])

    fed = ngimport.load(MODELS / framework / file, inputs=[image, kernel], outputs=[features])
    feeds[kernel] = stored.weights[kernel]
    for name, gradient in found.items():
        step = 1e-3 * np.sign(gradient)
        ahead, behind = (fed.run(feeds | {name: feeds[name] + way * step})[features] for way in (1, -1))
        np.testing.assert_allclose((ahead - behind).sum() / 2, (gradient * step).sum(), rtol=0.01)
