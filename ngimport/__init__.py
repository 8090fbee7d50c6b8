"""Run TensorFlow, Caffe2, CNTK and ONNX models without their frameworks, and check the results."""

from ngcore.errors import Error
from ngimport.model import Model, load

__all__ = ["Error", "Model", "load"]
