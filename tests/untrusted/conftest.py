import tracemalloc
from contextlib import contextmanager

import pytest

import ngimport


@pytest.fixture(autouse=True)
def _restored_limits():
    before = ngimport.set_limits()
    yield
    ngimport.set_limits(**before)


@pytest.fixture
def refused():
    """Expects a limit's error, with next to nothing allocated before it. NumPy reports to tracemalloc."""

    @contextmanager
    def expect(limit):
        tracemalloc.start()
        try:
            with pytest.raises(ngimport.Error, match=rf"the limit '{limit}' is .*\n.*--limit {limit}="):
                yield
            assert tracemalloc.get_traced_memory()[1] < 2**25
        finally:
            tracemalloc.stop()

    return expect
