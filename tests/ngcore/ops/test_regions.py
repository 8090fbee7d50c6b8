import numpy as np
import pytest

from ngcore import ops
from ngcore.ops.detection import crop_and_resize, roi_align, roi_max_pool
from ngcore.support.errors import Error
from tests.ngcore.building import assert_close, normal, run
from tests.ngcore.onnx_oracle import onnx_result

FIRST, LAST = ops.Layout.channels_first(4), ops.Layout.channels_last(4)
X = normal(2, 3, 9, 11)
# Whole, tiny, on halves, over each edge, outside, and without area.
BOXES = np.float32(
    [[0, 0, 21, 17], [4.2, 5, 4.9, 5.5], [1, 3, 13, 9], [-7, -5, 6, 8], [9, 9, 40, 30], [50, 50, 60, 60], [6, 6, 6, 6]]
)
IMAGES = np.array([0, 1, 1, 0, 1, 0, 1])


@pytest.mark.parametrize("mode", ["average", "max"])
@pytest.mark.parametrize("samples", [0, 1, 2])
@pytest.mark.parametrize("aligned", [False, True])
def test_roi_align_agrees_with_onnxruntime(aligned, samples, mode, backend):
    got = run(
        lambda *given: roi_align(*given, [2, 3], FIRST, 0.5, samples, aligned, mode), X, BOXES, IMAGES, backend=backend
    )
    settings = {
        "coordinate_transformation_mode": "half_pixel" if aligned else "output_half_pixel",
        "mode": "avg" if mode == "average" else mode,
        "sampling_ratio": samples,
    }
    assert_close(
        got, onnx_result("RoiAlign", X, BOXES, IMAGES, output_height=2, output_width=3, spatial_scale=0.5, **settings)
    )


@pytest.mark.parametrize("size", [[1, 1], [2, 3], [7, 7]])
def test_roi_max_pool_agrees_with_onnxruntime(size, backend):
    x = X.transpose(0, 2, 3, 1)
    got = run(lambda *given: roi_max_pool(*given, size, LAST, 0.5), x, BOXES, IMAGES, backend=backend, free=True)
    rois = np.column_stack([IMAGES, BOXES]).astype(np.float32)
    assert_close(got.transpose(0, 3, 1, 2), onnx_result("MaxRoiPool", X, rois, pooled_shape=size, spatial_scale=0.5))


@pytest.mark.parametrize("function", [roi_align, roi_max_pool, crop_and_resize])
def test_no_regions(function, backend):
    assert run(lambda *given: function(*given, [2, 4], FIRST), X, BOXES[:0], IMAGES[:0], backend=backend).shape == (
        0,
        3,
        2,
        4,
    )


@pytest.mark.parametrize(
    ("boxes", "images", "size", "message"),
    [
        (BOXES, IMAGES - 1, [2, 2], "belongs to image -1"),
        (BOXES, IMAGES + 1, [2, 2], "belongs to image 2"),
        (BOXES, IMAGES[:2], [2, 2], "2 batch indices for 7 boxes"),
        (BOXES[:, :3], IMAGES, [2, 2], "3 coordinates"),
        (BOXES + np.inf, IMAGES, [2, 2], "not finite"),
        (BOXES, IMAGES, [0, 2], "positive height and width"),
    ],
)
def test_bad_regions(boxes, images, size, message):
    with pytest.raises(Error, match=message):
        run(lambda *given: roi_align(*given, size, FIRST), X, boxes, images)


@pytest.mark.parametrize(
    ("method", "box", "want"),
    [
        ("linear", [0.25, 1, 1.25, 0], [[29, 16.5, 8], [85, 60.5, 40], [-1, -1, -1]]),
        ("nearest", [0.25, 1, 1.25, 0], [[49, 36, 16], [121, 100, 64], [-1, -1, -1]]),
        ("linear", [0, 0, 0.5, 1], [[16.5]]),
        ("nearest", [0, 0, 0.5, 1], [[36]]),
    ],
)
def test_crops_are_tensorflows(method, box, want, backend):
    x, size = np.arange(12, dtype=np.uint8).reshape(1, 3, 4, 1) ** 2, np.shape(want)
    got = run(
        lambda *given: crop_and_resize(*given, LAST, method, -1), x, np.float32([box]), [0], size, backend=backend
    )
    assert_close(got[0, :, :, 0], want)
