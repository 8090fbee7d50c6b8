"""The version 1 format, written field by field."""

import struct

import numpy as np
import pytest

import ngimport
from tests.frontends.cntk.files import columns, counting, plain


def text(*strings):
    return "".join(f"{string}\0" for string in strings).encode("utf-16-le")


def fields(codes, *values):
    return struct.pack(f"<{codes}", *values)


def shape(*lengths):
    return fields(f"I{len(lengths)}I", len(lengths), *reversed(lengths))


def names(strings):
    return fields("Q", len(strings)) + text(*strings)


def matrix(values):
    values = np.float32(values)
    head = b"d" + text("BMAT") + fields("Q", 4) + text("unnamed") + fields("iQQ", 0, values.size, 1)
    return head + values.tobytes() + text("EMAT")


def feature(name, *lengths):
    return "InputValue", name, [], fields("QQ", 0, 0) + shape(*lengths) + fields("If", 0, 0)


def parameter(name, values):
    return "LearnableParameter", name, [], fields("f", 1) + shape(*np.shape(values)) + matrix(values)


def node(type, name, *inputs, stored=b""):
    return type, name, inputs, stored


def encode(nodes, version=20, outputs=()):
    return b"".join(
        [
            text("BCN", "BVersion") + fields("Q", version) + text("EVersion") + fields("Q", len(nodes)),
            text("BNodeList"),
            *(text("float", type, name) + stored for type, name, _, stored in nodes),
            text("ENodeList", "BRelation"),
            *(text(name) + names(inputs) for _, name, inputs, _ in nodes),
            text("ERelation", "BRootNodes", "BOutputNodes") + names(outputs),
            text("EOutputNodes", "ERootNodes", "ECN"),
        ]
    )


@pytest.fixture
def load(tmp_path):
    def load(*nodes, version=20, roots=(), **options):
        (tmp_path / "model").write_bytes(encode(nodes, version, roots))
        return ngimport.load(tmp_path / "model", **options)

    return load


CLASSIFIER = [
    feature("x", 2),
    feature("labels", 3),
    parameter("W", counting(2, 3)),
    node("Times", "z", "W", "x", stored=fields("Qi", 1, -1)),
    node("ErrorPrediction", "errors", "labels", "z"),
]


def test_the_outputs_are_the_listed_nodes_and_those_that_nothing_reads(load):
    model = load(*CLASSIFIER, roots=["z"])
    results = model.run({"x": np.float32([[1, 0], [0, -1]]), "labels": np.float32([[0, 0, 1], [0, 0, 1]])})
    assert {name: value.tolist() for name, value in results.items()} == {"z": [[1, 2, 3], [-4, -5, -6]], "errors": 1}
    assert model.weights["W"].tolist() == counting(2, 3).tolist()


def test_a_delay_holds_its_initial_value(load):
    previous = node("PastValue", "previous", "total", stored=fields("i", 1) + shape(1) + fields("f", 0.5))
    model = load(feature("x", 1), previous, node("Plus", "total", "x", "previous"), roots=["total"])
    assert plain(model(columns([1, 2], [3]))) == [[1.5, 3.5], [3.5]]


def test_kernels_stored_as_a_matrix_keep_their_order(load):
    window = shape(1, 1, 2) + shape(2) + shape(1, 1, 1) + fields("Q?", 1, True) + fields("Q?", 1, False)
    stored = window + shape(0) + shape(0) + fields("iiQ??", 0, 1, 0, False, True)
    nodes = (
        feature("x", 1, 1, 3),
        parameter("W", [[1, 10], [100, 1000]]),
        node("Convolution", "y", "W", "x", stored=stored),
    )
    assert load(*nodes, version=10)(counting(1, 1, 1, 3)).tolist() == [[[[21, 32]], [[2100, 3200]]]]


@pytest.mark.parametrize(("version", "fifth"), [(12, 0.5), (13, 4)])
def test_batch_normalization_stored_an_inverse_deviation_before_version_13(load, version, fifth):
    statistics = [parameter(name, [value]) for name, value in zip("sbmv", (3, 1, 2, fifth), strict=True)]
    y = node("BatchNormalization", "y", "x", *"sbmv", stored=fields("?ddiQd?", True, 0, 0, 1, 0, 0, True))
    assert load(feature("x", 1), *statistics, y, version=version)(np.float32([[6]])).tolist() == [[7]]


def test_precomputed_statistics_are_constants(load):
    mean = node("Mean", "mean", "x", stored=b"\1" + matrix([1, 2]))
    scale = node("InvStdDev", "scale", "x", stored=b"\1" + matrix([10, 100]))
    model = load(feature("x", 2), mean, scale, node("PerDimMeanVarNormalization", "y", "x", "mean", "scale"))
    assert model(np.float32([[3, 3]])).tolist() == [[20, 100]]


def test_an_unknown_node_without_fields_can_be_cut_off(load):
    nodes = [*CLASSIFIER, node("CrossEntropy", "loss", "labels", "z")]
    with pytest.raises(ngimport.Error, match=r"(?s)unsupported operator: CrossEntropy.*'loss'"):
        load(*nodes)
    assert load(*nodes, outputs=["z"])(np.float32([[1, 1]])).tolist() == [[5, 7, 9]]


def test_an_unknown_node_with_fields_is_refused_by_name(load):
    with pytest.raises(ngimport.Error, match=r"node 'y' \(RowRepeat\).*cannot be read past"):
        load(feature("x", 2), node("RowRepeat", "y", "x", stored=fields("Q", 3)))


def test_an_unknown_revision_is_refused(load):
    with pytest.raises(ngimport.Error, match="revision 5 of the version 1 format"):
        load(*CLASSIFIER, version=5)


def test_a_truncated_or_changed_file_raises_nothing_but_our_error(tmp_path):
    data, path = encode(CLASSIFIER), tmp_path / "model"
    for length in range(8, len(data), 7):
        path.write_bytes(data[:length])
        with pytest.raises(ngimport.Error, match="truncated or damaged"):
            ngimport.load(path)
        path.write_bytes(data[:length] + b"\xff" + data[length + 1 :])
        assert_loads_or_is_refused(path)


def assert_loads_or_is_refused(path):
    try:
        assert ngimport.load(path).outputs
    except ngimport.Error as error:
        assert str(path) in str(error)


def test_crop_stores_its_column_offset_first(load):
    crop = node("Crop", "y", "x", "like", stored=fields("dd", 2, 1))
    model = load(feature("x", 1, 3, 4), feature("like", 1, 2, 2), crop, version=24)
    results = model.run({"x": np.arange(12).reshape(1, 1, 1, 3, 4), "like": np.zeros((1, 1, 1, 2, 2))})
    assert results["y"].tolist() == [[[[[6, 7], [10, 11]]]]]  # from CNTK 2.7, before it saved such a node


def test_reducing_all_static_axes_keeps_them_whatever_the_file_says(load):
    total = node("ReduceElements", "y", "x", stored=fields("i", 0) + text("Sum") + fields("?", False))
    model = load(feature("x", 2, 3), total, version=24)
    assert model(np.arange(6).reshape(1, 1, 2, 3)).tolist() == [[[[15]]]]  # from CNTK 2.7
