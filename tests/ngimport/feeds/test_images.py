import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ngimport

MODELS = Path(__file__).parents[3] / "models"
PIXELS = np.arange(2 * 4 * 3, dtype=np.uint8).reshape(2, 4, 3) * 10
FILTER = {"w": np.ones((5, 3, 1, 1), np.float32)}


@pytest.fixture
def read(onnx_model, tmp_path):
    def read(image=None, declared="float[N, H, W, 3]", body="y = Identity(x)", weights=FILTER, save=None, **options):
        settings = dict(save or {})
        path = tmp_path / settings.pop("name", "image.png")
        (image or Image.fromarray(PIXELS)).save(path, **settings)
        return ngimport.read_feeds(onnx_model(f"{declared} x", body, weights), path, **options)

    return read


@pytest.mark.parametrize(
    ("declared", "body", "expected"),
    [
        ("N, C, H, W", "y = Conv(x, w)", PIXELS.transpose(2, 0, 1)[None]),
        ("N, A, B, C", "t = Transpose<perm = [0, 3, 1, 2]>(x)  s = Neg(t)  y = Conv(s, w)", PIXELS[None]),
        ("N, A, B, C", "t = Transpose<perm = [0, 3, 2, 1]>(x)  y = Conv(t, w)", PIXELS.swapaxes(0, 1)[None]),
        (
            "A, B, C",
            "a = Constant<value_ints = [0]>()  u = Unsqueeze(x, a)  y = Conv(u, w)",
            PIXELS.transpose(2, 0, 1),
        ),
        (
            "N, 24",
            "s = Constant<value_ints = [-1, 3, 2, 4]>()  r = Reshape(x, s)  y = Conv(r, w)",
            PIXELS.transpose(2, 0, 1).reshape(1, 24),
        ),
    ],
)
def test_the_first_convolution_shows_the_layout(read, declared, body, expected):
    feeds = read(declared=f"float[{declared}]", body=body)
    assert feeds["x"].tolist() == expected.tolist()
    assert "(Conv) reads it" in feeds.notes[0]


@pytest.mark.parametrize(
    "path", ["onnx/digits.onnx", "tensorflow/digits", "caffe2/predict_net.pb", "cntk/digits.model"]
)
def test_a_picture_of_a_digit_gives_what_its_array_does(tmp_path, path):
    model = ngimport.load(MODELS / path)
    (name,) = model.inputs
    sample = np.load((MODELS / path).parent / "samples.npz")[name][:1]
    pixels = np.rint(sample * 240).astype(np.uint8)
    Image.fromarray(pixels.reshape(8, 8)).save(tmp_path / "digit.png")
    feeds = ngimport.read_feeds(model, tmp_path / "digit.png", scale=1 / 240)
    np.testing.assert_allclose(model(feeds[name]), model(sample), atol=1e-6)


@pytest.mark.parametrize("flatten", ["f = Flatten(c)", "s = Constant<value_ints = [-1, 20]>()  f = Reshape(c, s)"])
def test_a_size_that_only_a_dense_layer_dictates(read, flatten):
    weights = {**FILTER, "dense": np.ones((20, 2), np.float32)}
    model = {"declared": "float[N, C, H, W]", "body": f"c = Conv(x, w)  {flatten}  y = MatMul(f, dense)"}
    assert read(**model, weights=weights)["x"].shape == (1, 3, 2, 2)
    assert read(Image.new("RGB", (4, 1)), **model, weights=weights)["x"].shape == (1, 3, 1, 4)


def test_a_layout_that_nothing_shows_must_be_stated(read):
    with pytest.raises(ngimport.Error, match="its image layout cannot be inferred"):
        read(declared="float[N, 3, 4, 3]")
    assert read(declared="float[N, A, B, C]", layout="NCHW")["x"].shape == (1, 3, 2, 4)


def test_mean_and_scale_follow_the_channel_order(read):
    feeds = read(mean=[1, 2, 3], scale=0.5, channel_order="bgr")
    assert feeds["x"][0, 0, 1].tolist() == [(50 - 1) / 2, (40 - 2) / 2, (30 - 3) / 2]
    assert "BGR; (pixel − [1, 2, 3]) × 0.5" in feeds.notes[0]


def test_the_defaults_are_stated_too(read):
    assert "RGB; pixels left at 0 to 255 (mean 0, scale 1" in read().notes[0]


@pytest.mark.parametrize(
    ("fit", "expected", "told"),
    [
        (None, [[20, 30], [20, 30]], "cropped about the centre"),
        # Bilinear weights of 3, 3 and 1 sevenths.
        ("stretch", [[17, 33], [17, 33]], "stretched"),
        ("pad", [[17, 33], [0, 0]], "padded with black"),
    ],
)
def test_fitting_a_wide_image_into_a_square(read, fit, expected, told):
    feeds = read(Image.fromarray(np.uint8([[10, 20, 30, 40]] * 2)), "uint8[N, 2, 2, 1]", fit=fit)
    assert feeds["x"][0, ..., 0].tolist() == expected
    assert told in feeds.notes[0]


