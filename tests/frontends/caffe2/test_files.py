"""Opening nets and minidb files, pairing them, and what is said when that fails."""

import struct

import numpy as np
import pytest

import ngimport
from frontends.caffe2.recognition import recognises
from tests.frontends.caffe2.builders import (
    argument,
    field,
    fields,
    fill,
    load,
    net,
    op,
    packed_floats,
    predictor_record,
    record,
    tensor_record,
    write,
)

PREDICT = net(op("FC", "x w b", "h"), op("PRelu", "h slope", "y"), inputs="w x b slope", outputs="y")
INIT = net(fill("w", [[1, 2], [3, -4]]), fill("b", [10, 0]), fill("slope", [0.5]))
X, Y = [[1.0, 1.0]], [[13.0, -0.5]]

TEXT_PREDICT = """
# Written by hand.
name: "two layers"
external_input: "x"
device_option { device_type: 1 cuda_gpu_id: 0 }
op { input: ["x", "w", "b"] output: "h" type: "FC" engine: "CUDNN" }
op { input: "h" input: "slope" output: "y" type: "PRelu" }
"""
TEXT_INIT = """op {
  output: "w"
  type: "GivenTensorFill"
  arg {
    name: "values"
    floats: 1
    floats: 2.
    floats: 0.3e1
    floats: -4.0
  }
  arg { name: "shape" ints: 2 ints: 2 }
}
op {
  output: "b"
  type: "GivenTensorFill"
  arg {
    name: "values"
    floats: 10
    # floats: 5
    floats: 0
  }
  arg { name: "shape" ints: 2 }
}
op { output: "slope" type: "ConstantFill" arg { name: "value" f: 0.5 } arg { name: "shape" ints: 1 } }
"""
TENSORS = (
    tensor_record("w", [2, 2], 1, packed_floats([-4]), chunk=1, segment=(3, 4))
    + tensor_record("w", [2, 2], 1, packed_floats([1, 2, 3]), chunk=0, segment=(0, 3))
    + tensor_record("b", [2], 1, fields(3, [10.0, 0.0]))
    + tensor_record("slope", [1], 1, packed_floats([0.5]))
)
MINIDB = predictor_record(PREDICT, "x", "y", "w b slope") + TENSORS


@pytest.mark.parametrize("predict", [PREDICT, TEXT_PREDICT], ids=["binary", "text"])
@pytest.mark.parametrize("init", [INIT, TEXT_INIT, TENSORS], ids=["binary", "text", "minidb"])
@pytest.mark.parametrize("order", [(0, 1), (1, 0), (0,)], ids=["in order", "swapped", "found"])
def test_the_two_files_go_by_any_name_and_in_either_order(tmp_path, predict, init, order):
    paths = [write(tmp_path, "a.model", predict), write(tmp_path, "b.model", init)]
    model = ngimport.load(paths[order[0]], weights=paths[order[1]] if order[1:] else None)
    assert (list(model.inputs), list(model.weights)) == (["x"], ["w", "b", "slope"])
    assert model(X).tolist() == Y


def test_a_minidb_model_takes_any_batch_whatever_it_was_exported_with(tmp_path):
    model = ngimport.load(write(tmp_path, "model", MINIDB))
    assert (list(model.inputs), list(model.outputs), list(model.weights)) == (["x"], ["y"], ["w", "b", "slope"])
    assert model(X).tolist() == Y


@pytest.mark.parametrize(
    ("data_type", "data", "expected"),
    [
        (12, fields(4, [0x3E00, 0xC000]), np.float16([1.5, -2])),
        (7, fields(4, [-3, 4]), np.int8([-3, 4])),
        (10, fields(10, [1 << 40, -1]), np.int64([1 << 40, -1])),
        (13, field(9, struct.pack("<2d", 1e-300, 2)), np.float64([1e-300, 2])),
        (3, field(5, b"\x01\xff"), np.uint8([1, 255])),
        (1, field(13, b"\xc0\x3f\x49\xc0") + field(15, 1), np.float32([1.5, -3.140625])),
    ],
)
def test_minidb_tensors_keep_their_types(tmp_path, data_type, data, expected):
    model = load(tmp_path, net(op("Relu", "x", "y")), tensor_record("t", [2], data_type, data))
    np.testing.assert_array_equal(model.weights["t"], expected, strict=True)


