"""Imported models as layers: cut, trained with a new head, and exported."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import ngcore as ng
import ngimport
from ngcore import nn
from tests.frontends.tensorflow import builders as tf

MODELS = Path(__file__).parents[3] / "models"
N, C, H, W = ng.axis("N", role=ng.Role.BATCH), ng.axis("C", 1), ng.axis("H", 8), ng.axis("W", 8)
KERAS = "StatefulPartitionedCall/StatefulPartitionedCall/sequential_1"

# The file, its input's axes, the tensor to cut at, and the second convolution's filter.
BUNDLED = {
    "onnx": ("digits.onnx", [N, C, H, W], "/7/Flatten_output_0", "4.weight"),
    "tensorflow": ("digits", [N, H, W, C], f"{KERAS}/flatten_1/Reshape", "sequential_1/conv2d_3/kernel"),
    "caffe2": ("predict_net.pb", [N, C, H, W], "pool2", "conv2_w"),
    "caffe": ("deploy.prototxt", [N, C, H, W], "pool2", "conv2/0"),
    "cntk": ("digits.model", [N, C, H, W], "pool2", "Parameter52"),
}


def bundled(framework):
    file, axes, _, _ = BUNDLED[framework]
    images = np.load(MODELS / framework / "samples.npz")["image"]
    return ngimport.load(MODELS / framework / file), ng.placeholder(axes), images


def from_text(tmp_path, text):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}'), tmp_path / "model.onnx")
    return ngimport.load(tmp_path / "model.onnx")


@pytest.mark.parametrize("framework", BUNDLED)
def test_before_training_a_layer_gives_the_frameworks_outputs(framework):
    model, image, images = bundled(framework)
    probabilities = model.as_layer(trainable=[BUNDLED[framework][3]])(image)
    assert probabilities.axis(ng.Role.BATCH).name == "N"
    recorded = np.load(MODELS / framework / "recording.npz")["output/probabilities"]
    np.testing.assert_allclose(ng.function([image], probabilities)(images), recorded, atol=1e-5)


@pytest.mark.parametrize("framework", BUNDLED)
def test_a_model_is_fine_tuned_and_exported(framework, tmp_path):
    (model, image, images), (_, _, cut, kernel) = bundled(framework), BUNDLED[framework]
    original, labels = model(images), np.arange(len(images)) % 3
    nn.seed(0)
    body = model.as_layer(cut, trainable=[kernel])
    network = nn.Sequential(body, nn.Affine(3))
    inputs = [image, ng.placeholder([N], "int64")]
    nn.Trainer(lambda x, y: nn.softmax_cross_entropy(network(x), y), inputs, nn.Adam(0.02)).fit(
        images, labels, epochs=80
    )
    ngimport.export_onnx(tmp_path / "tuned.onnx", {"image": image}, {"scores": network(image)})

    (scores,) = onnxruntime.InferenceSession(tmp_path / "tuned.onnx").run(["scores"], {"image": images[:11]})
    assert scores.argmax(1).tolist() == labels[:11].tolist()
    np.testing.assert_allclose(scores, ng.function([image], network(image))(images[:11]), rtol=1e-4, atol=1e-4)
    (trained,) = body.variables
    assert trained.name.endswith(kernel)
    assert np.abs(trained.array - model.weights[kernel]).max() > 0.01
    np.testing.assert_array_equal(model(images), original)


def test_a_weight_inside_a_loop_is_trained(tmp_path):
    model = from_text(
        tmp_path,
        """products (float[N] x, float[3, N] steps) => (float[N] y) <float w = {2}> {
            y = Scan(x, steps) <num_scan_inputs = 1, body = step (float[N] a, float[N] s) => (float[N] b) {
                scaled = Mul(a, w)
                b = Add(scaled, s)
            }>
        }""",
    )
    layer = model.as_layer(trainable="w")
    inputs = [ng.placeholder([N]), ng.placeholder([ng.axis("T", 3), N])]
    # y = x·w³, whose derivative is 12 here.
    assert nn.Trainer(layer, inputs, nn.SGD(0.125)).step([1], np.zeros((3, 1))) == 8
    assert layer.variables[0].array == 0.5


def test_several_outputs_share_the_variables():
    model, image, _ = bundled("cntk")
    pooled, logits = model.as_layer(["pool1", "logits"], trainable=["Parameter5"])(image)
    assert (pooled.shape[1:], logits.shape[1:]) == ((16, 4, 4), (10,))
    assert ng.variables(pooled) == ng.variables(logits) != []


def test_the_batch_axis_survives_a_reshape(tmp_path):
    model = from_text(tmp_path, "flat (float[N, 2, 3] x) => (y) <int64[2] s = {-1, 6}> { y = Reshape(x, s) }")
    y = model.as_layer()(ng.placeholder([N, ng.axis("A", 2), ng.axis("B", 3)]))
    assert [(axis.name, axis.role) for axis in y.axes] == [("N", ng.Role.BATCH), ("axis1", ng.Role.NONE)]


def test_an_axis_that_may_be_time_is_not_taken_for_the_batch(tmp_path):
    text = """g (float[N, T] x) => (y) {
        turned = Transpose(x)  rows = SplitToSequence<keepdims = 0>(turned)
        y = ConcatFromSequence<axis = 0, new_axis = 1>(rows)
    }"""
    y = from_text(tmp_path, text).as_layer()(ng.placeholder([N, ng.axis("T", role=ng.Role.SEQUENCE)]))
    assert y.axes[0].role is not ng.Role.BATCH


def test_a_results_axes_do_not_depend_on_what_is_trained(tmp_path):
    model = from_text(tmp_path, "g (float[N, 2, 2] x) => (y) <float[2, 1] w = {1, 2}> { y = MatMul(x, w) }")
    x = ng.placeholder([N, ng.axis("A", 2), ng.axis("B", 2)])
    for trainable in ([], ["w"]):
        assert [axis.name for axis in model.as_layer(trainable=trainable)(x).axes] == ["N", "A", "axis2"]


def test_a_setting_cannot_be_trained(tmp_path):
    text = """g (float[N, 1, 8, 8] x) => (y) <float w = {3}, float[4] scales = {1, 1, 2, 2}> {
        h = Mul(x, w)  y = Resize(h, "", scales)
    }"""
    with pytest.raises(ngimport.Error, match="'scales' cannot be trained, since an operator needs it to be a constant"):
        from_text(tmp_path, text).as_layer(trainable=["w", "scales"])(ng.placeholder([N, C, H, W]))


@pytest.mark.parametrize(
    ("use", "complaint"),
    [
        (lambda model, x: model.as_layer("pool3"), "no output or other tensor 'pool3'"),
        (lambda model, x: model.as_layer(trainable=["scales"]), r"(?s)no weight 'scales'.*did you mean 'scale'"),
        (lambda model, x: model.as_layer("pool1", trainable=["Parameter52"]), "'pool1' is computed without it"),
        (lambda model, x: model.as_layer()(x, x), "one named tensor for each input: 'image'"),
        (lambda model, x: model.as_layer()(ng.axes_with_order(x, [N, H, W, C])), r"expects f32\[N, 1, 8, 8\], but"),
        (lambda model, x: model.as_layer()(ng.cast(x, "float64")), "was given f64"),
    ],
)
def test_misuse_is_explained(use, complaint):
    model, image, _ = bundled("cntk")
    with pytest.raises(ngimport.Error, match=complaint):
        use(model, image)


def test_a_layer_that_reads_no_input_takes_no_tensor(tmp_path):
    model = from_text(tmp_path, "g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { v = Neg(w) y = Add(x, v) }")
    with pytest.raises(ngimport.Error, match="takes no tensors, since 'v' reads none of the model's inputs"):
        model.as_layer("v")(ng.placeholder([ng.axis("C", 2)]))


def test_an_integer_weight_cannot_be_trained(tmp_path):
    model = from_text(tmp_path, "flat (float[2, 3] x) => (y) <int64[1] s = {6}> { y = Reshape(x, s) }")
    with pytest.raises(ngimport.Error, match="'s' cannot be trained, since it has dtype int64"):
        model.as_layer(trainable=["s"])


def test_an_exported_network_uses_its_running_statistics_and_drops_nothing(tmp_path):
    x = ng.placeholder([N, ng.axis("F", 1)])
    network = nn.Sequential(nn.BatchNorm(), nn.Dropout(0.5))
    nn.Trainer(network, [x], nn.SGD(0)).fit([[9], [11]], epochs=200)
    ngimport.export_onnx(tmp_path / "net.onnx", {"x": x}, {"y": network(x)}, opset=13)
    (y,) = onnxruntime.InferenceSession(tmp_path / "net.onnx").run(None, {"x": np.full((20, 1), 10, np.float32)})
    np.testing.assert_allclose(y, 0, atol=1e-3)
    assert onnx.load(tmp_path / "net.onnx").opset_import[0].version == 13


def test_an_export_needs_distinct_names(tmp_path):
    x = ng.placeholder([N])
    with pytest.raises(ngimport.Error, match="must map names to tensors"):
        ngimport.export_onnx(tmp_path / "net.onnx", [x], {"y": -x})
    with pytest.raises(ngimport.Error, match="an input and an output of one name: 'x'"):
        ngimport.export_onnx(tmp_path / "net.onnx", {"x": x}, {"x": -x})
    assert not list(tmp_path.iterdir())


def trained_names(layer, x):
    return sorted(variable.name.split("/", 1)[1] for variable in ng.variables(layer(x)))


ALL_FORMATS = {name: entry[:2] for name, entry in BUNDLED.items()}
ALL_FORMATS |= {"keras": ("digits.keras", [N, H, W, C]), "tflite": ("digits.tflite", [N, H, W, C])}


@pytest.mark.parametrize("framework", ALL_FORMATS)
def test_a_whole_model_trains_through_its_own_softmax(framework):
    file, axes = ALL_FORMATS[framework]
    model, images = ngimport.load(MODELS / framework / file), np.load(MODELS / framework / "samples.npz")["image"]
    probabilities = model(images)
    labels = probabilities.argsort(1)[:, -2]
    layer, inputs = model.as_layer(trainable=True), [ng.placeholder(axes), ng.placeholder([N], "int64")]
    trainer = nn.Trainer(lambda x, y: nn.softmax_cross_entropy(layer(x), y), inputs, nn.Adam(0.003))
    losses = [trainer.step(images, labels) for _ in range(40)]
    np.testing.assert_allclose(losses[0], -np.log(probabilities[np.arange(len(labels)), labels]).mean(), rtol=1e-4)
    # A second softmax over ten classes could never bring it below 1.46.
    assert losses[-1] < 1


@pytest.mark.parametrize(
    ("framework", "trainable", "expected"),
    [
        ("onnx", "4.*", ["4.bias", "4.weight"]),
        ("onnx", ["1.*", "4.bias"], ["1.bias", "1.weight", "4.bias"]),
        ("onnx", ["1.*", "1.running_mean"], ["1.bias", "1.running_mean", "1.weight"]),
        ("onnx", False, []),
        ("caffe2", "bn1*", ["bn1_b", "bn1_s"]),
    ],
)
def test_patterns_choose_parameters_and_no_statistics(framework, trainable, expected):
    model, image, _ = bundled(framework)
    assert trained_names(model.as_layer(trainable=trainable), image) == expected


def test_true_leaves_out_constants_and_statistics_whatever_their_names(tmp_path):
    text = """g (float[N, 1, 8, 8] x) => (y) <float[1] a = {1}, float[1] b = {0}, float[1] c = {0}, float[1] d = {1},
        float[4] scales = {1, 1, 2, 2}, float power = {2}, int64[2] shape = {0, -1}, float[1] unread = {1}>
        { n = BatchNormalization(x, a, b, c, d) r = Resize(n, "", scales) p = Pow(r, power) y = Reshape(p, shape) }"""
    model, x = from_text(tmp_path, text), ng.placeholder([N, C, H, W])
    assert trained_names(model.as_layer(trainable=True), x) == ["a", "b"]
    for trainable, complaint in [
        ("[cd]", "can be trained"),
        ("un*", "can be trained"),
        ("z*", "no weight"),
        (1, "True"),
    ]:
        with pytest.raises(ngimport.Error, match=complaint):
            model.as_layer(trainable=trainable)(x)


def test_only_the_loaded_signatures_tensors_are_listed(tmp_path):
    graph = tf.const("w", np.float32([2, 3]))
    for name in ("a", "b"):
        graph += tf.placeholder(f"{name}/x", [None, 2]) + tf.node(f"{name}/logits", "Mul", f"{name}/x", "w")
    signatures = [
        tf.signature(key, {"x": f"{x}/x:0"}, {"y": f"{x}/logits:0"}) for key, x in zip("AB", "ab", strict=True)
    ]
    folder = tf.write_saved_model(tmp_path, tf.meta_graph(graph, " ".join(signatures), restore=""))
    model = ngimport.load(folder, signature="B")
    assert set(model.tensors) == set(ngimport.inspect(folder, signature="B").tensors) == {"w", "b/x", "b/logits"}
    with pytest.raises(ngimport.Error, match="'a/logits' belongs to the signature 'A'"):
        model.as_layer("a/logits")
    # Whoever names one of the others still gets it, with the input that it needs.
    other = ngimport.load(folder, signature="B", outputs="a/logits")
    assert "a/logits" in other.tensors and other([[1, 1]]).tolist() == [[2, 3]]


def test_the_losses_take_the_logits_behind_probabilities():
    F, G = ng.axis("F", 2), ng.axis("G", 3)
    x, label, data = ng.placeholder([N, F, G]), ng.placeholder([N, F], "int64"), np.float32([[[0, 1, 2], [40, 0, -90]]])
    moved = ng.axes_with_order(ng.softmax(x, G), [G, N, F])
    found = ng.function([x, label], nn.softmax_cross_entropy(moved, label))(data, [[0, 2]])
    np.testing.assert_allclose(found, [[np.log(1 + np.e + np.e**2), 130]], rtol=1e-6)
    found = ng.function([x], nn.binary_cross_entropy(ng.sigmoid(x), x * 0))(data)
    np.testing.assert_allclose(found, np.logaddexp(0, data), atol=1e-6)
    for loss, complaint in [
        (lambda: nn.softmax_cross_entropy(ng.softmax(x, F), label), "over other axes"),
        (lambda: nn.softmax_cross_entropy(ng.slice_along_axis(moved, G, slice(2)), label), "a slice of a softmax"),
        (lambda: nn.binary_cross_entropy(ng.softmax(x, G), x), "was given a softmax"),
    ]:
        with pytest.raises(ngimport.Error, match=complaint):
            loss()


def loss_of_head(tmp_path, head, loss=nn.softmax_cross_entropy, through=lambda y: y):
    """For the logits [2, 0, -1] and the second class."""
    text = f"""g (float[N, 3] x) => (y) <float tiny = {{1e-7}}, float one = {{1}}, float cap = {{30}},
        int64[1] last = {{1}}> {{ {head} }}"""
    x = ng.placeholder([N, ng.axis("F", 3)])
    y = through(from_text(tmp_path, text).as_layer()(x))
    label = ng.placeholder(y.axes)
    return ng.function([x, label], loss(y, label))([[2, 0, -1]], [[0, 1, 0]])


@pytest.mark.parametrize(
    "head",
    [
        "p = Softmax(x) y = Clip(p, tiny, one)",
        "p = Softmax(x) q = Softmax(x) y = Mean(p, q)",
        "p = Softmax(x) q = Unsqueeze(p, last) r = Concat<axis = 1>(q, q) y = ReduceMean<axes = [1], keepdims = 0>(r)",
        "p = Softmax(x) y = Mul(p, one)",
        "p = LogSoftmax(x) y = Exp(p)",
        "e = Exp(x) s = ReduceSum(e, last) y = Div(e, s)",
    ],
)
def test_probabilities_with_no_logits_to_take_are_refused_and_their_logarithm_serves(tmp_path, head):
    for loss in (nn.softmax_cross_entropy, nn.binary_cross_entropy):
        with pytest.raises(ngimport.Error, match="was given probabilities"):
            loss_of_head(tmp_path, head, loss)
    np.testing.assert_allclose(loss_of_head(tmp_path, head, through=ng.log), np.log(np.e**2 + 1 + 1 / np.e), rtol=1e-6)


def test_a_sigmoid_is_no_logit_until_it_is_scaled(tmp_path):
    with pytest.raises(ngimport.Error, match="was given probabilities"):
        loss_of_head(tmp_path, "y = Sigmoid(x)")
    x = np.array([2, 0, -1])
    for factor, logits in {"cap": 30 / (1 + np.exp(-x)), "x": x / (1 + np.exp(-x))}.items():
        found = loss_of_head(tmp_path, f"p = Sigmoid(x) y = Mul(p, {factor})")
        np.testing.assert_allclose(found, np.log(np.exp(logits).sum()) - logits[1], rtol=1e-6)
