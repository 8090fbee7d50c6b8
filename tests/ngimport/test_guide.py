"""The guide's commands and programs run in order, and print what it says that they print."""

import re
import shlex
from pathlib import Path

import pytest

from ngimport.cli import main

ROOT = Path(__file__).parents[2]


def pattern_of(shown):
    """`...` is any lines. Fractions may be any, since their last digits depend on the processor."""
    lines = (re.sub(r"\d\\\.\d+(e\\[+-]\d+)?", r"\\S+", re.escape(line)) for line in shown.splitlines())
    return "".join(r"(.*\n)*?" if line == re.escape("...") else f"{line}\n" for line in lines)


def test_the_guide_finds_its_mismatch(tmp_path, monkeypatch, capsys):
    (tmp_path / "models").symlink_to(ROOT / "models")
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/finding-a-mismatch.md").read_text(), re.DOTALL)
    assert {language for language, _ in blocks} == {"console", "python"}
    names = {}
    for language, text in blocks:
        if language == "python":
            exec(text, names)
            continue
        command, shown = text.split("\n", 1)
        with pytest.raises(SystemExit) as stopped:
            main(shlex.split(command.removeprefix("$ ngimport ")))
        printed = capsys.readouterr().out
        assert re.fullmatch(pattern_of(shown), printed), printed
        assert stopped.value.code == ("FAILED" in shown)
