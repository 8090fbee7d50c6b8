"""Creating and removing environments. A script stands in for conda-forge, so nothing is downloaded."""

import os
import platform
import signal
import subprocess
import sys

import pytest

import ngimport
from ngimport import environments
from ngimport.environments import installing
from ngimport.environments.recipes import recipes

# Its Python logs each step, then does what the test has put in the file `behaviour`.
CONDA_FORGE = """
import os, pathlib, sys
python = pathlib.Path(sys.argv[1], "bin", "python")
python.parent.mkdir(parents=True)
python.write_text('#!/bin/sh\\necho "$1" >> "$STAGE/steps"\\n. "$STAGE/behaviour"\\n')
python.chmod(0o755)
"""
CREATE = """
import os, platform, ngimport.cli, ngimport.environments.installing as installing
installing._CONDA_FORGE = os.environ["STAGE"] + "/conda_forge.py"
platform.system, platform.machine = lambda: "Linux", lambda: "x86_64"
ngimport.cli.main(["env", "create", "tensorflow1"])
"""
WAIT = 'echo $$ > "$STAGE/draft"; mv "$STAGE/draft" "$STAGE/pid"; until [ -e "$STAGE/go" ]; do sleep 0.02; done'


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    (tmp_path / "conda_forge.py").write_text(CONDA_FORGE)
    (tmp_path / "behaviour").touch()
    monkeypatch.setattr(installing, "_CONDA_FORGE", tmp_path / "conda_forge.py")
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setenv("STAGE", str(tmp_path))
    monkeypatch.setenv("NGIMPORT_ENVIRONMENTS", str(tmp_path / "it's $a cache"))
    return tmp_path / "it's $a cache"


def state():
    return environments.available()["tensorflow1"].state


def start():
    return subprocess.Popen([sys.executable, "-c", CREATE], stderr=subprocess.PIPE, text=True)


def test_create_list_and_remove(command, root, tmp_path):
    assert "not installed" in command("env list")[1]
    assert not root.exists()
    status, text = command("env create tensorflow1")
    assert (status, state()) == (0, "ready")
    assert "[2/3] Installing packages from PyPI" in text
    assert str(root / "tensorflow1" / "python") in command("env list")[1]
    assert command("env create tensorflow1")[0] == 0
    assert (tmp_path / "steps").read_text().split() == ["-m", "-c"]
    assert command("env remove tensorflow1") == (0, "removed tensorflow1\n")
    assert not (root / "tensorflow1").exists()
    assert command("env remove tensorflow1") == (0, "tensorflow1 is not installed\n")


def test_the_launcher_keeps_the_callers_packages_out(tmp_path):
    python = environments.create("tensorflow1", progress=False).python
    (tmp_path / "behaviour").write_text('echo "${PYTHONPATH-unset} $PYTHONNOUSERSITE"')
    assert subprocess.check_output([python], env={**os.environ, "PYTHONPATH": "/mine"}) == b"unset 1\n"


@pytest.mark.parametrize(("step", "doing"), [("-m", "installing packages from PyPI"), ("-c", "running TensorFlow")])
def test_a_failed_step_leaves_nothing(root, tmp_path, step, doing):
    (tmp_path / "behaviour").write_text(f'[ "$1" != {step} ] || {{ echo no luck; exit 7; }}')
    with pytest.raises(ngimport.Error, match=rf"{doing}.* failed \(exit status 7\).*\n  \| no luck"):
        environments.create("tensorflow1", progress=False)
    assert not (root / "tensorflow1").exists()


@pytest.mark.parametrize(("how", "left"), [(signal.SIGINT, "not installed"), (signal.SIGKILL, "incomplete")])
def test_an_interrupted_install_stops_and_can_be_repeated(tmp_path, eventually, has_ended, how, left):
    (tmp_path / "behaviour").write_text(WAIT)
    with start() as creating:
        eventually((tmp_path / "pid").exists)
        creating.send_signal(how)
        assert "Traceback" not in creating.stderr.read()
    eventually(lambda: has_ended(tmp_path / "pid"))
    assert (state(), creating.returncode != 0) == (left, True)
    (tmp_path / "go").touch()
    assert environments.create("tensorflow1", progress=False).state == "ready"


def test_two_at_once_install_once(tmp_path, eventually):
    (tmp_path / "behaviour").write_text(WAIT)
    with start() as first:
        eventually((tmp_path / "pid").exists)
        with start() as second:
            said = second.stderr.readline()
            (tmp_path / "go").touch()
    assert said.startswith("Waiting for another process")
    assert (first.returncode, second.returncode, state()) == (0, 0, "ready")
    assert (tmp_path / "steps").read_text().split() == ["-m", "-c"]


def test_a_platform_without_a_build(command, monkeypatch, root):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    status, text = command("env create cntk")
    assert status == 2
    assert "there is no build of CNTK 2.7 to install on Darwin arm64" in text
    assert "ngimport recorder" in text
    assert environments.available()["cntk"].state == "no build"
    assert not root.exists()


@pytest.mark.parametrize("action", [environments.create, environments.remove])
def test_a_folder_of_the_users_is_left_alone(root, action):
    (root / "cntk").mkdir(parents=True)
    (root / "cntk" / "thesis.txt").touch()
    with pytest.raises(ngimport.Error, match="ngimport did not create"):
        action("cntk")
    assert (root / "cntk" / "thesis.txt").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("env create cafe2", "did you mean 'caffe2'"),
        ("env create onnx", "pip install onnxruntime"),
        ("env remove ..", "there is no environment '..'"),
    ],
)
def test_unknown_names(command, line, message):
    status, text = command(line)
    assert (status, message in text) == (2, True)


def test_a_cache_that_cannot_be_written(root):
    root.touch()
    with pytest.raises(ngimport.Error, match=r"(?s)cannot write.*NGIMPORT_ENVIRONMENTS"):
        environments.create("cntk")


@pytest.mark.parametrize("spec", sorted({spec for recipe in recipes().values() for spec in recipe.conda}))
def test_rattler_reads_the_recipes(spec):
    from rattler import MatchSpec

    assert spec.startswith(MatchSpec(spec, strict=True).name.normalized)
