"""`InferenceSession` beside onnxruntime's, and models that are given as bytes."""

import pickle
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import ngimport
from models.demo import MODELS as BUNDLED

MODELS = Path(__file__).parents[3] / "models"
WEIGHTS = {"caffe2": "init_net.pb", "caffe": "digits.caffemodel"}


def serialized(text):
    return onnx.parser.parse_model(text).SerializeToString()


VARIED = serialized("""
    <ir_version: 8, opset_import: ["": 17], producer_name: "p", producer_version: "2", domain: "d", model_version: 3,
     doc_string: "doc", metadata_props: ["a": "b"]>
    g (float[N, ?, 2] x, float[2] w, string[1] s, optional(double[2]) o, seq(float[2]) q, int64 k)
        => (float[N, M, 2] y, float[] z, string[1] t, seq(float[2]) r) <float[2] w = {1, 2}>
    { inner = Add(x, w) y = Relu(inner) z = Neg(x) t = Identity(s) r = Identity(q) }""")
MAPS = serialized("""
    <ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 3]>
    g (map(string, float) x) => (seq(map(int64, float)) y) {
        row = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b"]>(x)
        y = ai.onnx.ml.ZipMap<classlabels_int64s = [7, 8]>(row)
    }""")
SHIFT = serialized("""<ir_version: 8, opset_import: ["": 17]>
    g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }""")
FEEDS = {"x": np.float32([[[1, -5]]]), "s": np.array(["é"]), "q": [np.float32([1, 2])], "k": np.array(1)}


def samples_and_recording(framework):
    with np.load(MODELS / framework / "recording.npz") as recording:
        (key,) = (key for key in recording if key.startswith("output/"))
        return np.load(MODELS / framework / "samples.npz")["image"], recording[key]


@pytest.mark.parametrize("framework", BUNDLED)
def test_every_format_gives_its_frameworks_outputs(framework):
    session = ngimport.InferenceSession(BUNDLED[framework])
    (image,), (output,), (images, recorded) = (
        session.get_inputs(),
        session.get_outputs(),
        samples_and_recording(framework),
    )
    assert image.type == output.type == "tensor(float)"
    assert image.shape[1:] == ([] if framework == "caffe2" else list(images.shape[1:]))
    assert session.get_modelmeta().custom_metadata_map == {}
    for names in (None, [output.name]):
        np.testing.assert_allclose(session.run(names, {image.name: images}), [recorded], atol=1e-5)


@pytest.mark.parametrize("data", [VARIED, MAPS, SHIFT], ids=["varied", "maps", "bare"])
def test_a_model_is_described_as_in_onnxruntime(data):
    ours, theirs = ngimport.InferenceSession(data), onnxruntime.InferenceSession(data)
    for method in ("get_inputs", "get_outputs", "get_overridable_initializers"):
        found, wanted = ([(x.name, x.type, x.shape) for x in getattr(each, method)()] for each in (ours, theirs))
        assert found == wanted
    meta = theirs.get_modelmeta()
    assert vars(ours.get_modelmeta()) == {name: getattr(meta, name) for name in dir(meta) if name[0] != "_"}
    assert ours.get_providers() == theirs.get_providers()
    assert ours.get_provider_options() == theirs.get_provider_options()


@pytest.mark.parametrize("names", [None, [], ["t", "y"], ("y", "y")])
@pytest.mark.parametrize("more", [{}, {"w": np.float32([9, 9])}, {"x": [[[1, 2]]]}])
def test_results_are_onnxruntimes(names, more):
    ours, theirs = (module.InferenceSession(VARIED).run(names, FEEDS | more) for module in (ngimport, onnxruntime))
    assert repr(ours) == repr(theirs)


def test_an_output_that_is_listed_twice_keeps_the_others_in_their_places():
    data = serialized("""<ir_version: 8, opset_import: ["": 17]>
        g (float[1] x) => (float[1] y, float[1] y, float[1] z) { y = Neg(x) z = Abs(x) }""")
    ours, theirs, feeds = ngimport.InferenceSession(data), onnxruntime.InferenceSession(data), {"x": np.float32([2])}
    assert [x.name for x in ours.get_outputs()] == [x.name for x in theirs.get_outputs()] == ["y", "y", "z"]
    assert repr(ours.run(None, feeds)) == repr(theirs.run(None, feeds))
    assert ngimport.InferenceSession(data, outputs=["z", "y"]).run(None, feeds) == [2, -2]


@pytest.mark.parametrize("gain", [np.float32([3]), [3]])
def test_a_scalar_input_takes_a_vector_of_one(gain):
    data = serialized("""<ir_version: 8, opset_import: ["": 17]>
        g (float[2] x, float gain, seq(float) q) => (float[2] y, int64 n) { y = Mul(x, gain) n = SequenceLength(q) }""")
    ours, theirs = ngimport.InferenceSession(data), onnxruntime.InferenceSession(data)
    feeds = {"x": np.float32([1, 2]), "gain": gain, "q": [np.array(1, np.float32)]}
    np.testing.assert_equal(ours.run(None, feeds), theirs.run(None, feeds))
    with pytest.raises(ngimport.Error, match="rank 0 is expected"):
        ours.run(None, feeds | {"gain": np.float32([3, 4])})


