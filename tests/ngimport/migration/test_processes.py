"""Real workers: a crash, a time-out and an interruption. The manual's example migrates the bundled models."""

import json
import signal
import subprocess
import sys

import pytest

import ngimport
from tests.ngimport.migration.conftest import copy_model, write_scaler
from tests.platforms import posix_only

needs_a_shell = posix_only("a shell script stands in for the framework")


def install_cntk(tmp_path, script):
    (launcher := tmp_path / "environments/cntk/python").parent.mkdir(parents=True)
    launcher.write_text(f"#!/bin/sh\n{script}\n")
    launcher.chmod(0o755)


@needs_a_shell
def test_a_crash_costs_one_model(folder, out, tmp_path):
    install_cntk(tmp_path, "kill -s KILL $PPID")
    copy_model("cntk", folder, "recording.npz")
    write_scaler(folder / "next/m.onnx")
    crashed, following = ngimport.migrate(folder, out, jobs=1).models
    assert (crashed.status, following.status) == ("crashed", "passed") and "SIGKILL" in crashed.message


def test_a_time_out_is_a_result(folder, out):
    copy_model("cntk", folder)
    (model,) = ngimport.migrate(folder, out, timeout=1e-6).models
    assert (model.status, model.output) == ("timed out", None) and "--timeout" in model.hints[0]
    assert not list(out.rglob("*.onnx"))


@needs_a_shell
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_an_interrupted_run_claims_nothing_of_the_rest_and_goes_on(folder, out, tmp_path, migrate, stop):
    write_scaler(folder / "a.onnx")
    copy_model("cntk", folder)
    assert migrate().passed
    write_scaler(folder / "a.onnx", 3)
    recording = (folder / "cntk/recording.npz").rename(tmp_path / "recording.npz")
    install_cntk(tmp_path, "exec sleep 600")
    command = [sys.executable, "-m", "ngimport", "migrate", folder, "-o", out, "-j", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("passed: a.onnx" in line for line in process.stderr)
        process.send_signal(getattr(signal, stop))
        process.stderr.read()
    assert process.returncode not in (0, 1)
    summary = json.loads((out / "summary.json").read_text())
    assert not summary["passed"] and summary["models"][1]["status"] == "not run"
    assert '<error type="not run"' in (out / "junit.xml").read_text()

    recording.rename(folder / "cntk/recording.npz")
    migration = migrate()
    assert migration.passed and migration.models[0].unchanged and not list(out.glob(".*"))
