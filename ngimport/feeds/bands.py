"""Images that are more than 8 bits of grey or colour, as cameras, microscopes and satellites make them."""

from __future__ import annotations

from typing import Any, BinaryIO, NamedTuple

import numpy as np

from frontends.common.input_rows import counted
from ngcore.support.dtypes import FLOAT32, Array
from ngcore.support.errors import Error
from ngcore.support.limits import require_tensor

UPRIGHT = "rotated by its EXIF orientation"
ON_WHITE = "transparent pixels composited on white"
OPAQUE = "a fourth channel of 255 added"

# ITU-R BT.601, as Pillow has it.
_LUMA = np.array([0.299, 0.587, 0.114], FLOAT32)
_SAMPLE_KINDS = {"u": "unsigned", "i": "signed", "f": "floating-point", "b": "unsigned"}


class Bands(NamedTuple):
    # [height, width, band], on the scale of 0 to 255.
    values: Array
    # Whether the first three are red, green and blue.
    is_colour: bool
    # Whether the last is opacity, and whether the others are already multiplied by it.
    has_alpha: bool
    is_premultiplied: bool = False

    @staticmethod
    def of(
        stored: Array, bits: int | None, steps: list[str], is_colour: bool = False, has_alpha: bool = False
    ) -> Bands:
        """Unsigned values of so many `bits` span the scale. Others have no range to go by."""
        values = stored.astype(FLOAT32)
        if bits is None:
            steps.append("signed, 32-bit or floating-point values used as pixels without scaling")
        elif bits != 8:
            steps.append(f"{bits} bits scaled to 255")
            values /= (2**bits - 1) / 255
        return Bands(values, is_colour, has_alpha)

    def as_channels(self, channels: int | None, steps: list[str]) -> list[Array]:
        values, count = self.values, self.values.shape[-1]
        if channels == count or (channels is None and not self.has_alpha and count in (1, 3, 4)):
            return list(np.moveaxis(values, -1, 0))
        colours, fourth = values[..., : 3 if self.is_colour else 1], np.full_like(values[..., :1], 255)
        data_bands = count - colours.shape[-1] - self.has_alpha
        if data_bands and (channels == 4 or not self.is_colour):
            raise Error(f"it has {counted(count, 'band')}, and the input takes {channels or '1, 3 or 4'}")
        if data_bands:
            steps.append("bands after the third left out")
        if self.has_alpha and channels == 4:
            fourth = values[..., -1:]
        elif self.has_alpha and (opacity := values[..., -1:] / 255).min() < 1:
            steps.append(ON_WHITE)
            colours = colours * (1 if self.is_premultiplied else opacity) + 255 * (1 - opacity)
        elif channels == 4:
            steps.append(OPAQUE)
        planes = list(np.moveaxis(colours, -1, 0))
        if channels == 1 and self.is_colour:
            return [colours @ _LUMA]
        return [*planes * (3 // len(planes)), fourth[..., 0]][:channels] if channels else planes


def read_tiff(file: BinaryIO, steps: list[str]) -> Bands:
    """The first picture, upright."""
    try:
        import tifffile
    except ImportError:
        raise Error(
            "this TIFF file is planar, signed, white-is-zero or has bands of data, which Pillow misreads",
            "Install tifffile, with `pip install tifffile`.",
        ) from None
    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        page = tiff.pages.first
        # Microscopes keep each channel on a page of its own.
        axes = tiff.series[0].axes if len(tiff.pages) > 1 else ""
        if "C" in axes and axes != "CYX":
            raise Error(f"this is a stack of images with the axes {axes}", "Save one plane of it, with its channels.")
        pages = [each.aspage() for each in tiff.series[0].pages if each] if axes == "CYX" else [page]
        steps += ["first frame only"] * (len(tiff.pages) > len(pages))
        colours = getattr(page.photometric, "name", page.photometric)
        kind = _SAMPLE_KINDS.get(getattr(page.dtype, "kind", ""))
        described = f"a TIFF file of {page.bitspersample}-bit {kind or 'other'} {colours} samples"
        has_range = kind == "unsigned" and page.bitspersample <= 16
        if not kind or page.imagedepth > 1 or colours not in ("MINISBLACK", "RGB", "MINISWHITE" * has_range):
            raise Error(f"this is {described}, which is not supported", "Save its values with `numpy.save`.")
        require_tensor((len(pages), *page.shaped), max(FLOAT32.itemsize, page.dtype.itemsize), "an image")
        try:
            # Its axes are [plane, depth, height, width, sample], and the bands are the first or the last.
            stored = np.concatenate([plane for each in pages for plane in each.asarray(squeeze=False)[:, 0]], -1)
        except (ValueError, ImportError, NotImplementedError) as error:
            hint = "Install that with `pip install imagecodecs`." if "imagecodecs" in str(error) else ""
            raise Error(f"this is {described}, and it cannot be decoded: {error}", hint) from None
        stored = _upright(stored, page.tags.valueof("Orientation", 1), steps)
        last = page.extrasamples[-1] if page.extrasamples and has_range else tifffile.EXTRASAMPLE.UNSPECIFIED
        bands = Bands.of(stored, page.bitspersample if has_range else None, steps, colours == "RGB", bool(last))
    if colours == "MINISWHITE":
        steps.append("inverted, since its zero is white")
        bands.values[..., 0] = 255 - bands.values[..., 0]
    return bands._replace(is_premultiplied=last == tifffile.EXTRASAMPLE.ASSOCALPHA)


def _upright(values: Array, orientation: Any, steps: list[str]) -> Array:
    """From 5 on, the stored rows are the picture's columns."""
    if orientation not in range(2, 9):
        return values
    steps.append(UPRIGHT)
    values = values.swapaxes(0, 1) if orientation >= 5 else values
    return values[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
