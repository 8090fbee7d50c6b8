import numpy as np
import pytest

from ngimport.comparison.differences import difference
from ngimport.comparison.provenance import Provenance, hashed
from ngimport.comparison.report import Report
from ngimport.comparison.report_data import ComparedLayer
from ngimport.pages.links import Links


@pytest.fixture
def off_by():
    """The difference of six values, up to 1, from themselves plus an error."""
    want = np.float32([[1, 0.5, 0], [0.125, 0.25, -0.75]])
    return lambda error: difference(want + np.float32(error), want)


@pytest.fixture
def chain(off_by, tmp_path):
    """A report on a chain of layers, in which those numbered in `faults` add that much error."""
    (tmp_path / "net.onnx").write_bytes(b"abc")

    def report(names, faults=None):
        exact, faults = off_by(0), faults or {}
        layers, total, accumulated = [], 0, exact
        for index, name in enumerate(names):
            if index in faults:
                total += faults[index]
                accumulated = off_by(total)
            own = off_by(faults[index]) if index in faults else exact
            links = Links((index - 1,) * (index > 0), ("x",) * (index == 0), ("y",) * (index == len(names) - 1))
            layers.append(ComparedLayer(name, "Add", accumulated, own, links=links))
        files = hashed(model=[tmp_path / "net.onnx"])
        stated = Provenance(files, "ngimport compare net.onnx", 7, rtol={"y": 1e-4}, settings={"backend": "native"})
        return Report("net.onnx", "onnxruntime 1.20", None, {"y": accumulated}, [], layers, provenance=stated)

    return report


@pytest.fixture
def hostile_names():
    return [
        "<script>document.title = 'ran'</script>",
        "<img src=x onerror=\"document.title = 'ran'\">",
        '"></td></tr></table></svg></title></style><b id="bold">',
        "{{ 7 * 7 }} &amp; %s",
    ]


@pytest.fixture
def hostile_report(off_by, hostile_names):
    """Every piece of text that a model or a recording can supply is markup."""
    text, wrong = " ".join(hostile_names), off_by(1)
    links = Links((), (text,), (text,))
    layers = [ComparedLayer(name, name, wrong, wrong, links=links) for name in hostile_names]
    layers.append(ComparedLayer("last", text, skipped=text))
    stated = Provenance((), text, rtol={text: 1}, settings={text: text}, interpreter=text)
    return Report(text, text, text, dict.fromkeys(hostile_names, wrong), [text], layers, provenance=stated)
