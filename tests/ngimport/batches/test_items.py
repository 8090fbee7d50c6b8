"""What a job's items are, and that each one's row is in its place."""

import os
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import ngimport
from ngimport.batches import stored_arrays
from tests.allocations import peak_bytes

MODELS = Path(__file__).parents[3] / "models"


@pytest.mark.parametrize("batch_size", [1, 3, 10, 64])
def test_rows_come_in_order(saved_model, rows, batch_size):
    results = ngimport.load(saved_model("float[N, 3] x")).run_batches(rows, batch_size=batch_size)
    assert_array_equal(results["y"], 2 * rows, strict=True)
    assert (results.count, results.names, results.failures) == (10, None, {})


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_arrays_are_read_from_files(saved_model, tmp_path, monkeypatch, save, order):
    monkeypatch.setattr(stored_arrays, "_WINDOW", 120)
    x = np.arange(66, dtype=">f4").reshape(11, 2, 3).copy(order)
    with open(tmp_path / "data", "wb") as file:
        save(file, x) if save is np.save else save(file, x=x)
    results = ngimport.load(saved_model("float[N, 2, 3] x")).run_batches(tmp_path / "data", batch_size=2)
    assert_array_equal(results["y"], 2 * x)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("x.npy", lambda data: data[:-1], "it is truncated"),
        ("x.npy", lambda data: data.replace(b"(10, 3)", b"(10, 3 "), "cannot be read"),
        ("x.npy", lambda data: data.replace(b"'<f4'", b"'|O' "), "pickled"),
        ("x.npz", lambda data: data.replace(np.float32(7).tobytes(), bytes(4)), "CRC"),
        ("x.npz", lambda data: data[:-30], "cannot be read"),
    ],
)
def test_a_damaged_array_is_refused_before_the_job(saved_model, rows, tmp_path, name, damage, message):
    path = tmp_path / name
    np.save(path, rows) if name == "x.npy" else np.savez(path, x=rows)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ngimport.Error, match=message):
        ngimport.load(saved_model("float[N, 3] x")).run_batches(path)


@pytest.mark.parametrize(("save", "output"), [(np.save, "out.npy"), (np.savez_compressed, "out.npz")])
def test_memory_holds_neither_the_inputs_nor_the_outputs(saved_model, tmp_path, monkeypatch, save, output):
    monkeypatch.setattr(stored_arrays, "_WINDOW", 1 << 18)
    monkeypatch.setattr(zipfile.ZipExtFile, "MAX_SEEK_READ", 1 << 18)
    model, x = ngimport.load(saved_model("float[N, 4096] x")), np.ones((1000, 4096), np.float32)
    with open(tmp_path / "data", "wb") as file:
        save(file, x) if save is np.save else save(file, x=x)
    peak = peak_bytes(lambda: model.run_batches(tmp_path / "data", tmp_path / output, batch_size=8))
    assert peak < x.nbytes / 5 and (tmp_path / output).stat().st_size > x.nbytes


def test_inputs_vary_or_are_constant(saved_model, rows, tmp_path, run_command):
    path = saved_model(
        "float[N, 3] x, float[N, 3] z, float[3, 2] w, float k, float[M] b",
        "s = Add(x, z) p = MatMul(s, w) q = Mul(p, k) y = Add(q, b)",
    )
    w, b = np.float32([[1, 0], [0, 1], [1, 1]]), np.float32([100, 200])
    expected = (rows + rows[::-1] * 3) @ w * 2 + b
    given = {"x": rows, "z": rows[::-1] * 3, "w": w}
    assert_array_equal(ngimport.load(path).run_batches(given | {"k": 2}, constants={"b": b})["y"], expected)
    with pytest.raises(ngimport.Error, match=r"'x' has 10, 'z' has 10, 'b' has 2\n.*--constant"):
        ngimport.load(path).run_batches(given | {"k": 2, "b": b})

    np.savez(tmp_path / "in.npz", **given)
    np.save(tmp_path / "b.npy", b)
    for way in (["-i", "b=[100,200]"], ["--constant", f"b={tmp_path}/b.npy"]):
        arguments = [path, "-i", tmp_path / "in.npz", "-i", "k=2", *way, "--batch-size", 4, "-o", tmp_path / "y.npz"]
        status, _, told = run_command(*arguments)
        assert status == 0 and "the same for every item: 'w', 'k', 'b'" in told and "10/10" in told
        assert_array_equal(np.load(tmp_path / "y.npz")["y"], expected)


