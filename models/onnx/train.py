"""Train the digits CNN in PyTorch, and export it to ONNX.

    PYTHON models/onnx/train.py DIGITS.npz

It needs torch and onnx, and writes digits.onnx, samples.npz and accuracy.json beside itself.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

FOLDER = Path(__file__).parent
EPOCHS = 30
BATCH = 32


def build():
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1, bias=False),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.ReLU(),
        nn.AvgPool2d(2),
        nn.Flatten(),
        nn.Linear(32 * 2 * 2, 10),
    )


def train(network, images, labels):
    optimizer = torch.optim.Adam(network.parameters(), lr=3e-3)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(images[batch]), labels[batch]).backward()
            optimizer.step()


def export(classifier, samples):
    torch.onnx.export(
        classifier,
        (samples,),
        FOLDER / "digits.onnx",
        input_names=["image"],
        output_names=["probabilities"],
        dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}},
        opset_version=17,
        dynamo=False,
        # Folding would merge the batch normalisation into the convolution before it.
        do_constant_folding=False,
    )


def main(digits_path):
    torch.manual_seed(0)
    with np.load(digits_path) as archive:
        digits = {name: torch.from_numpy(archive[name]) for name in archive.files}
    network = build()
    train(network, digits["train_images"][:, None], digits["train_labels"].long())

    classifier = network.append(nn.Softmax(dim=1)).eval()
    test_images = digits["test_images"][:, None]
    with torch.no_grad():
        accuracy = (classifier(test_images).argmax(1) == digits["test_labels"]).double().mean().item()
    export(classifier, test_images[:16])
    np.savez(FOLDER / "samples.npz", image=test_images[:16].numpy())
    report = {"framework": "PyTorch", "version": torch.__version__, "test_accuracy": accuracy}
    (FOLDER / "accuracy.json").write_text(json.dumps(report, indent=2) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
