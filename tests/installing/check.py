"""Check the ngimport that this Python has installed: `python check.py [--without-kernels]`.

It needs onnxruntime, and takes nothing from the checkout but the bundled models.
"""

import json
import os
import subprocess
import sys
import sysconfig
import warnings
from contextlib import chdir
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import ngcore as ng
import ngimport
from ngcore import nn

CHECKOUT = Path(__file__).resolve().parents[2]
MODELS = {"onnx": "digits.onnx", "tensorflow": "digits", "caffe2": "predict_net.pb", "cntk": "digits.model"}
FALLBACK = "slower NumPy backend"


def command(*arguments):
    """What the installed program prints, and what it says on the side."""
    program = Path(sysconfig.get_path("scripts"), "ngimport")
    variables = {**os.environ, "PYTHONIOENCODING": "utf-8"}
    done = subprocess.run([program, *arguments], capture_output=True, encoding="utf-8", env=variables)
    assert done.returncode == 0, f"ngimport {arguments[0]} failed:\n{done.stdout}{done.stderr}"
    return done.stdout, done.stderr


def bundled(framework):
    """A model, and what its framework made of it."""
    folder = CHECKOUT / "models" / framework
    return folder / MODELS[framework], folder / "recording.npz"


def check_files(has_kernels):
    assert CHECKOUT not in Path(ngimport.__file__).resolve().parents, "this is the checkout, not an installation"
    assert all((files(package) / "py.typed").is_file() for package in ("ngimport", "ngcore", "frontends"))
    assert (FALLBACK in command("--version")[0]) != has_kernels
    assert "compare" in command("--help")[0]


def check_training(has_kernels):
    """It comes before any other use of a backend in this process, since the warning is given once."""
    N, F = ng.axis("N", role=ng.Role.BATCH), ng.axis("F", 1)
    layer, points = nn.Affine(F), np.linspace(-1, 1, 16)[:, None]
    with warnings.catch_warnings(record=True) as said:
        trainer = nn.Trainer(lambda x: nn.squared_error(layer(x), x + 3), [ng.placeholder([N, F])], nn.SGD(0.3))
        losses = trainer.fit(points, epochs=40)
    assert losses[-1] < 1e-3 < losses[0]
    assert [FALLBACK in str(each.message) for each in said] == ([] if has_kernels else [True])


def check_models(has_kernels):
    for framework in MODELS:
        model, recording = bundled(framework)
        report = ngimport.compare(model, against=recording)
        assert report.passed, report
        assert report.provenance.settings["backend"] == ("native" if has_kernels else "numpy")


def check_reports(has_kernels):
    model, recording = bundled("cntk")
    printed, _ = command("compare", model, "--against", recording, "--html", "page.html", "--json", "report.json")
    page, data = Path("page.html").read_text("utf-8"), json.loads(Path("report.json").read_bytes())
    assert "<style" in page and "<script" in page and data["passed"]
    assert [FALLBACK in text for text in (printed, page, str(data["notes"]))] == [not has_kernels] * 3


def check_bench(has_kernels):
    printed, said = command("bench", bundled("caffe2")[0], "--seconds", "0")
    assert ("measured peak" in printed) == has_kernels
    assert [FALLBACK in printed, said.count(FALLBACK)] == [not has_kernels] * 2


def check_recorders(has_kernels):
    for framework in MODELS:
        original = CHECKOUT / "frontends" / framework / "recorder" / f"{framework}_recorder.py"
        assert ngimport.write_recorder(framework).read_bytes() == original.read_bytes()
    model, _ = bundled("onnx")
    arguments = [model, "--inputs", model.with_name("samples.npz"), "--output", "recorded.npz"]
    subprocess.run([sys.executable, "onnx_recorder.py", *arguments], check=True)
    assert ngimport.compare(model, against="recorded.npz").passed


def check_conversion(has_kernels):
    model, recording = bundled("tensorflow")
    assert "wrote digits.onnx, verified" in command("convert", model, "-o", "digits.onnx", "--against", recording)[0]


CHECKS = [check_files, check_training, check_models, check_reports, check_bench, check_recorders, check_conversion]

if __name__ == "__main__":
    if sys.argv[1:] not in ([], ["--without-kernels"]):
        sys.exit(__doc__)
    with TemporaryDirectory(prefix="ngimport check é ") as folder, chdir(folder):
        for check in CHECKS:
            check(has_kernels=not sys.argv[1:])
            print(f"ok: {check.__name__.removeprefix('check_')}", flush=True)
