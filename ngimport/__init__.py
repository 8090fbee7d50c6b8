"""Run TensorFlow, Caffe2, CNTK and ONNX models without their frameworks, and check the results."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from ngcore.errors import Error
from ngimport.benchmark import bench
from ngimport.comparison.comparing import compare
from ngimport.comparison.report import Report
from ngimport.comparison.standalone import write_recorder
from ngimport.custom import numpy_operator
from ngimport.inputs.reading import read_feeds
from ngimport.inspection import inspect
from ngimport.model import Model, load

if TYPE_CHECKING:
    from ngimport import environments, onnx_backend

__all__ = [
    "Error",
    "Model",
    "Report",
    "bench",
    "compare",
    "environments",
    "inspect",
    "load",
    "numpy_operator",
    "onnx_backend",
    "read_feeds",
    "write_recorder",
]


def __getattr__(name: str) -> ModuleType:
    # Importing `onnx` is slow, and the other three formats do without it.
    if name in ("environments", "onnx_backend"):
        return import_module(f"ngimport.{name}")
    raise AttributeError(f"module 'ngimport' has no attribute {name!r}")
