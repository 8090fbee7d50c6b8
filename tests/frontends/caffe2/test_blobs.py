"""Blobs as variables: which are inputs, weights and outputs, and what a name means."""

import numpy as np
import pytest

import ngimport
from frontends.common.driver import Driver
from tests.frontends.caffe2.builders import fill, load, net, op

LAYER = net(op("FC", "x w b", "y"), inputs="x w b")
ONE_ZERO = op("ConstantFill", "", "b", shape=[1])


def test_a_name_means_its_last_write(tmp_path):
    predict = net(op("Scale", "x", "x", scale=2.0), op("Copy", "x", "early"), op("Sqr", "x", "x"), outputs="x early")
    results = load(tmp_path, predict).run({"x": [3.0]})
    assert (results["x"].tolist(), results["early"].tolist()) == ([36], [6])


def test_feeding_an_inner_blob_replaces_its_last_write(tmp_path):
    predict = net(op("Exp", "x", "h"), op("Relu", "h", "h"), op("Sqr", "h", "y"))
    assert load(tmp_path, predict, inputs=["h"])([-3.0]).tolist() == [9]


@pytest.mark.parametrize(
    "dummy",
    [
        op("ConstantFill", "", "x", shape=[1]),
        op("ConstantFill", "", "x", shape=[8, 2], value=0.0),
        fill("x", [[0]]),
        fill("x", []),
    ],
    ids=["Caffe translator", "zeros", "mobile_exporter", "Detectron"],
)
def test_a_dummy_is_an_input_and_a_bias_of_one_zero_is_not(tmp_path, dummy):
    model = load(tmp_path, LAYER, net(fill("w", [[1, 2]]), ONE_ZERO, dummy))
    assert (list(model.inputs), list(model.weights)) == (["x"], ["w", "b"])
    assert model([[3.0, 4.0]]).tolist() == [[11]]
    with pytest.raises(ngimport.Error, match="input 'x' was not fed"):
        model.run({})


def test_one_zero_that_is_broadcast_is_a_weight(tmp_path):
    assert list(load(tmp_path, net(op("Add", "x b", "y", broadcast=1)), net(ONE_ZERO)).inputs) == ["x"]


def test_a_feed_replaces_a_weight_after_the_init_net_has_run(tmp_path):
    init = net(fill("w", [0]), fill("w", [1]), op("Scale", "w", "tenfold", scale=10.0))
    model = load(tmp_path, net(op("Sum", "x w tenfold", "y")), init)
    assert {name: array.tolist() for name, array in model.weights.items()} == {"w": [1], "tenfold": [10]}
    assert model.run({"x": [100.0], "w": [2.0]})["y"].tolist() == [112]


def test_weights_leave_out_what_has_no_contents(tmp_path):
    init = net(op("XavierFill", "", "noise"), op("Copy", "noise", "copy"), op("CreateMutex", "", "lock"), ONE_ZERO)
    assert list(load(tmp_path, net(op("Relu", "x", "y")), init).weights) == ["b"]


def test_a_lone_layer_without_an_init_net_can_have_its_parameters_fed(tmp_path):
    model = load(tmp_path, LAYER)
    assert model.run({"x": [[3.0]], "w": [[2.0]], "b": [1.0]})["y"].tolist() == [[7]]
    with pytest.raises(ngimport.Error, match=r"weight 'w'.*no init net.*\n.*--weights"):
        model([[3.0]])


def test_inputs_come_in_the_declared_order_and_unread_ones_are_optional(tmp_path):
    model = load(tmp_path, net(op("Sub", "a b", "y"), inputs="unread b a"))
    assert list(model.inputs) == ["b", "a"]
    assert model.run({"a": [5.0], "b": [2.0], "unread": [0.0]})["y"].tolist() == [3]


@pytest.mark.parametrize("listed", ["", "mask y side"])
def test_outputs_are_listed_or_unread_and_never_an_unset_mask(tmp_path, listed):
    operators = op("Dropout", "x", "h mask", is_test=1), op("Relu", "h", "y"), op("Abs", "h", "side")
    assert list(load(tmp_path, net(*operators, outputs=listed)).outputs) == ["y", "side"]


def test_a_blob_that_is_overwritten_through_an_alias_is_refused(tmp_path):
    operators = op("Abs", "x", "a"), op("Alias", "a", "b"), op("Negative", "b", "b")
    assert load(tmp_path, net(*operators))([-2.0]).tolist() == [-2]
    with pytest.raises(ngimport.Error, match="Alias of a blob that is overwritten"):
        load(tmp_path, net(*operators, outputs="a"))


def test_an_engine_that_quantises_is_refused(tmp_path):
    with pytest.raises(ngimport.Error, match="Relu_ENGINE_DNNLOWP"):
        load(tmp_path, net(op("Relu", "x", "y", engine="DNNLOWP")))


def test_a_new_batch_or_image_size_reuses_the_translation(tmp_path, monkeypatch):
    predict = net(
        op("Conv", "x w", "h", kernel=3, stride=2, legacy_pad=2),
        op("MaxPool", "h", "h", kernel=3, stride=2, legacy_pad=3),
        op("ResizeNearest", "h", "h", height_scale=1.5, width_scale=2.0),
        op("AveragePool", "h", "gate", global_pooling=1),
        op("Reshape", "gate", "gate old", shape=[0, -1]),
        op("Mul", "h gate", "h", broadcast=1, axis=0),
        op("Concat", "h h", "h sizes"),
        op("Split", "h sizes", "h rest"),
        op("Slice", "h", "y", starts=[0, 1], ends=[-1, -1]),
        outputs="y",
    )
    model = load(tmp_path, predict, net(fill("w", np.ones((2, 1, 3, 3)))))
    assert model(np.ones((1, 1, 8, 8))).shape == (1, 1, 3, 4)
    monkeypatch.delattr(Driver, "translate")
    assert model(np.ones((3, 1, 16, 12))).shape == (3, 1, 6, 6)
