"""`compare A --against B --layers`, where the two models share no inner name."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import ngimport
from ngimport.cli import main
from ngimport.comparison.partners.arrangements import Probe
from tests.frontends.onnx.builders import floats, parse, save

MODELS = Path(__file__).parents[3] / "models"
RANDOM = np.random.default_rng(0)
IMAGES = {"x": floats(RANDOM.normal(size=(4, 3, 6, 6)))}
SHAPES = {"w": (8, 3, 3, 3), "b": (8,), "gamma": (8,), "beta": (8,), "mean": (8,), "v": (8, 8, 1, 1), "d": (128, 5)}
WEIGHTS = {name: floats(RANDOM.normal(size=shape) / 2) for name, shape in SHAPES.items()}
WEIGHTS["variance"] = floats(RANDOM.uniform(0.5, 2, 8))
SOURCE = """
    conv = Conv(x, w, b)
    norm = BatchNormalization(conv, gamma, beta, mean, variance)
    relu = Relu(norm)
    mix = Conv(relu, v)
    sum = Add(mix, relu)
    flat = Flatten(sum)
    y = MatMul(flat, d)
"""
# With the batch norm folded, and the channels last at the flattening.
PORT = """
    t0 = Conv(x, w, b)
    t1 = Relu(t0)
    t2 = Conv(t1, v)
    t3 = Add(t1, t2)
    t4 = Transpose<perm=[0, 2, 3, 1]>(t3)
    t5 = Flatten(t4)
    y = MatMul(t5, d)
