"""Choosing among boxes, and MediaPipe's custom operators."""

import numpy as np
from flatbuffers import flexbuffers


def post_process(draw):
    draw.hardship.avoid("empty", "misfit", "nan", "infinity", "overflow")
    count, classes, kind = draw.integer(5, 60), draw.integer(1, 4), draw.kind("uint8")
    anchors, scores = draw.random.uniform(0.2, 0.8, (count, 4)), draw.random.rand(1, count, classes + draw.chance())
    if kind == "uint8":
        anchors, scores = ((255 * each).astype(kind) for each in (anchors, scores))
    unit = ([1 / 255], [0]) if kind == "uint8" else None
    inputs = [
        draw.input([1, count, 4], kind),
        draw.feed(scores.astype(kind), unit),
        draw.constant(anchors.astype(kind), unit),
    ]
    options = {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0, "num_classes": classes}
    options |= {"max_detections": draw.integer(1, 20), "detections_per_class": draw.integer(1, 9)}
    options |= {"nms_score_threshold": draw.pick(0.0, 0.6), "nms_iou_threshold": draw.pick(0.2, 0.6)}
    # Equal scores, which codes often give, are ranked in no stated order.
    options |= {"use_regular_nms": draw.chance(), "max_classes_per_detection": 1 if unit else draw.integer(1, classes)}
    draw.notes.append(str(options))
    outputs = [draw.result("float32") for _ in range(4)]
    return draw.operator("TFLite_Detection_PostProcess", inputs, outputs, custom=bytes(flexbuffers.Dumps(options)))


def suppression(draw):
    draw.hardship.avoid("nan", "infinity", "overflow")
    count, is_soft = draw.integer(1, 20), draw.chance()
    inputs = [draw.feed(draw.random.rand(*shape).astype(np.float32)) for shape in ((count, 4), (count,))]
    settings = [0.3, 0.2] + [draw.pick(0, 0.5)] * is_soft
    inputs += [draw.constant(draw.integer(1, 9)), *(draw.constant(np.float32(each)) for each in settings)]
    outputs = [draw.result(kind) for kind in ["int32"] + ["float32"] * is_soft + ["int32"]]
    return draw.operator(f"NON_MAX_SUPPRESSION_V{4 + is_soft}", inputs, outputs)


def mediapipe(draw):
    draw.hardship.avoid("empty", "misfit", "nan", "infinity", "overflow")
    (rows, columns, channels, maps), stride = draw.shape(4), draw.integer(2, 3)
    x = draw.input([1, rows, columns, channels])
    inputs = [x, draw.weights([maps, stride, stride, channels]), draw.bias(maps)]
    y = draw.tensor("float32", [1, rows * stride, columns * stride, maps])
    options = np.int32([draw.integer(1, 2), stride, stride]).tobytes()
    return draw.operator("Convolution2DTransposeBias", inputs, y, custom=options)


def audio(draw):
    draw.hardship.avoid("empty", "misfit", "nan", "infinity", "overflow")
    options = {"window_size": draw.pick(200, 256), "stride": draw.integer(50, 200), "magnitude_squared": True}
    x, custom = draw.input([draw.integer(300, 900), draw.integer(1, 2)]), bytes(flexbuffers.Dumps(options))
    y = draw.operator("AudioSpectrogram", [x], draw.result("float32"), custom=custom)
    options = {"upper_frequency_limit": 4000, "lower_frequency_limit": 20}
    options |= {"filterbank_channel_count": draw.integer(13, 20), "dct_coefficient_count": draw.integer(1, 13)}
    inputs, custom = [y, draw.constant([16000])], bytes(flexbuffers.Dumps(options))
    return [y, draw.operator("Mfcc", inputs, draw.result("float32"), custom=custom)]


FAMILIES = [post_process, suppression, mediapipe, audio]
