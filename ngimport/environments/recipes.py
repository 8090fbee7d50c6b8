"""What each environment is made of."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ngcore.support.errors import Error, listing, near_matches

# Platforms are spelled as `platform.system()` and `platform.machine()` give them.
_LINUX = "Linux x86_64"


@dataclass(frozen=True)
class Recipe:
    title: str
    # Roughly how much disk the finished environment takes.
    gigabytes: float
    # From conda-forge, which has the old Pythons; then from PyPI.
    conda: tuple[str, ...]
    pip: tuple[str, ...]
    # Python code that fails unless the framework computes.
    check: str
    platforms: tuple[str, ...] = (_LINUX,)
    # Folders of the environment that the dynamic linker must search, and links to make in it, to their targets.
    libraries: tuple[str, ...] = ()
    links: Mapping[str, str] = field(default_factory=dict)
    # Environment variables, unless the caller has set them.
    defaults: Mapping[str, str] = field(default_factory=dict)


_CNTK = Recipe(
    title="CNTK 2.7",
    gigabytes=0.6,
    # 3.6 is the last Python that CNTK has a wheel for.
    conda=("python=3.6", "pip", "openmpi=3.1"),
    pip=("cntk==2.7", "numpy==1.19.5", "scipy==1.5.4"),
    check="""
import cntk, numpy
x = cntk.input_variable(2)
assert cntk.relu(x).eval({x: numpy.float32([[-1, 2]])}).tolist() == [[0, 2]]
""",
    libraries=("lib/python3.6/site-packages/cntk/libs", "lib"),
    # The wheel asks for Open MPI 1.10. Only distributed training starts MPI, so a later one serves under its names.
    links={"lib/libmpi.so.12": "libmpi.so.40", "lib/libmpi_cxx.so.1": "libmpi_cxx.so.40"},
    # On import CNTK warns that any Linux but Ubuntu is unsupported. Python 3.6 takes its encoding from the locale.
    defaults={"PYTHONWARNINGS": "ignore::UserWarning", "LC_ALL": "C.UTF-8", "OMP_NUM_THREADS": "1"},
)

_CAFFE2 = Recipe(
    title="Caffe2 of PyTorch 1.10.2",
    gigabytes=1.3,
    # The last release that was built with Caffe2. Its wheel bundles CUDA, and this build does not.
    conda=("python=3.8", "pip", "numpy=1.21", "pytorch ==1.10.2 cpu*"),
    # protobuf 4 rejects Caffe2's generated modules, and torch imports pkg_resources, which new setuptools lack.
    pip=("protobuf==3.20.3", "future==1.0.0", "six==1.16.0", "setuptools==59.5.0"),
    check="""
import numpy
from caffe2.python import core, workspace
workspace.FeedBlob("x", numpy.float32([-1, 2]))
workspace.RunOperatorOnce(core.CreateOperator("Relu", "x", "y"))
assert workspace.FetchBlob("y").tolist() == [0, 2]
""",
)

_TENSORFLOW = Recipe(
    title="TensorFlow 2.22",
    gigabytes=1.6,
    conda=("python=3.11", "pip"),
    pip=(
        "tensorflow-cpu==2.22.0; platform_machine == 'x86_64'",
        "tensorflow==2.22.0; platform_machine != 'x86_64'",
        "keras==3.16.0",
    ),
    check="""
import tensorflow
assert tensorflow.nn.relu([-1.0, 2.0]).numpy().tolist() == [0, 2]
""",
    platforms=(_LINUX, "Linux aarch64", "Darwin arm64"),
    defaults={"TF_CPP_MIN_LOG_LEVEL": "2"},
)

_TENSORFLOW_1 = Recipe(
    title="TensorFlow 1.15",
    gigabytes=0.8,
    conda=("python=3.7", "pip"),
    # protobuf 4 rejects this release's generated modules, and h5py 3 breaks its Keras.
    pip=("tensorflow==1.15.5", "protobuf<3.21", "numpy<1.19", "h5py<3"),
    check="""
import tensorflow
assert tensorflow.compat.v1.Session().run(tensorflow.nn.relu([-1.0, 2.0])).tolist() == [0, 2]
""",
    defaults=_TENSORFLOW.defaults,
)

RECIPES = {
    "cntk": _CNTK,
    "caffe2": _CAFFE2,
    "tensorflow": _TENSORFLOW,
    "tensorflow1": _TENSORFLOW_1,
    "tensorflow1-py27": replace(
        _TENSORFLOW_1,
        title="TensorFlow 1.15 under Python 2.7",
        gigabytes=1.6,
        conda=("python=2.7", "pip"),
        # The last releases with wheels for Python 2.7.
        pip=("tensorflow==1.15.0", "protobuf==3.17.3", "grpcio==1.39.0"),
    ),
}


def recipe_for(name: str) -> Recipe:
    if name not in RECIPES:
        hint = "For ONNX, `pip install onnxruntime` is all it takes." if "onnx" in name else near_matches(name, RECIPES)
        raise Error(f"there is no environment {name!r}; the environments are {listing(RECIPES)}", hint)
    return RECIPES[name]