"""


def written(folder, name, nodes, weights, inputs="float[N, 3, 6, 6] x", outputs="y"):
    """Each node is named after its result."""
    used = {key: array for key, array in weights.items() if key in nodes}
    model = parse(f"g ({inputs}) => ({outputs}) {{ {nodes} }}", initializers=used)
    for node in model.graph.node:
        node.name = node.output[0]
    return save(folder, model, f"{name}.onnx")


def folded(**factors):
    own = {name: floats(array * factors.get(name, 1)) for name, array in WEIGHTS.items()}
    gain = own["gamma"] / np.sqrt(own["variance"] + np.float32(1e-5))
    return {
        "w": own["w"] * gain[:, None, None, None],
        "b": (own["b"] - own["mean"]) * gain + own["beta"],
        "v": own["v"],
        "d": own["d"].reshape(8, 16, 5).transpose(1, 0, 2).reshape(128, 5),
    }


@pytest.fixture
def source(tmp_path):
    return written(tmp_path, "source", SOURCE, WEIGHTS)


@pytest.fixture
def against(source, tmp_path):
    def report(nodes, weights, **options):
        return ngimport.compare(source, IMAGES, written(tmp_path, "port", nodes, weights), layers=True, **options)

    return report


def test_a_faithful_port_has_every_layer_paired_and_no_culprit(against):
    report = against(PORT, folded())
    assert report.passed
    assert {layer.name: layer.partner or f"in {layer.compared_with}" for layer in report.layers} == {
        "conv": "in norm",
        "norm": "t0",
        "relu": "t1",
        "mix": "t2",
        "sum": "t3",
        "flat": "in y",
        "y": "y",
    }
    assert json.loads(report.to_json())["layers_not_compared"] == 0


@pytest.mark.parametrize(
    ("weight", "layer"), [("w", "conv"), ("b", "conv"), ("gamma", "norm"), ("beta", "norm"), ("v", "mix"), ("d", "y")]
)
def test_a_changed_weight_is_traced_to_its_layer_even_when_folded(against, weight, layer):
    assert against(PORT, folded(**{weight: 1.05})).culprits == [layer]


def test_the_culprit_is_named_in_both_models_and_in_both_directions(source, against, tmp_path):
    report = against(PORT, folded(v=1.05))
    assert "culprit 'mix' (Conv), which is 't2' (Conv) in the other model" in str(report)
    assert [layer.own.diagnosis.kind for layer in report.layers if layer.is_culprit] == ["factor"]
    assert ngimport.compare(tmp_path / "port.onnx", IMAGES, source, layers=True).culprits == ["t2"]


def test_each_of_several_faults_is_named(against):
    assert against(PORT, folded(w=1.05, v=1.05, d=1.05)).culprits == ["conv", "mix", "y"]


@pytest.mark.parametrize(
    ("old", "new", "layer"),
    [
        ("Relu(t0)", "LeakyRelu(t0)", "relu"),
        ("Add(t1, t2)", "Sub(t1, t2)", "sum"),
        ("[0, 2, 3, 1]", "[0, 3, 2, 1]", "y"),
    ],
)
def test_a_wrong_operation_is_named(against, old, new, layer):
    assert against(PORT.replace(old, new), folded()).culprits == [layer]


def test_weights_that_are_nothing_like_the_sources_are_found_by_their_place(against):
    weights = folded()
    assert against(PORT, weights | {"w": weights["w"][..., ::-1, ::-1].copy()}).culprits == ["conv"]


def test_a_factor_that_a_converter_moved_to_a_later_layer_is_no_fault(against):
    weights = folded()
    moved = {"w": weights["w"] * 1.1, "b": weights["b"] * 1.1, "d": weights["d"] / 1.1}
    assert against(PORT, weights | moved).passed


def test_a_changed_weight_is_named_even_if_no_output_shows_it(tmp_path):
    nodes, ones = "conv = Conv(x, w) y = InstanceNormalization<epsilon=1e-12>(conv, gamma, beta)", WEIGHTS
    a, b = (written(tmp_path, str(k), nodes, ones | {"w": floats(ones["w"] * k)}) for k in (1, 1.05))
    report = ngimport.compare(a, IMAGES, b, layers=True)
    assert (report.outputs["y"].passed, report.culprits) == (True, ["conv"])


def test_map_overrides_the_pairing(against):
    assert against(PORT, folded(), names={"mix": "t2"}).passed
    assert "mix" in against(PORT, folded(), names={"mix": "t3"}).culprits
    with pytest.raises(ngimport.Error, match="no tensor or layer"):
        against(PORT, folded(), names={"mix": "t9"})


def test_inputs_and_outputs_are_paired_without_their_names(tmp_path):
    a = written(tmp_path, "a", "d = Sub(p, q) e = Exp(d)", {}, "float[N, 4] p, float[N, 4] q", "d, e")
    b = written(tmp_path, "b", "v = Sub(s, r) u = Exp(v)", {}, "float[N, 4] r, float[N, 4] s", "u, v")
    report = ngimport.compare(a, against=b, layers=True)
    assert (report.passed, [layer.partner for layer in report.layers]) == (True, ["v", "u"])


def test_a_port_with_another_layout_and_a_fixed_batch_needs_no_flags(source, tmp_path):
    nodes = "first = Transpose<perm=[0, 3, 1, 2]>(x)" + PORT.replace("Conv(x,", "Conv(first,")
    for factor, culprits in ((1, []), (1.05, ["mix"])):
        port = written(tmp_path, "port", nodes, folded(v=factor), "float[1, 6, 6, 3] x")
        report = ngimport.compare(source, IMAGES, port, layers=True)
        assert (report.outputs["y"].passed, report.culprits) == (not culprits, culprits)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1), (3, 1, 0, 2)])
@pytest.mark.parametrize("merges", [False, True])
def test_a_tensor_is_recognised_in_any_layout(order, merges):
    array = RANDOM.normal(size=(2, 5, 5, 30))
    moved = array.transpose(order).reshape(-1, array.shape[order[-1]]) if merges else array.transpose(order)
    for ours, theirs in ((array, moved), (moved, array)):
        gap, arrangement = Probe(theirs).nearest(ours)
        assert gap == 0
        assert np.array_equal(arrangement.to_other(ours), theirs)
        assert np.array_equal(arrangement.to_reference(theirs), ours)


@pytest.mark.parametrize(
    ("path", "layer"),
    [
        ("keras/digits.keras", "conv2"),
        ("tensorflow/digits", "conv2d_3/convolution"),
        ("tflite/digits.tflite", "conv2d_1"),
        ("caffe/deploy.prototxt", "conv2"),
        ("caffe2/predict_net.pb", "conv2"),
        ("cntk/digits.model", "conv2"),
    ],
)
def test_a_fault_in_a_conversion_of_each_format(tmp_path, path, layer):
    ngimport.convert(MODELS / path, tmp_path / "port.onnx", verify=False)
    model = onnx.load(tmp_path / "port.onnx")
    (tensor,) = (each for each in model.graph.initializer if np.prod(each.dims) == 32 * 16 * 9)
    tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor) * np.float32(1.05), tensor.name))
    names = {name: f"t{number}" for number, node in enumerate(model.graph.node[:-1]) for name in node.output}
    for node in model.graph.node:
        node.name = ""
        node.input[:], node.output[:] = ([names.get(x, x) for x in side] for side in (node.input, node.output))
    (culprit,) = ngimport.compare(MODELS / path, against=save(tmp_path, model), layers=True).culprits
    assert layer in culprit


def quantized(source, **widths):
    """The port with 8-bit weights and activations, and ranges that are so many times those of the source's values."""
    values = ngimport.load(source, outputs=["relu", "mix", "sum"]).run(IMAGES) | IMAGES
    weights, nodes = folded(), PORT
    for name in ("w", "v", "d"):
        scale = np.abs(weights[name]).max() / 127
        weights |= {f"{name}_codes": np.rint(weights.pop(name) / scale).astype(np.int8), f"{name}_scale": floats(scale)}
        nodes = f"{name} = DequantizeLinear({name}_codes, {name}_scale)\n{nodes}"
    for name, ours in (("x", "x"), ("t1", "relu"), ("t2", "mix"), ("t3", "sum")):
        weights[f"{name}_scale"] = floats(np.abs(values[ours]).max() / 127 * widths.get(ours, 1))
        weights[f"{name}_zero"] = np.int8(0)
        parameters = f"{name}_scale, {name}_zero"
        pair = f"{name}_q = QuantizeLinear({name}, {parameters}) {name}_f = DequantizeLinear({name}_q, {parameters})\n"
        nodes = nodes.replace(f"({name},", f"({name}_f,").replace(f" {name})", f" {name}_f)")
        nodes = nodes.replace(f"({name})", f"({name}_f)") + pair
    return nodes, weights


