import pytest

from ngimport.cli import main
from tests.frontends.cntk.files import Network


@pytest.fixture
def net(tmp_path):
    return Network(tmp_path / "model")


@pytest.fixture
def out(tmp_path):
    """A path in a folder of its own, so that anything left beside it shows."""
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "new.onnx"


@pytest.fixture
def command(capsys):
    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, words)))
        return stop.value.code, "".join(capsys.readouterr())

    return run
