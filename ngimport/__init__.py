"""Run TensorFlow, Keras, TFLite, Caffe, Caffe2, CNTK and ONNX models without their frameworks, and check them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ngimport.support import forking as forking

if TYPE_CHECKING:
    from ngcore.support.errors import Error
    from ngcore.support.limits import set_limits
    from ngimport import environments, onnx_backend
    from ngimport.batches.results import BatchResults
    from ngimport.comparison.comparing import compare
    from ngimport.comparison.recorder_scripts import write_recorder
    from ngimport.comparison.report import Report
    from ngimport.execution.user_operators import numpy_operator
    from ngimport.export.conversion import Conversion
    from ngimport.export.converting import convert
    from ngimport.export.networks import export_onnx
    from ngimport.inspection import inspect
    from ngimport.inspection.timing import bench
    from ngimport.migration.migrating import migrate
    from ngimport.migration.summary import Migration
    from ngimport.model import Model, load, read_feeds
    from ngimport.session.inference_session import InferenceSession

__all__ = [
    "BatchResults",
    "Conversion",
    "Error",
    "InferenceSession",
    "Migration",
    "Model",
    "Report",
    "bench",
    "compare",
    "convert",
    "environments",
    "export_onnx",
    "inspect",
    "load",
    "migrate",
    "numpy_operator",
    "onnx_backend",
    "read_feeds",
    "set_limits",
    "write_recorder",
]

# Each is imported when it is first used, so that running a model does not wait for reports or for `onnx`.
_MODULES = ("environments", "onnx_backend")
_HOMES = {
    "BatchResults": "ngimport.batches.results",
    "Error": "ngcore.support.errors",
    "bench": "ngimport.inspection.timing",
    "compare": "ngimport.comparison.comparing",
    "convert": "ngimport.export.converting",
    "Conversion": "ngimport.export.conversion",
    "migrate": "ngimport.migration.migrating",
    "Migration": "ngimport.migration.summary",
    "Report": "ngimport.comparison.report",
    "write_recorder": "ngimport.comparison.recorder_scripts",
    "numpy_operator": "ngimport.execution.user_operators",
    "export_onnx": "ngimport.export.networks",
    "read_feeds": "ngimport.model",
    "inspect": "ngimport.inspection",
    "InferenceSession": "ngimport.session.inference_session",
    "Model": "ngimport.model",
    "load": "ngimport.model",
    "set_limits": "ngcore.support.limits",
}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # a type checker would take any misspelt name for an attribute

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f"ngimport.{name}")
        if name in _HOMES:
            from ngcore.support.gc_pause import collector_paused

            with collector_paused(is_import=True):
                return getattr(import_module(_HOMES[name]), name)
        raise AttributeError(f"module 'ngimport' has no attribute {name!r}")