def test_an_inner_tensor_is_fed(saved_model, rows, tmp_path, run_command):
    np.save(tmp_path / "h.npy", rows)
    path = saved_model("float[N, 3] x", "h = Exp(x) y = Neg(h)")
    assert run_command(path, "-i", f"h={tmp_path}/h.npy", "--batch-size", 4, "-o", tmp_path / "y.npy")[0] == 0
    assert_array_equal(np.load(tmp_path / "y.npy"), -rows)


def test_a_folder_has_images_in_the_order_of_their_names(saved_model, pictures):
    folder = pictures("b.png", "a", "C.PNG", ".hidden.png", "inner/d.png", ".cache/e.png")
    (folder / "README.txt").write_text("Some pictures.")
    model = ngimport.load(saved_model("float[N, 1, 2, 2] x", "y = Flatten(x)"))
    results = model.run_batches(folder, batch_size=2, scale=10)
    assert dict(zip(results.names, results["y"][:, 0], strict=True)) == {"C.PNG": 30, "a": 20, "b.png": 10}
    assert "'README.txt'" in results.notes[1] and "'inner'. --recursive" in results.notes[2]
    assert model.run_batches(folder, recursive=True).names[-2:] == ["b.png", "inner/d.png"]
    assert model.run_batches([folder / "b.png", folder / "C.PNG"])["y"][:, 0].tolist() == [1, 3]


def test_the_notes_cover_every_image(saved_model, pictures):
    folder = pictures("a.png", "b.png", "c.png", "d.png")
    Image.new("LA", (2, 2), (9, 0)).save(folder / "b.png")
    for name in ("c.png", "d.png"):
        Image.new("L", (4, 2)).save(folder / name)
    assert ngimport.load(saved_model("float[N, 4] x")).run_batches(folder, batch_size=3).notes[-2:] == [
        "input 'x': transparent pixels composited on white, for 'b.png'",
        "input 'x': cropped about the centre and resized to 2×2 (bilinear), for 'c.png' and 1 more",
    ]


def test_a_folder_has_arrays_tables_or_test_data(saved_model, tmp_path):
    model = ngimport.load(saved_model("float[N, 2] x"))
    for name in ("arrays", "tables", "sets/test_data_set_2", "sets/test_data_set_10"):
        (tmp_path / name).mkdir(parents=True)
    np.save(tmp_path / "arrays/a.npy", np.float32([1, 2]))
    np.savez(tmp_path / "arrays/b.npz", x=np.float64([[3, 4]]))
    (tmp_path / "tables/a.csv").write_text("left,right\n1,2\n")
    (tmp_path / "tables/b.ctf").write_text("|x 3 4\n")
    for number, values in ((2, [[1, 2]]), (10, [[3, 4]])):
        tensor = onnx.numpy_helper.from_array(np.float32(values))
        onnx.save_tensor(tensor, tmp_path / f"sets/test_data_set_{number}/input_0.pb")
    for folder in ("arrays", "tables", "sets"):
        assert model.run_batches(tmp_path / folder)["y"].tolist() == [[2, 4], [6, 8]]


