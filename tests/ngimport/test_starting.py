"""What the command imports before it answers. `benchmarks/startup.py` measures the time."""

import subprocess
import sys

import pytest

from ngimport.cli import main
from ngimport.cli.commands import SUMMARIES

LISTS_MODULES = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from ngimport.cli import main
main()
"""


def imported_by(*arguments):
    done = subprocess.run([sys.executable, "-c", LISTS_MODULES, *arguments], capture_output=True, text=True, check=True)
    return {name.partition(".")[0] for name in done.stderr.split()}


def test_help_imports_nothing_heavy():
    packages = imported_by("--help")
    assert "typer" in packages
    assert not packages & {"numpy", "ngcore", "frontends", "onnx", "google", "jinja2", "rattler", "ray", "PIL"}


@pytest.mark.parametrize("name", SUMMARIES)
def test_each_listed_command_has_its_own_help(name, capsys):
    with pytest.raises(SystemExit) as stopped:
        main([name, "--help"])
    assert stopped.value.code == 0
    # The stand-in that lists a command takes nothing.
    assert {"recorder": "FRAMEWORK", "env": "create"}.get(name, "MODEL") in capsys.readouterr().out
