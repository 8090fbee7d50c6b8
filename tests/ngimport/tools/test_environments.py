"""Creating and removing environments. A script stands in for conda-forge, so nothing is downloaded."""

import json
import os
import platform
import signal
import subprocess
import sys

import pytest

import ngimport
from frontends.common.frontend import LINUX
from ngimport import environments
from ngimport.environments import installing, prerequisites
from ngimport.environments.launchers import Launcher
from ngimport.environments.recipes import recipes
from tests.platforms import posix_only, windows_only

# In its Python, pip and TensorFlow log their step, then do what the test has put in the file `behaviour`.
CONDA_FORGE = """
import pathlib, sys, sysconfig, venv
prefix = pathlib.Path(sys.argv[1])
# On Windows conda has python.exe in the prefix itself, and a venv has it one folder down.
home = prefix.parent if sys.platform == "win32" else prefix
venv.create(home, symlinks=sys.platform != "win32")
if sys.platform == "win32":
    (home / "Scripts").rename(prefix)
for step in "pip", "tensorflow":
    pathlib.Path(sysconfig.get_path("purelib", "venv", {"base": home}), step + ".py").write_text(f'''
import os, pathlib, sys, time
step, stage = {step!r}, pathlib.Path(os.environ["STAGE"])
print(step, file=open(stage / "steps", "a"), flush=True)
exec((stage / "behaviour").read_text())
sys.exit()
''')
"""
CREATE = """
import os, platform, ngimport.cli, ngimport.environments.installing as installing
installing._CONDA_FORGE = os.environ["STAGE"] + "/conda_forge.py"
platform.system, platform.machine = lambda: "Linux", lambda: "x86_64"
ngimport.cli.main(["env", "create", "tensorflow1"])
"""
WAIT = """
(stage / "draft").write_text(str(os.getpid()))
(stage / "draft").replace(stage / "pid")
while not (stage / "go").exists():
    time.sleep(0.02)
"""
CACHE = "it's $a 100% caché & 模型"


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    (tmp_path / "conda_forge.py").write_text(CONDA_FORGE)
    (tmp_path / "behaviour").touch()
    monkeypatch.setattr(installing, "_CONDA_FORGE", tmp_path / "conda_forge.py")
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setenv("STAGE", str(tmp_path))
    monkeypatch.setenv("NGIMPORT_ENVIRONMENTS", str(tmp_path / CACHE))
    return tmp_path / CACHE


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
    assert (tmp_path / "steps").read_text().split() == ["pip", "tensorflow"]
    assert command("env remove tensorflow1") == (0, "removed tensorflow1\n")
    assert not (root / "tensorflow1").exists()
    assert command("env remove tensorflow1") == (0, "tensorflow1 is not installed\n")


@pytest.fixture
def launcher():
    return environments.create("tensorflow1", progress=False).python


def test_the_launcher_keeps_the_callers_packages_out(launcher, tmp_path):
    code = "import sys; print(sys.flags.no_user_site, 'mine' in str(sys.path))"
    variables = os.environ | {"PYTHONPATH": str(tmp_path / "mine"), "PYTHONHOME": str(tmp_path / "mine")}
    assert subprocess.check_output([launcher, "-c", code], env=variables).split() == [b"1", b"False"]


@pytest.mark.parametrize(("given", "seen"), [({}, b"2"), ({"TF_CPP_MIN_LOG_LEVEL": "0"}, b"0")])
def test_the_launcher_has_defaults(launcher, monkeypatch, given, seen):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)
    code = "import os; print(os.environ['TF_CPP_MIN_LOG_LEVEL'])"
    assert subprocess.check_output([launcher, "-c", code], env=os.environ | given).strip() == seen


def test_the_launcher_passes_on_arguments_input_and_status(launcher):
    words = ["", "a b", "%PATH%", "$HOME", '" & echo x', "^!<>|*", "folder name\\", '\\"', "two\nlines", "größe 模型"]
    code = "import json, sys; print(json.dumps([sys.stdin.read(), *sys.argv[1:]])); sys.exit(7)"
    done = subprocess.run([launcher, "-c", code, *words], input=b"typed", capture_output=True)
    assert (done.returncode, json.loads(done.stdout)) == (7, ["typed", *words])


@windows_only("only Windows behaves so")
def test_the_launcher_passes_on_a_crash(launcher):
    assert subprocess.call([launcher, "-c", "import os; os._exit(0xC0000005 - 2**32)"]) == 0xC0000005


