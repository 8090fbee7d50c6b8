"""Small files whose declared inputs cannot be made up."""

import onnx
import pytest

import ngimport


@pytest.fixture
def summing(tmp_path):
    def save(shape, count=1):
        names = [f"x{index}" for index in range(count)]
        inputs = ", ".join(f"float[{shape}] {name}" for name in names)
        graph = f"m ({inputs}) => (float[{shape}] y) {{ y = Sum({', '.join(names)}) }}"
        onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}'), tmp_path / "m.onnx")
        return tmp_path / "m.onnx"

    return save


def test_they_count_together(summing, refused):
    path = summing("1000, 1000", count=50)
    ngimport.set_limits(tensor="16MiB", memory="64MiB")
    with refused("memory"):
        ngimport.bench(path)


def test_more_axes_than_an_array_can_have(summing):
    path = summing(", ".join("1" * 65))
    with pytest.raises(ngimport.Error, match="input 'x0': it has 65 axes"):
        ngimport.bench(path)
    assert "it has 65 axes" in str(ngimport.inspect(path))
