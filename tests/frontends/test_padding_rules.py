"""A padding rule states its amounts for one length, and its room for all. The two must give as many windows."""

from itertools import product

import pytest

from frontends.caffe2.ops.windows import CaffePooling, LegacySame
from frontends.cntk.ops.windows import Centred, Overhanging
from frontends.onnx.ops.windows import SameByCropping
from frontends.tensorflow.ops.convolutions import _Centred
from ngcore import Error, ops
from ngcore.ir.lengths import Symbol, substituted

PADS = list(product(range(4), repeat=2))
RULES = [
    LegacySame(),
    *(rule(flag) for rule in (ops.Same, Centred, _Centred) for flag in (False, True)),
    *(SameByCropping(*flags) for flags in product((False, True), (0, 1))),
    *(CaffePooling(pad) for pad in range(3)),
    *(rule(*pads) for rule in (ops.RoundUp, Overhanging) for pads in PADS),
]


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_the_count_for_a_free_length_is_that_for_each_length(rule):
    free, compared = Symbol(), 0
    for size, stride, length in product(range(1, 6), range(1, 6), range(1, 20)):
        window = ops.window([size], stride, padding=rule)
        try:
            count = window.count_on(0, length)
        except Error:
            continue
        assert substituted(window.count_on(0, free), {free: length}) == count, (size, stride, length)
        compared += 1
    assert compared > 200