def test_on_windows_the_environments_dlls_come_first(tmp_path):
    relay = Launcher(tmp_path / CACHE, ["libs"], {}).relay_script()
    code = "import json, os; print(json.dumps(os.environ['PATH']))"
    folders = json.loads(subprocess.check_output([sys.executable, "-c", relay, "-c", code])).split(os.pathsep)
    assert folders[:3] == [str(tmp_path / CACHE / folder) for folder in ("libs", "", "Library/bin")]
    assert os.pathsep.join(folders).endswith(os.environ["PATH"])


@pytest.mark.parametrize(
    ("step", "doing"), [("pip", "installing packages from PyPI"), ("tensorflow", "running TensorFlow")]
)
def test_a_failed_step_leaves_nothing(root, tmp_path, step, doing):
    (tmp_path / "behaviour").write_text(f"if step == {step!r}: print('no luck'); sys.exit(7)")
    with pytest.raises(ngimport.Error, match=rf"{doing}.* failed \(exit status 7\).*\n  \| no luck"):
        environments.create("tensorflow1", progress=False)
    assert not (root / "tensorflow1").exists()


@pytest.mark.parametrize(
    ("how", "left"),
    [
        pytest.param(
            lambda process: process.send_signal(signal.SIGINT), "not installed", marks=posix_only("needs signals")
        ),
        (subprocess.Popen.kill, "incomplete"),
    ],
)
def test_an_interrupted_install_stops_and_can_be_repeated(tmp_path, eventually, has_ended, how, left):
    (tmp_path / "behaviour").write_text(WAIT)
    with start() as creating:
        eventually((tmp_path / "pid").exists)
        how(creating)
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
    assert (tmp_path / "steps").read_text().split() == ["pip", "tensorflow"]


def test_a_platform_without_a_build(command, monkeypatch, root):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    status, text = command("env create cntk")
    assert status == 2
    assert "there is no build of CNTK 2.7 to install on Darwin arm64" in text
    assert "ngimport recorder" in text
    assert environments.available()["cntk"].state == "no build"
    assert not root.exists()


@pytest.mark.parametrize("name", ["caffe", "tensorflow1-py27"])
def test_windows_is_told_what_to_do_without_a_build(monkeypatch, root, name):
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    monkeypatch.setattr(platform, "machine", lambda: "AMD64")
    with pytest.raises(ngimport.Error, match=r"(?s)no build of .* on Windows AMD64.*WSL.*--python"):
        environments.create(name)
    assert environments.available()["cntk"].state == "not installed"
    assert not root.exists()


def change_build(monkeypatch, **changes):
    builds = recipes()["tensorflow1"].builds
    monkeypatch.setitem(builds, LINUX, builds[LINUX]._replace(**changes))


def test_a_missing_system_library_is_named_before_any_download(monkeypatch, root):
    change_build(monkeypatch, system_libraries={"absent120.dll": "its redistributable"})
    with pytest.raises(ngimport.Error, match=r"(?s)needs absent120.dll.*Install its redistributable"):
        environments.create("tensorflow1")
    assert not root.exists()


def test_paths_that_would_be_too_long_are_refused_before_any_download(monkeypatch, root):
    monkeypatch.setattr(prerequisites, "_allows_long_paths", lambda: False)
    room = 259 - len(f"{root}/tensorflow1/")
    change_build(monkeypatch, longest_path=room + 1)
    with pytest.raises(ngimport.Error, match=r"(?s)paths of 260 characters.*NGIMPORT_ENVIRONMENTS"):
        environments.create("tensorflow1")
    assert not root.exists()
    change_build(monkeypatch, longest_path=room)
    assert environments.create("tensorflow1", progress=False).state == "ready"


@windows_only("only Windows behaves so")
def test_an_environment_in_use_stays_whole(launcher):
    with subprocess.Popen([launcher, "-c", "input()"], stdin=subprocess.PIPE) as running:
        with pytest.raises(ngimport.Error, match="a program that is running"):
            environments.remove("tensorflow1")
        running.communicate(b"\n")
    assert (running.returncode, state()) == (0, "ready")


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


@pytest.mark.parametrize(
    "spec", sorted({spec for recipe in recipes().values() for build in recipe.builds.values() for spec in build.conda})
)
def test_rattler_reads_the_recipes(spec):
    from rattler import MatchSpec

    assert spec.startswith(MatchSpec(spec, strict=True).name.normalized)
