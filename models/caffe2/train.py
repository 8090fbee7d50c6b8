"""Train the digits network in Caffe2, and export it beside this file.

    CAFFE2_PYTHON models/caffe2/train.py DIGITS.npz

models/digits.py writes DIGITS.npz.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from caffe2.python import brew, model_helper, optimizer, workspace
from caffe2.python.predictor import mobile_exporter

HERE = Path(__file__).resolve().parent
RECORDER = HERE.parents[1] / "frontends" / "caffe2" / "recorder" / "caffe2_recorder.py"
EPOCHS, BATCH, SAMPLES = 30, 32, 16


def network(is_test):
    model = model_helper.ModelHelper("digits", arg_scope={"order": "NCHW"}, init_params=not is_test)
    x = brew.conv(model, "image", "conv1", 1, 16, kernel=3, pad=1, no_bias=True)
    x = brew.relu(model, brew.spatial_bn(model, x, "bn1", 16, is_test=is_test), "relu1")
    x = brew.max_pool(model, x, "pool1", kernel=2, stride=2)
    x = brew.relu(model, brew.conv(model, x, "conv2", 16, 32, kernel=3, pad=1), "relu2")
    x = brew.average_pool(model, x, "pool2", kernel=2, stride=2)
    brew.softmax(model, brew.fc(model, x, "logits", 32 * 2 * 2, 10), "probabilities")
    return model


def train(images, labels):
    model = network(is_test=False)
    loss = model.AveragedLoss(model.LabelCrossEntropy(["probabilities", "label"], "cross_entropy"), "loss")
    model.AddGradientOperators([loss])
    optimizer.build_adam(model, base_learning_rate=0.003)
    model.param_init_net.Proto().device_option.random_seed = 1
    workspace.RunNetOnce(model.param_init_net)
    shuffler = np.random.RandomState(0)
    for _ in range(EPOCHS):
        for batch in np.array_split(shuffler.permutation(len(labels)), len(labels) // BATCH):
            workspace.FeedBlob("image", images[batch])
            workspace.FeedBlob("label", labels[batch].astype(np.int32))
            workspace.RunNetOnce(model.net)
    return model.GetAllParams()


def main(path):
    digits = np.load(path)
    parameters = train(digits["train_images"][:, None], digits["train_labels"])

    deployed, test_images = network(is_test=True), digits["test_images"][:, None]
    workspace.FeedBlob("image", test_images)
    workspace.RunNetOnce(deployed.net)
    accuracy = np.mean(workspace.FetchBlob("probabilities").argmax(1) == digits["test_labels"])
    report = {"framework": "Caffe2", "version": torch.__version__.split("+")[0], "test_accuracy": float(accuracy)}
    (HERE / "accuracy.json").write_text(json.dumps(report, indent=2) + "\n")

    init_net, predict_net = mobile_exporter.Export(workspace, deployed.net, parameters)
    (HERE / "init_net.pb").write_bytes(init_net.SerializeToString())
    (HERE / "predict_net.pb").write_bytes(predict_net.SerializeToString())
    np.savez(HERE / "samples.npz", image=test_images[:SAMPLES])
    record = ["predict_net.pb", "--weights", "init_net.pb", "--inputs", "samples.npz", "--output", "recording.npz"]
    subprocess.run([sys.executable, str(RECORDER), *record], cwd=HERE, check=True)


if __name__ == "__main__":
    main(sys.argv[1])
