import numpy as np
import pytest

from ngcore.ops.searching import buckets
from ngcore.support.errors import Error
from tests.ngcore.building import run

VALUES = np.float32([-np.inf, 0, 1, 1.5, 2, 9])


@pytest.mark.parametrize("boundaries", [[], [1, 2, 2, 5]])
@pytest.mark.parametrize("side", ["left", "right"])
def test_buckets(boundaries, side, backend):
    got = run(lambda x: buckets(x, boundaries, after_equals=side == "right"), VALUES, backend=backend)
    assert got.tolist() == np.searchsorted(boundaries, VALUES, side).tolist()


def test_boundaries_out_of_order_are_refused():
    with pytest.raises(Error, match="its boundaries are not in order"):
        run(lambda x: buckets(x, [1, 3, 2], after_equals=True), VALUES)