@pytest.mark.parametrize("packed", [False, True])
def test_long_lists_of_floats(tmp_path, packed):
    values = np.arange(3000, dtype=np.float32) / 7
    listed = field(5, values.tobytes()) if packed else fields(5, values.tolist())
    operator = op("GivenTensorFill", "", "w", shape=[1000, 3]) + field(5, field(1, "values") + listed)
    model = load(tmp_path, net(op("Add", "x w", "y")), net(operator))
    np.testing.assert_array_equal(model.weights["w"], values.reshape(1000, 3), strict=True)


def test_an_init_net_may_be_empty(tmp_path):
    assert load(tmp_path, net(op("Relu", "x", "y")), 'name: "init"\n')([-1.0, 2.0]).tolist() == [0, 2]


def test_the_search_passes_over_neighbours_that_do_not_fit(tmp_path):
    neighbours = {"right": INIT, "partial": net(fill("w", [[0, 0], [0, 0]])), "twin": PREDICT}
    for name, data in neighbours.items():
        write(tmp_path, name, data)
    assert load(tmp_path, PREDICT)(X).tolist() == Y


def test_a_damaged_neighbour_is_named_when_no_other_fits(tmp_path):
    write(tmp_path, "half.pb", INIT[:-3])
    with pytest.raises(ngimport.Error, match=r"lacks its weights.*\n.*'half.pb': it is truncated"):
        load(tmp_path, PREDICT)


OTHER_INIT = net(fill("w", [[0, 0], [0, 0]]), fill("b", [1, 1]), fill("slope", [0.5]))
DOGS = {"dogs_predict_net.pb": PREDICT, "dogs_init_net.pb": OTHER_INIT}


@pytest.mark.parametrize(
    ("name", "own", "others"),
    [
        ("cats_predict_net.pb", "cats_init_net.pb", DOGS),
        ("cats_predict_net.pb", "cats_init_net_epoch_5.pb", DOGS),
        ("predict_net.pb", "init_net.pb", DOGS | {"init_net.pbtxt": TEXT_INIT, "cut.pb": INIT[:-3]}),
        ("CatsPredict.pb", "catsinit.pb", DOGS),
        ("model_1.pb", "weights_1.pb", {"model_2.pb": PREDICT, "weights_2.pb": OTHER_INIT}),
    ],
)
def test_each_net_in_a_folder_takes_its_own_weights(tmp_path, name, own, others):
    for other, data in (others | {own: INIT}).items():
        write(tmp_path, other, data)
    assert ngimport.load(write(tmp_path, name, PREDICT))(X).tolist() == Y


@pytest.mark.parametrize(
    ("name", "others", "message"),
    [
        ("cats_predict_net.pb", DOGS, "its own init net is not beside it\n.*'dogs_init_net.pb' fit it"),
        ("cats_predict_net.pb", {"dogs_init_net.pb": OTHER_INIT}, "its own init net is not beside it"),
        ("predict_net.pb", DOGS, "its own init net is not beside it"),
        ("cats.pb", {"dogs.pb": PREDICT, "dogs_weights.pb": OTHER_INIT}, "its own init net is not beside it"),
        ("cats_predict_net.pb", DOGS | {"cats_init_net.pb": INIT[:-3]}, "'cats_init_net.pb': it is truncated"),
        ("cats_predict_net.pb", DOGS | {"cats_init_net.pb": "some notes"}, "'cats_init_net.pb': this is neither"),
        ("predict_net.pb", {"init_net.pb": net(fill("b", [1])), "best.pb": INIT}, "'init_net.pb' does not fill"),
        ("predict_net.pb", {"epoch1.pb": INIT, "epoch2.pb": INIT[:-3]}, "'epoch2.pb' may be its init net"),
    ],
)
def test_no_net_takes_weights_that_may_be_another_models(tmp_path, name, others, message):
    for other, data in others.items():
        write(tmp_path, other, data)
    with pytest.raises(ngimport.Error, match=message):
        ngimport.load(write(tmp_path, name, PREDICT))