def test_a_well_calibrated_model_loses_what_its_bits_explain(source, against):
    report = against(*quantized(source))
    assert (report.culprits, report.passed) == ([], False)
    stated = {layer.name: layer.quantization for layer in report.layers if layer.quantization}
    assert all(abs(each.snr - each.expected_snr) < 3 for each in stated.values())
    steps = IMAGES["x"] / (np.abs(IMAGES["x"]).max() / 127)
    assert stated["x"].snr == pytest.approx(
        10 * np.log10(np.sum(steps**2) / np.sum((steps - steps.round()) ** 2)), 1e-3
    )
    assert (stated["relu"].bits, stated["relu"].clipped) == (8, 0)


@pytest.mark.parametrize("layer", ["x", "relu", "mix", "sum"])
def test_a_clipped_range_is_named_with_the_range_that_would_do(source, against, layer):
    report = against(*quantized(source, **{layer: 0.25}))
    (culprit,) = (each for each in report.layers if each.is_culprit)
    values = IMAGES["x"] if layer == "x" else ngimport.load(source, outputs=[layer]).run(IMAGES)[layer]
    assert (culprit.name, culprit.own.diagnosis.kind) == (layer, "clipped")
    assert culprit.quantization.needed_range == pytest.approx((values.min(), values.max()), 1e-4)
    assert culprit.quantization.clipped == pytest.approx(np.mean(np.abs(values) > np.abs(values).max() / 4), abs=0.01)


