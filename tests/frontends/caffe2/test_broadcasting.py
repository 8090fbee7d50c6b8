"""Shapes that NumPy would broadcast, and that Caffe2 refuses. A search for shapes must not settle on them."""

import numpy as np
import pytest

from tests.frontends.caffe2.builders import case, check_refusal, ramp

ONE = np.float32(1)


@pytest.mark.parametrize(
    ("kind", "inputs", "arguments", "message"),
    [
        case("Pow", ramp(2, 3), ramp(3), gives="one shape"),
        case("Where", ramp(3) > 0, ramp(3), ONE, gives="one shape"),
        case("SquaredL2Distance", ramp(2, 3), ONE, gives="one shape"),
        case("OneHot", np.int64(1), np.int64(3), gives="its indices must have rank 1"),
        case("LRN", ramp(2, 3), size=3, alpha=1.0, beta=1.0, gives="must have rank 4"),
        case("LengthsWeightedSum", ramp(1, 3), ramp(1, 3), np.int32([1]), gives="its weights must have rank 1"),
        case("BBoxTransform", ramp(1, 4), ramp(1, 4), ramp(2, 3), gives="it has 2 images"),
    ],
)
def test_refusal(tmp_path, kind, inputs, arguments, message):
    check_refusal(tmp_path, kind, inputs, arguments, message)
