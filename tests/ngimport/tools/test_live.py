"""Finding the framework's interpreter, and what becomes of one that crashes or hangs."""

import os
import signal
import subprocess
import sys

import pytest

import ngimport
from frontends.registry import FRONTENDS
from ngimport.comparison.live import interpreter_for, record
from tests.platforms import posix_only, windows_only

CNTK = FRONTENDS["cntk"].reference
# Seconds in which a stand-in surely starts.
LIMIT = 10 if sys.platform == "win32" else 2


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("NGIMPORT_ENVIRONMENTS", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def sleeper(tmp_path):
    """Code that starts a program which never ends, and writes its id to `pid`."""
    return f"""
os.chdir({str(tmp_path)!r})
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
print("loading", flush=True)
with open("draft", "w") as file:
    file.write(str(child.pid))
os.rename("draft", "pid")
"""


@pytest.fixture
def hanging(program, sleeper, tmp_path):
    return program(tmp_path / "python", sleeper + "child.wait()")


def test_an_environment_is_found_unaided(program, root):
    assert interpreter_for(FRONTENDS["tensorflow"].reference) == sys.executable
    old = program(root / "tensorflow1" / "python", "")
    assert interpreter_for(FRONTENDS["tensorflow"].reference) == str(old)
    new = program(root / "tensorflow" / "python", "")
    assert interpreter_for(FRONTENDS["tensorflow"].reference) == str(new)
    assert interpreter_for(FRONTENDS["tensorflow"].reference, "tensorflow1") == str(old)
    assert interpreter_for(FRONTENDS["tensorflow"].reference, "/my/python") == "/my/python"
    assert interpreter_for(CNTK) == sys.executable
    with pytest.raises(ngimport.Error, match="the environment 'cntk' is not installed"):
        interpreter_for(CNTK, "cntk")


def test_a_missing_framework_is_not_downloaded(command, root, request):
    status, text = command(f"compare {request.config.rootpath.as_posix()}/models/cntk/digits.model")
    assert status == 2
    assert "CNTK cannot be imported" in text
    assert not root.exists()


def test_the_report_names_the_interpreter_that_was_found(command, program, root, framework_python, request):
    python = program(root / "cntk" / "python", f"subprocess.run([{framework_python('cntk')!r}, *sys.argv[1:]])")
    status, text = command(f"compare {request.config.rootpath.as_posix()}/models/cntk/digits.model")
    assert (status, str(python) in text) == (0, True)


@posix_only("needs signals")
@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("print('last words', flush=True); signal.raise_signal(11)", r"CNTK crashed with SIGSEGV .*\n  \| last words"),
        ("sys.exit(subprocess.call('sh -c \"kill -s ABRT \\\\$\\\\$\"; exit $?', shell=True))", "crashed with SIGABRT"),
        ("signal.raise_signal(signal.SIGKILL)", "(?s)crashed with SIGKILL.*memory runs out"),
        ("signal.raise_signal(signal.SIGILL)", "(?s)crashed with SIGILL.*AVX"),
    ],
)
def test_a_crash_names_its_signal(program, tmp_path, code, message):
    python = program(tmp_path / "python", f"import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); {code}")
    with pytest.raises(ngimport.Error, match=message):
        record(CNTK, python, "net.model", {}, [])


@windows_only("elsewhere an exit status has eight bits")
@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import faulthandler; faulthandler._read_null()", r"crashed with status 0xC0000005 \(access violation\)"),
        ("os._exit(0xC000001D - 2**32)", "(?s)crashed with status 0xC000001D.*AVX"),
        ("sys.exit(139)", r"did not run the model \(exit status 139\)"),
    ],
)
def test_a_crash_on_windows_names_its_status(program, tmp_path, code, message):
    with pytest.raises(ngimport.Error, match=message):
        record(CNTK, program(tmp_path / "python", code), "net.model", {}, [])


def test_an_abort_is_not_taken_for_a_missing_framework(program, tmp_path):
    with pytest.raises(ngimport.Error, match=r"did not run the model \(exit status 3\)\n  \| OMP: Error"):
        record(CNTK, program(tmp_path / "python", "print('OMP: Error #15'); sys.exit(3)"), "net.model", {}, [])


def test_the_reason_is_found_in_any_platforms_text(program, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    python = program(tmp_path / "python", "sys.stderr.reconfigure(newline='\\r\\n'); raise KeyError('größe 模型')")
    with pytest.raises(ngimport.Error) as failure:
        record(CNTK, python, "net.model", {}, [])
    assert [hint for hint in failure.value.hints if hint.startswith("|")] == ["| KeyError: 'größe 模型'"]


def test_a_hang_ends_with_all_that_it_started(hanging, tmp_path, eventually, has_ended):
    with pytest.raises(ngimport.Error, match=rf"(?s)CNTK did not finish within {LIMIT} s.*loading.*--timeout"):
        record(CNTK, hanging, "net.model", {}, [], timeout=LIMIT)
    eventually(lambda: has_ended(tmp_path / "pid"))


def test_what_a_finished_framework_left_running_ends(program, sleeper, tmp_path, eventually, has_ended):
    with pytest.raises(ngimport.Error, match="exit status 0"):
        record(CNTK, program(tmp_path / "python", sleeper), "net.model", {}, [])
    eventually(lambda: has_ended(tmp_path / "pid"))


# On Windows, SIGTERM kills at once.
@pytest.mark.parametrize("how", [pytest.param(signal.SIGINT, marks=posix_only("needs signals")), signal.SIGTERM])
def test_the_framework_does_not_outlive_ngimport(hanging, classifier, tmp_path, eventually, has_ended, how):
    with subprocess.Popen([sys.executable, "-m", "ngimport", "compare", classifier, "--python", hanging]) as comparing:
        eventually((tmp_path / "pid").exists)
        assert not has_ended(tmp_path / "pid")
        os.kill(comparing.pid, how)
    assert comparing.returncode not in (0, 1)
    eventually(lambda: has_ended(tmp_path / "pid"))


@pytest.mark.parametrize("limit", [0, -1, float("nan")])
def test_a_time_limit_must_be_positive(limit):
    with pytest.raises(ngimport.Error, match="positive number of seconds"):
        record(CNTK, None, "net.model", {}, [], timeout=limit)
