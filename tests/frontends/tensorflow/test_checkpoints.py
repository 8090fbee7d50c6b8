"""Finding, verifying and reading checkpoints, and binding variables to them."""

from base64 import b64decode

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ngimport
from frontends.tensorflow.checkpoints.locating import Checkpoint
from tests.frontends.tensorflow.builders import (
    call,
    const,
    f32,
    function,
    library,
    load_graph,
    meta_graph,
    node,
    placeholder,
    saver,
    signature,
    variable,
    write,
    write_checkpoint,
    write_saved_model,
)

# As TensorFlow 2.22 writes them. The first is in the single-file format, and has `w`, [[1], [2], [3]], in two pieces.
SINGLE_FILE = b64decode(
    "AAAtCisKJQoBdxIIEgIIAxICCAEYASIICgIQAgoCEAEiCgoECAIQAQoCEAESAggBAAobAHcAAQECgIKAgRIZCgF3EggKAhACCgIQ"
    "ARoKKggAAIA/AAAAQAYEGYKBgIESFwoBdxIKCgQIAhABCgIQARoGKgQAAEBAAAAAAAEAAAAAY0F4ywAAAAABAAAAAMDyobAAAQMB"
    "AIABAAAAAAEAAAAAV+VSCIUBCJIBDwAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAABX+4CLJHVH2w=="
)
# The index of the strings `t`, and of `w`, a column of the integers -3 to 126 in two pieces.
INDEX = b64decode(
    "AAAGCAEaAggBAAsWAHcAAQECgMBBgIEIAxIIEgIIQRICCAEgCyiEAjUXJlnXBgYXwEHAQYCBCAMSCBICCEESAggBII8CKIQCNUyL"
    "nIsAAQ90CAcSBBICCAMoCzXKDTRhAAEjdwgDEgkSAwiCARICCAE6CAoCEEEKAhABOgoKBAhBEEEKAhABAAAAAAEAAAAAZYaT3gAA"
    "AAABAAAAAMDyobAAAQN4AI8BAAAAAAEAAAAALO6WSpQBCKEBDwAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAABX+4CL"
    "JHVH2w=="
)
SHARD = bytes.fromhex("020002a0d8fc1f") + "abé".encode() + np.arange(-3, 127, dtype="<i4").tobytes()

AFFINE = placeholder("x", [2]) + variable("w", [2]) + variable("b", [2])
AFFINE += node("wx", "Mul", "w", "x") + node("y", "Add", "wx", "b")
VALUES = {"w": f32([2, 3]), "b": f32([10, 20])}


@pytest.fixture
def meta(tmp_path):
    write_checkpoint(tmp_path / "net", VALUES, shards=2)
    return write(tmp_path / "net.meta", meta_graph(AFFINE + saver({"w": "w", "b": "b"})))


@pytest.mark.parametrize("snappy", [False, True])
def test_the_checkpoint_beside_a_meta_graph_is_found(meta, snappy):
    write_checkpoint(meta.with_suffix(""), VALUES, shards=2, snappy=snappy)
    model = ngimport.load(meta)
    assert model([1, 1]).tolist() == [12, 23]
    assert {name: array.tolist() for name, array in model.weights.items()} == {"w": [2, 3], "b": [10, 20]}


@pytest.mark.parametrize("suffix", ["", ".index", ".data-00000-of-00001"])
def test_weights_choose_another_checkpoint(meta, suffix):
    write_checkpoint(meta.with_name("net.ckpt-7"), {"w": f32([0, 0]), "b": f32([7, 7])})
    assert ngimport.load(meta, weights=meta.with_name("net.ckpt-7" + suffix))([1, 1]).tolist() == [7, 7]


def test_the_saver_decides_the_keys_and_not_the_names(meta):
    write(meta, meta_graph(AFFINE + saver({"w": "b", "b": "w"})))
    assert ngimport.load(meta)([2, 2]).tolist() == [22, 43]


def test_a_graph_without_a_saver_goes_by_names(meta):
    assert load_graph(meta.parent, AFFINE, weights=meta.with_suffix(""))([1, 1]).tolist() == [12, 23]
    with pytest.raises(ngimport.Error, match=r"'w': it is a variable.*\n.*--weights"):
        load_graph(meta.parent, AFFINE)


