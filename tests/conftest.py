import os
import signal
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

from ngcore.support.errors import Unforeseen
from ngimport import environments
from tests.platforms import skip_tests_that_make_special_files

# The same examples on every run, and no deadline: a busy machine must not fail a test.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
skip_tests_that_make_special_files()

# onnxruntime reads this when it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# A shell starts a background job with Ctrl-C ignored, and the tests that send one would then wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


# All that is left of an Unforeseen, or of an exception that reached the command, when another process prints it.
_PRINTED_FAULTS = ("this is a bug in ngimport", "a bug in ngimport itself")


def pytest_configure(config):
    config.addinivalue_line("markers", "unforeseen: the test provokes an Unforeseen on purpose")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Fails a test during which an Unforeseen is made, whoever catches it.

    It is an Error, so a test that expects a refusal would otherwise pass with a reader that is simply broken.
    """
    faults = []
    initialize, communicate = Unforeseen.__init__, subprocess.Popen.communicate

    def noting(error, *arguments):
        initialize(error, *arguments)
        faults.append(error)

    def listening(process, *arguments, **options):
        streams = communicate(process, *arguments, **options)
        faults.extend(Exception(text) for text in map(str, streams) if any(sign in text for sign in _PRINTED_FAULTS))
        return streams

    with pytest.MonkeyPatch.context() as patch:
        if not item.get_closest_marker("unforeseen"):
            patch.setattr(Unforeseen, "__init__", noting)
            patch.setattr(subprocess.Popen, "communicate", listening)
        result = yield
    if faults:
        raise ExceptionGroup("the test passed over failures that no check foresaw", faults)
    return result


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
