"""Int8 tensors. The expected codes are those of the Caffe2 in PyTorch 1.10.2."""

import numpy as np
import pytest
from numpy import uint8 as u8

import ngimport
from tests.frontends.caffe2.builders import case, fill, load, net, op, ramp, write

GRID, OTHER = {"Y_scale": 0.25, "Y_zero_point": 100}, {"Y_scale": 0.4, "Y_zero_point": 50}
UNIT, NHWC = {"Y_scale": 1 / 256}, {"order": "NHWC"}
ROIS = [[0, 0.5, 0.5, 3, 2.5], [1, -2, 1, 2, 6]]
QUANTIZE, DEQUANTIZE = op("Int8Quantize", "x", "q", **GRID), op("Int8Dequantize", "q", "y")

INT8 = [
    case("Int8FC", (2, 3), (2, 3), **OTHER, gives=[[104, 48], [48, 76]]),
    case(
        "Int8ConvRelu",
        (1, 2, 2, 1),
        (1, 2, 2, 1),
        kernel=2,
        pad=1,
        **NHWC,
        **OTHER,
        gives=[[[[51], [50], [61]], [[50], [104], [50]], [[61], [50], [51]]]],
    ),
    case(
        "Int8ConvTranspose",
        (1, 1, 2, 1),
        (1, 2, 2, 1),
        kernel=2,
        **NHWC,
        **OTHER,
        gives=[[[[61], [41], [54]], [[31], [61], [51]]]],
    ),
    case(
        "Int8AveragePool",
        (1, 2, 2, 1),
        kernel=2,
        pad=1,
        **NHWC,
        **OTHER,
        gives=[[[[49], [49], [51]], [[51], [52], [51]], [[53], [53], [50]]]],
    ),
    case(
        "Int8MaxPoolRelu",
        (1, 2, 2, 1),
        kernel=2,
        pad=1,
        **NHWC,
        **GRID,
        gives=[[[[100], [104], [104]], [[116], [116], [104]], [[116], [116], [100]]]],
    ),
    case("Int8Add", (4,), (4,), Y_scale=4.0, Y_zero_point=9, gives=[8, 10, 11, 9]),
    case("Int8LeakyRelu", (4,), alpha=0.3, **OTHER, gives=[48, 52, 60, 50]),
    case("Int8Sigmoid", (4,), **UNIT, gives=[31, 187, 251, 128]),
    case("Int8Softmax", (2, 3), **UNIT, gives=[[1, 12, 243], [12, 240, 4]]),
    case("Int8ResizeNearest", (1, 1, 2, 1), output_size=[1, 5], **GRID, gives=[[[[92], [92], [104], [104]]]]),
    case("Int8RoIAlign", (2, 4, 4, 1), pooled_w=2, **OTHER, gives=[[[[54], [52]]], [[[6], [26]]]]),
]


@pytest.mark.parametrize(("kind", "shapes", "arguments", "expected"), INT8)
def test_codes_are_caffe2s(tmp_path, kind, shapes, arguments, expected):
    feeds = {f"x{i}": ramp(*shape) for i, shape in enumerate(shapes)}
    maps = 2 if kind == "Int8FC" else 1
    init = net(op("Int8GivenIntTensorFill", "", "bias", shape=[maps], values=[7] * maps), fill("rois", ROIS))
    last = "rois" if "RoI" in kind else "bias" if "FC" in kind or "Conv" in kind else ""
    operators = [op("Int8Quantize", name, name, **GRID) for name in feeds]
    predict = net(*operators, op(kind, " ".join([*feeds, last]), "y", **arguments))
    np.testing.assert_array_equal(load(tmp_path, predict, init).run(feeds)["y"], u8(expected), strict=True)


def test_quantising_rounds_halves_to_even_and_saturates(tmp_path):
    results = load(tmp_path, net(QUANTIZE, DEQUANTIZE)).run({"x": [0.125, 0.375, -99.0, 99.0]}, outputs=["q", "y"])
    assert (results["q"].tolist(), results["y"].tolist()) == ([100, 102, 0, 255], [0, 0.5, -25, 38.75])


