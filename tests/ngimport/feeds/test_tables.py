import csv
import io
import json
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import ngimport
from ngimport.feeds.tabular import blocks, delimited

ROWS = [[1.5, -2, 3], [4, 0.25, 1600.75]]
NAN = np.nan
THREE_INPUTS = "float[N, 1] age, string[N] town, bool[N] paid"
USING_ALL = "a = Cast<to = 1>(paid)  t = Size(town)  b = Cast<to = 1>(t)  y = Sum(a, b, age)"


@pytest.fixture(params=["at once", "in blocks"])
def read(request, onnx_model, saved, monkeypatch):
    if request.param == "in blocks":
        monkeypatch.setattr(blocks, "BLOCK_BYTES", 8)
        monkeypatch.setattr(delimited, "_HEAD_CHARACTERS", 1)

    def read(text, inputs="float[N, 3] x", body="y = Identity(x)", name="data.csv", **options):
        return ngimport.read_feeds(onnx_model(inputs, body), saved(text, name), **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,3\n4,0.25,1600.75",
        "\ufeff1.5,-2,3\r\n4,0.25,1600.75\r\n\x1a",
        "1.5,-2,3\r4,0.25,1600.75\r",
        "a,b,c\r\r\n1.5,-2,3\r\r\n4,0.25,1600.75\r\r\n",
        "\ufeffa,b,c\r\n1.5,-2,3\r\n4,.25,1.60075E+03\r\n",
        '"a, in mm","b","c"\n"1.5","-2","3"\n"4","0.25","1,600.75"\n',
        '"length\nin mm",b,c\n1.5,-2,3\n4,0.25,1600.75\n',
        "a;b;c\n1,5;-2;3\n4;0,25;1600,75\n",
        "1,5;-2;3\n4;0,25;1.600,75\n",
        "1,5;-2;3\n4;0,25;1\u202f600,75\n",
        "1.5;-2;3\n4;0.25;1'600.75\n",
        'a,b,c\n"1,5",-2,3\n4,"0,25","1600,75"\n',
        "sep=;\r\n1.5;-2;3\r\n4;0.25;1600.75\r\n",
        "1.5\t-2\t3\n4\t0.25\t1600.75\n",
        "1.5|-2|3\n   \n4|0.25|1600.75\n",
        "# 3 columns\n  1.5 -2     3 \n  4    0.25  1600.75\n",
        "# Exported: 3 May, 2019\n# Rows: 2\n1.5,-2,3\n4,0.25,1600.75\n",
        " 1.5 , −2 , 3 \n4, 0.25, +1600.75\n",
        "Run of 3 May,,,\n,,,\na,b,c,\n1.5,-2,3,\n\n4,0.25,1600.75,\n,,,\n",
        "Report,,\n,,\n1.5,-2,3\n4,0.25,1600.75\n",
        "Sizes,,Weights\na,b,c\n1.5,-2,3\n4,0.25,1600.75\n",
        "label,1x1,1x2\n1.5,-2,3\n4,0.25,1600.75\n",
        ",,a,b,c\n,,1.5,-2,3\n,,4,0.25,1600.75\n",
        ",a,b,c\n0,1.5,-2,3\n1,4,0.25,1600.75\n",
        ",a,b,c\n0,1.5,-2,3\n1,4,0.25,1600.75\nTotal,5.5,-1.75,1603.75\n",
        ",0,1,2\n0,1.5,-2,3\n1,4,0.25,1600.75\n",
        '"a" "b" "c"\n"1" 1.5 -2 3\n"2" 4 0.25 1600.75\n',
        "0,1,2\n1.5,-2.0,3.0\n4.0,0.25,1600.75\n",
        "Höhe,°C,µm\n1.5,-2,3\n4,0.25,1600.75\n".encode("cp1252"),
        "высота,вес,объём\n1.5,-2,3\n4,0.25,1600.75\n".encode("cp1251"),
        "a\tb\tc\r\n1.5\t-2\t3\r\n4\t0.25\t1600.75\r\n".encode("utf-16"),
        '{"a": 1.5, "b": -2, "c": 3}\n\n{"c": "1,600.75", "b": 0.25, "a": 4}\n',
        '{"id": "A", "x": [1.5, -2, 3]}\n{"id": 7, "x": [4, 0.25, 1600.75]}',
    ],
)
def test_every_way_of_saving_gives_the_same_rows(read, text):
    assert read(text)["x"].tolist() == ROWS


