"""Trees, linear models, support vector machines and maps. The expected values are worked out by hand."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import ngimport
from tests.frontends.onnx.builders import assert_close, floats, run, save

ML = {"domain": "ai.onnx.ml"}
# Leaf 1 is for a first feature of at most 0, and leaf 2 for the rest.
STUMP = {
    "nodes_treeids": [0, 0, 0],
    "nodes_nodeids": [0, 1, 2],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
    "nodes_featureids": [0, 0, 0],
    "nodes_values": [0.0, 0.0, 0.0],
    "nodes_truenodeids": [1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0],
    **ML,
}
ROWS = floats([[0], [1], [np.nan]])


def votes(kind, weights, ids=(0, 0)):
    return {f"{kind}_treeids": [0, 0], f"{kind}_nodeids": [1, 2], f"{kind}_ids": ids, f"{kind}_weights": weights}


def regress(x=ROWS, **changes):
    return run("TreeEnsembleRegressor", x, **STUMP | votes("target", [3.0, 5.0]) | {"n_targets": 1} | changes)


def classify(weights, labels=(4, 7), ids=(0, 0), **more):
    lists = STUMP | votes("class", weights, ids)
    return run("TreeEnsembleClassifier", ROWS[:2], outputs=2, classlabels_int64s=labels, **lists, **more)


def test_a_missing_value_goes_where_its_node_says():
    assert regress(base_values=[10.0]).tolist() == [[13], [15], [15]]
    assert regress(nodes_missing_value_tracks_true=[1, 0, 0]).tolist() == [[3], [5], [3]]


def test_weights_of_one_class_are_the_probability_of_the_second():
    labels, scores = classify([0.5, 0.75])
    assert (labels.tolist(), scores.tolist()) == ([4, 7], [[0.5, 0.5], [0.25, 0.75]])


def test_with_a_negative_weight_they_are_its_log_odds():
    labels, scores = classify([-np.log(3), np.log(1.5)], post_transform="LOGISTIC")
    assert labels.tolist() == [4, 7]
    assert_close(scores, [[0.75, 0.25], [0.4, 0.6]])


def test_a_class_without_a_vote_cannot_win():
    labels, scores = classify([-1.0, -2.0], (4, 7, 9), ids=(2, 1))
    assert (labels.tolist(), scores.tolist()) == ([9, 7], [[0, 0, -1], [0, -2, 0]])


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "leads back to itself"),
        ({"nodes_modes": ["BRANCH_LT", "BRANCH_LT", "LEAF"]}, "leads back to itself"),
        ({"nodes_falsenodeids": [3, 0, 0]}, "tree 0 has no node 3"),
        ({"nodes_falsenodeids": [2**40, 0, 0]}, "32 bits"),
        ({"nodes_nodeids": [0, 1, 1]}, "two nodes of one number"),
        ({"nodes_featureids": [-1, 0, 0]}, "no feature -1"),
        ({"nodes_featureids": [1, 0, 0]}, "read 2 features, and the rows have 1"),
        ({"nodes_values": [0.0]}, "'nodes_values' has 1 entries, and 3 are needed"),
        ({"nodes_values": ["a", "b", "c"]}, "must be a list of numbers"),
        ({"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}, "no mode 'BRANCH'"),
        ({"target_ids": [0, 1], "target_nodeids": [1, 2]}, "no target 1"),
        ({"target_nodeids": [1, 9]}, "no node 9"),
        ({"n_targets": 2**50}, "a row of targets"),
        ({"n_targets": -1}, "at least one target"),
    ],
)
def test_damaged_trees_are_refused(changes, complaint):
    with pytest.raises(ngimport.Error, match=complaint):
        regress(**changes)


def test_a_linear_classifier_with_one_score():
    model = {"coefficients": [1.0, -1.0], "intercepts": [0.5], "classlabels_strings": ["no", "yes"], **ML}
    labels, scores = run("LinearClassifier", floats([[1, 1], [0, 2]]), outputs=2, **model)
    assert (labels.tolist(), scores.tolist()) == (["yes", "no"], [[0.5, 0.5], [2.5, -1.5]])


def test_a_radial_kernel_keeps_its_digits_far_from_the_origin():
    model = {"n_supports": 1, "support_vectors": [1e5], "coefficients": [2.0], "rho": [1.0], **ML}
    y = run("SVMRegressor", floats([[1e5 + 1]]), kernel_type="RBF", kernel_params=[0.5, 0.0, 0.0], **model)
    assert_close(y, [[1 + 2 * np.exp(-0.5)]])


def test_support_vectors_vote_and_give_probabilities_as_in_libsvm():
    svm = pytest.importorskip("sklearn.svm")
    random = np.random.default_rng(0)
    x = random.standard_normal((60, 2)).astype("float32")
    model = svm.SVC(gamma=0.5, decision_function_shape="ovo").fit(x, np.digitize(x[:, 0], [-0.5, 0.5]))
    lists = {"support_vectors": model.support_vectors_, "coefficients": model.dual_coef_, "rho": model.intercept_}
    stated = {name: each.ravel().tolist() for name, each in lists.items()} | ML
    stated |= {"vectors_per_class": model.n_support_.tolist(), "classlabels_ints": [0, 1, 2], "kernel_type": "RBF"}
    labels, decisions = run("SVMClassifier", x, outputs=2, kernel_params=[0.5, 0.0, 0.0], **stated)
    assert labels.tolist() == model.predict(x).tolist()
    assert_close(decisions, model.decision_function(x))
    # Odds that agree with each other: 1 : 2 : 5.
    odds = {"prob_a": [0.0] * 3, "prob_b": np.log([2, 5, 2.5]).tolist()}
    np.testing.assert_allclose(
        run("SVMClassifier", x[0], outputs=2, **stated, **odds)[1], [[1 / 8, 2 / 8, 5 / 8]], atol=0.005
    )


def saved(folder, nodes, type):
    outputs = [onnx.ValueInfoProto(name=nodes[-1].output[0])]
    graph = helper.make_graph(nodes, "test", [helper.make_value_info("x", type)], outputs)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    return save(folder, helper.make_model(graph, opset_imports=opsets, ir_version=8))


def map_of(keys, values):
    return helper.make_map_type_proto(keys, helper.make_tensor_type_proto(values, []))


@pytest.fixture
def zipped(tmp_path):
    labels = {"classlabels_strings": ["no", "maybe"], **ML}
    trees = helper.make_node(
        "TreeEnsembleClassifier", ["x"], ["label", "p"], **STUMP | labels, **votes("class", [0.25, 1.0])
    )
    nodes = [trees, helper.make_node("ZipMap", ["p"], ["y"], **labels)]
    return saved(tmp_path, nodes, helper.make_tensor_type_proto(TensorProto.FLOAT, [None, 1]))


def test_zip_map_gives_a_dict_for_each_row(zipped):
    model = ngimport.load(zipped)
    for rows in (2, 2, 1, 1, 0):
        assert model.run({"x": ROWS[:rows]})["y"] == [{"no": 0.75, "maybe": 0.25}, {"no": 0, "maybe": 1}][:rows]
    np.testing.assert_array_equal(
        np.asarray(model.run({"x": ROWS[:2]})["y"]), floats([[0.25, 0.75], [1, 0]]), strict=True
    )


def test_a_table_of_results_names_the_keys(zipped, tmp_path):
    model = ngimport.load(zipped)
    for name, top in (("all.csv", None), ("all.jsonl", None), ("top.csv", 1)):
        model.run_batches(ROWS[:2], tmp_path / name, top=top)
    assert (tmp_path / "all.csv").read_text("utf-8-sig").splitlines()[:2] == [
        "row,y[maybe],y[no],error",
        "0,0.25,0.75,",
    ]
    assert '"y":{"maybe":0.25,"no":0.75}' in (tmp_path / "all.jsonl").read_text("utf-8").replace(" ", "")
    assert (tmp_path / "top.csv").read_text("utf-8-sig").splitlines()[1] == "0,no,0.75,"


def test_a_converted_model_has_its_trees_and_its_maps(zipped, tmp_path):
    pytest.importorskip("onnxruntime")
    assert ngimport.compare(zipped, {"x": ROWS}).passed
    ngimport.load(zipped).export_onnx(path := tmp_path / "new.onnx")
    onnx.checker.check_model(path, full_check=True)
    assert {"TreeEnsembleRegressor", "ZipMap"} <= {node.op_type for node in onnx.load(path).graph.node}
    assert ngimport.load(path).run({"x": ROWS[:1]})["y"] == [{"no": 0.75, "maybe": 0.25}]


@pytest.mark.parametrize(
    ("op", "attributes", "given", "expected"),
    [
        ("DictVectorizer", {"string_vocabulary": ["b", "a"]}, {"a": 2, "z": 3}, [0, 2]),
        ("DictVectorizer", {"int64_vocabulary": [7, 5]}, {5: "x"}, ["", "x"]),
        ("CastMap", {"cast_to": "TO_INT64"}, {9: 1.5, -2: 3.0}, [3, 1]),
        ("CastMap", {"map_form": "SPARSE", "max_map": 3}, {1: "2.5", 7: "1"}, [0, 2.5, 0]),
    ],
)
def test_a_map_is_fed_as_a_dict(tmp_path, op, attributes, given, expected):
    key, value = next(iter(given.items()))
    type = map_of(8 if isinstance(key, str) else 7, 8 if isinstance(value, str) else 1)
    model = ngimport.load(saved(tmp_path, [helper.make_node(op, ["x"], ["y"], **attributes, **ML)], type))
    model.export_onnx(tmp_path / "new.onnx")
    for each in (model, ngimport.load(tmp_path / "new.onnx")):
        assert each.run({"x": given})["y"].tolist() == [expected]
    with pytest.raises(ngimport.Error, match="its keys must be of type"):
        model.run({"x": {1.5: value}})
