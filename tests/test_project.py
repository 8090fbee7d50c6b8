"""What the project says about itself. tests/manual/ runs the examples."""

import re
import subprocess
import sys
from importlib import import_module

import pytest

import ngimport
from tests.manual.blocks import PAGES, ROOT

PUBLIC = ["ngimport", "ngimport.environments", "ngimport.onnx_backend", "ngcore", "ngcore.positional", "ngcore.nn"]


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the heading that each leads to."""
    targets = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, heading) for path, heading in targets]


def listed_in_the_api(heading):
    """The names in the first column of the tables under a heading."""
    section = re.search(rf"(?ms)^#+ `{re.escape(heading)}`\n(.*?)(?=^#|\Z)", prose(ROOT / "docs/api.md"))[1]
    return {name for cell in re.findall(r"(?m)^\| (.*?) \|", section) for name in re.findall(r"`(\w+)[^`]*`", cell)}


def test_the_operator_table_is_current():
    generated = subprocess.check_output(
        [sys.executable, "-X", "utf8", ROOT / "docs/list_operators.py"], encoding="utf-8"
    )
    assert (ROOT / "docs/operators.md").read_text("utf-8") == generated, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    assert [path for path, _ in links(page) if not path.exists()] == []
    assert [f"{path.name}#{heading}" for path, heading in links(page) if heading and heading not in anchors(path)] == []


def test_the_readme_lists_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {path for path, _ in links(ROOT / "README.md")}


@pytest.mark.parametrize("module", PUBLIC)
def test_the_api_page_has_the_public_names_and_no_others(module):
    assert listed_in_the_api(module) == set(import_module(module).__all__)


def test_the_api_page_has_the_members_of_a_model():
    assert listed_in_the_api("Model") == {name for name in dir(ngimport.Model) if not name.startswith("_")}
