"""Scoring a table."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import ngimport
from ngimport.batches import result_table
from ngimport.batches.job import Worker
from ngimport.feeds.tabular import blocks, delimited
from tests.allocations import peak_bytes

TABLE = 'customer,a,b,note\n007,1.5,2,"=1+1, ""so"""\nB-2,oops,3,\n1e5,,0.1,é\n'


@pytest.fixture
def model(saved_model):
    return ngimport.load(saved_model("float[N, 2] x"))


@pytest.fixture
def score(saved_model, tmp_path, run_command):
    """Runs TABLE, whose second row is bad, into a file with this extension."""

    def score(extension, *flags):
        (tmp_path / "in.csv").write_text(TABLE, "utf-8")
        out, kept = tmp_path / f"out{extension}", ["--keep", "Customer", "--keep", "note"]
        status, _, told = run_command(saved_model("float[N, 2] x"), "-i", tmp_path / "in.csv", *kept, "-o", out, *flags)
        assert status == 2 and "failed: row 1: line 3: column 'a': 'oops' is not a plain number" in told
        assert "empty cells read as NaN: 1" in told and "--keep and --columns" in told
        return out

    return score


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 300)
    monkeypatch.setattr(delimited, "_HEAD_CHARACTERS", 1)
    monkeypatch.setattr(result_table, "_MOST_ROWS", 70)


REASON = "line 3: column 'a': 'oops' is not a plain number"


@pytest.mark.parametrize("flags", [[], ["--batch-size", 1]])
def test_csv(score, read_csv, flags):
    assert read_csv(score(".csv", *flags)) == [
        ["row", "customer", "note", "y[0]", "y[1]", "error"],
        ["0", "007", '=1+1, "so"', "3.0", "4.0", ""],
        ["1", "B-2", "", "", "", REASON],
        ["2", "1e5", "é", "nan", "0.2", ""],
    ]


def test_tsv(score):
    assert score(".tsv").read_text("utf-8-sig").splitlines()[3] == "2\t1e5\té\tnan\t0.2\t"


def test_json_lines(score):
    assert list(map(json.loads, score(".jsonl").read_text("utf-8").splitlines())) == [
        {"row": 0, "customer": "007", "note": '=1+1, "so"', "y": [3, 4], "error": None},
        {"row": 1, "customer": "B-2", "note": None, "y": None, "error": REASON},
        {"row": 2, "customer": "1e5", "note": "é", "y": [None, 0.2], "error": None},
    ]


def test_parquet(score):
    table = pq.read_table(score(".parquet"))
    assert table.schema.field("y").type.value_type == pa.float32()
    assert table.select(["customer", "y", "error"]).to_pylist()[:2] == [
        {"customer": "007", "y": [3, 4], "error": None},
        {"customer": "B-2", "y": None, "error": REASON},
    ]


def test_npz(score):
    saved = np.load(score(".npz"))
    assert (saved["customer"].tolist(), saved["ngimport/failed"].tolist()) == (["007", "B-2", "1e5"], [1])
    assert_array_equal(saved["y"], np.float32([[3, 4], [np.nan] * 2, [np.nan, 0.2]]))


def test_a_bad_row_makes_a_job_unasked(saved_model, tmp_path, run_command):
    (tmp_path / "in.csv").write_text('a,b\n1,2\n3\n"4,5\n6,7\n')
    status, _, told = run_command(saved_model("float[N, 2] x"), "-i", tmp_path / "in.csv", "-o", tmp_path / "out.npy")
    assert status == 2 and "2 of the 4 items have no result" in told and "--no-quotes" in told
    assert_array_equal(np.load(tmp_path / "out.npy")[:, 0], [2, np.nan, np.nan, 12])


def test_kept_columns_keep_their_types_and_give_way_in_name(model, tmp_path):
    pq.write_table(pa.table({"id": [2**60, None], "x": [[1, 2], [3, 4]], "y": [True, False]}), tmp_path / "in.parquet")
    model.run_batches(tmp_path / "in.parquet", tmp_path / "out.parquet", keep=["id", "y"])
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == [
        {"row": 0, "id": 2**60, "input_y": True, "y": [2, 4], "error": None},
        {"row": 1, "id": None, "input_y": False, "y": [6, 8], "error": None},
    ]
    results = model.run_batches(tmp_path / "in.parquet", keep="id,y")
    assert (results["id"].tolist(), results["input_y"].tolist()) == ([str(2**60), ""], [True, False])


@pytest.mark.parametrize(
    ("options", "output", "message"),
    [
        ({"keep": "di", "columns": "a,b"}, "out.csv", "in.csv: it has no column 'di'"),
        ({"keep": "di"}, "out.csv", "in.csv: it has no column 'di'"),
        ({"keep": "id,a"}, "out.csv", "2 rows of 1 value|not the rows of a table"),
        ({"keep": "id"}, "out.npy", "cannot include the columns of --keep"),
        ({"delimiter": "--"}, "out.csv", "--delimiter takes one"),
        ({"encoding": "klingon"}, "out.csv", "no encoding 'klingon'"),
    ],
)
def test_refusals(model, tmp_path, options, output, message):
    (tmp_path / "in.csv").write_text("id,a,b\n7,1,2\n8,3,4\n")
    with pytest.raises(ngimport.Error, match=message):
        model.run_batches(tmp_path / "in.csv", tmp_path / output, **options)


