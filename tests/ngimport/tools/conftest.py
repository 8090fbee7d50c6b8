import shlex
import subprocess
import sys
import time

import pytest

from ngimport.cli import main
from tests.platforms import words_of


@pytest.fixture
def command(capfd):
    """Run a command line; give the status and all that it printed."""

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(words_of(line))
        return stop.value.code, "".join(capfd.readouterr())

    return run


@pytest.fixture
def program():
    """Makes a program that runs Python code. On Windows its name gets ".exe"."""

    def write(path, code):
        path.parent.mkdir(parents=True, exist_ok=True)
        code = f"import os, signal, subprocess, sys, time\n{code}\n"
        if sys.platform != "win32":
            path.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-c", code])} "$@"\n')
            path.chmod(0o755)
            return path
        from distlib.scripts import ScriptMaker

        maker = ScriptMaker(None, str(path.parent))
        maker.variants, maker.script_template = {""}, code.replace("%", "%%")
        maker.make(f"{path.name} = unused:unused")
        return path.with_suffix(".exe")

    return write


@pytest.fixture
def eventually():
    """Wait for what another process does. The limit only keeps a failing test from hanging."""

    def wait(condition):
        for _ in range(3000):
            if result := condition():
                return result
            time.sleep(0.02)
        pytest.fail("it never happened")

    return wait


@pytest.fixture
def has_ended():
    def check(pid_file):
        if sys.platform == "win32":
            return _has_ended_on_windows(int(pid_file.read_text()))
        listed = subprocess.run(["ps", "-o", "stat=", "-p", pid_file.read_text().strip()], capture_output=True)
        return listed.stdout.strip()[:1] in (b"", b"Z")

    return check


def _has_ended_on_windows(pid):
    import _winapi

    try:
        process = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
    except OSError:
        return True
    has_ended = _winapi.WaitForSingleObject(process, 0) == _winapi.WAIT_OBJECT_0
    _winapi.CloseHandle(process)
    return has_ended
