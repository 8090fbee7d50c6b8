"""Draw, in saliency.png, which pixels make the bundled TensorFlow model read each digit as it does."""

from pathlib import Path

import numpy as np
from PIL import Image

import ngcore as ng
import ngimport

FOLDER = Path(__file__).parents[1] / "models/tensorflow"
# The scores from before the softmax, which is flat wherever the model is sure.
SCORES = "StatefulPartitionedCall/StatefulPartitionedCall/sequential_1/dense_1/BiasAdd"
ZOOM = 12

N, digit = ng.axis("N", role=ng.Role.BATCH), ng.axis("digit", 10)
image = ng.placeholder([N, ng.axis("H", 8), ng.axis("W", 8), ng.axis("C", 1)])
scores = ng.cast_axes(ngimport.load(FOLDER / "digits").as_layer(SCORES)(image), [N, digit])
explain = ng.function([image], [ng.argmax(scores, digit), ng.deriv(ng.sum(ng.max(scores, digit)), image)])

images = np.load(FOLDER / "samples.npz")["image"][:10]
digits, slopes = explain(images)
print("read as:", *digits)

# Above, the ink. Below, red where more ink would raise the winning score, and blue where it would lower it.
slopes /= np.abs(slopes).max(axis=(1, 2, 3), keepdims=True)
ink = 1 - images.repeat(3, axis=-1)
saliency = 1 - np.maximum(slopes, 0) * [0, 1, 1] - np.maximum(-slopes, 0) * [1, 1, 0]
tiles = np.pad([ink, saliency], [(0, 0), (0, 0), (1, 1), (1, 1), (0, 0)], constant_values=0.85)
pixels = np.vstack([np.hstack(row) for row in tiles]).repeat(ZOOM, 0).repeat(ZOOM, 1)
Image.fromarray(np.uint8(255 * pixels)).save("saliency.png")
