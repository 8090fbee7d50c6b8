"""Keras's containers, and what they may not do."""

import json
import signal
import zipfile

import h5py
import numpy as np
import pytest

import ngimport
from frontends.keras.files import hdf5
from tests.frontends.keras.builders import (
    archive_members,
    dense,
    input_layer,
    listed_weights,
    sequential,
    write_h5,
    write_zip,
)
from tests.platforms import posix_only

LAYERS = [input_layer(2), dense("a", [[1, 2], [3, 4]], [1, -20], activation="relu"), dense("b", [[2], [5]])]
GROUPS = {"layers/dense": LAYERS[1].weights, "layers/dense_1": LAYERS[2].weights}
YAML = """backend: tensorflow
class_name: Sequential
config:
- class_name: Dense
  config: {activation: relu, batch_input_shape: !!python/tuple [null, 2], name: a, units: 2, use_bias: true}
- class_name: Dense
  config: {name: !!python/unicode 'b', units: 1, use_bias: false}
keras_version: 2.1.3
"""


def answer(path, **options):
    """For [1, 1], the hidden layer is relu([5, -14]), and so the output is 10."""
    model = ngimport.load(path, **options)
    return model.run({next(iter(model.inputs)): np.float32([[1, 1]])})["b"].tolist()


def write_weights(path, layers=LAYERS):
    with h5py.File(path, "w") as file:
        listed_weights(file, layers)
    return path


@pytest.mark.parametrize("storage", [{}, {"compression": "gzip"}, {"dtype": ">f4"}], ids=str)
def test_a_whole_model_in_hdf5(tmp_path, storage):
    assert answer(write_h5(tmp_path / "named.otherwise", *LAYERS, **storage)) == [[10]]


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_an_archive_zipped_and_as_a_folder(tmp_path, compression):
    members = dict(sorted(archive_members(sequential(*LAYERS), GROUPS).items()))
    with zipfile.ZipFile(write_zip(tmp_path / "model.keras", members, compression)) as archive:
        archive.extractall(tmp_path / "folder")
    assert answer(tmp_path / "model.keras") == answer(tmp_path / "folder") == [[10]]


def test_the_groups_of_keras_2_13_on_windows(tmp_path):
    groups = dict(
        zip((rf"_layer_checkpoint_dependencies\{name}" for name in ("dense", "dense_2")), GROUPS.values(), strict=True)
    )
    assert answer(write_zip(tmp_path / "model.keras", archive_members(sequential(*LAYERS), groups, "2.13.1"))) == [[10]]


@pytest.mark.parametrize(
    "text",
    [json.dumps(sequential(*LAYERS)), json.dumps(json.dumps(sequential(*LAYERS))), YAML],
    ids=["JSON", "JSON twice", "YAML"],
)
def test_a_configuration_with_its_weights(tmp_path, text):
    (path := tmp_path / "model.txt").write_text(text)
    assert answer(path, weights=write_weights(tmp_path / "other.h5")) == [[10]]
    with pytest.raises(ngimport.Error, match=r"its weights are missing\n.*--weights"):
        ngimport.load(path)
    write_weights(tmp_path / "model_weights.h5")
    assert answer(path) == [[10]]


def test_weights_go_by_order_where_the_names_differ(tmp_path):
    (path := tmp_path / "model.json").write_text(json.dumps(sequential(*LAYERS)))
    renamed = [each._replace(config={"name": name}) for each, name in zip(LAYERS[1:], "ba", strict=True)]
    assert answer(path, weights=write_weights(tmp_path / "swapped.h5", renamed)) == [[10]]
    with pytest.raises(ngimport.Error, match="2 layers with weights, and the weights are for 1"):
        ngimport.load(path, weights=write_weights(tmp_path / "few.h5", [dense("c", [[1]])]))