def test_a_code_page_that_is_guessed_is_stated(read):
    assert "taken to be in Windows-1252" in read("x\ncafé\n".encode("cp1252"), "string[N] x").notes[-1]


def test_what_is_left_out_or_filled_in_is_counted(read):
    notes = read("Report\n,a,b,c\n0,1.5,,NA\n1,4,0.25,600\nTotal,5.5,0.25,600\n,,,\n").notes
    assert notes[0].startswith("input 'x' [2, 3] is columns 'a', 'b', 'c' of ")
    assert {note.partition("data.csv: ")[2] for note in notes[1:]} == {
        "header rows left out: 2",
        "columns of row labels left out: 1",
        "rows of totals left out: 1",
        "rows of empty cells at the end left out: 1",
        "empty cells read as NaN: 2",
    }


@pytest.mark.parametrize(
    ("declared", "text", "meant"),
    [
        ("N", "x\n1,5\n2,75\n-0,25\n", [1.5, 2.75, -0.25]),
        ("N, 1", "unit price\n1,5\n2\n", [[1.5], [2]]),
        ("N", "x\n1,250.75\n2\n", [1250.75, 2]),
        ("N", 'x\n""\n1.5\n2.5\n""\n', [NAN, 1.5, 2.5, NAN]),
        ("N", "x\n1.5\n2.5\n\n\n", [1.5, 2.5]),
        ("N", "Id,X\n7,1.5\n8,\n", [1.5, NAN]),
        ("N", 'Report\n""\nx\n1.5\n', [1.5]),
        ("N", "x,X\n1,2\n", [1]),
        ("N", "x\n20000001\n", [20000001]),
        ("N, 2", "a,b\n,\n1,n/a\n,\n#N/A,2\n", [[NAN, NAN], [1, NAN], [NAN, NAN], [NAN, 2]]),
        ("N, 3", "NA,NA,NA\n4,5,6\n", [[NAN] * 3, [4, 5, 6]]),
        ("N, 3", "nan,inf,-inf\n1,TRUE,false", [[NAN, np.inf, -np.inf], [1, 1, 0]]),
        ("N, 2", "1.250;2,5\n3;4\n", [[1250, 2.5], [3, 4]]),
        ("N", "1\n2\n3\n", [1, 2, 3]),
    ],
)
def test_numbers_are_read_as_they_were_meant(read, declared, text, meant):
    assert_array_equal(read(text, f"float[{declared}] x")["x"], np.array(meant, float), strict=True)


@pytest.mark.parametrize(
    ("name", "text", "meant"),
    [
        ("data.csv", 'id;x\n1;first\n2;"second\nline"\n', ["first", "second\nline"]),
        ("data.csv", "x\ngood, very good\nbad, sadly\n", ["good, very good", "bad, sadly"]),
        ("data.csv", "id,x\n1,a;b\n2,c;d\n", ["a;b", "c;d"]),
        ("data.csv", 'id, x\n1, "a, b"\n2, 5" disk \n3," kept "\n4,\n5,NA', ["a, b", '5" disk', " kept ", "", "NA"]),
        ("data.csv", "x\ncafé\nit’s “fine”\n".encode("cp1252"), ["café", "it’s “fine”"]),  # noqa: RUF001
        ("data.csv", "x\n\ufffd 猫\n", ["\ufffd 猫"]),
        ("data.txt", "id\tx\r\n1\t猫\r\n".encode("utf-16"), ["猫"]),
        ("data.txt", '"Hamlet", good\n\nbad, x\n# 1, really\n\n', ['"Hamlet", good', "", "bad, x", "# 1, really"]),
        ("data.jsonl", '{"x": "2024-01-02"}\n{"x": " a "}\n', ["2024-01-02", " a "]),
        ("data.jsonl", '"one"\n"two"\n', ["one", "two"]),
    ],
)
def test_text_is_read_as_it_was_meant(read, name, text, meant):
    assert read(text, "string[N] x", name=name)["x"].tolist() == meant


