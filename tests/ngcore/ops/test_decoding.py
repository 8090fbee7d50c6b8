"""Images and sound, against Pillow's own decoding and against sums written out."""

import io
import struct
import wave
import zlib

import numpy as np
import pytest
from PIL import Image

from ngcore import ops
from ngcore.ops import audio
from ngcore.ops.decoding.images import decode_image
from ngcore.ops.decoding.packed import decode_raw
from ngcore.ops.decoding.sound import decode_wav
from ngcore.support.errors import Error
from ngcore.support.media import ImageDecoding

FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP")
NOISE = np.random.default_rng(0).integers(0, 256, (21, 35, 3), np.uint8)


def text(data):
    return ops.constant(np.array(data, object))


def file_of(pixels, format, **settings):
    Image.fromarray(pixels).save(file := io.BytesIO(), format, **settings)
    return file.getvalue()


def decoded(data, **settings):
    return ops.known(decode_image(text(data), ImageDecoding(FORMATS, **settings)))


def wav_of(samples):
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((len(samples[0]), 2, 8000, 0, "NONE", ""))
        writer.writeframes(np.array(samples, "<i2").tobytes())
    return file.getvalue()


@pytest.mark.parametrize("format", FORMATS)
def test_pixels_are_those_of_pillow(format):
    data = file_of(NOISE, format)
    assert np.array_equal(decoded(data, channels=3, raw_bmp=True), Image.open(io.BytesIO(data)).convert("RGB"))


@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
def test_colours_are_interpolated_as_libjpeg_does(subsampling):
    """On flat blocks the two transforms agree, which leaves the steps that are done here."""
    data = file_of(NOISE[:3, :3].repeat(16, 0).repeat(16, 1), "JPEG", quality=100, subsampling=subsampling)
    assert np.array_equal(decoded(data, fast=True), Image.open(io.BytesIO(data)))


def test_a_png_keeps_16_bits_or_their_high_byte():
    data = file_of(np.array([[0x1234, 0xFF01]], np.uint16), "PNG")
    assert decoded(data, dtype=np.dtype(np.uint16)).ravel().tolist() == [0x1234, 0xFF01]
    assert decoded(data).ravel().tolist() == [0x12, 0xFF]


@pytest.mark.parametrize("side", [20_000, 65_000])
def test_a_small_file_cannot_declare_a_huge_image(side):
    jpeg, png, gif = (file_of(NOISE, format) for format in FORMATS[:3])
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    frame = jpeg.index(b"\xff\xc0") + 5
    for data in (
        png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:],
        jpeg[:frame] + struct.pack(">HH", side, side) + jpeg[frame + 4 :],
        gif[:6] + struct.pack("<HH", side, side) + gif[10:],
    ):
        with pytest.raises(Error, match=r"too many for its|the limit 'tensor'"):
            decoded(data)


@pytest.mark.parametrize("format", [*FORMATS, "WAV"])
def test_damage_gives_an_error_or_a_result(format):
    data = wav_of([[1, 2]] * 9) if format == "WAV" else file_of(NOISE[:9, :9], format)
    decode = (lambda x: ops.known(decode_wav(text(x))[0])) if format == "WAV" else decoded
    with pytest.raises(Error):
        decode(data[: len(data) // 2])
    generator, refusals = np.random.default_rng(0), []
    for place in generator.integers(len(data), size=100):
        try:
            assert decode(data[:place] + generator.bytes(2) + data[place + 2 :]).ndim > 1
        except Error as error:
            refusals.append(error.message)
    assert not [message for message in refusals if " failed on " in message]


def test_a_sound_is_padded_and_its_last_channel_repeated():
    samples, rate = map(ops.known, decode_wav(text(wav_of([[16384, -8192]])), samples=2, channels=3))
    assert (samples.tolist(), rate) == ([[0.5, -0.25, -0.25], [0, 0, 0]], 8000)


def test_raw_numbers():
    pairs = text([b"\1\0\0\2", b"\0\0\3\0"])
    assert ops.known(decode_raw(pairs, np.dtype("int16"), big_endian=True)).tolist() == [[256, 2], [0, 768]]
    with pytest.raises(Error, match="of one length"):
        ops.known(decode_raw(text([b"ab", b"a"]), np.dtype("uint8")))


def test_a_spectrogram_is_that_of_each_window():
    x = np.random.default_rng(0).standard_normal((20, 1)).astype("f")
    hann = np.sin(np.pi * np.arange(6) / 6) ** 2
    expected = [[abs(np.fft.rfft(x[start : start + 6, 0] * hann, 8)) for start in (0, 5, 10)]]
    np.testing.assert_allclose(ops.known(audio.spectrogram(ops.constant(x), 6, 5, False)), expected, rtol=1e-6)


def test_the_cepstrum_of_one_band():
    """Its triangle spans 0 to 4000 Hz, and only the bin of 2000 Hz is inside."""
    height = 2 - 2 * np.log1p(2000 / 700) / np.log1p(4000 / 700)
    found = audio.mfcc(ops.constant([[[4, 9, 25]]], "float32"), ops.constant(8000), 0, 4000, 1, 1)
    np.testing.assert_allclose(ops.known(found), [[[np.sqrt(2) * np.log(3 * height)]]], rtol=1e-6)
