"""Detectron's operators. The expected values are those of the Caffe2 in PyTorch 1.10.2."""

import numpy as np
import pytest
from numpy import float32 as f32
from numpy import int32 as i32

from tests.frontends.caffe2.builders import case, check_refusal, check_results, fill, load, net, op, ramp

BOXES = f32([[0, 0, 9, 9], [1, 1, 10, 10], [20, 20, 29, 29]])
ROIS = f32([[0, 0.5, 0.5, 3, 2.5], [1, -2, 1, 2, 6]])

DETECTION = [
    case(
        "GenerateProposals",
        ramp(1, 1, 2, 2),
        ramp(1, 4, 2, 2) / 10,
        f32([[30, 30, 1]]),
        BOXES[:1],
        min_size=2.0,
        post_nms_topN=2,
        gives=[f32([[0, 4, 18.90635, 13, 26.09365], [0, 14.54088, 0, 28.45912, 9.10701]]), f32([4, 1])],
    ),
    case(
        "BBoxTransform",
        f32([[1, 2, 2, 9, 9]]),
        ramp(1, 8) / 10,
        f32([[9, 9, 1], [11, 12, 2]]),
        apply_scale=0,
        gives=[f32([[0, 1.45, 4.70661, 4.95, 1.85184, 0.95786, 5, 3.64214]]), f32([0, 1])],
    ),
    case(
        "BoxWithNMSLimit",
        f32([[0, 0.9], [0, 0.8], [0, 0.7]]),
        np.hstack([BOXES, BOXES]),
        f32([2, 1]),
        gives=[
            f32([0.9, 0.7]),
            f32([[0, 0, 9, 9], [20, 20, 29, 29]]),
            f32([1, 1]),
            f32([1, 1]),
            i32([0, 0]),
            i32([[0, 1], [0, 1]]),
        ],
    ),
    case(
        "BoxWithNMSLimit",
        f32([[0.9, 1], [0.8, 1], [0.1, 1]]),
        BOXES,
        soft_nms_enabled=1,
        detections_per_im=2,
        input_boxes_include_bg_cls=0,
        output_classes_include_bg_cls=0,
        gives=[f32([0.9, 0.25546]), f32([[0, 0, 9, 9], [1, 1, 10, 10]]), f32([0, 0])],
    ),
    case(
        "BoxWithNMSLimit",
        np.zeros((3, 2), f32),
        BOXES,
        cls_agnostic_bbox_reg=1,
        gives=[np.zeros((0,), f32), np.zeros((0, 4), f32), np.zeros((0,), f32), f32([0])],
    ),
    case(
        "RoIAlign", ramp(2, 1, 4, 4), ROIS, pooled_w=2, aligned=1, gives=[f32([[[[0.9375, 1.51562]]], [[[-0.2, 0.1]]]])]
    ),
    case(
        "RoIAlign", ramp(1, 4, 4, 1), ROIS[:, 1:], order="NHWC", sampling_ratio=2, gives=[f32([[[[1.125]]], [[[1]]]])]
    ),
    case("RoIPool", ramp(2, 1, 4, 4), ROIS, pooled_w=2, is_test=1, gives=[f32([[[[4, 3]]], [[[2, 4]]]])]),
    case(
        "CollectAndDistributeFpnRpnProposals",
        ROIS,
        f32([0.2, 0.6]),
        rpn_max_level=2,
        roi_max_level=3,
        roi_canonical_scale=8,
        gives=[
            f32([[1, -2, 1, 2, 6], [0, 0.5, 0.5, 3, 2.5]]),
            f32([[0, 0.5, 0.5, 3, 2.5]]),
            f32([[1, -2, 1, 2, 6]]),
            i32([1, 0]),
        ],
    ),
    case(
        "HeatmapMaxKeypoint",
        f32([[[[0, 1, 0], [1, 5, 3], [0, 2, 2]]]]),
        BOXES[1:2],
        should_output_softmax=1,
        gives=[f32([[[6.02096], [5.7515], [5.10778], [0.77414]]])],
    ),
]

REFUSED = [
    case("BBoxTransform", ROIS, ramp(2, 5), ramp(2, 3), rotated=1, gives="rotated boxes"),
    case("BBoxTransform", ROIS, ramp(2, 4), ramp(2, 4), gives="im_info has 4 numbers"),
    case("BoxWithNMSLimit", ramp(2, 1), ROIS, rotated=1, gives="rotated boxes"),
    case("GenerateProposals", ramp(1, 2, 1, 1), ramp(1, 10, 1, 1), ramp(1, 3), ROIS, gives="rotated boxes"),
    *(
        case(
            "GenerateProposals",
            ramp(1, 1, 1, 1),
            ramp(1, 4, 1, 1),
            ramp(1, 3),
            BOXES[:1],
            spatial_scale=scale,
            gives="no finite stride",
        )
        for scale in (0.0, 1e-44, np.nan)
    ),
    case("BoxWithNMSLimit", ramp(3, 2), BOXES, gives="1 boxes, and its scores require 2"),
    case("BoxWithNMSLimit", ramp(3, 1), BOXES, f32([1, 1]), gives="2 boxes in all, not 3"),
    case("RoIAlign", ramp(1, 1, 4, 4), ROIS, gives="belongs to image 1"),
    case("RoIAlign", ramp(1, 1, 4, 4), ramp(1, 6), gives="6 numbers, and needs 4 or 5"),
    case("CollectRpnProposals", ROIS, ramp(2), gives="5 levels require 10"),
]


@pytest.mark.parametrize(("kind", "inputs", "arguments", "expected"), DETECTION)
def test_results_are_caffe2s(tmp_path, kind, inputs, arguments, expected):
    check_results(tmp_path, kind, inputs, arguments, expected)


@pytest.mark.parametrize(("kind", "inputs", "arguments", "message"), REFUSED)
def test_bad_input_names_the_node(tmp_path, kind, inputs, arguments, message):
    check_refusal(tmp_path, kind, inputs, arguments, message)


def test_a_head_runs_on_no_boxes(tmp_path):
    predict = net(
        op("BoxWithNMSLimit", "scores boxes", "best kept classes", cls_agnostic_bbox_reg=1),
        op("RoIAlign", "x kept", "h", pooled_h=2, pooled_w=2),
        op("Conv", "h w", "h", kernel=1),
        op("Reshape", "h", "y old", shape=[0, -1]),
        outputs="y",
    )
    model = load(tmp_path, predict, net(fill("w", np.ones((3, 1, 1, 1)))))
    feeds = {"x": ramp(1, 1, 4, 4), "boxes": BOXES}
    assert model.run({**feeds, "scores": np.ones((3, 2))})["y"].shape == (2, 12)
    assert model.run({**feeds, "scores": np.zeros((3, 2))})["y"].shape == (0, 0)
