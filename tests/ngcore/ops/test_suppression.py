import numpy as np
import pytest

from ngcore import ops
from ngcore.ops import detection
from ngcore.ops.detection import Suppression, non_max_suppression
from ngcore.support.errors import ShapeError
from tests.ngcore.building import assert_close, normal, run
from tests.ngcore.onnx_oracle import onnx_result


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize(("count", "limit", "lowest"), [(60, 99, -9), (60, 4, 0.5), (60, 0, 0), (5, 9, 9), (0, 9, 0)])
def test_a_batch_agrees_with_onnxruntime(count, limit, lowest, centred, backend):
    boxes, scores = normal(2, count, 4), normal(2, 3, count).round(1)
    boxes[..., 2:] = np.abs(boxes[..., 2:]) if centred else boxes[..., 2:]
    settings = np.array([limit]), np.float32([0.2]), np.float32([lowest])

    def selected(boxes, scores, limit, threshold, lowest):
        boxes = detection.corners_of(boxes) if centred else boxes
        found = detection.suppress_in_batch(boxes[:, :, None], ops.swapaxes(scores, 1, 2), threshold, lowest, limit)
        return ops.stack([found.images, found.classes, found.indices], 1)

    want = onnx_result("NonMaxSuppression", boxes, scores, *settings, center_point_box=int(centred))
    np.testing.assert_array_equal(
        run(selected, boxes, scores, *settings, backend=backend, free=True), want, strict=True
    )


def test_soft_suppression_gives_tensorflows_values():
    boxes = np.float32([[0, 0, 4, 4], [0, 1, 4, 5], [4, 6, 0, 2], [10, 10, 12, 12], [1, 1, 1, 3]])
    scores, rule = np.float32([0.9, 0.8, 0.7, 0.3, 0.2]), Suppression("gaussian", 0.5)
    indices, scores = run(lambda *given: non_max_suppression(*given, 0.5, 0.1, rule=rule), boxes, scores)
    assert indices.tolist() == [0, 2, 3, 4, 1]
    assert_close(scores, [0.9, 0.560516, 0.3, 0.2, 0.189542])


@pytest.mark.parametrize(("method", "want"), [("linear", [0.9, 0.7, 0.3]), ("gaussian", [0.9, 0.484799, 0.3])])
def test_soft_suppression_gives_caffe2s_values(method, want):
    boxes = np.float32([[0, 0, 4, 4], [0, 1, 4, 5], [0, 2, 4, 6], [10, 10, 12, 12]])
    rule = Suppression(method, 0.5, lowest_score=0.25, any_corners=False, plus_one=True)
    kept = run(lambda *given: non_max_suppression(*given, 0.5, 0.2, rule=rule), boxes, np.float32([0.9, 0.8, 0.7, 0.3]))
    assert kept[0].tolist() == [0, 2, 3]
    assert_close(kept[1], want)


def test_each_class_may_have_its_own_boxes():
    same, apart = [0, 0, 1, 1], [5, 5, 6, 6]
    boxes, scores = np.float32([[same, same], [same, apart], [same, same]]), np.float32([[1, 2], [3, 4], [5, 6]])
    found = run(lambda *given: detection.suppress_by_class(*given, 0.5), boxes, scores, [0, 0, 1])
    assert [each.tolist() for each in found[:4]] == [[0, 0, 0, 1, 1], [0, 1, 1, 0, 1], [1, 1, 0, 2, 2], [3, 4, 2, 5, 6]]
    assert found[4].tolist() == [same, apart, same, same, same]


def test_decoding_caps_the_growth():
    got = run(detection.decode_boxes, np.float32([0, 0, 16, 4]), np.float32([0.5, -1, 99, np.log(2)]))
    assert_close(got, [-484, -6, 516, 2])


@pytest.mark.parametrize(
    ("plus_one", "images", "first", "last", "scores"),
    [
        (False, [0, 0, 0, 1, 1], [6.8735, 2.1077, 18.7265, 16], [0, 4.571, 12.9712, 12], [22, 21, 14, 20, 13]),
        (True, [0, 0, 0, 1], [7.303, 1.7833, 18.897, 15], [7.2836, 0.8868, 12.3164, 11], [22, 21, 14, 16]),
    ],
)
@pytest.mark.parametrize("free", [False, True])
def test_proposals_are_caffe2s(plus_one, images, first, last, scores, free, backend):
    maps = np.float32(np.arange(24) * 7 % 24).reshape(2, 2, 2, 3)
    deltas = np.float32(np.arange(96) * 5 % 11 / 10 - 0.5).reshape(2, 8, 2, 3)
    info, anchors = np.float32([[16, 24, 1], [12, 20, 2]]), np.float32([[-4, -4, 4, 4], [-8, -2, 8, 10]])

    def propose(*given):
        return detection.generate_proposals(
            *given, spatial_scale=0.125, iou_threshold=0.3, min_size=3, candidates=8, limit=3, plus_one=plus_one
        )

    got = run(propose, maps, deltas, info, anchors, backend=backend, free=free)
    assert (got[0].tolist(), got[2].tolist()) == (images, scores)
    assert_close(got[1][[0, -1]], [first, last])


@pytest.mark.parametrize(
    ("boxes", "scores", "message"),
    [(normal(3, 5), normal(3), "5 coordinates"), (normal(3, 4), normal(2), "are not"), (normal(1, 4), [1], "floating")],
)
def test_boxes_and_scores_that_do_not_fit(boxes, scores, message):
    with pytest.raises(ShapeError, match=message):
        run(lambda *given: non_max_suppression(*given, 0.5, 0), boxes, scores, free=True)
