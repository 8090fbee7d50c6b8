"""The rarer dense layers, against figures worked out on paper."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.frontends.keras.one_call import run

TABLE = np.float32([[1, 0], [0, 2], [3, 4]])
EMBEDDING = {"input_dim": 3, "output_dim": 2}


@pytest.mark.parametrize(("threshold", "expected"), [(None, [2, -20]), (3.5, [0, -10]), (0, [11, -9])])
def test_a_ternary_kernel_keeps_the_signs_of_its_larger_entries(tmp_path, threshold, expected):
    config = {"units": 2, "use_bias": False, "threshold": threshold}
    weights = {"vars/0": np.float32([[3, 0.5], [0.5, -4]])}
    assert_allclose(run(tmp_path, "TernaryDense", config, [np.float32([[1, 10]])], weights=weights), [expected])


def test_a_reversible_embedding_looks_rows_up(tmp_path):
    found = run(tmp_path, "ReversibleEmbedding", EMBEDDING, [np.int32([[2, 0]])], weights={"vars/0": TABLE})
    assert found.tolist() == [[[3, 4], [1, 0]]]


@pytest.mark.parametrize(
    ("config", "untied", "expected"),
    [
        ({}, {}, [1, 2, 7]),
        ({"logit_soft_cap": 2.0}, {}, 2 * np.tanh([0.5, 1, 3.5])),
        ({"tie_weights": False}, {"vars/1": -TABLE.T}, [-1, -2, -7]),
    ],
)
def test_in_reverse_it_scores_the_rows(tmp_path, config, untied, expected):
    call = ("ReversibleEmbedding", EMBEDDING | config, [np.float32([[1, 1]])], {"reverse": True})
    assert_allclose(run(tmp_path, *call, weights={"vars/0": TABLE, **untied}), [expected], rtol=1e-6)