@pytest.mark.parametrize("batch_size", [None, 7])
def test_rows_stay_with_their_ids_across_blocks_and_batches(model, tmp_path, small_blocks, read_csv, batch_size):
    lines = [
        f'"n\n{row}",{"?!" if row % 97 == 5 else row},-{row}\n' if row % 50 else f"n{row},{row},0\n"
        for row in range(500)
    ]
    (tmp_path / "in.csv").write_text("id,a,b\n" + "".join(lines))
    with pytest.warns(match="6 of the 500 items"):
        model.run_batches(tmp_path / "in.csv", tmp_path / "out.csv", keep="id", top=1, batch_size=batch_size)
    assert [(row[1].replace("\n", ""), row[3]) for row in read_csv(tmp_path / "out.csv")[1:]] == [
        (f"n{row}", "" if row % 97 == 5 else f"{2 * row}.0") for row in range(500)
    ]


def test_only_a_light_model_gets_long_batches(saved_model, tmp_path, monkeypatch):
    (tmp_path / "in.csv").write_text("1\n" * 100)
    numbers, run = [], Worker.run
    monkeypatch.setattr(Worker, "run", lambda self, number: numbers.append(number) or run(self, number))
    wide = """s = Constant<value_ints = [1, 200000]>() e = Expand(x, s) one = Constant<value_int = 1>()
              t = CumSum(e, one) y = ReduceMax<axes = [1]>(t)"""
    for body, batches in [("y = Neg(x)", [0]), (wide, [0, 1, 2, 3])]:
        numbers.clear()
        ngimport.load(saved_model("float[N, 1] x", body)).run_batches(tmp_path / "in.csv")
        assert numbers == batches


def test_lists_may_differ_in_length(saved_model, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"x": [1, 2]}\n{"x": [3]}\n{"x": null}\n{"x": [4, 5]}\n')
    with pytest.warns(match="1 of the 4"):
        ngimport.load(saved_model("int64[N, T] x")).run_batches(tmp_path / "in.jsonl", tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["y"].to_pylist() == [[2, 4], [6], None, [8, 10]]


def test_a_kept_column_of_json_may_change_its_type(saved_model, tmp_path, small_blocks):
    ids = [None] * 40 + list(range(40)) + ["last"]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps({"id": each, "x": 1}) + "\n" for each in ids))
    results = ngimport.load(saved_model("float[N] x")).run_batches(tmp_path / "in.jsonl", keep="id")
    assert results["id"].tolist() == [""] * 40 + list(map(str, ids[40:]))


def test_ids_and_bad_rows_keep_their_places_around_totals(saved_model, tmp_path):
    (tmp_path / "in.csv").write_text("id,x\nA,1\nB,2\nTotal,3\nC,oops\nD,5\n")
    with pytest.warns(match="row 2: line 5"):
        results = ngimport.load(saved_model("float[N] x")).run_batches(tmp_path / "in.csv", keep="id")
    assert results["id"].tolist() == list("ABCD")
    assert_array_equal(results["y"], [2, 4, np.nan, 10])


def test_a_list_of_text_with_a_gap_is_a_bad_row(saved_model, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"x": ["a"]}\n{"x": ["b", null]}\n')
    with pytest.warns(match="line 2: column 'x': it holds no array"):
        results = ngimport.load(saved_model("string[N, T] x", "y = Identity(x)")).run_batches(tmp_path / "in.jsonl")
    assert results["y"][0].tolist() == ["a"]


def test_results_of_several_axes_and_infinities_in_json(saved_model, tmp_path):
    x = np.float32([[[1, np.inf], [-np.inf, 0.1]]] * 2)
    ngimport.load(saved_model("float[N, 2, 2] x", "y = Identity(x)")).run_batches(x, tmp_path / "out.jsonl")
    first = (tmp_path / "out.jsonl").read_text().splitlines()[0]
    assert json.loads(first)["y"] == [[1, "Infinity"], ["-Infinity", 0.1]]


def test_a_table_may_be_a_constant_beside_one_of_items(saved_model, tmp_path):
    (tmp_path / "x.csv").write_text("id,a,b\nA,1,2\nB,3,4\nC,5,6\n")
    (tmp_path / "w.csv").write_text("10\n1\n")
    model = ngimport.load(saved_model("float[N, 2] x, float[2, 1] w", "y = MatMul(x, w)"))
    results = model.run_batches({"x": tmp_path / "x.csv", "w": tmp_path / "w.csv"}, keep="id")
    assert (results["id"].tolist(), results["y"].tolist()) == (["A", "B", "C"], [[12], [34], [56]])


@pytest.mark.parametrize("output", [None, "out.csv", "out.npz", "out.parquet"])
def test_one_long_text_does_not_set_the_size_of_all(saved_model, tmp_path, output):
    texts = ["short"] * 3000 + ["word " * 4000 + "end"]
    (tmp_path / "in.txt").write_text("\n".join(texts))
    model = ngimport.load(saved_model("string[N] x", "y = Identity(x)"))

    def work():
        results = model.run_batches(tmp_path / "in.txt", output and tmp_path / output)
        assert (
            output
            or results["y"].tolist()
            == model.run(ngimport.read_feeds(model, tmp_path / "in.txt"))["y"].tolist()
            == texts
        )

    work()  # which imports what it needs
    assert peak_bytes(work) < len(texts) * len(texts[-1])


def test_text_that_a_fixed_width_would_change_is_kept_whole(saved_model):
    model = ngimport.load(saved_model("string[N] x", "y = Identity(x)"))
    assert model(["a", "bc"]).dtype == "U2"
    assert model(np.array(["a\0", "b"], object)).tolist() == ["a\0", "b"]


def test_memory_does_not_hold_the_table(model, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1 << 16)
    (tmp_path / "in.csv").write_text("id,a,b\n" + "a rather long name for a customer to have,1.5,2.5\n" * 600_000)
    peak = peak_bytes(lambda: model.run_batches(tmp_path / "in.csv", tmp_path / "out.npy", columns="a,b"))
    assert np.load(tmp_path / "out.npy").shape == (600_000, 2) and peak < (tmp_path / "in.csv").stat().st_size
