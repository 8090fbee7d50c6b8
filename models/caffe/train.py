"""Train the digits network of deploy.prototxt in Caffe, and save the solver's snapshot beside this file.

    CAFFE_PYTHON models/caffe/train.py DIGITS.npz

models/digits.py writes DIGITS.npz.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import caffe
import numpy as np
from caffe.proto import caffe_pb2
from google.protobuf import text_format

HERE = Path(__file__).resolve().parent
RECORDER = HERE.parents[1] / "frontends" / "caffe" / "recorder" / "caffe_recorder.py"
NET, WEIGHTS = HERE / "deploy.prototxt", HERE / "digits.caffemodel"
EPOCHS, BATCH, SAMPLES = 30, 32, 16


def solver():
    """For the deployed net, with a data layer in place of its input and a loss in place of its softmax."""
    settings = caffe_pb2.SolverParameter(type="Adam", base_lr=0.003, momentum=0.9, lr_policy="fixed", random_seed=1)
    first, *_, last = text_format.Parse(NET.read_text(), settings.net_param).layer
    first.Clear()
    first.MergeFrom(caffe_pb2.LayerParameter(name="data", type="MemoryData", top=["image", "label"]))
    first.memory_data_param.MergeFrom(caffe_pb2.MemoryDataParameter(batch_size=BATCH, channels=1, height=8, width=8))
    last.CopyFrom(
        caffe_pb2.LayerParameter(name="loss", type="SoftmaxWithLoss", bottom=["logits", "label"], top=["loss"])
    )
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(str(settings))
        file.flush()
        return caffe.get_solver(file.name)


def train(images, labels):
    trainer, shuffler, steps = solver(), np.random.RandomState(0), len(labels) // BATCH
    for _ in range(EPOCHS):
        chosen = shuffler.permutation(len(labels))[: steps * BATCH]
        epoch = images[chosen], labels[chosen].astype(np.float32)
        trainer.net.set_input_arrays(*epoch)
        trainer.step(steps)
    trainer.net.save(str(WEIGHTS))


def main(path):
    digits = np.load(path)
    train(digits["train_images"][:, None], digits["train_labels"])

    deployed, test_images = caffe.Net(str(NET), caffe.TEST, weights=str(WEIGHTS)), digits["test_images"][:, None]
    probabilities = deployed.forward_all(image=test_images)["probabilities"]
    accuracy = np.mean(probabilities.argmax(1) == digits["test_labels"])
    report = {"framework": "Caffe", "version": caffe.__version__, "test_accuracy": float(accuracy)}
    (HERE / "accuracy.json").write_text(json.dumps(report, indent=2) + "\n")

    np.savez(HERE / "samples.npz", image=test_images[:SAMPLES])
    record = [NET.name, "--weights", WEIGHTS.name, "--inputs", "samples.npz", "--output", "recording.npz"]
    subprocess.run([sys.executable, str(RECORDER), *record], cwd=HERE, check=True)


if __name__ == "__main__":
    main(sys.argv[1])
