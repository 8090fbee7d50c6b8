"""The layers that BVLC's Caffe lacks."""

import numpy as np


def _in(case, reference):
    """OpenCV is no reference for extreme numbers, and does not check its shapes."""
    case.reference = reference
    case.hardship.avoid("nan", "infinity", "overflow", "misfit")


def _image(case, channels=None):
    return case.input([case.integer(1, 2), channels or case.integer(1, 4), *case.shape(2, 3, 8)])


def permute(case):
    _in(case, "opencv")
    case.layer("Permute", _image(case), permute_param={"order": case.random.permutation(4).tolist()[: case.pick(2, 4)]})


def normalize(case):
    _in(case, "opencv")
    channels, shared = case.integer(2, 5), case.pick(None, True, False)
    settings = {"across_spatial": case.pick(None, True, False), "channel_shared": shared, "eps": case.maybe(0.1)}
    scales = case.normal(channels if shared is False else 1)
    case.layer("Normalize", _image(case, channels), blobs=[scales], norm_param=settings)


def _priors(case, features, image):
    """The layer, and how many priors it has for each cell."""
    smallest, ratios = [case.number(2, 9) for _ in range(case.integer(1, 2))], case.pick([], [2], [2, 3], [1, 0.4])
    settings = {"min_size": smallest, "max_size": case.maybe([size + 3.5 for size in smallest]), "aspect_ratio": ratios}
    settings.update(flip=case.pick(None, True, False), clip=case.pick(None, True, False), offset=case.maybe(0.25))
    settings.update(
        case.pick({}, {"step": 4.5}, {"step_h": 3, "step_w": 5}), variance=case.pick(0.2, [0.1, 0.1, 0.2, 0.2])
    )
    if case.chance(0.3):  # OpenCV ignores these.
        case.reference = "recorder"
        settings.update(case.pick({"img_size": 30}, {"img_h": 20, "img_w": 33}))
    others = sum(ratio != 1 for ratio in ratios) * (1 if settings["flip"] is False else 2)
    count = len(smallest) * (1 + bool(settings["max_size"]) + others)
    return case.layer("PriorBox", [features, image], prior_box_param=settings), count


def prior_box(case):
    _in(case, "opencv")
    _priors(case, _image(case), case.input([1, 3, *case.shape(2, 15, 30)]))


def detection_output(case):
    _in(case, "opencv")
    batch, cells, classes, shared = case.integer(1, 3), case.shape(2, 1, 4), case.integer(2, 4), case.chance(0.7)
    priors, count = _priors(case, case.input([batch, 1, *cells]), case.input([batch, 1, 20, 20]))
    count *= cells[0] * cells[1]
    shape = [batch, count * 4 * (1 if shared else classes)]
    locations = case.input(shape, 0.1 * case.normal(*shape))
    confidences = case.input([batch, count * classes], case.random.rand(batch * count * classes))
    settings = {"num_classes": classes, "share_location": shared, "background_label_id": case.pick(0, 0, 1, classes)}
    settings.update(code_type=case.pick("CENTER_SIZE", "CORNER"), variance_encoded_in_target=case.maybe(True, 0.2))
    settings.update(keep_top_k=case.pick(1, 5, 20, 200), confidence_threshold=case.pick(None, 0.3, 0.9, 2))
    settings.update(nms_param={"nms_threshold": case.number(0.1, 0.7), "top_k": case.pick(None, 3, 10, 400)})
    case.layer("DetectionOutput", [locations, confidences, priors], detection_output_param=settings)


def roi_pooling(case):
    _in(case, "opencv")
    shape, count, scale = [case.integer(1, 2), 3, *case.shape(2, 6, 12)], case.integer(1, 5), case.pick(1, 0.5, 0.0625)
    corners = np.sort(case.random.uniform(0, 9 / scale, [count, 2, 2]), 1).reshape(count, 4)
    rois = case.input([count, 5], np.column_stack([case.random.randint(shape[0], size=count), corners]))
    # Powers of two, since OpenCV and the fork round the edges of other bins differently.
    settings = {"pooled_h": case.pick(1, 2, 4), "pooled_w": case.pick(1, 2, 4), "spatial_scale": scale}
    case.layer("ROIPooling", [case.input(shape), rois], roi_pooling_param=settings)


def interp(case):
    _in(case, "opencv")
    settings = case.pick(
        {"zoom_factor": case.integer(2, 4)}, {"height": case.integer(1, 12), "width": case.pick(1, 2, 9, 13)}
    )
    case.layer("Interp", _image(case), interp_param=settings)


def shuffle_channel(case):
    _in(case, "opencv")
    groups = case.integer(1, 4)
    case.layer("ShuffleChannel", _image(case, groups * case.integer(1, 3)), shuffle_channel_param={"group": groups})


def depthwise(case):
    type, channels = case.pick("ConvolutionDepthwise", "DepthwiseConvolution"), case.integer(2, 9)
    _in(case, "opencv" if type == "ConvolutionDepthwise" else "recorder")
    settings = {"num_output": channels, "kernel_size": 3, "pad": case.integer(0, 1), "stride": case.integer(1, 2)}
    settings.update(group=channels if type == "DepthwiseConvolution" else case.maybe(channels))
    blobs = [case.normal(channels, 1, 3, 3), case.normal(channels)]
    case.layer(type, _image(case, channels), blobs=blobs, convolution_param=settings)


def upsample(case):
    _in(case, "recorder")
    if case.chance():
        case.layer("Upsample", _image(case), upsample_param={"scale": case.integer(1, 4)})
        return
    height, width = case.shape(2, 3, 9)
    pooled = case.layer("Pooling", case.input([2, 3, height, width]), 2, pooling_param={"kernel_size": 2, "stride": 2})
    by_scale = {"scale": case.maybe(2), "pad_out_h": bool(height % 2), "pad_out_w": bool(width % 2)}
    case.layer("Upsample", pooled, upsample_param=case.pick(by_scale, {"upsample_h": height, "upsample_w": width}))


def later_layers(case):
    _in(case, "recorder")
    x = case.layer("Power", case.input([2, 3, 7, 8]), power_param={"scale": 4})
    rounding = case.pick({"ceil_mode": case.chance()}, {"round_mode": case.pick("CEIL", "FLOOR")})
    type, fields = case.pick(
        *((type, {}) for type in ("ReLU6", "Swish", "Mish", "Axpy")),
        ("Clip", {"clip_param": {"min": -1.5, "max": 2}}),
        ("BN", {"bn_param": {"bn_mode": "INFERENCE"}, "blobs": [case.normal(1, 3, 1, 1), case.normal(1, 3, 1, 1)]}),
        ("Pooling", {"pooling_param": dict(rounding, kernel_size=3, stride=2, pad=case.maybe(1))}),
        (
            "Interp",
            {
                "interp_param": {
                    "shrink_factor": 2,
                    "zoom_factor": case.maybe(3),
                    "pad_beg": -1,
                    "pad_end": case.maybe(-1),
                }
            },
        ),
    )
    case.layer(type, [case.input([2, 3, 1, 1]), x, case.input([2, 3, 7, 8])] if type == "Axpy" else x, **fields)


FAMILIES = [
    *(permute, normalize, prior_box, detection_output, detection_output, roi_pooling),
    *(interp, shuffle_channel, depthwise, upsample, later_layers, later_layers),
]
