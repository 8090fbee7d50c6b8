"""A report as strict JSON. docs/reports.md describes the format."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from ngimport.comparison.differences import Difference
from ngimport.comparison.rendering.wording import findings
from ngimport.comparison.report_data import ReportData

# Keys may be added under one format. It changes when one is removed or changes its meaning.
FORMAT = 1


def as_json(report: ReportData) -> str:
    stated = {
        "format": FORMAT,
        "passed": report.passed,
        "culprits": report.culprits,
        "findings": findings(report),
        "layers_not_compared": sum(not layer.is_compared for layer in report.layers),
        **_attributes(report),
    }
    return json.dumps(_plain(stated), indent=2, allow_nan=False) + "\n"


def _attributes(instance: Any) -> dict[str, Any]:
    """The keys are the public attributes, so that Python and JSON need one description."""
    public = {field.name: getattr(instance, field.name) for field in fields(instance) if field.name[0] != "_"}
    return {"passed": instance.passed, **public} if isinstance(instance, Difference) else public


def _plain(value: Any) -> Any:
    match value:
        case Mapping():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple():
            return list(map(_plain, value))
        case np.generic():
            return _plain(value.item())
        case float() if not math.isfinite(value):
            return None
    return _plain(_attributes(value)) if is_dataclass(value) else value
