"""Faults planted in one layer of a model, which `compare` must find from a recording of the model as it was."""

from dataclasses import dataclass, field
from pathlib import Path

import ngimport


@dataclass
class Planted:
    good: Path
    bad: Path
    culprit: str
    feeds: dict | None = None
    # For `compare`; `bad_options` where the faulty model needs others, such as its own init net.
    options: dict = field(default_factory=dict)
    bad_options: dict | None = None


def check_planted(planted, python, tmp_path):
    """Record the good model in its framework, and return the report on the bad one."""
    recording = tmp_path / "planted.npz"
    report = ngimport.compare(planted.good, planted.feeds, None, python, True, record=recording, **planted.options)
    return _check(planted, report, recording)


def check_against(planted, recording):
    """The same from a recording at hand, for a framework that is slow to start."""
    return _check(planted, ngimport.compare(planted.good, against=recording, layers=True, **planted.options), recording)


def _check(planted, untouched, recording):
    assert untouched.passed, untouched
    assert planted.culprit in [layer.name for layer in untouched.layers if layer.own], untouched
    options = planted.options if planted.bad_options is None else planted.bad_options
    report = ngimport.compare(planted.bad, against=recording, layers=True, **options)
    assert report.culprits == [planted.culprit], report
    assert not report.passed
    return report
