"""The preparation of columns, on figures worked out by hand. The sweep holds it to Caffe2."""

import numpy as np
import pytest

from tests.frontends.caffe2.builders import case, check_results

F, I = np.float32, np.int32  # noqa: E741
ROWS = F([[1, 5], [2, 0]])


@pytest.mark.parametrize(
    ("kind", "inputs", "arguments", "expected"),
    [
        case("Bucketize", F([18, 19, 70]), boundaries=[18.0, 30.0], gives=[I([0, 1, 2])]),
        case("BatchBoxCox", F([[1, 3]]), F([0, 0.5]), F([0, 1]), gives=[F([[0, 2]])]),
        case("BatchBucketize", ROWS, I([1, 0]), F([0, 4, 1]), I([2, 1]), gives=[I([[2, 0], [0, 1]])]),
        case("BatchBucketOneHot", ROWS, I([1, 1]), F([1, 4]), gives=[F([[1, 0, 0, 1], [0, 1, 1, 0]])]),
        case("BatchOneHot", I(ROWS), I([2, 1]), I([2, 1, 5]), gives=[I([[0, 1, 1], [1, 0, 0]])]),
        case(
            "Percentile", F([[0], [2], [3], [4]]), F([[1, 0.2], [3, 0.6]]), I([2]), gives=[F([[0], [0.4], [0.6], [1]])]
        ),
        case(
            "PiecewiseLinearTransform", F([[-1], [1.5]]), F([0, 1, 2]), F([1, 3]), F([0, -2]), gives=[F([[0], [2.5]])]
        ),
        case("IndexHash", I([258]), modulo=1000, gives=[I([(2 * 65537**3 + 65537**2) % 2**32 % 1000])]),
        case(
            "SparseToDenseMask", I([7, 1, 7]), F([1, 2, 3]), F(9), I([1, 2]), mask=[1, 7], gives=[F([[9, 1], [2, 3]])]
        ),
        case("BatchSparseToDense", I([1, 1]), I([1, 0]), F([4, 5]), dense_last_dim=2, gives=[F([[0, 4], [5, 0]])]),
    ],
)
def test_results(tmp_path, kind, inputs, arguments, expected):
    check_results(tmp_path, kind, inputs, arguments, expected)
