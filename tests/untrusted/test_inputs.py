"""Small input files that stand for vast ones, or are damaged."""

import numpy as np
import onnx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import ExifTags, Image

import ngimport
from ngimport.cli import main


@pytest.fixture
def negation(tmp_path):
    def load(shape):
        text = f'<ir_version: 8, opset_import: ["": 17]> m (float[{shape}] x) => (float[{shape}] y) {{ y = Neg(x) }}'
        onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
        return ngimport.load(tmp_path / "model.onnx")

    return load


@pytest.mark.parametrize(
    ("shape", "size", "count"),
    [
        pytest.param("N, 1, 8, 8", (3000, 3000), 1, id="as decoded"),
        pytest.param("N, 3, 9000, 9000", (4, 4), 1, id="at the model's size"),
        pytest.param("N, 1, 32, W", (30000, 1), 1, id="in proportion"),
        pytest.param("N, 3, 200, 200", (4, 4), 99, id="as a batch"),
    ],
)
def test_images_are_within_the_limits(negation, refused, tmp_path, shape, size, count):
    model = negation(shape)
    Image.new("1", size).save(tmp_path / "image.png")
    ngimport.set_limits(tensor="4MiB")
    with refused("tensor"):
        ngimport.read_feeds(model, [tmp_path / "image.png"] * count)


def test_a_sparse_stream_is_within_the_limits(negation, refused, tmp_path):
    (tmp_path / "words.ctf").write_text("|x 1:1\n" * 1000)
    with refused("tensor"):
        ngimport.read_feeds(negation("N, 1000000000"), tmp_path / "words.ctf")


def test_a_job_unpacks_no_more_than_the_limits_allow(negation, tmp_path):
    model = negation("N, M")
    np.savez_compressed(tmp_path / "zeros.npz", x=np.zeros((2, 2**19), np.float32))
    ngimport.set_limits(memory="1MiB")
    with pytest.raises(ngimport.Error, match=r"unpacking its values needs 2\.0 MiB"):
        model.run_batches(tmp_path / "zeros.npz")


def test_a_table_that_is_read_whole_is_within_the_limits(negation, refused, tmp_path):
    model = negation("N")
    pq.write_table(pa.table({"x": np.zeros(2**22)}), tmp_path / "zeros.parquet")
    ngimport.set_limits(memory="1MiB")
    with refused("memory"):
        ngimport.read_feeds(model, tmp_path / "zeros.parquet")


def test_postscript_is_not_run(negation, tmp_path):
    Image.new("L", (2, 2)).save(tmp_path / "image.png", "EPS")
    with pytest.raises(ngimport.Error, match="this is PostScript"):
        ngimport.read_feeds(negation("N, 4"), tmp_path / "image.png")


def test_a_photograph_with_damaged_exif_costs_a_job_one_row(negation, tmp_path):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Make: "abc"})
    # The maker's text under the tag of a number.
    damaged = exif.tobytes().replace(b"\x01\x0f\x00\x02", b"\x01\x28\x00\x02")
    for name, data in [("a.jpg", damaged), ("b.jpg", exif)]:
        Image.new("L", (2, 2), 9).save(tmp_path / name, exif=data)
    with pytest.warns(match="a.jpg: the image cannot be read"):
        assert negation("N, 4").run_batches(tmp_path)["y"][1].tolist() == [-9] * 4


def test_a_limit_may_have_any_number_of_digits():
    ngimport.set_limits(memory="9" * 400)
    assert ngimport.set_limits()["memory"] == 10**400 - 1


def test_a_graph_prints_no_escape_from_the_name_of_an_axis(negation, tmp_path, capsys):
    negation("NNNN, 3")
    path = tmp_path / "model.onnx"
    path.write_bytes(path.read_bytes().replace(b"NNNN", b"\x1b[2J"))
    with pytest.raises(SystemExit):
        main(["inspect", str(path), "--graph", "--tensors"])
    shown = capsys.readouterr().out
    assert "graph(x: f32[\\x1b[2J, 3])" in shown and "\x1b" not in shown


def test_a_name_stays_text_in_python_too(negation, tmp_path):
    negation("NNNN, 3")
    path = tmp_path / "model.onnx"
    path.write_bytes(path.read_bytes().replace(b"NNNN", b"\x1b[m\n"))
    assert "f32[\\x1b[m\\n, 3]" in repr(ngimport.load(path))
    path.write_bytes(path.read_bytes().replace(b"Neg", b"\x1bc\n"))
    with pytest.raises(ngimport.Error, match=r"unsupported operator: \\x1bc\\n\n"):
        ngimport.load(path)


def test_an_archive_unpacks_no_more_than_the_limits_allow(negation, refused, tmp_path):
    model, zeros = negation("N, M"), np.zeros((40, 2**18), np.float32)
    np.savez_compressed(tmp_path / "packed.npz", x=zeros)
    np.savez(tmp_path / "stored.npz", x=zeros)
    ngimport.set_limits(memory="1MiB")
    with refused("memory"):
        ngimport.read_feeds(model, tmp_path / "packed.npz")
    assert ngimport.read_feeds(model, tmp_path / "stored.npz")["x"].shape == zeros.shape


@pytest.mark.parametrize("read", [ngimport.read_feeds, ngimport.Model.run_batches])
@pytest.mark.parametrize(
    "header", ["{'descr': (((", "{[]: 1}", str({"descr": "<f4", "fortran_order": False, "shape": (10**30, 3)})]
)
def test_a_damaged_header_is_an_error(negation, tmp_path, read, header):
    (tmp_path / "x.npy").write_bytes(b"\x93NUMPY\1\0" + bytes([len(header), 0]) + header.encode())
    with pytest.raises(ngimport.Error, match=r"x\.npy: (its arrays cannot be read|it is truncated)"):
        read(negation("N, 3"), tmp_path / "x.npy")


def test_a_recordings_header_may_nest_without_end(negation, tmp_path):
    np.savez(tmp_path / "recording.npz", recording=np.array("[" * 100_000))
    with pytest.raises(ngimport.Error, match="header is damaged"):
        ngimport.read_feeds(negation("N, 3"), tmp_path / "recording.npz")
