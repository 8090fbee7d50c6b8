"""--top, --labels and CSV."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ngimport
from ngimport.batches.spreadsheet import as_text


@pytest.fixture
def model(saved_model):
    return ngimport.load(saved_model("float[N, 3] x", "y = Identity(x)"))


def test_a_row_for_each_file(saved_model, pictures, tmp_path, run_command, read_csv):
    path = saved_model(
        "float[N, 4] x", "w = Constant<value = float[1, 4] {0.5, -1, 2, 0}>() y = Mul(x, w)", name="weighted.onnx"
    )
    folder = pictures("=1+1.png", "007", "b, é.png", "c.png")
    (folder / "c.png").write_text("no picture")
    (tmp_path / "labels.txt").write_text("MARCH1\nworst\n@best\nnil\n")
    arguments = [path, "-i", folder, "--top", 2, "--labels", tmp_path / "labels.txt"]
    assert run_command(*arguments, "-o", tmp_path / "out.csv")[0] == 2
    assert read_csv(tmp_path / "out.csv") == [
        ["file", "label_1", "score_1", "label_2", "score_2", "error"],
        ["'007", "'@best", "4.0", "'MARCH1", "1.0", ""],
        ["'=1+1.png", "'@best", "2.0", "'MARCH1", "0.5", ""],
        ["b, é.png", "'@best", "6.0", "'MARCH1", "1.5", ""],
        ["c.png", "", "", "", "", "this is not an image that Pillow can read"],
    ]
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    shown = run_command(*arguments)[1].splitlines()
    assert (shown[0], shown[3]) == ("007: @best 4, MARCH1 1", "c.png: no result")


@pytest.mark.parametrize(
    "text",
    [
        *["=A1", "+x", "-x.png", "@SUM(A1)", "\t=x", "\r=x", " =x", "\uff1dA1", "#N/A", "'quoted"],
        *["007", "1.10", "1e5", "1,000", "50%", "$5", "(3)", "1/2", "12345678901234567890", "TRUE", "false"],
        *["2024-01-02", "2024-01-02T03:04:05Z", "1-2", "3:30 pm", "SEPT2", "Mar-1", "1 December 2020", "May 4th"],
    ],
)
def test_what_a_spreadsheet_would_change_is_marked(text):
    assert as_text(text) == f"'{text}"


@pytest.mark.parametrize("text", ["cat", "001.png", "2024-01-02.jpg", "n01440764 tench", "class_3", "may", "a=b", "猫"])
def test_other_text_is_left_alone(text):
    assert as_text(text) == text


def test_without_top_every_value_has_a_column(saved_model, tmp_path, read_csv):
    path = saved_model("float[N, 2] x", "y = Neg(x) i = ArgMax<axis = 1>(x)", "y i")
    x = np.float32([[0.1, 1 / 3], [5, 2]])
    ngimport.load(path).run_batches(x, tmp_path / "out.CSV")
    assert read_csv(tmp_path / "out.CSV") == [
        ["row", "y[0]", "y[1]", "i", "error"],
        ["0", "-0.1", "-0.33333334", "1", ""],
        ["1", "-5.0", "-2.0", "0", ""],
    ]
    ngimport.load(path, outputs=["y"]).run_batches(x, tmp_path / "out.csv", labels=["left", "2"])
    assert read_csv(tmp_path / "out.csv")[0] == ["row", "left", "'2", "error"]


def test_text_results_stay_text_and_short_rows_are_filled_out(saved_model, tmp_path, read_csv):
    model = ngimport.load(saved_model("string[N, M] x", "y = Identity(x)"))
    model.run_batches([np.array(["=a"]), np.array(["b", "c"])], tmp_path / "out.csv")
    assert read_csv(tmp_path / "out.csv")[1:] == [["0", "'=a", "", ""], ["1", "b", "c", ""]]


def test_ties_go_to_the_earlier_and_nan_has_no_order(model):
    with pytest.warns(UserWarning, match="row 1: its scores include NaN"):
        results = model.run_batches(np.float32([[1, 2, 2], [9, np.nan, 0], [-np.inf, 0, 0]]), top=5)
    assert results["top_indices"][::2].tolist() == [[1, 2, 0], [1, 2, 0]]
    assert_array_equal(results["top_scores"], [[2, 2, 1], [np.nan] * 3, [0, 0, -np.inf]])


def test_unsigned_scores(saved_model):
    model = ngimport.load(saved_model("uint8[N, 3] x", "y = Identity(x)"))
    assert model.run_batches(np.uint8([[0, 255, 7]]), top=2)["top_indices"].tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("inputs", "body", "outputs", "message"),
    [
        ("float[N, 2, 2] x", "y = Neg(x) z = Abs(x)", "y z", "there are 'y', 'z'\n.*--fetch"),
        ("float[N, 2, 2] x", "y = Neg(x)", "y", r"one row of scores.* is float32\[1, 2, 2\] for one item"),
    ],
)
def test_top_needs_one_vector(saved_model, inputs, body, outputs, message):
    with pytest.raises(ngimport.Error, match=message):
        ngimport.load(saved_model(inputs, body, outputs)).run_batches(np.zeros((3, 2, 2)), top=1)


@pytest.mark.parametrize(
    "content",
    [
        'a, b\nsay "é"\nc',
        'a, b\r\nsay "é"\r\nc\r\n\r\n',
        ' a, b \rsay "é"\t\rc\r' + " " * 200 + "\x1a",
        '"a, b"\n"say ""é"""\n"c"\n',
        '"a, b",,\n"say ""é""",,\nc,,\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_labels_as_people_save_them(model, tmp_path, content, encoding):
    (tmp_path / "labels").write_bytes(content.encode(encoding))
    results = model.run_batches(np.float32([[3, 2, 1]]), top=3, labels=tmp_path / "labels")
    assert results["top_labels"].tolist() == [["a, b", 'say "é"', "c"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\nb\n", "has 2 labels, and output 'y' has 3 scores\n.*background"),
        (b"name\na\nb\nc\n", "has 4 labels.*\n.*'name', a header"),
        (b"a,b,c\n", "has 1 label,.*\n.*one label on each line"),
        (b"a\n\nb\nc\n", "Empty lines count as labels: 2"),
        ("a\nфильм\nc\n".encode("cp1251"), "line 2 .* encoding that was not recognised\n.*--encoding"),
        ("a\nb\nc".encode("utf-16-le"), "UTF-16"),
        (b"\n\n", "no labels"),
        (b"0 cat\n2 ant\n1 dog\n", "line 2 is '2 ant'\n.*Sort"),
        (b"ant,3\ncat,1\ndog,2\n", "line 1 is 'ant,3'"),
    ],
)
def test_labels_that_do_not_fit(model, tmp_path, content, message):
    (tmp_path / "labels").write_bytes(content)
    with pytest.raises(ngimport.Error, match=message):
        model.run_batches(np.zeros((2, 3)), top=1, labels=tmp_path / "labels")
