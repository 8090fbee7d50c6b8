import numpy as np
import pytest

import ngimport

ROWS = [[1.5, -2, 3], [4, 0.25, 600]]


@pytest.fixture
def read(onnx_model, saved):
    return lambda text, inputs="float[N, 3] x", *body: ngimport.read_feeds(onnx_model(inputs, *body), saved(text))


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,3\n4,0.25,600",
        "\ufeff1.5,-2,3\r\n4,0.25,600\r\n",
        "1.5,-2,3\r4,0.25,600\r",
        "\ufeffa,b,c\r\n1.5,-2,3\r\n4,.25,6E+02\r\n",
        '"a, in mm","b","c"\n"1.5","-2","3"\n"4","0.25","600"\n',
        "a;b;c\n1,5;-2;3\n4;0,25;600\n",
        'a,b,c\n"1,5",-2,3\n4,"0,25",600\n',
        "sep=;\r\n1.5;-2;3\r\n4;0.25;600\r\n",
        "1.5\t-2\t3\n4\t0.25\t600\n",
        "# 3 columns\n  1.5 -2     3 \n  4    0.25  600\n",
        " 1.5 , −2 , 3 \n4, 0.25, +600\n",
        "Run of 3 May,,,\n,,,\na,b,c,\n1.5,-2,3,\n\n4,0.25,600,\n,,,\n",
        ",a,b,c\n0,1.5,-2,3\n1,4,0.25,600\n",
        ",0,1,2\n0,1.5,-2,3\n1,4,0.25,600\n",
        '"a" "b" "c"\n"1" 1.5 -2 3\n"2" 4 0.25 600\n',
        "0,1,2\n1.5,-2.0,3.0\n4.0,0.25,600.0\n",
        "Höhe,°C,µm\n1.5,-2,3\n4,0.25,600\n".encode("cp1252"),
    ],
)
def test_every_way_of_saving_gives_the_same_rows(read, text):
    assert read(text)["x"].tolist() == ROWS


def test_what_is_left_out_is_stated(read):
    (note,) = read(",a,b,c\n0,1.5,-2,3\n,,,\n1,4,0.25,600\n").notes
    assert note.endswith("without the heading above line 2 and the empty lines 3 and the row labels in column 1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3\n4,5\n", "line 2 has 2 values, and line 1 has 3"),
        ("1,,3\n4,5,6\n", "line 1, column 2 has no value"),
        ("NA,NA,NA\n4,5,6\n", "line 1, column 1 has no value: 'NA'"),
        ("1,2x,3\n4,5,6\n", "line 1, column 2: '2x' is not a plain number"),
        ("5%,6%,7%\n4,5,6\n", "line 1, column 1: '5%' is not a plain number"),
        ("1,2,3\nTotal,5,6\n", "line 2, column 1: 'Total' is not a plain number"),
        ("1,234;2;3\n", "the comma in '1,234' could mark decimals or thousands"),
        ("1,2,3,0\n4,5,6,1\n7,8,9,0\n", r"it has 3 rows of 4 values, and the input is f32\[N, 3\]"),
        ("a,b,c,d\n1,2,3\n", "line 1 has 4 headings, and the rows have 3 values"),
        ("a,b,c\n", "it has no rows of numbers"),
        ("1,2,3\n".encode("utf-16"), "this is UTF-16 text"),
        (b"PK\x03\x04" + bytes(26) + b"[Content_Types].xml", "this is a spreadsheet"),
    ],
)
def test_a_message_names_the_cause(read, text, message):
    with pytest.raises(ngimport.Error, match=f"data.txt: .*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("declared", "text", "shape"),
    [
        ("N, 1, 2, 2", "0,1,2,3\n4,5,6,7", (2, 1, 2, 2)),
        ("N, 1, 2, 2", "0,1\n2,3", (1, 1, 2, 2)),
        ("1, T, 2", "0,1\n2,3\n4,5", (1, 3, 2)),
        ("N, T", "0,1,2\n3,4,5", (2, 3)),
        ("N, T", "0\n1", (2, 1)),
        ("N", "0\n1\n2", (3,)),
        ("N", "0,1,2", (3,)),
        ("N, 3", "0\n1\n2", (1, 3)),
    ],
)
def test_rows_fill_the_leading_axes(read, declared, text, shape):
    array = read(text, f"float[{declared}] x")["x"]
    assert array.shape == shape
    assert array.ravel().tolist() == list(range(array.size))


@pytest.mark.parametrize(
    ("declared", "text", "message"),
    [
        ("N, T, 2", "0,1\n2,3", "could be samples or steps"),
        ("N", "1,5\n2,25", "2 rows of 2 values"),
        ("N, 2", "1\n2\n3\n4", "4 rows of 1 value"),
        ("N", "1\n\n2", "line 2 has no value"),
    ],
)
def test_a_shape_is_not_guessed(read, declared, text, message):
    with pytest.raises(ngimport.Error, match=message):
        read(text, f"float[{declared}] x")


def test_integers_are_exact(read):
    assert read(f"{2**62 + 1},7.0", "int64[N, 2] x")["x"].tolist() == [[2**62 + 1, 7]]
    with pytest.raises(ngimport.Error, match=r"'7\.5' is not an integer"):
        read("1,7.5", "int64[N, 2] x")


def test_nan_is_a_value_and_no_heading(read):
    np.testing.assert_array_equal(read("nan,inf,-inf\n1,2,3")["x"], [[np.nan, np.inf, -np.inf], [1, 2, 3]])


def test_columns_go_to_the_inputs_of_their_names(read):
    text = 'id,town,paid,age\n1,"Ely, Cambs",TRUE,30\n2,Łódź,FALSE,41\n'
    body = "a = Cast<to = 1>(paid)  t = Size(town)  b = Cast<to = 1>(t)  y = Sum(a, b, age)"
    feeds = read(text, "float[N, 1] age, string[N] town, bool[N] paid", body)
    assert {name: array.tolist() for name, array in feeds.items()} == {
        "age": [[30], [41]],
        "town": ["Ely, Cambs", "Łódź"],
        "paid": [1, 0],
    }