def test_two_fitting_neighbours_are_both_named(tmp_path):
    write(tmp_path, "epoch1.pb", INIT)
    write(tmp_path, "epoch2.pb", INIT)
    with pytest.raises(ngimport.Error, match=r"'epoch1.pb', 'epoch2.pb'\n.*--weights"):
        load(tmp_path, PREDICT)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (PREDICT, None, r"lacks its weights 'w', 'b', 'slope': no init net.*\n.*--weights"),
        (PREDICT, net(fill("other", [1])), "its init net is another model's"),
        (INIT, None, r"this is a Caffe2 init net.*\n.*Pass the predict net"),
        (TENSORS, None, r"this is a Caffe2 minidb file of weights.*\n.*Pass the predict net"),
        (INIT, INIT, "both init nets"),
        (PREDICT, PREDICT, "both predict nets"),
        (MINIDB, INIT, "holds its own weights"),
        (record("00000000", field(1, fields(1, [2]) + packed_floats([1, 2]))), None, "is a data set"),
        (PREDICT, "some notes", "init_net.pb: this is neither a Caffe2 net nor a minidb or Detectron file"),
        (PREDICT, INIT[:-3], "init_net.pb: it is truncated"),
        (PREDICT[:12], None, "truncated"),
        (TEXT_PREDICT[:-10], None, "text form"),
        (MINIDB[:-3], None, "truncated"),
        (MINIDB[: -len(TENSORS)], None, "the parameters 'w', 'b', 'slope' are not in it"),
        (net(op("Relu", "x", "y"), outputs="z"), None, "outputs 'z', which none of its operators writes"),
        (net(op("Elu", "x", "y", alpha=1.0) + field(5, argument("alpha", 2.0))), None, "two values for 'alpha'"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_wrong_files_are_named_for_what_they_are(tmp_path, first, second, message):
    with pytest.raises(ngimport.Error, match=message):
        load(tmp_path, first, second)


@pytest.mark.parametrize(
    ("init", "message"),
    [
        (tensor_record("w", [4], 1, packed_floats([1, 2]), segment=(2, 4)), r"do not fill the shape \[4\]"),
        (net(op("GivenTensorFill", "", "w", shape=[4], values=[1.0])), r"1 values, and its shape \[4\] needs 4"),
        (net(op("XavierFill", "", "w", shape=[4])), r"at random \(XavierFill\)"),
    ],
    ids=["chunk", "count", "untrained"],
)
def test_a_weight_without_contents_is_an_error_when_it_is_needed(tmp_path, init, message):
    with pytest.raises(ngimport.Error, match=f"weight 'w'.*{message}"):
        load(tmp_path, net(op("Add", "x w", "y")), init)([1.0])


def test_there_are_no_signatures(tmp_path):
    with pytest.raises(ngimport.Error, match="no signatures"):
        load(tmp_path, PREDICT, INIT, signature="serving_default")


@pytest.mark.parametrize(
    "data",
    [
        field(1, field(1, "x") + field(2, "Placeholder")) + field(2, b""),
        field(1, 7) + field(2, "pytorch"),
        field(1, "LeNet") + field(2, field(2, "data") + field(3, "conv") + field(4, "conv") + field(5, 4)),
        field(1, "LeNet") + field(100, field(1, "conv") + field(2, "Convolution")),
        b'node { name: "x" op: "Placeholder" }',
        b'meta_info_def { stripped_op_list { op { name: "Add" } } }',
        b'name: "LeNet"\nlayer { type: "Convolution" }',
        np.random.default_rng(0).bytes(500),
        b"",
    ],
    ids=["GraphDef", "ONNX", "old Caffe", "Caffe", "text GraphDef", "text MetaGraph", "text Caffe", "noise", "folder"],
)
def test_other_formats_are_not_claimed(tmp_path, data):
    assert not recognises(tmp_path, memoryview(data))


@pytest.mark.parametrize(
    ("predict", "init", "operators"),
    [
        ("predict_net.pb", "init_net.pb", [op("Gather", "table ids", "y")]),
        ("model.pb", "model_init.pb", [op("FC", "x w b", "h"), op("FC", "h v c", "y")]),
    ],
    ids=["by name", "by missing layers"],
)
def test_an_init_net_that_is_a_git_lfs_pointer_is_named(tmp_path, predict, init, operators):
    write(tmp_path, init, "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")
    with pytest.raises(ngimport.Error, match=f"'{init}': this is a Git LFS pointer"):
        ngimport.load(write(tmp_path, predict, net(*operators)))