def test_maps_and_ort_values():
    assert ngimport.InferenceSession(MAPS).run(None, {"x": {"b": 2.0}}) == [[{7: 0, 8: 2}]]
    x = onnxruntime.OrtValue.ortvalue_from_numpy(np.float32([1, 1]))
    assert ngimport.InferenceSession(SHIFT).run(None, {"x": x}, onnxruntime.RunOptions())[0].tolist() == [2, 3]


def test_a_training_graph_gives_every_output_that_it_lists(classifier, feeds, expected):
    session = ngimport.InferenceSession(classifier)
    np.testing.assert_equal(session.run(None, feeds), list(expected.values()))
    with pytest.raises(ngimport.Error, match="'labels' was not fed"):
        session.run(None, {"x": feeds["x"]})


def test_threads_come_from_the_options():
    pytest.importorskip("ngcore.kernels._native")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 3, False
    options.add_session_config_entry("session.set_denormal_as_zero", "0")
    session = ngimport.InferenceSession(SHIFT, options, [("CPUExecutionProvider", {"arena_extend_strategy": "1"})])
    assert session._runner.compiler.backend.machine.threads == 3 and session.get_session_options() is options


OTHER = onnxruntime.OrtValue.ortvalue_from_numpy(np.float32([5, 5]))


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda options: options.add_initializer("w", OTHER), "add_initializer"),
        (lambda options: options.add_external_initializers(["w"], [OTHER]), "add_external_initializers"),
        (lambda options: options.add_session_config_entry("session.set_denormal_as_zero", "1"), "denormal"),
        (lambda options: setattr(options, "optimized_model_filepath", "out.onnx"), "optimized_model_filepath"),
        (lambda options: setattr(options, "enable_profiling", True), "enable_profiling"),
    ],
)
def test_an_option_that_is_not_honoured_is_an_error(change, complaint):
    change(options := onnxruntime.SessionOptions())
    with pytest.raises(ngimport.Error, match=complaint):
        ngimport.InferenceSession(SHIFT, options)


def test_another_provider_is_a_warning():
    with pytest.warns(UserWarning, match="not on 'CUDAExecutionProvider'"):
        session = ngimport.InferenceSession(SHIFT, providers=["CUDAExecutionProvider", "CPUExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_mistaken_calls():
    session, stopped = ngimport.InferenceSession(VARIED), onnxruntime.RunOptions()
    stopped.terminate = True
    for arguments, complaint in [
        ((["inner"], FEEDS), r"outputs=\['inner'\]"),
        (("y", FEEDS), "list of names"),
        ((None, [1]), "must map input names"),
        ((None, FEEDS, stopped), "terminate"),
        ((None, FEEDS, onnxruntime.RunOptions()), "adapter for 'w'"),
    ]:
        with pytest.raises(ngimport.Error, match=complaint):
            session.run(*arguments)


@pytest.mark.parametrize("names", [None, ["y"]])
def test_a_model_that_is_called_like_a_session_points_to_one(names):
    with pytest.raises(ngimport.Error, match=r"ngimport\.InferenceSession"):
        ngimport.load(SHIFT).run(names, {"x": [1, 1]})


@pytest.mark.parametrize("framework", sorted(BUNDLED.keys() - {"tensorflow"}))
def test_bytes_load_and_leave_nothing_behind(framework, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    data = bytearray(BUNDLED[framework].read_bytes())
    model = ngimport.load(data, weights=MODELS / framework / WEIGHTS[framework] if framework in WEIGHTS else None)
    data[:] = bytes(len(data))
    images, recorded = samples_and_recording(framework)
    np.testing.assert_allclose(model(images), recorded, atol=1e-5)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("file", [None, "caffe/deploy.prototxt", "tensorflow/digits/saved_model.pb"])
def test_bytes_that_are_no_whole_model(file):
    with pytest.raises(ngimport.Error, match=r"(?s)^<bytes>: .*pass its path") as caught:
        ngimport.load((MODELS / file).read_bytes() if file else b"")
    assert tempfile.gettempdir() not in str(caught.value)


def test_a_model_from_bytes_exports_and_scores_but_is_not_found_again(tmp_path):
    model, images = ngimport.load((MODELS / "onnx/digits.onnx").read_bytes()), samples_and_recording("onnx")[0]
    model.export_onnx(tmp_path / "out.onnx")
    assert model.run_batches(images).count == len(images)
    with pytest.raises(ngimport.Error, match="loaded from a path"):
        model.run_batches(images, tmp_path / "out.csv")
    with pytest.raises(ngimport.Error, match="loaded from a file"):
        pickle.dumps(model)
    with pytest.raises(ngimport.Error, match="path or as the bytes of its file, not as ModelProto"):
        ngimport.load(onnx.ModelProto())