def test_tensorflow_2_restores_inside_a_function(tmp_path):
    restore = const("keys", ["second", "first"]) + const("pieces", ["", ""])
    restore += node("read", "RestoreV2", "path", "keys:output:0", "pieces:output:0")
    restore += node("copy", "Identity", "read:tensors:1") + node("a", "AssignVariableOp", "u", "copy:output:0")
    restore += node("b", "AssignVariableOp", "v", "read:tensors:0")
    graph = variable("p", [], "VarHandleOp") + variable("q", [], "VarHandleOp") + placeholder("path")
    graph += (
        call("restore", "f", "path", "p", "q") + node("y", "ReadVariableOp", "p") + node("z", "ReadVariableOp", "q")
    )
    graph += library(function("f", ["path", "u", "v"], restore, done="path"))
    served = meta_graph(graph, signature("s", {}, {"y": "y:0", "z": "z:0"}), restore="restore:0")
    assert ngimport.load(write_saved_model(tmp_path, served, first=f32(1), second=f32(2))).run() == {"y": 1, "z": 2}


def test_strings_and_pieces_in_a_bundle(tmp_path):
    write(tmp_path / "net.index", INDEX)
    write(tmp_path / "net.data-00000-of-00001", SHARD)
    checkpoint = Checkpoint(tmp_path / "net")
    assert checkpoint.read("t").tolist() == [b"ab", b"", "é".encode()]
    assert_array_equal(checkpoint.read("w"), np.arange(-3, 127, dtype=np.int32)[:, None], strict=True)
    assert checkpoint.read("w", "130 1 64,2:-").tolist() == [[61], [62]]


@pytest.mark.parametrize("name", ["net", "net-00000-of-00001"])
def test_a_single_file_checkpoint_restores_a_piece(tmp_path, name):
    write(tmp_path / name, SINGLE_FILE)
    graph = variable("part", [2, 1]) + saver({"part": "w"}, ["3 1 1,2:-"])
    model = ngimport.load(write(tmp_path / "net.meta", meta_graph(graph)), outputs=["part"])
    assert model.run()["part"].tolist() == [[2], [3]]


def flip_first_bit(path):
    data = path.read_bytes()
    path.write_bytes(bytes([data[0] ^ 1]) + data[1:])


def truncate(path):
    path.write_bytes(path.read_bytes()[:-1])


@pytest.mark.parametrize(
    ("suffix", "damage", "complaint"),
    [
        (".index", lambda path: path.unlink(), "its index, 'net.index', is missing"),
        (".index", flip_first_bit, "net.index: it is damaged.*checksum"),
        (".index", truncate, "net.index: it is truncated"),
        (".data-00001-of-00002", lambda path: path.unlink(), "shard 'net.data-00001-of-00002' is missing"),
        (".data-00001-of-00002", flip_first_bit, "tensor 'b': .*'net.data-00001-of-00002' fail their checksum"),
        (".data-00000-of-00002", truncate, "'net.data-00000-of-00002' is truncated: it has 7 bytes"),
    ],
)
def test_damage_is_named(meta, suffix, damage, complaint):
    damage(meta.with_suffix(suffix))
    with pytest.raises(ngimport.Error, match=complaint):
        ngimport.load(meta)


def test_a_missing_checkpoint_lists_the_others(meta):
    with pytest.raises(ngimport.Error, match=r"(?s)there is no other\.index.*folder are '.*net'.*--weights"):
        ngimport.load(meta.rename(meta.with_name("other.meta")))


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"w1": f32([1, 2])}, "no tensor 'w'\n  did you mean 'w1'"),
        ({"w": f32([1])}, r"declares float32 \[2\], but .* is float32 \[1\]"),
        ({"w": np.zeros(2)}, r"declares float32 \[2\], but .* is float64 \[2\]"),
    ],
)
def test_another_models_checkpoint_is_refused(meta, values, complaint):
    with pytest.raises(ngimport.Error, match=complaint):
        ngimport.load(meta, weights=write_checkpoint(meta.with_name("other"), values))


def test_a_variable_that_the_saver_leaves_out_can_be_fed(meta):
    write(meta, meta_graph(AFFINE + saver({"w": "w"})))
    with pytest.raises(ngimport.Error, match=r"'b'.*does not restore.*\n.*--feed b"):
        ngimport.load(meta)
    assert ngimport.load(meta, inputs=["b"]).run({"x": [1, 1], "b": [1, 1]})["y"].tolist() == [3, 4]
