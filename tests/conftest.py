import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

from ngimport import environments

# The same examples on every run, and no deadline: a busy machine must not fail a test.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and the tests that send one would then wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=["numpy", "native"])
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def framework_python():
    """From an environment's name, or "onnx", to the interpreter that has that framework. Without one, a skip."""
    known = environments.available()

    def find(name):
        if name == "onnx":
            return sys.executable
        return str(known[name].python or pytest.skip(f"needs `ngimport env create {name}`"))

    return find
