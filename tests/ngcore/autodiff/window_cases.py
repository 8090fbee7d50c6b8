"""Cases for the derivative rules of convolutions, pools and regions, in the form of `cases.py`.

`tests/ngcore/ops/test_window_derivatives.py` draws their windows and layouts at random.
"""

from functools import partial

from ngcore import ops
from ngcore.ops import detection
from ngcore.ops.detection import regions
from ngcore.ops.window_cells import overlap_add

LAST = ops.Layout.channels_last(3)
STRIDED = ops.window([2], stride=2, dilation=2, padding=[(2, -1)])
OVERLAPPING = ops.window([2], padding=[(1, 0)])

IMAGES = ops.Layout.channels_last(4)
# One box lies within its image, one reaches far over the edge, and one is turned inside out.
BOXES, OWNERS = (
    ops.constant([[0.3, 0.2, 1.4, 1.7], [-3.1, 0.4, 2.2, 6.3], [1.7, 1.3, 0.1, 0.6]]),
    ops.constant([1, 0, 1]),
)


def over_regions(pool, **settings):
    return lambda x, shift: pool(x, BOXES + shift / 16, OWNERS, [2, 1], IMAGES, **settings), [(2, 3, 3, 1), (4,)]


def crop_in_float64(x, boxes, *others, method):
    """The public function rounds to float32, as TensorFlow does."""
    return regions._build(regions.CROP_AND_RESIZE, x, boxes / 2, *others, method=method, fill=7.0)


CASES = {
    "convolution": (lambda x, w: ops.convolution(x, w, OVERLAPPING, LAST, LAST, 2), [(1, 3, 2), (2, 2, 1)]),
    "strided convolution": (lambda x, w: ops.convolution(x, w, STRIDED, LAST, LAST), [(1, 5, 2), (2, 2, 2)]),
    "transposed convolution": (
        lambda x, w: ops.convolution_transpose(x, w, STRIDED, LAST, LAST),
        [(1, 2, 2), (2, 2, 1)],
    ),
    **{
        name: (partial(getattr(ops, name), window=OVERLAPPING, axes=[1]), [(2, 3)])
        for name in ("max_pool", "sum_pool", "average_pool", "lp_pool")
    },
    "patches": (lambda x, fill: ops.patches(x, STRIDED, [0], fill), [(5, 2), ()]),
    "overlap_add": (lambda x: overlap_add(x, [3], OVERLAPPING), [(1, 3, 2, 1)]),
    "roi_max_pool": over_regions(detection.roi_max_pool, scale=1.1),
    "roi_align": over_regions(detection.roi_align, samples=2),
    "roi_align, adaptive": over_regions(detection.roi_align, scale=1.1, aligned=True),
    "roi_align, by maximum": over_regions(detection.roi_align, samples=1, mode="max"),
    **{f"crop {method}": over_regions(crop_in_float64, method=method) for method in ("linear", "nearest")},
    "suppression": (lambda scores: detection.non_max_suppression(BOXES, scores, 0.2).scores, [(3,)]),
}
