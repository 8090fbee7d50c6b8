"""What the command imports before it answers. `benchmarks/startup.py` measures the time."""

import subprocess
import sys
from pathlib import Path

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


def test_only_a_table_brings_arrow_and_not_pandas(tmp_path):
    folder = Path(__file__).parents[2] / "models/onnx"
    (tmp_path / "in.csv").write_text(",".join(["0.5"] * 64))
    run = "run", folder / "digits.onnx", "--top", "1", "-i"
    assert "pyarrow" not in imported_by(*run, folder / "samples.npz")
    packages = imported_by(*run, tmp_path / "in.csv", "-o", tmp_path / "out.csv")
    assert "pyarrow" in packages and not packages & {"pandas", "chardet"}


@pytest.mark.parametrize("name", SUMMARIES)
def test_each_listed_command_has_its_own_help(name, capsys):
    with pytest.raises(SystemExit) as stopped:
        main([name, "--help"])
    assert stopped.value.code == 0
    # The stand-in that lists a command takes nothing.
    assert {"recorder": "FRAMEWORK", "migrate": "FOLDER", "env": "create"}.get(name, "MODEL") in capsys.readouterr().out
