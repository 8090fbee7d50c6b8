"""`run` and jobs on a training graph: they give its prediction, and say so."""

import subprocess

import numpy as np
import pytest

import ngimport
from tests.frontends.tensorflow.test_training import SCORES, X, checkpoint
from tests.ngimport.comparison.test_training_graphs import CNTK

# Nothing reads the softmax, so both it and its scores are predictions.
PROGRAM = "z = MatMul x w; p = Softmax z; loss = SoftmaxCrossEntropyWithLogits z y; minimize loss w"
PROBABILITIES = np.exp(SCORES) / np.exp(SCORES).sum()


@pytest.mark.parametrize("flags", [(), ("--batch-size", 2)], ids=["one run", "job"])
def test_run_says_what_it_chose(run_command, tmp_path, flags):
    np.save(tmp_path / "x.npy", np.float32(X * 3))
    status, _, text = run_command(checkpoint(tmp_path, PROGRAM), "-i", tmp_path / "x.npy", *flags)
    assert status == 0
    assert "note: this is a training graph, whose prediction is taken to be 'z', 'p'" in text


def test_the_top_scores_are_the_softmaxs(tmp_path):
    model = ngimport.load(checkpoint(tmp_path, PROGRAM))
    results = model.run_batches(np.float32(X * 3), top=1, labels=["a", "b", "c"])
    assert results["top_labels"].tolist() == [["b"]] * 3
    np.testing.assert_allclose(results["top_scores"], PROBABILITIES.max(), rtol=1e-6)
    assert "taken to be 'p';" in results.notes[0]


def test_a_lone_array_is_not_for_the_labels(tmp_path, framework_python):
    subprocess.run([framework_python("cntk"), "-c", CNTK, tmp_path / "net"], check=True)
    model, x = ngimport.load(tmp_path / "net"), np.float32([[1, 2], [0, -1], [3, 3]])
    np.testing.assert_allclose(model.run_batches(x)["p"], model(x), rtol=1e-6)
    labels = next(name for name in model.inputs if name != "x")
    assert "loss" in model.run_batches({"x": x, labels: np.eye(3, dtype=np.float32)})
