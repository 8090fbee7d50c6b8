"""A report as HTML: a page that stands alone, and a shorter fragment for notebooks."""

from __future__ import annotations

import base64
import hashlib
import math
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ngcore.support.errors import printable
from ngimport.comparison.rendering import figures, wording
from ngimport.comparison.report_data import ReportData


def as_page(report: ReportData) -> str:
    script = _asset("page.js")
    # The page's policy lets this one script run, and nothing load.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _templates().get_template("page.html").render(report=report, script=script, script_digest=digest)


def as_fragment(report: ReportData) -> str:
    return _templates().get_template("notebook.html").render(report=report)


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "templates" / name).read_text("utf-8"))


def _visible(value: object) -> object:
    """Escaping keeps markup out, but would let a name hide behind control characters or reorder the text around it."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"wording": wording, "figures": figures, "asset": _asset, "infinity": math.inf}
    return templates