def test_what_overflows_int32_gets_the_lowest_code(tmp_path):
    assert load(tmp_path, net(QUANTIZE, outputs="q"))([1e8, 1e10] * 8).tolist() == [255, 0] * 8


def test_an_int8_blob_is_fed_as_codes(tmp_path):
    model = load(tmp_path, net(QUANTIZE, DEQUANTIZE), inputs=["q"])
    assert model(u8([104])).tolist() == [1]
    with pytest.raises(ngimport.Error, match="fed as quantised uint8 values"):
        model([1.0])


def test_a_weight_is_its_codes(tmp_path):
    init = net(op("Int8GivenTensorFill", "", "w", shape=[2], values=b"\x00\x68", **GRID))
    model = load(tmp_path, net(QUANTIZE, op("Int8Add", "q w", "q", **GRID), DEQUANTIZE), init)
    assert model.weights["w"].tolist() == [0, 104]
    assert model([1.0, 1.0]).tolist() == [-24, 2]


def test_int8_weights_in_a_minidb_file(tmp_path):
    """The bytes are those that Caffe2's Save wrote for the codes [[1, 200]] on GRID, and for a bias of -7."""
    saved = (
        b"\x01\x00\x00\x008\x00\x00\x00w\n\x01w\x12\rInt8TensorCPU*$\x08\x01\x08"
        b"\x02\x10\x08\x19\x00\x00\x00\x00\x00\x00\xd0?!\x00\x00\x00\x00\x00\x00Y@(\x002\x03\x01\xc8\x01:\x01w@"
        b"\x06\x01\x00\x00\x00=\x00\x00\x00b\n\x01b\x12\rInt8TensorCPU*)\x08\x01"
        b"\x10\x08\x19\x00\x00\x00\x00\x00\x00\xe0?!\x00\x00\x00\x00\x00\x00\x00\x00(\x002\n\xf9\xff\xff\xff\xff\xff\xff\xff"
        b"\xff\x01:\x01b@\x02"
    )
    predict = net(QUANTIZE, op("Int8FC", "q w b", "q", **OTHER), DEQUANTIZE)
    model = ngimport.load(write(tmp_path, "predict_net.pb", predict), weights=write(tmp_path, "weights", saved))
    # (4 * -99 + 8 * 100 - 7) / 16 is 62.03 steps of 0.4.
    np.testing.assert_allclose(model([[1.0, 2.0]]), [[62 * 0.4]], rtol=1e-6)


def test_the_grid_passes_through_branches_and_loops(tmp_path):
    double = op("Int8Add", "q q", "q", **GRID)
    coarse = net(op("Int8Add", "q q", "q", Y_scale=2.0))
    loop = op("While", "go", "", loop_net=net(double, op("Not", "go", "go")))
    model = load(tmp_path, net(QUANTIZE, loop, op("If", "flag", "", then_net=coarse), DEQUANTIZE, outputs="y"))
    results = [model.run({"x": [1.25], "go": True, "flag": flag})["y"].item() for flag in (False, True, False)]
    assert results == [2.5, 6, 2.5]


@pytest.mark.parametrize(
    ("operator", "message"),
    [
        (op("Relu", "q", "y"), "Int8Dequantize must turn into floats"),
        (op("Int8Relu", "x", "y"), "must be an int8 tensor"),
        (op("Int8Relu", "q", "y"), "scale 0.25 and zero point 100, and its Y_scale and Y_zero_point state scale 1"),
        (op("Int8Quantize", "x", "y", Y_scale=0.0), "positive"),
        (op("Int8Add", "q q", "y", Y_scale=1e-44), "too small beside its inputs' scales"),
        (op("Int8LeakyRelu", "q", "y", alpha=float("nan")), "give NaN"),
        (op("Int8Quantize", "x", "y", Y_zero_point=256), "from 0 to 255"),
        (op("Int8Relu", "q", "y", engine="DNNLOWP", **GRID), "unsupported operator: Int8Relu_ENGINE_DNNLOWP"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_what_caffe2_would_refuse_or_round_otherwise_is_refused(tmp_path, operator, message):
    with pytest.raises(ngimport.Error, match=message):
        load(tmp_path, net(QUANTIZE, operator, outputs="y"))([1.0])
