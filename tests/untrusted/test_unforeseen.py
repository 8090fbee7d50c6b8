"""A broken reader gives its caller an Error, and gives the tests no way to pass."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

CARELESS_TESTS = """
import contextlib, subprocess, sys
import pytest
import ngimport

BREAK = "from frontends.common import schema; schema.Error = lambda *message: [][0]"
exec(BREAK)

@pytest.fixture
def truncated(tmp_path):
    (tmp_path / "model").write_bytes(open("models/cntk/digits.model", "rb").read(999))
    return str(tmp_path / "model")

def test_expecting_an_error(truncated):
    with pytest.raises(ngimport.Error):
        ngimport.load(truncated)

def test_swallowing_it(truncated):
    with contextlib.suppress(ngimport.Error):
        ngimport.load(truncated)

def test_expecting_a_status(truncated):
    script = BREAK + "; from ngimport.cli import main; main()"
    assert subprocess.run([sys.executable, "-c", script, "inspect", truncated], capture_output=True).returncode == 2

@pytest.mark.unforeseen
def test_asking_for_it(truncated):
    with pytest.raises(ngimport.Error, match="IndexError"):
        ngimport.load(truncated)
"""


@pytest.mark.unforeseen
def test_only_a_test_that_asks_for_an_unforeseen_error_passes_with_one(tmp_path):
    (tests := tmp_path / "test_careless.py").write_text(CARELESS_TESTS)
    command = [sys.executable, "-m", "pytest", "-p", "tests.conftest", "-p", "no:cacheprovider", "-v", tests]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert dict(re.findall(r"::test_(\w+) (PASSED|FAILED)", printed)) == {
        "expecting_an_error": "FAILED",
        "swallowing_it": "FAILED",
        "expecting_a_status": "FAILED",
        "asking_for_it": "PASSED",
    }
    assert printed.count("ExceptionGroup: the test passed over failures") >= 3
