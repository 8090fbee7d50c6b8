"""A report as HTML: a page that stands alone, and a shorter fragment for notebooks."""

from __future__ import annotations

from functools import cache

from ngimport.comparison.rendering import figures, wording
from ngimport.comparison.rendering.network import drawn_network
from ngimport.comparison.report_data import ReportData
from ngimport.pages.templating import Templates


def as_page(report: ReportData) -> str:
    return templates().page("report.html", drawn_network(report) if report.layers else None, report=report)


def as_fragment(report: ReportData) -> str:
    return templates().fragment("notebook.html", report=report)


@cache
def templates(*packages: str) -> Templates:
    """Those of a report, and of the `packages` whose pages hold its sections."""
    return Templates(*packages, "ngimport.comparison.rendering", wording=wording, figures=figures)
