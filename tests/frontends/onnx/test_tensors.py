"""Initialisers in each of the ways that ONNX stores them."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import ngimport
from tests.allocations import peak_bytes
from tests.frontends.onnx.builders import floats, parse, save


def returning(tensor):
    model = parse("g () => (y) { y = Identity(w) }")
    (model.graph.initializer if isinstance(tensor, TensorProto) else model.graph.sparse_initializer).append(tensor)
    return model


def read_back(folder, tensor):
    return ngimport.load(save(folder, returning(tensor))).run()["y"]


def external(location, **entries):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[2], data_location=TensorProto.EXTERNAL)
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int8", "uint16", "int64", "bool", "complex64"])
def test_typed_fields_and_raw_bytes(tmp_path, dtype, raw):
    array = np.array([[0, 1, 100]]).astype(dtype)
    tensor = helper.make_tensor("w", helper.np_dtype_to_tensor_dtype(array.dtype), array.shape, array, raw)
    np.testing.assert_array_equal(read_back(tmp_path, tensor), array, strict=True)


def test_strings(tmp_path):
    assert read_back(tmp_path, helper.make_tensor("w", TensorProto.STRING, [2], ["é", ""])).tolist() == ["é", ""]


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse(tmp_path, indices):
    values, places = numpy_helper.from_array(floats([7, 9]), "w"), numpy_helper.from_array(np.array(indices))
    assert read_back(tmp_path, helper.make_sparse_tensor(values, places, [2, 3])).tolist() == [[0, 7, 0], [0, 0, 9]]


@pytest.mark.parametrize("index", [-1, 6])
def test_a_sparse_index_out_of_range_is_damage(tmp_path, index):
    values, places = numpy_helper.from_array(floats([7]), "w"), numpy_helper.from_array(np.array([index]))
    with pytest.raises(ngimport.Error, match="damaged"):
        read_back(tmp_path, helper.make_sparse_tensor(values, places, [2, 3]))


def test_too_few_bytes_are_damage(tmp_path):
    with pytest.raises(ngimport.Error, match=r"weight 'w'.* has 4 bytes, and float32\[2\] needs 8"):
        read_back(tmp_path, TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[2], raw_data=bytes(4)))


@pytest.mark.parametrize(
    ("code", "raw", "values"),
    [
        (TensorProto.FLOAT8E4M3FN, b"\x38\xc0\x7e", [1, -2, 448]),
        (TensorProto.INT4, b"\xf1\x08", [1, -1, -8]),
        (TensorProto.UINT2, b"\x39", [1, 2, 3]),
        (TensorProto.FLOAT4E2M1, b"\x71\x0a", [0.5, 6, -1]),
    ],
)
def test_narrow_types_are_unpacked(tmp_path, code, raw, values):
    y = read_back(tmp_path, TensorProto(name="w", data_type=code, dims=[3], raw_data=raw))
    assert (y.dtype, y.astype(float).tolist()) == (helper.tensor_dtype_to_np_dtype(code), values)


def test_loading_does_not_copy_the_weights(tmp_path):
    weights = np.ones(2**22, np.float32)
    path = save(tmp_path, returning(numpy_helper.from_array(weights, "w")))
    assert peak_bytes(lambda: ngimport.load(path)) < weights.nbytes / 8
    assert ngimport.load(path).weights["w"].sum() == weights.size


def test_external_data_at_an_offset(tmp_path):
    (tmp_path / "data").mkdir()
    floats([1, 2, 3, 4]).tofile(tmp_path / "data" / "w.bin")
    assert read_back(tmp_path, external("data/w.bin", offset=4, length=8)).tolist() == [2, 3]


def test_external_data_that_is_linked_along_with_the_model(tmp_path):
    for name in ("blobs", "snapshot"):
        (tmp_path / name).mkdir()
    floats([1, 2]).tofile(tmp_path / "blobs" / "b")
    (tmp_path / "snapshot" / "w.bin").symlink_to(tmp_path / "blobs" / "b")
    (tmp_path / "snapshot" / "model.onnx").symlink_to(save(tmp_path / "blobs", returning(external("w.bin")), "a"))
    assert ngimport.load(tmp_path / "snapshot" / "model.onnx").run()["y"].tolist() == [1, 2]


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_external_data_outside_the_folder_is_not_read(tmp_path, way):
    (folder := tmp_path / "model").mkdir()
    floats([1, 2]).tofile(tmp_path / "other.bin")
    (folder / "link.bin").symlink_to(tmp_path / "other.bin")
    location = {"relative": "../other.bin", "absolute": tmp_path / "other.bin", "link": "link.bin"}[way]
    with pytest.raises(ngimport.Error, match="outside the model's folder"):
        read_back(folder, external(location))


@pytest.mark.parametrize(
    ("contents", "entries", "complaint"),
    [
        (None, {}, "'w.bin': no such file"),
        (bytes(7), {}, "truncated: it has 7 bytes"),
        (bytes(16), {"length": 12}, "cannot hold a tensor of 8 bytes"),
        (bytes(16), {"offset": "x"}, "damaged"),
        (b"version https://git-lfs.github.com/spec/v1\n", {}, "Git LFS pointer"),
    ],
)
def test_bad_external_data(tmp_path, contents, entries, complaint):
    if contents:
        (tmp_path / "w.bin").write_bytes(contents)
    with pytest.raises(ngimport.Error, match=complaint):
        read_back(tmp_path, external("w.bin", **entries))


def test_a_weight_that_is_not_needed_is_not_read(tmp_path):
    model = parse("g (float[2] x) => (y) { a = Neg(x) y = Add(a, w) }")
    model.graph.initializer.append(external("missing.bin"))
    assert ngimport.load(save(tmp_path, model), outputs=["a"])([1, 2]).tolist() == [-1, -2]
