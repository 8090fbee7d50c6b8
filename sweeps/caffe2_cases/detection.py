"""Detectron's operators."""

import numpy as np


def _boxes(case, count, extent=60.0):
    case.hardship.avoid("nan", "infinity", "overflow")  # Caffe2's sorts, clips and casts take these as they come.
    case.hardship.empty_only_first_axes()
    corners = case.random.uniform(-0.1 * extent, 0.7 * extent, [count, 2])
    return np.float32(np.hstack([corners, corners + case.random.uniform(0, 0.6 * extent, [count, 2])]))


def regions(case, count, images, extent=60.0, numbered=False):
    boxes = _boxes(case, count, extent)
    if images == 1 and not numbered and case.chance():
        return case.input(boxes)
    numbers = np.sort(case.random.randint(0, images, count)).astype(np.float32)
    name = case.input(np.hstack([numbers[:, None], boxes]))
    case.hardship.mark_indices(name, np.s_[:, 0])
    return name


def _image_info(case, images):
    return case.input(np.float32([[*case.integers(40, 70, 2), case.choice(1, 0.8, 1.6)] for _ in range(images)]))


def _proposals(case, images, **settings):
    kinds, height, width = case.integers(1, 4, 3)
    scores = case.input(case.positive([images, kinds, height, width]))
    deltas = case.input(case.normal([images, 4 * kinds, height, width]) / 2)
    info = _image_info(case, images)
    settings.update(case.some(spatial_scale=0.125, nms_thresh=0.4, legacy_plus_one=0, correct_transform_coords=1))
    settings.update(case.some(pre_nms_topN=case.integer(-1, 20), post_nms_topN=case.integer(-1, 6)))
    anchors = case.constant(_boxes(case, kinds, 40.0))
    return [*case.result("GenerateProposals", [scores, deltas, info, anchors], 2, **settings), info]


def proposals(case):
    _proposals(case, case.integer(1, 3), **case.some(min_size=case.choice(0.0, 4.0)))


def box_regression(case):
    images, count, classes = case.integer(1, 3), case.integer(0, 6), case.integer(1, 3)
    operands = [regions(case, count, images), case.data([count, 4 * classes]), _image_info(case, images)]
    settings = case.some(weights=[10.0, 10.0, 5.0, 5.0], apply_scale=0, legacy_plus_one=0)
    case.result("BBoxTransform", operands, case.integer(1, 2), **settings)


def suppression(case):
    counts, classes = case.integers(0, 9, case.integer(1, 3)), case.integer(2, 4)
    settings = case.some(
        score_thresh=0.4,
        nms=0.15,
        detections_per_im=case.integer(-1, 5),
        soft_nms_enabled=1,
        soft_nms_method="gaussian",
        soft_nms_sigma=0.2,
        soft_nms_min_score_thres=0.3,
        cls_agnostic_bbox_reg=1,
        input_boxes_include_bg_cls=0,
        output_classes_include_bg_cls=0,
        legacy_plus_one=0,
    )
    each = 1 if "cls_agnostic_bbox_reg" in settings else classes - ("input_boxes_include_bg_cls" in settings)
    total, tail = sum(counts), case.choice([], [], [1, 1])
    operands = [case.positive([total, classes, *tail]), _boxes(case, total * each).reshape([total, 4 * each, *tail])]
    operands += [np.array(counts, case.choice("float32", "int32"))][: case.chance(0.7)]
    case.result("BoxWithNMSLimit", [case.input(each) for each in operands], case.choice(3, 4, 6), **settings)


def region_features(case):
    images = case.integer(1, 2)
    x, count = case.data([images, *case.integers(2, 8, 3)]), case.integer(0, 4)
    grid = case.some(spatial_scale=0.5, pooled_h=case.integer(1, 3), pooled_w=case.integer(1, 3))
    settings = case.some(order="NHWC", sampling_ratio=case.integer(0, 3), aligned=1)
    case.result("RoIAlign", [x, regions(case, count, images, 12.0)], **grid, **settings)
    case.result("RoIPool", [x, regions(case, count, images, 12.0, numbered=True)], is_test=1, **grid)


def pyramids(case):
    counts, levels = case.integers(0, 5, case.integer(1, 3)), case.integer(1, 4)
    operands = [regions(case, count, 2) for count in counts] + [case.data([count]) for count in counts]
    collecting = {"rpn_max_level": 1 + len(counts), **case.some(rpn_post_nms_topN=case.integer(0, 8))}
    dealing = {"roi_max_level": 1 + levels, "roi_canonical_scale": 20}
    dealing.update(case.some(roi_canonical_level=3, legacy_plus_one=0))
    _, *dealt, restore = case.result(
        "CollectAndDistributeFpnRpnProposals", operands, levels + 2, **collecting, **dealing
    )
    case.result("BatchPermutation", [case.step("Concat", dealt, 2, axis=0)[0], restore])
    case.result("CollectRpnProposals", operands, **collecting)
    case.result("DistributeFpnProposals", [regions(case, 5, 1)], levels + 1, **dealing)


def keypoints(case):
    count, size = case.integer(1, 3), case.integer(2, 6)
    operands = [case.data([count, case.integer(1, 4), size, size]), case.input(_boxes(case, count))]
    case.result("HeatmapMaxKeypoint", operands, **case.some(should_output_softmax=1))


def detectors(case):
    """The heads of Mask R-CNN, which often find nothing."""
    rois, _, info = _proposals(case, 1, min_size=case.choice(2.0, 2.0, 500.0))
    x, grid = case.data([1, 3, 5, 5]), {"pooled_h": 2, "pooled_w": 2, "spatial_scale": 0.0625}
    (features,) = case.step("RoIAlign", [x, rois], **grid)
    scores, deltas = (case.step("FC", [features, case.weight([n, 12]), case.weight([n])])[0] for n in (3, 12))
    (boxes,) = case.step("BBoxTransform", [rois, deltas, info], weights=[10.0, 10.0, 5.0, 5.0])
    threshold = case.choice(0.2, 0.95)
    _, kept, _ = case.result("BoxWithNMSLimit", [*case.step("Softmax", [scores]), boxes], 3, score_thresh=threshold)
    (features,) = case.step("RoIAlign", [x, kept], **grid)
    (features,) = case.step("Conv", [features, case.weight([4, 3, 3, 3]), case.weight([4])], kernel=3, pad=1)
    (masks,) = case.result("ConvTranspose", [features, case.weight([4, 2, 2, 2]), case.weight([2])], kernel=2, stride=2)
    case.result("Reshape", [masks], 2, shape=[0, -1])


FAMILIES = [proposals, box_regression, suppression, region_features, pyramids, keypoints, detectors]
