"""What the project says about itself."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("models/README.md")]


def test_the_operator_table_is_current():
    generated = subprocess.check_output([sys.executable, ROOT / "docs/list_operators.py"], text=True)
    assert (ROOT / "docs/operators.md").read_text() == generated, "run `make docs`"


@pytest.mark.parametrize(
    "name",
    [
        "README.md",
        "docs/usage.md",
        "docs/converting.md",
        "docs/inspecting.md",
        "docs/inputs.md",
        "docs/reports.md",
        "docs/graphs.md",
        "docs/networks.md",
        "docs/kernels.md",
    ],
)
def test_python_examples_run(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / name).read_text(), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
