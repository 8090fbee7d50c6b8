"""The bundled digit classifiers: one architecture, trained and saved by each framework."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ngimport
from frontends.registry import FRONTENDS
from models.demo import MODELS
from ngcore.runtime.executable import plan_of

ROOT = Path(__file__).parents[2]


@pytest.fixture(params=MODELS)
def path(request):
    return MODELS[request.param]


def test_matches_its_recording(path, backend):
    report = ngimport.compare(path, against=path.parent / "recording.npz", backend=backend)
    assert report.passed, report
    assert ([output.shape for output in report.outputs.values()], report.notes) == ([(16, 10)], [])


def test_compiles_to_the_same_steps_with_no_transposes_between(path):
    # Whether Winograd pays depends on the processor, and on whether the file leaves the batch size open.
    call = ngimport.load(path, winograd=False)._runner.prepare(dict(np.load(path.parent / "samples.npz")))
    tasks = plan_of(call.executable, call.arrays).tasks
    steps = [(task.operation, task.detail, task.type.shape) for task in tasks]
    start = [task.operation for task in tasks].index("convolution")
    assert steps[start : start + 4] == [
        ("convolution", "size=3x3, pad=1, bias, relu", (16, 8, 8, 16)),
        ("max_pool", "size=2x2, stride=2", (16, 4, 4, 16)),
        ("convolution", "size=3x3, pad=1, bias, relu", (16, 4, 4, 32)),
        ("average_pool", "size=2x2, stride=2", (16, 2, 2, 32)),
    ]
    assert ("dense", "inner=128, bias", (16, 10)) in steps


def test_no_framework_is_imported_and_no_protobuf_name_is_claimed():
    script = f"""
import sys, ngimport
from google.protobuf import descriptor_pool
for model in {list(map(str, MODELS.values()))}:
    ngimport.load(model)
frameworks = {{"tensorflow", "keras", "ai_edge_litert", "caffe", "caffe2", "cntk", "torch", "onnxruntime"}}
print(sorted(frameworks & set(sys.modules)))
for name in ("tensorflow.GraphDef", "caffe2.NetDef"):
    try:
        print(descriptor_pool.Default().FindMessageTypeByName(name))
    except KeyError:
        pass
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "[]\n"


def test_the_demo_prints_a_row_for_each_format():
    printed = subprocess.check_output([sys.executable, "models/demo.py"], cwd=ROOT, text=True)
    assert [(row.split()[0], row.split()[-1]) for row in printed.splitlines()[1:]] == [
        (f"models/{name}/{MODELS[name].name}", "match") for name in FRONTENDS
    ]


# Keras's softmax is a setting of its last layer.
@pytest.mark.parametrize("path", [name for name in MODELS if name != "keras"], indirect=True)
def test_a_users_own_operator_takes_the_frontends_place(path):
    image = np.load(path.parent / "samples.npz")["image"]
    (name,) = (op for op in ngimport.inspect(path).operators if op.lower() == "softmax")
    logits = ngimport.load(path, operators={name: ngimport.numpy_operator(lambda x, **attributes: x)})(image)
    np.testing.assert_allclose(
        np.exp(logits) / np.exp(logits).sum(1, keepdims=True), ngimport.load(path)(image), atol=1e-5
    )
