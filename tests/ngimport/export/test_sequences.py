"""CNTK's sequence axis in an ONNX file."""

import numpy as np
import onnxruntime
import pytest

import ngimport
from tests.frontends.cntk.files import STEPS, columns
from tests.frontends.cntk.test_recurrence import plain_rnn, rnn, running_sum
from tests.frontends.cntk.test_sequences import where
from tests.frontends.onnx.builders import floats, noise
from tests.ngimport.export.running import assert_gives, declared_inputs

WAYS = [("PastValue", 1), ("FutureValue", -1)]


@pytest.mark.parametrize(("op", "way"), WAYS)
def test_it_is_an_ordinary_free_axis(net, out, op, way):
    net.load(rnn(net, op)).export_onnx(out)
    assert declared_inputs(out) == {"x": ["N", "T", 2]}
    for batch, steps in [(1, 1), (2, 7), (5, 3)]:
        x = noise(batch, steps, 2)
        assert_gives(out, {"x": x}, {"h": [plain_rnn(row[::way])[::way] for row in x]})


@pytest.mark.parametrize(("op", "way"), WAYS)
def test_padding_never_reaches_a_ragged_batchs_results(net, out, op, way):
    net.load(rnn(net, op)).export_onnx(out, ragged=True)
    assert declared_inputs(out) == {"x": ["N", "T", 2], "x_lengths": ["N"]}
    x, lengths, expected = noise(3, 6, 2), np.array([4, 1, 3]), np.zeros((3, 4, 3))
    for row, length, wanted in zip(x, lengths, expected, strict=True):
        row[length:] = np.nan
        wanted[:length] = plain_rnn(row[:length][::way])[::way]
    assert_gives(out, {"x": x, "x_lengths": lengths}, {"h": expected})


@pytest.mark.parametrize("length", [0, 4])
def test_a_length_that_does_not_fit_is_an_error(net, out, length):
    net.load(rnn(net, "PastValue")).export_onnx(out, ragged=True)
    with pytest.raises(Exception, match="out of data bounds"):
        onnxruntime.InferenceSession(out).run(None, {"x": noise(2, 3, 2), "x_lengths": np.array([3, length])})


def selection(net):
    x, counts = net.input([1], dynamic=STEPS), net.input([1], "counts", STEPS)
    return net.save(net.op("GatherPacked", x, net.op("PackedIndex", x, where(net, counts)), name="kept"))


def test_a_result_with_lengths_of_its_own_comes_with_them(net, out):
    ngimport.load(selection(net)).export_onnx(out, ragged=True)
    assert list(declared_inputs(out)) == ["x", "counts", "x_lengths"]
    feeds = {"x": floats(columns([1, 2, 9], [3, 4, 5])), "counts": floats(columns([0, 1, 9], [1, 2, 0]))}
    expected = {"kept": columns([2, 0, 0], [3, 4, 4]), "kept_lengths": [1, 3]}
    assert_gives(out, feeds | {"x_lengths": np.array([2, 3])}, expected)


def test_an_unused_axis_can_be_dropped(net, out):
    path = net.save(net.op("Negate", net.input([2], dynamic=STEPS), name="y"))
    assert "--drop-sequence-axis removes it" in str(ngimport.convert(path, out, verify=False))
    assert ngimport.convert(path, out, drop_sequence_axis=True).verified
    assert declared_inputs(out) == {"x": ["N", 2]}
    assert_gives(out, {"x": floats([[1, 2]])}, {"y": [[-1, -2]]})


def test_a_used_axis_cannot(net, out):
    with pytest.raises(ngimport.Error, match=r"cannot be dropped.*'previous' \(PastValue\)"):
        net.load(rnn(net)).export_onnx(out, drop_sequence_axis=True)


@pytest.mark.parametrize("ragged", [False, True])
def test_a_ragged_recording_verifies_either_file(net, out, tmp_path, ragged):
    path = net.save(running_sum(net, net.input([1], dynamic=STEPS), "FutureValue"))
    np.savez(tmp_path / "sums.npz", **dict(zip(["total[0]", "total[1]"], columns([6, 5, 3], [4]), strict=True)))
    conversion = ngimport.convert(path, out, {"x": columns([1, 2, 3], [4])}, tmp_path / "sums.npz", ragged=ragged)
    assert conversion.verified
    assert ("one at a time" in str(conversion)) != ragged


@pytest.mark.parametrize("ragged", [False, True])
def test_compare_finds_its_way_into_either_file(net, out, ragged):
    ngimport.load(path := selection(net)).export_onnx(out, ragged=ragged)
    feeds = {"x": columns([1, 2], [3, 4, 5]), "counts": columns([0, 1], [1, 2, 0])}
    report = ngimport.compare(path, feeds, against=out)
    assert report.passed
    assert {name: found.shape for name, found in report.outputs.items()} == {"kept[0]": (1, 1), "kept[1]": (3, 1)}


@pytest.mark.parametrize("options", [{"ragged": True}, {}])
def test_compare_takes_the_recording_that_convert_passed(net, out, tmp_path, options):
    source, rows = net.save(rnn(net, "PastValue")), [noise(4, 2), noise(1, 2), noise(3, 2)]
    header = '{"format": 1, "framework": "CNTK", "version": "2.7"}'
    for factor in 1, 1.01:
        arrays = {f"input/x[{i}]": row for i, row in enumerate(rows)}
        arrays |= {f"output/h[{i}]": floats(plain_rnn(row) * factor ** (i == 2)) for i, row in enumerate(rows)}
        np.savez(recording := tmp_path / "r.npz", recording=header, **arrays)
        assert ngimport.convert(source, out, against=recording, **options).passed == (factor == 1)
        assert ngimport.compare(out, against=recording).passed == (factor == 1)
