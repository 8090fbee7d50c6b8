import numpy as np
import onnx
import pytest

import ngimport
from ngcore import positional


@pytest.fixture
def path(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 13, "lab": 1]>
        odd (float[N, 3] x) => (float[] y) { z = lab.Odd<amount = 2.0>(x)  y = Neg(z) }
    """)
    onnx.save(model, tmp_path / "odd.onnx")
    return tmp_path / "odd.onnx"


def load(path, translator):
    (name,) = ngimport.inspect(path).unsupported
    return ngimport.load(path, operators={name: translator})


def test_a_translator_serves_that_model_alone(path):
    assert load(path, lambda x, *, amount: positional.flip(x, 1) * amount)([[1, 2, 3]]).tolist() == [[-6, -4, -2]]
    with pytest.raises(ngimport.Error, match="unsupported operator"):
        ngimport.load(path)


def test_a_numpy_function_whose_result_is_like_its_input(path):
    def sort(x: np.typing.NDArray, *, amount: int):
        return np.sort(x) + amount

    assert load(path, ngimport.numpy_operator(sort))([[3, 1, 2]]).tolist() == [[-3, -4, -5]]


def test_a_numpy_function_with_a_stated_result(path):
    median = ngimport.numpy_operator(lambda x, *, amount: np.median(x, 1), lambda x, *, amount: (x.dtype, x.shape[:1]))
    model = load(path, median)
    assert model.outputs["y"].shape == (None,)
    assert model([[3, 1, 2], [0, 9, 9]]).tolist() == [-2, -9]


@pytest.mark.parametrize(
    ("translator", "message"),
    [
        (lambda x: x, "with attribute 'amount'"),
        (lambda x, *, amount: np.ones(3), "must return graph values"),
        (ngimport.numpy_operator(lambda x, *, amount: x[:, :2]), r"returned \(f32\[1, 2\],\), and should return"),
        (ngimport.numpy_operator(lambda x, *, amount: x.astype(float)), "should return"),
        (ngimport.numpy_operator(lambda x, *, amount: np.negative(x, out=x)), "read-only"),
    ],
)
def test_faults_name_the_node(path, translator, message):
    with pytest.raises(ngimport.Error, match=f"(?s)Odd.*{message}"):
        load(path, translator)([[1, 2, 3]])


def test_a_numpy_functions_defaults_apply(path):
    def shift(x, offset=10, mask=None, *, amount):
        return x * np.float32(amount) + offset

    assert load(path, ngimport.numpy_operator(shift))([[1, 2, 3]]).tolist() == [[-12, -14, -16]]


@pytest.mark.parametrize(("name", "meant"), [("neg", "Neg"), ("Nge", "Neg"), ("Odd", "lab.Odd")])
def test_a_misspelt_name_is_pointed_out(path, name, meant):
    with pytest.warns(UserWarning, match=f"no '{name}' node.*did you mean '{meant}'") as caught:
        ngimport.inspect(path, operators={name: lambda x: x})
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_a_translator_that_this_model_does_not_need_is_harmless(path):
    operators = {"lab.Odd": lambda x, *, amount: x, "Selu": lambda x: x}
    assert ngimport.load(path, operators=operators)([[1, 2, 3]]).tolist() == [[-1, -2, -3]]
    with pytest.warns(UserWarning, match="no 'lab.Even' node, so that translator is not used$"):
        model = ngimport.load(path, operators={**operators, "lab.Even": lambda x: x})
    assert model([[1, 2, 3]]).tolist() == [[-1, -2, -3]]