def test_the_quantised_model_may_be_the_source(source, tmp_path):
    port = written(tmp_path, "port", *quantized(source, mix=0.25))
    report = ngimport.compare(port, IMAGES, source, layers=True)
    assert report.culprits == ["t2_q"]
    assert not {"w", "v", "d"} & {layer.name for layer in report.layers}


def test_too_wide_a_range_and_a_wrong_weight_scale_are_named(source, against):
    (culprit,) = (layer for layer in against(*quantized(source, mix=40)).layers if layer.is_culprit)
    assert (culprit.name, culprit.own.diagnosis.kind) == ("mix", "wide_range")
    nodes, weights = quantized(source)
    assert against(nodes, weights | {"v_scale": weights["v_scale"] * np.float32(1.05)}).culprits == ["mix"]


@pytest.mark.parametrize(("width", "culprits"), [(1, []), (0.25, ["t2_q"])])
def test_a_quantised_model_against_the_float_models_recording(source, tmp_path, width, culprits):
    ngimport.compare(source, IMAGES, layers=True, record=tmp_path / "float.npz")
    port = written(tmp_path, "port", *quantized(source, mix=width))
    report = ngimport.compare(port, against=tmp_path / "float.npz", layers=True)
    assert report.culprits == culprits
    assert sum(layer.is_compared for layer in report.layers) >= 0.6 * len(report.layers)


def test_tensorflow_lites_int8_model_has_no_culprit(capsys):
    folder = MODELS / "tflite"
    line = ("compare", folder / "digits.tflite", "--against", folder / "digits_int8.tflite", "--layers")
    with pytest.raises(SystemExit) as stop:
        main([*map(str, line), "-i", str(folder / "samples.npz"), "--min-cosine", "0.999"])
    status, text = stop.value.code, capsys.readouterr().out
    assert (status, "no culprit in 8 layers" in text, "SNR" in text) == (0, True, True)


@pytest.mark.parametrize(
    ("criteria", "passes"),
    [
        ({"min_snr": 19}, True),
        ({"min_snr": 21}, False),
        ({"min_cosine": 0.9999, "min_top1": 1}, True),
        ({"min_cosine": 0.9999, "min_snr": 21}, False),
    ],
)
def test_a_lossy_port_passes_or_fails_on_what_the_user_asks(source, tmp_path, criteria, passes):
    port = written(tmp_path, "port", PORT, folded(d=1.1))
    assert ngimport.compare(source, IMAGES, port, **criteria).passed == passes


def test_no_criterion_excuses_a_nan_or_is_ignored(tmp_path):
    a, b = (written(tmp_path, op, f"y = {op}(x)", {}) for op in ("Abs", "Sqrt"))
    assert not ngimport.compare(a, IMAGES, b, min_snr=-100).passed
    with pytest.raises(ngimport.Error, match="no output has a top-1 agreement"):
        ngimport.compare(a, IMAGES, a, min_top1=0.5)
    with pytest.raises(ngimport.Error, match="from 0 to 1, not 99"):
        ngimport.compare(a, IMAGES, a, min_top1=99)


@pytest.mark.parametrize(("steps", "places", "passes"), [(1, [0], True), (4, [0], False), (1, slice(None), False)])
def test_one_rounding_may_fall_the_other_way(tmp_path, steps, places, passes):
    """The first value is half way between two steps, and the others are far from that."""
    x = floats([1.5, *np.arange(63) + 0.25]) / 4
    nodes = "s = Mul(x, gain) q = QuantizeLinear(s, step) y = DequantizeLinear(q, step)"
    path = written(tmp_path, "qdq", nodes, {"gain": floats(2), "step": floats(0.5)}, "float[N] x")
    y = np.rint(4 * x) / 2
    y[places] -= steps / 2
    np.savez(tmp_path / "run.npz", x=x, y=y)
    assert ngimport.compare(path, against=tmp_path / "run.npz").passed == passes
    assert not ngimport.compare(path, against=tmp_path / "run.npz", atol=1e-3).passed


