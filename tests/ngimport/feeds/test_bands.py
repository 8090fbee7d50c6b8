"""Images with more than 8 bits, a band of data, or an unusual order of storage."""

import struct
import sys
import zlib

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose
from PIL import Image

import ngimport

BANDS = np.random.default_rng(0).integers(0, 2**16, (3, 5, 4), np.uint16)
BYTES = BANDS.astype(np.uint8)
STORAGE = pytest.mark.parametrize(
    "storage", [{}, {"compression": "zlib"}, {"byteorder": ">"}, {"compression": "zlib", "byteorder": ">"}], ids=str
)


@pytest.fixture
def read(onnx_model, tmp_path):
    def read(channels, size="H, W", **options):
        model = onnx_model(f"float[1, {size}, {channels}] x")
        return ngimport.read_feeds(model, tmp_path / "image", layout="NHWC", **options)["x"][0]

    return read


@pytest.fixture
def save_tiff(tmp_path):
    def save(values, photometric, planar=False, **settings):
        stored = values[..., 0] if values.shape[-1] == 1 else np.moveaxis(values, -1, 0) if planar else values
        order = None if stored.ndim == 2 else "separate" if planar else "contig"
        tifffile.imwrite(tmp_path / "image", stored, photometric=photometric, planarconfig=order, **settings)

    return save


@pytest.mark.parametrize("fit", ["crop", "stretch", "pad"])
def test_a_fourth_band_does_not_weigh_the_others_in_resizing(read, tmp_path, fit):
    pixels = np.full((8, 16, 4), (40, 120, 200, 3), np.uint8)
    pixels[:, :8, 3] = 0
    Image.fromarray(pixels).save(tmp_path / "image", "PNG")
    assert read(4, "4, 4", fit=fit)[1, [0, 3]].tolist() == [[40, 120, 200, 0], [40, 120, 200, 3]]


@STORAGE
@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize(("values", "white"), [(BYTES, 255), (BANDS, 65535)], ids=["8 bits", "16 bits"])
@pytest.mark.parametrize(
    ("photometric", "extra"),
    [("rgb", []), ("rgb", ["unspecified"]), ("rgb", ["unassalpha"]), ("rgb", ["assocalpha"]), ("minisblack", [0] * 3)],
)
def test_every_band_is_read_as_it_is_stored(read, save_tiff, photometric, extra, values, white, planar, storage):
    values = values[..., : 4 if extra else 3]
    save_tiff(values, photometric, planar, extrasamples=extra, **storage)
    assert_allclose(read(values.shape[-1]), values / white * 255, rtol=1e-6)


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("factor", [np.uint8(1), np.uint16(257)])
@pytest.mark.parametrize(
    ("extra", "expected"),
    [("unspecified", [0, 10, 50]), ("unassalpha", [204, 206, 214]), ("assocalpha", [204, 214, 254])],
)
def test_an_input_of_three_channels_tells_data_from_alpha(read, save_tiff, extra, expected, factor, planar):
    save_tiff(np.full((2, 2, 4), (0, 10, 50, 51), np.uint8) * factor, "rgb", planar, extrasamples=[extra])
    assert_allclose(read(3)[0, 0], expected, atol=1e-4)


def test_a_png_keeps_all_16_bits_of_its_colours(read, tmp_path):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in BANDS))
    chunks = chunk(b"IHDR", struct.pack(">2I5B", 5, 3, 16, 6, 0, 0, 0)) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    (tmp_path / "image").write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)
    assert_allclose(read(4), BANDS / 257, rtol=1e-6)


@STORAGE
@pytest.mark.parametrize(("values", "white"), [(BYTES, 255), (BANDS, 65535)], ids=["8 bits", "16 bits"])
def test_white_is_zero(read, save_tiff, values, white, storage):
    save_tiff(values[..., :1], "miniswhite", **storage)
    assert_allclose(read(1), 255 - values[..., :1] / white * 255, atol=1e-4)


@STORAGE
@pytest.mark.parametrize(
    ("dtype", "row"),
    [
        ("i1", [-128, -1, 127]),
        ("i2", [-1024, 0, 3071]),
        ("i4", [-70000, 1, 2]),
        ("u4", [2**31, 0, 1]),
        ("f4", [-0.5, 0, 9]),
    ],
)
def test_values_without_a_range_are_taken_as_they_are(read, save_tiff, dtype, row, storage):
    save_tiff(np.array(row, dtype).reshape(1, 3, 1), "minisblack", **storage)
    assert read(1).ravel().tolist() == row


@pytest.mark.parametrize("dtype", ["u1", "i1"], ids=["by Pillow", "by tifffile"])
@pytest.mark.parametrize(
    ("orientation", "shown"),
    {
        2: [[3, 2, 1], [6, 5, 4]],
        3: [[6, 5, 4], [3, 2, 1]],
        4: [[4, 5, 6], [1, 2, 3]],
        5: [[1, 4], [2, 5], [3, 6]],
        6: [[4, 1], [5, 2], [6, 3]],
        7: [[6, 3], [5, 2], [4, 1]],
        8: [[3, 6], [2, 5], [1, 4]],
    }.items(),
)
def test_uncompressed_grey_is_turned_upright(read, save_tiff, orientation, shown, dtype):
    stored = np.array([[1, 2, 3], [4, 5, 6]], dtype)[..., None]
    save_tiff(stored, "minisblack", extratags=[(274, "H", 1, orientation, True)])
    assert read(1)[..., 0].tolist() == shown


def test_what_cannot_be_read_rightly_is_named(read, save_tiff, monkeypatch):
    save_tiff(np.zeros((2, 2, 1), np.int16), "miniswhite")
    with pytest.raises(ngimport.Error, match="16-bit signed MINISWHITE samples, which is not supported"):
        read(1)
    save_tiff(BANDS, "minisblack", extrasamples=[0] * 3)
    with pytest.raises(ngimport.Error, match="it has 4 bands, and the input takes 3"):
        read(3)
    monkeypatch.setitem(sys.modules, "tifffile", None)
    with pytest.raises(ngimport.Error, match="pip install tifffile"):
        read(4)


@pytest.mark.parametrize("kind", [{"imagej": True}, {"ome": True, "photometric": "minisblack"}], ids=str)
def test_channels_on_pages_of_their_own(read, tmp_path, kind):
    pages = np.moveaxis(BYTES[..., :3], -1, 0)
    tifffile.imwrite(tmp_path / "image", pages, metadata={"axes": "CYX"}, **kind)
    assert read(3).tolist() == BYTES[..., :3].tolist()
    tifffile.imwrite(tmp_path / "image", np.stack([pages] * 2), metadata={"axes": "ZCYX"}, **kind)
    with pytest.raises(ngimport.Error, match="a stack of images with the axes ZCYX"):
        read(3)
