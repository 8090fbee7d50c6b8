"""What can be checked of Windows without it. `make lint` also checks the types for that platform."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ngimport.support import processes
from ngimport.support.shell import shell_line

MODELS = Path(__file__).parents[2] / "models"
FILES = {"onnx": "digits.onnx", "tensorflow": "digits", "caffe2": "predict_net.pb", "cntk": "digits.model"}

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def like_windows(folder, *commands):
    arguments = [word for command in commands for word in [*command.split(), "--then"]]
    script = Path(__file__).with_name("like_windows.py")
    command = [sys.executable, "-X", "warn_default_encoding", script, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="cp1252", errors="replace")


@on_linux
@pytest.mark.parametrize("framework", FILES)
def test_the_commands_run_on_numpy_and_say_so(framework, tmp_path):
    shutil.copytree(MODELS / framework, tmp_path / "模型")
    model, samples, recording = (f"模型/{name}" for name in (FILES[framework], "samples.npz", "recording.npz"))
    done = like_windows(
        tmp_path,
        "--version",
        "run --help",
        "env list",
        f"inspect {model} --json inspection.json",
        f"run {model} -i {samples} -o out.npz",
        f"run {model} -i {samples} -o out.npz --batch-size 5",
        f"run {model} -i {samples} -o out.csv --top 2",
        f"bench {model} --seconds 0",
        f"convert {model} -o out.onnx --against {recording}",
        "compare out.onnx --record live.npz",
        f"compare {model} --against {recording} --json report.json --html report.html",
        f"recorder {framework}",
    )
    assert done.returncode == 0, done.stderr
    expected = np.load(tmp_path / recording)["output/probabilities"]
    np.testing.assert_allclose(np.load(tmp_path / "out.npz")["probabilities"], expected, rtol=1e-4, atol=1e-5)

    assert "native kernels: not built" in done.stdout
    assert "\\u6a21\\u578b/" in done.stdout
    assert done.stderr.count("warning: ngimport was installed without its native kernels") == 1
    report = json.loads((tmp_path / "report.json").read_bytes())
    assert report["provenance"]["settings"]["backend"] == "numpy"
    assert any("without its native kernels" in note for note in report["notes"])


@on_linux
def test_asking_for_numpy_needs_no_warning(tmp_path):
    shutil.copy(MODELS / "cntk/digits.model", tmp_path)
    done = like_windows(tmp_path, "bench digits.model --seconds 0 --backend numpy")
    assert done.returncode == 0 and "native kernels" not in done.stdout + done.stderr


@on_linux
def test_the_imitation_refuses_to_replace_a_mapped_file(tmp_path):
    np.save(tmp_path / "x.npy", [1])
    script = "import like_windows, numpy, os; like_windows.imitate(); x = numpy.load('x.npy', 'r'); os.remove('x.npy')"
    variables = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=variables, capture_output=True)
    assert b"being used by another process" in done.stderr


@on_linux
def test_a_program_that_overruns_is_stopped_with_its_tree(tmp_path, monkeypatch):
    (tmp_path / "taskkill").write_text(f'#!/bin/sh\necho "$@" > "{tmp_path}/asked"\n', "utf-8")
    (tmp_path / "taskkill").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        outcome = processes.run(["sleep", "600"], timeout=0.01)
    *flags, process = (tmp_path / "asked").read_text("utf-8").split()
    assert outcome.status is None and flags == ["/f", "/t", "/pid"]
    assert not Path("/proc", process).exists()


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        (r"C:\models\net.pb", r"C:\models\net.pb"),
        (r"C:\my models\net.pb", r'"C:\my models\net.pb"'),
        ("my folder\\", r'"my folder\\"'),
        ("image=?,1,8,8", '"image=?,1,8,8"'),
        ("", '""'),
        ("a&b|c;'d'", "\"a&b|c;'d'\""),
        ('"%A%$(b)\n', '"<U+0022><U+0025>A<U+0025><U+0024>(b)<U+000A>"'),
    ],
)
def test_words_are_quoted_for_cmd_and_powershell(word, quoted):
    assert shell_line([word], "win32") == quoted