def test_a_free_side_keeps_the_proportions(read):
    assert read(declared="float[N, 6, W, 3]")["x"].shape == (1, 6, 12, 3)


def test_exif_rotation(read):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be shown turned clockwise
    feeds = read(save={"exif": exif})
    assert feeds["x"][0].tolist() == np.rot90(PIXELS, -1).tolist()
    assert "rotated by its EXIF" in feeds.notes[0]


def palette():
    image = Image.new("P", (1, 1), 1)
    image.putpalette([0, 0, 0, 9, 8, 7])
    return image


@pytest.mark.parametrize(
    ("image", "save", "channels", "expected"),
    [
        (Image.new("L", (1, 1), 7), {}, 3, [7, 7, 7]),
        (Image.new("1", (1, 1), 1), {}, 1, [255]),
        (Image.new("RGB", (1, 1), (100, 0, 0)), {}, 1, [30]),
        (Image.new("RGB", (1, 1), (1, 2, 3)), {"name": "no extension", "format": "PNG"}, 4, [1, 2, 3, 255]),
        (palette(), {}, 3, [9, 8, 7]),
        (palette(), {"transparency": 1}, 3, [255, 255, 255]),
        (Image.new("RGBA", (1, 1), (0, 0, 255, 51)), {}, 3, [204, 204, 255]),
        (Image.new("RGBA", (1, 1), (0, 0, 255, 51)), {}, 4, [0, 0, 255, 51]),
        (Image.new("LA", (1, 1), (0, 51)), {}, 1, [204]),
        (Image.new("I;16", (1, 1), 257 * 40), {}, 3, [40, 40, 40]),
        (Image.new("I;16", (1, 1), 257 * 40), {"name": "deep.pgm"}, 1, [40]),
        (Image.new("CMYK", (1, 1), (255, 0, 55, 0)), {"name": "print.tif"}, 3, [0, 255, 200]),
    ],
)
def test_colour_modes(read, image, save, channels, expected):
    assert read(image, f"float[1, H, W, {channels}]", save=save)["x"].ravel().tolist() == expected


def test_a_folder_or_several_files_make_a_batch(onnx_model, tmp_path):
    paths = [tmp_path / "a.png", tmp_path / "b.bmp"]
    for shade, path in enumerate(paths, 1):
        Image.new("L", (shade, shade), shade).save(path)
    model = onnx_model("float[N, 4] x")
    for files in (tmp_path, paths, {"x": paths}):
        feeds = ngimport.read_feeds(model, files)
        assert (feeds["x"].tolist(), feeds.files) == ([[1] * 4, [2] * 4], list(map(str, paths)))
    with pytest.raises(ngimport.Error, match="takes 1 of them at a time, not 2"):
        ngimport.read_feeds(onnx_model("float[1, 1, 2, 2] x"), paths)
    with pytest.raises(ngimport.Error, match="the images differ in size"):
        ngimport.read_feeds(onnx_model("float[N, 1, H, W] x"), paths)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mean": [1, 2]}, "--mean takes one finite number, or one for each of the 3 channels"),
        ({"channel_order": "grb"}, "--channel-order takes one of 'rgb', 'bgr'"),
        ({"layout": "NHW"}, "the layout 'NHW' does not fit"),
        ({"declared": "uint8[N, H, W, 3]", "scale": 1 / 255}, "must be whole numbers"),
        ({"declared": "float[N, 7, H, W]", "layout": "NCHW"}, "the input has 7 channels"),
    ],
)
def test_options_that_do_not_fit(read, options, message):
    with pytest.raises(ngimport.Error, match=message):
        read(**options)


def test_a_truncated_image(read, tmp_path):
    read(Image.effect_noise((64, 64), 50))
    (tmp_path / "image.png").write_bytes((tmp_path / "image.png").read_bytes()[:999])
    with pytest.raises(ngimport.Error, match=r"image\.png: the image cannot be read"):
        ngimport.read_feeds(tmp_path / "model.onnx", tmp_path / "image.png")


def test_without_pillow(read, monkeypatch, tmp_path):
    read()
    monkeypatch.delitem(sys.modules, "ngimport.feeds.image_files")
    monkeypatch.setitem(sys.modules, "PIL", None)
    with pytest.raises(ngimport.Error, match="pip install pillow"):
        ngimport.read_feeds(tmp_path / "model.onnx", tmp_path / "image.png")
