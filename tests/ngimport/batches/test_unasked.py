"""`ngimport run` without any of a job's flags."""

import numpy as np
import pytest

import ngimport
from ngimport.batches import memory_budget


@pytest.mark.parametrize(("count", "keys"), [(3, ["y"]), (33, ["y", "ngimport/names"])])
def test_a_large_folder_is_a_job_unasked(saved_model, pictures, tmp_path, run_command, count, keys):
    folder = pictures(*(f"{index:02}.png" for index in range(count)))
    assert run_command(saved_model("float[N, 4] x"), "-i", folder, "-o", tmp_path / "out.npz")[0] == 0
    saved = np.load(tmp_path / "out.npz")
    assert list(saved) == keys and saved["y"][:, 0].tolist() == list(range(2, 2 * count + 1, 2))
    # The archive serves as expected outputs, or as another model's inputs.
    following = saved_model("float[N, 4] y", "z = Neg(y)", "z", "following.onnx")
    assert list(ngimport.read_feeds(following, tmp_path / "out.npz")) == ["y"]


def test_a_large_folder_is_still_one_batch_for_a_model_without_rows(saved_model, pictures, run_command):
    folder = pictures(*(f"{index}.png" for index in range(40)))
    status, shown, told = run_command(saved_model("float[N, 4] x", "y = ReduceSum<keepdims = 0>(x)"), "-i", folder)
    assert status == 0 and f"[{4 * sum(range(41))}.]" in shown and "one batch" in told


@pytest.mark.parametrize("count", [1, 3, 33])
def test_a_folder_gives_a_plain_npy_file_whatever_its_size(saved_model, pictures, tmp_path, run_command, count):
    folder = pictures(*(f"{index:02}.png" for index in range(count)))
    assert run_command(saved_model("float[N, 4] x"), "-i", folder, "-o", tmp_path / "out.npy")[0] == 0
    assert np.load(tmp_path / "out.npy")[:, 0].tolist() == list(range(2, 2 * count + 1, 2))


def test_one_batch_has_the_images_that_a_job_has(saved_model, pictures):
    model, folder = (
        ngimport.load(saved_model("float[N, 4] x")),
        pictures("a.png", "b", "c.png", ".d.png", "e.png/f.png"),
    )
    assert ngimport.read_feeds(model, folder)["x"][:, 0].tolist() == [1, 2, 3]
    assert model.run_batches(folder).names == ["a.png", "b", "c.png"]


@pytest.fixture
def run_large(tmp_path, run_command, monkeypatch):
    """Every array file counts as large. Gives the saved `y`, and whether a job made it."""
    monkeypatch.setattr(memory_budget, "_LARGEST_ARRAY_FILE", 0)

    def run(model, output="out.npz", **feeds):
        np.savez(tmp_path / "in.npz", **feeds)
        status, shown, told = run_command(model, "-i", tmp_path / "in.npz", "-o", tmp_path / output)
        assert status == 0, told
        return np.load(tmp_path / output)["y"].tolist(), "rows in" in shown

    return run


@pytest.mark.parametrize(
    ("declared", "body", "expected", "is_job"),
    [
        ("N", "y = Add(x, x)", lambda x: 2 * x, True),
        ("1", "y = Add(x, x)", lambda x: 2 * x, True),
        ("10", "y = Transpose(x)", np.transpose, False),
        ("N", "y = Transpose(x)", np.transpose, False),
        ("N", "a = Constant<value_ints = [0]>() y = Unsqueeze(x, a)", lambda x: x[None], False),
        ("N", "y = ReduceMax<axes = [0]>(x)", lambda x: x.max(0, keepdims=True), False),
        ("N", "a = Constant<value_int = 0>() y = CumSum(x, a)", lambda x: x.cumsum(0), False),
        ("N", "a = Constant<value_int = 7>() y = Gather(x, a)", lambda x: x[7], False),
    ],
)
def test_a_large_array_gives_what_a_small_one_does(saved_model, rows, run_large, declared, body, expected, is_job):
    assert run_large(saved_model(f"float[{declared}, 3] x", body), x=rows) == (expected(rows).tolist(), is_job)


def test_large_arrays_need_not_be_items(saved_model, rows, run_large):
    model = saved_model("float[N, 3] a, float[K, 2] b", "y = MatMul(a, b)")
    assert run_large(model, a=rows, b=rows[:3, :2]) == ((rows @ rows[:3, :2]).tolist(), False)


@pytest.mark.parametrize("largest", [0, 1 << 30])
def test_an_arrays_size_does_not_change_the_outputs_format(
    saved_model, rows, tmp_path, run_command, monkeypatch, largest
):
    monkeypatch.setattr(memory_budget, "_LARGEST_ARRAY_FILE", largest)
    np.save(tmp_path / "in.npy", rows)
    assert run_command(saved_model("float[N, 3] x"), "-i", tmp_path / "in.npy", "-o", tmp_path / "out.npy")[0] == 0
    assert np.load(tmp_path / "out.npy").tolist() == (2 * rows).tolist()


@pytest.mark.parametrize("flags", [[], ["--batch-size", 2]])
@pytest.mark.parametrize(
    ("name", "message"),
    [("out.json", ".parquet, .ndjson or .jsonl"), ("out.xlsx", "not known"), ("out.npy", "one array")],
)
def test_no_file_gets_another_format_than_its_name_says(saved_model, rows, tmp_path, run_command, name, message, flags):
    np.save(tmp_path / "in.npy", rows)
    model = saved_model("float[N, 3] x", "y = Neg(x) z = Abs(x)", "y z")
    status, _, told = run_command(model, "-i", tmp_path / "in.npy", "-o", tmp_path / name, *flags)
    assert (status, message in told, (tmp_path / name).exists()) == (2, True, False)


@pytest.mark.parametrize(("body", "is_job"), [("y = Neg(x)", True), ("t = Transpose(x) y = Neg(t)", False)])
def test_a_large_table_is_a_job_where_that_gives_the_same(
    saved_model, tmp_path, run_command, monkeypatch, body, is_job
):
    monkeypatch.setattr(memory_budget, "_LARGEST_TABLE_FILE", 0)
    (tmp_path / "in.csv").write_text("1,2\n2,5\n")
    _, shown, _ = run_command(saved_model("float[N, 2] x", body), "-i", tmp_path / "in.csv", "-o", tmp_path / "out.npz")
    assert (np.load(tmp_path / "out.npz")["y"].tolist(), "rows in" in shown) == ([[-1, -2], [-2, -5]], is_job)


def test_too_many_rows_for_one_run_point_to_a_job(saved_model, rows, tmp_path, run_command):
    np.save(tmp_path / "in.npy", rows)
    command = saved_model("float[N, 3] x"), "-i", tmp_path / "in.npy", "--limit", "memory=100"
    assert "--batch-size runs a few at a time" in run_command(*command)[2]
    assert run_command(*command, "--batch-size", 2)[0] == 0
