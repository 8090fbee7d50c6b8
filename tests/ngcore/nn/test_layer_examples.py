"""The examples of layers on named axes."""

import runpy
from pathlib import Path

import numpy as np

import ngcore as ng

EXAMPLES = Path(__file__).parents[3] / "examples"


def regret(rewards, chosen):
    """What the chosen actions lose against the best, on average. Choosing at random loses about 0.6."""
    return np.mean(rewards.max(1) - rewards[np.arange(len(chosen)), chosen])


def test_the_dueling_network_fits_its_target():
    found = runpy.run_path(str(EXAMPLES / "dueling_q_network.py"))
    wanted = found["toy_q"](found["unseen"])
    assert np.mean((found["predicted"] - wanted) ** 2) < 0.01 * wanted.var()
    assert regret(wanted, found["chosen"]) < 0.01
    # The advantages cancel, so the mean over the actions is the value tower's alone.
    trunk, states = found["q_network"].layers[0], found["states"]
    value = ng.function([states], found["value"](trunk(states)))(found["unseen"])
    np.testing.assert_allclose(found["predicted"].mean(1), value, atol=1e-5)


def test_future_measurements_are_learnt_for_actions_that_were_not_taken():
    found = runpy.run_path(str(EXAMPLES / "future_measurements.py"))
    wanted = found["toy_future"](found["unseen"])
    assert np.mean((found["predicted"] - wanted) ** 2) < 0.01 * wanted.var()
    assert regret(wanted[:, :, -1, 0], found["chosen"]) < 0.01


def test_the_channel_mean_is_subtracted_in_every_layout(capsys):
    runpy.run_path(str(EXAMPLES / "channel_mean.py"))
    assert capsys.readouterr().out.splitlines() == [f"{layout} [24. 11.  5.]" for layout in ("NCHW", "NHWC", "CHWN")]