def test_weights_alone_say_what_is_missing(tmp_path):
    with pytest.raises(ngimport.Error, match=r"(?s)only a Keras model's weights.*architecture is missing.*to_json"):
        ngimport.load(write_weights(tmp_path / "weights.h5"))


def test_a_subclassed_model_is_refused_by_name(tmp_path):
    members = archive_members({"class_name": "Encoder", "config": {}}, GROUPS)
    with pytest.raises(ngimport.Error, match="'Encoder', whose computation is Python code"):
        ngimport.load(write_zip(tmp_path / "model.keras", members))


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_hdf5_may_not_reach_outside_itself(tmp_path, way):
    other, name = write_weights(tmp_path / "other.h5"), "model_weights/b/w0:0"
    with h5py.File(write_h5(tmp_path / "model.h5", *LAYERS), "r+") as file:
        del file[name]
        if way == "link":
            file[name] = h5py.ExternalLink(other, "b/w0:0")
        elif way == "storage":
            file.create_dataset(name, (2, 1), "f4", external=[(other, 0, 8)])
        else:
            layout = h5py.VirtualLayout((2, 1), "f4")
            layout[:] = h5py.VirtualSource(other, "b/w0:0", (2, 1))
            file.create_virtual_dataset(name, layout)
    with pytest.raises(ngimport.Error, match="is a link to another file or is stored in one"):
        ngimport.load(tmp_path / "model.h5")


def test_a_dataset_that_is_declared_but_not_stored_is_held_to_the_limits(tmp_path):
    with h5py.File(write_h5(tmp_path / "model.h5", *LAYERS), "r+") as file:
        del file["model_weights/b/w0:0"]
        file.create_dataset("model_weights/b/w0:0", (2**30, 2**20), "f4", chunks=(8, 8))
    with pytest.raises(ngimport.Error, match="the limit 'tensor'"):
        ngimport.load(tmp_path / "model.h5")


def test_a_member_that_unpacks_to_far_more_than_any_model_is_refused(tmp_path):
    members = archive_members(sequential(*LAYERS), GROUPS) | {"config.json": bytes(2**26 + 1)}
    with pytest.raises(ngimport.Error, match="would unpack to 67,108,865 bytes"):
        ngimport.load(write_zip(tmp_path / "model.keras", members, zipfile.ZIP_DEFLATED))


def test_a_changed_weight_fails_the_archives_checksum(tmp_path):
    path = write_zip(tmp_path / "model.keras", archive_members(sequential(*LAYERS), GROUPS))
    path.write_bytes(path.read_bytes().replace(np.float32([2, 5]).tobytes(), np.float32([2, 6]).tobytes()))
    with pytest.raises(ngimport.Error, match="checksum is wrong"):
        ngimport.load(path)


def test_a_file_that_is_cut_short(tmp_path):
    path = write_h5(tmp_path / "model.h5", *LAYERS)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(ngimport.Error, match="damaged or cut short"):
        ngimport.load(path)


@posix_only("needs signals")
def test_a_crash_of_libhdf5_is_an_error_and_the_next_file_opens(tmp_path):
    path = write_h5(tmp_path / "model.h5", *LAYERS)
    assert answer(path) == [[10]]

    class Fatal(bytes):
        """Kills the worker while it waits for a part of the file."""

        def __getitem__(self, part):
            if part.start is not None:
                hdf5._worker()._process.send_signal(signal.SIGKILL)
            return super().__getitem__(part)

    with pytest.raises(ngimport.Error, match="libhdf5 crashed on it"):
        hdf5.read_hdf5(Fatal(path.read_bytes()))
    assert answer(path) == [[10]]


def test_yaml_builds_no_python_object(tmp_path):
    marker = tmp_path / "made"
    (path := tmp_path / "model.yaml").write_text(f"{YAML}extra: !!python/object/apply:os.mkdir ['{marker}']\n")
    assert answer(path, weights=write_weights(tmp_path / "other.h5")) == [[10]]
    assert not marker.exists()