@pytest.mark.parametrize(
    ("declared", "text", "message", "settled"),
    [
        ("float[N, 2]", "0,1\n2,3\n", "pandas.*\n.*--no-header", {"header": {True: [[2, 3]], False: [[0, 1], [2, 3]]}}),
        ("float[N]", "0\n1.5\n", "pandas.*\n.*--no-header", {"header": {True: [1.5], False: [0, 1.5]}}),
        ("float[N, 2]", "1,2\n" + "0.5,4.0\n" * 4, "of numbers\n.*--header", {"header": {True: [[0.5, 4]] * 4}}),
        ("float[N, 2]", "2019,2020\n3,4\n", "header of numbers\n.*--header", {"header": {True: [[3, 4]]}}),
        ("float[N]", "a\tx\n1\t1.250\n".encode("utf-16"), "point in.*\n.*--decimal", {"decimal": {",": [1250]}}),
        ("float[N]", "x\n\n1\n", "line 2.*blank.*\n.*--skip", {"skip_blank_lines": {False: [NAN, 1], True: [1]}}),
        ("float[N]", "x\n1\n  \n2\n", "line 3.*blank", {"skip_blank_lines": {False: [1, NAN, 2], True: [1, 2]}}),
        ("string[N]", "note\nfine\n", "or data\n.*--no-header", {"header": {True: ["fine"], False: ["note", "fine"]}}),
        ("float[N]", "1,5\n2,25\n", "2 rows of 2 values(.*\n)+.*--delimiter", {"delimiter": {"none": [1.5, 2.25]}}),
        ("float[N]", "x\n1,250\n", "comma in '1,250'.*\n.*--decimal", {"decimal": {".": [1250], ",": [1.25]}}),
        ("float[N]", "a;x\n1;1.250\n", "point in '1.250'.*\n.*--decimal", {"decimal": {".": [1.25], ",": [1250]}}),
        ("string[N]", 'a\tx\n1\t"so\n2\tit\n', "line 2: a quot.*\n.*--no-quotes", {"quotes": {False: ['"so', "it"]}}),
        (
            "string[N]",
            'a,x\n1,"so\n2,a "b"\n',
            "line 2: a quot.*\n.*--no-quotes",
            {"quotes": {False: ['"so', 'a "b"']}},
        ),
        ("float[N]", "a,x\nBP,1\nTotal,7\n", "line 3.*totals.*\n.*--no-totals", {"totals": {True: [1], False: [1, 7]}}),
        ("float[N]", "1\n" * 6 + "6\n", "holds the sums.*\n.*--totals", {"totals": {True: [1] * 6}}),
        (
            "string[N]",
            "x\nфильм\n".encode("cp1251"),
            "not recognised\n.*--encoding",
            {"encoding": {"cp1251": ["фильм"]}},
        ),
    ],
)
def test_where_a_file_is_ambiguous_the_message_names_what_settles_it(read, declared, text, message, settled):
    with pytest.raises(ngimport.Error, match=message):
        read(text, f"{declared} x")
    for option, readings in settled.items():
        for choice, meant in readings.items():
            assert_array_equal(read(text, f"{declared} x", **{option: choice})["x"], meant)


def test_a_first_row_of_missing_values_is_a_sample(read):
    assert_array_equal(read(",,\n1,2,3\n")["x"], [[NAN] * 3, [1, 2, 3]])


def test_numpys_header_names_the_inputs(read):
    feeds = read("# b,a\n1,2\n", "float[N] a, float[N] b", "y = Add(a, b)")
    assert (feeds["a"].tolist(), feeds["b"].tolist()) == ([2], [1])


def test_subtotals_under_any_name_are_left_out(read):
    assert read("a,x\np,1\nq,2\nEast Total,3\nTotal Wine,5\nr,1\nAll,9\n", "float[N] x")["x"].tolist() == [1, 2, 5, 1]


