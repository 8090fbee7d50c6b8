"""Caffe2 nets, timed as nets that the workspace has created beforehand."""

import itertools
import os

import harness
import numpy as np
import torch
from caffe2.python import brew, model_helper, rnn_cell, workspace
from caffe2.python.predictor import mobile_exporter


def deployed(build, feeds):
    def start(folder, threads):
        torch.set_num_threads(threads)
        workspace.GlobalInit(["caffe2", "--caffe2_log_level=2"])
        model = model_helper.ModelHelper("model", arg_scope={"order": "NCHW"})
        model.param_init_net.Proto().device_option.random_seed = 1
        output = str(build(model))
        workspace.RunNetOnce(model.param_init_net)
        for name, array in feeds.items():
            workspace.FeedBlob(name, array)
        nets = mobile_exporter.Export(workspace, model.net, model.GetAllParams())
        nets[1].external_output[:] = [output]
        for name, net in zip(["init_net.pb", "predict_net.pb"], nets):
            with open(os.path.join(folder, name), "wb") as file:
                file.write(net.SerializeToString())
        harness.hand_over(folder, feeds, "predict_net.pb", "init_net.pb")
        workspace.CreateNet(model.net)

        def run():
            for name, array in feeds.items():
                workspace.FeedBlob(name, array)
            workspace.RunNet(model.net.Name())
            return workspace.FetchBlob(output)

        return run

    return start


def resnet50(model):
    names = map("blob{}".format, itertools.count())

    def convolve(x, inputs, outputs, size, stride, relu):
        x = brew.conv(model, x, next(names), inputs, outputs, size, stride=stride, pad=size // 2, no_bias=True)
        x = brew.spatial_bn(model, x, next(names), outputs, is_test=True)
        return brew.relu(model, x, x) if relu else x

    def add_relu(x, y):
        total = brew.sum(model, [x, y], next(names))
        return brew.relu(model, total, total)

    def classify(x, inputs):
        return brew.fc(
            model, brew.average_pool(model, x, next(names), global_pooling=True), "y", inputs, harness.CLASSES
        )

    def max_pool(x):
        return brew.max_pool(model, x, next(names), kernel=3, stride=2, pad=1)

    return harness.resnet50("x", convolve, add_relu, max_pool, classify)


def lstm(model):
    x, lengths, h, c = model.net.AddExternalInputs("x", "lengths", "h", "c")
    return rnn_cell.LSTM(model, x, lengths, (h, c), harness.FEATURES, harness.UNITS, "lstm", forward_only=True)[0]


state = np.zeros((1, 1, harness.UNITS), np.float32)
sequence = {"x": harness.values(harness.STEPS, 1, harness.FEATURES), "lengths": np.int32([harness.STEPS])}
harness.main(
    "framework",
    resnet50=deployed(resnet50, {"x": harness.values(1, 3, harness.SIDE, harness.SIDE)}),
    lstm=deployed(lstm, dict(sequence, h=state, c=state)),
)
