"""States that a call hands to a recurrent layer."""

import numpy as np
import pytest

import ngimport
from tests.frontends.keras.one_call import run

CONFIG = {"units": 1, "activation": "linear", "use_bias": False}
WEIGHTS = {"cell/vars/0": np.float32([[1]]), "cell/vars/1": np.float32([[2]])}
X = np.float32([[[1]], [[2]]])


def step(folder, state, version="2.15.0", **config):
    keywords = {"initial_state": [np.float32(state)]}
    return run(folder, "SimpleRNN", CONFIG | config, [X], keywords, version, weights=WEIGHTS).tolist()


def test_each_item_starts_from_its_own_state(tmp_path):
    assert step(tmp_path, [[10], [20]]) == [[21], [42]]


def test_one_state_serves_a_batch_except_in_the_loop_of_keras_2(tmp_path):
    assert step(tmp_path, [[10]], unroll=True) == step(tmp_path, [[10]], "3.16.0") == [[21], [22]]
    with pytest.raises(ngimport.Error, match="its initial state has 1 items, and its input has 2"):
        step(tmp_path, [[10]])
