import shlex
import subprocess
import time

import pytest

from ngimport.cli import main


@pytest.fixture
def command(capfd):
    """Run a command line; give the status and all that it printed."""

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        return stop.value.code, "".join(capfd.readouterr())

    return run


@pytest.fixture
def script():
    def write(path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path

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
        listed = subprocess.run(["ps", "-o", "stat=", "-p", pid_file.read_text().strip()], capture_output=True)
        return listed.stdout.strip()[:1] in (b"", b"Z")

    return check
