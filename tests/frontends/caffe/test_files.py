from pathlib import Path

import numpy as np
import pytest

import ngimport
from frontends.caffe.text_form import parse_text
from frontends.registry import FRONTENDS
from tests.frontends.caffe.builders import blob, caffemodel, inputs, layer, old_blob, saved_layer, write
from tests.frontends.caffe2.builders import field, fields

MODELS = Path(__file__).parents[3] / "models"
X = np.float32([[1, 2]])
WEIGHTS = [[[1, 10]], [0.5]]
DENSE = inputs(x=[1, 2]) + layer("y", "InnerProduct", "x", "inner_product_param { num_output: 1 }")
OLD_INPUT = 'input: "x" input_dim: [1, 2, 1, 1]\n'
V1 = 'layers { name: "y" type: INNER_PRODUCT bottom: "x" top: "y" blobs_lr: 1 inner_product_param { num_output: 1 } }'
V0 = 'layers { layer { name: "y" type: "innerproduct" num_output: 1 } bottom: "x" top: "y" }'

_INPUT, _WIRES, _BLOBS = (
    field(3, "x") + fields(4, [1, 2, 1, 1]),
    field(2, "x") + field(3, "y"),
    [*map(old_blob, WEIGHTS)],
)
SAVED = {
    "today's": _INPUT + saved_layer("y", "InnerProduct", "x", "y", _BLOBS, field(117, field(1, 1))),
    "V1": _INPUT + field(2, _WIRES + field(4, "y") + field(5, 14) + fields(6, _BLOBS) + field(17, field(1, 1))),
    "V0": _INPUT
    + field(2, field(1, field(1, "y") + field(2, "innerproduct") + field(3, 1) + fields(50, _BLOBS)) + _WIRES),
}


def claimants(path):
    return [name for name, frontend in FRONTENDS.items() if frontend.recognises(path, memoryview(path.read_bytes()))]


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("text", [None, OLD_INPUT + DENSE.partition("\n")[2], OLD_INPUT + V1, OLD_INPUT + V0])
def test_every_syntax_goes_with_every_other(tmp_path, text, saved):
    paths = [write(tmp_path, name, data) for name, data in (("a", text), ("b", saved)) if data]
    assert all(claimants(path) == ["caffe"] for path in paths)
    for order in (paths, paths[::-1]):
        model = ngimport.load(order[0], weights=order[1] if text else None)
        assert model(X[..., None, None]).tolist() == [[21.5]]


def test_other_formats_are_not_claimed(tmp_path):
    others = [MODELS / name for name in ("onnx/digits.onnx", "tensorflow/digits/saved_model.pb", "cntk/digits.model")]
    texts = [
        'node { name: "layer" op: "Const" }',
        'name: "n" op { type: "FC" }',
        'ir_version: 3 graph { name: "layer {" }',
    ]
    others += [*MODELS.glob("caffe2/*.pb"), *(write(tmp_path, str(number), text) for number, text in enumerate(texts))]
    assert not [path for path in others if "caffe" in claimants(path)]


def test_the_text_form():
    text = r"""a: 'x' "\x41\101\n" # note
        b < c: [1, -0x10, 010] >; b: { d: 1.5f, d: -inf d: 1e3 } e: MAX e: true"""
    expected = {"a": ["xAA\n"], "b": [{"c": [1, -16, 8]}, {"d": [1.5, -np.inf, 1000]}], "e": ["MAX", True]}
    assert parse_text(memoryview(text.encode())) == expected


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (DENSE[:-4], "line 2 has the end of the file"),
        ("layer {" + "a {" * 100, "less deeply nested"),
        (DENSE + V1, "mixes the syntaxes"),
        (SAVED["V1"][:-3], "truncated or damaged"),
        ('net: "train.prototxt"\nbase_lr: 0.01\n', "Caffe solver"),
        (DENSE, "lacks its weights: no caffemodel was given"),
        (caffemodel(y=WEIGHTS), "not how they are connected"),
        (_INPUT + saved_layer("y", "Pooling", "x", "y", settings=field(121, field(2, 1) + field(13, 1))), "'field 13'"),
    ],
)
def test_refusal(tmp_path, data, message):
    with pytest.raises(ngimport.Error, match=message):
        ngimport.load(write(tmp_path, "model", data))