def test_an_item_may_be_several_files_or_one_for_several_inputs(saved_model, tmp_path):
    model = ngimport.load(saved_model("float[N, 1] x, float[N, 1] z", "y = Sub(x, z)"))
    for folder in ("x", "z", "both"):
        (tmp_path / folder).mkdir()
    for name, x, z in (("a", 5, 1), ("b", 7, 10)):
        np.save(tmp_path / f"x/{name}.npy", [x])
        (tmp_path / f"z/{name}.csv").write_text(f"{z}")
        np.savez(tmp_path / f"both/{name}.npz", x=[x], z=[z])
    folders = {"x": tmp_path / "x", "z": tmp_path / "z"}
    listed = {"x": [tmp_path / "x/a.npy", tmp_path / "x/b.npy"], "z": np.float32([[1], [10]])}
    for inputs in (folders, listed, tmp_path / "both"):
        assert model.run_batches(inputs)["y"].tolist() == [[4], [-3]]
    (tmp_path / "z/a.csv").rename(tmp_path / "z/c.csv")
    with pytest.raises(ngimport.Error, match=r"do not pair up: 'a\.npy', 'b\.csv'"):
        model.run_batches(folders)


def test_one_image_beside_many_items_is_constant(saved_model, pictures, tmp_path):
    folder = pictures("a.png", "b.png", "c.png")
    model = ngimport.load(saved_model("float[N, 1, 2, 2] x, float[M, 1, 2, 2] z", "y = Sub(x, z)"))
    assert model.run_batches({"z": folder / "c.png", "x": folder})["y"][:, 0, 0, 0].tolist() == [-2, -1, 0]


def test_items_of_different_shapes_give_a_list(saved_model, tmp_path):
    (tmp_path / "in").mkdir()
    sizes = [(2, 3), (4, 4), (2, 3), (4, 4), (1, 5)]
    for shade, size in enumerate(sizes):
        Image.new("L", size[::-1], shade).save(tmp_path / f"in/{shade}.png")
    ngimport.load(saved_model("float[N, 1, H, W] x")).run_batches(tmp_path / "in", tmp_path / "out.npz")
    saved = np.load(tmp_path / "out.npz")
    for shade, size in enumerate(sizes):
        assert_array_equal(saved[f"y[{shade}]"], np.full((1, *size), 2 * shade, np.float32), strict=True)


def test_a_sparse_matrix_is_made_dense_a_batch_at_a_time(saved_model, rows, tmp_path):
    matrix = pytest.importorskip("scipy.sparse").csr_matrix(rows)
    for inputs in (matrix, list(matrix)):
        ngimport.load(saved_model("float[N, 3] x")).run_batches(inputs, tmp_path / "y.npy", batch_size=4)
        assert_array_equal(np.load(tmp_path / "y.npy"), 2 * rows)


def test_text_is_an_item(saved_model):
    results = ngimport.load(saved_model("string[N] x", "y = Identity(x)")).run_batches(
        np.array(["a", "three", "é"]), batch_size=2
    )
    assert results["y"].tolist() == ["a", "three", "é"]


@pytest.mark.parametrize(
    "path", ["onnx/digits.onnx", "tensorflow/digits", "caffe2/predict_net.pb", "cntk/digits.model"]
)
def test_each_format_gives_what_its_framework_recorded(path, tmp_path):
    recording = np.load((MODELS / path).parent / "recording.npz")
    images, expected = recording["input/image"][:7], recording["output/probabilities"][:7]
    for index, image in enumerate(images):
        np.save(tmp_path / f"{index}.npy", image)
    for inputs in (images, tmp_path, list(images)):
        results = ngimport.load(MODELS / path).run_batches(inputs, batch_size=3)
        assert_allclose(results["probabilities"], expected, rtol=1e-4, atol=1e-5)
        assert not any("alone" in note for note in results.notes)


def test_failures_keep_their_places_and_are_named(saved_model, pictures, tmp_path, run_command):
    folder = pictures("a.png", "b.png", "c.png", "d.png")
    (folder / "a.png").write_text("not a picture")
    (folder / "c.png").write_bytes((folder / "c.png").read_bytes()[:45])
    path = saved_model("float[N, 1, 2, 2] x", "y = Flatten(x) i = ArgMax<axis = 1, keepdims = 0>(y)", "y i")
    status, _, told = run_command(path, "-i", folder, "-o", tmp_path / "out.npz")
    assert status == 2 and "failed: a.png: this is not an image" in told and "failed: c.png" in told
    assert "2 of the 4 items have no result" in told
    saved = np.load(tmp_path / "out.npz")
    assert_array_equal(saved["y"][:, 0], [np.nan, 2, np.nan, 4])
    assert saved["i"].tolist() == [-(2**63), 0, -(2**63), 0]
    assert saved["ngimport/names"][saved["ngimport/failed"]].tolist() == ["a.png", "c.png"]


