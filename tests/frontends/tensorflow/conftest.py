import numpy as np
import pytest

from tests.frontends.tensorflow.builders import const, load_graph, node, placeholder


@pytest.fixture
def apply(tmp_path):
    """Run one operator. Arrays are fed through placeholders with free lengths, and other operands are constants."""

    def run(op, *operands, results=None, **attributes):
        named = {f"x{i}": operand for i, operand in enumerate(operands)}
        feeds = {name: operand for name, operand in named.items() if isinstance(operand, np.ndarray)}
        graph = "".join(
            placeholder(name, [None] * operand.ndim, operand.dtype)
            if name in feeds
            else const(name, _constant(operand))
            for name, operand in named.items()
        )
        outputs = [f"y:{i}" for i in range(results or 1)]
        found = load_graph(tmp_path, graph + node("y", op, *named, **attributes), outputs=outputs).run(feeds)
        return list(found.values()) if results else found["y:0"]

    return run


def _constant(operand):
    array = np.array(operand)
    return array.astype({"i": np.int32, "f": np.float32}.get(array.dtype.kind, array.dtype))
