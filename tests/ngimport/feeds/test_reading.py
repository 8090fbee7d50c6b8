import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from PIL import Image

import ngimport
from ngimport.cli import main


@pytest.fixture
def model(onnx_model):
    return onnx_model("float[N, 2] a, float[N, 2] b", "y = Sub(a, b)")


def write_data_set(folder, *messages):
    folder.mkdir()
    for number, message in enumerate(messages):
        (folder / f"input_{number}.pb").write_bytes(message.SerializeToString())
    return folder


@pytest.mark.parametrize(("names", "difference"), [(["", ""], 4), (["b", "a"], -4), (["old", "a"], 4)])
def test_onnx_test_data_goes_by_name_or_else_by_number(model, tmp_path, names, difference):
    tensors = map(numpy_helper.from_array, np.float32([[[5, 5]], [[1, 1]]]), names)
    for folder in (write_data_set(tmp_path / "test_data_set_0", *tensors), tmp_path):
        assert ngimport.load(model).run(ngimport.read_feeds(model, folder))["y"].tolist() == [[difference] * 2]


def test_onnx_test_data_with_a_list_and_an_absent_value(onnx_model, tmp_path):
    model = onnx_model("seq(float[N]) x, optional(float[1]) z", "y = SequenceLength(x)")
    items = numpy_helper.from_list([np.float32([1]), np.float32([2, 3])])
    feeds = ngimport.read_feeds(model, write_data_set(tmp_path / "set", items, onnx.OptionalProto(name="z")))
    assert ([item.tolist() for item in feeds["x"]], feeds["z"]) == ([[1], [2, 3]], None)


def test_faults_in_onnx_test_data(model, tmp_path):
    tensor = numpy_helper.from_array(np.float32([[1, 2]]))
    first = write_data_set(tmp_path / "test_data_set_0", tensor, tensor, tensor)
    second = write_data_set(tmp_path / "test_data_set_1", tensor)
    (second / "input_0.pb").write_bytes(tensor.SerializeToString()[:-3])
    for folder, message in [(tmp_path, "holds 2 sets"), (first, "input_2.pb has no place"), (second, "damaged")]:
        with pytest.raises(ngimport.Error, match=message):
            ngimport.read_feeds(model, folder)


def test_a_file_without_a_name_is_for_the_input_that_is_left(model, saved):
    feeds = ngimport.read_feeds(model, [saved("1,2"), "a=[[3, 4]]"])
    assert (feeds["a"], feeds["b"].tolist()) == ([[3, 4]], [[1, 2]])


def test_image_options_are_never_ignored(model, saved):
    with pytest.raises(ngimport.Error, match="apply to images, and no input is one"):
        ngimport.read_feeds(model, {"a": saved("1,2")}, scale=2)


@pytest.mark.parametrize("command", ["run", "compare", "bench --seconds 0"])
def test_every_command_reads_images_and_ranges_and_says_what_it_did(onnx_model, tmp_path, capsys, command):
    model = onnx_model("float[1, 1, 2, 2] x, float[1] z", "y = Add(x, z)")
    Image.new("L", (4, 4), 255).save(tmp_path / "white.png")
    options = f"-i x={tmp_path}/white.png --mean 5 --scale 1/250 --range z=2,2" + " --seed 0" * (command == "run")
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), str(model), *options.split()])
    printed = " ".join("".join(capsys.readouterr()).split())
    assert "resized to 2×2 (bilinear); grey; (pixel − 5) × 0.004" in printed
    assert "'z' [1] (set to 2)" in printed
    assert command != "run" or "[3. 3. 3. 3.]" in printed


def test_a_file_in_a_folder_of_inputs_is_not_overwritten(model, tmp_path, capsys):
    tensor = numpy_helper.from_array(np.float32([[1, 2]]))
    folder = write_data_set(tmp_path / "set", tensor, tensor)
    with pytest.raises(SystemExit, match="2"):
        main(["run", str(model), "-i", str(folder), "-o", str(folder / "input_1.pb")])
    assert "would overwrite" in capsys.readouterr().err
