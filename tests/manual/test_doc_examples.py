"""Every example in the README and docs/ runs. blocks.py says how."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from ngimport import environments
from tests.manual.blocks import LANGUAGES, PAGES, ROOT, as_program, blocks_of

EXAMPLES = {page.relative_to(ROOT).as_posix(): blocks_of(page.read_text("utf-8")) for page in PAGES}


def run(blocks, folder):
    """In a folder that has what a reader's checkout has."""
    for name in ("models", "examples"):
        shutil.copytree(ROOT / name, folder / name)
    (folder / "page.py").write_text(as_program(blocks), "utf-8")
    variables = {
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), str(ROOT)]),
        "PYTHONUTF8": "1",
    }
    command = [sys.executable, "page.py"]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize("page", EXAMPLES)
def test_each_block_says_what_it_is(page):
    assert [block.line for block in EXAMPLES[page] if block.language not in LANGUAGES] == []
    remarks = [block.remark for block in EXAMPLES[page] if block.remark]
    assert [remark for remark in remarks if not re.match(r"(needs|not run): \S", remark)] == []


@pytest.mark.parametrize("page", [page for page, blocks in EXAMPLES.items() if any(each.is_run for each in blocks)])
def test_the_examples_run(page, tmp_path):
    blocks = [block for block in EXAMPLES[page] if block.is_run and block.language in LANGUAGES]
    lacking = {block.needs for block in blocks if block.needs and not environments.available()[block.needs].python}
    done = run([block for block in blocks if block.needs not in lacking], tmp_path)
    assert done.returncode == 0, f"the lines of page.py are those of {page}\n{done.stderr}"
    if lacking:
        pytest.skip(f"some of them need `ngimport env create {min(lacking)}`")


@pytest.mark.parametrize(
    ("language", "right", "wrong"),
    [
        ("python", "assert 1", "assert 0"),
        ("sh", "true\ntrue", "false | cat\ntrue"),
        ("console", "$ echo a 0.25\na 0.5", "$ echo a\nb"),
        ("console", "$ echo FAILED; exit 1\nFAILED", "$ echo a; exit 1\na"),
    ],
)
def test_a_wrong_example_is_noticed(language, right, wrong, tmp_path):
    page = f"```{language}\n{right}\n```\n\n<!-- not run: it is wrong -->\n```{language}\n{wrong}\n```\n"
    first, second = blocks_of(page)
    assert first.is_run and not second.is_run
    assert run([first], tmp_path / "right").returncode == 0
    said = run([first, second], tmp_path / "wrong").stderr
    assert f'page.py", line {second.line + 1}' in said
