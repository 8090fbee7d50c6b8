import pytest

from tests.frontends.cntk.files import Network


@pytest.fixture
def net(tmp_path):
    return Network(tmp_path / "model")