@pytest.mark.parametrize("number", [143, 148, 202, 8266711])
def test_a_forks_settings_are_read_under_any_number(tmp_path, number):
    saved = _INPUT + saved_layer("y", "Permute", "x", "y", settings=field(number, fields(1, [1, 0])))
    assert ngimport.load(write(tmp_path, "net", saved))(X[..., None, None]).shape == (2, 1, 1, 1)


@pytest.mark.parametrize(
    "numbers",
    [
        field(8, np.float64([1, 10]).tobytes()),
        field(10, 2) + field(12, np.float16([1, 10]).tobytes()),
        fields(5, [1.0, 10.0]),
    ],
    ids=["double", "half", "unpacked"],
)
def test_other_ways_to_store_weights(tmp_path, numbers):
    saved = saved_layer("y", "InnerProduct", blobs=[field(7, fields(1, [1, 2])) + numbers, blob([0.5])])
    assert ngimport.load(write(tmp_path, "a", DENSE), weights=write(tmp_path, "b", saved))(X).tolist() == [[21.5]]


@pytest.mark.parametrize(
    ("prototxt", "own", "rival"),
    [
        ("mnist_deploy.prototxt", "lenet_iter_10000.caffemodel", None),
        ("det1.prototxt", "det1.caffemodel", "det2.caffemodel"),
        ("age_deploy.prototxt", "age_net.caffemodel", "gender_net.caffemodel"),
    ],
)
def test_each_file_finds_the_other(tmp_path, prototxt, own, rival):
    paths = write(tmp_path, prototxt, DENSE), write(tmp_path, own, caffemodel(y=WEIGHTS))
    write(tmp_path, "wider.caffemodel", caffemodel(y=[np.ones((3, 2)), np.ones(3)]))
    if rival:
        write(tmp_path, rival, caffemodel(y=[[[0, 0]], [0]]))
    assert [ngimport.load(path)(X).item() for path in paths] == [21.5, 21.5]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["cats_iter_1.caffemodel", "cats_iter_2.caffemodel"], "which caffemodel is its own: 'cats_iter_1"),
        (["dogs.caffemodel", "dogs.prototxt"], "dogs.caffemodel: .* another model's"),
        (["cats2.caffemodel"], "cats2.caffemodel: .* another model's"),
    ],
)
def test_a_doubtful_caffemodel_is_not_taken(tmp_path, names, message):
    for name in names:
        write(tmp_path, name, DENSE if name.endswith("prototxt") else caffemodel(y=WEIGHTS))
    with pytest.raises(ngimport.Error, match=message):
        ngimport.load(write(tmp_path, "cats1_deploy.prototxt", DENSE))


def test_a_git_lfs_pointer_beside_it_is_named(tmp_path):
    write(tmp_path, "other.caffemodel", caffemodel(y=WEIGHTS))
    write(tmp_path, "net.caffemodel", "version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(ngimport.Error, match=r"net\.caffemodel: this is a Git LFS pointer"):
        ngimport.load(write(tmp_path, "deploy.prototxt", DENSE))


def test_a_layer_that_the_caffemodel_lacks_is_not_run_untrained(tmp_path):
    path = write(tmp_path, "a", DENSE + layer("z", "InnerProduct", "y", "inner_product_param { num_output: 1 }"))
    weights = write(tmp_path, "b", caffemodel(y=WEIGHTS))
    assert ngimport.load(path, weights=weights, outputs=["y"])(X).item() == 21.5
    with pytest.raises(ngimport.Error, match=r"'z' .* no weights for a layer of this name"):
        ngimport.load(path, weights=weights)
    with pytest.raises(ngimport.Error, match="another model's"):
        ngimport.load(path, weights=write(tmp_path, "c", caffemodel(other=WEIGHTS)))