def test_a_wrong_layer_is_not_taken_for_a_flipped_rounding(tmp_path):
    x = floats(np.arange(64) + 0.5) / 4
    nodes = "s = Mul(x, gain) q = QuantizeLinear(s, step) y = DequantizeLinear(q, step)"
    right, wrong = (
        written(tmp_path, str(gain), nodes, {"gain": floats(gain), "step": floats(0.5)}, "float[N] x")
        for gain in (2.002, 2)
    )
    ngimport.compare(right, {"x": x}, layers=True, record=tmp_path / "run.npz")
    assert ngimport.compare(wrong, against=tmp_path / "run.npz").culprits == ["s"]


@pytest.mark.parametrize(("scores", "kind"), [([9, 7, 7, 7, 5, 4, 4, 1], "tie"), ([9, 8, 7, 6, 5, 4, 3, 1], None)])
def test_equal_scores_that_reorder_proposals_are_named(tmp_path, scores, kind):
    boxes = floats(RANDOM.uniform(size=(8, 4)))
    nodes = "top, places = TopK(scores, k) y = Gather(boxes, places)"
    path = written(tmp_path, "detector", nodes, {"k": np.int64([7])}, "float[8] scores, float[8, 4] boxes")
    np.savez(tmp_path / "run.npz", scores=floats(scores), boxes=boxes, y=boxes[[0, 3, 1, 2, 4, 6, 5]])
    diagnosis = ngimport.compare(path, against=tmp_path / "run.npz").outputs["y"].diagnosis
    assert (diagnosis and diagnosis.kind) == kind


def test_what_a_relu_cuts_off_need_not_fit_the_range(tmp_path):
    a = written(tmp_path, "a", "conv = Conv(x, w) y = Relu(conv)", WEIGHTS)
    grid = {"step": floats(ngimport.load(a).run(IMAGES)["y"].max() / 200), "zero": np.uint8(50)}
    nodes = "c = Conv(x, w) q = QuantizeLinear(c, step, zero) f = DequantizeLinear(q, step, zero) y = Relu(f)"
    assert ngimport.compare(a, IMAGES, written(tmp_path, "b", nodes, WEIGHTS | grid), layers=True).culprits == []


@pytest.mark.parametrize("rounding", ["onnx", "source"])
def test_a_conversion_of_a_quantised_model_has_no_culprit(tmp_path, rounding):
    source = MODELS / "tflite/digits_int8.tflite"
    ngimport.convert(source, tmp_path / "port.onnx", rounding=rounding, verify=False)
    report = ngimport.compare(source, dict(np.load(MODELS / "tflite/samples.npz")), tmp_path / "port.onnx", layers=True)
    assert (report.culprits, report.inconclusive) == ([], [])


def test_random_inputs_keep_to_the_calibrated_range(source, tmp_path):
    port = written(tmp_path, "port", *quantized(source, x=0.25))
    first, *_ = ngimport.compare(source, against=port, layers=True).layers
    assert (first.name, first.is_culprit, first.quantization.clipped) == ("x", False, 0)


def test_a_fault_as_large_as_flipped_roundings_needs_the_layers_to_be_cleared(tmp_path):
    """Every value is on the edge of a step, so roundings alone could move them all."""
    x = floats(np.arange(64) + 0.5) / 4
    nodes = "s = Mul(x, gain) q = QuantizeLinear(s, step) y = DequantizeLinear(q, step)"
    path = written(tmp_path, "qdq", nodes, {"gain": floats(2), "step": floats(0.5)}, "float[N] x")
    np.savez(tmp_path / "run.npz", x=x, y=np.ceil(4 * x) / 2)
    report = ngimport.compare(path, against=tmp_path / "run.npz")
    assert (report.passed, "so could a fault" in str(report)) == (False, True)
