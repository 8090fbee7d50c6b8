"""An SSD's last step, on boxes whose overlaps are plain to see."""

import numpy as np
import pytest

from tests.frontends.tflite.builders import Model

# The first two coincide.
ANCHORS = np.float32([[1, 1, 2, 2], [1, 1, 2, 2], [9, 9, 2, 2]])
# The background's come first.
SCORES = np.float32([[[1, 0.75, 0], [1, 0, 0.625], [1, 0, 0.5]]])
NEAR, FAR, NONE = [0, 0, 2, 2], [9, 8, 11, 10], [0, 0, 0, 0]


@pytest.mark.parametrize(
    ("by_class", "expected"),
    [
        (False, [[[NEAR, FAR, NONE]], [[0, 1, 0]], [[0.75, 0.5, 0]], [2]]),
        (True, [[[NEAR, NEAR, FAR]], [[0, 1, 1]], [[0.75, 0.625, 0.5]], [3]]),
    ],
)
def test_post_processing(tmp_path, by_class, expected):
    model, offsets = Model(), np.zeros((1, 3, 4), np.float32)
    graph, offsets[0, 2, 0] = model.main, 5
    options = {"max_detections": 3, "max_classes_per_detection": 1, "num_classes": 2, "use_regular_nms": by_class}
    options |= {"nms_score_threshold": 0.5, "nms_iou_threshold": 0.5} | {f"{axis}_scale": 10.0 for axis in "yxhw"}
    inputs = [graph.constant(offsets), graph.input("scores", shape=SCORES.shape), graph.constant(ANCHORS)]
    graph.operator("TFLite_Detection_PostProcess", inputs, [graph.output() for _ in range(4)], custom=options)
    assert [each.tolist() for each in model.loaded(tmp_path).run({"scores": SCORES}).values()] == expected
