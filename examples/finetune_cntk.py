"""Teach the bundled CNTK model to tell odd digits from even ones, and write it to parity.onnx."""

from pathlib import Path

import onnxruntime
from digits import test_images, test_labels, train_images, train_labels

import ngcore as ng
import ngimport
from ngcore import nn

N = ng.axis("N", role=ng.Role.BATCH)
image = ng.placeholder([N, ng.axis("C", 1), ng.axis("H", 8), ng.axis("W", 8)])
label = ng.placeholder([N], "int64")
parity = ng.axis("parity", 2)

# Keep all up to the last pooling, train the second convolution further, and add a new head.
model = ngimport.load(Path(__file__).parents[1] / "models/cntk/digits.model")
nn.seed(0)
network = nn.Sequential(model.as_layer("pool2", trainable=["Parameter52", "Parameter53"]), nn.Affine(parity))


def loss(image, label):
    return nn.softmax_cross_entropy(network(image), label)


nn.Trainer(loss, [image, label], nn.Adam(0.003)).fit(train_images[:, None], train_labels % 2, epochs=10)
ngimport.export_onnx("parity.onnx", {"image": image}, {"probabilities": ng.softmax(network(image), parity)})

(probabilities,) = onnxruntime.InferenceSession("parity.onnx").run(None, {"image": test_images[:, None]})
print(f"accuracy on held-out images, in onnxruntime: {(probabilities.argmax(1) == test_labels % 2).mean():.1%}")
