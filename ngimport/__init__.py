"""Run TensorFlow, Caffe2, CNTK and ONNX models without their frameworks, and check the results."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from ngcore.errors import Error
from ngimport.benchmark import bench
from ngimport.comparison.comparing import compare
from ngimport.comparison.report import Report
from ngimport.custom import numpy_operator
from ngimport.inspection import inspect
from ngimport.model import Model, load

if TYPE_CHECKING:
    from ngimport import onnx_backend

__all__ = ["Error", "Model", "Report", "bench", "compare", "inspect", "load", "numpy_operator", "onnx_backend"]


def __getattr__(name: str) -> ModuleType:
    # Importing `onnx` is slow, and the other three formats do without it.
    if name == "onnx_backend":
        return import_module("ngimport.onnx_backend")
    raise AttributeError(f"module 'ngimport' has no attribute {name!r}")