def test_a_row_that_the_model_refuses_fails_alone(saved_model):
    path = saved_model("int64[N] x", "t = Constant<value = float[3] {10, 11, 12}>() y = Gather(t, x)")
    with pytest.warns(UserWarning, match="1 of the 7 items has no result.*row 3"):
        results = ngimport.load(path).run_batches(np.array([0, 1, 2, 9, 2, 1, 0]), batch_size=4)
    assert_array_equal(results["y"], [10, 11, 12, np.nan, 12, 11, 10])
    assert list(results.failures) == [3]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_odd_files_are_named(saved_model, pictures, tmp_path, run_command, read_csv):
    folder = pictures(os.fsdecode(b"caf\xe9.png"), "[red]\x1b.png")
    (folder / os.fsdecode(b"gone\xff.png")).symlink_to("nowhere")
    os.mkfifo(folder / "pipe.png")
    path = saved_model("float[N, 4] x")
    status, _, told = run_command(path, "-i", folder, "-o", tmp_path / "out.csv")
    assert status == 2 and "\x1b" not in told and "failed: pipe.png" in told
    assert [row[:2] for row in read_csv(tmp_path / "out.csv")[1:]] == [
        ["[red]\x1b.png", "4.0"],
        ["caf\\xe9.png", "2.0"],
        ["gone\\xff.png", ""],
        ["pipe.png", ""],
    ]


def test_what_is_wrong_with_every_item_is_one_error(saved_model, tmp_path):
    with pytest.raises(ngimport.Error, match=r"row 0: input 'x': it has shape \[1, 4\]"):
        ngimport.load(saved_model("float[N, 3] x")).run_batches(np.zeros((999, 4)), tmp_path / "out.npz")
    assert os.listdir(tmp_path) == ["model.onnx"]


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (np.zeros((0, 3)), {}, "no items"),
        ({}, {}, "no items"),
        ("nowhere", {}, "no such file"),
        ({"z": np.zeros((2, 3))}, {}, "no input or other tensor 'z'"),
        (np.zeros((2, 3)), {"batch_size": 0}, "positive integer"),
        (np.zeros((2, 3)), {"workers": 2}, "--ray"),
        (np.zeros((2, 3)), {"mean": 2}, "apply to images"),
        (np.zeros((2, 3)), {"labels": "abc"}, "--top"),
    ],
)
def test_refusals(saved_model, inputs, options, message):
    with pytest.raises(ngimport.Error, match=message):
        ngimport.load(saved_model("float[N, 3] x")).run_batches(inputs, **options)


@pytest.mark.parametrize("length", [1, 4])
@pytest.mark.parametrize("line", ["{},{},{}\n", "|x {} {} {}\n"])
def test_a_table_may_have_more_rows_than_the_model_takes(saved_model, rows, tmp_path, length, line):
    (tmp_path / "rows.txt").write_text("".join(line.format(*row) for row in rows))
    results = ngimport.load(saved_model(f"float[{length}, 3] x")).run_batches(tmp_path / "rows.txt")
    assert results["y"].tolist() == (2 * rows).tolist()


def test_listed_files_need_no_name_where_one_input_is_open(saved_model, rows, tmp_path):
    paths = [tmp_path / f"{name}.npy" for name in "cab"]
    for path, row in zip(paths, rows, strict=False):
        np.save(path, row)
    model = ngimport.load(saved_model("float[N, 3] x, float[1] k", "y = Mul(x, k)"))
    assert model.run_batches(paths, constants={"k": "[3]"})["y"].tolist() == (3 * rows[:3]).tolist()
    assert model.run_batches(paths, constants={"k": [3]})["y"].tolist() == (3 * rows[:3]).tolist()
