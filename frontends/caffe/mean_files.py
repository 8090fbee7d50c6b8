"""The mean image that Caffe's `compute_image_mean` writes, usually as mean.binaryproto."""

from __future__ import annotations

from pathlib import Path

from frontends.caffe.binary_form import parse_binary
from frontends.caffe.blobs import StoredBlob
from frontends.common.folders import contents
from frontends.common.foreign_files import explain_lfs_pointer
from ngcore.support.dtypes import Array
from ngcore.support.errors import Error


def read_mean_image(path: Path) -> Array:
    """[height, width, channels], with colours in the order BGR."""
    explain_lfs_pointer(data := contents(path))
    try:
        blob = StoredBlob(parse_binary(data, "Blob"))
        mean = blob.read()
    except Error as error:
        raise Error("this is not a Caffe mean file (.binaryproto)", error.message) from None
    if not mean.size or mean.ndim < 3 or mean.shape[:-3] not in ((), (1,)):
        raise Error(f"it holds an array of shape {list(mean.shape)}, and a mean image is [channels, height, width]")
    return mean.reshape(mean.shape[-3:]).transpose(1, 2, 0).copy()
