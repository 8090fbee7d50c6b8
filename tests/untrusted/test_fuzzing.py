"""A short seeded round of `fuzz`, and that it sees each kind of fault that it looks for."""

import os
import signal
import sys
from collections import Counter

import numpy as np
import pytest

from frontends.cntk import dictionary

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the fuzzer bounds its worker as only Linux can")


@pytest.fixture(scope="module")
def mutate():
    from fuzz import mutate

    return mutate


def test_mutants_give_a_result_or_an_error(mutate):
    found = list(mutate.Campaign(0, None).outcomes(range(600)))
    assert [each for each in found if each[1] not in mutate.OUTCOMES] == []
    # The mutations must be neither too wild to reach a translator nor too mild to matter.
    counts = Counter((number % 4, outcome) for number, outcome, _ in found)
    assert min(counts[framework, outcome] for framework in range(4) for outcome in ("ran", "refused")) >= 10


def spin():
    while True:
        pass


@pytest.mark.parametrize(
    ("fault", "report"),
    [
        (lambda: [][0], "IndexError in"),
        (lambda: np.ones(2**30), "MemoryError in"),
        (spin, "Hang in"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "ended with status -9"),
    ],
    ids=["exception", "allocation", "hang", "crash"],
)
def test_a_planted_fault_is_reported(mutate, monkeypatch, fault, report):
    campaign, refuse = mutate.Campaign(0, None), dictionary.Error
    monkeypatch.setattr(mutate, "_CPU_SECONDS", 1)
    # In place of the errors that CNTK's reader has for a damaged file.
    monkeypatch.setattr(dictionary, "Error", lambda *message: fault() or refuse(*message))
    outcomes = campaign.outcomes(range(3, 400, 4))
    assert report in next(outcome for _, outcome, _ in outcomes if outcome not in mutate.OUTCOMES)
    outcomes.close()
