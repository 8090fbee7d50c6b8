"""Finding the framework's interpreter, and what becomes of one that crashes or hangs."""

import signal
import subprocess
import sys

import pytest

import ngimport
from frontends.registry import FRONTENDS
from ngimport.comparison.live import interpreter_for, record


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("NGIMPORT_ENVIRONMENTS", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def hanging(script, tmp_path):
    """An interpreter that never ends, and whose child writes its own id to `pid`."""
    return script(tmp_path / "python", f"cd {tmp_path}; echo loading; sleep 600 & echo $! > draft; mv draft pid; wait")


def test_an_environment_is_found_unaided(script, root):
    assert interpreter_for(FRONTENDS["tensorflow"].reference) == sys.executable
    old = script(root / "tensorflow1" / "python", "")
    assert interpreter_for(FRONTENDS["tensorflow"].reference) == str(old)
    new = script(root / "tensorflow" / "python", "")
    assert interpreter_for(FRONTENDS["tensorflow"].reference) == str(new)
    assert interpreter_for(FRONTENDS["tensorflow"].reference, "tensorflow1") == str(old)
    assert interpreter_for(FRONTENDS["tensorflow"].reference, "/my/python") == "/my/python"
    assert interpreter_for(FRONTENDS["cntk"].reference) == sys.executable
    with pytest.raises(ngimport.Error, match="the environment 'cntk' is not installed"):
        interpreter_for(FRONTENDS["cntk"].reference, "cntk")


def test_a_missing_framework_is_not_downloaded(command, root, request):
    status, text = command(f"compare {request.config.rootpath}/models/cntk/digits.model")
    assert status == 2
    assert "CNTK cannot be imported" in text
    assert not root.exists()


def test_the_report_names_the_interpreter_that_was_found(command, script, root, framework_python, request):
    python = script(root / "cntk" / "python", f'exec {framework_python("cntk")} "$@"')
    status, text = command(f"compare {request.config.rootpath}/models/cntk/digits.model")
    assert (status, str(python) in text) == (0, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("echo last words >&2; kill -s SEGV $$", r"CNTK crashed with SIGSEGV .*\n  \| last words"),
        ("sh -c 'kill -s ABRT $$'; exit $?", "CNTK crashed with SIGABRT"),
        ("kill -s KILL $$", "(?s)crashed with SIGKILL.*memory runs out"),
        ("echo no such node; exit 1", r"CNTK did not run the model \(exit status 1\)\n  \| no such node"),
    ],
)
def test_a_crash_names_its_signal(script, tmp_path, text, message):
    with pytest.raises(ngimport.Error, match=message):
        record(FRONTENDS["cntk"].reference, script(tmp_path / "python", f"ulimit -c 0; {text}"), "net.model", {}, [])


def test_a_hang_ends_with_all_that_it_started(hanging, tmp_path, eventually, has_ended):
    with pytest.raises(ngimport.Error, match=r"(?s)CNTK did not finish within 2 s.*loading.*--timeout"):
        record(FRONTENDS["cntk"].reference, hanging, "net.model", {}, [], timeout=2)
    eventually(lambda: has_ended(tmp_path / "pid"))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_the_framework_does_not_outlive_ngimport(hanging, classifier, tmp_path, eventually, has_ended, how):
    with subprocess.Popen([sys.executable, "-m", "ngimport", "compare", classifier, "--python", hanging]) as comparing:
        eventually((tmp_path / "pid").exists)
        assert not has_ended(tmp_path / "pid")
        comparing.send_signal(how)
    assert comparing.returncode not in (0, 1)
    eventually(lambda: has_ended(tmp_path / "pid"))


@pytest.mark.parametrize("limit", [0, -1, float("nan")])
def test_a_time_limit_must_be_positive(limit):
    with pytest.raises(ngimport.Error, match="positive number of seconds"):
        record(FRONTENDS["cntk"].reference, None, "net.model", {}, [], timeout=limit)
