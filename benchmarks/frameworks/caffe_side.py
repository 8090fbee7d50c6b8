"""Caffe nets, timed as a forward pass of a net that has been set up beforehand."""

import os

import caffe
import harness
import numpy as np
from caffe import layers

FILLER = {"type": "xavier"}


def deployed(build, feeds):
    def start(folder, threads):
        """OpenBLAS, which has the only threads, takes their number from the environment."""
        caffe.set_random_seed(1)
        spec = caffe.NetSpec()
        for name, array in feeds.items():
            spec[name] = layers.Input(shape={"dim": list(array.shape)})
        spec.y = build(*(spec[name] for name in feeds))
        with open(os.path.join(folder, "deploy.prototxt"), "w") as file:
            file.write(str(spec.to_proto()))
        net = caffe.Net(file.name, caffe.TEST)
        for layer in net.layers:
            if layer.type == "BatchNorm":  # Its variances and their count start at 0.
                layer.blobs[1].data[...] = layer.blobs[2].data[...] = 1
        net.save(os.path.join(folder, "weights.caffemodel"))
        harness.hand_over(folder, feeds, "deploy.prototxt", "weights.caffemodel")
        return lambda: net.forward(**feeds)["y"]

    return start


def resnet50(x):
    def convolve(x, inputs, outputs, size, stride, relu):
        window = {"kernel_size": size, "stride": stride, "pad": size // 2}
        x = layers.Convolution(x, num_output=outputs, bias_term=False, weight_filler=FILLER, **window)
        x = layers.Scale(layers.BatchNorm(x, in_place=True), bias_term=True, in_place=True)
        return layers.ReLU(x, in_place=True) if relu else x

    def add_relu(x, y):
        return layers.ReLU(layers.Eltwise(x, y), in_place=True)

    def classify(x, inputs):
        pooled = layers.Pooling(x, pool=caffe.params.Pooling.AVE, global_pooling=True)
        return layers.InnerProduct(pooled, num_output=harness.CLASSES, weight_filler=FILLER)

    def max_pool(x):
        # Caffe rounds up, which gives the usual 56 cells without padding.
        return layers.Pooling(x, kernel_size=3, stride=2)

    return harness.resnet50(x, convolve, add_relu, max_pool, classify)


def lstm(x, cont):
    return layers.LSTM(x, cont, recurrent_param={"num_output": harness.UNITS, "weight_filler": FILLER})


continues = np.float32(np.arange(harness.STEPS) > 0)[:, None]
harness.main(
    "framework",
    resnet50=deployed(resnet50, {"x": harness.values(1, 3, harness.SIDE, harness.SIDE)}),
    lstm=deployed(lstm, {"x": harness.values(harness.STEPS, 1, harness.FEATURES), "cont": continues}),
)
