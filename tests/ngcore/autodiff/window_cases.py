"""Cases for the derivative rules of convolutions and pools, in the form of `cases.py`.

`tests/ngcore/ops/test_window_derivatives.py` draws their windows and layouts at random.
"""

from ngcore import ops
from ngcore.ops.window_cells import overlap_add

LAST = ops.Layout.channels_last(3)
STRIDED = ops.window([2], stride=2, dilation=2, padding=[(2, -1)])
OVERLAPPING = ops.window([2], padding=[(1, 0)])

CASES = {
    "convolution": (lambda x, w: ops.convolution(x, w, OVERLAPPING, LAST, LAST, 2), [(1, 3, 2), (2, 2, 1)]),
    "strided convolution": (lambda x, w: ops.convolution(x, w, STRIDED, LAST, LAST), [(1, 5, 2), (2, 2, 2)]),
    "transposed convolution": (
        lambda x, w: ops.convolution_transpose(x, w, STRIDED, LAST, LAST),
        [(1, 2, 2), (2, 2, 1)],
    ),
    **{
        name: (lambda x, pool=getattr(ops, name): pool(x, OVERLAPPING, [1]), [(2, 3)])
        for name in ("max_pool", "sum_pool", "average_pool", "lp_pool")
    },
    "patches": (lambda x, fill: ops.patches(x, STRIDED, [0], fill), [(5, 2), ()]),
    "overlap_add": (lambda x: overlap_add(x, [3], OVERLAPPING), [(1, 3, 2, 1)]),
}
