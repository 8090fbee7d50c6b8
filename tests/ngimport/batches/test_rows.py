"""A row is what the model gives for that item alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ngimport
from ngimport.cli import main
from tests.frontends.caffe2 import builders as caffe2
from tests.frontends.cntk.files import STEPS, Network
from tests.frontends.cntk.test_recurrence import running_sum
from tests.ngimport.test_state import START, TOTAL

AXIS_0 = "a = Constant<value = int64 {0}>()"
RESCALED = """m = ReduceMax(x) one = Constant<value = float {1}>() full = Constant<value = float {255}>()
    raw = Greater(m, one) scaled = Div(x, full) y = Where(raw, scaled, x)"""
MIXING = {
    "centred": ("m = ReduceMean<axes = [0]>(x) y = Sub(x, m)", lambda x: 0 * x),
    "running sum": (f"{AXIS_0} y = CumSum(x, a)", lambda x: x),
    "scaled by the largest": ("m = ReduceMax(x) y = Div(x, m)", lambda x: x / x.max(1, keepdims=True)),
    "rescaled if it is large": (RESCALED, lambda x: np.where(x.max(1, keepdims=True) > 1, x / 255, x)),
    "quantised by the batch's range": (
        "y, s, z = DynamicQuantizeLinear(x)",
        lambda x: np.rint(255 * x / x.max(1, keepdims=True)),
    ),
}


@pytest.mark.parametrize("length", ["N", 4])
@pytest.mark.parametrize(("body", "expected"), MIXING.values(), ids=MIXING)
def test_a_model_that_mixes_items_runs_each_alone(saved_model, body, expected, length):
    x = np.random.default_rng(0).uniform(2, 255, (100, 3)).astype("f")
    x[53] = [0.9, 0.5, 0.1]
    results = ngimport.load(saved_model(f"float[{length}, 3] x", body)).run_batches(x, batch_size=4)
    assert_allclose(results["y"], expected(x), rtol=1e-6, atol=1e-4)
    assert "each item runs alone" in results.notes[-1]


def test_each_item_draws_its_own_random_numbers(saved_model, rows):
    results = ngimport.load(saved_model("float[N, 3] x", "y = RandomUniformLike(x)")).run_batches(rows)
    assert (len(np.unique(results["y"])), results.notes) == (30, [])


def test_each_item_starts_from_the_state_in_the_file(tmp_path):
    model = caffe2.load(tmp_path, TOTAL, START)
    model([5.0, 5.0])
    assert model.run_batches(np.float32([[1, 2], [1, 2], [3, 4]]))["y"].tolist() == [[2, 24], [2, 24], [6, 28]]
    assert model.state["h"].tolist() == [5, 15]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = ReduceSum<keepdims = 0>(x)", lambda x: x.sum(1)),
        ("y = ReduceSum(x)", lambda x: x.sum(1, keepdims=True)),
        ("y = ReduceMean<axes = [0], keepdims = 0>(x)", lambda x: x),  # as long as the batch, by chance
        ("t = Transpose(x) y = MatMul(t, x)", lambda x: x[:, :, None] * x[:, None]),
    ],
)
def test_an_output_without_a_batch_axis_is_each_items_own(saved_model, rows, body, expected):
    model = ngimport.load(saved_model("float[N, 3] x", body))
    assert_array_equal(model.run_batches(rows, batch_size=3)["y"], expected(rows))


@pytest.mark.parametrize("batch_size", [1, 3])
@pytest.mark.parametrize(
    ("body", "shape"), [("y = Transpose(x)", (10, 3, 1)), ("y = Squeeze(x)", (10, 3))], ids=["moved", "squeezed"]
)
def test_the_batch_axis_is_found_where_it_is(saved_model, rows, body, shape, batch_size):
    results = ngimport.load(saved_model("float[N, 3] x", body)).run_batches(rows, batch_size=batch_size)
    assert_array_equal(results["y"], rows.reshape(shape), strict=True)


@pytest.mark.parametrize(
    "body",
    [
        "s = Constant<value = int64[2] {1, 3}>() y = Reshape(x, s)",
        "s = Shape<end = 1>(x) n = Cast<to = 1>(s) y = Div(x, n)",
    ],
    ids=["one at a time, undeclared", "divided by the batch's length"],
)
def test_items_run_alone_where_they_must(saved_model, rows, body):
    results = ngimport.load(saved_model("float[N, 3] x", body)).run_batches(rows, batch_size=4)
    assert_array_equal(results["y"], rows)
    assert "each item runs alone" in results.notes[-1]


@pytest.mark.parametrize(("length", "count"), [(1, 10), (3, 10), (4, 4), (4, 1), (16, 10)])
@pytest.mark.parametrize("batch_size", [1, 5])
def test_a_fixed_batch_is_filled_out(saved_model, rows, length, count, batch_size):
    model = ngimport.load(saved_model(f"float[{length}, 3] x"))
    assert_array_equal(model.run_batches(rows[:count], batch_size=batch_size)["y"], 2 * rows[:count], strict=True)


@pytest.mark.parametrize("shape", ["2, 1, 2, 2", "2, 4", "1, 2, 2, 1"])
def test_images_fill_a_fixed_batch(saved_model, pictures, run_command, tmp_path, shape):
    arguments = [saved_model(f"float[{shape}] x", "y = Flatten(x)"), "-i", pictures("a.png", "b.png", "c.png")]
    arguments += ["--layout", "NHWC"] * shape.endswith("1")
    assert run_command(*arguments, "-o", tmp_path / "out.npz")[0] == 0
    assert np.load(tmp_path / "out.npz")["y"].tolist() == [[1] * 4, [2] * 4, [3] * 4]


def test_run_takes_all_items_of_a_file_that_overfills_a_fixed_batch_and_compare_the_first(
    saved_model, rows, run_command, tmp_path, capsys
):
    np.save(tmp_path / "rows.npy", rows)
    arguments = [saved_model("float[4, 3] x"), "-i", tmp_path / "rows.npy"]
    assert run_command(*arguments, "-o", tmp_path / "out.npz")[0] == 0
    assert_array_equal(np.load(tmp_path / "out.npz")["y"], 2 * rows)
    with pytest.raises(SystemExit) as exit:
        main(["compare", *map(str, arguments)])
    assert exit.value.code == 0 and "only the first 4 can be used" in " ".join("".join(capsys.readouterr()).split())


def test_a_model_without_a_batch_axis_runs_each_row(saved_model, rows):
    model = ngimport.load(saved_model("float[3] x", f"{AXIS_0} y = CumSum(x, a)"))
    assert_array_equal(model.run_batches(rows)["y"], rows.cumsum(1))


def test_results_whose_length_depends_on_the_data(saved_model):
    model = ngimport.load(saved_model("float[N, 3] x", "i = NonZero(x) y = Transpose(i)"))
    results = model.run_batches(np.float32([[0, 1, 0], [0, 0, 0], [1, 0, 1]]), batch_size=1)
    assert [each.tolist() for each in results["y"]] == [[[0, 1]], [], [[0, 0], [0, 2]]]


@pytest.mark.parametrize("form", ["list", "archive", "text", "folder"])
def test_cntk_sequences_are_items(tmp_path, form):
    net = Network(tmp_path / "model")
    x = net.input([2], dynamic=STEPS)
    model = net.load(running_sum(net, x, shape=(2,)))
    sequences = [np.arange(2 * steps, dtype=np.float32).reshape(steps, 2) + steps for steps in (3, 1, 4, 4, 2)]
    np.savez(tmp_path / "in.npz", **{f"x[{index}]": each for index, each in enumerate(sequences)})
    lines = [f"{index} |x {a} {b}\n" for index, each in enumerate(sequences) for a, b in each]
    (tmp_path / "in.ctf").write_text("".join(lines))
    (tmp_path / "in").mkdir()
    for index, each in enumerate(sequences):
        np.savetxt(tmp_path / f"in/{index}.csv", each, delimiter=",")
    files = {"archive": tmp_path / "in.npz", "text": tmp_path / "in.ctf", "folder": tmp_path / "in"}
    results = model.run_batches(files.get(form, sequences), batch_size=2)
    assert not any("alone" in note for note in results.notes)
    for result, each in zip(results["total"], sequences, strict=True):
        assert_allclose(result, each.cumsum(0), strict=True)
