import numpy as np
import pytest

from ngcore import ops
from ngcore.ops.bits import reinterpret
from ngcore.support.errors import ShapeError


def test_the_bits_of_a_float():
    assert ops.known(reinterpret(ops.constant([1, -0.0], np.float32), np.uint32)).tolist() == [0x3F800000, 0x80000000]


def test_the_widths_must_agree():
    with pytest.raises(ShapeError, match="one width"):
        reinterpret(ops.constant([1], np.float32), np.int64)
