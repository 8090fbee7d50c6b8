"""Images and sound. The files are written out here, since TensorFlow's encoders make few of the kinds that exist."""

import struct
import zlib

import numpy as np
import tensorflow.compat.v1 as tf
from drawing import IS_VERSION_2

# By PNG's colour type: the channels, and the depths that it may have.
PNG_KINDS = {0: (1, [1, 2, 4, 8, 16]), 2: (3, [8, 16]), 3: (1, [1, 2, 4, 8]), 4: (2, [8, 16]), 6: (4, [8, 16])}


def pixels(draw, channels, top=255, longest=40):
    return draw.random.randint(0, top + 1, [*draw.integers(2, 1, longest), channels])


def fed_file(draw, data):
    return draw.fed(np.array(data, object), np.array(data[: draw.integer(0, len(data) // 2)], object))


def jpeg_file(draw, channels):
    settings = {"quality": draw.integer(30, 100), "progressive": draw.chance(), "chroma_downsampling": draw.chance(0.7)}
    # The fast transform overflows on loud noise, in a way that depends on the processor.
    image = (pixels(draw, channels, 120) + draw.random.randint(0, 136, channels)).astype("uint8")
    with tf.Graph().as_default(), tf.Session() as session:
        return session.run(tf.image.encode_jpeg(image, **settings))


def png_file(draw):
    kind = draw.choice(sorted(PNG_KINDS))
    channels, depth = PNG_KINDS[kind][0], draw.choice(PNG_KINDS[kind][1])
    image = pixels(draw, channels, 2**depth - 1, 9)
    bits = (image[..., None] >> np.arange(depth)[::-1] & 1).reshape(len(image), -1)
    chunks = [(b"IHDR", struct.pack(">IIBBBBB", image.shape[1], len(image), depth, kind, 0, 0, 0))]
    if depth < 16 and draw.chance(0.3):
        chunks.append(draw.choice([(b"gAMA", struct.pack(">I", 45455)), (b"sRGB", b"\0")]))
    if kind == 3:
        chunks.append((b"PLTE", draw.random.bytes(3 * 2**depth)))
    if kind < 4 and draw.chance(0.4):
        alphas = draw.random.bytes(draw.integer(1, 2**depth))
        chunks.append((b"tRNS", alphas if kind == 3 else image[0, 0].astype(">u2").tobytes()))
    chunks += [(b"IDAT", zlib.compress(b"".join(b"\0" + np.packbits(row).tobytes() for row in bits))), (b"IEND", b"")]
    draw.notes.append("PNG of type %d and %d bits with %s" % (kind, depth, [name for name, _ in chunks[1:-2]]))
    framed = (struct.pack(">I", len(x)) + name + x + struct.pack(">I", zlib.crc32(name + x)) for name, x in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def gif_file(draw, frames):
    """With 128 colours a code is a byte, for as long as the table is cleared before each pixel."""
    height, width = draw.integers(2, 2, 7)
    data = b"GIF89a" + struct.pack("<HHBBB", width, height, 0xF6, 0, 0) + draw.random.bytes(3 * 128)
    for number in range(frames):
        top, left = draw.integers(2, 0, int(number > 0))
        codes = b"".join(bytes([128, draw.integer(0, 5)]) for _ in range((height - top) * (width - left))) + b"\x81"
        # TensorFlow 1.15 treats a transparent pixel otherwise than later versions.
        flags = 4 * draw.integer(0, 3) + (draw.chance() and IS_VERSION_2)
        data += b"!\xf9\x04" + struct.pack("<BHBB", flags, 5, 2, 0)
        data += b"," + struct.pack("<HHHHB", left, top, width - left, height - top, 0)
        data += bytes([7, len(codes)]) + codes + b"\0"
    return data + b";"


def bmp_file(draw):
    image = pixels(draw, draw.choice([1, 3, 4]), longest=7).astype("uint8")
    (height, width, channels), sign = image.shape, draw.choice([1, -1])
    rows = b"".join(row.tobytes() + bytes(-row.size % 4) for row in image)
    header = struct.pack("<IIIIiiHH24x", 54 + len(rows), 0, 54, 40, width, sign * height, 1, 8 * channels)
    return b"BM" + header + rows


def jpeg(draw):
    file, is_fast = fed_file(draw, jpeg_file(draw, draw.choice([1, 3, 3, 3]))), draw.chance(0.7)
    if draw.chance(0.1):
        return draw.op("ExtractJpegShape", contents=file, output_type=draw.choice("int32 int64"))
    settings = {"channels": draw.choice([0, 1, 3, 3]), "dct_method": "" if is_fast else "INTEGER_ACCURATE"}
    # With the accurate transform, Pillow gives neither unsmoothed colours nor those at a crop's edges.
    settings.update(fancy_upscaling=not is_fast or draw.chance(0.7))
    if is_fast and draw.chance(0.4):
        window = draw.setting(draw.integers(2, 0, 17) + draw.integers(2, 1, 18), "int32")
        return draw.op("DecodeAndCropJpeg", contents=file, crop_window=window, **settings)
    return draw.op("DecodeJpeg", contents=file, ratio=draw.choice([1, 1, 1, 2, 4, 8]), **settings)


def png(draw):
    settings = {"channels": draw.choice([0, 1, 3, 4]), "dtype": draw.choice("uint8 uint8 uint16")}
    return draw.op("DecodePng", contents=fed_file(draw, png_file(draw)), **settings)


def gif(draw):
    return draw.op("DecodeGif", contents=fed_file(draw, gif_file(draw, draw.integer(1, 3))))


def any_image(draw):
    operator = draw.choice(["DecodeJpeg", "DecodePng", "DecodeBmp"] + ["DecodeImage"] * 3 * IS_VERSION_2)
    makers = [png_file, bmp_file, lambda draw: jpeg_file(draw, 3), lambda draw: gif_file(draw, draw.integer(1, 2))]
    data, settings = draw.choice(makers)(draw), {"channels": draw.choice([0, 1, 3, 4])}
    if operator == "DecodeImage":
        is_bmp, is_gif = data.startswith(b"BM"), data.startswith(b"GIF")
        # TensorFlow miscounts the bytes of a BMP that it must convert.
        settings.update(dtype="uint8" if is_bmp else draw.choice("uint8 uint16 float32"))
        settings.update(expand_animations=not is_gif and draw.chance())
    return draw.op(operator, contents=fed_file(draw, data), **settings)


def encoded_image(draw):
    image = draw.fed((pixels(draw, draw.choice([1, 3]), 120) + 60).astype("uint8"))
    if draw.chance():
        return tf.image.decode_png(draw.op("EncodePng", image=image, compression=draw.integer(-1, 9)))
    if draw.chance():
        quality = draw.setting(draw.integer(5, 100), "int32")
        return tf.image.decode_jpeg(draw.op("EncodeJpegVariableQuality", images=image, quality=quality))
    settings = {"quality": draw.integer(5, 100), "progressive": draw.chance(), "chroma_downsampling": draw.chance()}
    return tf.image.decode_jpeg(draw.op("EncodeJpeg", image=image, **settings))


def wav(draw):
    count, channels, rate = draw.integer(0, 30), draw.integer(1, 3), draw.choice([8000, 16000, 44100])
    if draw.chance(0.3):
        samples = draw.input([count + 1, channels])
        draw.hardship.avoid("nan", "empty")
        return draw.op("EncodeWav", audio=samples, sample_rate=draw.setting(rate, "int32"))
    header = struct.pack("<HHIIHH", 1, channels, rate, 2 * channels * rate, 2 * channels, 16) + b"\0\0" * draw.chance()
    chunks = [
        (b"fmt ", header),
        *[(b"LIST", b"INFO")] * draw.chance(),
        (b"data", draw.random.bytes(2 * count * channels)),
    ]
    body = b"WAVE" + b"".join(name + struct.pack("<I", len(x)) + x for name, x in chunks)
    wanted = {"desired_channels": draw.choice([-1, 1, 2, 4]), "desired_samples": draw.choice([-1, 5, 40])}
    return draw.op("DecodeWav", contents=fed_file(draw, b"RIFF" + struct.pack("<I", len(body)) + body), **wanted)


def spectrogram(draw):
    draw.hardship.avoid("infinity", "overflow")
    settings = {"window_size": draw.integer(2, 40), "stride": draw.integer(1, 45), "magnitude_squared": draw.chance()}
    # TensorFlow 1.15 carries the end of one channel over into the next.
    channels = draw.integer(1, 1 + IS_VERSION_2)
    if not IS_VERSION_2:
        draw.hardship.avoid("misfit", "empty")
    return draw.op("AudioSpectrogram", input=draw.input([draw.integer(1, 150), channels]), **settings)


def mfcc(draw):
    draw.hardship.avoid("nan", "infinity")
    power = np.square(draw.array([draw.integer(1, 2), draw.integer(1, 4), draw.choice([9, 33, 129, 257])]))
    bands = draw.integer(1, 40)
    return draw.op(
        "Mfcc",
        spectrogram=draw.fed(power),
        sample_rate=draw.setting(draw.choice([8000, 16000, 22050, 44100]), "int32"),
        lower_frequency_limit=draw.choice([0.0, 20.0, 125.0]),
        upper_frequency_limit=draw.choice([3000.0, 4000.0, 4000.0, 7600.0]),
        filterbank_channel_count=bands,
        dct_coefficient_count=draw.integer(1, bands),
    )


FAMILIES = [jpeg, png, gif, any_image, encoded_image, wav, spectrogram, mfcc]
