"""Check the ngimport that this Python has installed: `python check.py [--without-kernels]`.

It needs onnxruntime, and takes nothing from the checkout but the bundled models.
"""

import json
import os
import runpy
import shutil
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
# By its path, since importing from the checkout would bring its ngimport too.
MODELS = runpy.run_path(CHECKOUT / "models" / "demo.py")["MODELS"]
FALLBACK = "slower NumPy backend"
# The command, which stops as it is about to save the third batch of four items.
STOPPING_COMMAND = """
import os, signal, sys
from ngimport.batches.journal import Journal
from ngimport.cli import main

signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job starts with Ctrl-C ignored.
add = Journal.add
Journal.add = lambda journal, batch: add(journal, batch) if journal.done < 8 else {stop}
main(sys.argv[1:])
"""


def command(*arguments, encoding="utf-8"):
    """What the installed program prints, and what it says on the side."""
    program = Path(sysconfig.get_path("scripts"), "ngimport")
    variables = {**os.environ, "PYTHONIOENCODING": encoding}
    done = subprocess.run([program, *arguments], capture_output=True, encoding=encoding, env=variables)
    assert done.returncode == 0, f"ngimport {arguments[0]} failed:\n{done.stdout}{done.stderr}"
    return done.stdout, done.stderr


def bundled(framework):
    """A model, and what its framework made of it."""
    return MODELS[framework], MODELS[framework].with_name("recording.npz")


def assert_as_recorded(framework, results):
    """The results are those for the model's samples, by name."""
    with np.load(bundled(framework)[1]) as recording:
        expected = {key.removeprefix("output/"): recording[key] for key in recording if key.startswith("output/")}
    assert list(results) == list(expected), framework
    for name, array in expected.items():
        np.testing.assert_allclose(results[name], array, rtol=1e-4, atol=1e-5, err_msg=framework)


def read_arrays(path):
    """It closes the file, which Windows could not delete otherwise."""
    with np.load(path) as archive:
        return dict(archive)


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
        assert_as_recorded(framework, ngimport.load(model).run(read_arrays(model.with_name("samples.npz"))))


def check_sessions(has_kernels):
    for framework, model in MODELS.items():
        session = ngimport.InferenceSession(model)
        (image,), (output,) = session.get_inputs(), session.get_outputs()
        assert image.type == output.type == "tensor(float)", framework
        (result,) = session.run(None, {image.name: read_arrays(model.with_name("samples.npz"))["image"]})
        assert_as_recorded(framework, {output.name: result})


def check_running(has_kernels):
    for framework, model in MODELS.items():
        command("run", model, "-i", model.with_name("samples.npz"), "-o", f"{framework}.npz")
        assert_as_recorded(framework, read_arrays(f"{framework}.npz"))


def check_resuming(has_kernels):
    job = ["run", MODELS["cntk"], "-i", MODELS["cntk"].with_name("samples.npz"), "--batch-size", "4", "-o"]
    command(*job, "whole.npz")
    assert_as_recorded("cntk", read_arrays("whole.npz"))
    # Ctrl-C, and a death that cleans nothing up.
    for stop, status in {"signal.raise_signal(signal.SIGINT)": 130, "os._exit(9)": 9}.items():
        output = Path(f"resumed after {status}.npz")
        script = STOPPING_COMMAND.format(stop=stop)
        stopped = subprocess.run([sys.executable, "-c", script, *job, output], capture_output=True)
        assert stopped.returncode == status and not output.exists(), stopped
        assert "had done 8 of the 16" in command(*job, output)[1]
        assert output.read_bytes() == Path("whole.npz").read_bytes()
        assert not Path(f"{output}.partial").exists()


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
    assert FALLBACK not in "".join(command("bench", bundled("caffe2")[0], "--seconds", "0", "--backend", "numpy"))


def check_code_page(has_kernels):
    """Windows gives redirected output one, which lacks most letters."""
    shutil.copytree(MODELS["cntk"].parent, "模型")
    printed, _ = command("compare", "模型/digits.model", "--against", "模型/recording.npz", encoding="cp1252")
    assert "\\u6a21\\u578b" in printed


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


CHECKS = [
    check_files,
    check_training,
    check_models,
    check_sessions,
    check_running,
    check_resuming,
    check_reports,
    check_bench,
    check_code_page,
    check_recorders,
    check_conversion,
]

if __name__ == "__main__":
    if sys.argv[1:] not in ([], ["--without-kernels"]):
        sys.exit(__doc__)
    with TemporaryDirectory(prefix="ngimport check é ") as folder, chdir(folder):
        for check in CHECKS:
            check(has_kernels=not sys.argv[1:])
            print(f"ok: {check.__name__.removeprefix('check_')}", flush=True)
