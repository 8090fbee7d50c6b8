"""Files that users may take for a model that ngimport reads, and what to do about each."""

from __future__ import annotations

import re

from ngcore.support.errors import Error

_PYTORCH = "In PyTorch, `torch.onnx.export` writes an ONNX file, which ngimport reads."
_UNPACK = "Unpack it, and pass the model that is inside."

_HEAD = 4096

_ARCHIVES = {
    "zip": rb"PK(\x03\x04|\x05\x06|\x07\x08)",
    "tar": rb".{257}ustar(\x0000|  \x00)",
    "gzip": rb"\x1f\x8b\x08",
    "bzip2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ\x00",
    "7z": rb"7z\xbc\xaf\x27\x1c",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "rar": rb"Rar!\x1a\x07",
}

# Patterns for a file's first bytes, tried in order.
_MAGIC = [
    (rb"....ORTM", "a model in onnxruntime's own format", "Use the ONNX file that it was made from."),
    (rb"PK\x03\x04.{26}[^/]*/(data\.pkl|data/|code/|version|\.format_version)", "a PyTorch file", _PYTORCH),
    (rb"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20", "a PyTorch file", _PYTORCH),
    (
        rb"PK\x03\x04.{26}[^\x00]*?\.npy|\x93NUMPY",
        "a file of NumPy arrays, not a model",
        "Arrays go to -i or --against.",
    ),
    *((magic, f"an archive ({kind})", _UNPACK) for kind, magic in _ARCHIVES.items()),
    (
        rb"\xff\xfe([\t-~]\x00){4}|\xfe\xff(\x00[\t-~]){4}",
        "text in UTF-16, as PowerShell's > writes it",
        "If it is a graph, save it as UTF-8.",
    ),
    (
        rb'\s*\{[^{]*"(modelTopology|weightsManifest)"\s*:',
        "a TensorFlow.js model",
        "`tensorflowjs_converter --output_format keras` turns a layers model into a file that ngimport reads.",
    ),
    (rb"(?i)\s*<(!doctype html|html)", "a web page", "Download the raw file, not the page that shows it."),
]


def explain_lfs_pointer(data: memoryview) -> None:
    if re.match(rb"(\xef\xbb\xbf)?version https://git-lfs", bytes(data[:64])):
        raise Error("this is a Git LFS pointer, not the file itself", "Fetch it with `git lfs pull`.")


def explain_by_magic(data: memoryview) -> None:
    """Raise an error that names the file's kind, if its first bytes settle that."""
    explain_lfs_pointer(data)
    for pattern, kind, advice in _MAGIC:
        if re.match(pattern, bytes(data[:_HEAD]), re.DOTALL):
            raise Error(f"this is {kind}", advice)