@pytest.mark.parametrize("footer", ["Average,1.5\nMax,2\n", "Total,4\nSource: a survey,\n"])
def test_a_footer_of_several_rows_is_not_scored(onnx_model, saved, footer):
    model, path = onnx_model("float[N] x", "y = Identity(x)"), saved(f"a,x\np,1\nq,2\n{footer}", "data.csv")
    with pytest.raises(ngimport.Error, match=r"line 4.*totals.*\n.*--totals"):
        ngimport.read_feeds(model, path)
    assert ngimport.read_feeds(model, path, totals=True)["x"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3\n4,5\n6,7,8\n", "line 2: it has 2 cells instead of 3"),
        ("a,b,c\n\n1,2,3\n4,5,5,6\n1,1,1", "line 4: it has 4 cells instead of 3"),
        ("a,b,c\n\n1, 2, 3\n\n\n4,x,6\n", "line 6: column 'b'"),
        ("1,2x,3\n4,5,6\n", "line 1: column '2': '2x' is not a plain number"),
        ("5%,6%,7%\n4,5,6\n", "line 1: column '1': '5%' is not a plain number"),
        ("a,b,c\n1,#DIV/0!,3\n", "line 2: column 'b': '#DIV/0!' is not a plain number"),
        ("a;b;c\n1.5;2.5;3,5\n", "line 2: column 'c': '3,5' is not a plain number"),
        ("1,2,3,0\n4,5,6,1\n7,8,9,0\n", r"it has 3 rows of 4 values, and the input is f32\[N, 3\]"),
        ("a,b,c\n", "it has no rows"),
        ('{"x": [1, 2, 3]}\n{"x": [1, 2]}\n', "line 2: column 'x': it has 2 values instead of 3"),
        ('{"x": [1, 2, 3]}\n{"x": [1, 2\n', "line 2: it is not JSON"),
        (b"PAR1\x15 and no more", "it cannot be read"),
        (b"PK\x03\x04" + bytes(26) + b"[Content_Types].xml", "this is a spreadsheet"),
    ],
)
def test_a_message_names_the_cause(read, text, message):
    with pytest.raises(ngimport.Error, match=f"data.csv: .*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("declared", "text", "shape"),
    [
        ("N, 1, 2, 2", "1,2,3,4\n5,6,7,8", (2, 1, 2, 2)),
        ("N, 1, 2, 2", "1,2\n3,4", (1, 1, 2, 2)),
        ("1, T, 2", "1,2\n3,4\n5,6", (1, 3, 2)),
        ("N, T", "1,2,3\n4,5,6", (2, 3)),
        ("N, T", "1\n2", (2, 1)),
        ("N", "1,2,3", (3,)),
        ("N, 3", "1\n2\n3", (1, 3)),
    ],
)
def test_rows_fill_the_leading_axes(read, declared, text, shape):
    array = read(text, f"float[{declared}] x")["x"]
    assert array.shape == shape
    assert array.ravel().tolist() == list(range(1, array.size + 1))


@pytest.mark.parametrize(
    ("declared", "text", "message"),
    [("N, T, 2", "1,2\n3,4", "could be samples or steps"), ("N, 2", "1\n2\n3\n4", "4 rows of 1 value")],
)
def test_a_shape_is_not_guessed(read, declared, text, message):
    with pytest.raises(ngimport.Error, match=message):
        read(text, f"float[{declared}] x")


def test_integers_are_exact_and_never_missing(read):
    assert read(f"{2**62 + 1},7.0,1e3", "int64[N, 3] x")["x"].tolist() == [[2**62 + 1, 7, 1000]]
    for cell, message in [("7.5", "'7.5' is not an integer"), (2**63, "not an integer of 64 bits"), ("", "no value")]:
        with pytest.raises(ngimport.Error, match=message):
            read(f"1,{cell},2", "int64[N, 3] x")


@pytest.mark.parametrize("totals", ["", "Total,,,71\n"])
def test_columns_go_to_the_inputs_of_their_names(read, totals):
    feeds = read(f'id,Town ,PAID,age\n1,"Ely, Cambs",TRUE,30\n2,Łódź,FALSE,41\n{totals}', THREE_INPUTS, USING_ALL)
    assert {name: array.tolist() for name, array in feeds.items()} == {
        "age": [[30], [41]],
        "town": ["Ely, Cambs", "Łódź"],
        "paid": [1, 0],
    }


