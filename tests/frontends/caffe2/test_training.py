"""Nets that hold their losses, or their backward pass too."""

import ngimport
from tests.frontends.caffe2.builders import fill, load, net, op, write

INIT = net(fill("w", [[0, 0], [0, 0]]), fill("b", [3, 3]), fill("one", [1]), fill("rate", [-0.1]))
FORWARD = (
    op("FC", "x w b", "z"),
    op("Softmax", "z", "p"),
    op("LabelCrossEntropy", "p label", "xent"),
    op("AveragedLoss", "xent", "loss"),
    op("Accuracy", "p label", "accuracy"),
)
BACKWARD = (
    op("ConstantFill", "loss", "loss_grad", value=1.0),
    op("AveragedLossGradient", "xent loss_grad", "xent_grad"),
    op("LabelCrossEntropyGradient", "p label xent_grad", "p_grad"),
    op("SoftmaxGradient", "p p_grad", "z_grad"),
    op("FCGradient", "x w z_grad", "w_grad b_grad"),
    op("WeightedSum", "w one w_grad rate", "w"),
    op("WeightedSum", "b one b_grad rate", "b"),
)


def test_a_training_net_gives_its_prediction(tmp_path):
    model = load(tmp_path, net(*FORWARD, *BACKWARD), INIT)
    assert (list(model.inputs), list(model.outputs)) == (["x"], ["p"])
    assert model([[1.0, 2.0]]).tolist() == [[0.5, 0.5]]


def test_a_test_net_gives_its_losses_only_with_labels(tmp_path):
    model = load(tmp_path, net(*FORWARD), INIT)
    assert list(model.run({"x": [[1.0, 2.0]]})) == ["p"]
    assert list(model.run({"x": [[1.0, 2.0]], "label": [0]})) == ["loss", "accuracy", "p"]


def test_the_prediction_is_found_behind_listed_losses(tmp_path):
    write(tmp_path, "init_net.pb", INIT)
    path = write(tmp_path, "predict_net.pb", net(*FORWARD, outputs="loss"))
    assert (list(ngimport.load(path).outputs), ngimport.load(path).predictions) == (["loss"], ["p"])
    assert list(ngimport.convert(path, tmp_path / "net.onnx").outputs) == ["p"]


def test_a_listed_tensor_before_the_last_layer_does_not_hide_the_prediction(tmp_path):
    model = load(tmp_path, net(op("Relu", "raw", "x"), *FORWARD, outputs="x loss"), INIT)
    assert model.predictions == ["x", "p"]