def test_a_cell_that_is_an_inputs_name_is_no_header(read):
    assert read("a,mark\n1,\n2,x\n3,\n", "float[N] x", columns="1")["x"].tolist() == [1, 2, 3]
    assert read("1,\n2,x\n3,\n", "float[N] x", columns="1")["x"].tolist() == [1, 2, 3]
    assert read("id,mark\nA,x\nB,o\n", "string[N] x", columns="2", header=True)["x"].tolist() == ["x", "o"]
    assert read("o\nx\no\n", "string[N] x", name="data.txt")["x"].tolist() == ["o", "x", "o"]


def test_subtotals_are_left_out_and_a_firm_called_total_is_not(read):
    text = "firm,x\nA,1\nTotal,20\nSubtotal,21\nB,300\nC,4000\nSubtotal,4300\nGrand total,4321\n"
    assert read(text, "float[N] x")["x"].tolist() == [1, 20, 300, 4000]
    assert read("firm,x\nA,1\nB,2\nTotal,3\nC,5\n", "float[N] x", totals=False)["x"].tolist() == [1, 2, 3, 5]


def test_an_input_whose_column_is_missing_gets_no_other(read):
    assert read("town,paid,id\nEly,1,7\n", THREE_INPUTS, USING_ALL).keys() == {"town", "paid"}


@pytest.mark.parametrize("columns", ["c,a,b", ["C", "a", "b"], "4,2:3", [4, "a:b"], {"x": "c, a,b"}])
def test_columns_can_be_chosen(read, columns):
    assert read("id,a,b,c,label\nA,1,2,3,cat\n", columns=columns)["x"].tolist() == [[3, 1, 2]]


def test_columns_for_each_of_several_inputs(read):
    model = "float[N, 2] x, float[N, 1] z", "y = Add(x, z)"
    for text, columns in [("a,z,b\n1,2,3\n", None), ("p,a,q,b\n9,1,2,3\n", {"x": "a,b", "z": "q"})]:
        feeds = read(text, *model, columns=columns)
        assert (feeds["x"].tolist(), feeds["z"].tolist()) == ([[1, 3]], [[2]])
    with pytest.raises(ngimport.Error, match=r"no column 'agee', only 'age', 'z'\n.*did you mean 'age'"):
        read("age,z\n1,2\n", *model, columns="agee")
    with pytest.raises(ngimport.Error, match="--columns names 'w'"):
        read("a,b,z\n1,2,3\n", *model, columns={"w": "a"})


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO(), row_group_size=1)
    return file.getvalue()


def test_parquet(read):
    assert read(parquet(a=np.float32([1.5, 4]), b=["-2", "0.25"], c=[3, 1600.75]))["x"].tolist() == ROWS
    assert read(parquet(id=["A", "B"], x=ROWS))["x"].tolist() == ROWS
    assert read(parquet(x=[[[1, 2], [3, 4]]]), "int64[N, 2, 2] x")["x"].tolist() == [[[1, 2], [3, 4]]]
    assert read(parquet(x=[2**62 + 1]), "int64[N] x")["x"].tolist() == [2**62 + 1]
    assert read(parquet(x=pa.array(["b", "a"]).dictionary_encode()), "string[N] x")["x"].tolist() == ["b", "a"]
    assert_array_equal(read(parquet(x=[None, True]), "float[N] x")["x"], [NAN, 1])
    with pytest.raises(ngimport.Error, match="column 'x' holds date32"):
        read(parquet(x=[date(2024, 1, 2)]), "float[N] x")


def test_the_index_of_pandas_is_no_feature(read):
    frame = pytest.importorskip("pandas").DataFrame(ROWS, index=[7, 3], columns=list("abc"))
    assert read(frame.to_parquet())["x"].tolist() == read(frame.to_csv())["x"].tolist() == ROWS
    assert read(frame.to_json(orient="records", lines=True))["x"].tolist() == ROWS


@settings(max_examples=150)
@given(
    st.lists(st.text('a ,;\t"\né', max_size=6), min_size=1, max_size=40),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_python_writes_comes_back(read, texts, delimiter, quoting):
    texts = [text if quoting == csv.QUOTE_ALL else text.strip(" ") for text in texts]
    csv.writer(file := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows([("id", "x"), *enumerate(texts)])
    assert read(file.getvalue(), "string[N] x")["x"].tolist() == texts
    assert read("".join(json.dumps({"x": text}) + "\n" for text in texts), "string[N] x")["x"].tolist() == texts
